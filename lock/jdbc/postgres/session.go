package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"baton/lock"
)

// retryInterval is the pause before another try at a database that has failed.
const retryInterval = 200 * time.Millisecond

// The SQLSTATE codes that Baton tells apart.
const (
	badAuthorization = "28000"
	badPassword      = "28P01"
	noSuchDatabase   = "3D000"
	noSuchSchema     = "3F000"
	noPrivilege      = "42501"
	noSuchColumn     = "42703"
	notANumber       = "22P02"
)

// sessionSettings overrides the defaults of a server or role that would break Baton's promises or
// end its sessions. The keepalives let the server drop the session of a host that is cut off.
const sessionSettings = `
SELECT set_config(name, value, false) FROM (VALUES
	('statement_timeout', '0'), ('lock_timeout', '0'), ('idle_session_timeout', '0'), ('transaction_timeout', '0'),
	('default_transaction_isolation', 'read committed'), ('jit', 'off'), ('client_min_messages', 'warning'),
	('tcp_keepalives_idle', '5'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '2'),
	('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
) AS wanted (name, value) WHERE current_setting(name, true) IS NOT NULL`

// Database opens sessions. It is safe for concurrent use.
type Database struct {
	config  *pgx.ConnConfig
	reached atomic.Bool
}

// NewDatabase checks the data source without connecting to it.
func NewDatabase(source DataSource) (*Database, error) {
	config, err := source.Config()
	if err != nil {
		return nil, err
	}
	config.OnNotice = func(conn *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.File == "syncrep.c" { // The text depends on the server's language.
			conn.CustomData()[unreplicated] = errors.New(notice.Message)
		}
	}
	return &Database{config: config}, nil
}

// unreplicated is the key under which a session keeps the error of Replicated.
const unreplicated = "unreplicated"

// Replicated returns an error if a commit of the session has stopped waiting for the database's
// synchronous standby. When that wait is cancelled, PostgreSQL only warns, and reports success.
func Replicated(conn *pgx.Conn) error {
	err, _ := conn.PgConn().CustomData()[unreplicated].(error)
	return err
}

// Connect opens a session and runs setup in it. A wrong login or database name is refused for good
// only if it has never worked: later it is more likely a restore or a change of password under way.
func (d *Database) Connect(ctx context.Context, setup string) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, d.config)
	if err != nil {
		if !d.reached.Load() && hasCode(err, badAuthorization, badPassword, noSuchDatabase) {
			return nil, Refusal(err.Error())
		}
		return nil, err
	}
	d.reached.Store(true)
	ctx, cancel := context.WithTimeout(ctx, Silence)
	defer cancel()
	if _, err := conn.Exec(ctx, sessionSettings+";"+setup); err != nil {
		Close(conn)
		return nil, err
	}
	return conn, nil
}

// Close ends a session, which may be nil, without waiting long for a server that does not answer.
func Close(conn *pgx.Conn) {
	if conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		conn.Close(ctx)
	}
}

// Lasting reports whether err is one that waiting cannot cure.
func Lasting(err error) bool {
	if _, connecting := errors.AsType[*pgconn.ConnectError](err); connecting {
		return errors.Is(err, lock.ErrRefused)
	}
	return errors.Is(err, lock.ErrRefused) || errors.Is(err, lock.ErrLocked) || hasCode(err, noPrivilege, noSuchColumn, noSuchSchema)
}

// Persist calls attempt until it succeeds, ctx ends or its error is Lasting. It reports each other
// error to failed.
func Persist(ctx context.Context, attempt func() error, failed func(error)) error {
	for {
		err := attempt()
		switch {
		case err == nil || Lasting(err):
			return err
		case ctx.Err() == nil:
			failed(err)
		}
		if err := lock.Sleep(ctx, retryInterval); err != nil {
			return err
		}
	}
}

func hasCode(err error, codes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, failure.Code)
}

// Fence returns a statement that fails, and so aborts its transaction, unless the query finds one
// row and the condition then holds. SQL has no RAISE, and a failed cast puts the reason in the
// server's log without a stored procedure or a second round trip.
func Fence(query, condition string) string {
	return fmt.Sprintf(`SELECT (CASE WHEN count(*) = 1 AND %s THEN '1' ELSE 'this broker is no longer master' END)::int FROM (%s) AS found`,
		condition, query)
}

// Explain makes the failure of a Fence a lock.ErrLost, and returns any other error as it is.
func Explain(err error) error {
	if hasCode(err, notANumber) {
		return fmt.Errorf("%w: the database refused a write from this broker", lock.ErrLost)
	}
	return err
}

// Refusal is an error that is Lasting.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Is makes a Refusal a lock.ErrRefused.
func (Refusal) Is(target error) bool { return target == lock.ErrRefused }
