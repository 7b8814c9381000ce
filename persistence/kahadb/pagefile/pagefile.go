// Package pagefile reads the files in which ActiveMQ keeps its indexes, db.data and
// scheduleDB.data, and the trees and lists inside them. It never writes.
//
// A file is a text header of 4096 bytes, then pages. A value starts in one page and may continue
// in others:
//
//	type byte | transaction int64 | next int64 | unused int32 | data
//
// Type 1 continues in page next; type 2 ends at byte next of this page. ActiveMQ writes each group
// of pages to a redo file before it overwrites them in place:
//
//	transaction int64 | Adler-32 of the pages int64 | count int32 | from 4096: (number int64, page)...
package pagefile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// ErrCorrupt is wrapped by every error that comes from what a file holds.
var ErrCorrupt = errors.New("the index is damaged")

const (
	fileHeaderSize = 4096
	pageHeaderSize = 21
	maxPageSize    = 1 << 20

	pageContinues = 1
	pageEnds      = 2
)

var (
	pageSizeSetting = regexp.MustCompile(`(?m)^pageSize=(\d+)`)
	uncleanSetting  = regexp.MustCompile(`(?m)^cleanShutdown=false`)
)

// File is an open index, seen as ActiveMQ would see it after recovering from a crash.
type File struct {
	data     *os.File
	pageSize int64
	pages    int64

	redo   *os.File
	redone map[int64]int64 // page number to offset in redo
}

// Open opens name.data in dir. The error wraps fs.ErrNotExist if there is no such file, or if
// ActiveMQ ended before it had written the first page.
func Open(dir, name string) (*File, error) {
	data, err := os.Open(filepath.Join(dir, name+".data"))
	if err != nil {
		return nil, err
	}
	f := &File{data: data}
	if err := f.load(filepath.Join(dir, name+".redo")); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) load(redoPath string) error {
	info, err := f.data.Stat()
	if err != nil {
		return err
	}
	// The header is written twice, one copy after the other, so one of them is whole.
	header := make([]byte, min(info.Size(), fileHeaderSize))
	if _, err := io.ReadFull(f.data, header); err != nil {
		return err
	}
	if len(header) == fileHeaderSize {
		if setting := pageSizeSetting.FindSubmatch(header); setting != nil {
			f.pageSize, _ = strconv.ParseInt(string(setting[1]), 10, 64)
		}
		if f.pageSize <= pageHeaderSize || f.pageSize > maxPageSize {
			return f.Corrupt("its header has no valid page size")
		}
		f.pages = (info.Size() - fileHeaderSize) / f.pageSize
	}
	if f.pageSize > 0 && uncleanSetting.Match(header) {
		if err := f.loadRedo(redoPath); err != nil {
			return err
		}
	}
	if f.pages == 0 {
		return fmt.Errorf("%s has no pages: %w", f.data.Name(), fs.ErrNotExist)
	}
	return nil
}

// loadRedo lays the redo file over the pages. One that is cut short or fails its checksum was
// still being written, which means that the pages had not been touched yet.
func (f *File) loadRedo(path string) (err error) {
	if f.redo, err = os.Open(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	redone, err := readRedo(bufio.NewReaderSize(f.redo, 1<<20), f.pageSize)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	f.redone = redone
	f.pages += int64(len(redone)) // some may lie beyond the end of the file
	return err
}

func readRedo(redo io.Reader, pageSize int64) (map[int64]int64, error) {
	header := make([]byte, fileHeaderSize)
	if _, err := io.ReadFull(redo, header); err != nil {
		return nil, err
	}
	offsets, sum, entry := map[int64]int64{}, adler32.New(), make([]byte, 8+pageSize)
	for i := range int64(binary.BigEndian.Uint32(header[16:])) {
		if _, err := io.ReadFull(redo, entry); err != nil {
			return nil, err
		}
		sum.Write(entry[8:])
		offsets[int64(binary.BigEndian.Uint64(entry))] = fileHeaderSize + i*int64(len(entry)) + 8
	}
	if uint64(sum.Sum32()) != binary.BigEndian.Uint64(header[8:]) {
		return nil, nil
	}
	return offsets, nil
}

// Close releases the files.
func (f *File) Close() {
	f.data.Close()
	if f.redo != nil {
		f.redo.Close()
	}
}

// Size returns the length of all pages, which bounds how much the file can describe.
func (f *File) Size() int64 { return f.pages * f.pageSize }

// Corrupt returns an ErrCorrupt that names the file and the reason.
func (f *File) Corrupt(format string, args ...any) error {
	return fmt.Errorf("%s: %w: %s", f.data.Name(), ErrCorrupt, fmt.Sprintf(format, args...))
}

// Read decodes the value that starts in a page.
func (f *File) Read(page int64, decode func(*Decoder)) error {
	return f.newReader().read(page, decode)
}

// reader reads the pages of one structure. No page belongs to it twice, so reading more pages than
// the file has proves a loop.
type reader struct {
	file   *File
	budget int64
	page   []byte
	value  []byte
}

func (f *File) newReader() *reader {
	return &reader{file: f, budget: f.pages, page: make([]byte, f.pageSize)}
}

// read passes a value to decode. The bytes last until the next read.
func (r *reader) read(first int64, decode func(*Decoder)) error {
	r.value = r.value[:0]
	for number := first; ; {
		if err := r.readPage(number); err != nil {
			return err
		}
		kind, next := r.page[0], int64(binary.BigEndian.Uint64(r.page[9:]))
		if kind == pageContinues {
			r.value, number = append(r.value, r.page[pageHeaderSize:]...), next
			continue
		}
		if kind != pageEnds || next < pageHeaderSize || next > r.file.pageSize {
			return r.file.Corrupt("page %d is free or has a bad header", number)
		}
		r.value = append(r.value, r.page[pageHeaderSize:next]...)
		break
	}
	decoder := Decoder{data: slices.Clip(r.value)}
	if decode(&decoder); decoder.failed {
		return r.file.Corrupt("the value in page %d is malformed", first)
	}
	return nil
}

func (r *reader) readPage(number int64) error {
	f := r.file
	if r.budget--; r.budget < 0 {
		return f.Corrupt("page %d is part of a loop", number)
	}
	source, offset := f.data, fileHeaderSize+number*f.pageSize
	if redone, ok := f.redone[number]; ok {
		source, offset = f.redo, redone
	} else if number < 0 || number > math.MaxInt32 {
		return f.Corrupt("there is no page %d", number)
	}
	_, err := source.ReadAt(r.page, offset)
	if errors.Is(err, io.EOF) {
		return f.Corrupt("there is no page %d", number)
	}
	return err
}
