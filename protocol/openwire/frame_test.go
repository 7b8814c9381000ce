package openwire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"baton/internal/inbuf"
	"baton/protocol/message"
)

func decoderOf(data []byte, format Format) *Decoder {
	return NewDecoder(inbuf.New(bytes.NewReader(data)), format)
}

// A small cache is overwritten all the time, also within one frame.
func TestCachesOfAnySizeStayInStep(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		format := Format{Version: MaxVersion, Tight: rapid.Bool().Draw(t, "tight"), CacheSize: rapid.IntRange(2, 12).Draw(t, "slots")}
		name := rapid.SampledFrom([]string{"a", "b", "c", "é"})
		encoder := NewEncoder(format)
		var sent []Command
		var data []byte
		for range 30 {
			m := typicalMessage()
			m.ID.Producer.Connection, m.Destination.Name = name.Draw(t, "producer"), name.Draw(t, "queue")
			m.Body = make([]byte, rapid.SampledFrom([]int{0, 10, largeFrame}).Draw(t, "size"))
			transaction := message.TransactionID{Connection: name.Draw(t, "connection"), Value: rapid.Int64Range(1, 2).Draw(t, "number")}
			sent = append(sent, &MessageDispatch{Destination: m.Destination, Message: &Message{Message: m, TransactionID: transaction}})
			data = encoder.Append(data, sent[len(sent)-1])
		}
		decoder := decoderOf(data, format)
		var received []Command
		for range sent {
			command, err := decoder.Read()
			if err != nil {
				t.Fatal(err)
			}
			received = append(received, command)
		}
		if !reflect.DeepEqual(received, sent) { // only now: earlier commands must not share the input buffer
			t.Fatal("what was read differs from what was written")
		}
	})
}

func TestOverlongStringIsCutAtACharacter(t *testing.T) {
	format := DefaultFormat()
	for _, letter := range []string{"x", "é"} {
		frame := NewEncoder(format).Append(nil, &ControlCommand{Command: strings.Repeat(letter, 70_000)})
		got, err := decoderOf(frame, format).Read()
		if err != nil || got.(*ControlCommand).Command != strings.Repeat(letter, message.MaxString/len(letter)) {
			t.Errorf("%s: wrong string, or %v", letter, err)
		}
	}
}

func frameOf(parts ...string) []byte {
	content := strings.Join(parts, "")
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), content...)
}

