package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"sync"

	"baton/internal/change"
)

// RouterOptions say which groups a Router spreads messages over: those listed, or those that name
// servers know.
type RouterOptions struct {
	// Groups has a failover URL for each group's name. The names decide where keys go.
	Groups map[string]string

	// NameServers are addresses such as host:9876, and Cluster is "default" unless set.
	NameServers []string
	Cluster     string
	// Failover holds the options of a failover URL for their groups, such as "timeout=30000".
	Failover string

	// Options apply to the connection to each group. Each has an outbox of its own, within the directory.
	Options
}

// Router sends over several groups that know nothing of each other, and consumes from all of them.
type Router struct {
	options RouterOptions
	stop    context.CancelFunc
	running sync.WaitGroup

	// mu is taken before a Client's.
	mu      sync.Mutex
	changed change.Signal
	// shards is sorted by name.
	shards        []*shard
	turn          int
	subscriptions []*Subscription
	discovery
	closed bool
}

// shard is a group.
type shard struct {
	name     string
	seed     uint64
	client   *Client
	readOnly bool
}

// NewRouter returns a router once it knows its groups. It connects to them in the background, so a
// group that is down holds up only its own keys. The router outlives ctx.
func NewRouter(ctx context.Context, options RouterOptions) (*Router, error) {
	if (len(options.Groups) == 0) == (len(options.NameServers) == 0) {
		return nil, errors.New("a router needs either Groups or NameServers")
	}
	options.Options = options.withDefaults()
	background, stop := context.WithCancel(context.Background())
	r := &Router{options: options, stop: stop}
	var err error
	if len(options.Groups) > 0 {
		err = r.addListed()
	} else {
		err = r.discover(ctx, background)
	}
	if err != nil {
		stop()
		_ = r.Close(background) // nothing was sent
		return nil, err
	}
	return r, nil
}

func (r *Router) addListed() error {
	for _, name := range slices.Sorted(maps.Keys(r.options.Groups)) {
		p, err := parseURL(r.options.Groups[name])
		if err == nil {
			_, err = r.add(name, p)
		}
		if err != nil {
			return fmt.Errorf("group %q: %w", name, err)
		}
	}
	return r.checkOutboxes()
}

// checkOutboxes refuses to strand the messages of a group that is no longer listed.
func (r *Router) checkOutboxes() error {
	if r.options.Outbox.Directory == "" {
		return nil
	}
	for _, directory := range waitingOutboxes(r.options.Outbox.Directory) {
		if !slices.ContainsFunc(r.shards, func(s *shard) bool { return r.outboxOf(s.name) == directory }) {
			return fmt.Errorf("the outbox %s holds messages for a group that is not listed; list it again, or delete the directory", directory)
		}
	}
	return nil
}

const groupPrefix = "group-"

func (r *Router) outboxOf(group string) string {
	return filepath.Join(r.options.Outbox.Directory, groupPrefix+url.QueryEscape(group))
}

// add connects to a group, and extends the subscriptions to it. The caller holds r.mu.
func (r *Router) add(name string, p plan) (*shard, error) {
	options := r.options.Options
	options.Log = options.Log.With("group", name)
	if options.Outbox.Directory != "" {
		options.Outbox.Directory = r.outboxOf(name)
	}
	c, err := start(p, options)
	if err != nil {
		return nil, err
	}
	s := &shard{name: name, seed: hash(name), client: c}
	r.shards = append(r.shards, s)
	slices.SortFunc(r.shards, func(a, b *shard) int { return cmp.Compare(a.name, b.name) })
	r.subscriptions = slices.DeleteFunc(r.subscriptions, (*Subscription).closed)
	for _, subscription := range r.subscriptions {
		subscription.addFeed(c).open()
	}
	return s, nil
}

func hash(text string) uint64 {
	sum := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(sum[:])
}

// score is a key's liking for a group. The highest wins, so a new group takes its fair share of keys
// from the others and no key moves between those. It mixes as SplitMix64 does, and must never change.
func score(key, group uint64) uint64 {
	z := key ^ group
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// byKey returns the key's group, whether or not that is up. The caller holds r.mu.
func (r *Router) byKey(key string) (best *shard) {
	hashed := hash(key)
	for _, s := range r.shards {
		if !s.readOnly && (best == nil || score(hashed, s.seed) > score(hashed, best.seed)) {
			best = s
		}
	}
	return best
}

// inTurn returns the next group that is up or, if none is, the next. The caller holds r.mu.
func (r *Router) inTurn() (next *shard) {
	first := r.turn + 1
	for i := range r.shards {
		at := (first + i) % len(r.shards)
		if s := r.shards[at]; !s.readOnly {
			if up := s.client.connected(); up || next == nil {
				if next, r.turn = s, at; up {
					break
				}
			}
		}
	}
	return next
}

// GroupOf returns the name of the group that a key goes to at present, or "" if all are read-only.
func (r *Router) GroupOf(key string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.byKey(key), &shard{}).name
}

