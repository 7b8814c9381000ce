// Package broker is one term of a master: destinations, subscriptions, dispatch, transactions, the
// scheduler and advisories. Connectors translate frames into calls on a Connection.
//
// Locks are taken in this order, and any may be skipped:
//
//	Connection.input, scheduler.busy, Transaction.mu, Broker.mu, destination.mu, queue.mu, Connection.mu
//
// Broker.txMu, auditMu and warnMu, and scheduler.mu, come last. Nothing waits for a disk or a socket
// while it holds Broker.mu or a later lock. A message in transit takes no broker-wide lock but the
// store's and, if its sender may resend it, auditMu.
package broker

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker/auth"
	"baton/broker/ledger"
	"baton/broker/spill"
	"baton/persistence"
	"baton/protocol/message"
)

// Broker serves the messages of one store until it is closed or the store fails.
type Broker struct {
	options  Options
	log      hclog.Logger
	id       string // of the term; it starts the ids of messages and connections
	settings atomic.Pointer[settings]

	store      persistence.Store
	storable   persistence.Limits
	spill      *spill.Space
	scheduler  *scheduler
	composites []composite
	discards   []*regexp.Regexp

	// memory counts the bytes of messages in memory, and heldBytes those that flow control holds back.
	memory      atomic.Int64
	tightMemory int64
	heldBytes   atomic.Int64
	// squeezed asks for housekeeping at once, which moves the ends of spilling backlogs to disk.
	squeezed chan struct{}
	budgets  budgets
	// sequence numbers messages, and serial the ids that the broker makes up.
	sequence atomic.Int64
	serial   atomic.Int64
	// syncs times the batches that somebody waits for.
	syncs histogram

	// mu guards the registry: who and what exists, and who is attached to what.
	mu           sync.RWMutex
	destinations map[message.Destination]*destination
	temporaries  map[*destination]struct{}
	connections  map[string]*Connection
	clientIDs    map[string]*Connection
	durables     map[persistence.SubscriptionKey]*durable
	// patterns and durablePatterns are the subscriptions that may cover a new destination.
	patterns        map[*Consumer]struct{}
	durablePatterns map[*durable]struct{}
	// consumerQueues maps a virtual topic, or a pattern of them, to the queues that it feeds.
	consumerQueues   map[message.Destination][]virtualTarget
	consumerPatterns map[message.Destination]struct{}
	// watching has the consumers of advisories, and watchers their number.
	watching         map[*Consumer]struct{}
	watchingPatterns map[*Consumer]struct{}
	watchers         atomic.Int64

	txMu     sync.Mutex
	branches map[message.TransactionID]*Transaction

	auditMu sync.Mutex
	audit   *persistence.Audit
	// crossed has the messages that bridges have brought in this term. Earlier is the audit as it was
	// before the first of them, which one route cannot push on while another has yet to resend.
	crossed ledger.Ledger
	earlier *persistence.Audit

	// identity is the group's; see ID. identityKept is guarded by mu.
	identity     string
	identityKept bool

	warnMu sync.Mutex
	warned map[string]time.Time

	// lifeMu orders the start of goroutines with the end of the term.
	lifeMu     sync.Mutex
	goroutines sync.WaitGroup
	stopped    chan struct{}
	failed     chan struct{}
	err        error
}

// settings are the options that can change during a term.
type settings struct {
	security *auth.Security
	policies []Policy
	tick     time.Duration
}

