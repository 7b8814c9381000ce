package migration

import (
	"fmt"
	"sync"
	"testing"
)

// ledger records what clients saw of streams of numbered messages, each with one sender and one
// receiver. A message is "sending" before it is sent, "sent" once that is confirmed, "received" on
// each delivery, and "consumed" once its acknowledgement is confirmed.
type ledger struct {
	mutex    sync.Mutex
	streams  map[string]*stream
	problems []string
}

type stream struct {
	events  map[string]map[int]bool
	highest int // received
}

func (l *ledger) record(name, event string, number int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	s := l.streams[name]
	if s == nil {
		s = &stream{events: map[string]map[int]bool{"sending": {}, "sent": {}, "received": {}, "consumed": {}}}
		l.streams[name] = s
	}
	if event == "received" {
		if problem := s.judge(number); problem != "" {
			l.problems = append(l.problems, fmt.Sprintf("%s: message %d %s", name, number, problem))
		}
		s.highest = max(s.highest, number)
	}
	s.events[event][number] = true
}

func (s *stream) judge(number int) string {
	switch {
	case !s.events["sending"][number]:
		return "was never sent"
	case s.events["consumed"][number]:
		return "came again after it was consumed"
	case !s.events["received"][number] && number < s.highest:
		return fmt.Sprintf("came after %d", s.highest)
	}
	return ""
}

// consumed returns the number of consumed messages of each stream.
func (l *ledger) consumed() map[string]int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	counts := map[string]int{}
	for name, s := range l.streams {
		counts[name] = len(s.events["consumed"])
	}
	return counts
}

// check reports what went wrong, once all streams are drained.
func (l *ledger) check(t *testing.T) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for name, s := range l.streams {
		for number := range s.events["sent"] {
			if !s.events["received"][number] {
				l.problems = append(l.problems, fmt.Sprintf("%s: message %d is lost", name, number))
			}
		}
		t.Logf("%s: %d confirmed, %d received", name, len(s.events["sent"]), len(s.events["received"]))
	}
	for _, problem := range l.problems[:min(len(l.problems), 30)] {
		t.Error(problem)
	}
}
