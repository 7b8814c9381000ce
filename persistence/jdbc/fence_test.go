package jdbc

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"baton/failover/drill/proxy"
	"baton/internal/testenv"
	"baton/lock"
	"baton/lock/locktest"
	"baton/persistence/storetest"
)

// oblivious is a locker that always wins and never notices a loss, like that of a frozen master.
type oblivious struct{}

func (oblivious) Acquire(context.Context) (lock.Term, error) {
	return lock.NewTenure(1, false, nil), nil
}

func expectFenced(t *testing.T, old master) {
	t.Helper()
	if confirmed, err := storetest.Try(old, storetest.Adds(storetest.Queue, 99, 99)); confirmed != 0 || !errors.Is(err, lock.ErrLost) {
		t.Fatalf("the old master confirmed %d batches, with the error %v", confirmed, err)
	}
}

func TestOldMasterIsFencedBeforeItNotices(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Database(t))
	old := s.openWith(oblivious{})
	storetest.Apply(t, old, storetest.Adds(storetest.Queue, 1, 2))
	successor := s.openWith(oblivious{})
	expectFenced(t, old)
	storetest.Apply(t, successor, storetest.Adds(storetest.Queue, 3, 3))
	storetest.Expect(t, successor, storetest.Queue, none, 1, 2, 3)
}

func TestWinnerEndsATransactionThatHoldsTheFence(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Database(t))
	old := s.openWith(oblivious{})
	storetest.Apply(t, old, storetest.Adds(storetest.Queue, 1, 1))
	s.exec("BEGIN; SELECT FROM ACTIVEMQ_MSGS_BATON_FENCE FOR SHARE; DELETE FROM ACTIVEMQ_MSGS")
	successor := s.openWith(oblivious{})
	if _, err := s.conn.Exec(t.Context(), "COMMIT"); err == nil {
		t.Fatal("the frozen transaction was committed")
	}
	storetest.Expect(t, successor, storetest.Queue, none, 1)
}

// ActiveMQ raises no epoch, so only the guard stops a master that it has replaced.
func TestMasterThatActiveMQReplacedIsFenced(t *testing.T) {
	t.Parallel()
	for kind, replace := range map[string]string{
		"lease": "UPDATE ACTIVEMQ_LOCK SET BROKER_NAME = 'activemq'",
		"row": `SELECT pg_terminate_backend(pid, 30000) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`,
	} {
		t.Run(kind, func(t *testing.T) {
			s := newSite(t, testenv.Database(t))
			old := s.openWith(map[string]lock.Locker{"lease": s.lease(), "row": s.rowLock()}[kind])
			// The store is cut off from its term, which would soon tell it.
			frozen := old.Store.(*store)
			frozen.check, frozen.life = func() error { return nil }, context.Background()
			storetest.Apply(t, old, storetest.Adds(storetest.Queue, 1, 1))
			s.exec(replace)
			expectFenced(t, old)
			s.expect("1", "SELECT count(*) FROM ACTIVEMQ_MSGS")
		})
	}
}

func TestLockInAnotherDatabase(t *testing.T) {
	t.Parallel()
	s, elsewhere := newSite(t, testenv.Database(t)), newSite(t, testenv.Database(t))
	m := s.openWith(elsewhere.lease())
	storetest.Apply(t, m, storetest.Adds(storetest.Queue, 1, 1))
	must(t, m.term.Release())
	expectFenced(t, m)
	storetest.Expect(t, s.openWith(elsewhere.lease()), storetest.Queue, none, 1)
}

func TestOutageEndsTheTermAndKeepsWhatWasConfirmed(t *testing.T) {
	t.Parallel()
	// The server's own default would confirm before the log is written.
	database := testenv.PrivateDatabase(t, "synchronous_commit=off", "wal_writer_delay=10s", "statement_timeout=30s", "standard_conforming_strings=off")
	s := newSite(t, database)
	first := s.openWith(oblivious{})
	storetest.Apply(t, first, storetest.Adds(storetest.Queue, 1, 3))
	database.Server.Kill()
	if confirmed, _ := storetest.Try(first, storetest.Adds(storetest.Queue, 4, 4), storetest.Adds(storetest.Queue, 5, 5)); confirmed != 0 {
		t.Fatal("a batch was confirmed with no database")
	}
	must(t, first.Close())
	restarted := make(chan error)
	go func() { restarted <- database.Server.Start(t.Context()) }()
	second := s.open()
	must(t, <-restarted)
	storetest.Expect(t, second, storetest.Queue, none, 1, 2, 3)
}

func TestCommitThatMissedTheStandbyIsNotConfirmed(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.PrivateDatabase(t, "client_min_messages=error"))
	m := s.openWith(oblivious{})
	s.exec("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
	s.exec("SELECT pg_reload_conf()")
	// The setting takes a moment to arrive, and batches are confirmed until then.
	var cancelled bool
	for number := int64(1); !cancelled; number++ {
		outcome := make(chan error, 1)
		m.Apply(storetest.Adds(storetest.Queue, number, number), func(err error) { outcome <- err })
		testenv.Eventually(t, "a commit to end or to wait for the standby", func() bool {
			tag, err := s.conn.Exec(t.Context(), "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
			cancelled = err == nil && tag.RowsAffected() > 0
			return cancelled || len(outcome) > 0
		})
		if err := <-outcome; (err != nil) != cancelled {
			t.Fatalf("the outcome is %v, though cancelled is %v", err, cancelled)
		}
	}
}

func TestSilentDatabaseEndsTheTerm(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Database(t))
	server := s.database.Server.Port.Address()
	relay, err := proxy.Listen(testenv.Address(t), server)
	must(t, err)
	defer relay.Close()
	s.options.DataSource.URL = strings.Replace(s.database.JDBC(), server, relay.Address(), 1)
	impatient, err := New(s.options, oblivious{})
	must(t, err)
	impatient.(*adapter).silence = 2 * time.Second
	store, term, err := impatient.Acquire(testenv.Context(t))
	must(t, err)
	defer store.Close()
	relay.Cut()
	expectFenced(t, master{store, term})
	locktest.Ends(t, term)
}

// The lock never times out, so only an eviction lets the slave in.
func TestSlaveEvictsAMasterWhoseSessionHasEnded(t *testing.T) {
	t.Parallel()
	s, elector := newSite(t, testenv.Database(t)), new(locktest.Memory)
	old := s.openWith(elector)
	storetest.Apply(t, old, storetest.Adds(storetest.Queue, 1, 1))
	won := make(chan error, 1)
	go func() {
		_, err := s.acquire(elector)
		won <- err
	}()
	testenv.Eventually(t, "the slave to have looked", func() bool {
		tag, err := s.conn.Exec(t.Context(), `SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND state = 'idle' AND query LIKE 'SELECT SESSION_KEY%'`)
		return err == nil && tag.RowsAffected() > 0
	})
	storetest.Apply(t, old, storetest.Adds(storetest.Queue, 2, 2))
	must(t, old.Store.Close())
	must(t, <-won)
	locktest.Ends(t, old.term)
}
