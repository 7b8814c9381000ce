package jdbc

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"baton/internal/testenv"
	"baton/persistence"
	"baton/persistence/storetest"
	"baton/protocol/message"
)

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("the error is %v, want %q", err, want)
	}
}

func TestPrefixesKeepStoresApart(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Database(t))
	s.exec("CREATE SCHEMA broker")
	for i, prefix := range []string{"", "East_", "broker.", "broker.WEST_"} {
		s.options.TablePrefix = prefix
		store := s.open()
		storetest.Apply(t, store, storetest.Adds(storetest.Queue, int64(i), int64(i)))
		s.expect(fmt.Sprint(i), "SELECT MSGID_SEQ FROM "+prefix+"ACTIVEMQ_MSGS")
	}
	s.options.TablePrefix = "x; DROP TABLE y; --"
	_, err := New(s.options, oblivious{})
	expectError(t, err, "table name")
}

func TestTablesMadeByTheirOwner(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Database(t))
	s.options.CreateTables = false
	_, err := s.acquire(oblivious{})
	expectError(t, err, "ACTIVEMQ_MSGS does not exist, and createTablesOnStartup is false")

	user := "user_" + strings.ToLower(rand.Text())
	s.exec("CREATE USER " + user + "; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	s.options.CreateTables, s.options.DataSource.User = true, user
	_, err = s.acquire(oblivious{})
	expectError(t, err, "permission denied")
	_, statements, _ := strings.Cut(err.Error(), "\n")
	s.exec(statements + "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO " + user)
	storetest.Apply(t, s.openWith(oblivious{}), storetest.Adds(storetest.Queue, 1, 1))
}

func TestNamesThatPassTheChecksAreStored(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Database(t))
	store := s.openWith(oblivious{})
	limits := recovered(t, store).Limits
	// Scattered characters, which PostgreSQL cannot compress.
	text := func(length int, from rune) string {
		runes := make([]rune, length)
		for i := range runes {
			runes[i] = from + rune(i*i*7919%20000)
		}
		return string(runes)
	}
	queue, topic := message.NewQueue(text(242, 0x4e00)), message.NewTopic(text(218, 0x20000))
	key := persistence.SubscriptionKey{ClientID: text(220, 0x25000), Name: text(220, 0x30000)}
	batch := storetest.Subscribe(topic, key)
	batch.Adds = storetest.Adds(queue, 1, 1).Adds
	must(t, limits.CheckDestination(queue))
	must(t, limits.CheckSubscription(batch.Subscribe[0]))
	storetest.Apply(t, store, batch)

	long := batch.Subscribe[0]
	long.Selector = strings.Repeat("x", 251)
	expectError(t, limits.CheckSubscription(long), "the selector has 251 characters, and the database's SELECTOR column holds only 250")
	expectError(t, limits.CheckDestination(message.NewQueue(text(243, 'a'))), "CONTAINER column")
	expectError(t, limits.CheckDestination(message.NewQueue(text(242, 0x20000))), "can index only")
	expectError(t, limits.CheckDestination(message.NewQueue("a\x00b")), "cannot store")
	expectError(t, limits.CheckProducer(message.ProducerID{Connection: "\xff"}), "cannot store")
	expectError(t, limits.CheckTransaction(message.TransactionID{XA: true, Global: strings.Repeat("x", 200)}), "XID column")

	s.exec("ALTER TABLE ACTIVEMQ_ACKS ALTER SELECTOR TYPE TEXT")
	must(t, recovered(t, s.openWith(oblivious{})).Limits.CheckSubscription(long))
}

func TestDamagedRowIsNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Database(t))
	s.term(storetest.Adds(storetest.Queue, 1, 2))
	s.exec("UPDATE ACTIVEMQ_MSGS SET MSG = NULL WHERE ID = 2")
	_, err := s.open().Read(persistence.Cursor{Destination: storetest.Queue, Priority: persistence.AnyPriority}, persistence.Limit{Messages: 9, Bytes: 9999})
	expectError(t, err, "the row of ACTIVEMQ_MSGS with ID 2")
}

func TestAuditStaysSmallAndComplete(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Database(t))
	store := s.open()
	const rounds, each = 10, 5000
	for round := range int64(rounds) {
		batch := storetest.Adds(prices, round*each, (round+1)*each-1) // With no subscription they get no row.
		for i := range batch.Adds {
			batch.Adds[i].Audited, batch.Adds[i].Message.ID.Producer.Value = true, round
		}
		storetest.Apply(t, store, batch)
	}
	must(t, store.Close())
	s.expect("true", fmt.Sprintf("SELECT sum(length(DATA)) < %d FROM ACTIVEMQ_MSGS_BATON_AUDIT", auditLogBytes+10_000))
	audit := recovered(t, s.open()).Audit
	for round := range int64(rounds) {
		id := storetest.Message(prices, (round+1)*each-1).ID
		if id.Producer.Value = round; !audit.Seen(prices, id) {
			t.Errorf("the audit does not know %v", id)
		}
	}
}

// The plans are made while the tables are empty, and known to be. The work is counted in index
// entries and rows read, which must follow what is asked for and not the size of the tables.
func TestWorkDoesNotGrowWithTheBacklog(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.PrivateDatabase(t, "autovacuum=off", "fsync=off"))
	s.term(storetest.Subscribe(prices, all, other))
	s.exec("VACUUM ANALYZE")
	store := s.open()
	const backlog, rounds = 10_000, 30
	round := func(number int64) {
		for _, key := range []persistence.SubscriptionKey{none, all} {
			d := map[bool]message.Destination{true: storetest.Queue, false: prices}[key == none]
			adds := storetest.Adds(d, number, number, key)
			adds.Adds[0].Prioritized, adds.Adds[0].Message.Priority = true, 7
			storetest.Apply(t, store, adds)
			for _, priority := range []int{persistence.AnyPriority, 7, 7, 3} {
				_, err := store.Read(persistence.Cursor{Destination: d, Subscription: key, Priority: priority}, persistence.Limit{Messages: 2, Bytes: 9999})
				must(t, err)
			}
			storetest.Apply(t, store, storetest.Acks(key, adds.Adds...))
		}
	}
	for number := range int64(readSessions) {
		round(number)
	}
	storetest.Apply(t, store, storetest.Adds(storetest.Queues[0], 1, backlog), storetest.Adds(storetest.Queue, 1, backlog), storetest.Adds(prices, 1, backlog, other))
	for number := range int64(rounds) {
		round(number)
	}
	must(t, store.Close())
	testenv.Eventually(t, "the sessions to end, which reports their statistics", func() bool {
		tag, err := s.conn.Exec(t.Context(), "SELECT FROM pg_stat_activity WHERE application_name = 'baton'")
		return err == nil && tag.RowsAffected() == 0
	})
	var read int64
	must(t, s.conn.QueryRow(t.Context(), `SELECT (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes) + (SELECT sum(seq_tup_read) FROM pg_stat_user_tables)`).Scan(&read))
	// Each message of the topic's backlog is looked up once, for its fingerprint.
	if read < backlog || read > backlog+rounds*200 {
		t.Fatalf("%d entries and rows were read", read)
	}
}
