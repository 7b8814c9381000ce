package jdbc

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"baton/internal/peer"
	"baton/internal/testenv"
	"baton/lock"
	"baton/lock/jdbc/postgres"
	"baton/lock/locktest"
)

// What ActiveMQ runs to take each kind of lock.
const (
	takeRow   = "SELECT * FROM ACTIVEMQ_LOCK FOR UPDATE"
	takeLease = "UPDATE ACTIVEMQ_LOCK SET BROKER_NAME = 'activemq', TIME = " + databaseNow + " + 3600000 WHERE (TIME IS NULL OR TIME < " + databaseNow + ") AND ID = 1"
	// endSessions ends all of Baton's sessions.
	endSessions = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'baton'"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exec(t *testing.T, conn *pgx.Conn, sql string) int64 {
	t.Helper()
	tag, err := conn.Exec(testenv.Context(t), sql)
	must(t, err)
	return tag.RowsAffected()
}

func optionsFor(database peer.Database) Options {
	options := DefaultOptions()
	options.DataSource = postgres.DataSource{URL: database.JDBC(), User: peer.PostgresUser}
	options.Holder = "same name"
	return options
}

func rowLock(t *testing.T, options Options) *RowLock {
	locker, err := NewRowLock(options)
	must(t, err)
	return locker
}

// lease returns one that no test can wait out, unless the options give a length.
func lease(t *testing.T, options Options) *Lease {
	locker, err := NewLease(options)
	must(t, err)
	if options.SleepInterval == 0 {
		locker.length = time.Hour
	}
	return locker
}

func eachKind(t *testing.T, test func(t *testing.T, newLocker func(Options) lock.Locker)) {
	t.Parallel()
	t.Run("row", func(t *testing.T) {
		t.Parallel()
		test(t, func(options Options) lock.Locker { return rowLock(t, options) })
	})
	t.Run("lease", func(t *testing.T) {
		t.Parallel()
		test(t, func(options Options) lock.Locker {
			options.SleepInterval = 20 * time.Second
			return lease(t, options)
		})
	})
}

func TestContract(t *testing.T) {
	eachKind(t, func(t *testing.T, newLocker func(Options) lock.Locker) {
		locktest.Run(t, func(t *testing.T) locktest.Group {
			database := testenv.Database(t)
			return locktest.Group{
				NewLocker: func() lock.Locker { return newLocker(optionsFor(database)) },
				Break:     func() { exec(t, testenv.Connect(t, database), endSessions) },
			}
		})
	})
}

func TestOutageIsAPause(t *testing.T) {
	eachKind(t, func(t *testing.T, newLocker func(Options) lock.Locker) {
		database := testenv.PrivateDatabase(t)
		locker := newLocker(optionsFor(database))
		first := locktest.Start(t, locker).Wins(t)
		database.Server.Kill()
		locktest.Ends(t, first)
		_ = first.Release()
		again := locktest.Start(t, locker)
		again.Waits(t)
		must(t, database.Server.Start(testenv.Context(t)))
		if second := again.Wins(t); second.Epoch() <= first.Epoch() {
			t.Fatalf("epoch %d follows epoch %d", second.Epoch(), first.Epoch())
		}
	})
}

func TestRefusals(t *testing.T) {
	eachKind(t, func(t *testing.T, newLocker func(Options) lock.Locker) {
		database := testenv.Database(t)
		refused := func(want string, change func(*Options)) {
			t.Helper()
			options := optionsFor(database)
			change(&options)
			if err := locktest.Start(t, newLocker(options)).Fails(t); !strings.Contains(err.Error(), want) {
				t.Errorf("Acquire = %v, want %q", err, want)
			}
		}
		refused("createTablesOnStartup is false", func(o *Options) { o.CreateTables = false })
		refused(`role "nobody" does not exist`, func(o *Options) { o.DataSource.User = "nobody" })
		refused("does not exist", func(o *Options) { o.DataSource.URL += "_other" })
		refused(`schema "missing" does not exist`, func(o *Options) { o.TablePrefix = "missing." })
		locktest.Start(t, newLocker(optionsFor(database))).Wins(t)
		refused("failIfLocked", func(o *Options) { o.FailIfLocked = true })

		other := optionsFor(database)
		other.TablePrefix = "OTHER_"
		locktest.Start(t, newLocker(other)).Wins(t)
	})
}

func TestGuardFailsOnceTheLockIsLost(t *testing.T) {
	eachKind(t, func(t *testing.T, newLocker func(Options) lock.Locker) {
		database := testenv.Database(t)
		term := locktest.Start(t, newLocker(optionsFor(database))).Wins(t).(*Term)
		if guard, err := term.Guard(t.Context(), testenv.Connect(t, testenv.Database(t))); guard != "" || err != nil {
			t.Fatalf("the guard for another database is %q, %v", guard, err)
		}
		writer := testenv.Connect(t, database)
		guard, err := term.Guard(t.Context(), writer)
		must(t, err)
		exec(t, writer, "BEGIN;"+guard)
		if exec(t, testenv.Connect(t, database), takeRow+" SKIP LOCKED") != 0 {
			t.Fatal("the row was free during a guarded transaction")
		}
		exec(t, writer, "COMMIT")
		must(t, term.Release())
		testenv.Eventually(t, "the guard to fail", func() bool {
			_, err := writer.Exec(t.Context(), guard)
			return errors.Is(postgres.Explain(err), lock.ErrLost)
		})
	})
}

