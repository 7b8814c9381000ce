package jdbc

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"

	"baton/protocol/message"
)

// The XID column holds the Base64 of
//
//	| flag 1 | mark 8 | priority 1 | format 4 | length 2 | global id | branch |
//
// A message has a flag. A subscription has the mark that a commit would give it.
const (
	xidPrefix = 10
	xidHeader = xidPrefix + 6

	flagSent         = '+'
	flagAcknowledged = '-'
)

// storedXID is a decoded XID column.
type storedXID struct {
	id   message.TransactionID
	flag byte
	mark int64
}

func encodeXID(flag byte, id message.TransactionID) string {
	data := make([]byte, xidPrefix, xidHeader+len(id.Global)+len(id.Branch))
	data[0] = flag
	data = binary.BigEndian.AppendUint32(data, uint32(id.Format))
	data = binary.BigEndian.AppendUint16(data, uint16(len(id.Global)))
	return base64.StdEncoding.EncodeToString(append(append(data, id.Global...), id.Branch...))
}

func decodeXID(text string) (storedXID, error) {
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(data) < xidHeader || int(binary.BigEndian.Uint16(data[xidHeader-2:])) > len(data)-xidHeader {
		return storedXID{}, fmt.Errorf("%w: %q in an XID column is not a transaction id", errDamaged, text)
	}
	branch := xidHeader + int(binary.BigEndian.Uint16(data[xidHeader-2:]))
	id := message.TransactionID{
		XA: true, Format: int32(binary.BigEndian.Uint32(data[xidPrefix:])),
		Global: string(data[xidHeader:branch]), Branch: string(data[branch:]),
	}
	return storedXID{id, data[0], int64(binary.BigEndian.Uint64(data[1:]))}, nil
}
