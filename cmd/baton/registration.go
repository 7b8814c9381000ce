package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/admin"
	"baton/cmd/baton/config"
	"baton/failover/namesrv"
	"baton/persistence/replicated"
	"baton/protocol/message"
)

const (
	// roleInterval is how often a node looks whether it has news for the name servers.
	roleInterval = 25 * time.Millisecond
	// After listing its destinations, a master lets this many times as long pass before it does so again.
	listingPause = 200
)

// registration is the flags with which a node registers with name servers.
type registration struct {
	Namesrv      []string `placeholder:"ADDR" help:"Name servers to register with."`
	NamesrvToken string   `env:"BATON_NAMESRV_TOKEN" placeholder:"TOKEN" help:"Their token."`
	Cluster      string   `placeholder:"NAME" help:"The cluster to join. The default is \"default\"."`
	Group        string   `placeholder:"NAME" help:"The name that this node shares with its master or slaves, and with no other. The default is the brokerName."`
	Advertise    string   `placeholder:"HOST" help:"The host that clients are told. The default is each listener's own, or this host's name for 0.0.0.0."`
}

// register keeps the name servers informed, until the function that it returns is called.
func (r registration) register(loaded *config.Config, state func() admin.State, log hclog.Logger) (stop func(), err error) {
	if len(r.Namesrv) == 0 {
		if r.Cluster+r.Group+r.Advertise != "" {
			return nil, usageErrorf("--cluster, --group and --advertise need --namesrv")
		}
		return func() {}, nil
	}
	remotes, err := namesrv.Remotes(r.Namesrv, r.NamesrvToken, nil)
	if err != nil {
		return nil, exitError{err, exitUsage}
	}
	own, err := r.describe(loaded)
	if err != nil {
		return nil, exitError{err, exitConfig}
	}
	registrar, err := namesrv.Register(remotes, own, log)
	if err != nil {
		return nil, exitError{err, exitUsage}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { watchNode(ctx, registrar, own, state) })
	return func() {
		cancel()
		watching.Wait()
		registrar.Close()
	}, nil
}

// describe returns the registration of a node that is a slave.
func (r registration) describe(loaded *config.Config) (namesrv.Registration, error) {
	node := namesrv.Node{OpenWire: []string{}, STOMP: []string{}}
	hostName, _ := os.Hostname()
	for _, l := range loaded.Listeners {
		if l.WebSocket {
			continue
		}
		host, port, _ := net.SplitHostPort(l.Address)
		if port == "0" {
			return namesrv.Registration{}, fmt.Errorf("the listener %s needs a fixed port, since a slave registers before it listens", l.Name)
		}
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = hostName
		}
		address := net.JoinHostPort(cmp.Or(strings.Trim(r.Advertise, "[] "), host), port)
		node.Name = cmp.Or(node.Name, loaded.Broker.Name+"@"+address)
		openWire, stomp := "tcp://", "stomp://"
		if l.TLS != nil {
			openWire, stomp = "ssl://", "stomp+ssl://"
		}
		if l.OpenWire != nil {
			node.OpenWire = append(node.OpenWire, openWire+address)
		}
		if l.STOMP != nil {
			node.STOMP = append(node.STOMP, stomp+address)
		}
	}
	if adapter, ok := loaded.Store.Adapter.(*replicated.Adapter); ok {
		node.Replication = adapter.Address()
	}
	return namesrv.Registration{Cluster: cmp.Or(r.Cluster, namesrv.DefaultCluster), Group: cmp.Or(r.Group, loaded.Broker.Name), Node: node}, nil
}

// watchNode passes on each change of the node's role or destinations until ctx ends.
func watchNode(ctx context.Context, registrar *namesrv.Registrar, own namesrv.Registration, state func() admin.State) {
	var nextListing time.Time
	for ticks := time.Tick(roleInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		now, next := state(), own
		next.Master, next.Node.Epoch = now.Broker != nil, now.Epoch
		newRole := next.Master != own.Master || next.Node.Epoch != own.Node.Epoch
		if began := time.Now(); !next.Master {
			next.Destinations = nil
		} else if newRole || began.After(nextListing) {
			next.Destinations = destinationsOf(now.Broker)
			nextListing = began.Add(min(listingPause*time.Since(began), namesrv.Interval))
		} else {
			continue
		}
		if newRole || !slices.Equal(next.Destinations, own.Destinations) {
			own = next
			registrar.Update(own)
		}
	}
}

func destinationsOf(b *broker.Broker) (list []namesrv.Destination) {
	for _, d := range b.Destinations(message.Destination{}) {
		if d.Name.IsTemporary() || d.Name.IsAdvisory() {
			continue
		}
		use := namesrv.Use{Readers: int32(d.Consumers), Writers: int32(d.Producers), Permission: "rw"}
		if d.Paused {
			use.Permission = "w"
		}
		list = append(list, namesrv.Destination{Name: d.Name.String(), Use: use})
	}
	slices.SortFunc(list, func(a, b namesrv.Destination) int { return strings.Compare(a.Name, b.Name) })
	return list
}