func TestBadFramesAreRefusedCheaply(t *testing.T) {
	loose := Format{Version: MaxVersion, CacheSize: 8, StackTraces: true, MaxFrameSize: 1 << 30}
	tight := Format{Version: MaxVersion, Tight: true}
	const header = "\x00\x00\x00\x01\x00"
	var deep Command = &KeepAliveInfo{}
	var causes *Exception
	wide := &BrokerInfo{}
	for range maxDepth + 1 {
		deep, causes = &DataResponse{Data: deep}, &Exception{Class: "E", Cause: causes}
		wide.PeerBrokerInfos = append(wide.PeerBrokerInfos, &BrokerInfo{BrokerID: BrokerID(strings.Repeat("x", 60_000))})
	}
	for _, test := range []struct {
		name, want string
		format     Format
		data       []byte
	}{
		{"negative size", "its size is -1", loose, []byte("\xff\xff\xff\xff")},
		{"zero size", "its size is 0", loose, []byte("\x00\x00\x00\x00")},
		{"size over the limit", "the limit is 1073741824", loose, []byte("\x40\x00\x00\x01")},
		{"size that never arrives", "EOF", loose, []byte("\x3f\x00\x00\x00\x17")},
		{"unknown type", "unknown type 99", loose, frameOf("\x63")},
		{"missing fields", "past the end", loose, frameOf("\x03", header)},
		{"bytes left over", "left over", loose, frameOf("\x0a", header, "x")},
		{"long string", "past the end", loose, frameOf("\x0e", header, "\x01\xff\xffx")},
		{"long block", "past the end", loose, frameOf("\x01ActiveMQ\x00\x00\x00\x0c\x01\x7f\xff\xff\xff")},
		{"negative block", "past the end", loose, frameOf("\x01ActiveMQ\x00\x00\x00\x0c\x01\xff\xff\xff\xfe")},
		{"long array", "past the end", loose, frameOf("\x21", header, "\x00\x00\x00\x01\x01\x7f\xff")},
		{"negative array", "negative length", loose, frameOf("\x21", header, "\x00\x00\x00\x01\x01\x80\x00")},
		{"slot out of range", "cache slot 8", loose, frameOf("\x04", header, "\x01\x00\x08\x00")},
		{"slot never filled", "cache slot 3", loose, frameOf("\x04", header, "\x00\x00\x03")},
		{"wrong kind of id", "in place of type 121", loose, frameOf("\x04", header, "\x01\x00\x00\x01\x78\x01\x00\x01x")},
		{"command for an id", "in place of an id", loose, frameOf("\x04", header, "\x01\x00\x00\x01\x0a", header)},
		{"ids within ids", "nest deeper", loose, frameOf("\x04", header, strings.Repeat("\x01\x00\x00\x01\x6f12345678", 200))},
		{"commands within commands", "nest deeper", loose, NewEncoder(loose).Append(nil, deep)},
		{"causes within causes", "nest deeper", loose, NewEncoder(loose).Append(nil, &ConnectionError{Exception: causes})},
		{"much from the cache", "from the cache", loose, NewEncoder(loose).Append(nil, wide)},
		{"flags past the end", "past the end", tight, frameOf("\x0a\x80\xff\xff")},
		{"too few flags", "past the end", tight, frameOf("\x0a\x00\x00\x00\x00\x01")},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decoderOf(test.data, test.format).Read()
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want an error with %q", test.name, err, test.want)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 {
			t.Errorf("%s: allocated %d bytes", test.name, allocated)
		}
	}
}

