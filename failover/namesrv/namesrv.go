// Package namesrv is a name server, which tells clients what groups a cluster has and where their
// masters are, and the two ways to talk to it: a node's registration and a client's look-up.
//
// A name server keeps nothing on disk and never talks to another. Each node registers with all of
// them, so a new one knows everything as soon as the nodes have reached it. It elects nobody: it
// only repeats what the groups' own locks have decided.
package namesrv

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// DefaultPort is the port of an address that names none.
	DefaultPort = "9876"
	// DefaultCluster is the cluster of a node that names none.
	DefaultCluster = "default"

	// Interval is the longest time between two registrations of a node.
	Interval = 10 * time.Second
	// Expiry is how long a silent node stays registered, and a group without nodes stays known.
	Expiry = 2 * time.Minute

	maxName = 255
)

// Node is one broker process.
type Node struct {
	// ID is 0 for the master. The name server numbers the others from 1.
	ID   int    `json:"id"`
	Name string `json:"name"`
	// Epoch is that of the node's latest term as master.
	Epoch uint64 `json:"epoch"`
	// Stale marks a node that claims to be the master, although another has the better claim.
	Stale bool `json:"stale,omitzero"`
	// OpenWire and STOMP are URIs for clients; Replication is where its slaves connect.
	OpenWire    []string `json:"openwire"`
	STOMP       []string `json:"stomp"`
	Replication string   `json:"replication,omitzero"`
}

// Group is a master and its slaves.
type Group struct {
	Cluster string `json:"cluster"`
	Name    string `json:"name"`
	// Epoch is that of the newest master, or 0 if the name server has seen none.
	Epoch uint64 `json:"epoch"`
	// ReadOnly asks clients to consume from the group, and to send elsewhere.
	ReadOnly bool `json:"readOnly"`
	// Decided orders the operator's decisions about ReadOnly; it is 0 if there has been none.
	Decided int64 `json:"decided,omitzero"`
	// Nodes starts with the master, if there is one.
	Nodes []Node `json:"nodes"`
}

// HasMaster reports whether Nodes starts with a master.
func (g Group) HasMaster() bool { return len(g.Nodes) > 0 && g.Nodes[0].ID == 0 }

// Cluster is the groups that share a load.
type Cluster struct {
	Name   string  `json:"name"`
	Groups []Group `json:"groups"`
}

// Destination is a queue or topic as one master has it.
type Destination struct {
	// Name is queue://NAME or topic://NAME.
	Name string `json:"name"`
	Use
}

// Use is who reads and writes a destination, and who may.
type Use struct {
	// Readers counts consumers, and Writers the producers that OpenWire clients have declared.
	Readers int32 `json:"readers"`
	Writers int32 `json:"writers"`
	// Permission is "rw", less the r if the destination is paused, and the w if its group is read-only.
	Permission string `json:"permission"`
}

// Route is one group that has a destination.
type Route struct {
	Group Group `json:"group"`
	Use
}

// mode is an operator's decision about a group. Nodes carry the latest from one name server to the
// others, and to one that has restarted.
type mode struct {
	ReadOnly bool `json:"readOnly"`
	// Decided is in epoch microseconds, and higher than that of the decision that it replaced.
	Decided int64 `json:"decided"`
}

// Registration is what a node says about itself.
type Registration struct {
	Cluster string `json:"cluster"`
	Group   string `json:"group"`
	Master  bool   `json:"master"`
	Node    Node   `json:"node"`
	// Destinations are a master's. On the wire they are absent while DataVersion stays the same.
	Destinations []Destination `json:"destinations,omitzero"`
}

// report is a message from a node. A connection carries those of one node.
type report struct {
	Registration
	// Instance is unique to the process, so that a new connection replaces its old one.
	Instance    string `json:"instance"`
	DataVersion uint64 `json:"dataVersion"`
	Mode        mode   `json:"mode"`
}

// notice is a message to a node: the answer to a report, or news of its group.
type notice struct {
	Mode mode `json:"mode"`
	// Rival names the master that has the better claim, if the node is stale.
	Rival string `json:"rival,omitzero"`
	// Error is why the name server is about to close the connection.
	Error string `json:"error,omitzero"`
}

// CheckName refuses what cannot name a cluster or a group.
func CheckName(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > maxName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%.60q cannot name a cluster or group: use 1 to %d bytes of printable text", name, maxName)
	}
	return nil
}

func (r *report) check() error {
	if err := errors.Join(CheckName(r.Cluster), CheckName(r.Group)); err != nil {
		return err
	}
	uris := slices.Concat(r.Node.OpenWire, r.Node.STOMP)
	if r.Instance == "" || len(r.Instance)+len(r.Node.Name)+len(r.Node.Replication) > 4*maxName || len(uris) > 64 {
		return errors.New("the node has no instance, too long a name or too many addresses")
	}
	for _, uri := range uris {
		// Anything more could add a broker, or an option, to the list that a Java client is given.
		u, err := url.Parse(uri)
		if err != nil || u.Port() == "" || u.Hostname() == "" || uri != u.Scheme+"://"+u.Host || len(uri) > 2*maxName || strings.ContainsAny(uri, ",()") {
			return fmt.Errorf("the address %.100q is not SCHEME://HOST:PORT", uri)
		}
	}
	return nil
}
