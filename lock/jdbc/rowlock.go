package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"baton/lock"
	"baton/lock/jdbc/postgres"
)

// rowLockTimeout is how long the database lets a silent master keep the row lock.
const rowLockTimeout = 10 * time.Second

// unlock frees all that a session holds.
const unlock = "ROLLBACK; SELECT pg_advisory_unlock_all()"

// RowLock is ActiveMQ's database-locker.
//
// ActiveMQ holds the row FOR UPDATE in one endless transaction, which stops VACUUM from removing
// any consumed message. Baton holds it FOR SHARE, which excludes ActiveMQ just as well but can be
// held twice. At each renewal a second session holds the row while the first commits and locks it
// again, so the row is never free and no transaction grows old. An advisory lock keeps Baton's own
// nodes apart. LOCK TABLE would need no renewal, but a store's transaction could not share it, and
// it would block the VACUUM of this table that prevents transaction id wraparound.
type RowLock struct {
	locker
	timeout time.Duration
}

// NewRowLock checks the options without connecting.
func NewRowLock(options Options) (*RowLock, error) {
	l, err := newLocker(options)
	return &RowLock{l, rowLockTimeout}, err
}

// Acquire implements lock.Locker.
func (r *RowLock) Acquire(ctx context.Context) (lock.Term, error) {
	return r.acquire(ctx, r.setup(), cmp.Or(r.options.SleepInterval, pollInterval), r.try)
}

// setup has the database end the session of a master that has frozen, which is always in a transaction.
func (r *RowLock) setup() string {
	return fmt.Sprintf("SET idle_in_transaction_session_timeout = %d", r.timeout.Milliseconds())
}

func (r *RowLock) try(ctx context.Context, s *session) (*claim, string, error) {
	// A running lease is respected too, in case the other broker was given the other locker.
	results, err := s.PgConn().Exec(ctx, r.sql(`BEGIN;
		SELECT FROM {lock} WHERE ID = 1;
		SELECT FROM {lock} WHERE ID = 1 AND (BROKER_NAME IS NULL OR coalesce(TIME, 0) < {now})
			AND (SELECT pg_try_advisory_lock(%d, {oid})) FOR SHARE SKIP LOCKED`, postgres.MasterClass)).ReadAll()
	switch {
	case err != nil:
		return nil, "", err
	case results[1].CommandTag.RowsAffected() == 0:
		return nil, "", errors.New("the row of the lock table has been deleted")
	case results[2].CommandTag.RowsAffected() == 0:
		_, err := s.Exec(ctx, fmt.Sprintf("%s; SELECT pg_advisory_lock(%d)", unlock, s.key))
		return nil, "another session", err
	}
	won, err := r.claim(ctx, s)
	return won, "", err
}

// claim raises the epoch, once the session holds the row.
func (r *RowLock) claim(ctx context.Context, s *session) (*claim, error) {
	relay, err := r.database.Connect(ctx, r.setup())
	if err != nil {
		return nil, err
	}
	won := &claim{
		timeout: r.timeout,
		renew:   func(ctx context.Context) error { return r.renew(ctx, s.Conn, relay) },
		release: func(ctx context.Context) error {
			postgres.Close(relay)
			// Closing the session frees the lock as well, only not before Release returns.
			_, _ = s.Exec(ctx, unlock)
			return nil
		},
		guard: postgres.Fence("SELECT FROM "+s.table+" WHERE ID = 1 FOR SHARE SKIP LOCKED",
			fmt.Sprintf("NOT pg_try_advisory_xact_lock_shared(%d)", s.key)),
	}
	err = s.QueryRow(ctx, r.sql("UPDATE {own} SET EPOCH = EPOCH + 1 WHERE ID = 1 RETURNING EPOCH")).Scan(&won.epoch)
	if err == nil {
		err = won.renew(ctx) // which commits the epoch
	}
	if err != nil {
		postgres.Close(relay)
		return nil, err
	}
	return won, nil
}

// renew replaces the holder's transaction by a new one. Only the last step proves that the relay
// held the row all the while.
func (r *RowLock) renew(ctx context.Context, holder, relay *pgx.Conn) error {
	hold := "BEGIN; " + postgres.Fence(r.sql("SELECT FROM {lock} WHERE ID = 1 FOR SHARE SKIP LOCKED"), "true")
	_, err := relay.Exec(ctx, hold)
	if err == nil {
		_, err = holder.Exec(ctx, "COMMIT; "+hold)
	}
	if err == nil {
		_, err = relay.Exec(ctx, "ROLLBACK")
	}
	return postgres.Explain(err)
}
