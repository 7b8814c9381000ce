package openwire

// BrokerInfo introduces a broker to a client, or to another broker.
type BrokerInfo struct {
	Header
	BrokerID                   BrokerID
	BrokerURL                  string
	PeerBrokerInfos            []*BrokerInfo
	BrokerName                 string
	SlaveBroker                bool
	MasterBroker               bool
	FaultTolerantConfiguration bool
	// DuplexConnection asks the receiver to bridge back over the same connection, as NetworkProperties says.
	DuplexConnection  bool
	NetworkConnection bool
	ConnectionID      int64
	BrokerUploadURL   string
	NetworkProperties string
}

func (*BrokerInfo) code() byte { return typeBrokerInfo }

func (v *BrokerInfo) fields(c *coder) {
	v.Header.fields(c)
	c.brokerID(&v.BrokerID, cached)
	c.string(&v.BrokerURL)
	array(c, &v.PeerBrokerInfos, commandOf)
	c.string(&v.BrokerName)
	c.bool(&v.SlaveBroker)
	c.bool(&v.MasterBroker)
	c.bool(&v.FaultTolerantConfiguration)
	c.bool(&v.DuplexConnection)
	c.bool(&v.NetworkConnection)
	c.int64(&v.ConnectionID)
	c.string(&v.BrokerUploadURL)
	c.string(&v.NetworkProperties)
}

// BrokerSubscriptionInfo lists a broker's durable subscriptions for a bridge. It came with version 12.
type BrokerSubscriptionInfo struct {
	Header
	BrokerID          BrokerID
	BrokerName        string
	SubscriptionInfos []*ConsumerInfo
}

func (*BrokerSubscriptionInfo) code() byte { return typeBrokerSubscriptionInfo }

func (v *BrokerSubscriptionInfo) fields(c *coder) {
	v.Header.fields(c)
	c.brokerID(&v.BrokerID, nested)
	c.string(&v.BrokerName)
	array(c, &v.SubscriptionInfos, commandOf)
}

// NetworkBridgeFilter keeps a bridge's consumer from getting what has been to its broker already,
// or has made too many hops. A TTL of -1 is no limit.
type NetworkBridgeFilter struct {
	NetworkBrokerID BrokerID
	MessageTTL      int32
	ConsumerTTL     int32
}

func (*NetworkBridgeFilter) code() byte { return typeNetworkBridgeFilter }

func (v *NetworkBridgeFilter) fields(c *coder) {
	if c.version < 10 { // one TTL stood for both
		if c.int32(&v.MessageTTL); c.reading {
			v.ConsumerTTL = v.MessageTTL
		}
	}
	c.brokerID(&v.NetworkBrokerID, cached)
	if c.version >= 10 {
		c.int32(&v.MessageTTL)
		c.int32(&v.ConsumerTTL)
	}
}
