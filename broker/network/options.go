// Package network bridges a broker to others, over OpenWire.
package network

import (
	"crypto/tls"
	"time"

	"baton/protocol/message"
	"baton/protocol/openwire"
)

// Options describes one networkConnector. Start from DefaultOptions.
type Options struct {
	Name string
	// Peers are the far brokers or groups. Each gets a bridge of its own.
	Peers []Peer
	// Format is what the bridge offers in its WireFormatInfo.
	Format openwire.Format
	// The wait before another attempt starts at InitialDelay and grows by Multiplier up to MaxDelay.
	InitialDelay, MaxDelay time.Duration
	Multiplier             float64

	// User and Password log in at both ends, unless RemoteUser is set for the far one.
	User, Password             string
	RemoteUser, RemotePassword string

	// Duplex also carries the far broker's messages here, over the same connection.
	Duplex bool
	// MessageTTL and ConsumerTTL are how many bridges a message and a subscription may cross; -1 is any.
	MessageTTL, ConsumerTTL int
	Prefetch                int
	// Conduit stands for all of the far consumers of a destination with one subscription.
	// ConduitQueues does so for consumers that are themselves bridges.
	Conduit, ConduitQueues bool
	// DynamicOnly forwards for a durable subscription only once its subscriber has been seen.
	DynamicOnly bool
	// DecreasePriority ranks far consumers at PriorityBase, less one for each bridge crossed.
	DecreasePriority bool
	PriorityBase     int
	// These leave out a far subscription that another bridge has brought already.
	SuppressDuplicateQueues, SuppressDuplicateTopics bool
	BridgeTemporary                                  bool

	// Demand counts for the destinations that Included covers, or for all if it is empty, less
	// those that Excluded covers. Static ones are forwarded without demand, and with StaticOnly
	// no others are.
	Included, Excluded, Static []message.Destination
	StaticOnly                 bool
}

// Peer lists the addresses of one broker or master-slave group, in the order to try them.
type Peer []Address

// Address is where a far broker listens.
type Address struct {
	HostPort string
	// TLS is nil for plain TCP.
	TLS *tls.Config
}

// DefaultOptions returns the settings of a networkConnector that has only its URI.
func DefaultOptions() Options {
	return Options{
		Name:                    "NC",
		Format:                  openwire.DefaultFormat(),
		InitialDelay:            time.Second,
		MaxDelay:                30 * time.Second,
		Multiplier:              2,
		MessageTTL:              1,
		ConsumerTTL:             1,
		Prefetch:                1000,
		Conduit:                 true,
		DecreasePriority:        true,
		PriorityBase:            -5,
		SuppressDuplicateTopics: true,
		BridgeTemporary:         true,
	}
}

// ClientUpdates says what a listener tells Java failover clients about the brokers of a network.
type ClientUpdates struct {
	// OnAdd and OnRemove send the list of brokers when one joins and when one leaves.
	OnAdd, OnRemove bool
	// Rebalance also asks clients to move, so that they spread over the brokers.
	Rebalance bool
	// Filter holds regular expressions, one of which must match the whole name of a listed broker.
	Filter []string
}
