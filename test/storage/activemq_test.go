// Package storage tests the KahaDB store through a whole broker: against real ActiveMQ, and on a bad disk.
package storage

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-stomp/stomp/v3/frame"

	"baton/internal/testenv"
	"baton/internal/testenv/probe"
	"baton/persistence/kahadb/journal"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func body(number int) string { return fmt.Sprintf("message %d %s", number, strings.Repeat("x", 300)) }

// backlog is a queue or a durable subscription, with the messages that it is owed.
type backlog struct {
	destination, subscription string
	// spares says which messages its consumer leaves in the first pass.
	spares func(number int) bool
	owed   []string
}

func (b *backlog) subscribe(t *testing.T, address string) *probe.Client {
	headers := []string{"ack", "client-individual", "activemq.prefetchSize", "10000"}
	if b.subscription != "" {
		headers = append(headers, "activemq.subscriptionName", b.subscription)
	}
	return probe.Dial(t, address, "client-id", b.destination+b.subscription).Subscribe(b.destination, headers...)
}

// consume acknowledges all but the messages in some places of the backlog.
func (b *backlog) consume(t *testing.T, address string, spares func(place int) bool) {
	client, owed := b.subscribe(t, address), b.owed
	b.owed = nil
	for place, want := range owed {
		if received := client.Expect(want); spares(place) {
			b.owed = append(b.owed, want)
		} else {
			client.Do(frame.ACK, "", "id", received.Header.Get("ack"))
		}
	}
	client.Do(frame.DISCONNECT, "")
}

// compacted reports whether clean-up has both deleted and rewritten journal files.
func compacted(directory string) bool {
	paths, _ := filepath.Glob(filepath.Join(directory, "db-*.log"))
	rewritten, highest := 0, uint32(0)
	for _, path := range paths {
		data, _ := os.ReadFile(path) // it may have gone since
		if header, _ := journal.ReadHeader(bytes.NewReader(data)); header.Purged != 0 {
			rewritten++
		}
		number, _ := journal.ParseFileName(filepath.Base(path))
		highest = max(highest, number)
	}
	return rewritten >= 5 && int(highest) > len(paths)
}

func TestActiveMQServesWhatBatonWroteAndCompacted(t *testing.T) {
	t.Parallel()
	for release, classpath := range map[string]func(testing.TB) string{"5": testenv.DebianActiveMQ, "6": testenv.CurrentActiveMQ} {
		t.Run("activemq"+release, func(t *testing.T) {
			t.Parallel()
			config := testenv.Config(t, "single.xml", `/kahadb"/>`,
				`/kahadb" journalMaxFileLength="16kb" cleanupInterval="100" checkForCorruptJournalFiles="true"/>`)
			properties := testenv.Properties{"activemq.data": t.TempDir()}
			baton := testenv.Baton(t, config, properties).WaitMaster()
			backlogs := fill(t, baton.STOMP)
			for _, b := range backlogs {
				b.consume(t, baton.STOMP, b.spares)
			}
			testenv.Eventually(t, "compaction", func() bool { return compacted(filepath.Join(properties["activemq.data"], "kahadb")) })
			for _, b := range backlogs {
				b.consume(t, baton.STOMP, func(place int) bool { return place%4 != 1 })
			}
			baton.Kill()

			activeMQ := testenv.ActiveMQ(t, classpath(t), config, properties).WaitMaster()
			// With a last message behind each backlog, nothing else can be on its way.
			sender := probe.Dial(t, activeMQ.STOMP)
			for _, destination := range destinations {
				sender.Send(destination, "the end", "persistent", "true")
			}
			for _, b := range backlogs {
				b.subscribe(t, activeMQ.STOMP).Expect(append(b.owed, "the end")...)
			}
		})
	}
}

var destinations = []string{"/queue/sparse", "/queue/emptied", "/topic/news"}

// fill sends to each destination in turn, partly in transactions.
func fill(t *testing.T, address string) []*backlog {
	backlogs := []*backlog{
		{destination: destinations[0], spares: func(place int) bool { return place%9 == 0 }},
		{destination: destinations[1], spares: func(int) bool { return false }},
		{destination: destinations[2], subscription: "early", spares: func(place int) bool { return place < 5 }},
		{destination: destinations[2], subscription: "scattered", spares: func(place int) bool { return place%13 == 0 }},
	}
	for _, b := range backlogs {
		b.subscribe(t, address).Do(frame.DISCONNECT, "")
	}
	sender := probe.Dial(t, address)
	for round := range 150 {
		var headers []string
		if round%5 == 0 {
			headers = []string{"transaction", fmt.Sprint(round)}
			sender.Do(frame.BEGIN, "", headers...)
		}
		for _, destination := range destinations {
			sender.Send(destination, body(round), headers...)
		}
		if round%10 == 5 {
			sender.Do(frame.ABORT, "", headers...)
			continue
		} else if headers != nil {
			sender.Do(frame.COMMIT, "", headers...)
		}
		for _, b := range backlogs {
			b.owed = append(b.owed, body(round))
		}
	}
	return backlogs
}
