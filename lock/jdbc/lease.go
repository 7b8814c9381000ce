package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"baton/lock"
	"baton/lock/jdbc/postgres"
)

// defaultLease is ActiveMQ's default lockAcquireSleepInterval.
const defaultLease = 10 * time.Second

// Baton holds a lease under the name holder#baton:epoch:key, where key is that of its session.
// These give the two numbers, or NULL if the holder is ActiveMQ.
const (
	holderEpoch = `substring(BROKER_NAME FROM '#baton:(\d+):\d+$')::bigint`
	holderKey   = `substring(BROKER_NAME FROM '#baton:\d+:(\d+)$')::bigint`
)

// Lease is ActiveMQ's lease-database-locker, on the database's clock. It is a lock.Coordinator.
type Lease struct {
	locker
	length time.Duration
	// released is the key of this process's last term, if Release could not clear it from the table.
	released atomic.Int64
	// spare has the session for everything but Acquire.
	spare *postgres.Pool
}

// NewLease checks the options without connecting.
func NewLease(options Options) (*Lease, error) {
	l, err := newLocker(options)
	lease := &Lease{locker: l, length: cmp.Or(options.SleepInterval, defaultLease)}
	lease.spare = postgres.NewPool(1, func(ctx context.Context) (*pgx.Conn, error) { return lease.connect(ctx, "") })
	return lease, err
}

// Acquire implements lock.Locker. It waits for the lease to be released, evicted or run out.
func (l *Lease) Acquire(ctx context.Context) (lock.Term, error) { return l.acquireIf(ctx, "false") }

// Fenced returns the locker for a store that fences earlier Baton masters by itself. It also takes
// the lease from a Baton master whose session has ended.
func (l *Lease) Fenced() lock.Locker { return fencedLease{l} }

type fencedLease struct{ lease *Lease }

func (f fencedLease) Acquire(ctx context.Context) (lock.Term, error) {
	return f.lease.acquireIf(ctx, "pg_try_advisory_xact_lock_shared("+holderKey+")")
}

// acquireIf also takes a lease that Baton holds if the condition is true of its row.
func (l *Lease) acquireIf(ctx context.Context, condition string) (lock.Term, error) {
	// Nothing fences ActiveMQ, which writes on until its next renewal fails.
	free := l.sql(`CASE WHEN BROKER_NAME IS NULL THEN coalesce(TIME, 0) < {now}
		WHEN %[1]s IS NULL THEN coalesce(TIME, 0) + %[2]d < {now}
		ELSE coalesce(TIME, 0) < {now} OR %[1]s = %[3]d OR %[4]s END`,
		holderKey, l.options.KeepAlivePeriod.Milliseconds(), l.released.Load(), condition)
	return l.acquire(ctx, "", pollInterval, func(ctx context.Context, s *session) (*claim, string, error) {
		return l.try(ctx, s, free)
	})
}

func (l *Lease) try(ctx context.Context, s *session, free string) (*claim, string, error) {
	var holder string
	var isFree bool
	err := s.QueryRow(ctx, l.sql("SELECT coalesce(BROKER_NAME, ''), %s FROM {lock} WHERE ID = 1", free)).Scan(&holder, &isFree)
	if err != nil || !isFree {
		return nil, holder, err
	}
	var epoch uint64
	err = s.QueryRow(ctx, l.sql(`
		WITH won AS (SELECT FROM {lock} WHERE ID = 1 AND %s FOR UPDATE SKIP LOCKED),
		raised AS (UPDATE {own} SET EPOCH = EPOCH + 1 WHERE ID = 1 AND EXISTS (SELECT FROM won) RETURNING EPOCH)
		UPDATE {lock} SET BROKER_NAME = left($1, 200) || '#baton:' || EPOCH || ':%d', TIME = {now} + %d
		FROM raised WHERE ID = 1 RETURNING EPOCH`, free, s.key, l.length.Milliseconds()), l.options.Holder).Scan(&epoch)
	if errors.Is(err, pgx.ErrNoRows) {
		// The old master may have frozen inside a transaction that its guard has let in.
		_, err = s.Exec(ctx, l.sql(`SELECT pg_terminate_backend(pid) FROM pg_locks
			WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (%d, {oid}, 2)
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
			AND EXISTS (SELECT FROM {lock} WHERE ID = 1 AND %s)`, postgres.WriterClass, free))
		return nil, holder, err
	}
	if err != nil {
		return nil, "", err
	}
	return l.claim(s, epoch), "", nil
}

func (l *Lease) claim(s *session, epoch uint64) *claim {
	mine := fmt.Sprintf("ID = 1 AND BROKER_NAME LIKE '%%#baton:%d:%d'", epoch, s.key)
	return &claim{
		epoch:   epoch,
		timeout: l.length,
		renew: func(ctx context.Context) error {
			tag, err := s.Exec(ctx, l.sql("UPDATE {lock} SET TIME = {now} + %d WHERE %s", l.length.Milliseconds(), mine))
			if err == nil && tag.RowsAffected() == 0 {
				return errors.New("the lease has been taken")
			}
			return err
		},
		release: func(ctx context.Context) error {
			l.released.Store(s.key)
			if l.clear(ctx, s.Conn, mine) == nil {
				return nil
			}
			return l.withSpare(ctx, func(conn *pgx.Conn) error { return l.clear(ctx, conn, mine) })
		},
		guard: postgres.Fence(fmt.Sprintf(
			"SELECT FROM %[1]s WHERE %[2]s AND (SELECT pg_try_advisory_xact_lock_shared(%[3]d, %[4]d::oid::int)) FOR SHARE",
			s.table, mine, postgres.WriterClass, s.tableOID), "true"),
	}
}

// clear releases the lease as ActiveMQ does, if the condition is true of its row.
func (l *Lease) clear(ctx context.Context, conn *pgx.Conn, condition string) error {
	_, err := conn.Exec(ctx, l.sql("UPDATE {lock} SET BROKER_NAME = NULL, TIME = 0 WHERE %s", condition))
	return err
}
