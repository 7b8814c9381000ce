// Package jdbc keeps messages in ActiveMQ's tables in PostgreSQL, so that the two brokers can take
// turns on one database.
//
// ActiveMQ's tables are the truth. Baton's own add a fence, the producer audit, and the exact
// backlog of each durable subscription, for which ActiveMQ has only a mark. ActiveMQ knows nothing
// of them, so every term starts by bringing them in line (reconcile.go).
//
// One goroutine writes. It turns all waiting batches into a few set-based statements and sends
// them as one transaction, in one round trip.
package jdbc

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/jackc/pgx/v5"

	"baton/lock"
	dblock "baton/lock/jdbc"
	"baton/lock/jdbc/postgres"
	"baton/persistence"
	"baton/protocol/openwire"
)

// Options configure the store.
type Options struct {
	DataSource postgres.DataSource
	// TablePrefix goes before MessageTable and AckTable.
	TablePrefix, MessageTable, AckTable string
	// CreateTables is createTablesOnStartup. Baton's own tables and indexes are created without it.
	CreateTables bool
	// OpenWireVersion is storeOpenWireVersion, the version in which messages are stored.
	OpenWireVersion int
	Logger          hclog.Logger
}

// DefaultOptions returns ActiveMQ's defaults.
func DefaultOptions() Options {
	return Options{MessageTable: "ACTIVEMQ_MSGS", AckTable: "ACTIVEMQ_ACKS", CreateTables: true, OpenWireVersion: openwire.StoreVersion}
}

// tables is one set of tables in one database.
type tables struct {
	options  Options
	database *postgres.Database
	sql      *statements
}

func newTables(options Options) (*tables, error) {
	options.Logger = cmp.Or(options.Logger, hclog.NewNullLogger())
	messages, acks := options.TablePrefix+options.MessageTable, options.TablePrefix+options.AckTable
	database, err := postgres.NewDatabase(options.DataSource)
	err = errors.Join(err, cmp.Or(postgres.CheckName(messages), postgres.CheckName(acks)))
	return &tables{options, database, newStatements(messages, acks)}, err
}

// connect opens a session, and creates what is missing.
func (t *tables) connect(ctx context.Context) (*pgx.Conn, error) {
	conn, err := t.database.Connect(ctx, "")
	if err == nil {
		if err = postgres.Ensure(ctx, conn, t.options.CreateTables, t.sql.schema()); err != nil {
			postgres.Close(conn)
		}
	}
	return conn, err
}

type adapter struct {
	*tables
	locker lock.Locker
	// silence is how long the database may leave a master unanswered.
	silence time.Duration
}

// New checks the options without connecting. Any locker is safe, since the store has its own fence.
func New(options Options, locker lock.Locker) (persistence.Adapter, error) {
	t, err := newTables(options)
	if err != nil {
		return nil, err
	}
	if lease, ok := locker.(*dblock.Lease); ok {
		locker = lease.Fenced()
	}
	return &adapter{t, locker, postgres.Silence}, nil
}

// Acquire implements persistence.Adapter.
func (a *adapter) Acquire(ctx context.Context) (persistence.Store, lock.Term, error) {
	notice := lock.Notice{Logger: a.options.Logger.With("database", a.options.DataSource.String())}
	var opened persistence.Store
	var term *lock.Tenure
	var lockerErr error
	waited := false
	err := postgres.Persist(ctx, func() error {
		// A node that cannot use the tables should say so now, and not when it is needed.
		conn, err := a.connect(ctx)
		if err != nil {
			return err
		}
		postgres.Close(conn)
		var won lock.Term
		if won, lockerErr = a.win(ctx); lockerErr != nil {
			return nil
		}
		waited = waited || won.Waited()
		term = lock.NewTenure(won.Epoch(), waited, won.Release, won)
		go a.watchDatabase(term)
		if opened, err = a.open(ctx, term, won); err != nil {
			err = cmp.Or(term.Check(), err)
			_ = term.Release() // It times out if it cannot be released.
		}
		return err
	}, func(err error) {
		notice.Log(hclog.Warn, "waiting as a slave until the store's database can be used", "error", err)
	})
	if err = cmp.Or(err, lockerErr); err != nil {
		return nil, nil, err
	}
	return opened, term, nil
}
