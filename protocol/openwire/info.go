package openwire

import "baton/protocol/message"

// ConnectionInfo logs a connection in.
type ConnectionInfo struct {
	Header
	ConnectionID          ConnectionID
	ClientID              string
	Password              string
	UserName              string
	BrokerPath            []string
	BrokerMasterConnector bool
	// Manageable says that the client obeys ConnectionControl and ConsumerControl.
	Manageable   bool
	ClientMaster bool
	// FaultTolerant says that the client reconnects, and then sends again what had no answer.
	FaultTolerant     bool
	FailoverReconnect bool
	ClientIP          string
}

func (*ConnectionInfo) code() byte { return typeConnectionInfo }

func (v *ConnectionInfo) fields(c *coder) {
	v.Header.fields(c)
	c.connectionID(&v.ConnectionID, cached)
	c.string(&v.ClientID)
	c.string(&v.Password)
	c.string(&v.UserName)
	c.brokerPath(&v.BrokerPath)
	c.bool(&v.BrokerMasterConnector)
	c.bool(&v.Manageable)
	c.bool(&v.ClientMaster)
	c.bool(&v.FaultTolerant)
	c.bool(&v.FailoverReconnect)
	if c.version >= 8 {
		c.string(&v.ClientIP)
	}
}

// SessionInfo opens a session.
type SessionInfo struct {
	Header
	SessionID SessionID
}

func (*SessionInfo) code() byte { return typeSessionInfo }

func (v *SessionInfo) fields(c *coder) {
	v.Header.fields(c)
	c.sessionID(&v.SessionID, cached)
}

// ConsumerInfo opens a consumer or a browser.
type ConsumerInfo struct {
	Header
	ConsumerID                 ConsumerID
	Browser                    bool
	Destination                message.Destination
	PrefetchSize               int32
	MaximumPendingMessageLimit int32
	DispatchAsync              bool
	Selector                   string
	ClientID                   string
	// SubscriptionName makes the subscription durable.
	SubscriptionName string
	NoLocal          bool
	Exclusive        bool
	Retroactive      bool
	Priority         int8
	BrokerPath       []string
	// AdditionalPredicate is nil or a *NetworkBridgeFilter.
	AdditionalPredicate  Command
	NetworkSubscription  bool
	OptimizedAcknowledge bool
	NoRangeAcks          bool
	NetworkConsumerPath  []ConsumerID
}

func (*ConsumerInfo) code() byte { return typeConsumerInfo }

func (v *ConsumerInfo) fields(c *coder) {
	v.Header.fields(c)
	c.consumerID(&v.ConsumerID, cached)
	c.bool(&v.Browser)
	c.destination(&v.Destination, cached)
	c.int32(&v.PrefetchSize)
	c.int32(&v.MaximumPendingMessageLimit)
	c.bool(&v.DispatchAsync)
	c.string(&v.Selector)
	if c.version >= 10 {
		c.string(&v.ClientID)
	}
	c.string(&v.SubscriptionName)
	c.bool(&v.NoLocal)
	c.bool(&v.Exclusive)
	c.bool(&v.Retroactive)
	c.int8(&v.Priority)
	c.brokerPath(&v.BrokerPath)
	c.command(&v.AdditionalPredicate)
	c.bool(&v.NetworkSubscription)
	c.bool(&v.OptimizedAcknowledge)
	c.bool(&v.NoRangeAcks)
	array(c, &v.NetworkConsumerPath, func(c *coder, id *ConsumerID) { c.consumerID(id, nested) })
}

// ProducerInfo opens a producer. Its destination is zero if it names one in each message.
type ProducerInfo struct {
	Header
	ProducerID    message.ProducerID
	Destination   message.Destination
	BrokerPath    []string
	DispatchAsync bool
	// WindowSize, if not zero, is how many bytes the producer sends before it waits for a ProducerAck.
	WindowSize int32
}

func (*ProducerInfo) code() byte { return typeProducerInfo }

func (v *ProducerInfo) fields(c *coder) {
	v.Header.fields(c)
	c.producerID(&v.ProducerID, cached)
	c.destination(&v.Destination, cached)
	c.brokerPath(&v.BrokerPath)
	c.bool(&v.DispatchAsync)
	c.int32(&v.WindowSize)
}

// The values of DestinationInfo.OperationType.
const (
	AddDestination    = 0
	RemoveDestination = 1
)

// DestinationInfo adds or removes a destination.
type DestinationInfo struct {
	Header
	ConnectionID  ConnectionID
	Destination   message.Destination
	OperationType byte
	Timeout       int64
	BrokerPath    []string
}

func (*DestinationInfo) code() byte { return typeDestinationInfo }

func (v *DestinationInfo) fields(c *coder) {
	v.Header.fields(c)
	c.connectionID(&v.ConnectionID, cached)
	c.destination(&v.Destination, cached)
	c.byte(&v.OperationType)
	c.int64(&v.Timeout)
	c.brokerPath(&v.BrokerPath)
}

// RemoveInfo closes a connection, session, consumer or producer, with all that it owns.
type RemoveInfo struct {
	Header
	// ObjectID is a ConnectionID, SessionID, ConsumerID or message.ProducerID.
	ObjectID any
	// LastDeliveredSequenceID is the broker sequence of the last message that the application saw:
	// -1 if it saw none, -2 if the client cannot tell.
	LastDeliveredSequenceID int64
}

func (*RemoveInfo) code() byte { return typeRemoveInfo }

func (v *RemoveInfo) fields(c *coder) {
	v.Header.fields(c)
	c.objectID(&v.ObjectID)
	c.int64(&v.LastDeliveredSequenceID)
}

// RemoveSubscriptionInfo deletes a durable subscription.
type RemoveSubscriptionInfo struct {
	Header
	ConnectionID     ConnectionID
	SubscriptionName string
	ClientID         string
}

func (*RemoveSubscriptionInfo) code() byte { return typeRemoveSubscriptionInfo }

func (v *RemoveSubscriptionInfo) fields(c *coder) {
	v.Header.fields(c)
	c.connectionID(&v.ConnectionID, cached)
	c.string(&v.SubscriptionName)
	c.string(&v.ClientID)
}

// SubscriptionInfo is a durable subscription as ActiveMQ's stores keep it.
type SubscriptionInfo struct {
	ClientID string
	// Destination is one topic; SubscribedDestination is what the client named, perhaps a pattern.
	Destination           message.Destination
	Selector              string
	SubscriptionName      string
	SubscribedDestination message.Destination
	NoLocal               bool
}

func (*SubscriptionInfo) code() byte { return typeSubscriptionInfo }

func (v *SubscriptionInfo) fields(c *coder) {
	c.string(&v.ClientID)
	c.destination(&v.Destination, cached)
	c.string(&v.Selector)
	c.string(&v.SubscriptionName)
	c.destination(&v.SubscribedDestination, nested)
	if c.version >= 11 {
		c.bool(&v.NoLocal)
	}
}

// The values of TransactionInfo.Type.
const (
	Begin = iota
	Prepare
	CommitOnePhase
	CommitTwoPhase
	Rollback
	Recover
	Forget
	End
)

// TransactionInfo is a step in a local or XA transaction.
type TransactionInfo struct {
	Header
	ConnectionID  ConnectionID
	TransactionID message.TransactionID
	Type          byte
}

func (*TransactionInfo) code() byte { return typeTransactionInfo }

func (v *TransactionInfo) fields(c *coder) {
	v.Header.fields(c)
	c.connectionID(&v.ConnectionID, cached)
	c.transactionID(&v.TransactionID, cached)
	c.byte(&v.Type)
}
