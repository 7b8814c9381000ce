package jdbc

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"baton/lock/jdbc/postgres"
)

// transaction is a run of statements that go to the database together.
type transaction struct {
	pgx.Batch
	sql *statements
	// weight estimates the work in bytes, and growth is the change in the store's size.
	weight int
	growth int64
}

func (tx *transaction) queue(s statement, args ...any) *pgx.QueuedQuery {
	tx.weight += rowWeight
	return tx.Queue(tx.sql.of(s), args...)
}

// queueDelete queues a statement that returns how many bytes it has freed.
func (tx *transaction) queueDelete(s statement, args ...any) {
	tx.queue(s, args...).QueryRow(func(row pgx.Row) error {
		var freed int64
		err := row.Scan(&freed)
		tx.growth -= freed
		return err
	})
}

func (s *store) begin() *transaction {
	tx := &transaction{sql: s.sql}
	tx.Queue("BEGIN")
	return tx
}

// beginFenced starts a transaction that fails if another Baton has taken over.
func (s *store) beginFenced() *transaction {
	tx := s.begin()
	tx.queue(checkFence, s.epoch)
	return tx
}

// queueGuard makes the transaction fail if ActiveMQ may have taken over.
func (s *store) queueGuard(tx *transaction) {
	if s.guard != "" {
		tx.Queue(s.guard)
	}
}

func (s *store) send(ctx context.Context, tx *transaction) error {
	err := s.conn.SendBatch(ctx, &tx.Batch).Close()
	return cmp.Or(s.check(), postgres.Explain(err), postgres.Replicated(s.conn))
}

func (s *store) commit(ctx context.Context, tx *transaction) error {
	tx.Queue("COMMIT")
	return s.send(ctx, tx)
}
