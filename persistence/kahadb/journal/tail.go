package journal

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// Tail is what follows the last intact batch of a file.
type Tail int

const (
	// Clean is the proper end of a file.
	Clean Tail = iota
	// Torn is what a crash leaves of writes that were never synced. Cutting it off loses nothing
	// that was confirmed.
	Torn
	// Damaged means that data which had reached the disk is unreadable.
	Damaged
)

// sectorSize is the least that a disk writes whole or not at all.
const sectorSize = 512

// CheckTail judges what lies at the place where a Reader stopped. A file is sealed if a higher one
// exists. Nobody may be writing to the file.
//
// A sealed file was synced whole, so it cannot be torn. In the last file there are two signs of
// damage: a later batch testifies that the place had been synced, or the write is all there, with no
// sector left blank, and still fails its checksum.
func CheckTail(file io.ReaderAt, size int64, at Position, sealed bool) (Tail, error) {
	offset := int64(at.Offset)
	header, err := ReadHeader(file)
	if err != nil {
		return 0, err
	}
	rest, err := survey(file, size, offset)
	if err != nil {
		return 0, err
	}
	if !rest.blank {
		// ActiveMQ's batches carry no stamp, and it may leave stale ones behind its end mark.
		switch testified, err := findWitness(NewReader(file, size, offset), header.Salt, header.Salt == 0 && !rest.marked); {
		case err != nil:
			return 0, err
		case testified:
			return Damaged, nil
		}
	}
	switch {
	case rest.marked, rest.blank && (!sealed || header.Salt == 0):
		return Clean, nil
	case sealed, rest.whole:
		return Damaged, nil
	}
	return Torn, nil
}

// findWitness looks for a later batch which shows that the reader's place had been synced.
func findWitness(r *Reader, salt uint32, anyBatch bool) (bool, error) {
	place := r.Offset()
	for {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, ErrBroken) {
			if err = r.Resync(); errors.Is(err, io.EOF) {
				return false, nil
			}
		} else if stamp, stamped := batch.Stamp(); stamped && (salt == 0 || stamp.Salt == salt) && int64(stamp.Synced) > place {
			return true, nil
		} else if err == nil && !stamped && anyBatch && place > 0 {
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
}

// remainder describes the bytes from some offset to the end of a file.
type remainder struct {
	marked bool // they start with the end mark
	blank  bool // they are all zero, or none
	whole  bool // they run up to an end mark with no blank sector on the way
}

func survey(file io.ReaderAt, size, offset int64) (remainder, error) {
	in := bufio.NewReaderSize(io.NewSectionReader(file, offset, size-offset), int(min(size-offset, 64<<10)))
	start := make([]byte, len(EndMark))
	n, err := io.ReadFull(in, start)
	rest := remainder{marked: string(start) == EndMark, blank: bytes.Equal(start, zeros[:len(start)])}
	// These bytes held the previous end mark, so a sector with nothing else of the write counts as blank.
	gap := sectorSize-offset%sectorSize <= int64(len(EndMark))
	offset += int64(n)
	var ending []byte
	for buffer := make([]byte, sectorSize); err == nil; offset += int64(n) {
		n, err = io.ReadFull(in, buffer[:sectorSize-offset%sectorSize])
		if bytes.Equal(buffer[:n], zeros[:n]) {
			gap = true
			continue
		}
		ending = append(ending[:copy(ending, ending[max(len(ending)-len(EndMark), 0):])], buffer[:n]...)
		rest.blank, rest.whole = false, !gap && bytes.HasSuffix(bytes.TrimRight(ending, "\x00"), []byte(EndMark))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return rest, err
}
