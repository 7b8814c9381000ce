package client

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// An outbox's directory holds its position, and files of records that are named by their first
// sequence number. Each run starts a new one, so only the newest can end in a torn write.
const (
	positionName = "position"
	spoolSuffix  = ".messages"
	spoolSize    = 16 << 20
)

// position is the file that says who the producer is and how far it has come. It is one line, which
// is overwritten in place within one sector. Its lock keeps other clients out of the directory.
type position struct {
	file      *os.File
	producer  string
	forwarded uint64
}

func openPosition(directory string) (*position, error) {
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(directory, positionName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	p := &position{file: file}
	if err := p.load(directory); err != nil {
		p.close()
		return nil, fmt.Errorf("opening the outbox %s: %w", directory, err)
	}
	return p, nil
}

func (p *position) load(directory string) error {
	if err := unix.Flock(int(p.file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return fmt.Errorf("another client has it: %w", err)
	}
	line, err := io.ReadAll(io.LimitReader(p.file, 512))
	if err != nil {
		return err
	}
	if len(line) == 0 {
		return errors.Join(p.rename(), syncDirectory(directory), syncDirectory(filepath.Dir(directory)))
	}
	return p.parse(line)
}

func (p *position) parse(line []byte) error {
	if _, err := fmt.Sscanf(string(line), "%s %d", &p.producer, &p.forwarded); err != nil || !bytes.Equal(line, p.line()) {
		return errors.New("its position file is damaged; if you delete it, some messages may be sent twice")
	}
	return nil
}

func (p *position) line() []byte {
	text := fmt.Appendf(nil, "%s %020d", p.producer, p.forwarded)
	return fmt.Appendf(text, " %08x\n", crc32.ChecksumIEEE(text))
}

func (p *position) save(forwarded uint64) error {
	p.forwarded = forwarded
	if _, err := p.file.WriteAt(p.line(), 0); err != nil {
		return err
	}
	return p.file.Sync()
}

// rename makes it the position of a new producer.
func (p *position) rename() error {
	p.producer = rand.Text()
	return p.save(p.forwarded)
}

func (p *position) close() { p.file.Close() }

func syncDirectory(path string) error {
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	defer directory.Close()
	return directory.Sync()
}

// spool is the files of records. One goroutine may append while another reads.
type spool struct {
	directory string

	tail     *os.File
	tailSize int

	head *spoolReader
	// ahead is a record that was read and did not fit its batch.
	ahead *numbered
}

// openSpool checks all files. It returns the newest sequence number, and the size of what waits.
func openSpool(directory string, forwarded uint64) (s *spool, newest uint64, waiting int64, err error) {
	s, newest = &spool{directory: directory}, forwarded
	paths, err := s.paths()
	for i := 0; err == nil && i < len(paths); i++ {
		before := waiting
		err = scanSpoolFile(paths[i], i == len(paths)-1, func(m numbered) {
			if m.sequence > forwarded {
				newest, waiting = m.sequence, waiting+recordSize(m)
			}
		})
		if err == nil && waiting == before {
			err = os.Remove(paths[i])
		}
	}
	return s, newest, waiting, err
}

// waitingOutboxes lists the outboxes of a router's groups that hold messages and are not in use.
func waitingOutboxes(parent string) (waiting []string) {
	entries, _ := os.ReadDir(parent) // opening the listed groups has shown that it can be read
	for _, entry := range entries {
		directory := filepath.Join(parent, entry.Name())
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), groupPrefix) {
			continue
		}
		if p, err := openPosition(directory); err == nil {
			if _, _, size, err := openSpool(directory, p.forwarded); size > 0 || err != nil {
				waiting = append(waiting, directory)
			}
			p.close()
		}
	}
	return waiting
}

// paths lists the files, oldest first.
func (s *spool) paths() (paths []string, err error) {
	entries, err := os.ReadDir(s.directory)
	for _, entry := range entries {
		if number, ok := strings.CutSuffix(entry.Name(), spoolSuffix); ok && len(number) == 20 && strings.Trim(number, "0123456789") == "" {
			paths = append(paths, filepath.Join(s.directory, entry.Name()))
		}
	}
	return paths, err
}

