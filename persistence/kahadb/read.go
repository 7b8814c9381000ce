package kahadb

import (
	"fmt"
	"slices"
	"sort"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/seqset"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// maxPage bounds how long a Read keeps the writer from the catalog.
const maxPage = 4096

// selection is the next messages of a backlog.
type selection struct {
	seqs   []uint64
	levels []uint8
	end    bool
}

// after merges the levels that the cursor asks for.
func (b *backlog) after(from persistence.Cursor, limit int) (chosen selection) {
	var cursors [message.Priorities]seqset.Cursor
	var levels []uint8
	available := 0
	for level := range b.levels {
		if set := &b.levels[level]; set.Len() > 0 && (from.Priority == persistence.AnyPriority || from.Priority == level) {
			cursors[level], levels = set.From(uint64(from.After)+1), append(levels, uint8(level))
			available += set.Len()
		}
	}
	chosen.seqs, chosen.levels = make([]uint64, 0, min(limit, available)), make([]uint8, 0, min(limit, available))
	for {
		var lowest uint64
		var its uint8
		for _, level := range levels {
			if seq, ok := cursors[level].Peek(); ok && (lowest == 0 || seq < lowest) {
				lowest, its = seq, level
			}
		}
		if chosen.end = lowest == 0; chosen.end || len(chosen.seqs) == limit {
			return chosen
		}
		cursors[its].Skip()
		chosen.seqs, chosen.levels = append(chosen.seqs, lowest), append(chosen.levels, its)
	}
}

// inFirstFile returns those of the rising Seqs that share the file of the first.
func inFirstFile(seqs []uint64) []uint64 {
	n, _ := slices.BinarySearch(seqs, uint64(makeSeq(fileOf(seqs[0])+1, 0)))
	return seqs[:n]
}

func (s *Store) choose(from persistence.Cursor, limit int) (selection, journal.Position) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if b := s.catalog.backlog(from.Destination, keyOf(from.Destination, from.Subscription)); b != nil {
		return b.after(from, min(max(limit, 1), maxPage)), s.confirmed
	}
	return selection{end: true}, s.confirmed
}

func keyOf(d message.Destination, key persistence.SubscriptionKey) string {
	if d.IsQueue() {
		return ""
	}
	return key.String()
}

// Read implements persistence.Store. It returns only confirmed messages. The intact ones before a
// damaged message come first, and the error with the next call.
func (s *Store) Read(from persistence.Cursor, limit persistence.Limit) (persistence.Page, error) {
	s.shelf.versions.RLock()
	defer s.shelf.versions.RUnlock()
	chosen, confirmed := s.choose(from, limit.Messages)
	page, room := make([]persistence.Stored, 0, len(chosen.seqs)), int64(limit.Bytes)
	for len(page) < len(chosen.seqs) {
		seqs, full := inFirstFile(chosen.seqs[len(page):]), false
		records, _, err := s.shelf.fetch(from.Destination, seqs, func(entries []entry) int {
			visible := sort.Search(len(entries), func(i int) bool {
				return confirmed.Compare(journal.Position{File: fileOf(seqs[0]), Offset: entries[i].offset}) <= 0
			})
			fit := fitting(entries[:visible], room, len(page) == 0)
			full = fit < visible
			return fit
		})
		for i, record := range records {
			add, failure := parseAdd(record, from.Destination)
			if failure != nil {
				err = fmt.Errorf("%s: %w", s.dir.Path(journal.FileName(fileOf(seqs[0]))), failure)
				break
			}
			page = append(page, persistence.Stored{Seq: persistence.Seq(seqs[i]), Priority: int(chosen.levels[len(page)]), Message: add.Message})
			room -= int64(len(record))
		}
		if err != nil && len(page) == 0 {
			return persistence.Page{}, err
		}
		if err != nil || len(records) < len(seqs) {
			return persistence.Page{Messages: page, End: err == nil && !full}, nil
		}
	}
	return persistence.Page{Messages: page, End: chosen.end}, nil
}

// fitting returns how many of the entries fit into room. The first of a page always does.
func fitting(entries []entry, room int64, first bool) int {
	for i, e := range entries {
		if room -= int64(e.size); room < 0 && (i > 0 || !first) {
			return i
		}
	}
	return len(entries)
}

// parseAdd reads the record of an add to d.
func parseAdd(record journal.Record, d message.Destination) (persistence.Add, error) {
	var command journal.Command
	if err := journal.Expecting(d).Decode(record, &command); err != nil {
		return persistence.Add{}, err
	}
	m, err := openwire.ParseMessage(command.Payload)
	if err != nil {
		return persistence.Add{}, fmt.Errorf("message %q is not OpenWire version %d: %w; `baton store salvage` saves the others",
			command.MessageID, openwire.StoreVersion, err)
	}
	m.Destination = d // ActiveMQ stores a message sent to a virtual destination under that name
	return persistence.Add{Message: m, Prioritized: command.Prioritized}, nil
}
