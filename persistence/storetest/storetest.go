// Package storetest holds every store to the contract of package persistence, with fixed cases and
// with seeded random batches that it compares against a model.
package storetest

import (
	"flag"
	"fmt"
	"testing"

	"baton/persistence"
)

var seeds = flag.Int("store.seeds", 4, "how many seeded workloads to run against each store's model")

// Opener opens a store for a new term, on what the earlier ones left. The caller closes the store
// before it calls again.
type Opener func() persistence.Store

// Run tests a durable store. Each call of fresh gives an Opener of a new, empty store.
func Run(t *testing.T, fresh func(t *testing.T) Opener) { run(t, fresh, true) }

// RunVolatile tests a store that keeps nothing once it is closed.
func RunVolatile(t *testing.T, open Opener) {
	run(t, func(*testing.T) Opener { return open }, false)
}

func run(t *testing.T, fresh func(t *testing.T) Opener, durable bool) {
	start := func(name string, test func(*subject)) {
		t.Run(name, func(t *testing.T) {
			s := &subject{T: t, open: fresh(t), durable: durable}
			s.start()
			defer func() { s.stop() }()
			test(s)
		})
	}
	for _, c := range cases {
		start(c.name, c.test)
	}
	for seed := range uint64(*seeds) {
		start(fmt.Sprint("model seed ", seed), func(s *subject) { followsModel(s, seed) })
	}
}

// subject is the store under test.
type subject struct {
	*testing.T
	open    Opener
	durable bool
	store   persistence.Store
	state   *persistence.State
}

func (s *subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *subject) start() {
	s.Helper()
	var err error
	s.store = s.open()
	s.state, err = s.store.Recover()
	s.must(err)
}

func (s *subject) stop() {
	s.Helper()
	if store := s.store; store != nil {
		s.store = nil
		s.must(store.Close())
	}
}

// reopen starts a new term if the store would outlive that, and reports whether it did.
func (s *subject) reopen() bool {
	s.Helper()
	if s.durable {
		s.stop()
		s.start()
	}
	return s.durable
}

func (s *subject) apply(batches ...*persistence.Batch) {
	s.Helper()
	Apply(s.T, s.store, batches...)
}

func followsModel(s *subject, seed uint64) {
	workload, model := NewWorkload(seed), NewModel()
	for burst := 1; burst <= 120; burst++ {
		batches, models := workload.Burst(model)
		s.apply(batches...)
		model = models[len(batches)]
		if burst%15 == 0 {
			s.must(model.Check(s.store))
		}
		if burst%24 == 0 && s.reopen() {
			workload.Reopened()
			s.must(model.CheckOpened(s.store, s.state))
		}
	}
}
