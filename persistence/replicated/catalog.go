package replicated

import (
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// entry describes the batches of one journal file, without its end mark and padding.
// Two nodes compare entries, never names or times, because clean-up rewrites files in place.
type entry struct {
	File   uint32 `json:"file"`
	Length uint32 `json:"length"`
	Sum    uint32 `json:"sum"` // CRC-32C
}

func (e entry) end() journal.Position { return journal.Position{File: e.File, Offset: e.Length} }

// Write accounts for more bytes of the file.
func (e *entry) Write(data []byte) (int, error) {
	e.Length += uint32(len(data))
	e.Sum = crc32.Update(e.Sum, castagnoli, data)
	return len(data), nil
}

// prefixOf returns the entry that the first bytes of a file have.
func prefixOf(file io.ReaderAt, upTo journal.Position) (entry, error) {
	prefix := entry{File: upTo.File}
	_, err := io.CopyN(&prefix, io.NewSectionReader(file, 0, int64(upTo.Offset)), int64(upTo.Offset))
	return prefix, err
}

// catalog describes a journal, in rising order of files.
type catalog []entry

func (c catalog) search(file uint32) (at int, found bool) {
	return slices.BinarySearchFunc(c, file, func(e entry, file uint32) int { return cmp.Compare(e.File, file) })
}

// find returns the file's entry, or that of an empty file.
func (c catalog) find(file uint32) (entry, bool) {
	if at, found := c.search(file); found {
		return c[at], true
	}
	return entry{File: file}, false
}

func (c catalog) has(e entry) bool {
	held, found := c.find(e.File)
	return found && held == e
}

func (c *catalog) put(e entry) {
	if at, found := c.search(e.File); found {
		(*c)[at] = e
	} else {
		*c = slices.Insert(*c, at, e)
	}
}

func (c *catalog) drop(file uint32) {
	*c = slices.DeleteFunc(*c, func(e entry) bool { return e.File == file })
}

func (c catalog) end() journal.Position {
	if len(c) == 0 {
		return journal.Position{}
	}
	return c[len(c)-1].end()
}

func (c catalog) bytes() (total int64) {
	for _, e := range c {
		total += int64(e.Length)
	}
	return total
}

func (c catalog) ordered() bool {
	for i := 1; i < len(c); i++ {
		if c[i-1].File >= c[i].File {
			return false
		}
	}
	return true
}

// scanJournal describes the files of a directory, and names one that is damaged if there is any.
// It trusts what known says of them, and reads only what follows.
func scanJournal(dir disk.Dir, known catalog) (files catalog, damaged string, err error) {
	numbers, err := journal.List(dir)
	if err != nil {
		return nil, "", err
	}
	for i, number := range numbers {
		e, found := known.find(number)
		if !found || number == known.end().File {
			var broken bool
			if e, broken, err = scanFile(dir, e, i < len(numbers)-1); err != nil {
				return nil, "", err
			}
			if broken {
				damaged = dir.Path(journal.FileName(number))
			}
		}
		files = append(files, e)
	}
	return files, damaged, nil
}

// scanFile extends an entry over the batches that follow it. What follows those is left out,
// unless it is the damaged rest of a sealed file, which may yet be salvaged.
// The file is synced, since a killed process leaves bytes that are readable but not yet on disk.
func scanFile(dir disk.Dir, e entry, sealed bool) (_ entry, damaged bool, err error) {
	file, err := dir.Edit(journal.FileName(e.File))
	if err != nil {
		return e, false, err
	}
	defer file.Close()
	size, err := file.Size()
	reader := journal.NewReader(file, size, int64(e.Length))
	for err == nil {
		var batch journal.Batch
		batch, err = reader.Next()
		_, _ = e.Write(batch.Data)
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, journal.ErrBroken) {
		return e, false, err
	}
	tail, err := journal.CheckTail(file, size, e.end(), sealed)
	if damaged = tail == journal.Damaged; damaged && sealed {
		_, err = io.Copy(&e, io.NewSectionReader(file, int64(e.Length), size-int64(e.Length)))
	}
	return e, damaged, errors.Join(err, file.Sync())
}
