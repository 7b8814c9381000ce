package broker

import (
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/broker/auth"
	"baton/protocol/message"
)

// Options are the settings of a broker. Start from DefaultOptions. Broker.Reload applies
// Security and Policies to a running broker.
type Options struct {
	Name string
	// ID, if set, replaces the id that the broker makes up for a network.
	ID  string
	Log hclog.Logger
	// URLs lists the listeners, and DataDirectory is the config's; advisories and statistics name them.
	URLs          []string
	DataDirectory string

	// Persistent is false for a broker that keeps everything in memory and spills nothing.
	Persistent bool
	// TempDirectory receives the non-persistent messages that do not fit in memory.
	TempDirectory string
	// DeleteAllMessages empties the store as the broker starts.
	DeleteAllMessages bool
	Limits            Limits

	Scheduler bool
	// MaxRepeat is the highest AMQ_SCHEDULED_REPEAT that a sender may ask for.
	MaxRepeat  int
	Advisories bool

	// Destinations are created at start and never collected.
	Destinations []message.Destination
	Policies     []Policy
	// VirtualTopics and Composites replace the default virtual topic, VirtualTopic.>.
	VirtualTopics []VirtualTopic
	Composites    []Composite
	// Mirror, if set, copies each message sent to a queue to the topic Prefix + name + Postfix.
	Mirror *Mirror

	// PurgePeriod is how often idle destinations are collected; 0 is never.
	PurgePeriod time.Duration
	// OfflineTimeout is how long a durable subscription may be unattended; 0 is for ever.
	// OfflinePeriod is how often that is checked.
	OfflineTimeout time.Duration
	OfflinePeriod  time.Duration
	// RejectDurableConsumers refuses durable subscriptions.
	RejectDurableConsumers bool
	// AutoCreateTemporary lets a send create a temporary destination that does not exist.
	AutoCreateTemporary bool

	// Security, if set, checks logins and permissions.
	Security *auth.Security
	// PopulateUserID stamps each message with its sender's name, as JMSXUserID.
	PopulateUserID bool

	Plugins Plugins
}

// Limits bound what a broker holds, in bytes. A Store or Temp limit of 0 is no limit.
type Limits struct {
	Memory int64
	Store  int64
	Temp   int64
	// Destinations is the memory for destinations, durable subscriptions and retained messages.
	// Clients is that for consumers, producers, transactions and temporary destinations.
	Destinations, Clients int64
	// FailIfNoSpace fails a send at a limit, once it has waited for FailAfter, and does not hold it.
	FailIfNoSpace bool
	FailAfter     time.Duration
}

// VirtualTopic copies the messages of the topics that Name covers into each existing queue named
// Prefix + topic + Postfix.
type VirtualTopic struct {
	Name    string
	Prefix  string
	Postfix string
	// SelectorAware copies only what a present consumer of the queue would take.
	SelectorAware bool
	// Local keeps messages that came over a bridge out of the queues.
	Local bool
}

// Composite forwards what is sent to one destination to others.
type Composite struct {
	Destination message.Destination
	Forward     []Forward
	// ForwardOnly keeps the message out of Destination itself, unless SendWhenNotMatched is set and
	// no filter took it.
	ForwardOnly        bool
	SendWhenNotMatched bool
}

// Forward is one target of a Composite, with an optional selector.
type Forward struct {
	Destination message.Destination
	Selector    string
}

// Mirror names the topics that mirror queues.
type Mirror struct {
	Prefix  string
	Postfix string
}

// Plugins are ActiveMQ's broker plugins; nil or false is off.
type Plugins struct {
	Timestamp  *TimestampPlugin
	Redelivery *RedeliveryPlugin
	DiscardDLQ *DiscardDLQPlugin
	Statistics bool
	// ForcePersistent overrides the delivery mode of every message.
	ForcePersistent *bool
}

// TimestampPlugin restamps messages with the broker's clock, keeping their time to live.
type TimestampPlugin struct {
	ZeroExpirationOverride time.Duration
	TTLCeiling             time.Duration
	FutureOnly             bool
	ProcessNetworkMessages bool
}

// RedeliveryPlugin schedules rejected queue messages for another try before they are dead letters.
type RedeliveryPlugin struct {
	Policies []RedeliveryPolicy
	// FallbackToDeadLetter dead-letters a message that no policy covers, and
	// SendToDLQIfExceeded one that is out of tries. Otherwise such a message is dropped.
	FallbackToDeadLetter bool
	SendToDLQIfExceeded  bool
}

// RedeliveryPolicy sets the tries for the destinations that a pattern covers.
type RedeliveryPolicy struct {
	// Destination is zero in the default policy.
	Destination message.Destination
	// MaxRedeliveries of -1 is no limit.
	MaxRedeliveries int
	InitialDelay    time.Duration
	Delay           time.Duration
	// MaxDelay of 0 is no limit.
	MaxDelay time.Duration
	// Multiplier above 1 gives exponential back-off. Jitter spreads each delay by that fraction.
	Multiplier float64
	Jitter     float64
}

// DiscardDLQPlugin drops dead letters, by the destination that they come from.
type DiscardDLQPlugin struct {
	All             bool
	TemporaryQueues bool
	TemporaryTopics bool
	// Only holds regular expressions that must match a whole destination name.
	Only []string
}

// DefaultOptions returns the settings of a broker with an empty config.
func DefaultOptions() Options {
	return Options{
		Name:          "localhost",
		Log:           hclog.NewNullLogger(),
		Persistent:    true,
		Limits:        Limits{Memory: 1 << 30, Store: 100 << 30, Temp: 50 << 30, Destinations: 1 << 30, Clients: 1 << 30},
		Scheduler:     true,
		MaxRepeat:     1000,
		Advisories:    true,
		VirtualTopics: []VirtualTopic{{Name: "VirtualTopic.>", Prefix: "Consumer.*."}},
		OfflinePeriod: 5 * time.Minute,
	}
}
