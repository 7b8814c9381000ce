// Package drill starts a throw-away group of Baton processes, keeps numbered messages flowing
// through it, inflicts faults, and checks the whole history of what clients saw.
//
// Everything that a drill touches is its own: directories, ports, PostgreSQL and ZooKeeper.
package drill

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// The stores.
const (
	KahaDB     = "kahadb"
	JDBC       = "jdbc"
	Replicated = "replicated"
	Async      = "async" // replicated, with sync="async"
)

// The lockers.
const (
	File      = "file"
	Row       = "row"
	Lease     = "lease"
	ZooKeeper = "zookeeper"
)

// Pairing is a store and the locker that elects its master.
type Pairing struct {
	Store  string `json:"store" default:"kahadb" enum:"kahadb,jdbc,replicated,async" help:"The store: ${enum} (replicated asynchronously)."`
	Locker string `json:"locker" default:"" enum:",file,row,lease,zookeeper" help:"The locker: file, row, lease or zookeeper. The default is the store's usual one." placeholder:"LOCKER"`
}

// Pairings lists all that Baton supports. A store's first locker is its usual one.
var Pairings = []Pairing{
	{KahaDB, File}, {KahaDB, Row}, {KahaDB, Lease}, {KahaDB, ZooKeeper},
	{JDBC, Row}, {JDBC, Lease}, {JDBC, ZooKeeper}, {JDBC, File},
	{Replicated, ZooKeeper}, {Replicated, Lease},
	{Async, ZooKeeper}, {Async, Lease},
}

func (p Pairing) replicates() bool    { return p.Store == Replicated || p.Store == Async }
func (p Pairing) locksFile() bool     { return p.Store == KahaDB || p.Locker == File }
func (p Pairing) usesDatabase() bool  { return p.Store == JDBC || p.Locker == Row || p.Locker == Lease }
func (p Pairing) usesZooKeeper() bool { return p.Locker == ZooKeeper }

var descriptions = map[string]string{
	KahaDB: "shared KahaDB files", JDBC: "PostgreSQL store", Replicated: "replicated KahaDB", Async: "asynchronously replicated KahaDB",
	File: "file lock", Row: "PostgreSQL row lock", Lease: "PostgreSQL lease", ZooKeeper: "ZooKeeper",
}

func (p Pairing) String() string { return descriptions[p.Store] + ", " + descriptions[p.Locker] }

const maxNodes = 26 // they are named by letters

// Options describe a drill. The tags make them the flags of `baton drill`.
type Options struct {
	// Program is the baton executable, and Progress gets the timeline as it unfolds.
	Program  string    `kong:"-" json:"-"`
	Progress io.Writer `kong:"-" json:"-"`

	Pairing     `embed:""`
	Faults      []string      `json:"faults" name:"fault" default:"kill,stop" help:"The faults to inflict in turn: all that apply, or some of kill, stop, freeze, kill-all, cut-clients, cut-database, cut-zookeeper, cut-replication, cut-master, cut-slave, restart-database, restart-zookeeper, expire-zookeeper, wipe."`
	Rounds      int           `json:"rounds" default:"3" help:"How many times to inflict each fault."`
	Soak        time.Duration `json:"soak_ns,omitempty" help:"In place of --rounds, inflict the faults at random for this long, under mixed traffic, and check that memory, goroutines, descriptors and disk level off." placeholder:"DURATION"`
	Nodes       int           `json:"nodes" help:"Size of the group. The default is 2, or 3 with replication." placeholder:"N"`
	Rate        int           `json:"rate" default:"5000" help:"Messages to send each second."`
	Interval    time.Duration `json:"interval_ns" default:"500ms" help:"About how long the healthy group runs before each fault."`
	LockTimeout time.Duration `json:"lock_timeout_ns" default:"4s" help:"Length of a lease or a ZooKeeper session."`
	Resolution  time.Duration `json:"resolution_ns" default:"10ms" help:"How closely to measure an outage. A finer one takes more processor time."`
	Patience    time.Duration `json:"-" default:"60s" help:"Fail if the group takes longer than this, beyond the lock timeout, to recover."`

	StoreAttributes  map[string]string `json:"store_attributes,omitempty" name:"store-attribute" help:"Set an attribute of the store's element, as in activemq.xml." placeholder:"NAME=VALUE"`
	LockerAttributes map[string]string `json:"locker_attributes,omitempty" name:"locker-attribute" help:"Set an attribute of the locker's element." placeholder:"NAME=VALUE"`
	Directory        string            `json:"-" type:"existingdir" help:"Put the nodes' files beneath this directory, such as a mount that you want to try." placeholder:"DIR"`
}

// complete fills in the defaults that depend on the store, and checks the result.
func (o *Options) complete() error {
	var lockers []string
	for _, p := range Pairings {
		if p.Store == o.Store {
			lockers = append(lockers, p.Locker)
		}
	}
	if len(lockers) == 0 {
		return fmt.Errorf("there is no store %q", o.Store)
	}
	if o.Locker = cmp.Or(o.Locker, lockers[0]); !slices.Contains(lockers, o.Locker) {
		return fmt.Errorf("the %s locker cannot elect for the %s store; choose from %s", o.Locker, o.Store, strings.Join(lockers, ", "))
	}
	if o.replicates() {
		o.Nodes = cmp.Or(o.Nodes, 3)
	}
	if o.Nodes = cmp.Or(o.Nodes, 2); o.Nodes < 2 || o.Nodes > maxNodes {
		return fmt.Errorf("--nodes must be from 2 to %d", maxNodes)
	}
	if o.Rounds < 1 || o.Rate < 1 || o.Interval <= 0 || o.Patience <= 0 || o.LockTimeout < 100*time.Millisecond {
		return errors.New("--rounds, --rate, --interval and --patience must be above 0, and --lock-timeout at least 100ms")
	}
	if o.Soak < 0 || o.Resolution < 0 {
		return errors.New("--soak and --resolution must not be negative")
	}
	applicable := o.Pairing.Faults()
	if slices.Contains(o.Faults, "all") {
		o.Faults = applicable
	}
	for _, name := range o.Faults {
		if !slices.Contains(applicable, name) {
			return fmt.Errorf("the fault %q does not apply to %s; choose from %s", name, o.Pairing, strings.Join(applicable, ", "))
		}
	}
	if len(o.Faults) == 0 {
		return errors.New("--fault names no fault")
	}
	return errors.Join(checkTuning(o.StoreAttributes), checkTuning(o.LockerAttributes))
}
