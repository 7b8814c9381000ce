package jdbc

import (
	"strings"
	"sync"

	"baton/lock/jdbc/postgres"
)

// statement is SQL in which names in braces stand for tables and for common expressions.
type statement string

// statements expands the statements of one set of tables.
type statements struct {
	names    *strings.Replacer
	expanded sync.Map
}

// newStatements takes further pairs of name and text, which override the usual ones.
func newStatements(messages, acks string, overrides ...string) *statements {
	const level = "least(greatest(PRIORITY, 0), 9)"
	return &statements{names: strings.NewReplacer(append(overrides,
		"{messages}", messages, "{m}", postgres.Unqualified(messages), "{acks}", acks, "{a}", postgres.Unqualified(acks),
		"{fence}", messages+"_BATON_FENCE", "{audit}", messages+"_BATON_AUDIT", "{queueIndex}", messages+"_BATON_QIDX",
		"{subscriptions}", messages+"_BATON_SUBS", "{owed}", messages+"_BATON_OWED",
		"{level}", level,
		// The order by priority, then by arrival.
		"{rank}", "(("+level+" << 56) + ID)",
		// The XID of a prepared send starts with the Base64 of '+'.
		"{sent}", "coalesce(left(m.XID, 1) <> 'K', true)",
		// ActiveMQ gives out the IDs of deleted messages again. This tells the two apart.
		"{fingerprint}", "hashtextextended(coalesce(m.MSGID_PROD, ''), coalesce(m.MSGID_SEQ, 0))",
		"{queue}", `CONTAINER COLLATE "C"`, "{arrival}", "ID + 0",
	)...)}
}

func (q *statements) expand(text string) string { return q.names.Replace(text) }

// of returns the SQL of a statement.
func (q *statements) of(s statement) string {
	text, ok := q.expanded.Load(s)
	if !ok {
		text, _ = q.expanded.LoadOrStore(s, q.expand(string(s)))
	}
	return text.(string)
}

// steadyPlans leaves the planner only the way that schema.go has laid out, and has it plan once.
const steadyPlans = `SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
	SET enable_incremental_sort = off; SET plan_cache_mode = force_generic_plan`