// Groups returns the names of the groups that the router consumes from.
func (r *Router) Groups() (names []string) {
	for _, s := range r.snapshot() {
		names = append(names, s.name)
	}
	return names
}

func (r *Router) snapshot() []*shard {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.shards)
}

// Send is Client.Send to the group of a key. Messages with one key keep their order: they wait for
// their group's failover, and do not go elsewhere. With an empty key, the groups that are up take turns.
func (r *Router) Send(ctx context.Context, key string, m Message) error {
	receipt, err := r.SendAsync(ctx, key, m)
	if err != nil {
		return err
	}
	return receipt.Wait(ctx)
}

// SendAsync is Send without the wait for the outcome; see Client.SendAsync.
func (r *Router) SendAsync(ctx context.Context, key string, m Message) (*Receipt, error) {
	for {
		s, err := r.choose(ctx, key)
		if err != nil {
			return nil, err
		}
		// A message without a key need not wait for this group, as long as it has not left.
		attempt, cancel := ctx, context.CancelFunc(func() {})
		if key == "" {
			attempt, cancel = context.WithTimeoutCause(ctx, turnPatience, errTurnOver)
		}
		receipt, err := s.client.SendAsync(attempt, m)
		if cancel(); !errors.Is(err, errTurnOver) && !errors.Is(err, errRetired) {
			return receipt, err
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
	}
}

var errTurnOver = errors.New("no group has taken the message")

func (r *Router) choose(ctx context.Context, key string) (s *shard, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err = r.changed.Await(ctx, &r.mu, func() bool {
		if key == "" {
			s = r.inTurn()
		} else {
			s = r.byKey(key)
		}
		return s != nil || r.closed
	})
	switch {
	case r.closed:
		return nil, ErrClosed
	case err != nil:
		return nil, fmt.Errorf("every group is read-only: %w", err)
	}
	return s, nil
}

// Subscribe consumes from every group, also from those that join later. It returns once each has
// accepted the subscription or has been found to be down; those are subscribed to when they are back.
// A browser lists the present groups, and waits for each.
func (r *Router) Subscribe(ctx context.Context, destination string, options SubscribeOptions) (*Subscription, error) {
	s, err := newSubscription(destination, options)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return nil, ErrClosed
	}
	var feeds []*feed
	for _, shard := range r.shards {
		feeds = append(feeds, s.addFeed(shard.client))
	}
	if !options.Browse {
		r.subscriptions = append(slices.DeleteFunc(r.subscriptions, (*Subscription).closed), s)
	}
	r.mu.Unlock()
	for _, f := range feeds {
		f.open()
	}
	for _, f := range feeds {
		if err := f.awaitTried(ctx); err != nil {
			s.cancel()
			return nil, err
		}
	}
	return s, nil
}

func (f *feed) awaitTried(ctx context.Context) error {
	c := f.client
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.changed.Await(ctx, &c.mu, func() bool { return f.accepted.settled() || c.cause != nil })
	if errors.Is(f.accepted.err, errRetired) {
		return nil
	}
	return cmp.Or(err, f.accepted.err)
}

// Flush is Client.Flush for every group.
func (r *Router) Flush(ctx context.Context) error {
	return r.each(func(c *Client) error { return c.Flush(ctx) })
}

// Close is Client.Close for every group.
func (r *Router) Close(ctx context.Context) error {
	r.mu.Lock()
	r.closed = true
	r.changed.Notify()
	r.mu.Unlock()
	r.stop()
	r.running.Wait()
	return r.each(func(c *Client) error { return c.Close(ctx) })
}

func (r *Router) each(do func(*Client) error) error {
	shards := r.snapshot()
	errs := make([]error, len(shards))
	var all sync.WaitGroup
	for i, s := range shards {
		all.Go(func() {
			if err := do(s.client); err != nil {
				errs[i] = fmt.Errorf("group %q: %w", s.name, err)
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}
