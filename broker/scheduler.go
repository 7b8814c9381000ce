package broker

import (
	"cmp"
	"container/heap"
	"hash/maphash"
	"iter"
	"slices"
	"sync"
	"time"

	"baton/persistence"
	"baton/protocol/message"
)

// scheduler delivers the messages of persistence.JobQueue when they are due. It keeps 24 bytes of
// each job in memory. A job fires in one batch with its removal, so it fires exactly once.
type scheduler struct {
	broker *Broker
	seed   maphash.Seed
	wake   chan struct{}
	// busy is held to load, fire or remove jobs, so that the store and the timetable agree.
	busy sync.Mutex

	mu        sync.Mutex
	timetable timetable
}

// appointment stands for a stored job.
type appointment struct {
	due int64
	seq persistence.Seq
	// id is a hash of the job's ID.
	id uint64
}

func (a appointment) compare(b appointment) int {
	return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.seq, b.seq))
}

// timetable is a heap with the earliest appointment first.
type timetable []appointment

func (t timetable) Len() int           { return len(t) }
func (t timetable) Less(i, j int) bool { return t[i].compare(t[j]) < 0 }
func (t timetable) Swap(i, j int)      { t[i], t[j] = t[j], t[i] }
func (t *timetable) Push(a any)        { *t = append(*t, a.(appointment)) }
func (t *timetable) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}

func newScheduler(b *Broker) *scheduler {
	return &scheduler{broker: b, seed: maphash.MakeSeed(), wake: make(chan struct{}, 1)}
}

// note enters a stored job in the timetable. The caller holds s.mu.
func (s *scheduler) note(m *message.Message, seq persistence.Seq) {
	id, due := persistence.PeekJob(m)
	heap.Push(&s.timetable, appointment{due, seq, maphash.String(s.seed, id)})
}

func (s *scheduler) arrive(run []arrival, adds []persistence.Add) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range run {
		s.note(run[i].message, run[i].seq(adds))
	}
	signal(s.wake)
}

// start loads the jobs up to last, in the background, and then fires jobs until the broker stops.
func (s *scheduler) start(last persistence.Seq) {
	s.busy.Lock()
	s.broker.spawn(func() {
		s.load(last)
		s.busy.Unlock()
		s.run()
	})
}

func (s *scheduler) load(last persistence.Seq) {
	jobs := span{
		store:  s.broker.store,
		cursor: persistence.Cursor{Destination: persistence.JobQueue, Priority: persistence.AnyPriority},
		from:   position{Offset: 1},
		to:     position{Seq: last, Offset: 1},
	}
	for jobs.from.Before(jobs.to) && s.broker.running() {
		items, next, err := jobs.read(maxStride)
		if err != nil {
			s.broker.fail(err)
			return
		}
		s.mu.Lock()
		for _, item := range items {
			s.note(item.Message, item.Position.Seq)
		}
		s.mu.Unlock()
		jobs.from = next
	}
}

func (s *scheduler) run() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-s.wake:
		case <-s.broker.stopped:
			return
		}
		timer.Reset(s.fireDue())
	}
}

// fireDue fires some of the jobs that are due, and returns the time until the next.
func (s *scheduler) fireDue() time.Duration {
	s.busy.Lock()
	defer s.busy.Unlock()
	b := s.broker
	if b.options.Persistent && b.memoryUsed() >= b.options.Limits.Memory {
		return retryPeriod
	}
	var due []appointment
	now := nowMillis()
	s.mu.Lock()
	for len(s.timetable) > 0 && s.timetable[0].due <= now && len(due) < maxStride {
		due = append(due, heap.Pop(&s.timetable).(appointment))
	}
	// The wall clock can jump, so no sleep is long.
	wait := time.Second
	if len(s.timetable) > 0 {
		wait = time.Duration(min(s.timetable[0].due-now, 1000)) * time.Millisecond
	}
	s.mu.Unlock()
	s.consume(due, func(w *work, job *persistence.Job) bool {
		w.fire(job)
		return true
	})
	return wait
}

