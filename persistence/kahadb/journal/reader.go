package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"baton/persistence/kahadb/disk"
)

// ErrBroken says that there is neither an intact batch nor the end of the journal at an offset:
// a write under way, a torn one, or damage.
var ErrBroken = errors.New("no intact batch")

// A Reader reads ahead little at first, since a slave mostly finds nothing new, and then more.
const (
	minReadAhead = 4 << 10
	maxReadAhead = 1 << 20
)

// Reader reads the batches of one journal file in order.
type Reader struct {
	file         io.ReaderAt
	size, offset int64
	window       []byte // the bytes from offset on that are in buffer
	buffer       []byte
	ahead        int64
}

// NewReader reads a file of the given size, from the start of a batch on.
func NewReader(file io.ReaderAt, size, offset int64) *Reader {
	r := new(Reader)
	r.Reset(file, size, offset)
	return r
}

// Reset starts anew as NewReader does, and keeps the buffer unless an unusual batch enlarged it.
func (r *Reader) Reset(file io.ReaderAt, size, offset int64) {
	if cap(r.buffer) > 4*maxReadAhead {
		r.buffer = nil
	}
	*r = Reader{file: file, size: min(size, MaxFileLength), offset: offset, buffer: r.buffer, ahead: minReadAhead}
}

// Offset returns the place of the next batch, or of what made Next fail.
func (r *Reader) Offset() int64 { return r.offset }

// Next returns the next batch, which is valid until the next call. It returns io.EOF at the end
// mark, at zero padding and at the end of the file, and ErrBroken at anything else.
func (r *Reader) Next() (Batch, error) {
	header, err := r.peek(BatchHeaderSize)
	if err != nil {
		return Batch{}, err
	}
	size, ok := batchSize(header)
	if !ok {
		if bytes.HasPrefix(header, []byte(EndMark)) || len(bytes.Trim(header, "\x00")) == 0 {
			return Batch{}, io.EOF
		}
		return Batch{}, ErrBroken
	}
	if size > r.size-r.offset {
		return Batch{}, ErrBroken
	}
	if size == BatchHeaderSize {
		// ActiveMQ may end a file with an empty batch. A header torn behind its magic looks the same.
		if data, err := r.peek(size + int64(len(EndMark))); err != nil {
			return Batch{}, err
		} else if len(bytes.TrimRight(data[len(BatchMagic):], "\x00")) == 0 {
			return Batch{}, ErrBroken
		}
	}
	data, err := r.peek(size)
	if err != nil {
		return Batch{}, err
	}
	if int64(len(data)) < size || !intact(data) {
		return Batch{}, ErrBroken
	}
	batch := Batch{r.offset, data}
	r.skip(size)
	return batch, nil
}

// Resync moves forward to the next place after Offset that looks like the start of a batch, or
// returns io.EOF. A message's body can look like one too.
func (r *Reader) Resync() error {
	for from := 1; ; from = 0 {
		if _, err := r.peek(BatchHeaderSize + 1); err != nil {
			return err
		}
		if len(r.window) <= BatchHeaderSize {
			return io.EOF
		}
		// Searching for the text alone is much faster in zero padding.
		const lead = recordHeaderSize
		if at := bytes.Index(r.window[from+lead:], []byte(BatchMagic[lead:])); at >= 0 {
			r.skip(int64(from + at))
			return nil
		}
		r.skip(int64(len(r.window) - len(BatchMagic)))
	}
}

func (r *Reader) skip(n int64) {
	r.offset += n
	r.window = r.window[n:]
}

// peek returns the next n bytes, or fewer at the end of the file.
func (r *Reader) peek(n int64) ([]byte, error) {
	if have := int64(len(r.window)); have < n {
		want := max(min(n+r.ahead, r.size-r.offset), have)
		r.ahead = min(4*r.ahead, maxReadAhead)
		if int64(cap(r.buffer)) < want {
			r.buffer = make([]byte, want+min(want, maxReadAhead))
		}
		copy(r.buffer, r.window)
		got, err := r.file.ReadAt(r.buffer[have:want], r.offset+have)
		r.window = r.buffer[:have+int64(got)]
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return r.window[:min(n, int64(len(r.window)))], nil
}

// ReadRecord reads the record at an offset of a file of the given size. A record has no checksum
// of its own.
func ReadRecord(file io.ReaderAt, size, offset int64) (Record, error) {
	var header [recordHeaderSize]byte
	if _, err := file.ReadAt(header[:], offset); err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(header[:]))
	if length < recordHeaderSize || length > size-offset {
		return nil, errMalformed
	}
	record := make(Record, length)
	_, err := file.ReadAt(record, offset)
	return record, err
}

// List returns the numbers of a directory's journal files in order.
func List(dir disk.Dir) ([]uint32, error) {
	names, err := dir.List()
	var files []uint32
	for _, name := range names {
		if file, ok := ParseFileName(name); ok {
			files = append(files, file)
		}
	}
	slices.Sort(files)
	return files, err
}
