package jdbc

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"baton/persistence"
	"baton/protocol/message"
)

// keyPartBytes keeps the three names in the key of a subscription within one B-tree entry.
const keyPartBytes = 880

// limits tells which names the tables can hold, so that a bad one fails its own request and not a
// whole transaction. It implements persistence.Limits.
type limits struct {
	widths   map[string]int // by column, for those that have one
	encoding string
}

func loadLimits(ctx context.Context, conn *pgx.Conn, sql *statements) (limits, error) {
	l := limits{widths: map[string]int{}}
	var column string
	var width int
	rows, _ := conn.Query(ctx, sql.of(selectLimits))
	_, err := pgx.ForEachRow(rows, []any{&l.encoding, &column, &width}, func() error {
		l.widths[strings.ToUpper(column)] = width
		return nil
	})
	return l, err
}

// CheckDestination refuses a name that the tables cannot hold.
func (l limits) CheckDestination(d message.Destination) error {
	name := d.String()
	err := l.checkKey("the destination's name", "CONTAINER", name)
	if d.IsQueue() { // The row that records a queue repeats its name.
		for _, column := range []string{"SUB_DEST", "CLIENT_ID", "SUB_NAME"} {
			err = cmp.Or(err, l.checkText("the destination's name", column, name))
		}
	}
	return err
}

// CheckSubscription refuses a durable subscription that the tables cannot hold.
func (l limits) CheckSubscription(s persistence.Subscription) error {
	return cmp.Or(
		l.CheckDestination(s.Topic),
		l.checkKey("the client id", "CLIENT_ID", s.Key.ClientID),
		l.checkKey("the subscription's name", "SUB_NAME", s.Key.Name),
		l.checkText("the subscription's destination", "SUB_DEST", s.Subscribed.String()),
		l.checkText("the selector", "SELECTOR", s.Selector),
	)
}

// CheckProducer refuses a producer whose messages the tables cannot hold.
func (l limits) CheckProducer(p message.ProducerID) error {
	return l.checkKey("the producer's id", "MSGID_PROD", p.String())
}

// CheckTransaction refuses an XA transaction that the tables cannot hold.
func (l limits) CheckTransaction(id message.TransactionID) error {
	return l.checkKey("the encoded transaction id", "XID", encodeXID(flagSent, id))
}

func (l limits) checkKey(what, column, text string) error {
	err := l.checkText(what, column, text)
	if err == nil && len(text) > keyPartBytes {
		return fmt.Errorf("%s takes %d bytes, and the database can index only %d", what, len(text), keyPartBytes)
	}
	return err
}

func (l limits) checkText(what, column, text string) error {
	length, highest := utf8.RuneCountInString(text), unicode.MaxRune
	switch l.encoding {
	case "UTF8":
	case "SQL_ASCII":
		length = len(text)
	case "LATIN1":
		highest = unicode.MaxLatin1
	default:
		highest = unicode.MaxASCII
	}
	if width := l.widths[column]; width > 0 && length > width {
		return fmt.Errorf("%s has %d characters, and the database's %s column holds only %d", what, length, column, width)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r == 0 || r > highest }) {
		return fmt.Errorf("%s has a character that a %s database cannot store", what, l.encoding)
	}
	return nil
}
