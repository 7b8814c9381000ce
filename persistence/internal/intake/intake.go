// Package intake is the line in which batches wait for a store's one writer.
package intake

import (
	"runtime"
	"sync"

	"baton/persistence"
)

// Request is one call of Store.Apply.
type Request struct {
	Batch *persistence.Batch
	Done  func(error)
}

// Queue hands requests to one writer, which calls Take whenever Ready fires until Take reports that
// the queue is closed, answers all that it took, and then calls Finish.
type Queue struct {
	ready chan struct{}
	taken []Request // the writer's; it becomes waiting again at the next Take

	mutex   sync.Mutex
	waiting []Request
	closed  bool
	// orphaned is set while nobody is left to answer: the next Put starts a goroutine for that.
	orphaned bool
}

// New returns an open queue.
func New() *Queue { return &Queue{ready: make(chan struct{}, 1)} }

// Put is Store.Apply. A request that comes after Close is answered with persistence.ErrClosed.
func (q *Queue) Put(batch *persistence.Batch, done func(error)) {
	q.mutex.Lock()
	q.waiting = append(q.waiting, Request{batch, done})
	first, orphaned := len(q.waiting) == 1, q.orphaned
	q.orphaned = false
	q.mutex.Unlock()
	if orphaned {
		go q.Finish()
	} else if first {
		q.signal()
	}
}

func (q *Queue) signal() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

// Ready fires when Take may have something new.
func (q *Queue) Ready() <-chan struct{} { return q.ready }

// Take returns all that waits, valid until the next call, and whether more may come.
func (q *Queue) Take() (requests []Request, open bool) {
	q.gather()
	clear(q.taken)
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.taken, q.waiting = q.waiting, q.taken[:0]
	return q.taken, !q.closed
}

// Under load, Take first lets other goroutines run for as long as that brings more requests.
const (
	busyGroup = 4
	maxYields = 8
)

// gather makes groups larger when the cores are short, and so spends less of them on syncs. It
// sets no timer: with a core to spare, yielding takes no time.
func (q *Queue) gather() {
	if len(q.taken) < busyGroup {
		return
	}
	for yields, before := 0, -1; yields < maxYields; yields++ {
		q.mutex.Lock()
		now := len(q.waiting)
		q.mutex.Unlock()
		if now == before {
			return
		}
		before = now
		runtime.Gosched()
	}
}

// Close makes the writer's next Take its last.
func (q *Queue) Close() {
	q.mutex.Lock()
	q.closed = true
	q.mutex.Unlock()
	q.signal()
}

// Finish refuses the requests that came too late.
func (q *Queue) Finish() {
	for {
		q.mutex.Lock()
		late := q.waiting
		q.waiting, q.orphaned = nil, len(late) == 0
		q.mutex.Unlock()
		if len(late) == 0 {
			return
		}
		for _, request := range late {
			request.Done(persistence.ErrClosed)
		}
	}
}
