package client

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"
)

func record(sequence uint64, body string) []byte {
	f := frame.New(frame.SEND, frame.Destination, "/queue/a")
	f.Body = []byte(body)
	return appendRecord(nil, numbered{sequence, f})
}

// reopen returns the newest sequence number that is found in a file with this content.
func reopen(t *testing.T, directory string, content []byte) (uint64, error) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(directory, "00000000000000000001"+spoolSuffix), content, 0o600); err != nil {
		t.Fatal(err)
	}
	_, newest, _, err := openSpool(directory, 0)
	return newest, err
}

func TestATornWriteLosesOnlyItself(t *testing.T) {
	directory, first, second := t.TempDir(), record(1, "one"), record(2, "two")
	tails := [][]byte{make([]byte, 4096)}
	for length := range len(second) {
		tails = append(tails, second[:length])
	}
	for _, tail := range tails {
		if newest, err := reopen(t, directory, append(bytes.Clone(first), tail...)); newest != 1 || err != nil {
			t.Fatalf("with a tail of %d bytes: got %d, %v", len(tail), newest, err)
		}
	}
}

func TestDamageIsNeverTakenForATornWrite(t *testing.T) {
	directory, whole := t.TempDir(), append(record(1, "one"), record(2, "two")...)
	for i := range whole {
		damaged := bytes.Clone(whole)
		damaged[i] ^= 0x40
		if _, err := reopen(t, directory, damaged); err == nil || !strings.Contains(err.Error(), directory) {
			t.Fatalf("with byte %d changed: got %v, want an error that names the file", i, err)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(record(7, "body")[recordHead:])
	f.Fuzz(func(t *testing.T, payload []byte) {
		if m, err := parsePayload(payload); err == nil && !bytes.Equal(appendRecord(nil, m)[recordHead:], payload) {
			t.Fatal("the record is written differently")
		}
	})
}
