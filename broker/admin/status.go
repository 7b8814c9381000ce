package admin

import (
	"fmt"
	"slices"

	"baton/broker"
	"baton/broker/admin/api"
	"baton/protocol/message"
)

// nearlyFull is the share of a limit from which its use is a problem.
const nearlyFull = 0.9

// snapshot is all that a node knows at one moment. A slave has only its status.
type snapshot struct {
	api.Status
	broker       *broker.Broker
	destinations []broker.DestinationStatus
	connections  []broker.ConnectionStatus
	bridges      []api.Bridge
	// faults are those of the Problems that concern the broker's own health.
	faults []string
}

func (s *Server) status() api.Status { return s.snapshot().Status }

func (s *Server) snapshot() *snapshot {
	n := &snapshot{Status: s.options.Node.Group()}
	n.Version, n.Store = s.options.Version, s.options.Store
	if b := s.options.Node.State().Broker; b != nil && n.Role == api.Master {
		n.broker, n.destinations, n.connections, n.bridges = b, b.Destinations(message.Destination{}), b.Connections(), s.bridges()
		n.sum()
		n.diagnose()
	}
	return n
}

func (s *Server) bridges() []api.Bridge {
	if s.options.Bridges == nil {
		return nil
	}
	return s.options.Bridges()
}

func (n *snapshot) sum() {
	used, limits, syncs := n.broker.Usage(), n.broker.Limits(), n.broker.SyncLatency()
	t := &api.Totals{
		Connections: len(n.connections), Scheduled: n.broker.JobCount(), Syncs: syncs.Count, SyncSeconds: syncs.Seconds,
		Memory: api.Usage{Used: used.Memory, Limit: limits.Memory},
		Store:  api.Usage{Used: used.Store, Limit: limits.Store},
		Temp:   api.Usage{Used: used.Temp, Limit: limits.Temp},
	}
	for i := range n.destinations {
		d := &n.destinations[i]
		switch {
		case d.Name.IsAdvisory():
			continue
		case d.Name.IsQueue():
			t.Queues++
		default:
			t.Topics++
		}
		t.Messages, t.Enqueued, t.Dequeued = t.Messages+d.Size(), t.Enqueued+d.Enqueued, t.Dequeued+d.Dequeued
	}
	for i := range n.connections {
		c := &n.connections[i]
		if t.Producers += c.Producers; c.Blocked != "" {
			t.Blocked++
		}
		for j := range c.Consumers {
			if consumer := &c.Consumers[j]; !consumer.Destination.IsAdvisory() {
				if t.Consumers++; !consumer.SlowSince.IsZero() {
					t.Slow++
				}
			}
		}
	}
	n.Totals = t
}

// total is a figure that ActiveMQ calls Total<name>Count.
type total struct {
	name, help string
	value      int64
}

func (n *snapshot) totals() []total {
	return []total{
		{"Message", "Messages that are not acknowledged.", n.Totals.Messages},
		{"Enqueue", "Messages that arrived in this term.", n.Totals.Enqueued},
		{"Dequeue", "Messages that left in this term.", n.Totals.Dequeued},
		{"Consumer", "Consumers.", int64(n.Totals.Consumers)},
		{"Producer", "Producers.", int64(n.Totals.Producers)},
	}
}

// namedUsage is a limit under the name that metrics and messages give it.
type namedUsage struct {
	name string
	api.Usage
}

func (n *snapshot) usages() []namedUsage {
	return []namedUsage{{"memory", n.Totals.Memory}, {"store", n.Totals.Store}, {"temp", n.Totals.Temp}}
}

// diagnose says what an operator should look at on a master.
func (n *snapshot) diagnose() {
	if i := slices.IndexFunc(n.connections, func(c broker.ConnectionStatus) bool { return c.Blocked != "" }); i >= 0 {
		n.faults = append(n.faults, fmt.Sprintf("producers are held back on %d of %d connections: %s", n.Totals.Blocked, len(n.connections), n.connections[i].Blocked))
	}
	for _, u := range n.usages() {
		if u.Ratio() >= nearlyFull {
			n.faults = append(n.faults, fmt.Sprintf("%.0f%% of the %sUsage limit is used", 100*u.Ratio(), u.name))
		}
	}
	n.Problems = append(n.Problems, n.faults...)
	if n.Replication != nil {
		for _, m := range n.Replication.Members {
			if !m.InSync || !m.Connected && !m.Master {
				n.Problems = append(n.Problems, fmt.Sprintf("the replica %s at %s is not in sync", m.Name, m.Address))
			}
		}
	}
	for _, bridge := range n.bridges {
		if !bridge.Connected {
			n.Problems = append(n.Problems, fmt.Sprintf("the bridge %s to %s is down: %s", bridge.Name, bridge.Remote, bridge.Error))
		} else if bridge.Error != "" {
			n.Problems = append(n.Problems, fmt.Sprintf("the bridge %s to %s: %s", bridge.Name, bridge.Remote, bridge.Error))
		}
		if count := stranded(&bridge); count > 0 {
			n.Problems = append(n.Problems, fmt.Sprintf("the bridge %s may not carry %d messages that have no consumer here; see replayWhenNoConsumers and messageTTL", bridge.Name, count))
		}
	}
}

func stranded(bridge *api.Bridge) (total int64) {
	for _, count := range bridge.Stranded {
		total += count
	}
	return total
}
