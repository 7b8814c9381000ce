package jdbc

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"baton/lock"
	dblock "baton/lock/jdbc"
	"baton/lock/jdbc/postgres"
	"baton/persistence"
	"baton/persistence/internal/intake"
)

const (
	// readSessions is how many pages can be read at once.
	readSessions = 3
	// closePatience is how long Close waits for the database to finish the batches under way.
	closePatience = 10 * time.Second
)

// store is the persistence.Store of a master.
type store struct {
	*reader
	intake  *intake.Queue
	stopped chan struct{}
	closing sync.Once

	// The rest belongs to the writer.
	conn  *pgx.Conn
	epoch int64
	// guard proves that the database's own lock is still held. Under any other lock it is empty.
	guard  string
	writer *writer
}

// open fences earlier masters, and then reads what they left. The term rests on won, the locker's own.
func (t *tables) open(ctx context.Context, term, won lock.Term) (*store, error) {
	ctx, stop := lock.During(ctx, term)
	defer stop()
	conn, err := t.connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &store{reader: newReader(t, term.Check), intake: intake.New(), stopped: make(chan struct{}), conn: conn}
	if err = s.takeOver(ctx, won); err == nil {
		err = s.load(ctx)
	}
	if err != nil {
		postgres.Close(conn)
		return nil, err
	}
	s.life, s.end = lock.During(context.Background(), term)
	s.sessions = postgres.NewPool(readSessions, func(ctx context.Context) (*pgx.Conn, error) { return t.database.Connect(ctx, steadyPlans) })
	go s.run()
	return s, nil
}

// takeOver raises the epoch. The fence has a count of its own, because the epochs of one locker
// mean nothing to another.
func (s *store) takeOver(ctx context.Context, term lock.Term) (err error) {
	if held, ok := term.(*dblock.Term); ok {
		if s.guard, err = held.Guard(ctx, s.conn); err != nil {
			return err
		}
	}
	if err := term.Check(); err != nil {
		return err
	}
	tx := s.begin()
	tx.Queue("SET LOCAL lock_timeout = '1s'")
	s.queueGuard(tx) // A node that has lost the lock meanwhile must not disturb its successor.
	tx.queue(endWriters)
	tx.queue(raiseFence, rand.Int64(), int64(term.Epoch())).QueryRow(func(row pgx.Row) error { return row.Scan(&s.epoch) })
	return s.commit(ctx, tx)
}

// load brings Baton's tables in line with ActiveMQ's, and reads the state.
func (s *store) load(ctx context.Context) (err error) {
	if s.state.Limits, err = loadLimits(ctx, s.conn, s.sql); err != nil {
		return err
	}
	// This transaction stays open over several round trips. The timeout ends it if the process freezes.
	tx := s.beginFenced()
	tx.Queue("SET LOCAL idle_in_transaction_session_timeout = '30s'")
	if err := s.send(ctx, tx); err != nil {
		return err
	}
	l := &loader{reader: s.reader, ctx: ctx, conn: s.conn}
	if err := l.load(); err != nil {
		return err
	}
	s.writer = newWriter(l)
	s.writer.tx = &transaction{sql: s.sql}
	s.writer.adopt(l)
	if err := s.commitWrites(ctx); err != nil {
		return err
	}
	_, err = s.conn.Exec(ctx, steadyPlans)
	return err
}

// Apply implements persistence.Store.
func (s *store) Apply(batch *persistence.Batch, done func(error)) { s.intake.Put(batch, done) }

func (s *store) run() {
	defer close(s.stopped)
	var failure error
	for open := true; open; {
		<-s.intake.Ready()
		var requests []intake.Request
		for requests, open = s.intake.Take(); len(requests) > 0; {
			count := len(requests)
			if failure == nil {
				count, failure = s.write(requests)
			}
			for _, request := range requests[:count] {
				request.Done(failure)
			}
			requests = requests[count:]
		}
	}
	s.intake.Finish()
}

// write commits as many of the requests as make a transaction of a fair size, and returns how many.
func (s *store) write(requests []intake.Request) (count int, err error) {
	if err := s.check(); err != nil {
		return len(requests), err
	}
	s.writer.tx = s.beginFenced()
	empty := true
	for ; count < len(requests) && s.writer.tx.weight < groupWeight; count++ {
		empty = empty && requests[count].Batch.Empty()
		s.writer.apply(requests[count].Batch)
	}
	if empty {
		return count, nil
	}
	if err := s.commitWrites(s.life); err != nil {
		postgres.Close(s.conn) // Nothing more will be written, so nothing may stay locked.
		return count, fmt.Errorf("writing to the database: %w", err)
	}
	return count, nil
}

func (s *store) commitWrites(ctx context.Context) error {
	tx := s.writer.finish()
	s.queueGuard(tx) // It comes last because it holds up the renewal of a lease.
	err := s.commit(ctx, tx)
	if err == nil {
		s.size.Add(tx.growth)
		s.committed.Store(s.writer.lastID)
	}
	return err
}

// Close implements persistence.Store.
func (s *store) Close() error {
	s.closing.Do(func() {
		s.intake.Close()
		impatience := time.AfterFunc(closePatience, s.end)
		<-s.stopped
		impatience.Stop()
		s.end()
		postgres.Close(s.conn)
		s.sessions.Close()
	})
	return nil
}
