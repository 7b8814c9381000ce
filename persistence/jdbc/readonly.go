package jdbc

import (
	"context"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"

	"baton/lock/jdbc/postgres"
	"baton/persistence"
	"baton/persistence/internal/intake"
)

// snapshot is a store that is open for reading only.
type snapshot struct {
	*reader
	conn    *pgx.Conn
	refusal *intake.Queue
	closing sync.Once
}

// OpenReadOnly returns the store as it is at this instant. It takes no lock and changes nothing, so
// it is safe beside a live master of either kind, but VACUUM frees nothing while it is open.
// It refuses every batch with persistence.ErrClosed.
func OpenReadOnly(ctx context.Context, options Options) (persistence.Store, error) {
	t, err := newTables(options)
	if err != nil {
		return nil, err
	}
	conn, err := t.database.Connect(ctx, "SET idle_in_transaction_session_timeout = 0")
	if err != nil {
		return nil, err
	}
	s := &snapshot{reader: newReader(t, func() error { return nil }), conn: conn, refusal: intake.New()}
	if err := s.load(ctx); err != nil {
		postgres.Close(conn)
		return nil, err
	}
	s.life, s.end = context.WithCancel(context.Background())
	// After a failure the pool gets the same, closed, session: another would see another instant.
	s.sessions = postgres.NewPool(1, func(context.Context) (*pgx.Conn, error) { return conn, nil })
	s.refusal.Finish()
	return s, nil
}

func (s *snapshot) load(ctx context.Context) error {
	if _, err := s.conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); err != nil {
		return err
	}
	messages, acks := s.sql.expand("{messages}"), s.sql.expand("{acks}")
	hasMessages, messagesErr := postgres.Exists(ctx, s.conn, messages)
	hasOwn, ownErr := postgres.Exists(ctx, s.conn, s.sql.expand("{queueIndex}"))
	if err := errors.Join(messagesErr, ownErr); err != nil {
		return err
	}
	if !hasMessages {
		return errors.New("the database has no table " + messages)
	}
	if s.snapshot, s.unindexed = true, !hasOwn; s.unindexed {
		s.sql = newStatements(messages, acks, withoutOwnTables...)
	}
	err := (&loader{reader: s.reader, ctx: ctx, conn: s.conn}).load()
	if err == nil && !s.unindexed {
		_, err = s.conn.Exec(ctx, steadyPlans)
	}
	return err
}

// Apply implements persistence.Store.
func (s *snapshot) Apply(batch *persistence.Batch, done func(error)) { s.refusal.Put(batch, done) }

// Close implements persistence.Store.
func (s *snapshot) Close() error {
	s.closing.Do(func() {
		s.end()
		s.sessions.Close()
		postgres.Close(s.conn)
	})
	return nil
}
