package broker

import (
	"sync/atomic"

	"github.com/dustin/go-humanize"
)

// budget is memory that clients share for what cannot be paged to disk. Past its limit there is a
// reserve for those who have little, so that a client which takes all it can get refuses only itself.
type budget struct {
	limit int64
	used  atomic.Int64
	// kind and text make the refusal; the text has a verb for the limit.
	kind error
	text string
}

// The reserve is a quarter of the limit, and little is a 256th of it, or leastShare if that is more.
const (
	reserveDivisor = 4
	shareDivisor   = 256
	leastShare     = 64 << 10
)

// account is one client's part of a budget. It lasts as long as anything is charged to it.
type account struct {
	budget *budget
	used   atomic.Int64
}

// admits reports whether the account may grow by size.
func (a *account) admits(size int64) bool {
	b := a.budget
	over := b.used.Load() + size - b.limit
	return over <= 0 || over <= b.limit/reserveDivisor && a.used.Load()+size <= max(b.limit/shareDivisor, leastShare)
}

func (a *account) check(size int64) error {
	if a.admits(size) {
		return nil
	}
	return a.refusal()
}

func (a *account) refusal() error {
	return refuse(a.budget.kind, a.budget.text, humanize.IBytes(uint64(a.budget.limit)))
}

// add charges the account, or with a negative size refunds it, whatever the limit.
func (a *account) add(size int64) {
	a.used.Add(size)
	a.budget.used.Add(size)
}

// budgets are those of a broker.
type budgets struct {
	destinations, clients, transactions budget
	// own has the destinations that no client of this term has made.
	own account
}

// accounts are those of a connection.
type accounts struct {
	// creations outlive the connection, holdings end with it, and uncommitted are its transactions' sends.
	creations, holdings, uncommitted account
}

func (b *budgets) init(limits *Limits) {
	b.destinations = budget{limit: limits.Destinations, kind: ErrLimit,
		text: "destinations, durable subscriptions and retained messages take the destinationUsage limit of %s; remove some, or raise it"}
	b.clients = budget{limit: limits.Clients, kind: ErrLimit,
		text: "consumers, producers, transactions and temporary destinations take the clientUsage limit of %s; close some, or raise it"}
	b.transactions = budget{limit: limits.Memory, kind: ErrNoSpace,
		text: "open transactions hold as much as the memoryUsage limit of %s; commit more often, or raise it"}
	b.own.budget = &b.destinations
}

func (b *budgets) open() *accounts {
	return &accounts{account{budget: &b.destinations}, account{budget: &b.clients}, account{budget: &b.transactions}}
}
