package drill

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"baton/broker/admin/api"
	"baton/failover/drill/session"
	"baton/protocol/stomp"
)

// handover is the only fault that a live group suffers.
const handover = "handover"

// Live is a running group that belongs to somebody else.
type Live struct {
	// Master finds the present master's JSON API.
	Master func(context.Context) (api.Client, error)
	// Brokers are the nodes' STOMP listeners, as stomp://HOST:PORT or stomp+ssl://HOST:PORT.
	Brokers        []string
	User, Password string
}

// liveDrill conducts the usual load and checks, with queues of a new name and nodes that it did not start.
type liveDrill struct {
	*drill
	Live
}

// RunLive hands a running group over from master to master under load. Of the options it uses
// Progress, Rounds, Rate, Interval and Patience. After an error there has been no handover.
func RunLive(ctx context.Context, options Options, live Live) (*Report, error) {
	if options.Rounds < 1 || options.Rate < 1 || options.Interval <= 0 || options.Patience <= 0 {
		return nil, errors.New("--rounds, --rate, --interval and --patience must be above 0")
	}
	options.Pairing, options.Faults, options.LockTimeout = Pairing{}, []string{handover}, 0
	d := &liveDrill{&drill{group: &group{Options: &options}, load: newLoad(false), suffix: "." + strings.ToLower(rand.Text()[:8])}, live}
	for _, broker := range slices.Compact(slices.Sorted(slices.Values(live.Brokers))) {
		u, err := url.Parse(broker)
		if err != nil {
			return nil, err
		}
		// Baton unescapes a login, which a session does not escape.
		escape := strings.NewReplacer(`\`, `\\`).Replace
		n := &node{name: u.Host, clients: u.Host, login: session.Broker{User: escape(live.User), Password: escape(live.Password)}}
		if u.Scheme == "stomp+ssl" {
			n.login.TLS = &tls.Config{ServerName: u.Hostname()}
		}
		d.nodes = append(d.nodes, n)
	}
	status, err := d.awaitSlave(ctx)
	if err != nil {
		return nil, err
	}
	options.Nodes = len(status.Members)
	d.report = &Report{Options: options, Group: fmt.Sprintf("the live group %q, %d nodes", status.Name, options.Nodes)}
	defer d.deleteQueues()
	if err := d.createQueues(ctx); err != nil {
		return nil, err
	}
	fmt.Fprintf(options.Progress, "Drill: %s, under %s numbered messages a second on %s\n\n",
		d.report.Group, humanize.Comma(int64(options.Rate)), strings.Join(d.queues(), " and "))
	d.conclude(d.conduct(ctx))
	return d.report, nil
}

func (d *liveDrill) queues() []string { return []string{liveQueue + d.suffix, heldQueue + d.suffix} }

// awaitSlave returns the master's status once it has a slave that is ready.
func (d *liveDrill) awaitSlave(ctx context.Context) (status api.Status, err error) {
	const notice = 5 * time.Second // a master needs a few seconds to see a new slave
	for deadline := d.now() + notice; ; {
		master, err := d.Master(ctx)
		if err == nil {
			err = master.Get(ctx, "/api/status", nil, &status)
		}
		switch {
		case err != nil:
			return status, err
		case !status.MayChange:
			return status, api.Errorf(http.StatusForbidden, "a handover needs a user with the admin role")
		case slices.ContainsFunc(status.Members, func(m api.Member) bool { return m.Ready }):
			return status, nil
		case d.now() > deadline || !pause(ctx, lagInterval):
			return status, api.Errorf(http.StatusConflict, "no slave is ready to take over")
		}
	}
}

// createQueues shows that the user may use the queues, and that the two kinds of address are of one group.
func (d *liveDrill) createQueues(ctx context.Context) error {
	var failures []error
	for _, n := range d.nodes {
		err := d.tryQueues(ctx, n)
		if err == nil {
			return d.findQueue(ctx, n)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (d *liveDrill) tryQueues(ctx context.Context, n *node) error {
	s, err := session.Open(ctx, n.broker(), connectTimeout)
	if err != nil {
		return err
	}
	defer s.Close()
	s.Queue(stomp.Begin, "transaction", "never committed")
	for _, queue := range d.queues() {
		s.Queue(stomp.Subscribe, "id", queue, "destination", queue)
		s.Queue(stomp.Send, "destination", queue, "transaction", "never committed")
	}
	return s.Disconnect(d.Patience)
}

func (d *liveDrill) findQueue(ctx context.Context, n *node) error {
	master, err := d.Master(ctx)
	if err != nil {
		return err
	}
	var page api.Page[api.Destination]
	if err = master.Get(ctx, "/api/destinations", url.Values{"destination": {d.queues()[0]}}, &page); err == nil && page.Total == 0 {
		return fmt.Errorf("the broker at %s is not the master at %s; it now has the empty queues %s", n.name, master.URL, strings.Join(d.queues(), " and "))
	}
	return err
}

// deleteQueues tries for as long as the master may take to notice that the consumers have gone.
func (d *liveDrill) deleteQueues() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*connectTimeout)
	defer cancel()
	for _, queue := range d.queues() {
		for {
			master, err := d.Master(ctx)
			if err == nil {
				err = master.Post(ctx, "/api/destinations/delete", api.Target{Destination: queue}, &api.Result{})
			}
			if err == nil || hasStatus(err, http.StatusNotFound) {
				break
			}
			if !pause(ctx, lagInterval) {
				fmt.Fprintf(d.Progress, "%s could not be deleted: %v\n", queue, err)
				break
			}
		}
	}
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && refusal.Status == status
}

func (d *liveDrill) conduct(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer d.clients.Wait()
	defer cancel()
	d.startLoad(ctx)
	if _, err := d.awaitService(ctx, 0); err != nil {
		return err
	}
	for number := 1; number <= d.Rounds; number++ {
		if err := d.handOver(ctx, number); err != nil {
			return fmt.Errorf("round %d: %w", number, err)
		}
	}
	pause(ctx, d.Interval)
	return d.drain(ctx)
}

// awaitService waits until a term after the given one serves producers and consumers, and returns its number.
func (d *liveDrill) awaitService(ctx context.Context, after int) (term int, err error) {
	since := d.now()
	err = d.await(ctx, "a master to serve at one of the addresses of --broker", func() bool {
		if d.master = d.load.master(since); d.master == nil || !d.consumedSince(since) {
			return false
		}
		d.mutex.Lock()
		defer d.mutex.Unlock()
		term = d.term.number
		return term > after
	})
	return term, err
}

func (d *liveDrill) handOver(ctx context.Context, number int) error {
	round := Round{Number: number, Fault: handover, began: d.now()}
	pause(ctx, d.Interval)
	term, err := d.awaitService(ctx, 0)
	if err != nil {
		return err
	}
	round.From, round.struck = d.master.name, d.now()
	d.announce("round %d: ask the master, %s, to hand over", number, round.From)
	if err = d.request(ctx); err == nil {
		_, err = d.awaitService(ctx, term)
	}
	// The master goes on serving until a slave has answered it, which is no part of the outage.
	round.ended = d.now()
	for _, receipt := range d.history.Receipts(round.struck, round.ended) {
		if receipt.From.Term <= term {
			round.struck = receipt.At
		}
	}
	if err == nil {
		round.To = d.master.name
		d.tell("%s is master, and confirms messages after a pause of %s", round.To, Brief(d.outage(round.struck, round.ended, round.From)))
	}
	d.report.Rounds = append(d.report.Rounds, round)
	return err
}

// request asks again while the last master is still catching up as a slave.
func (d *liveDrill) request(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, d.Patience)
	defer cancel()
	for {
		master, err := d.Master(ctx)
		if err == nil {
			err = master.Post(ctx, "/api/handover", api.Handover{}, &api.HandedOver{})
		}
		if !hasStatus(err, http.StatusConflict) || !pause(ctx, lagInterval) {
			return err
		}
	}
}
