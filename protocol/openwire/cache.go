package openwire

import (
	"encoding/binary"
	"fmt"
)

const (
	// unkept is the slot of an object that the writer does not want cached.
	unkept = 0xffff
	// maxRecalled bounds the text that one frame may draw from the cache. Without it a small frame
	// could stand for gigabytes once it is written again with no cache, as a store does.
	maxRecalled = 4 << 20
	hints       = 256
)

// cache is the table of ids and destinations for one direction of a connection. A cached field is
//
//	flag: new | 2-byte slot | if new, the object, which may be null
//
// The writer chooses slots. This one fills them in turn and then overwrites the oldest.
type cache struct {
	size    int
	objects []identity // by slot; it grows as slots are used

	slots    map[identity]int // writer only
	hints    [hints]uint16    // writer only: see find
	next     int              // writer only
	recalled int              // reader only: bytes that the current frame has drawn
}

func newCache(size int) *cache {
	if size == 0 {
		return nil
	}
	return &cache{size: size, slots: map[identity]int{}}
}

func (t *cache) code(c *coder, id *identity) {
	if c.reading {
		t.read(c, id)
	} else {
		t.write(c, id)
	}
}

func (t *cache) read(c *coder, id *identity) {
	fresh, slot := c.is(false), c.short(0)
	switch {
	case fresh && (slot < t.size || slot == unkept):
		c.identity(id, nested, typeQueue, typeBrokerID)
		if slot != unkept {
			*t.at(slot) = *id
		}
	case fresh || slot >= len(t.objects):
		c.fail(fmt.Errorf("cache slot %d is out of range or was never filled", slot))
	default:
		*id = t.objects[slot]
		if t.recalled += len(id.text) + len(id.branch); t.recalled > maxRecalled {
			c.fail(fmt.Errorf("one frame draws more than %d bytes from the cache", maxRecalled))
		}
	}
}

func (t *cache) write(c *coder, id *identity) {
	slot, known := t.find(id)
	c.is(!known)
	c.short(slot)
	if known {
		return
	}
	// A local transaction's id holds a cached id itself. Java gives the outer one its slot first in
	// loose encoding and last in tight encoding; doing the same gives the same bytes.
	slotAt := len(c.data) - 2
	if !c.tight {
		slot = t.add(*id)
	}
	c.identity(id, nested, typeQueue, typeBrokerID)
	if c.tight {
		slot = t.add(*id)
	}
	binary.BigEndian.PutUint16(c.data[slotAt:], uint16(slot))
}

// find returns the slot of an object. A delivery has eight cached fields, and to hash them all would
// take longer than the rest of its encoding. So a cheap guess at the slot comes first.
func (t *cache) find(id *identity) (slot int, known bool) {
	guess := uint(id.code)*31 + uint(id.session)*7 + uint(id.value)*13
	for _, b := range []byte(id.text[max(len(id.text)-6, 0):]) { // connection ids differ at their end
		guess = guess*31 + uint(b)
	}
	hint := &t.hints[guess%hints]
	if slot = int(*hint); slot < len(t.objects) && t.objects[slot] == *id {
		return slot, true
	}
	slot, known = t.slots[*id]
	*hint = uint16(slot)
	return slot, known
}

func (t *cache) add(id identity) int {
	slot := t.next
	t.next = (slot + 1) % t.size
	if slot < len(t.objects) {
		delete(t.slots, t.objects[slot])
	}
	*t.at(slot), t.slots[id] = id, slot
	return slot
}

func (t *cache) at(slot int) *identity {
	if missing := slot + 1 - len(t.objects); missing > 0 {
		t.objects = append(t.objects, make([]identity, missing)...)
	}
	return &t.objects[slot]
}
