package jdbc

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"baton/lock"
	"baton/lock/jdbc/postgres"
)

// Term is the lock.Term of either locker.
type Term struct {
	*lock.Tenure
	database, guard string
}

func startTerm(s *session, won *claim, started time.Time, waited bool) *Term {
	stopped := make(chan struct{})
	tenure := lock.NewTenure(won.epoch, waited, func() error {
		<-stopped
		defer postgres.Close(s.Conn)
		ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
		defer cancel()
		return won.release(ctx)
	})
	tenure.Extend(started.Add(won.timeout))
	go func() {
		defer close(stopped)
		if err := keep(s, won, tenure); err != nil {
			tenure.Lose(err)
		}
	}()
	return &Term{tenure, s.database, won.guard}
}

// keep renews the claim until the term ends or a renewal fails.
func keep(s *session, won *claim, tenure *lock.Tenure) error {
	during, stop := lock.During(context.Background(), tenure)
	defer stop()
	for {
		// Nothing is ever notified: reading is how the end of the session is noticed at once.
		pause, cancel := context.WithTimeout(during, won.timeout/renewalsPerTimeout)
		err := s.PgConn().WaitForNotification(pause)
		cancel()
		if during.Err() != nil || err != nil && !pgconn.Timeout(err) {
			return err
		}
		started := time.Now()
		if err := won.renew(during); err != nil {
			return err
		}
		tenure.Extend(started.Add(won.timeout))
	}
}

// Guard returns a statement for the transactions of conn. It fails as a postgres.Fence unless this
// term still holds the lock, and otherwise keeps ActiveMQ from taking the lock until the transaction
// has ended. The result is empty if conn leads to another database than that of the lock.
func (t *Term) Guard(ctx context.Context, conn *pgx.Conn) (string, error) {
	var database string
	if err := conn.QueryRow(ctx, identity).Scan(&database); err != nil || database != t.database {
		return "", err
	}
	return t.guard, nil
}
