package tools

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"baton/persistence/kahadb"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/pagefile"
	"baton/persistence/kahadb/replay"
	"baton/persistence/kahadb/takeover"
)

// liveAttempts is how often a store with a live master is read before a problem is believed: a
// write under way looks like damage.
const liveAttempts = 4

// KahaDB says how to read a KahaDB or mKahaDB directory.
type KahaDB struct {
	takeover.Options
	// Exclusive keeps brokers out until the contents are closed, and fails if one is master.
	Exclusive bool
	// Salvage falls back on the journal alone if ActiveMQ's index is damaged.
	Salvage  bool
	Progress Progress
}

// Directory describes one journal.
type Directory struct {
	Path string
	// Live is set if a broker was master while the directory was read.
	Live bool
	// ByActiveMQ is set if ActiveMQ wrote last. Then Takeover is what Baton would do, unless it
	// would fail with Refusal.
	ByActiveMQ bool
	Takeover   *takeover.Plan
	Refusal    error

	Files []*replay.File
	// Pins counts, for each file, the live records of each destination or other kind.
	Pins map[uint32]map[string]int64
}

func (d *Directory) pin(file uint32, what string) {
	if d.Pins[file] == nil {
		d.Pins[file] = map[string]int64{}
	}
	d.Pins[file][what]++
}

// Read scans the whole store.
func (k KahaDB) Read() (*Contents, error) {
	guard, live, err := guardDirectory(k.Directory, k.Exclusive)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		c := &Contents{}
		err := k.readAll(c, live)
		if live && attempt < liveAttempts && (err != nil || len(c.Problems) > 0) {
			c.Close()
			continue
		}
		if c.closers = append(c.closers, guard); err != nil {
			c.Close()
			return nil, err
		}
		c.sort()
		return c, nil
	}
}

func (k KahaDB) readAll(c *Contents, live bool) error {
	members := takeover.Members(k.Directory)
	if len(members) == 0 {
		return k.readOne(c, live)
	}
	refusal, owners := takeover.Check(k.Options), map[string]string{}
	for _, member := range members {
		one, before := k, len(c.Destinations)
		one.Directory, one.IndexDirectory = member, ""
		if err := one.readOne(c, live); err != nil {
			return err
		}
		c.Directories[len(c.Directories)-1].Refusal = refusal
		for _, d := range c.Destinations[before:] {
			if owner := owners[d.Name.String()]; owner != "" && d.Name.IsTopic() {
				return fmt.Errorf("%q has subscriptions in both %s and %s, which cannot be merged", d.Name, owner, member)
			}
			owners[d.Name.String()] = member
		}
	}
	return nil
}

func (k KahaDB) readOne(c *Contents, live bool) error {
	indexDirectory := cmp.Or(k.IndexDirectory, k.Directory)
	if live {
		snapshot, err := snapshotIndex(indexDirectory)
		if err != nil {
			return err
		}
		defer os.RemoveAll(snapshot) // the open files stay readable
		indexDirectory = snapshot
	}
	r := &reader{Contents: c, directory: &Directory{Path: k.Directory, Live: live}}
	before := *c
	err := k.readFrom(r, indexDirectory)
	if k.Salvage && errors.Is(err, pagefile.ErrCorrupt) { // which comes before any transaction is read
		c.Destinations, c.Problems = before.Destinations, before.Problems
		r.problem(err, "only the journal was read, so consumed messages and removed subscriptions may be back")
		err = k.readFrom(r, "")
	}
	c.Directories = append(c.Directories, r.directory)
	return err
}

func (k KahaDB) readFrom(r *reader, indexDirectory string) (err error) {
	r.store, err = replay.Open(k.Directory, indexDirectory, func(j *replay.Journal) {
		j.Live, j.Scanned = r.directory.Live, k.Progress("Reading", j.Size(), true)
	})
	if err != nil {
		return err
	}
	r.closers = append(r.closers, r.store.Close)
	if len(r.store.Journal.Files) == 0 {
		return fmt.Errorf("%s is not a KahaDB store: it has no file like %s", k.Directory, journal.FileName(1))
	}
	if r.store.Journal.Jobs {
		return fmt.Errorf("%s is ActiveMQ's scheduler store: name the activemq.xml, or the directory of the messages", k.Directory)
	}
	d := r.directory
	r.version = cmp.Or(r.version, r.store.OpenWireVersion()) // a damaged index may have told it
	d.ByActiveMQ, d.Files, d.Pins = r.store.Index != nil, r.store.Journal.Files, map[uint32]map[string]int64{}
	if d.ByActiveMQ {
		// Planning scans the files that lie before the checkpoint.
		d.Takeover, d.Refusal = takeover.NewPlan(k.Options, r.store)
		d.Refusal = cmp.Or(takeover.Check(k.Options), d.Refusal)
	}
	r.Problems = append(r.Problems, r.store.Problems()...)
	if !d.ByActiveMQ && !r.store.Journal.Foreign { // a turn of ActiveMQ's voids Baton's checkpoint
		lost, err := kahadb.LostFiles(k.Directory)
		if err != nil {
			return err
		}
		for _, file := range lost {
			r.Problems = append(r.Problems, fmt.Errorf("%s is missing or cut short", journal.FileName(file)))
		}
	}
	return r.read()
}