// scanSpoolFile visits each record, and cuts a torn write off the newest file.
func scanSpoolFile(path string, newest bool, visit func(numbered)) error {
	r, err := openSpoolReader(path)
	if err != nil {
		return err
	}
	defer r.file.Close()
	for {
		m, err := r.next()
		switch {
		case err == nil:
			visit(m)
		case errors.Is(err, io.EOF):
			return r.file.Sync() // the last run may have ended between a write and its sync
		case newest && (errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errDamaged) && r.endsInZeros()):
			return errors.Join(r.file.Truncate(r.offset), r.file.Sync())
		default:
			return fmt.Errorf("%w; move the file away to go on without its messages", err)
		}
	}
}

// append syncs records, of which the first has that sequence number.
func (s *spool) append(first uint64, records []byte) (err error) {
	if s.tail == nil || s.tailSize >= spoolSize {
		s.tail.Close()
		path := filepath.Join(s.directory, fmt.Sprintf("%020d%s", first, spoolSuffix))
		if s.tail, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return err
		}
		if err := syncDirectory(s.directory); err != nil {
			return err
		}
		s.tailSize = 0
	}
	s.tailSize += len(records)
	if _, err := s.tail.Write(records); err != nil {
		return err
	}
	return s.tail.Sync()
}

// read returns the next batch of the records after one number and up to another, which is synced.
// All that it returned before has been forwarded. A batch stays within one file and one window.
func (s *spool) read(after, upTo uint64) (batch []numbered, err error) {
	for size := int64(0); size < batchBytes && after < upTo; {
		if s.ahead == nil {
			m, err := s.next(len(batch) == 0)
			if errors.Is(err, io.EOF) && len(batch) > 0 {
				break
			} else if err != nil {
				return nil, err
			}
			s.ahead = &m
		}
		m := *s.ahead
		if len(batch) > 0 && m.sequence-batch[0].sequence >= window {
			break
		}
		if s.ahead = nil; m.sequence > after {
			batch, after, size = append(batch, m), m.sequence, size+recordSize(m)
		}
	}
	return batch, nil
}

// next returns a record that is known to exist. It may delete a file that it has finished.
func (s *spool) next(mayDelete bool) (m numbered, err error) {
	for {
		if s.head != nil {
			if m, err = s.head.next(); !errors.Is(err, io.EOF) || !mayDelete {
				return m, err
			}
			if err := errors.Join(s.head.file.Close(), os.Remove(s.head.file.Name())); err != nil {
				return m, err
			}
		}
		paths, err := s.paths()
		if len(paths) == 0 {
			return m, errors.Join(fmt.Errorf("files have gone from the outbox %s", s.directory), err)
		}
		if s.head, err = openSpoolReader(paths[0]); err != nil {
			return m, err
		}
	}
}

func (s *spool) close() {
	s.tail.Close()
	if s.head != nil {
		s.head.file.Close()
	}
}

// spoolReader reads one file, which may be growing.
type spoolReader struct {
	file   *os.File
	buffer *bufio.Reader
	// offset is the end of the last good record, and end that of the last one tried.
	offset, end int64
	// size is how long the file is known to be.
	size int64
}

func openSpoolReader(path string) (*spoolReader, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return &spoolReader{file: file, buffer: bufio.NewReaderSize(nil, bufferSize)}, nil
}

func (r *spoolReader) next() (numbered, error) {
	m, size, err := numbered{}, int64(0), io.EOF
	if r.offset < r.size {
		m, size, err = readRecord(r.buffer, r.size-r.offset)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		if r.size, err = r.file.Seek(0, io.SeekEnd); err == nil {
			r.buffer.Reset(io.NewSectionReader(r.file, r.offset, r.size-r.offset))
			m, size, err = readRecord(r.buffer, r.size-r.offset)
		}
	}
	if r.end = r.offset + size; err != nil {
		return m, fmt.Errorf("reading %s at byte %d: %w", r.file.Name(), r.offset, err)
	}
	r.offset = r.end
	return m, nil
}

// endsInZeros reports whether the file holds only zeros from a sector boundary within the last
// record tried, or from its start. A power cut leaves that when a file grew before its data came.
func (r *spoolReader) endsInZeros() bool {
	const sector = 512
	from := max(r.offset, (r.end-1)/sector*sector)
	rest, err := io.ReadAll(io.NewSectionReader(r.file, from, r.size-from))
	return err == nil && len(bytes.Trim(rest, "\x00")) == 0
}
