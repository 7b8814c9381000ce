package jdbc

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"baton/internal/testenv"
	"baton/persistence"
	"baton/persistence/storetest"
	"baton/protocol/message"
	"baton/protocol/openwire"
)

// These tests play ActiveMQ's part in SQL. test/postgres has the real one take turns.

var (
	prices     = storetest.Topic
	all, other = storetest.Keys[0], storetest.Keys[1]
	xid        = message.TransactionID{XA: true, Format: 7, Global: string(make([]byte, 64)), Branch: "branch"}
)

const marks = "SELECT string_agg(LAST_ACKED_ID::text, ' ' ORDER BY SUB_NAME DESC, PRIORITY) FROM ACTIVEMQ_ACKS WHERE PRIORITY < 10"

// publish stores a message as ActiveMQ would. Even numbers are red.
func (s *site) publish(id int64, d message.Destination, number int64) {
	m := storetest.Message(d, number)
	m.Properties = m.Properties.With("red", number%2 == 0)
	s.exec("INSERT INTO ACTIVEMQ_MSGS VALUES ($1, $2, $3, $4, 0, $5, 0, NULL)", id, d.String(), m.ID.Producer.String(), number, openwire.AppendMessage(nil, m))
}

func (s *site) subscribe(key persistence.SubscriptionKey, selector string, mark int64) {
	s.exec("DELETE FROM ACTIVEMQ_ACKS WHERE SUB_NAME = $1", key.Name)
	s.exec("INSERT INTO ACTIVEMQ_ACKS VALUES ($1, $1, $2, $3, nullif($4, ''), $5, 0, NULL)", prices.String(), key.ClientID, key.Name, selector, mark)
}

// term applies batches in a term of their own.
func (s *site) term(batches ...*persistence.Batch) {
	s.Helper()
	store := s.open()
	storetest.Apply(s, store, batches...)
	must(s, store.Close())
}

// inspect checks a snapshot, the term that follows, and the one after that.
func (s *site) inspect(check func(persistence.Store)) {
	for _, open := range []func() persistence.Store{s.openReadOnly, s.open, s.open} {
		store := open()
		check(store)
		must(s, store.Close())
	}
}

// withSubscriptions returns a store in which both subscriptions are owed the messages 1 to 4.
func withSubscriptions(t *testing.T) (*site, []persistence.Add) {
	t.Parallel()
	s, adds := newSite(t, testenv.Database(t)), storetest.Adds(prices, 1, 4, all, other)
	s.term(storetest.Subscribe(prices, all, other), adds)
	return s, adds.Adds
}

func TestMarkNeverPassesAnUnacknowledgedMessage(t *testing.T) {
	s, adds := withSubscriptions(t)
	s.term(storetest.Acks(all, adds[2]), storetest.Acks(other, adds[0], adds[2]))
	s.expect("0 1", marks)
	s.expect("{1,2,4}", "SELECT array_agg(ID ORDER BY ID) FROM ACTIVEMQ_MSGS")
	s.term(storetest.Acks(all, adds...), storetest.Acks(other, adds[1]))
	s.expect("4 3", marks)
	s.expect("{4}", "SELECT array_agg(ID ORDER BY ID) FROM ACTIVEMQ_MSGS")
}

func TestActiveMQsAcknowledgementsAndMessagesCount(t *testing.T) {
	s, adds := withSubscriptions(t)
	s.term(storetest.Acks(all, adds[2]))
	s.exec("UPDATE ACTIVEMQ_ACKS SET LAST_ACKED_ID = 1")
	s.publish(5, prices, 5)
	s.publish(6, storetest.Queue, 6)
	s.inspect(func(store persistence.Store) {
		storetest.Expect(t, store, prices, all, 2, 4, 5)
		storetest.Expect(t, store, prices, other, 2, 3, 4, 5)
		queued := storetest.Expect(t, store, storetest.Queue, none, 6)
		if state := recovered(t, store); !state.Audit.Seen(storetest.Queue, queued[0].Message.ID) || state.Destinations[1].Subscriptions[0].Count.Total() != 3 {
			t.Fatalf("the state is %+v", state)
		}
	})
	s.expect("5", "SELECT count(*) FROM ACTIVEMQ_MSGS")
	s.expect("queue://orders", "SELECT CONTAINER FROM ACTIVEMQ_ACKS WHERE PRIORITY = 11")
}

