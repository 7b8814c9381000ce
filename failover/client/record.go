package client

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/go-stomp/stomp/v3/frame"
)

// A record of the outbox is big-endian:
//
//	length of the payload (4) | its CRC-32 (4) | CRC-32 of those 8 bytes (4) | payload
//	payload: sequence (8) | number of headers (4) | { length (4), name, length (4), value } | body
//
// The head has its own checksum so that a damaged length is not taken for a write that was cut short.
const (
	recordHead    = 12
	payloadHead   = 12
	maxRecordBody = 1 << 30
)

var errDamaged = errors.New("a record is damaged")

func recordSize(m numbered) int64 {
	size := recordHead + payloadHead + len(m.frame.Body)
	for i := range m.frame.Header.Len() {
		name, value := m.frame.Header.GetAt(i)
		size += 8 + len(name) + len(value)
	}
	return int64(size)
}

func appendRecord(dst []byte, m numbered) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, recordHead)...)
	dst = binary.BigEndian.AppendUint64(dst, m.sequence)
	dst = binary.BigEndian.AppendUint32(dst, uint32(m.frame.Header.Len()))
	for i := range m.frame.Header.Len() {
		name, value := m.frame.Header.GetAt(i)
		dst = appendText(appendText(dst, name), value)
	}
	dst = append(dst, m.frame.Body...)
	head, payload := dst[start:], dst[start+recordHead:]
	binary.BigEndian.PutUint32(head, uint32(len(payload)))
	binary.BigEndian.PutUint32(head[4:], crc32.ChecksumIEEE(payload))
	binary.BigEndian.PutUint32(head[8:], crc32.ChecksumIEEE(head[:8]))
	return dst
}

func appendText(dst []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(text))), text...)
}

// readRecord reads from a source that has that many bytes left. It returns io.EOF if there are none,
// and io.ErrUnexpectedEOF for a record that is cut short. The size is what it has read.
func readRecord(source io.Reader, left int64) (m numbered, size int64, err error) {
	var head [recordHead]byte
	if _, err := io.ReadFull(source, head[:]); err != nil {
		return m, 0, err
	}
	if binary.BigEndian.Uint32(head[8:]) != crc32.ChecksumIEEE(head[:8]) {
		return m, recordHead, errDamaged
	}
	if size = recordHead + int64(binary.BigEndian.Uint32(head[:])); size > left {
		return m, recordHead, io.ErrUnexpectedEOF
	}
	payload := make([]byte, size-recordHead)
	if _, err := io.ReadFull(source, payload); err != nil {
		return m, size, err
	}
	if binary.BigEndian.Uint32(head[4:]) != crc32.ChecksumIEEE(payload) {
		return m, size, errDamaged
	}
	m, err = parsePayload(payload)
	return m, size, err
}

func parsePayload(payload []byte) (numbered, error) {
	if len(payload) < payloadHead {
		return numbered{}, errDamaged
	}
	var texts []string
	rest := payload[payloadHead:]
	for range 2 * uint64(binary.BigEndian.Uint32(payload[8:])) {
		if len(rest) < 4 || uint64(binary.BigEndian.Uint32(rest)) > uint64(len(rest)-4) {
			return numbered{}, errDamaged
		}
		end := 4 + binary.BigEndian.Uint32(rest)
		texts, rest = append(texts, string(rest[4:end])), rest[end:]
	}
	f := frame.New(frame.SEND, texts...)
	f.Body = rest
	return numbered{binary.BigEndian.Uint64(payload), f}, nil
}
