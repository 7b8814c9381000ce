package jdbc

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/lock"
	dblock "baton/lock/jdbc"
	"baton/lock/jdbc/postgres"
	"baton/persistence"
	"baton/persistence/storetest"
)

var none persistence.SubscriptionKey

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a database with one store in it.
type site struct {
	testing.TB
	database peer.Database
	options  Options
	conn     *pgx.Conn
}

func newSite(t testing.TB, database peer.Database) *site {
	options := DefaultOptions()
	options.DataSource = postgres.DataSource{URL: database.JDBC(), User: peer.PostgresUser}
	return &site{t, database, options, testenv.Connect(t, database)}
}

func (s *site) lockOptions() dblock.Options {
	options := dblock.DefaultOptions()
	options.DataSource, options.TablePrefix = s.options.DataSource, s.options.TablePrefix
	return options
}

func (s *site) rowLock() lock.Locker {
	locker, err := dblock.NewRowLock(s.lockOptions())
	must(s, err)
	return locker
}

func (s *site) lease() lock.Locker {
	locker, err := dblock.NewLease(s.lockOptions())
	must(s, err)
	return locker
}

// master is a store that releases its term when it is closed.
type master struct {
	persistence.Store
	term lock.Term
}

func (m master) Close() error {
	defer m.term.Release() //nolint:errcheck // Some tests have broken it.
	return m.Store.Close()
}

func (s *site) acquire(locker lock.Locker) (master, error) {
	adapter, err := New(s.options, locker)
	must(s, err)
	store, term, err := adapter.Acquire(testenv.Context(s))
	m := master{store, term}
	if err == nil {
		s.Cleanup(func() { m.Close() })
	}
	return m, err
}

func (s *site) openWith(locker lock.Locker) master {
	s.Helper()
	m, err := s.acquire(locker)
	must(s, err)
	return m
}

func (s *site) open() persistence.Store { return s.openWith(s.rowLock()) }

func (s *site) openReadOnly() persistence.Store {
	s.Helper()
	store, err := OpenReadOnly(testenv.Context(s), s.options)
	must(s, err)
	s.Cleanup(func() { store.Close() })
	return store
}

func (s *site) exec(sql string, args ...any) {
	s.Helper()
	_, err := s.conn.Exec(testenv.Context(s), sql, args...)
	must(s, err)
}

// expect checks the text of a query's one value.
func (s *site) expect(want, sql string) {
	s.Helper()
	var got string
	must(s, s.conn.QueryRow(testenv.Context(s), "SELECT coalesce(("+sql+")::text, 'NULL')").Scan(&got))
	if got != want {
		s.Fatalf("%s gives %s, want %s", sql, got, want)
	}
}

func recovered(t testing.TB, store persistence.Store) *persistence.State {
	t.Helper()
	state, err := store.Recover()
	must(t, err)
	return state
}

func TestContract(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) storetest.Opener { return newSite(t, testenv.Database(t)).open })
}
