package replay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/pagefile"
	"baton/protocol/message"
)

// IndexName is the name of ActiveMQ's index, without .data, .redo or .free.
const IndexName = "db"

// The layouts of db.data that are known. They differ only in a field that is not read.
const (
	oldestLayout = 6
	newestLayout = 7
)

// ErrLayout is wrapped by the error for an index from an ActiveMQ that is too old or too new.
var ErrLayout = errors.New("the layout of ActiveMQ's index is unknown")

// Index is ActiveMQ's db.data. Page 0 holds
//
//	state int32 | destination tree int64 | checkpoint | first open transaction | producer audit |
//	layout int32 | acknowledgement map | OpenWire version int32
//
// where the unsized fields are a presence byte, then a file and an offset as int32.
type Index struct {
	// OpenWireVersion is that of every message and subscription in the store.
	OpenWireVersion int

	file         *pagefile.File
	layout       int32
	destinations int64
	checkpoint   *journal.Position
	// start is where a replay begins: at the checkpoint, or at the oldest transaction open then.
	start journal.Position
}

// OpenIndex opens the index in a directory, or returns nil if there is none.
func OpenIndex(directory string) (*Index, error) {
	file, err := pagefile.Open(directory, IndexName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	index := &Index{file: file}
	err = file.Read(0, index.decodeMetadata)
	if err == nil && (index.layout < oldestLayout || index.layout > newestLayout) {
		remedy := "start ActiveMQ 5.17 or later on it once, and stop it cleanly"
		if index.layout > newestLayout {
			remedy = "upgrade Baton"
		}
		err = fmt.Errorf("%s: %w: it is %d, and Baton reads %d to %d; %s", directory, ErrLayout, index.layout, oldestLayout, newestLayout, remedy)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return index, nil
}

// Close closes the index, which may be nil.
func (x *Index) Close() {
	if x != nil {
		x.file.Close()
	}
}

func (x *Index) decodeMetadata(d *pagefile.Decoder) {
	d.Int32()
	x.destinations, x.checkpoint = d.Int64(), DecodeOptionalPosition(d)
	if x.checkpoint != nil {
		x.start = *x.checkpoint
	}
	if open := DecodeOptionalPosition(d); open != nil && open.Compare(x.start) < 0 {
		x.start = *open
	}
	DecodeOptionalPosition(d)
	if x.layout = d.Int32(); x.layout >= oldestLayout {
		DecodeOptionalPosition(d)
		x.OpenWireVersion = int(d.Int32())
	}
}

func decodePosition(d *pagefile.Decoder) journal.Position {
	return journal.Position{File: uint32(d.Int32()), Offset: uint32(d.Int32())}
}

// DecodeOptionalPosition reads a presence byte and, if that is set, a position.
func DecodeOptionalPosition(d *pagefile.Decoder) *journal.Position {
	if !d.Bool() {
		return nil
	}
	return new(decodePosition(d))
}

// DecodeLocation reads a position and a size.
func DecodeLocation(d *pagefile.Decoder) Location {
	return Location{decodePosition(d), uint32(d.Int32())}
}

func decodeEntry(d *pagefile.Decoder) Entry { return Entry{ID: d.UTF(), Location: DecodeLocation(d)} }

// roots is the first pages of a destination's structures. The tree of destinations maps type:name to
//
//	order | location | id | topic byte | [subscriptions | last acks | pending | places] | low | high
//
// The location and id trees repeat what the three order trees say, and pending what last acks say.
type roots struct {
	order                          []int64
	topic                          bool
	subscriptions, pending, places int64
}

func (x *Index) loadDestinations(s *State) error {
	return pagefile.Tree(x.file, x.destinations, (*pagefile.Decoder).Text, x.decodeRoots).Each(func(key string, pages roots) error {
		kind, name, _ := strings.Cut(key, ":")
		if len(kind) != 1 || kind < "0" || kind > "3" {
			return x.file.Corrupt("%q is not a destination", key)
		}
		d := s.destination(message.Destination{Kind: message.Queue + message.DestinationKind(kind[0]-'0'), Name: name})
		if d.trees = pages.order; !pages.topic {
			return nil
		}
		return x.loadSubscriptions(d, pages)
	})
}

func (x *Index) decodeRoots(d *pagefile.Decoder) (pages roots) {
	pages.order = append(pages.order, d.Int64())
	d.Bytes(16)
	if pages.topic = d.Bool(); pages.topic {
		pages.subscriptions, _, pages.pending, pages.places = d.Int64(), d.Int64(), d.Int64(), d.Int64()
	}
	pages.order = append(pages.order, d.Int64(), d.Int64())
	if x.layout == newestLayout {
		d.Int64() // statistics
	}
	return pages
}

func (x *Index) loadSubscriptions(topic *Destination, pages roots) error {
	err := pagefile.Tree(x.file, pages.subscriptions, (*pagefile.Decoder).Text, decodeSubscription).Each(func(key string, info []byte) error {
		topic.addSubscription(key, info)
		return nil
	})
	if err != nil {
		return err
	}
	// A list may still name a subscription that is gone.
	find := func(d *pagefile.Decoder) *Subscription {
		if subscription := topic.subscriptions[d.Text()]; subscription != nil {
			return subscription
		}
		return &Subscription{pending: bitSet{}}
	}
	return errors.Join(
		x.file.List(pages.places, func(d *pagefile.Decoder) { subscription := find(d); subscription.Since = decodePosition(d) }),
		x.file.List(pages.pending, func(d *pagefile.Decoder) { x.decodeRanges(d, find(d).pending) }))
}

// decodeSubscription returns the SubscriptionInfo in a command that is framed as in a record.
func decodeSubscription(d *pagefile.Decoder) []byte {
	fields := d.Framed()
	record := binary.AppendUvarint(journal.Record{0, 0, 0, 0, 1, byte(journal.Subscription)}, uint64(len(fields)))
	var command journal.Command
	if new(journal.Decoder).Decode(append(record, fields...), &command) != nil || command.Payload == nil {
		d.Fail()
	}
	return command.Payload
}

// decodeRanges reads count int32, then for each: range byte | first int64 | last int64 if a range.
// The set ends with the sequence that the next message will get.
func (x *Index) decodeRanges(d *pagefile.Decoder, set bitSet) {
	// Each message takes far more than a byte of the index.
	room := x.file.Size()
	for range d.Count(4) {
		isRange, first := d.Bool(), d.Int64()
		last := first
		if isRange {
			last = d.Int64()
		}
		if room -= last - first + 1; first < 0 || last < first || last >= firstReplayed || room < 0 {
			d.Fail()
			return
		}
		for n := first; n <= last; n++ {
			set.add(n)
		}
	}
}
