package openwire

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"baton/protocol/message"
)

func typicalMessage() *message.Message {
	return &message.Message{
		ID:          message.ID{Producer: message.ProducerID{Connection: "ID:host.example-41235-1700000000000-1:1", Session: 1, Value: 2}, Sequence: 77},
		Destination: message.NewQueue("orders.new"), BrokerSequence: 123456, Timestamp: 1700000000123, BrokerInTime: 1700000000124,
		Kind: message.Text, Priority: 4, Persistent: true, Implied: true,
		Properties: message.Properties(nil).Append("region", "north"), Body: message.TextBody(bytes.Repeat([]byte("x"), 128)),
	}
}

func TestStoredMessageKeepsEverythingAndSharesItsBytes(t *testing.T) {
	want := typicalMessage()
	data := AppendMessage([]byte("before"), want)[len("before"):]
	got, err := ParseMessage(data)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
	data[bytes.Index(data, []byte("xxx"))] = 'y'
	if bytes.Equal(got.Body, want.Body) {
		t.Error("the body was copied")
	}
}

func TestDamagedStoredMessageIsRefused(t *testing.T) {
	data := AppendMessage(nil, typicalMessage())
	for size := range len(data) {
		if _, err := ParseMessage(data[:size]); !errors.Is(err, ErrMalformed) {
			t.Fatalf("the first %d bytes gave %v", size, err)
		}
	}
	if _, err := ParseStored[MessageAck](data, StoreVersion); !errors.Is(err, ErrMalformed) {
		t.Errorf("a message read as an acknowledgement gave %v", err)
	}
	if _, err := ParseMessage(AppendStored(nil, &MessageAck{}, StoreVersion)); !errors.Is(err, ErrMalformed) {
		t.Errorf("an acknowledgement read as a message gave %v", err)
	}
}

func TestOtherCommandsAreStoredInEveryVersion(t *testing.T) {
	for version := MinVersion; version <= MaxVersion; version++ {
		want := &SubscriptionInfo{ClientID: "c", SubscriptionName: "s", Destination: message.NewTopic("t"), NoLocal: version >= 11}
		if got, err := ParseStored[SubscriptionInfo](AppendStored(nil, want, version), version); err != nil || *got != *want {
			t.Errorf("version %d: got %+v, %v", version, got, err)
		}
	}
}

func BenchmarkAppendMessage(b *testing.B) {
	m, buffer := typicalMessage(), make([]byte, 0, 1024)
	b.ReportAllocs()
	for b.Loop() {
		AppendMessage(buffer, m)
	}
}

func BenchmarkParseMessage(b *testing.B) {
	data := AppendMessage(nil, typicalMessage())
	b.ReportAllocs()
	for b.Loop() {
		if _, err := ParseMessage(data); err != nil {
			b.Fatal(err)
		}
	}
}

func TestStuffedHeadersCountTowardsTheSize(t *testing.T) {
	inner, outer := typicalMessage(), typicalMessage()
	inner.Body = make([]byte, 1<<20)
	outer.EditExtra().Data = &Message{Message: inner}
	if got, err := ParseMessage(AppendMessage(nil, outer)); err != nil || got.Size() < len(inner.Body) {
		t.Errorf("a message that carries another of 1 MiB has the size %d, %v", got.Size(), err)
	}
}
