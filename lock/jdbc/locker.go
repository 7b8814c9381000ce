// Package jdbc elects a master through ActiveMQ's lock table in PostgreSQL, by a row lock or by a
// lease. Either excludes an ActiveMQ that uses the same kind. A table of Baton's own, beside it,
// holds the epoch and the group's record.
package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"

	"baton/lock"
	"baton/lock/jdbc/postgres"
)

const (
	// pollInterval is how often a slave looks at the lock. A blocking wait would keep a snapshot
	// open, which holds back VACUUM in the whole database.
	pollInterval = 50 * time.Millisecond
	// releasePatience bounds a release, after which the lock is left to time out.
	releasePatience = 2 * time.Second
	// renewalsPerTimeout is how many times a term is renewed within the time that it would last unrenewed.
	renewalsPerTimeout = 10
	// databaseNow is the database's time in epoch milliseconds.
	databaseNow = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
	// identity tells one database from all others, whatever address leads to it.
	identity = "SELECT system_identifier || '/' || current_database() FROM pg_control_system()"
)

// Options configure either locker.
type Options struct {
	DataSource postgres.DataSource
	// TablePrefix and LockTable together name the table.
	TablePrefix, LockTable string
	// CreateTables is createTablesOnStartup. Baton's own table is created without it.
	CreateTables bool
	// SleepInterval is lockAcquireSleepInterval, or 0 if that is not given. For the row lock it is
	// the pause between a slave's attempts, and for the lease its length.
	SleepInterval time.Duration
	// KeepAlivePeriod is lockKeepAlivePeriod: how late an ActiveMQ master may notice a lost lease.
	KeepAlivePeriod time.Duration
	// Holder starts the name under which a lease is held.
	Holder       string
	FailIfLocked bool
	Logger       hclog.Logger
}

// DefaultOptions returns ActiveMQ's defaults.
func DefaultOptions() Options {
	return Options{LockTable: "ACTIVEMQ_LOCK", CreateTables: true, KeepAlivePeriod: 30 * time.Second}
}

// locker is what the two kinds share.
type locker struct {
	roll
	options  Options
	database *postgres.Database
	table    string
	// names expands {lock}, {own}, {oid} and {now} in SQL.
	names *strings.Replacer
}

func newLocker(options Options) (locker, error) {
	options.Logger = cmp.Or(options.Logger, hclog.NewNullLogger())
	table := options.TablePrefix + options.LockTable
	database, err := postgres.NewDatabase(options.DataSource)
	names := strings.NewReplacer("{lock}", table, "{own}", table+"_BATON", "{oid}", "'"+table+"'::regclass::int", "{now}", databaseNow)
	return locker{newRoll(database, table), options, database, table, names}, errors.Join(err, postgres.CheckName(table))
}

func (l *locker) sql(format string, args ...any) string {
	return l.names.Replace(fmt.Sprintf(format, args...))
}

// connect opens a session and makes sure that the tables and their rows exist.
func (l *locker) connect(ctx context.Context, setup string) (*pgx.Conn, error) {
	conn, err := l.database.Connect(ctx, setup)
	if err != nil {
		return nil, err
	}
	err = postgres.Ensure(ctx, conn, l.options.CreateTables, []postgres.Relation{
		{Name: l.table, Standard: true, Create: l.sql(
			"CREATE TABLE IF NOT EXISTS {lock} (ID BIGINT NOT NULL PRIMARY KEY, TIME BIGINT, BROKER_NAME VARCHAR(250))")},
		{Name: l.sql("{own}"), Create: l.sql(
			"CREATE TABLE IF NOT EXISTS {own} (ID INT PRIMARY KEY, EPOCH BIGINT NOT NULL DEFAULT 0, VERSION BIGINT NOT NULL DEFAULT 0, RECORD BYTEA)")},
	})
	// It looks first, because an insert that meets a row which another session has updated waits for that session.
	for _, table := range []string{"{lock}", "{own}"} {
		var present bool
		if err == nil {
			err = conn.QueryRow(ctx, l.sql("SELECT EXISTS (SELECT FROM %s WHERE ID = 1)", table)).Scan(&present)
		}
		if err == nil && !present {
			_, err = conn.Exec(ctx, l.sql("INSERT INTO %s (ID) VALUES (1) ON CONFLICT DO NOTHING", table))
		}
	}
	if err != nil {
		postgres.Close(conn)
		return nil, err
	}
	return conn, nil
}

// session is the connection on which a slave waits and then, as master, keeps the lock. It holds
// an advisory lock on a random key, by which any other session can tell whether it still exists.
type session struct {
	*pgx.Conn
	key      int64
	database string // its identity
	table    string // the lock table, named so that any session of the database finds it
	tableOID uint32
}

func (l *locker) openSession(ctx context.Context, setup string) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, postgres.Silence)
	defer cancel()
	s := &session{key: rand.Int64()}
	var err error
	if s.Conn, err = l.connect(ctx, fmt.Sprintf("SELECT pg_advisory_lock(%d); %s", s.key, setup)); err != nil {
		return nil, err
	}
	describe := l.sql("SELECT (%s), format('%%s.%%I', relnamespace::regnamespace, relname), oid FROM pg_class WHERE oid = {oid}", identity)
	if err := s.QueryRow(ctx, describe).Scan(&s.database, &s.table, &s.tableOID); err != nil {
		postgres.Close(s.Conn)
		return nil, err
	}
	return s, nil
}

// claim is a lock just won.
type claim struct {
	epoch uint64
	// timeout is how long the lock is safe after the start of a renewal.
	timeout time.Duration
	renew   func(context.Context) error
	// release frees the lock. The session may have failed.
	release func(context.Context) error
	guard   string
}

// attempt tries once for the lock. If that is taken, it returns no claim and describes the holder.
type attempt func(context.Context, *session) (won *claim, holder string, err error)

// acquire repeats try until it wins, opening a new session after every failure.
func (l *locker) acquire(ctx context.Context, setup string, interval time.Duration, try attempt) (lock.Term, error) {
	notice := lock.Notice{Logger: l.options.Logger.With("database", l.options.DataSource.String())}
	var term lock.Term
	waited := false
	compete := func(s *session) error {
		for ; ; waited = true {
			started := time.Now()
			bounded, cancel := context.WithTimeout(ctx, postgres.Silence)
			won, holder, err := try(bounded, s)
			cancel()
			switch {
			case err != nil:
				return err
			case won != nil:
				term = startTerm(s, won, started, waited)
				return nil
			case l.options.FailIfLocked:
				return lock.ErrLocked
			}
			notice.Log(hclog.Info, "waiting as a slave for the database lock", "holder", holder)
			if err := lock.Sleep(ctx, interval); err != nil {
				return err
			}
		}
	}
	err := postgres.Persist(ctx, func() error {
		s, err := l.openSession(ctx, setup)
		if err != nil {
			return err
		}
		if err = compete(s); err != nil {
			postgres.Close(s.Conn)
		}
		return err
	}, func(err error) {
		notice.Log(hclog.Warn, "waiting as a slave for the database of the lock to answer", "error", err)
	})
	return term, err
}