// consume removes the stored jobs for which act returns true, each in one batch with what act does.
// It returns the others.
func (s *scheduler) consume(list []appointment, act func(*work, *persistence.Job) bool) (kept []appointment) {
	b := s.broker
	w := b.newWork(nil)
	for a, m := range s.read(list) {
		job, err := persistence.UnwrapJob(m)
		if err != nil {
			b.log.Error("a message in the scheduler's queue is left alone", "error", err)
			continue
		}
		if !act(w, job) {
			kept = append(kept, a)
			continue
		}
		w.batch.Removes = append(w.batch.Removes, persistence.Remove{Destination: persistence.JobQueue, Seq: a.seq, ID: m.ID})
		if w.bytes > maxStoringBytes || len(w.batch.Removes) >= maxWork {
			_ = w.await() // a failure ends the term
			w = b.newWork(nil)
		}
	}
	_ = w.await()
	return kept
}

// read yields the stored messages of appointments, in their order. Jobs mostly fall due in the order
// in which they were stored, so it reads ahead while that pays.
func (s *scheduler) read(list []appointment) iter.Seq2[appointment, *message.Message] {
	return func(yield func(appointment, *message.Message) bool) {
		var page []persistence.Stored
		used := 0
		find := func(seq persistence.Seq) (int, bool) {
			return slices.BinarySearchFunc(page, seq, func(m persistence.Stored, seq persistence.Seq) int { return cmp.Compare(m.Seq, seq) })
		}
		for n, a := range list {
			i, found := find(a.seq)
			if !found {
				read, err := s.broker.store.Read(
					persistence.Cursor{Destination: persistence.JobQueue, Priority: persistence.AnyPriority, After: a.seq - 1},
					persistence.Limit{Messages: min(max(4*used-2, 1), len(list)-n, maxStride), Bytes: pageBytes})
				if err != nil {
					s.broker.fail(err)
					return
				}
				page, used = read.Messages, 0
				i, found = find(a.seq)
			}
			if used++; found && !yield(a, page[i].Message) {
				return
			}
		}
	}
}

func (s *scheduler) removeByID(id string, allow func(*persistence.Job) bool) error {
	hash := maphash.String(s.seed, id)
	return s.remove(func(a appointment) bool { return a.id == hash }, func(job *persistence.Job) bool { return job.ID == id && allow(job) })
}

// remove deletes the jobs that pass both tests, the first of which needs no reading.
func (s *scheduler) remove(candidate func(appointment) bool, doomed func(*persistence.Job) bool) error {
	s.busy.Lock()
	defer s.busy.Unlock()
	var list []appointment
	s.mu.Lock()
	s.timetable = slices.DeleteFunc(s.timetable, func(a appointment) bool {
		if candidate(a) {
			list = append(list, a)
		}
		return candidate(a)
	})
	heap.Init(&s.timetable)
	s.mu.Unlock()
	slices.SortFunc(list, func(a, b appointment) int { return cmp.Compare(a.seq, b.seq) })
	kept := s.consume(list, func(_ *work, job *persistence.Job) bool { return doomed(job) })
	s.mu.Lock()
	for _, a := range kept {
		heap.Push(&s.timetable, a)
	}
	s.mu.Unlock()
	signal(s.wake)
	return s.broker.settled()
}

// jobs yields the jobs whose appointments pass a test, the earliest first.
func (s *scheduler) jobs(wanted func(appointment) bool) iter.Seq[*persistence.Job] {
	return func(yield func(*persistence.Job) bool) {
		s.busy.Lock()
		s.mu.Lock()
		list := slices.DeleteFunc(slices.Clone(s.timetable), func(a appointment) bool { return !wanted(a) })
		s.mu.Unlock()
		s.busy.Unlock()
		slices.SortFunc(list, appointment.compare)
		s.unwrap(list)(yield)
	}
}

// unwrap yields the jobs of appointments, in their order.
func (s *scheduler) unwrap(list []appointment) iter.Seq[*persistence.Job] {
	return func(yield func(*persistence.Job) bool) {
		for _, m := range s.read(list) {
			if job, err := persistence.UnwrapJob(m); err == nil && !yield(job) {
				return
			}
		}
	}
}
