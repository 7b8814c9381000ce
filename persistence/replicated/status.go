package replicated

// Role is what a node does at present.
type Role string

// The roles.
const (
	Master Role = "master"
	Slave  Role = "slave"
)

// Status is a node's view of its group.
type Status struct {
	Role    Role   `json:"role"`
	Cluster string `json:"cluster"`
	Epoch   uint64 `json:"epoch"`
	Async   bool   `json:"async"`
	// InSync says whether this node may take over.
	InSync bool `json:"inSync"`
	// Waiting says what a slave waits for.
	Waiting string `json:"waiting,omitempty"`
	// Members lists, on the master, itself and every slave it has met. On a slave it lists the
	// in-sync members, and says nothing of connections or lag.
	Members []MemberStatus `json:"members"`
}

// MemberStatus describes one node of the group.
type MemberStatus struct {
	Name      string `json:"name"`
	Address   string `json:"address"` // for replication
	Master    bool   `json:"master"`
	InSync    bool   `json:"inSync"`
	Connected bool   `json:"connected"`
	// LagBytes counts what the master has written in its term and the slave has not acknowledged.
	LagBytes int64 `json:"lagBytes"`
	// LagMillis bounds the age of those bytes.
	LagMillis int64 `json:"lagMillis"`
}

// Status may be called at any time.
func (a *Adapter) Status() Status {
	status := (*a.status.Load())()
	status.Async = a.options.Async
	return status
}

// report sets where Status comes from.
func (a *Adapter) report(status func() Status) { a.status.Store(&status) }

// reportWaiting sets the status of a slave.
func (a *Adapter) reportWaiting(group record, id, reason string) {
	status := Status{Role: Slave, Cluster: group.Cluster, Epoch: group.Epoch, InSync: group.lists(id), Waiting: reason}
	for _, m := range group.InSync {
		status.Members = append(status.Members, MemberStatus{Name: m.Name, Address: m.Address, Master: m.ID == group.Master.ID, InSync: true})
	}
	a.report(func() Status { return status })
}

// Address returns the host:port that other nodes dial for replication.
func (a *Adapter) Address() string { return a.advertised }
