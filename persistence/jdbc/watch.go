package jdbc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"baton/lock"
	"baton/lock/jdbc/postgres"
)

const (
	pingInterval = time.Second
	// lookInterval is how often a slave looks whether the master's session has ended.
	lookInterval = 50 * time.Millisecond
)

// watchDatabase ends the term when the database stops answering, which a lock that is kept elsewhere
// would never notice. A deadline on each write would not do, since a large one may rightly take long.
func (a *adapter) watchDatabase(term *lock.Tenure) {
	during, stop := lock.During(context.Background(), term)
	defer stop()
	conn, err := a.database.Connect(during, "")
	defer postgres.Close(conn)
	for err == nil && lock.Sleep(during, pingInterval) == nil {
		ctx, cancel := context.WithTimeout(during, a.silence)
		err = conn.Ping(ctx)
		cancel()
	}
	if err != nil {
		term.Lose(fmt.Errorf("the store's database does not answer: %w", err))
	}
}

// win waits for the lock. If a service keeps that, it is told when the master's session has ended,
// so that no timeout need run out. The master may be alive, but the fence will stop it.
func (a *adapter) win(ctx context.Context) (lock.Term, error) {
	elector, ok := a.locker.(lock.Elector)
	if !ok {
		return a.locker.Acquire(ctx)
	}
	waiting, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		a.evictDeparted(waiting, elector)
	}()
	defer func() { stop(); <-stopped }()
	return elector.Acquire(ctx)
}

// evictDeparted evicts each master once. It ignores failures: they only leave the timeout to act.
func (a *adapter) evictDeparted(waiting context.Context, elector lock.Elector) {
	sessions := postgres.NewPool(1, func(ctx context.Context) (*pgx.Conn, error) { return a.database.Connect(ctx, "") })
	defer sessions.Close()
	var evicted int64
	for pause := lookInterval; lock.Sleep(waiting, pause) == nil; {
		ctx, cancel := context.WithTimeout(waiting, a.silence)
		err := sessions.Use(ctx, func(conn *pgx.Conn) error {
			var key int64
			var epoch uint64
			err := conn.QueryRow(ctx, a.sql.of(selectDeparted), evicted).Scan(&key, &epoch)
			if err == nil && elector.Evict(ctx, epoch) == nil {
				evicted = key
			}
			if errors.Is(err, pgx.ErrNoRows) {
				return nil
			}
			return err
		})
		cancel()
		if pause = lookInterval; err != nil {
			pause = pingInterval
		}
	}
}
