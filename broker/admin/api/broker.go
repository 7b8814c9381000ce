package api

import "time"

// Page is a part of a list. Total counts all that the request's filter lets through.
type Page[T any] struct {
	Total int `json:"total"`
	Items []T `json:"items"`
}

// Counts are the figures of a destination or a subscription, since the start of the term.
type Counts struct {
	// Size counts the messages that are not acknowledged, those InFlight too.
	Size     int64 `json:"size"`
	InFlight int64 `json:"inFlight"`
	Enqueued int64 `json:"enqueued"`
	// Dequeued counts all that have left, the Expired and the Discarded too.
	Dequeued  int64 `json:"dequeued"`
	Expired   int64 `json:"expired"`
	Discarded int64 `json:"discarded"`
}

// Destination is a queue or a topic.
type Destination struct {
	// Destination is the qualified name, such as queue://orders, by which requests refer to it.
	Destination string `json:"destination"`
	Name        string `json:"name"`
	Counts
	Consumers int  `json:"consumers"`
	Producers int  `json:"producers"`
	Paused    bool `json:"paused"`
}

// Connection is a client.
type Connection struct {
	ID        string    `json:"id"`
	ClientID  string    `json:"clientId"`
	User      string    `json:"user"`
	Protocol  string    `json:"protocol"`
	Connector string    `json:"connector"`
	Remote    string    `json:"remote"`
	Network   bool      `json:"network"`
	Since     time.Time `json:"since"`
	Producers int       `json:"producers"`
	Consumers int       `json:"consumers"`
	// Blocked says which limit holds its sends back, if one does.
	Blocked string `json:"blocked,omitempty"`
}

// Consumer is a client's subscription.
type Consumer struct {
	ID           string `json:"id"`
	Connection   string `json:"connection"`
	ClientID     string `json:"clientId"`
	Remote       string `json:"remote"`
	Destination  string `json:"destination"`
	Selector     string `json:"selector"`
	Subscription string `json:"subscription,omitempty"`
	Exclusive    bool   `json:"exclusive"`
	Browser      bool   `json:"browser"`
	Prefetch     int    `json:"prefetch"`
	InFlight     int    `json:"inFlight"`
	Dispatched   int64  `json:"dispatched"`
	Acknowledged int64  `json:"acknowledged"`
	// Pending counts the messages that wait for a non-durable topic consumer.
	Pending int64 `json:"pending"`
	// SlowSince is set for a slow consumer. Stalled says why it is not given what waits for it.
	SlowSince time.Time `json:"slowSince,omitzero"`
	Stalled   string    `json:"stalled,omitempty"`
}

// SubscriptionKey names a durable subscription, as in POST /api/subscriptions/delete.
type SubscriptionKey struct {
	ClientID string `json:"clientId"`
	Name     string `json:"name"`
}

// Subscription is a durable subscription.
type Subscription struct {
	SubscriptionKey
	Destination string `json:"destination"`
	Selector    string `json:"selector"`
	// Connection is that of its consumer. Without one it is offline.
	Connection   string    `json:"connection,omitempty"`
	OfflineSince time.Time `json:"offlineSince,omitzero"`
	Counts
}

// Job is a scheduled message.
type Job struct {
	ID           string    `json:"id"`
	Destination  string    `json:"destination"`
	Due          time.Time `json:"due"`
	PeriodMillis int64     `json:"periodMillis"`
	// Repeat is how many deliveries follow the next; -1 is no end.
	Repeat int    `json:"repeat"`
	Cron   string `json:"cron,omitempty"`
	// Message is missing if the user may not read the destination.
	Message *Message `json:"message,omitempty"`
}

// Bridge is a link to another broker.
type Bridge struct {
	Name      string `json:"name"`
	Remote    string `json:"remote"`
	Broker    string `json:"broker"`
	Duplex    bool   `json:"duplex"`
	Connected bool   `json:"connected"`
	// Error is why it is not connected, or what the far broker has refused.
	Error     string `json:"error,omitempty"`
	Forwarded int64  `json:"forwarded"`
	Received  int64  `json:"received"`
	// Stranded counts, by queue, the messages that have no consumer here and that the bridge may not carry.
	Stranded map[string]int64 `json:"stranded,omitempty"`
}

// Target is a request about one destination. A name with no scheme is a queue's.
type Target struct {
	Destination string `json:"destination"`
}

// Item is a request about one connection or scheduled message.
type Item struct {
	ID string `json:"id"`
}

// Result is the answer to a change. Count is the number of messages or other things changed.
type Result struct {
	Count int `json:"count"`
	// ID is that of a message which was sent.
	ID string `json:"id,omitempty"`
}
