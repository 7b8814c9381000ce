package openwire

import "baton/protocol/message"

// KeepAliveInfo shows that an idle connection is alive.
type KeepAliveInfo struct{ Header }

func (*KeepAliveInfo) code() byte { return typeKeepAliveInfo }

// ShutdownInfo announces that the socket is about to close.
type ShutdownInfo struct{ Header }

func (*ShutdownInfo) code() byte { return typeShutdownInfo }

// FlushCommand asks for nothing but its response.
type FlushCommand struct{ Header }

func (*FlushCommand) code() byte { return typeFlushCommand }

// ControlCommand is an order in words, which ActiveMQ no longer obeys.
type ControlCommand struct {
	Header
	Command string
}

func (*ControlCommand) code() byte { return typeControlCommand }

func (v *ControlCommand) fields(c *coder) {
	v.Header.fields(c)
	c.string(&v.Command)
}

// ConnectionControl steers a client's failover transport.
type ConnectionControl struct {
	Header
	Close         bool
	Exit          bool
	FaultTolerant bool
	Resume        bool
	Suspend       bool
	// ConnectedBrokers is a comma-separated list of URIs for the client to add to its own.
	ConnectedBrokers    string
	ReconnectTo         string
	RebalanceConnection bool
	Token               []byte
}

func (*ConnectionControl) code() byte { return typeConnectionControl }

func (v *ConnectionControl) fields(c *coder) {
	v.Header.fields(c)
	c.bool(&v.Close)
	c.bool(&v.Exit)
	c.bool(&v.FaultTolerant)
	c.bool(&v.Resume)
	c.bool(&v.Suspend)
	c.string(&v.ConnectedBrokers)
	c.string(&v.ReconnectTo)
	c.bool(&v.RebalanceConnection)
	if c.version >= 8 {
		c.block(&v.Token)
	}
}

// ConsumerControl changes a consumer's prefetch, or tells a client to close the consumer.
type ConsumerControl struct {
	Header
	Destination message.Destination
	Close       bool
	ConsumerID  ConsumerID
	Prefetch    int32
	Flush       bool
	Start       bool
	Stop        bool
}

func (*ConsumerControl) code() byte { return typeConsumerControl }

func (v *ConsumerControl) fields(c *coder) {
	v.Header.fields(c)
	c.destination(&v.Destination, nested)
	c.bool(&v.Close)
	c.consumerID(&v.ConsumerID, nested)
	c.int32(&v.Prefetch)
	c.bool(&v.Flush)
	c.bool(&v.Start)
	c.bool(&v.Stop)
}