func TestActiveMQReusesIDsAndNames(t *testing.T) {
	s, adds := withSubscriptions(t)
	s.term(storetest.Acks(other, adds[1]))
	s.exec("DELETE FROM ACTIVEMQ_MSGS")
	s.subscribe(all, "red", 0)
	s.subscribe(other, "", 0)
	for id := int64(1); id <= 3; id++ {
		s.publish(id, prices, 10+id)
	}
	s.inspect(func(store persistence.Store) {
		storetest.Expect(t, store, prices, all, 12)
		storetest.Expect(t, store, prices, other, 11, 12, 13)
	})
}

func TestActiveMQChangesTheSubscriptions(t *testing.T) {
	s, _ := withSubscriptions(t)
	s.exec("DELETE FROM ACTIVEMQ_ACKS")
	late := storetest.Keys[2]
	s.subscribe(late, "XPATH '//unsupported", 2)
	s.inspect(func(store persistence.Store) {
		storetest.Expect(t, store, prices, all)
		storetest.Expect(t, store, prices, late, 3, 4)
	})
	s.expect("2 2 1", `SELECT concat_ws(' ', (SELECT count(*) FROM ACTIVEMQ_MSGS), (SELECT count(*) FROM ACTIVEMQ_MSGS_BATON_OWED),
		(SELECT count(*) FROM ACTIVEMQ_MSGS_BATON_SUBS))`)
}

func TestTablesThatOnlyActiveMQHasUsed(t *testing.T) {
	s, _ := withSubscriptions(t)
	s.exec(`DROP TABLE ACTIVEMQ_MSGS_BATON_OWED, ACTIVEMQ_MSGS_BATON_SUBS, ACTIVEMQ_MSGS_BATON_AUDIT, ACTIVEMQ_MSGS_BATON_FENCE;
		DROP INDEX ACTIVEMQ_MSGS_BATON_QIDX, ACTIVEMQ_MSGS_BATON_RIDX`)
	s.subscribe(other, "red", 4)
	for id := int64(5); id <= 8; id++ {
		s.publish(id, map[bool]message.Destination{true: prices, false: storetest.Queue}[id < 7], id)
	}
	check := func(store persistence.Store) {
		storetest.Expect(t, store, prices, all, 1, 2, 3, 4, 5, 6)
		storetest.Expect(t, store, prices, other, 6)
		storetest.Expect(t, store, storetest.Queue, none, 7, 8)
	}
	snapshot := s.openReadOnly()
	check(snapshot)
	must(t, snapshot.Close())
	s.expect("NULL", "to_regclass('ACTIVEMQ_MSGS_BATON_OWED')")
	s.inspect(check)
}

func TestPrioritizedSubscriptions(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]string{"CONTAINER, CLIENT_ID, SUB_NAME, PRIORITY": "0 3 3 3 0 3 3 3 3 2", "CONTAINER, CLIENT_ID, SUB_NAME": "0"} {
		s := newSite(t, testenv.Database(t))
		s.term()
		s.exec("ALTER TABLE ACTIVEMQ_ACKS DROP CONSTRAINT PK_ACTIVEMQ_ACKS, ADD PRIMARY KEY (" + key + ")")
		adds := storetest.Adds(prices, 1, 3, all)
		for i, priority := range []uint8{4, 9, 9} {
			adds.Adds[i].Prioritized, adds.Adds[i].Message.Priority = true, priority
		}
		s.term(storetest.Subscribe(prices, all), adds)
		s.term(storetest.Acks(all, adds.Adds[1]))
		s.expect(want, marks)
		// ActiveMQ acknowledges a message of priority 0, which says nothing of the others.
		s.exec("UPDATE ACTIVEMQ_ACKS SET LAST_ACKED_ID = 4 WHERE PRIORITY = 0")
		s.inspect(func(store persistence.Store) { storetest.Expect(t, store, prices, all, 1, 3) })
	}
}

