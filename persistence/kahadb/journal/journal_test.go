package journal

import (
	"bytes"
	"errors"
	"hash/adler32"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/disk/disktest"
	"baton/protocol/message"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestChecksumIsAdler32(t *testing.T) {
	random := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	for _, data := range [][]byte{random, make([]byte, len(random)), bytes.Repeat([]byte{0xff}, len(random))} {
		for size := 0; size <= len(data); size += 1 + size/64*(size/1024) {
			if got, want := checksum(data[:size]), adler32.Checksum(data[:size]); got != want {
				t.Fatalf("%d bytes from %x on: %08x, want %08x", size, data[:4], got, want)
			}
		}
	}
}

func BenchmarkChecksum(b *testing.B) {
	data := bytes.Repeat([]byte("checksum"), 8<<10)
	for name, sum := range map[string]func([]byte) uint32{"journal": checksum, "library": adler32.Checksum} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				sum(data)
			}
		})
	}
}

func commands() []Command {
	queue, topic := message.NewQueue("größe"), message.NewTopic(string(bytes.Repeat([]byte("t"), 200)))
	local, xa := message.TransactionID{Connection: "ID:c", Value: 1 << 40}, message.TransactionID{XA: true, Format: -1, Global: "\x00g", Branch: "b"}
	id, body := []byte("ID:c:1:1:1"), bytes.Repeat([]byte{0xff}, 120)
	return []Command{
		{Kind: Trace, Payload: body},
		{Kind: Add, Destination: queue, MessageID: id, Payload: body, Priority: 9, Prioritized: true},
		{Kind: Add, Transaction: local, Destination: topic, MessageID: id, Payload: bytes.Repeat(body, 140)},
		{Kind: Update, Destination: queue, MessageID: id, Payload: body, Priority: 4},
		{Kind: Remove, Transaction: xa, Destination: topic, MessageID: id, Key: "client:name"},
		{Kind: Prepare, Transaction: xa},
		{Kind: Commit, Transaction: local},
		{Kind: Rollback, Transaction: xa},
		{Kind: RemoveDestination, Destination: topic},
		{Kind: Subscription, Destination: topic, Key: "client:name", Retroactive: true, Payload: body},
		{Kind: Subscription, Destination: topic, Key: "client:name"},
		{Kind: AddJob, Payload: body, Job: &Job{Scheduler: "JMS", ID: "job", Cron: "* * * * *", Start: 1, Next: 2, Delay: 3, Period: 4, Repeat: -1}},
		{Kind: RescheduleJob, Job: &Job{Scheduler: "JMS", ID: "job", Due: 1, Next: 2, Count: 3}},
		{Kind: RemoveJobs, Job: &Job{Scheduler: "JMS", Start: -1, End: 1 << 62}},
		{Kind: Rewritten, Source: 7, RewriteType: 1},
	}
}

func TestCommandsReadAsTheyWereWritten(t *testing.T) {
	var decoder Decoder
	for _, want := range commands() {
		record := AppendCommand(nil, &want)
		var got Command
		if err := decoder.Decode(record, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %+v, %v; want %+v", got, err, want)
		}
		for size := range min(len(record), 300) {
			if decoder.Decode(record[:size], &got) == nil {
				t.Fatalf("command %d is accepted with %d of %d bytes", want.Kind, size, len(record))
			}
		}
	}
}

// FuzzDecode checks that what is accepted has a form that no longer changes when it is written again.
func FuzzDecode(f *testing.F) {
	for _, c := range commands() {
		f.Add(AppendCommand(nil, &c))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		var first, second Command
		if new(Decoder).Decode(record, &first) != nil {
			return
		}
		written := AppendCommand(nil, &first)
		must(t, new(Decoder).Decode(written, &second))
		if !bytes.Equal(AppendCommand(nil, &second), written) {
			t.Fatalf("%+v became %+v", first, second)
		}
	})
}

const salt = 77

// appendBatch adds a batch to a file that has been synced up to it.
func appendBatch(file, payload []byte) []byte {
	at := uint32(len(file))
	file = AppendCommand(BeginStamped(file, Stamp{salt, at, at}), &Command{Kind: Trace, Payload: payload})
	FinishBatch(file[at:])
	return file
}

