package kahadb

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/seqset"
	"baton/protocol/message"
)

// An index file, baton-N.index, is the table of db-N.log:
//
//	section: summary | counted slots | counted extents
//	entries: uint32 offset, size and sum of each add, extent after extent
//
//	slot   = uint32 place of an extent among the extents, in the order of kind and name
//	extent = kind | counted name | first entry | number of entries | counted present set
//
// The section is searched as it is, so loading it costs the same for 10,000 queues as for one
// queue with a long name. Entries are read as they are needed.
const (
	indexMagic  = "BATONIX1"
	indexPrefix = "baton-"
	indexSuffix = ".index"
	entrySize   = 12
	slotSize    = 4
)

func indexName(file uint32) string {
	return indexPrefix + strconv.FormatUint(uint64(file), 10) + indexSuffix
}

func isIndexName(name string) bool {
	return strings.HasPrefix(name, indexPrefix) && strings.HasSuffix(name, indexSuffix)
}

// encode returns the index file of a table that is complete.
func (t *table) encode() []byte {
	names := slices.SortedFunc(maps.Keys(t.extents), compareNames)
	var slots, extents []byte
	first := 0
	for _, name := range names {
		e := t.extents[name]
		slots = binary.BigEndian.AppendUint32(slots, uint32(len(extents)))
		extents = appendNumbers(appendDestination(extents, name), first, len(e.entries))
		extents = appendSet(extents, cmp.Or(e.present, new(seqset.Set)))
		first += len(e.entries)
	}
	data := beginSection(indexMagic, 256+len(slots)+len(extents)+first*entrySize)
	data = appendNumbers(data, t.file, t.header.Salt, t.header.Purged, t.header.PreviousEnd, t.governs)
	data = appendNumbers(data, t.length, t.adds, t.addBytes, int64(len(t.removes)))
	for file, size := range t.removes {
		data = appendNumbers(data, int64(file), size)
	}
	data = finishSection(appendCounted(appendCounted(data, slots), extents))
	for _, name := range names {
		for _, e := range t.extents[name].entries {
			data = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(data, e.offset), e.size), e.sum)
		}
	}
	return data
}

func appendDestination(dst []byte, d message.Destination) []byte {
	return appendCounted(appendNumbers(dst, int(d.Kind)), d.Name)
}

func appendSet(dst []byte, set *seqset.Set) []byte {
	return set.Encode(appendNumbers(dst, set.EncodedSize()))
}

func (r *fieldReader) set() seqset.Set {
	set, ok := seqset.Decode(r.counted())
	if !ok {
		r.fail()
	}
	return set
}

// index is the section of an index file.
type index struct {
	summary
	dir            disk.Dir
	slots, extents []byte
	size           int64 // of the section, and so the place of the entries
}

// readIndex fails with errMismatch if the index file is damaged.
func readIndex(dir disk.Dir, number uint32) (*index, error) {
	file, size, err := disk.OpenSized(dir, indexName(number))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	section := make([]byte, sectionHeaderSize)
	if err := readFull(file, section, 0); err != nil {
		return nil, err
	}
	if sectionSize(section) > size {
		return nil, errMismatch
	}
	section = make([]byte, sectionSize(section))
	if err := readFull(file, section, 0); err != nil {
		return nil, err
	}
	r, x := openSection(section, indexMagic), &index{dir: dir, size: int64(len(section))}
	x.file, x.header, x.governs = r.uint32(), journal.Header{Salt: r.uint32(), Purged: r.uint32(), PreviousEnd: r.uint32()}, r.uint32()
	x.length, x.adds, x.addBytes, x.removes = r.int64(), r.int64(), r.int64(), map[uint32]int64{}
	for range r.count() {
		x.removes[r.uint32()] = r.int64()
	}
	if x.slots, x.extents = r.counted(), r.counted(); r.broken || x.file != number || x.adds != (size-x.size)/entrySize {
		return nil, errMismatch
	}
	return x, nil
}

// readFull fails with errMismatch if the file is too short.
func readFull(file io.ReaderAt, into []byte, offset int64) error {
	_, err := file.ReadAt(into, offset)
	if errors.Is(err, io.EOF) {
		return errMismatch
	}
	return err
}

// find returns the extent of a destination, which is empty if there is none.
func (x *index) find(d message.Destination) (first, count int64, present *seqset.Set) {
	var r fieldReader
	compare := func(slot int) int {
		r = fieldReader{rest: x.extents[min(int(binary.BigEndian.Uint32(x.slots[slot*slotSize:])), len(x.extents)):]}
		switch kind, name := message.DestinationKind(r.int64()), r.counted(); {
		case kind != d.Kind:
			return cmp.Compare(d.Kind, kind)
		case d.Name < string(name):
			return -1
		case d.Name > string(name):
			return 1
		}
		return 0
	}
	slot, found := sort.Find(len(x.slots)/slotSize, compare)
	if !found {
		return 0, 0, nil
	}
	compare(slot)
	first, count = r.int64(), r.int64()
	if set := r.set(); x.header.Purged != 0 {
		present = &set
	}
	if r.broken || first < 0 || count < 0 || count > x.adds-first {
		return 0, 0, nil
	}
	return first, count, present
}

// present implements locator.
func (x *index) present(d message.Destination) *seqset.Set {
	_, _, present := x.find(d)
	return present
}

// locate implements locator.
func (x *index) locate(d message.Destination, seqs []uint64) ([]entry, error) {
	file, err := x.dir.Open(indexName(x.file))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return x.locateIn(file, d, seqs)
}

func (x *index) locateIn(file io.ReaderAt, d message.Destination, seqs []uint64) ([]entry, error) {
	first, count, present := x.find(d)
	places, ok := ranks(seqs, int(count), present)
	if !ok {
		return nil, errMismatch
	}
	span := make([]byte, (places[len(places)-1]-places[0]+1)*entrySize)
	if err := readFull(file, span, x.size+(first+int64(places[0]))*entrySize); err != nil {
		return nil, err
	}
	entries := make([]entry, len(seqs))
	for i, place := range places {
		data := span[(place-places[0])*entrySize:]
		entries[i] = entry{binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])}
		if int64(entries[i].offset)+int64(entries[i].size) > x.length {
			return nil, errMismatch
		}
	}
	return entries, nil
}