// The fence.
const (
	// endWriters ends whatever an earlier master has left holding the fence.
	endWriters statement = `SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE relation = '{fence}'::regclass AND mode IN ('RowShareLock', 'RowExclusiveLock') AND pid <> pg_backend_pid()
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	// raiseFence also records the locker's epoch $2, and a key $1 that stays locked while this session lasts.
	raiseFence statement = `INSERT INTO {fence} AS f SELECT 1, 1, $1, $2 FROM pg_advisory_lock($1::bigint)
		ON CONFLICT (ID) DO UPDATE SET EPOCH = f.EPOCH + 1, SESSION_KEY = $1, LOCK_EPOCH = $2 RETURNING EPOCH`
	selectDeparted statement = `SELECT SESSION_KEY, LOCK_EPOCH FROM {fence} WHERE SESSION_KEY <> $1 AND pg_try_advisory_xact_lock_shared(SESSION_KEY)`
)

// checkFence opens every write. Its row lock makes the next master wait for the outcome.
var checkFence = statement(postgres.Fence("SELECT FROM {fence} WHERE ID = 1 AND EPOCH = $1 FOR SHARE", "true"))

// Writes. Those that delete messages return the bytes freed.
const (
	freed = ` RETURNING octet_length(MSG) AS size) SELECT coalesce(sum(size), 0) FROM gone`

	insertMessages statement = `INSERT INTO {messages} (ID, CONTAINER, MSGID_PROD, MSGID_SEQ, EXPIRATION, PRIORITY, MSG, XID)
		SELECT *, nullif($8, '') FROM unnest($1::bigint[], $2::text[], $3::text[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bytea[])`
	// IS TRUE makes the second test a look-up in a hash table, where the planner might choose a join.
	inContainers             = `ID = ANY ($1) AND ((ID, CONTAINER::text) IN (SELECT * FROM unnest($1::bigint[], $2::text[]))) IS TRUE`
	deleteMessages statement = `WITH gone AS (DELETE FROM {messages} WHERE ` + inContainers + freed
	flagMessages   statement = `UPDATE {messages} SET XID = nullif($3, '') WHERE ` + inContainers
	dropMessages   statement = `WITH gone AS (DELETE FROM {messages} m WHERE {queue} = $1 AND {sent}` + freed
	dropAcks       statement = `DELETE FROM {acks} WHERE CONTAINER = $1`

	// A row of priority 11 is how ActiveMQ records that a queue exists.
	recordQueues statement = `INSERT INTO {acks} (CONTAINER, SUB_DEST, CLIENT_ID, SUB_NAME, LAST_ACKED_ID, PRIORITY)
		SELECT name, name, name, name, 0, 11 FROM unnest($1::text[]) AS name ON CONFLICT DO NOTHING`

	thisSubscription             = `CONTAINER = $1 AND CLIENT_ID = $2 AND SUB_NAME = $3`
	insertAck          statement = `INSERT INTO {acks} (CONTAINER, CLIENT_ID, SUB_NAME, SUB_DEST, SELECTOR, LAST_ACKED_ID, PRIORITY) VALUES ($1, $2, $3, $4, nullif($5, ''), $6, 0)`
	insertSubscription statement = `INSERT INTO {subscriptions} (CONTAINER, CLIENT_ID, SUB_NAME, SUB, SELECTOR, NO_LOCAL) VALUES ($1, $2, $3, $4, $5, $6)`
	deleteAck          statement = `DELETE FROM {acks} WHERE ` + thisSubscription
	deleteSubscription statement = `DELETE FROM {subscriptions} WHERE SUB = $1`
	// ActiveMQ needs a row for each priority to serve a prioritized topic. They conflict, and are
	// left out, in a table whose key it has failed to widen.
	insertPriorityAcks statement = `INSERT INTO {acks} (CONTAINER, CLIENT_ID, SUB_NAME, SUB_DEST, SELECTOR, LAST_ACKED_ID, PRIORITY)
		SELECT CONTAINER, CLIENT_ID, SUB_NAME, SUB_DEST, SELECTOR, LAST_ACKED_ID, generate_series(1, 9) FROM {acks}
		WHERE ` + thisSubscription + ` AND PRIORITY = 0 ON CONFLICT DO NOTHING`

	insertOwed statement = `INSERT INTO {owed} (SUB, ID, PRIORITY, FINGERPRINT)
		SELECT SUB, ID, PRIORITY, (SELECT {fingerprint} FROM {messages} m WHERE m.ID = o.ID)
		FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) AS o (SUB, ID, PRIORITY)`
	// A topic's message goes with the last subscription that it is owed to.
	deleteUnowed = ` RETURNING ID), gone AS (DELETE FROM {messages} m WHERE ID = ANY (ARRAY(SELECT ID FROM settled))
		AND NOT EXISTS (SELECT FROM {owed} o WHERE -o.ID = -m.ID AND SUB <> $1 OFFSET 0)` + freed
	deleteOwed    statement = `WITH settled AS (DELETE FROM {owed} WHERE SUB = $1 AND ID = ANY ($2)` + deleteUnowed
	deleteAllOwed statement = `WITH settled AS (DELETE FROM {owed} WHERE SUB = $1` + deleteUnowed
	flagOwed      statement = `UPDATE {owed} SET XID = nullif($3, '') WHERE SUB = $1 AND ID = ANY ($2)`

	// moveMarks sets LAST_ACKED_ID just below the first message still owed, or else to $5.
	moveMarks statement = `UPDATE {acks} a SET LAST_ACKED_ID = coalesce((SELECT ID - 1 FROM {owed} o
			WHERE SUB = $4 AND ID > coalesce(a.LAST_ACKED_ID, -1) AND a.PRIORITY IN (0, o.PRIORITY) ORDER BY ID LIMIT 1), $5)
		WHERE ` + thisSubscription
	// flagAck shows ActiveMQ the prepared transaction $6, or none. Bytes 1 to 8 of its XID become
	// the mark that a commit would set, given that it acknowledges the messages $7.
	flagAck statement = `UPDATE {acks} SET XID = CASE WHEN PRIORITY = 0 AND $6 <> '' THEN replace(encode(overlay(decode($6, 'base64')
			PLACING int8send(coalesce((SELECT ID - 1 FROM {owed} WHERE SUB = $4 AND ID <> ALL ($7) ORDER BY ID LIMIT 1), $5)) FROM 2),
			'base64'), chr(10), '') END
		WHERE ` + thisSubscription

	insertAudit statement = `INSERT INTO {audit} (ID, SNAPSHOT, DATA) VALUES ($1, $2, $3)`
	deleteAudit statement = `DELETE FROM {audit} WHERE ID < $1`
)

// Pages of at most $1 messages and about $2 bytes, from the backlog $3, after the ID $4, of the
// priority $5 or, if that is negative, of any. The first message past the bytes comes back as NULL.
// Only the bodies that are returned are read: octet_length needs no more than the row.
const (
	pageStart = `SELECT ID, level, CASE WHEN total <= $2 OR total = size THEN MSG END FROM (
		SELECT *, octet_length(MSG) AS size, sum(octet_length(MSG)) OVER (ROWS UNBOUNDED PRECEDING) AS total FROM (`
	pageEnd = ` LIMIT $1) AS page) AS sized WHERE total - size <= $2`

	fromQueue        = pageStart + `SELECT ID, {level} AS level, coalesce(MSG, '') AS MSG FROM {messages} m WHERE {queue} = $3 AND {sent} AND `
	ownMessage       = `coalesce((SELECT MSG FROM {messages} m WHERE m.ID = o.ID), '') AS MSG`
	fromSubscription = pageStart + `SELECT ID, PRIORITY AS level, ` + ownMessage + ` FROM {owed} o WHERE SUB = $3 AND `
	ofLevel          = ` AND ($5::bigint < 0 OR {level} = $5)`
	byRank           = `PRIORITY > 0 AND {rank} > ($5::bigint << 56) + $4 AND {rank} < ($5::bigint + 1) << 56 ORDER BY {rank}` + pageEnd

	pageQueue              statement = fromQueue + `{arrival} > $4` + ofLevel + ` ORDER BY {arrival}` + pageEnd
	pageQueueByRank        statement = fromQueue + byRank
	pageSubscription       statement = fromSubscription + `ID > $4` + ofLevel + ` ORDER BY ID` + pageEnd
	pageSubscriptionByRank statement = fromSubscription + byRank
	// pageListed takes the IDs $3 and their priorities $4 in place of a backlog.
	pageListed statement = pageStart + `SELECT *, ` + ownMessage + ` FROM unnest($3::bigint[], $4::bigint[]) AS o (ID, level)` + pageEnd
)

// Opening the store.
const (
	selectLimits statement = `SELECT current_setting('server_encoding'), attname, min(atttypmod - 4) FROM pg_attribute
		WHERE attrelid IN ('{messages}'::regclass, '{acks}'::regclass) AND atttypid = 'varchar'::regtype AND atttypmod > 0 GROUP BY attname
		UNION ALL SELECT current_setting('server_encoding'), '', 0`
	selectLastID statement = `SELECT greatest((SELECT max(ID) FROM {messages}), (SELECT max(LAST_ACKED_ID) FROM {acks}), 0)`
	selectAcks   statement = `SELECT CONTAINER, CLIENT_ID, SUB_NAME, coalesce(SUB_DEST, CONTAINER), coalesce(a.SELECTOR, ''),
			PRIORITY, coalesce(LAST_ACKED_ID, -1), coalesce(XID, ''),
			CASE WHEN s.SELECTOR = coalesce(a.SELECTOR, '') THEN SUB ELSE 0 END, coalesce(NO_LOCAL AND s.SELECTOR = coalesce(a.SELECTOR, ''), false)
		FROM {acks} a LEFT JOIN {subscriptions} s USING (CONTAINER, CLIENT_ID, SUB_NAME) ORDER BY PRIORITY`
	selectLastSub statement = `SELECT coalesce(max(SUB), 0) FROM {subscriptions} s`
	countMessages statement = `SELECT CONTAINER, {level}, {sent}, count(*), min(ID), coalesce(sum(octet_length(MSG)), 0), count(XID)
		FROM {messages} m GROUP BY 1, 2, 3`
	countOwed statement = `SELECT SUB, PRIORITY, count(*), min(ID) FROM {owed} GROUP BY 1, 2`

	selectPrepared     statement = `SELECT ID, CONTAINER, {level}, XID, MSG FROM {messages} WHERE XID IS NOT NULL ORDER BY ID`
	selectPreparedAcks statement = `SELECT SUB, ID, XID, ` + ownMessage + ` FROM {owed} o WHERE XID IS NOT NULL ORDER BY ID`

	selectAudit  statement = `SELECT ID, SNAPSHOT, DATA FROM {audit} a ORDER BY ID`
	selectNewest statement = `SELECT CONTAINER, concat(MSGID_PROD, ':', MSGID_SEQ) FROM {messages} m WHERE {sent} ORDER BY ID DESC LIMIT $1`
)

// Reconciling. A row of {owed} is true while its message is the same one, and lies above the mark
// that ActiveMQ has for its subscription and priority.
const (
	sameMessage = `o.ID = m.ID AND o.FINGERPRINT = {fingerprint}`
	inTopics    = `m.CONTAINER = ANY ($1) AND {sent}`
	hasMessage  = `EXISTS (SELECT FROM {messages} m WHERE ` + inTopics + ` AND ` + sameMessage + `)`
	aboveMark   = `EXISTS (SELECT FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) AS s (SUB, PRIORITY, mark)
		WHERE (s.SUB, s.PRIORITY) = (o.SUB, o.PRIORITY) AND o.ID > s.mark)`

	// declareUnseen finds the messages of the topics $1 that Baton has not seen, and all of those of
	// the topics $2. It reads the bodies for the topics $3.
	declareUnseen statement = `DECLARE unseen NO SCROLL CURSOR FOR
		SELECT m.ID, CONTAINER, {level}, o.ID IS NOT NULL, CASE WHEN CONTAINER = ANY ($3) THEN MSG END
		FROM {messages} m LEFT JOIN (SELECT DISTINCT ID, FINGERPRINT FROM {owed} o) o ON ` + sameMessage + `
		WHERE ` + inTopics + ` AND (o.ID IS NULL OR CONTAINER = ANY ($2))`
	fetchUnseen statement = `FETCH 5000 FROM unseen`

	deleteOwedBelowMarks     statement = `DELETE FROM {owed} o WHERE NOT ` + aboveMark
	deleteOwedWithoutMessage statement = `DELETE FROM {owed} o WHERE NOT ` + hasMessage
	deleteOtherSubscriptions statement = `DELETE FROM {subscriptions} WHERE SUB NOT IN (SELECT unnest($1::bigint[]))`
	deleteSettledMessages    statement = `DELETE FROM {messages} m WHERE ` + inTopics + ` AND NOT EXISTS (SELECT FROM {owed} o WHERE o.ID = m.ID)`
	selectOwed               statement = `SELECT SUB, ID, PRIORITY FROM {owed} o WHERE ` + hasMessage
)

// withoutOwnTables stands empty relations in for Baton's tables, in a database that has none.
var withoutOwnTables = []string{
	"{audit}", "(SELECT 0 AS ID, true AS SNAPSHOT, ''::bytea AS DATA LIMIT 0)",
	"{subscriptions}", "(SELECT 0 AS SUB, '' AS CONTAINER, '' AS CLIENT_ID, '' AS SUB_NAME, '' AS SELECTOR, true AS NO_LOCAL LIMIT 0)",
	"{owed}", "(SELECT 0 AS SUB, 0 AS ID, 0 AS PRIORITY, 0 AS FINGERPRINT, '' AS XID LIMIT 0)",
	"{queue}", "CONTAINER", "{arrival}", "ID",
}
