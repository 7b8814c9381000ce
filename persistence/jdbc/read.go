package jdbc

import (
	"context"
	"fmt"
	"sort"
	"sync/atomic"

	"github.com/jackc/pgx/v5"

	"baton/lock/jdbc/postgres"
	"baton/persistence"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// errDamaged is wrapped by the error for a row that makes no sense.
var errDamaged = postgres.Refusal("the store cannot be read")

// reader is the part of a store that changes nothing.
type reader struct {
	*tables
	catalog
	// life ends with the store or its term, and breaks off whatever waits for the database.
	life context.Context
	end  context.CancelFunc
	// check tells whether what was read before it can be trusted.
	check    func() error
	sessions *postgres.Pool
	// snapshot is set if the store is open for reading only, and unindexed if Baton has never used it.
	snapshot, unindexed bool

	state *persistence.State
	size  atomic.Int64
	// committed is the highest ID given out by a committed transaction.
	committed atomic.Int64
}

// Recover implements persistence.Store.
func (r *reader) Recover() (*persistence.State, error) {
	state := r.state
	r.state = nil
	return state, nil
}

// Size implements persistence.Store. It is the sum of the stored messages.
func (r *reader) Size() int64 { return r.size.Load() }

// Read implements persistence.Store.
func (r *reader) Read(from persistence.Cursor, limit persistence.Limit) (page persistence.Page, err error) {
	err = r.sessions.Use(r.life, func(conn *pgx.Conn) (err error) {
		page, err = r.read(r.life, conn, from, limit)
		return err
	})
	if lost := r.check(); lost != nil {
		return persistence.Page{}, lost
	}
	return page, err
}

func (r *reader) read(ctx context.Context, conn *pgx.Conn, from persistence.Cursor, limit persistence.Limit) (persistence.Page, error) {
	b := r.find(from.Destination, from.Subscription)
	if b == nil {
		return persistence.Page{End: true}, nil
	}
	limit = persistence.Limit{Messages: max(limit.Messages, 1), Bytes: max(limit.Bytes, 0)}
	floor, committed := b.floor(from.Priority), r.committed.Load()
	query, args := r.pageQuery(b, max(int64(from.After), floor), from.Priority, limit.Messages)
	rows, _ := conn.Query(ctx, r.sql.of(query), append([]any{limit.Messages, limit.Bytes}, args...)...)
	page, room := persistence.Page{}, limit.Bytes
	var id, level int64
	var data []byte
	_, err := pgx.ForEachRow(rows, []any{&id, &level, &data}, func() error {
		if room -= len(data); data == nil {
			room = -1
			return nil
		}
		m, err := r.parse(id, b.Topic, data)
		page.Messages = append(page.Messages, persistence.Stored{Seq: persistence.Seq(id), Priority: int(level), Message: m})
		return err
	})
	if err != nil {
		return persistence.Page{}, fmt.Errorf("reading %v: %w", b.Topic, err)
	}
	page.End = room >= 0 && len(page.Messages) < limit.Messages
	if int64(from.After) <= floor {
		if len(page.Messages) > 0 {
			committed = int64(page.Messages[0].Seq) - 1
		}
		b.floors[1+from.Priority].Store(committed)
	}
	return page, nil
}

// pageQuery returns the statement for a page, and its arguments from the third on.
func (r *reader) pageQuery(b *backlog, after int64, priority, count int) (statement, []any) {
	switch {
	case b.sub == 0 && priority > 0 && !r.unindexed:
		return pageQueueByRank, []any{b.container, after, priority}
	case b.sub == 0:
		return pageQueue, []any{b.container, after, priority}
	case !r.snapshot && priority > 0:
		return pageSubscriptionByRank, []any{b.sub, after, priority}
	case !r.snapshot:
		return pageSubscription, []any{b.sub, after, priority}
	}
	var ids, levels []int64
	for i := sort.Search(len(b.listed), func(i int) bool { return b.listed[i].id > after }); i < len(b.listed) && len(ids) < count; i++ {
		if o := b.listed[i]; priority == persistence.AnyPriority || o.level == int64(priority) {
			ids, levels = append(ids, o.id), append(levels, o.level)
		}
	}
	return pageListed, []any{ids, levels}
}

// parse decodes the MSG column of a row in the destination d.
func (r *reader) parse(id int64, d message.Destination, data []byte) (*message.Message, error) {
	m, err := openwire.ParseMessageVersion(data, r.options.OpenWireVersion)
	if err != nil {
		return nil, fmt.Errorf("%w: the row of %s with ID %d is not a message of OpenWire version %d (%w); correct storeOpenWireVersion or delete the row",
			errDamaged, r.sql.expand("{messages}"), id, r.options.OpenWireVersion, err)
	}
	m.Destination = d // ActiveMQ may leave in a forwarded message the destination that it was sent to.
	return m, nil
}
