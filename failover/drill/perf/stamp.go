package perf

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"time"

	"baton/protocol/stomp"
)

// stamp starts each body or, if that is too short, is the header "perf" in hexadecimal:
//
//	"perf"  run (4)  producer (4)  sequence (8)  sent (8), little-endian, then filler
type stamp struct {
	run      uint32
	producer uint32
	sequence int64
	sent     time.Duration // since the run began
}

const (
	stampMark = "perf"
	stampSize = 28
)

func (s stamp) put(body []byte) {
	copy(body[:stampSize], stampMark)
	binary.LittleEndian.PutUint32(body[4:], s.run)
	binary.LittleEndian.PutUint32(body[8:], s.producer)
	binary.LittleEndian.PutUint64(body[12:], uint64(s.sequence))
	binary.LittleEndian.PutUint64(body[20:], uint64(s.sent))
}

func (s stamp) appendHeader(frame []byte) []byte {
	var raw [stampSize]byte
	s.put(raw[:])
	return append(hex.AppendEncode(append(frame, stampMark+":"...), raw[:]), '\n')
}

func readStamp(frame *stomp.Frame) (stamp, bool) {
	body := frame.Body
	if len(body) < stampSize {
		body, _ = hex.AppendDecode(make([]byte, 0, stampSize), frame.Get(stampMark))
	}
	if len(body) < stampSize || string(body[:4]) != stampMark {
		return stamp{}, false
	}
	return stamp{
		run:      binary.LittleEndian.Uint32(body[4:]),
		producer: binary.LittleEndian.Uint32(body[8:]),
		sequence: int64(binary.LittleEndian.Uint64(body[12:])),
		sent:     time.Duration(binary.LittleEndian.Uint64(body[20:])),
	}, true
}

// sequences is a set of one producer's sequence numbers, at a bit each.
type sequences struct {
	words []uint64
	next  int64 // one above the highest member
}

// add reports whether the number is new and yet below one that came earlier.
func (s *sequences) add(sequence int64) (late bool) {
	index, bit := int(sequence/64), uint64(1)<<(sequence%64)
	for index >= len(s.words) {
		s.words = append(s.words, 0)
	}
	late = sequence < s.next && s.words[index]&bit == 0
	s.words[index] |= bit
	s.next = max(s.next, sequence+1)
	return late
}

// distinct counts the numbers that are in any of the sets.
func distinct(sets ...sequences) (count int64) {
	for index, more := 0, true; more; index++ {
		var union uint64
		more = false
		for _, set := range sets {
			if index < len(set.words) {
				union, more = union|set.words[index], true
			}
		}
		count += int64(bits.OnesCount64(union))
	}
	return count
}
