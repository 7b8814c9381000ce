package jdbc

import (
	"bytes"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"baton/persistence"
	"baton/protocol/message"
)

const (
	// auditLogBytes is how far the log may outgrow its snapshot before a new one replaces both.
	auditLogBytes = 512 << 10
	// auditedRows is how many of the newest messages are taken to be possibly unanswered, whoever
	// stored them. ActiveMQ keeps no audit but this.
	auditedRows = 4096
)

// auditLog keeps the producer audit as a snapshot and then one row for each transaction, which is
// far cheaper than a row for each producer. Such a row holds destination NUL message-id NUL, repeated.
type auditLog struct {
	audit     *persistence.Audit
	unwritten []byte
	lastRow   int64
	// room is how many more bytes may be logged before the next snapshot.
	room int
}

func (l *auditLog) record(d message.Destination, id message.ID) {
	l.audit.Record(d, id)
	l.unwritten = append(id.Append(append(append(l.unwritten, d.String()...), 0)), 0)
}

// write adds what has been recorded to a transaction.
func (l *auditLog) write(tx *transaction) {
	if len(l.unwritten) == 0 {
		return
	}
	l.lastRow++
	if l.room -= len(l.unwritten); l.room >= 0 {
		tx.queue(insertAudit, l.lastRow, false, l.unwritten)
	} else {
		snapshot, _ := l.audit.AppendBinary(nil) // It has no way to fail.
		tx.queue(insertAudit, l.lastRow, true, snapshot)
		tx.queue(deleteAudit, l.lastRow)
		l.room = len(snapshot) + auditLogBytes
	}
	l.unwritten = l.unwritten[:0]
}

func loadAudit(ctx context.Context, conn *pgx.Conn, sql *statements) (*auditLog, error) {
	l := &auditLog{audit: persistence.NewAudit(), room: auditLogBytes}
	var snapshot bool
	var data []byte
	rows, _ := conn.Query(ctx, sql.of(selectAudit))
	if _, err := pgx.ForEachRow(rows, []any{&l.lastRow, &snapshot, &data}, func() error { return l.replay(snapshot, data) }); err != nil {
		return nil, err
	}
	var container, text string
	rows, _ = conn.Query(ctx, sql.of(selectNewest), auditedRows)
	_, err := pgx.ForEachRow(rows, []any{&container, &text}, func() error {
		d := message.ParseDestination(container, message.Queue)
		if id, ok := message.ParseID(text); ok && !l.audit.Reached(d, id) {
			l.record(d, id)
		}
		return nil
	})
	return l, err
}

func (l *auditLog) replay(snapshot bool, data []byte) error {
	if snapshot {
		l.room = len(data) + auditLogBytes
		if err := l.audit.UnmarshalBinary(data); err != nil {
			return fmt.Errorf("%w: %w; empty the table that ends in _BATON_AUDIT", errDamaged, err)
		}
		return nil
	}
	l.room -= len(data)
	for fields := bytes.Split(data, []byte{0}); len(fields) >= 2; fields = fields[2:] {
		if id, ok := message.ParseID(string(fields[1])); ok {
			l.audit.Record(message.ParseDestination(string(fields[0]), message.Queue), id)
		}
	}
	return nil
}
