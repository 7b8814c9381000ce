package replicated

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/replicated/link"
)

// welcome is the master's first frame.
type welcome struct {
	Cluster string  `json:"cluster"`
	History history `json:"history"` // its last era is the master's own
}

// hello is the slave's answer. Files leaves out a tail that the master's history does not have.
type hello struct {
	Member member  `json:"member"`
	Files  catalog `json:"files"`
}

// diskError marks a failure of the node's own directory, as opposed to one of the link.
type diskError struct{ error }

func (e diskError) Unwrap() error { return e.error }

func onDisk(err error) error {
	if err == nil || errors.Is(err, link.ErrProtocol) {
		return err
	}
	return diskError{err}
}

// receiver is the slave's end of one link.
type receiver struct {
	*replica
	conn   *link.Conn
	master welcome

	// held is what the master believes the slave to hold, with all that it has sent.
	held catalog
	// kept is held as it was at the hello, until the first installation.
	kept      catalog
	installed bool

	patches  []journal.Position
	staging  disk.File // that of the last patch
	appender *journal.Appender
	partial  []byte // the beginning of a batch
	unsynced bool
}

// receive copies from a master of the group, at the record's epoch or a later one, until the link
// fails. It calls caughtUp after the first installation.
func (r *replica) receive(conn *link.Conn, group record, patience time.Duration, caughtUp func()) error {
	c := &receiver{replica: r, conn: conn}
	if err := c.greet(group, patience); err != nil {
		return err
	}
	err := c.run(patience, caughtUp)
	return errors.Join(err, onDisk(c.close(errors.As(err, new(diskError)))))
}

func (c *receiver) greet(group record, patience time.Duration) error {
	if err := c.conn.Expect(link.Welcome, &c.master, patience); err != nil {
		return err
	}
	self := c.self()
	known, newest := c.identity.History, max(group.Epoch, self.epoch)
	if self.cluster != group.Cluster {
		known, newest = nil, group.Epoch
	}
	if c.master.Cluster != group.Cluster {
		return fmt.Errorf("the node there leads group %s, not %s", c.master.Cluster, group.Cluster)
	}
	if epoch := c.master.History.epoch(); epoch < newest {
		return fmt.Errorf("the node there is master of epoch %d, which epoch %d has replaced", epoch, newest)
	}
	var err error
	if c.kept, err = c.upTo(known.sharedWith(c.master.History, c.files.end())); err != nil {
		return onDisk(err)
	}
	c.held = slices.Clone(c.kept)
	if err := discardStaged(c.dir); err != nil {
		return onDisk(err)
	}
	return c.conn.SendDocument(link.Hello, hello{Member: self.member, Files: c.held})
}

// maxUnacknowledged makes a slave sync and answer even though the master never pauses.
const maxUnacknowledged = 1 << 20

// run takes all that has arrived, then syncs once and acknowledges the last mark.
func (c *receiver) run(patience time.Duration, caughtUp func()) error {
	var acked int64
	for {
		frame, err := c.conn.Read(patience)
		if err != nil {
			return err
		}
		switch {
		case len(c.partial) > 0 && frame.Kind != link.Append:
			err = fmt.Errorf("%w: a batch was left unfinished", link.ErrProtocol)
		case frame.Kind == link.Stage:
			err = onDisk(c.stage(frame))
		case frame.Kind == link.Install:
			first := !c.installed
			if err = onDisk(c.installStaged(frame)); err == nil && first {
				caughtUp()
			}
		case !c.installed || len(c.patches) > 0 || (frame.Kind != link.Append && frame.Kind != link.Mark):
			err = fmt.Errorf("%w: frame of kind %d out of turn", link.ErrProtocol, frame.Kind)
		case frame.Kind == link.Append:
			err = onDisk(c.append(frame))
		case !c.conn.Buffered() || frame.Progress.Bytes-acked >= maxUnacknowledged:
			if err = onDisk(c.sync()); err == nil {
				acked, err = frame.Progress.Bytes, c.conn.SendProgress(link.Ack, frame.Progress)
			}
		}
		if err != nil {
			return err
		}
	}
}

// append writes to the last file, or starts the next. It holds back the beginning of a batch that
// spans frames: with an end mark behind it, that would look like damage after a crash.
func (c *receiver) append(frame link.Frame) error {
	if err := c.prepareAppend(frame.At); err != nil {
		return err
	}
	data := frame.Data
	if len(c.partial) > 0 {
		c.partial = append(c.partial, data...)
		data = c.partial
	}
	whole := wholeBatches(data)
	if whole == 0 && len(c.partial) > 0 {
		return nil
	}
	c.partial = bytes.Clone(data[whole:])
	c.unsynced = true
	_, _ = c.held[len(c.held)-1].Write(data[:whole])
	return c.appender.Append(data[:whole])
}

