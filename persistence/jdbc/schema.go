package jdbc

import "baton/lock/jdbc/postgres"

// schema lists what the store needs. ActiveMQ's tables are as ActiveMQ means to make them, with
// PRIORITY in the key of the subscriptions.
//
// A queue's table swings between empty and huge faster than its statistics follow, and a plan made
// for an empty table can read all of a full one. So the indexes are on expressions such as ID + 0,
// chosen such that each statement in sql.go has just one index that it can use.
func (q *statements) schema() []postgres.Relation {
	relations := []postgres.Relation{
		{Name: "{messages}", Standard: true, Create: `CREATE TABLE IF NOT EXISTS {messages} (
	ID BIGINT NOT NULL PRIMARY KEY, CONTAINER VARCHAR(250) NOT NULL, MSGID_PROD VARCHAR(250), MSGID_SEQ BIGINT,
	EXPIRATION BIGINT, MSG BYTEA, PRIORITY BIGINT, XID VARCHAR(250));
CREATE INDEX IF NOT EXISTS {m}_MIDX ON {messages} (MSGID_PROD, MSGID_SEQ);
CREATE INDEX IF NOT EXISTS {m}_CIDX ON {messages} (CONTAINER);
CREATE INDEX IF NOT EXISTS {m}_EIDX ON {messages} (EXPIRATION);
CREATE INDEX IF NOT EXISTS {m}_PIDX ON {messages} (PRIORITY);
CREATE INDEX IF NOT EXISTS {m}_XIDX ON {messages} (XID);
CREATE INDEX IF NOT EXISTS {m}_IIDX ON {messages} (ID, XID, CONTAINER)`},
		{Name: "{acks}", Standard: true, Create: `CREATE TABLE IF NOT EXISTS {acks} (
	CONTAINER VARCHAR(250) NOT NULL, SUB_DEST VARCHAR(250), CLIENT_ID VARCHAR(250) NOT NULL, SUB_NAME VARCHAR(250) NOT NULL,
	SELECTOR VARCHAR(250), LAST_ACKED_ID BIGINT, PRIORITY BIGINT DEFAULT 5 NOT NULL, XID VARCHAR(250),
	CONSTRAINT PK_{a} PRIMARY KEY (CONTAINER, CLIENT_ID, SUB_NAME, PRIORITY));
CREATE INDEX IF NOT EXISTS {a}_XIDX ON {acks} (XID)`},
		{Name: "{fence}", Create: `CREATE TABLE IF NOT EXISTS {fence} (
	ID INT PRIMARY KEY, EPOCH BIGINT NOT NULL, SESSION_KEY BIGINT NOT NULL, LOCK_EPOCH BIGINT NOT NULL)`},
		{Name: "{audit}", Create: `CREATE TABLE IF NOT EXISTS {audit} (ID BIGINT PRIMARY KEY, SNAPSHOT BOOLEAN NOT NULL, DATA BYTEA NOT NULL);
ALTER TABLE {audit} ALTER DATA SET STORAGE EXTERNAL`},
		{Name: "{subscriptions}", Create: `CREATE TABLE IF NOT EXISTS {subscriptions} (
	SUB BIGINT PRIMARY KEY, CONTAINER TEXT NOT NULL, CLIENT_ID TEXT NOT NULL, SUB_NAME TEXT NOT NULL,
	SELECTOR TEXT NOT NULL, NO_LOCAL BOOLEAN NOT NULL)`},
		{Name: "{owed}", Create: `CREATE TABLE IF NOT EXISTS {owed} (
	SUB BIGINT, ID BIGINT, PRIORITY BIGINT NOT NULL, FINGERPRINT BIGINT NOT NULL, XID TEXT, PRIMARY KEY (SUB, ID));
CREATE INDEX IF NOT EXISTS {m}_BATON_OMIDX ON {owed} ((-ID));
CREATE INDEX IF NOT EXISTS {m}_BATON_ORIDX ON {owed} (SUB, {rank}) WHERE PRIORITY > 0`},
		{Name: "{messages}_BATON_RIDX",
			Create: `CREATE INDEX IF NOT EXISTS {m}_BATON_RIDX ON {messages} (CONTAINER COLLATE "C", {rank}) WHERE PRIORITY > 0`},
		{Name: "{queueIndex}",
			Create: `CREATE INDEX IF NOT EXISTS {m}_BATON_QIDX ON {messages} (CONTAINER COLLATE "C", (ID + 0))`},
	}
	for i, relation := range relations {
		relations[i].Name, relations[i].Create = q.expand(relation.Name), q.expand(relation.Create)
	}
	return relations
}
