package jdbc

import (
	"context"

	"github.com/jackc/pgx/v5"

	"baton/lock/jdbc/postgres"
)

// roll is the part of lock.Roll that the two kinds share. Its table is unlogged, so the nodes'
// steady writing costs the database no sync and its standbys nothing.
type roll struct {
	name     string
	sessions *postgres.Pool
}

func newRoll(database *postgres.Database, lockTable string) roll {
	table := lockTable + "_BATON_NODES"
	relations := []postgres.Relation{{Name: table, Create: "CREATE UNLOGGED TABLE IF NOT EXISTS " + table + " (ID TEXT PRIMARY KEY, ENTRY BYTEA NOT NULL)"}}
	return roll{table, postgres.NewPool(1, func(ctx context.Context) (*pgx.Conn, error) {
		conn, err := database.Connect(ctx, "")
		if err == nil {
			err = postgres.Ensure(ctx, conn, false, relations)
		}
		return conn, err
	})}
}

// Describe implements lock.Roll.
func (l *Lease) Describe() string { return "lease in " + l.options.DataSource.String() }

// Describe implements lock.Roll.
func (r *RowLock) Describe() string { return "row lock in " + r.options.DataSource.String() }

// Enter implements lock.Roll.
func (r roll) Enter(ctx context.Context, key string, entry []byte) error {
	return r.sessions.Use(ctx, func(conn *pgx.Conn) (err error) {
		if entry == nil {
			_, err = conn.Exec(ctx, "DELETE FROM "+r.name+" WHERE ID = $1", key)
		} else {
			_, err = conn.Exec(ctx, "INSERT INTO "+r.name+" VALUES ($1, $2) ON CONFLICT (ID) DO UPDATE SET ENTRY = $2", key, entry)
		}
		return err
	})
}

// Entries implements lock.Roll.
func (r roll) Entries(ctx context.Context) (map[string][]byte, error) {
	entries := map[string][]byte{}
	return entries, r.sessions.Use(ctx, func(conn *pgx.Conn) error {
		var key string
		var entry []byte
		rows, _ := conn.Query(ctx, "SELECT ID, ENTRY FROM "+r.name) // the rows carry its error
		_, err := pgx.ForEachRow(rows, []any{&key, &entry}, func() error { entries[key] = entry; return nil })
		return err
	})
}
