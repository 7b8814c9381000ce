package pagefile

// Cursor steps through a B-tree in the order of its keys, holding one leaf at a time. A node is
//
//	count int16 | keys | branch byte | count+1 child pages, or count values
type Cursor[K, V any] struct {
	reader *reader
	key    func(*Decoder) K
	value  func(*Decoder) V

	unread []int64 // pages still to visit, the next one last
	keys   []K
	values []V
	next   int
	err    error
}

// Tree returns a cursor before the first entry of the tree that starts in the root page.
func Tree[K, V any](f *File, root int64, key func(*Decoder) K, value func(*Decoder) V) *Cursor[K, V] {
	return &Cursor[K, V]{reader: f.newReader(), key: key, value: value, unread: []int64{root}}
}

// Next moves to the next entry. It returns false at the end and after an error.
func (c *Cursor[K, V]) Next() bool {
	for c.err == nil && c.next == len(c.values) && len(c.unread) > 0 {
		page := c.unread[len(c.unread)-1]
		c.unread = c.unread[:len(c.unread)-1]
		c.err = c.reader.read(page, c.decodeNode)
	}
	if c.err != nil || c.next == len(c.values) {
		return false
	}
	c.next++
	return true
}

// Entry returns the current entry. Bytes that it took from the Decoder last until the next Next.
func (c *Cursor[K, V]) Entry() (K, V) { return c.keys[c.next-1], c.values[c.next-1] }

// Err returns the error that ended the walk, if any.
func (c *Cursor[K, V]) Err() error { return c.err }

// Each visits the remaining entries until one fails.
func (c *Cursor[K, V]) Each(visit func(K, V) error) error {
	for c.Next() {
		if err := visit(c.Entry()); err != nil {
			return err
		}
	}
	return c.err
}

func (c *Cursor[K, V]) decodeNode(d *Decoder) {
	c.keys, c.values, c.next = c.keys[:0], c.values[:0], 0
	count := d.Count(2)
	for range count {
		c.keys = append(c.keys, c.key(d))
	}
	if !d.Bool() {
		for range count {
			c.values = append(c.values, c.value(d))
		}
		return
	}
	last := len(c.unread) + count
	c.unread = append(c.unread, make([]int64, count+1)...)
	for i := range count + 1 {
		c.unread[last-i] = d.Int64()
	}
}

// List calls decode once for each entry of the list that starts in the head page. A node is
//
//	next page int64, or -1 | count int16 | entries
func (f *File) List(head int64, decode func(*Decoder)) error {
	reader := f.newReader()
	for page := head; page != -1; {
		err := reader.read(page, func(d *Decoder) {
			page = d.Int64()
			for range d.Count(2) {
				decode(d)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