func TestNegotiation(t *testing.T) {
	own := DefaultFormat()
	modest := Format{Version: 9, CacheSize: 200, MaxFrameSize: 1000, MaxInactivity: time.Second, InitialDelay: time.Second}
	greedy := Format{Version: 13, Tight: true, StackTraces: true, CacheSize: 5000, MaxInactivity: time.Hour, InitialDelay: time.Hour}
	for _, test := range []struct{ peer, want Format }{
		{own, own}, {modest, modest}, {greedy, own},
		{Format{Version: 6}, Format{Version: 6, MaxFrameSize: own.MaxFrameSize}},
	} {
		greeting := inbuf.New(bytes.NewReader(NewEncoder(Format{}).Append(nil, test.peer.Info())))
		if got, err := Greet(greeting, io.Discard, own); err != nil || got != test.want {
			t.Errorf("with %+v: got %+v, %v; want %+v", test.peer, got, err, test.want)
		}
	}
	for want, greeting := range map[string][]byte{
		"version 5 is too old": NewEncoder(Format{}).Append(nil, Format{Version: 5}.Info()),
		"too small":            NewEncoder(Format{}).Append(nil, Format{Version: 12, CacheSize: 1}.Info()),
		"not a WireFormatInfo": NewEncoder(Format{}).Append(nil, &KeepAliveInfo{}),
		"malformed properties": NewEncoder(Format{}).Append(nil, &WireFormatInfo{12, []byte{0, 0, 0, 1}}),
		"not OpenWire's":       frameOf("\x01PassiveQ\x00\x00\x00\x0c\x00"),
		"the limit is 8192":    []byte("CONNECT\n"),
	} {
		if _, err := Greet(inbuf.New(bytes.NewReader(greeting)), io.Discard, own); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func fuzzedFormat(options byte) Format {
	return Format{
		Version: MinVersion + int32(options>>3)%(MaxVersion-MinVersion+1),
		Tight:   options&1 != 0, StackTraces: options&2 != 0, CacheSize: int(options&4) * 4,
	}
}

// FuzzDecoder checks that whatever can be read can be written, read again and stored.
func FuzzDecoder(f *testing.F) {
	rich := typicalMessage()
	rich.Extra = &message.Extra{BrokerPath: []string{"east"}, Data: &RemoveInfo{ObjectID: SessionID{"c", 1}}}
	commands := []Command{
		&MessageDispatch{Message: &Message{Message: rich, TransactionID: message.TransactionID{Connection: "c"}}},
		&MessageAck{TransactionID: message.TransactionID{XA: true}, PoisonCause: &Exception{Stack: make([]StackFrame, 1)}},
	}
	for _, create := range blanks {
		if create != nil {
			commands = append(commands, create())
		}
	}
	for i, command := range commands {
		for _, options := range []byte{byte(i * 8), 55} {
			encoder := NewEncoder(fuzzedFormat(options))
			f.Add(options, encoder.Append(encoder.Append(nil, command), command))
		}
	}
	f.Fuzz(func(t *testing.T, options byte, data []byte) {
		format := fuzzedFormat(options)
		for decoder := decoderOf(data, format); ; {
			command, err := decoder.Read()
			if err != nil {
				if !errors.Is(err, ErrMalformed) && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
					t.Fatalf("unexpected kind of error: %v", err)
				}
				return
			}
			if _, err := decoderOf(NewEncoder(format).Append(nil, command), format).Read(); err != nil {
				t.Fatalf("%#v cannot be read again: %v", command, err)
			}
			if m, ok := command.(*Message); ok {
				if stored, err := ParseMessage(AppendMessage(nil, m.Message)); err != nil || !slices.Equal(stored.Body, m.Body) {
					t.Fatalf("%#v cannot be stored: %v", m.Message, err)
				}
			}
		}
	})
}

func TestBorrowedCommandsKeepNothingOfEarlierOnes(t *testing.T) {
	format, m := DefaultFormat(), typicalMessage()
	transaction := message.TransactionID{Connection: "c", Value: 1}
	sent := []Command{
		&Message{Message: m, TransactionID: transaction}, &Message{Message: &message.Message{Kind: message.Plain}},
		&MessageAck{TransactionID: transaction, FirstMessageID: MessageID{ID: m.ID}}, &MessageAck{}, &KeepAliveInfo{},
	}
	var data []byte
	encoder := NewEncoder(format)
	for _, command := range sent {
		data = encoder.Append(data, command)
	}
	decoder := decoderOf(data, format)
	for _, want := range sent {
		if got, err := decoder.Borrow(); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

// BenchmarkPassMessage is what a broker codes for one message: its send, delivery and acknowledgement.
func BenchmarkPassMessage(b *testing.B) {
	format, m := DefaultFormat(), typicalMessage()
	consumer := ConsumerID{Connection: "ID:host.example-41235-1700000000000-1:2", Session: 1, Value: 1}
	send := &Message{Message: m}
	ack := &MessageAck{Destination: m.Destination, ConsumerID: consumer, FirstMessageID: MessageID{ID: m.ID}, LastMessageID: MessageID{ID: m.ID}}
	dispatch := &MessageDispatch{ConsumerID: consumer, Destination: m.Destination, Message: send}
	client, encoder := NewEncoder(format), NewEncoder(format)
	input := bytes.NewBuffer(client.Append(client.Append(nil, send), ack))
	cached, output := client.Append(client.Append(nil, send), ack), make([]byte, 0, 1024)
	decoder := NewDecoder(inbuf.New(input), format)
	b.ReportAllocs()
	for b.Loop() {
		for range 2 {
			if _, err := decoder.Borrow(); err != nil {
				b.Fatal(err)
			}
		}
		encoder.Append(output, dispatch)
		input.Write(cached)
	}
}
