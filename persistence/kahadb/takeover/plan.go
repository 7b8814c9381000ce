package takeover

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/pagefile"
	"baton/persistence/kahadb/replay"
	"baton/protocol/message"
)

// comparedMessages bounds the memory of the comparison, at under 100 bytes each. A destination
// that takes it past this many is restated without being compared, which needs no memory.
const comparedMessages = 1_700_000

// Plan is what a takeover has to write.
type Plan struct {
	// Restated lists the destinations that are written again.
	Restated []*replay.Destination
	// Bytes is the size of the patch, short of its framing.
	Bytes int64

	options Options
	store   *replay.Store
	// A replay alone would show the revived destinations, which are gone, and leave these
	// transactions open.
	revived []message.Destination
	open    []*replay.Transaction
}

// NewPlan reads the whole journal, and fails if the store cannot be taken over. It changes nothing.
func NewPlan(options Options, store *replay.Store) (*Plan, error) {
	p := &Plan{options: options, store: store}
	if err := p.compare(); err != nil {
		return nil, advise(options, err)
	}
	if err := p.measure(); err != nil {
		return nil, advise(options, err)
	}
	return p, p.checkSpace()
}

func (p *Plan) compare() error {
	rebuilt, err := replay.Rebuild(p.store.Journal, comparedMessages)
	if err != nil {
		return err
	}
	if problems := p.store.Problems(); len(problems) > 0 {
		return problems[0]
	}
	kept := map[message.Destination]bool{}
	for _, d := range p.store.Destinations() {
		same, err := d.RebuiltAs(rebuilt.Find(d.Name))
		if err != nil {
			return err
		}
		if kept[d.Name] = true; !same {
			p.Restated = append(p.Restated, d)
		}
	}
	for _, d := range rebuilt.Destinations() {
		if !kept[d.Name] {
			p.revived = append(p.revived, d.Name)
		}
	}
	p.open = append(rebuilt.Transactions(), p.store.Transactions()...)
	return nil
}

// measure adds up the patch, and checks that the messages which it repeats are there.
func (p *Plan) measure() error {
	const usualID = 64
	count := func(c *journal.Command) error { p.Bytes += estimate(c); return nil }
	for _, d := range p.Restated {
		subscriptions := d.Subscriptions()
		err := d.Each(func(entry *replay.Entry) error {
			p.Bytes += int64(entry.Size)
			for _, subscription := range subscriptions {
				if !subscription.Owed(entry) {
					p.Bytes += estimate(&journal.Command{Destination: d.Name, Key: subscription.Key}) + int64(cmp.Or(len(entry.ID), usualID))
				}
			}
			return p.store.Journal.Check(entry.Location)
		})
		if err != nil {
			return err
		}
	}
	return cmp.Or(p.emitDestinations(count), p.emitTransactions(count))
}

// estimate returns a little more than the size of a command's record.
func estimate(c *journal.Command) int64 {
	const framing = 40
	id := &c.Transaction
	return int64(framing + len(c.Payload) + len(c.MessageID) + len(c.Destination.Name) + len(c.Key) + len(id.Connection) + len(id.Global) + len(id.Branch))
}

// checkSpace wants room for the patch, and for the store to rewrite one file and to begin another.
func (p *Plan) checkSpace() error {
	largest := p.options.MaxFileLength
	for _, file := range p.store.Journal.Files {
		largest = max(largest, file.End)
	}
	var status unix.Statfs_t
	err := unix.Statfs(p.options.Directory, &status)
	if needed, free := uint64(p.Bytes+2*largest), status.Bavail*uint64(status.Bsize); err == nil && free < needed {
		return fmt.Errorf("the takeover needs %s free in %s, which has %s: make room, or let ActiveMQ deliver some of the backlog",
			humanize.IBytes(needed), p.options.Directory, humanize.IBytes(free))
	}
	return err
}

// advise adds the remedy to an error that comes from damage.
func advise(options Options, err error) error {
	var damage replay.Damage
	if errors.As(err, &damage) || errors.Is(err, replay.ErrUnreadable) || errors.Is(err, pagefile.ErrCorrupt) {
		return fmt.Errorf("%w; restore it, or save what is intact with `baton store salvage %s NEW_DIRECTORY`", err, options.Directory)
	}
	return err
}