// judge reads a file's intact batches, and returns where they end and what follows.
func judge(t testing.TB, file []byte, sealed bool) (int, Tail) {
	reader := NewReader(bytes.NewReader(file), int64(len(file)), 0)
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, ErrBroken) {
			break
		}
		must(t, err)
		size := BatchHeaderSize
		for _, record := range batch.Records() {
			size += len(record)
		}
		if size != len(batch.Data) {
			t.Fatalf("the records of a batch of %d bytes make %d", len(batch.Data), size)
		}
	}
	tail, err := CheckTail(bytes.NewReader(file), int64(len(file)), Position{1, uint32(reader.Offset())}, sealed)
	must(t, err)
	return int(reader.Offset()), tail
}

// TestEveryTearIsCutOff starts the last write at each place in a sector, and loses each set of its sectors.
func TestEveryTearIsCutOff(t *testing.T) {
	for shift := range sectorSize {
		kept := appendBatch(AppendHeader(nil, Header{Salt: salt}), bytes.Repeat([]byte{1}, 200+shift))
		whole := append(appendBatch(slices.Clone(kept), bytes.Repeat([]byte{2}, 600)), EndMark...)
		before, after := make([]byte, 5*sectorSize), make([]byte, 5*sectorSize)
		copy(before, append(slices.Clone(kept), EndMark...))
		copy(after, whole)
		for lost := range 1 << 3 {
			file := slices.Clone(after)
			for sector := range 3 {
				if at := (len(kept)/sectorSize + sector) * sectorSize; lost&(1<<sector) != 0 {
					copy(file[at:], before[at:at+sectorSize])
				}
			}
			want := len(kept)
			if bytes.HasPrefix(file, whole[:len(whole)-len(EndMark)]) {
				want = len(whole) - len(EndMark)
			}
			if end, tail := judge(t, file, false); end != want || tail == Damaged {
				t.Fatalf("write at %d without sectors %03b: intact up to %d, want %d; tail %d", len(kept), lost, end, want, tail)
			}
		}
	}
}

func TestEveryFlippedBitIsDamage(t *testing.T) {
	file := AppendHeader(nil, Header{Salt: salt})
	file = appendBatch(appendBatch(file, make([]byte, 1200)), []byte("last"))
	size := len(file)
	file = append(file, EndMark...)
	for bit := range 8 * size {
		file[bit/8] ^= 1 << (bit % 8)
		if end, tail := judge(t, file, bit%2 == 0); end > bit/8 || tail != Damaged {
			t.Fatalf("bit %d of byte %d: intact up to %d, tail %d", bit%8, bit/8, end, tail)
		}
		file[bit/8] ^= 1 << (bit % 8)
	}
}

func TestABatchInsideAMessageIsNoWitness(t *testing.T) {
	kept := AppendHeader(nil, Header{Salt: salt})
	inner := appendBatch(make([]byte, 5000), nil)[5000:]
	file := appendBatch(slices.Clone(kept), append(inner, make([]byte, 100)...))
	if end, tail := judge(t, file[:len(file)-50], false); end != len(kept) || tail != Torn {
		t.Fatalf("intact up to %d, tail %d", end, tail)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(append(appendBatch(AppendHeader(nil, Header{Salt: salt}), []byte("text")), EndMark...))
	f.Add(append(BeginBatch(nil), EndMark...))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, err := ReadHeader(bytes.NewReader(file)); errors.Is(err, ErrVersion) {
			return
		}
		if end, tail := judge(t, file, true); end > len(file) || tail == Torn {
			t.Fatalf("a sealed file of %d bytes is intact up to %d, with tail %d", len(file), end, tail)
		}
	})
}

func TestOnlySmallSyncsArePreparedFor(t *testing.T) {
	const syncs = 200
	write := func(sizes ...int) (written int64, growths int) {
		d := disktest.New()
		a, err := Create(d, 1)
		must(t, err)
		var length int64
		for range syncs {
			for _, size := range sizes {
				must(t, a.Append(make([]byte, size)))
			}
			if must(t, a.Sync()); d.Used() > length {
				length, growths = d.Used(), growths+1
			}
		}
		written = d.Written()
		must(t, a.Seal())
		if data, err := disk.ReadFile(d, FileName(1)); err != nil || string(data[a.End():]) != EndMark {
			t.Fatalf("the sealed file has %d bytes after its batches: %v", int64(len(data))-a.End(), err)
		}
		return written, growths
	}
	if _, growths := write(400); growths > 4 {
		t.Errorf("%d small syncs grew the file %d times", syncs, growths)
	}
	// The small write is an acknowledgement between two large messages.
	if written, _ := write(64<<10, 100); written > syncs*64<<10*11/10 {
		t.Errorf("%d bytes were written for %d", written, syncs*64<<10)
	}
}
