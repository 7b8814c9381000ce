package message

import (
	"strconv"
	"strings"
)

// ProducerID names a producer across all brokers.
type ProducerID struct {
	Connection string
	Session    int64
	Value      int64
}

// Append appends the form connection:session:producer.
func (p ProducerID) Append(dst []byte) []byte {
	dst = append(append(dst, p.Connection...), ':')
	dst = append(strconv.AppendInt(dst, p.Session, 10), ':')
	return strconv.AppendInt(dst, p.Value, 10)
}

func (p ProducerID) String() string { return string(p.Append(nil)) }

// ID names a message across all brokers. Copies made for several destinations share it.
type ID struct {
	Producer ProducerID
	Sequence int64
}

// Append appends the form connection:session:producer:sequence, which is the JMSMessageID.
func (id ID) Append(dst []byte) []byte {
	return strconv.AppendInt(append(id.Producer.Append(dst), ':'), id.Sequence, 10)
}

func (id ID) String() string { return string(id.Append(make([]byte, 0, 80))) }

// ParseID reads the form that ID.Append writes.
func ParseID(text string) (ID, bool) {
	var id ID
	for _, number := range []*int64{&id.Sequence, &id.Producer.Value, &id.Producer.Session} {
		colon := strings.LastIndexByte(text, ':')
		n, err := strconv.ParseInt(text[colon+1:], 10, 64)
		if colon < 0 || err != nil {
			return ID{}, false
		}
		*number, text = n, text[:colon]
	}
	id.Producer.Connection = text
	return id, true
}

// TransactionID names a local transaction by connection and number, or an XA branch.
// The zero value is no transaction.
type TransactionID struct {
	Connection string
	Value      int64

	XA     bool
	Format int32
	Global string // raw bytes
	Branch string // raw bytes
}

// IsZero reports whether id stands for no transaction.
func (id TransactionID) IsZero() bool { return !id.XA && id.Connection == "" }

func (id TransactionID) String() string {
	if id.XA {
		return "XID:[" + strconv.Itoa(int(id.Format)) + "," + strconv.Quote(id.Global) + "," + strconv.Quote(id.Branch) + "]"
	}
	return "TX:" + id.Connection + ":" + strconv.FormatInt(id.Value, 10)
}