// New starts a broker on a store that has just been opened. The store stays the caller's to close,
// after the broker.
func New(options Options, store persistence.Store) (*Broker, error) {
	b := &Broker{
		options: options, log: options.Log, store: store,
		id:               idPrefix + rand.Text()[:13] + "-0:1",
		identity:         newIdentity(),
		tightMemory:      options.Limits.Memory / 100 * tightPercent,
		destinations:     map[message.Destination]*destination{},
		temporaries:      map[*destination]struct{}{},
		connections:      map[string]*Connection{},
		clientIDs:        map[string]*Connection{},
		durables:         map[persistence.SubscriptionKey]*durable{},
		patterns:         map[*Consumer]struct{}{},
		durablePatterns:  map[*durable]struct{}{},
		consumerQueues:   map[message.Destination][]virtualTarget{},
		consumerPatterns: map[message.Destination]struct{}{},
		watching:         map[*Consumer]struct{}{},
		watchingPatterns: map[*Consumer]struct{}{},
		branches:         map[message.TransactionID]*Transaction{},
		warned:           map[string]time.Time{},
		stopped:          make(chan struct{}),
		squeezed:         make(chan struct{}, 1),
		failed:           make(chan struct{}),
	}
	b.budgets.init(&options.Limits)
	b.spill = spill.NewSpace(options.TempDirectory, &b.memory)
	b.scheduler = newScheduler(b)
	b.settings.Store(&settings{options.Security, options.Policies, tickFor(&options)})
	// Stored messages keep the numbers of earlier terms, which the clock keeps these above.
	b.sequence.Store(time.Now().UnixMicro() * 100)
	if err := b.start(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) start() (err error) {
	if b.composites, err = parseComposites(b.options.Composites); err != nil {
		return err
	}
	if b.discards, err = compileDiscards(b.options.Plugins.DiscardDLQ); err != nil {
		return err
	}
	lastJob, err := b.recover()
	if err != nil {
		return err
	}
	for _, name := range b.options.Destinations {
		for _, part := range name.Parts() {
			b.ensure(part).declared = true
		}
	}
	if b.options.Scheduler {
		b.scheduler.start(lastJob)
	}
	b.spawn(b.keepHouse)
	return b.Err()
}

// Name returns the configured brokerName.
func (b *Broker) Name() string { return b.options.Name }

// NewConnectionID returns an id for a client that brings none.
func (b *Broker) NewConnectionID() string {
	return b.id[:len(b.id)-len("0:1")] + "1:" + strconv.FormatInt(b.serial.Add(1), 10)
}

func (b *Broker) newMessageID() message.ID {
	return message.ID{Producer: message.ProducerID{Connection: b.id}, Sequence: b.serial.Add(1)}
}

var defaultPolicy = DefaultPolicy()

func (b *Broker) policyFor(name message.Destination) *Policy {
	if policy := closest(b.settings.Load().policies, func(p *Policy) message.Destination { return p.Destination }, name); policy != nil {
		return policy
	}
	return &defaultPolicy
}

// Reload applies the Security and Policies of new options. Consumers that have lost their right to
// read are removed; others keep the prefetch and limits that they started with.
func (b *Broker) Reload(options Options) {
	b.settings.Store(&settings{options.Security, options.Policies, tickFor(&options)})
	b.mu.Lock()
	for _, d := range b.destinations {
		policy := b.policyFor(d.name)
		d.policy.Store(policy)
		for _, q := range d.queues() {
			if q.name == d.name {
				q.policy.Store(policy)
			}
		}
	}
	b.mu.Unlock()
	for _, c := range b.connectionList() {
		c.recheck()
	}
	// Routes that were planned while principals had their old groups are planned again.
	b.settings.Store(new(*b.settings.Load()))
}

// spawn runs f in a goroutine that Close waits for, unless the term has ended.
func (b *Broker) spawn(f func()) {
	b.lifeMu.Lock()
	defer b.lifeMu.Unlock()
	if b.running() {
		b.goroutines.Go(f)
	}
}

func (b *Broker) running() bool {
	select {
	case <-b.stopped:
		return false
	default:
		return true
	}
}

// stop ends the term, with the failure that caused that if any.
func (b *Broker) stop(err error) {
	b.lifeMu.Lock()
	defer b.lifeMu.Unlock()
	if b.running() {
		if b.err = err; err != nil {
			close(b.failed)
		}
		close(b.stopped)
	}
}

// fail ends the term because the store cannot be trusted any more.
func (b *Broker) fail(err error) { b.stop(fmt.Errorf("%w: %w", ErrStore, err)) }

// Failed is closed when the store has failed. The owner then closes the listeners and the broker.
func (b *Broker) Failed() <-chan struct{} { return b.failed }

// Err returns why the broker has failed, or nil.
func (b *Broker) Err() error {
	b.lifeMu.Lock()
	defer b.lifeMu.Unlock()
	return b.err
}

// Close drops all clients and waits for the broker's own goroutines.
func (b *Broker) Close() {
	b.stop(nil)
	for _, c := range b.connectionList() {
		c.drop(ErrClosed)
	}
	b.goroutines.Wait()
	if err := b.spill.Close(); err != nil {
		b.log.Warn("cannot close the temp store", "error", err)
	}
}

// warnPeriod is the least time between two warnings of one kind.
const warnPeriod = 30 * time.Second

// mayWarn reports whether it is time to log a kind of warning again.
func (b *Broker) mayWarn(kind string) bool {
	b.warnMu.Lock()
	defer b.warnMu.Unlock()
	if last, ok := b.warned[kind]; ok && time.Since(last) < warnPeriod {
		return false
	}
	b.warned[kind] = time.Now()
	return true
}

// warn logs a condition that may recur with every message, and reports whether it did.
func (b *Broker) warn(text string, args ...any) bool {
	due := b.mayWarn(text)
	if due {
		b.log.Warn(text, args...)
	}
	return due
}
