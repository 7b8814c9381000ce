package drill

import (
	"encoding/xml"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"baton/internal/peer"
)

// element is a part of the activemq.xml that a drill writes for each node.
type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Children   []element
}

type attributes = map[string]string

func newElement(name string, values attributes, children ...element) element {
	e := element{XMLName: xml.Name{Local: name}, Children: children}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		e.Attributes = append(e.Attributes, xml.Attr{Name: xml.Name{Local: name}, Value: values[name]})
	}
	return e
}

// storeElements and lockerElements name the element of activemq.xml for each store and locker.
var (
	storeElements  = map[string]string{KahaDB: "kahaDB", JDBC: "jdbcPersistenceAdapter", Replicated: "replicatedKahaDB", Async: "replicatedKahaDB"}
	lockerElements = map[string]string{File: "shared-file-locker", Row: "database-locker", Lease: "lease-database-locker", ZooKeeper: "zookeeper-locker"}
)

// overlay returns own, changed by the attributes that the user gave.
func overlay(own, given attributes) attributes {
	maps.Copy(own, given)
	return own
}

func (g *group) config(n *node) ([]byte, error) {
	var beans []element
	if g.usesDatabase() {
		beans = append(beans, newElement("bean", attributes{"id": "database", "class": "org.apache.commons.dbcp2.BasicDataSource"},
			newElement("property", attributes{"name": "url", "value": "jdbc:postgresql://" + n.toDatabase.Address() + "/postgres"}),
			newElement("property", attributes{"name": "username", "value": peer.PostgresUser})))
	}
	store := newElement(storeElements[g.Store], overlay(g.storeAttributes(n), g.StoreAttributes),
		newElement("locker", nil, newElement(lockerElements[g.Locker], overlay(g.lockerAttributes(n), g.LockerAttributes))))
	broker := newElement("broker", attributes{"xmlns": "http://activemq.apache.org/schema/core", "brokerName": n.name, "dataDirectory": n.directory},
		newElement("persistenceAdapter", nil, store),
		newElement("transportConnectors", nil, newElement("transportConnector", attributes{"name": "stomp", "uri": "stomp://" + n.stomp})))
	return xml.MarshalIndent(newElement("beans", attributes{"xmlns": "http://www.springframework.org/schema/beans"}, append(beans, broker)...), "", "  ")
}

// shared returns the directory that all nodes see.
func (g *group) shared() string { return filepath.Join(g.directory, "shared") }

func (g *group) storeAttributes(n *node) attributes {
	switch g.Store {
	case KahaDB:
		return attributes{"directory": g.shared()}
	case JDBC:
		return attributes{"dataSource": "#database"}
	}
	return attributes{
		"directory": filepath.Join(n.directory, "kahadb"), "bind": "tcp://" + n.replication, "advertise": n.fromSlaves.Address(),
		"securityToken": g.secret, "sync": map[string]string{Replicated: "sync", Async: "async"}[g.Store],
		"replicaTimeout": strconv.FormatInt(g.LockTimeout.Milliseconds()/2, 10),
	}
}

func (g *group) lockerAttributes(n *node) attributes {
	timeout := strconv.FormatInt(g.LockTimeout.Milliseconds(), 10)
	switch g.Locker {
	case Row:
		return attributes{"dataSource": "#database"}
	case Lease:
		return attributes{"dataSource": "#database", "lockAcquireSleepInterval": timeout}
	case ZooKeeper:
		return attributes{"zkAddress": n.zooKeeperAddress(), "zkPath": "/baton/drill", "zkSessionTimeout": timeout}
	}
	return attributes{"directory": g.shared()}
}