func (c *receiver) prepareAppend(at journal.Position) (err error) {
	end := c.held.end()
	switch {
	case at.File > end.File && at.Offset == 0 && len(c.partial) == 0:
		if err = c.seal(); err == nil {
			c.appender, err = journal.Create(c.dir, at.File)
			c.held = append(c.held, entry{File: at.File})
		}
	case at.File != end.File || at.Offset != end.Offset+uint32(len(c.partial)) || len(c.held) == 0:
		err = fmt.Errorf("%w: bytes for %s, but the journal ends at %s", link.ErrProtocol, at, end)
	case c.appender == nil:
		c.appender, err = journal.Resume(c.dir, end.File, int64(end.Offset))
	}
	return err
}

// wholeBatches returns how many of the bytes are whole batches.
func wholeBatches(data []byte) (length int) {
	for rest := data; len(rest) >= journal.BatchHeaderSize; rest = data[length:] {
		size := journal.BatchHeaderSize + int(binary.BigEndian.Uint32(rest[len(journal.BatchMagic):]))
		if size > len(rest) {
			break
		}
		length += size
	}
	return length
}

// sync makes all that was appended durable, in a directory that is still the node's.
func (c *receiver) sync() error {
	if c.unsynced {
		if err := c.appender.Sync(); err != nil {
			return err
		}
		c.account()
	}
	return c.owned.Check()
}

// account brings the catalog up to held, which must be synced.
func (c *receiver) account() {
	c.unsynced = false
	from, _ := c.held.search(c.files.end().File)
	for _, e := range c.held[from:] {
		c.files.put(e)
	}
}

// seal ends the last file, as it must be before there is a higher one.
func (c *receiver) seal() error {
	appender := c.appender
	if appender == nil {
		return nil
	}
	c.appender = nil
	if err := appender.Seal(); err != nil {
		return err
	}
	c.account()
	return nil
}

// stage puts bytes aside. The first frame for a file says how much of the slave's own copy stays.
func (c *receiver) stage(frame link.Frame) error {
	e, _ := c.held.find(frame.At.File)
	if len(c.patches) == 0 || c.patches[len(c.patches)-1].File < frame.At.File {
		if frame.At.Offset == 0 {
			e = entry{File: frame.At.File}
		}
		if err := c.startPatch(e.end()); err != nil {
			return err
		}
	}
	start := c.patches[len(c.patches)-1]
	if frame.At != e.end() || frame.At.File != start.File {
		return fmt.Errorf("%w: staged bytes for %s out of order", link.ErrProtocol, frame.At)
	}
	_, _ = e.Write(frame.Data)
	c.held.put(e)
	_, err := c.staging.WriteAt(append(frame.Data, journal.EndMark...), int64(frame.At.Offset-start.Offset))
	return err
}

func (c *receiver) startPatch(at journal.Position) (err error) {
	if err := c.endPatch(); err != nil {
		return err
	}
	if c.staging, err = c.dir.Create(stagedName(at.File)); err != nil {
		return err
	}
	c.patches = append(c.patches, at)
	_, err = c.staging.WriteAt([]byte(journal.EndMark), 0)
	return err
}

// endPatch syncs what has been staged, and what was appended before that.
func (c *receiver) endPatch() error {
	staging := c.staging
	if staging == nil {
		return c.seal()
	}
	c.staging = nil
	return errors.Join(staging.Sync(), staging.Close())
}

// installStaged checks that the held files are the master's, and makes them the journal.
func (c *receiver) installStaged(frame link.Frame) error {
	var files catalog
	if err := frame.Decode(link.Install, &files); err != nil {
		return err
	}
	if !files.ordered() || slices.ContainsFunc(files, func(e entry) bool { return !c.held.has(e) }) {
		return fmt.Errorf("%w: the files received do not have the master's checksums", link.ErrProtocol)
	}
	change := new(plan)
	if !c.installed {
		if err := c.rewind(files); err != nil {
			return err
		}
	}
	if err := c.endPatch(); err != nil {
		return err
	}
	for _, e := range files {
		change.Files = append(change.Files, e.File)
	}
	change.Patches, c.patches = c.patches, nil
	c.held, c.installed = slices.Clone(files), true
	return c.install(change, c.master, files)
}

// rewind saves a divergent tail, and has the last kept file cut at its end, torn batch and all.
func (c *receiver) rewind(files catalog) error {
	last := c.kept.end()
	_, stays := files.find(last.File)
	if stays && !slices.ContainsFunc(c.patches, func(at journal.Position) bool { return at.File == last.File }) {
		if err := c.startPatch(last); err != nil {
			return err
		}
	}
	return c.saveTail(c.kept)
}

// close leaves the catalog true to the disk. After a failure it cuts off what was not synced:
// the system may go on showing those bytes, and report the next sync a success, without storing them.
func (c *receiver) close(failed bool) (err error) {
	if !failed {
		err = c.sync()
	}
	if c.staging != nil {
		err = errors.Join(err, c.staging.Close())
	}
	if c.appender != nil {
		err = errors.Join(err, c.appender.Close())
	}
	if c.unsynced {
		synced, _ := c.files.find(c.held.end().File)
		if appender, err := journal.Resume(c.dir, synced.File, int64(synced.Length)); err == nil {
			_ = appender.Close()
		}
	}
	return err
}
