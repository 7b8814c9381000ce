package testenv

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"baton/internal/peer"
)

// zooKeeperTick allows sessions as short as half a second.
const zooKeeperTick = 250 * time.Millisecond

// postgresSettings suit many small databases on one server. Without fsync nothing is lost short of
// a crash of the machine, which no test causes.
var postgresSettings = []string{"fsync=off", "max_connections=300"}

var sharedPostgres = sync.OnceValues(func() (*peer.Postgres, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return peer.StartPostgres(ctx, postgresSettings...)
})

// Database returns an empty database on the server that the tests of a package share.
// A test that stops or restarts the server uses PrivateDatabase.
func Database(t testing.TB) peer.Database {
	t.Helper()
	server, err := sharedPostgres()
	must(t, err)
	logged := len(server.Log())
	database, err := server.CreateDatabase(Context(t))
	must(t, err)
	t.Cleanup(func() {
		log := server.Log()
		showLog(t, "PostgreSQL", log[min(logged, len(log)):])
		must(t, database.Drop(context.Background()))
	})
	return database
}

// PrivateDatabase returns an empty database on a server of the test's own, with default durability.
// Settings have the form name=value.
func PrivateDatabase(t testing.TB, settings ...string) peer.Database {
	t.Helper()
	server, err := peer.StartPostgres(Context(t), settings...)
	must(t, err)
	t.Cleanup(func() {
		server.Close()
		showLog(t, "PostgreSQL", server.Log())
	})
	database, err := server.CreateDatabase(Context(t))
	must(t, err)
	return database
}

// Connect opens a plain SQL session that lasts until the test ends.
func Connect(t testing.TB, database peer.Database) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(Context(t), database.URL())
	must(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

var sharedZooKeeper = sync.OnceValues(func() (*peer.ZooKeeper, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	return peer.StartZooKeeper(ctx, 1, zooKeeperTick)
})

// SharedZooKeeper returns the address of the server that the tests of a package share, each under a
// path of its own. A test that faults the server, or cannot choose its path, uses ZooKeeper.
func SharedZooKeeper(t testing.TB) string {
	t.Helper()
	zooKeeper, err := sharedZooKeeper()
	must(t, err)
	return zooKeeper.Address()
}

// ZooKeeper starts one server, or an ensemble, for the test alone.
func ZooKeeper(t testing.TB, servers int) *peer.ZooKeeper {
	t.Helper()
	zooKeeper, err := peer.StartZooKeeper(Context(t), servers, zooKeeperTick)
	must(t, err)
	t.Cleanup(zooKeeper.Close)
	return zooKeeper
}