func expectInDoubt(t *testing.T, store persistence.Store, want string) {
	t.Helper()
	got := ""
	for _, batch := range recovered(t, store).Prepared {
		for _, remove := range batch.Removes {
			got += fmt.Sprint(batch.XID.Branch, ":", remove.Subscription.Name, ":", remove.ID.Sequence, " ")
		}
	}
	if got != want {
		t.Fatalf("in doubt: %q, want %q", got, want)
	}
}

func TestPreparedAcknowledgementsCrossOver(t *testing.T) {
	s, adds := withSubscriptions(t)
	prepare := storetest.Acks(all, adds[0], adds[1], adds[3])
	prepare.Phase, prepare.XID = persistence.Prepare, xid
	s.term(prepare)
	var text string
	must(t, s.conn.QueryRow(t.Context(), "SELECT XID FROM ACTIVEMQ_ACKS WHERE XID IS NOT NULL").Scan(&text))
	if got, err := decodeXID(text); err != nil || got.id != xid || got.mark != 2 {
		t.Fatalf("ActiveMQ is shown %+v, %v", got, err)
	}
	s.inspect(func(store persistence.Store) { expectInDoubt(t, store, "branch:all:1 branch:all:2 branch:all:4 ") })

	// ActiveMQ commits that, and prepares the same mark for the other subscription.
	s.exec("UPDATE ACTIVEMQ_ACKS SET LAST_ACKED_ID = 2, XID = NULL WHERE XID IS NOT NULL")
	s.exec("UPDATE ACTIVEMQ_ACKS SET XID = $1 WHERE SUB_NAME = $2", text, other.Name)
	s.inspect(func(store persistence.Store) {
		expectInDoubt(t, store, "branch:a:b:1 branch:a:b:2 ")
		storetest.Expect(t, store, prices, all, 3, 4)
	})
	commit := storetest.Acks(other, adds[:2]...)
	commit.Phase, commit.XID = persistence.Commit, xid
	s.term(commit)
	s.expect("2 2", marks)
	s.expect("0", "SELECT count(XID) FROM ACTIVEMQ_ACKS")
}

func TestSnapshotAndSizeFollowTheModel(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Database(t))
	store, workload, model := s.open(), storetest.NewWorkload(11), storetest.NewModel()
	advance := func() {
		for range 25 {
			batches, models := workload.Burst(model)
			storetest.Apply(t, store, batches...)
			model = models[len(batches)]
		}
	}
	for range 4 {
		advance()
		s.expect(fmt.Sprint(store.Size()), "SELECT coalesce(sum(length(MSG)), 0) FROM ACTIVEMQ_MSGS")
		snapshot, then := s.openReadOnly(), model
		advance()
		must(t, then.CheckOpened(snapshot, recovered(t, snapshot)))
		if confirmed, _ := storetest.Try(snapshot, storetest.Adds(storetest.Queue, 1, 1)); confirmed != 0 {
			t.Fatal("a snapshot confirmed a batch")
		}
		must(t, snapshot.Close())
	}
}

func TestXIDRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		part := rapid.SliceOfN(rapid.Byte(), 0, 64)
		id := message.TransactionID{XA: true, Format: rapid.Int32().Draw(t, "format"), Global: string(part.Draw(t, "global")), Branch: string(part.Draw(t, "branch"))}
		text := encodeXID(flagSent, id)
		if got, err := decodeXID(text); err != nil || got != (storedXID{id, flagSent, 0}) || text[0] != 'K' || encodeXID(flagAcknowledged, id)[0] == 'K' {
			t.Fatalf("%s decodes to %+v, %v", text, got, err)
		}
	})
}

func FuzzDecodeXID(f *testing.F) {
	f.Add(encodeXID(flagSent, xid))
	f.Fuzz(func(t *testing.T, text string) {
		if first, err := decodeXID(text); err == nil {
			if second, err := decodeXID(encodeXID(first.flag, first.id)); err != nil || second.id != first.id {
				t.Fatalf("%+v became %+v, %v", first, second, err)
			}
		}
	})
}
