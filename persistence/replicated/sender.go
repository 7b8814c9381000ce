package replicated

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"baton/persistence/kahadb/journal"
	"baton/persistence/replicated/link"
)

// helloPatience is how long a slave may take to say what it holds.
const helloPatience = time.Minute

// sender is the master's end of one link.
type sender struct {
	*master
	socket net.Conn
	conn   *link.Conn
	wake   chan struct{}

	held     catalog // by the slave, once it has all that was sent
	reclaims int     // those that held reflects
	open     pinned
}

// serve streams the journal to an authenticated slave until the link or the term ends.
func (m *master) serve(socket net.Conn, conn *link.Conn) error {
	var slave hello
	if err := conn.SendDocument(link.Welcome, welcome{Cluster: m.identity.Cluster, History: m.identity.History}); err != nil {
		return err
	}
	if err := conn.Expect(link.Hello, &slave, helloPatience); err != nil {
		return err
	}
	if !slave.Files.ordered() || slave.Member.ID == "" {
		return fmt.Errorf("%w: malformed hello", link.ErrProtocol)
	}
	if slave.Member.ID == m.record.Master.ID {
		return errors.New("its directory is a clone of this one: empty it, and it copies everything by itself")
	}
	s := &sender{master: m, socket: socket, conn: conn, wake: make(chan struct{}, 1), held: slave.Files, open: pinned{}}
	defer s.open.close()
	peer := m.attach(s, slave.Member)
	m.logger.Info("slave connected", "slave", slave.Member)

	var reader sync.WaitGroup
	var readErr error
	closed := make(chan struct{})
	reader.Go(func() {
		readErr = s.readAcks(peer)
		m.detach(s, peer)
		socket.Close()
		close(closed)
	})
	err := s.run(closed)
	socket.Close()
	if reader.Wait(); err == nil || errors.Is(err, net.ErrClosed) {
		err = readErr
	}
	return fmt.Errorf("%s: %w", slave.Member, err)
}

func (s *sender) readAcks(p *peer) error {
	for {
		frame, err := s.conn.Read(0)
		if err != nil {
			return err
		}
		if frame.Kind != link.Ack {
			return fmt.Errorf("%w: frame of kind %d from a slave", link.ErrProtocol, frame.Kind)
		}
		s.acknowledge(p, frame.Progress)
	}
}

// run sends each change followed by a mark, and marks alone as heart-beats.
func (s *sender) run(closed <-chan struct{}) error {
	beat := time.NewTicker(s.heartBeat)
	defer beat.Stop()
	err := s.sendSnapshot()
	for err == nil {
		select {
		case <-s.wake:
		case <-beat.C:
		case <-closed:
			return nil
		}
		err = s.sendAppends()
	}
	return err
}

// sendAppends sends what was added to the journal, or a snapshot if clean-up has changed it.
func (s *sender) sendAppends() (err error) {
	from := s.held.end().File
	now := s.view(from)
	if s.open[now.files.end().File] == nil {
		if now, err = s.pin(s.open, from, s.held); err != nil {
			return err
		}
	}
	if now.reclaims != s.reclaims {
		return s.sendSnapshot()
	}
	for _, e := range now.files {
		if held, found := s.held.find(e.File); !found || held != e {
			if err := s.conn.QueueBytes(link.Append, s.open[e.File], held.end(), e.Length); err != nil {
				return err
			}
			s.held.put(e)
		}
	}
	return s.conn.SendProgress(link.Mark, now.progress)
}

// sendSnapshot has the slave take on the journal as it is now, whatever it holds.
func (s *sender) sendSnapshot() error {
	now, err := s.pin(s.open, 0, s.held)
	if err != nil {
		return err
	}
	defer s.open.close()
	for _, e := range now.files {
		if !s.held.has(e) {
			if err := s.stage(e); err != nil {
				return err
			}
		}
	}
	if err := s.conn.SendDocument(link.Install, now.files); err != nil {
		return err
	}
	s.held, s.reclaims = now.files, now.reclaims
	return s.conn.SendProgress(link.Mark, now.progress)
}

// stage sends the rest of a file if the slave has its beginning, and else all of it.
func (s *sender) stage(e entry) error {
	file, from := s.open[e.File], journal.Position{File: e.File}
	if held, _ := s.held.find(e.File); held.Length < e.Length {
		prefix, err := prefixOf(file, held.end())
		if err != nil {
			return err
		}
		if prefix == held {
			from = held.end()
		}
	}
	return s.conn.QueueBytes(link.Stage, file, from, e.Length)
}
