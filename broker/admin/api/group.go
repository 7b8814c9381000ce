// Package api holds the types of a node's JSON API, and a client for it. docs/api.md lists the requests.
package api

import "time"

// The roles of a node.
const (
	Master = "master"
	Slave  = "slave"
)

// Status is the answer to GET /api/status.
type Status struct {
	Member
	Version string `json:"version"`
	// Store and Lock say where the messages are and what elects the master. A memory store has no lock.
	Store string `json:"store"`
	Lock  string `json:"lock,omitempty"`
	// User is who asked, if there are logins, and MayChange whether they have the admin role.
	User      string `json:"user,omitempty"`
	MayChange bool   `json:"mayChange"`

	// Members lists the live Baton nodes of the group, this one first.
	Members []Member `json:"members"`
	// Terms lists the latest terms that any of them knows of, the newest first.
	Terms       []Term       `json:"terms"`
	Replication *Replication `json:"replication,omitempty"`
	// Problems says what needs an operator's attention.
	Problems []string `json:"problems"`
	// Totals is set on a master.
	Totals *Totals `json:"totals,omitempty"`
}

// Member is a node of the group.
type Member struct {
	// ID is new in each process.
	ID   string `json:"id"`
	Name string `json:"name"`
	Host string `json:"host"`
	// URL is that of its HTTP interface, unless that is off.
	URL  string `json:"url,omitempty"`
	Role string `json:"role"`
	// Epoch is that of its latest term or, with a replicated store, of the term that it follows.
	Epoch uint64 `json:"epoch"`
	// Since is when it took its role.
	Since time.Time `json:"since"`
	// Ready is set for a slave that could take over now. Waiting may say what a slave waits for.
	Ready   bool   `json:"ready"`
	Waiting string `json:"waiting,omitempty"`
}

// String names the node for a person.
func (m Member) String() string {
	if m.URL != "" {
		return m.Name + " at " + m.URL
	}
	return m.Name + " on " + m.Host
}

// Term is one node's time as master.
type Term struct {
	Epoch  uint64    `json:"epoch"`
	Master string    `json:"master"`
	Began  time.Time `json:"began"`
	// Ended and Cause are missing while the term lasts, and if its master died.
	Ended time.Time `json:"ended,omitzero"`
	Cause string    `json:"cause,omitempty"`
}

// Replication is a node's view of its replicated store.
type Replication struct {
	Cluster string `json:"cluster"`
	Epoch   uint64 `json:"epoch"`
	Async   bool   `json:"async"`
	// InSync says whether this node holds every confirmed message.
	InSync  bool   `json:"inSync"`
	Waiting string `json:"waiting,omitempty"`
	// Members has connections and lag only on the master.
	Members []Replica `json:"members"`
}

// Replica is one node's copy of a replicated store.
type Replica struct {
	Name      string `json:"name"`
	Address   string `json:"address"`
	Master    bool   `json:"master"`
	InSync    bool   `json:"inSync"`
	Connected bool   `json:"connected"`
	LagBytes  int64  `json:"lagBytes"`
	LagMillis int64  `json:"lagMillis"`
}

// Totals sums up a master. Its counts start with the term, and leave advisories out.
type Totals struct {
	Queues      int   `json:"queues"`
	Topics      int   `json:"topics"`
	Connections int   `json:"connections"`
	Consumers   int   `json:"consumers"`
	Producers   int   `json:"producers"`
	Scheduled   int   `json:"scheduled"`
	Messages    int64 `json:"messages"`
	Enqueued    int64 `json:"enqueued"`
	Dequeued    int64 `json:"dequeued"`
	// Blocked counts the connections whose sends a limit holds back, and Slow the slow consumers.
	Blocked int `json:"blocked"`
	Slow    int `json:"slow"`

	Memory Usage `json:"memory"`
	Store  Usage `json:"store"`
	Temp   Usage `json:"temp"`
	// Syncs counts the changes that were waited for, and SyncSeconds sums the waits.
	Syncs       uint64  `json:"syncs"`
	SyncSeconds float64 `json:"syncSeconds"`
}

// Usage is the use of a limit, in bytes. A Limit of 0 is none.
type Usage struct {
	Used  int64 `json:"used"`
	Limit int64 `json:"limit"`
}

// Ratio is the share of the limit that is used, or 0 without one.
func (u Usage) Ratio() float64 {
	if u.Limit <= 0 {
		return 0
	}
	return float64(u.Used) / float64(u.Limit)
}

// Handover is the request POST /api/handover.
type Handover struct {
	// Force steps down although no slave is known to be ready, as when the slave is ActiveMQ.
	Force bool `json:"force,omitzero"`
}

// HandedOver is the answer to a Handover.
type HandedOver struct {
	// Master is missing if no Baton node was seen to take over in time.
	Master *Member `json:"master,omitempty"`
	// Millis is the time from stepping down until the new master was seen to serve.
	Millis int64 `json:"millis"`
}
