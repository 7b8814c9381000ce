package pagefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Files that ActiveMQ wrote are read in test/migration. These have pages so small that every value
// spans several.
const testPageSize = 40

func page(kind byte, next int64, data []byte) []byte {
	p := make([]byte, testPageSize)
	p[0] = kind
	binary.BigEndian.PutUint64(p[9:], uint64(next))
	copy(p[pageHeaderSize:], data)
	return p
}

// pages builds a file.
type pages []byte

// add appends a value made of big-endian fields, and returns its first page.
func (p *pages) add(fields ...any) int64 {
	var value []byte
	for _, field := range fields {
		value, _ = binary.Append(value, binary.BigEndian, field)
	}
	const room = testPageSize - pageHeaderSize
	first := int64(len(*p) / testPageSize)
	for next := first + 1; len(value) > room; next, value = next+1, value[room:] {
		*p = append(*p, page(pageContinues, next, value[:room])...)
	}
	*p = append(*p, page(pageEnds, int64(pageHeaderSize+len(value)), value)...)
	return first
}

// sample has a tree of two leaves, and a list of two nodes.
func sample() (file pages, tree, list int64) {
	left := file.add(int16(1), int64(1), false, int32(10))
	right := file.add(int16(2), []int64{2, 3}, false, []int32{20, 30})
	tree = file.add(int16(1), int64(2), true, left, right)
	tail := file.add(int64(-1), int16(1), int16(1), byte('b'))
	list = file.add(tail, int16(1), int16(1), byte('a'))
	return file, tree, list
}

func redoOf(number int64, content []byte) []byte {
	header := make([]byte, fileHeaderSize)
	binary.BigEndian.PutUint64(header[8:], uint64(adler32.Checksum(content)))
	binary.BigEndian.PutUint32(header[16:], 1)
	return slices.Concat(binary.BigEndian.AppendUint64(header, uint64(number)), content)
}

// walk writes the files, and describes the tree and the list in them.
func walk(t *testing.T, directory string, clean bool, data, redo []byte, tree, list int64) (string, error) {
	t.Helper()
	header := make([]byte, fileHeaderSize)
	copy(header, fmt.Sprintf("pageSize=%d\ncleanShutdown=%v\n", testPageSize, clean))
	for name, content := range map[string][]byte{"x.data": append(header, data...), "x.redo": redo} {
		if err := os.WriteFile(filepath.Join(directory, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file, err := Open(directory, "x")
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text []byte
	treeErr := Tree(file, tree, (*Decoder).Int64, (*Decoder).Int32).Each(func(key int64, value int32) error {
		text = fmt.Appendf(text, "%d=%d ", key, value)
		return nil
	})
	listErr := file.List(list, func(d *Decoder) { text = append(text, d.UTF()...) })
	return string(text), errors.Join(treeErr, listErr)
}

func TestRedoCountsOnlyAfterACrashAndIfWhole(t *testing.T) {
	file, tree, list := sample()
	var changed pages
	changed.add(int16(1), int64(1), false, int32(11))
	redo := redoOf(0, changed)
	torn := slices.Clone(redo)
	torn[len(torn)-1]++
	const before, after = "1=10 2=20 3=30 ab", "1=11 2=20 3=30 ab"
	for name, c := range map[string]struct {
		clean bool
		redo  []byte
		want  string
	}{
		"a crash": {false, redo, after}, "a clean stop": {true, redo, before},
		"a torn redo": {false, torn, before}, "a short redo": {false, redo[:len(redo)-1], before},
	} {
		if got, err := walk(t, t.TempDir(), c.clean, file, c.redo, tree, list); got != c.want || err != nil {
			t.Errorf("after %s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestBrokenStructuresAreDamage(t *testing.T) {
	var branch, short pages
	branch.add(int16(0), true, int64(0))
	short.add(int16(1), int64(1), false)
	for name, file := range map[string][]byte{
		"a page that continues in itself": page(pageContinues, 0, nil),
		"a page beyond the end":           page(pageContinues, 7, nil),
		"a free page":                     page(0, 0, nil),
		"a branch that is its own child":  branch,
		"a leaf without its value":        short,
	} {
		if _, err := walk(t, t.TempDir(), true, file, nil, 0, -1); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func FuzzPages(f *testing.F) {
	file, tree, list := sample()
	f.Add([]byte(file), int64(0), []byte(file[:testPageSize]), tree, list)
	f.Add([]byte(file), tree, page(pageContinues, tree, nil), tree, list)
	directory := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte, redone int64, content []byte, tree, list int64) {
		_, err := walk(t, directory, false, data, redoOf(redone, content), tree, list)
		empty := errors.Is(err, fs.ErrNotExist) && len(data) < testPageSize
		if err != nil && !empty && !errors.Is(err, ErrCorrupt) {
			t.Fatal(err)
		}
	})
}