func TestRowLockIsNeverFreeAndNeverOld(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	locker := rowLock(t, optionsFor(database))
	locker.timeout = 4 * time.Second
	term := locktest.Start(t, locker).Wins(t)
	activeMQ, observer := testenv.Connect(t, database), testenv.Connect(t, database)
	taken := make(chan error, 1)
	go func() {
		_, err := activeMQ.Exec(context.Background(), "BEGIN;"+takeRow)
		taken <- err
	}()
	for range 3 {
		var mark string
		must(t, observer.QueryRow(t.Context(), "SELECT pg_current_xact_id()::text").Scan(&mark))
		testenv.Eventually(t, "the master to let VACUUM go on", func() bool {
			return exec(t, observer, `SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'baton'
				AND greatest(age(backend_xid), age(backend_xmin)) > age('`+mark+`'::xid)`) == 0
		})
	}
	if must(t, term.Check()); len(taken) > 0 {
		t.Fatal("a waiting ActiveMQ got the row during the term")
	}
	must(t, term.Release())
	must(t, <-taken)

	slave := locktest.Start(t, locker)
	exec(t, activeMQ, "UPDATE ACTIVEMQ_LOCK SET TIME = 1 WHERE ID = 1")
	slave.Waits(t)
	late := rowLock(t, optionsFor(database))
	late.options.FailIfLocked = true
	if err := locktest.Start(t, late).Fails(t); !errors.Is(err, lock.ErrLocked) {
		t.Fatalf("Acquire beside ActiveMQ = %v", err)
	}
	exec(t, activeMQ, "ROLLBACK")
	slave.Wins(t)
}

// frozen wins the lock like a master, and then never renews it.
func frozen(t *testing.T, l *locker, setup string, try attempt) *claim {
	s, err := l.openSession(t.Context(), setup)
	must(t, err)
	t.Cleanup(func() { postgres.Close(s.Conn) })
	won, _, err := try(t.Context(), s)
	must(t, err)
	return won
}

func TestDatabaseEndsAFrozenRowLock(t *testing.T) {
	t.Parallel()
	options := optionsFor(testenv.Database(t))
	master := rowLock(t, options)
	master.timeout = 2 * time.Second
	won := frozen(t, &master.locker, master.setup(), master.try)
	locktest.Start(t, rowLock(t, options)).Wins(t)
	if won.renew(t.Context()) == nil {
		t.Fatal("the old master renewed its lock")
	}
}

func TestLeaseIsTakenFromAMasterFrozenInATransaction(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	options := optionsFor(database)
	options.SleepInterval = 500 * time.Millisecond
	master := lease(t, options)
	won := frozen(t, &master.locker, "", func(ctx context.Context, s *session) (*claim, string, error) {
		return master.try(ctx, s, "true")
	})
	writer := testenv.Connect(t, database)
	exec(t, writer, "BEGIN;"+won.guard)
	locktest.Start(t, lease(t, optionsFor(database))).Wins(t)
	if _, err := writer.Exec(t.Context(), "COMMIT"); err == nil || won.renew(t.Context()) == nil {
		t.Fatal("the old master went on")
	}
}

func TestOnlyAFencedStoreTakesTheLeaseOfAnEndedSession(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	options := optionsFor(database)
	first := locktest.Start(t, lease(t, options)).Wins(t)
	exec(t, testenv.Connect(t, database), endSessions)
	locktest.Ends(t, first)
	locktest.Start(t, lease(t, options)).Waits(t)
	second := locktest.Start(t, lease(t, options).Fenced()).Wins(t)
	locktest.Start(t, lease(t, options).Fenced()).Waits(t)
	must(t, second.Check())
}

func TestLeaseTakesTurnsWithActiveMQ(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	options, activeMQ := optionsFor(database), testenv.Connect(t, database)
	options.KeepAlivePeriod = 10 * time.Minute
	term := locktest.Start(t, lease(t, options)).Wins(t)
	if exec(t, activeMQ, takeLease) != 0 {
		t.Fatal("ActiveMQ took a running lease")
	}
	must(t, term.Release())
	if exec(t, activeMQ, takeLease) != 1 {
		t.Fatal("ActiveMQ could not take a released lease")
	}
	locktest.Start(t, rowLock(t, options)).Waits(t)
}

func TestActiveMQsLeaseIsWaitedOutWithItsKeepAlivePeriod(t *testing.T) {
	t.Parallel()
	database := testenv.Database(t)
	options, activeMQ := optionsFor(database), testenv.Connect(t, database)
	options.KeepAlivePeriod = 10 * time.Minute
	must(t, locktest.Start(t, lease(t, options)).Wins(t).Release())
	exec(t, activeMQ, "UPDATE ACTIVEMQ_LOCK SET BROKER_NAME = 'activemq', TIME = "+databaseNow+" - 60000")
	slave := locktest.Start(t, lease(t, options).Fenced())
	slave.Waits(t)
	exec(t, activeMQ, "UPDATE ACTIVEMQ_LOCK SET TIME = "+databaseNow+" - 600001")
	slave.Wins(t)
}
