package openwire

import (
	"encoding/binary"
	"fmt"
	"sync"

	"baton/protocol/message"
)

// The stored form of a command is a loose frame with no cache. Nothing in it tells its version:
// the store has to know.

// storedNames is the size of the table through which stored commands share their names, a power of two.
const storedNames = 2048

var storeCoders = sync.Pool{New: func() any { return &coder{names: make([]string, storedNames)} }}

func storeCoder(reading bool, version int) *coder {
	c := storeCoders.Get().(*coder)
	c.reading, c.version, c.err = reading, int32(version), nil
	return c
}

// AppendMessage appends the stored form of m in StoreVersion.
func AppendMessage(dst []byte, m *message.Message) []byte {
	return AppendMessageVersion(dst, m, StoreVersion)
}

// AppendMessageVersion appends the stored form of m in the given version.
func AppendMessageVersion(dst []byte, m *message.Message, version int) []byte {
	c := storeCoder(false, version)
	command := Message{Message: m}
	c.beginFrame(dst, command.code())
	command.fields(c) // not through Command, which would move it to the heap
	dst = c.endFrame(len(dst))
	storeCoders.Put(c)
	return dst
}

// AppendStored appends the stored form of any command.
func AppendStored(dst []byte, command Command, version int) []byte {
	return NewEncoder(Format{Version: int32(version)}).Append(dst, command)
}

// ParseMessage reads a message stored in StoreVersion. Its Body and Properties share data.
// Messages share the strings that recur among them, so as a rule only the Message is allocated.
func ParseMessage(data []byte) (*message.Message, error) {
	return ParseMessageVersion(data, StoreVersion)
}

// ParseMessageVersion is ParseMessage for the given version.
func ParseMessageVersion(data []byte, version int) (*message.Message, error) {
	c, code := openStored(data, version)
	m := &message.Message{Kind: message.BodyKind(code)}
	if isMessage(code) {
		(&Message{Message: m}).fields(c)
	} else {
		c.fail(errWrongCommand)
	}
	if err := closeStored(c, code); err != nil {
		return nil, err
	}
	return m, nil
}

// ParseStored reads a stored command of a known type, as in ParseStored[MessageAck](data, version).
func ParseStored[T any, P pointer[T]](data []byte, version int) (P, error) {
	c, code := openStored(data, version)
	command, ok := c.readCommand(code).(P)
	if !ok {
		c.fail(errWrongCommand)
	}
	if err := closeStored(c, code); err != nil {
		return nil, err
	}
	return command, nil
}

func openStored(data []byte, version int) (c *coder, code byte) {
	c = storeCoder(true, version)
	code = c.openFrame(data[min(sizePrefix, len(data)):])
	if c.err == nil && int64(binary.BigEndian.Uint32(data)) != int64(len(c.data)) {
		c.fail(fmt.Errorf("its size prefix does not match its %d bytes", len(data)))
	}
	return c, code
}

func closeStored(c *coder, code byte) error {
	err := c.closeFrame(code)
	storeCoders.Put(c)
	return err
}
