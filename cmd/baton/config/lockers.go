package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"time"

	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
	"baton/lock"
	"baton/lock/file"
	jdbclock "baton/lock/jdbc"
	"baton/lock/jdbc/postgres"
	"baton/lock/zookeeper"
)

var errNoCoordinator = errors.New("its locker must also record which nodes are in sync, which a file or row lock cannot; " +
	"give it a <locker> with <zookeeper-locker> or <lease-database-locker>")

// locking is what a store and its locker need to know of each other.
type locking struct {
	// directory is that of a store of files, and database has the settings of a JDBC store.
	directory *string
	database  *jdbclock.Options
	keepAlive time.Duration
	interval  time.Duration
	reader    *reader

	// locker is the one that the config names, if any. files is set if it locks the store's directory.
	locker lock.Locker
	files  bool
}

func (r *reader) describeLocking(t *table.Table, l *locking) *locking {
	l.reader = r
	t.Millis("lockKeepAlivePeriod", &l.keepAlive, "How late an ActiveMQ master of the same group may notice that it has lost. Baton's own checks do not depend on it.").NoDefault()
	t.Millis("lockAcquireSleepInterval databaseLockedWaitDelay", &l.interval, "As on the locker.").NoDefault()
	t.Only(report.Warning, "useLock useDatabaseLock", "true", "Baton always takes the lock, since two masters would ruin the store")
	t.Ignore("stopOnError scheduledThreadPoolExecutor", "a master that loses its lock always becomes a slave")
	t.Child("locker databaseLocker",
		table.Define("shared-file-locker", "A lock on a file that all nodes see. The default for `kahaDB`.", l.fileLocker),
		table.Define("database-locker defaultDatabaseLocker", "A lock on a row in PostgreSQL. The default for `jdbcPersistenceAdapter`.",
			func(t *table.Table) { l.databaseLocker(t, false) }),
		table.Define("lease-database-locker", "A lease in PostgreSQL, which the master renews.", func(t *table.Table) { l.databaseLocker(t, true) }),
		table.Define("zookeeper-locker", "An election in ZooKeeper. Baton only.", l.zookeeperLocker),
		table.Refused("transact-database-locker", "it needs another database; use PostgreSQL with <database-locker>"))
	return l
}

// failed reports whether the config names a locker that could not be made.
func (l *locking) failed(t *table.Table) bool {
	return t.Given("locker") && l.locker == nil && l.reader.findings.Errors() > 0
}

func (l *locking) fileOptions() file.Options {
	o := file.Options{KeepAlivePeriod: l.keepAlive, AcquireSleepInterval: l.interval, Logger: l.reader.log}
	if l.directory != nil {
		o.Directory = *l.directory
	}
	return o
}

func describeLocker(t *table.Table, failIfLocked *bool) {
	t.Bool("failIfLocked", failIfLocked, "Exits where it would wait as a slave.")
	t.Ignore("name", "it concerns only ActiveMQ's log")
}

func (l *locking) fileLocker(t *table.Table) {
	o := l.fileOptions()
	t.Path("directory", &o.Directory, "Holds the file `lock`; the store's directory unless set.")
	t.Millis("lockAcquireSleepInterval", &o.AcquireSleepInterval, "The pause between a slave's attempts; with 0 it notices a free lock at once.")
	describeLocker(t, &o.FailIfLocked)
	t.Then(func() {
		if l.directory != nil || t.Require("directory") {
			l.locker, l.files = file.New(o), l.directory != nil && sameDirectory(o.Directory, *l.directory)
		}
	})
}

// sameDirectory matters because a process that took one lock file twice would wait for itself.
func sameDirectory(a, b string) bool {
	resolve := func(path string) string {
		path, _ = filepath.Abs(path)
		resolved, _ := filepath.EvalSymlinks(path)
		return cmp.Or(resolved, path)
	}
	return resolve(a) == resolve(b)
}

// databaseOptions are those of a database locker that has no settings of its own.
func (l *locking) databaseOptions() jdbclock.Options {
	o := jdbclock.DefaultOptions()
	if l.database != nil {
		o = *l.database
	}
	o.KeepAlivePeriod = cmp.Or(l.keepAlive, o.KeepAlivePeriod)
	o.SleepInterval, o.Holder, o.Logger = l.interval, l.reader.config.Broker.Name, l.reader.log
	return o
}

func (l *locking) databaseLocker(t *table.Table, lease bool) {
	o := l.databaseOptions()
	if lease {
		t.Millis("lockAcquireSleepInterval", &o.SleepInterval, "The length of the lease; 10 s unless set.").NoDefault()
		t.Text("leaseHolderId", &o.Holder, "Starts the holder's name, which Baton makes unique; the broker's name unless set.").NoDefault()
		t.Ignore("maxAllowableDiffFromDBTime handleStartException", "a lease goes by the database's clock, and a slave outlasts an outage")
	} else {
		t.Millis("lockAcquireSleepInterval", &o.SleepInterval, "The pause between a slave's attempts; with 0 it notices a free lock at once.")
	}
	t.Bool("createTablesOnStartup", &o.CreateTables, "Creates the lock's table if it is missing.")
	describeLocker(t, &o.FailIfLocked)
	t.Child("dataSource", dataSources(&o.DataSource)...)
	t.Child("statements", statements(&tableNames{prefix: &o.TablePrefix, lock: &o.LockTable, messages: new(string), acks: new(string)}))
	t.Ignore("queryTimeout", "Baton bounds its queries by itself")
	t.Then(func() {
		if l.database == nil && !t.Require("dataSource") || !usable(o.DataSource) {
			return
		}
		var locker lock.Locker
		var err error
		if lease {
			locker, err = jdbclock.NewLease(o)
		} else {
			locker, err = jdbclock.NewRowLock(o)
		}
		if t.Check(err) {
			l.locker = locker
		}
	})
}

// usable is false for a data source that was refused, or is missing.
func usable(source postgres.DataSource) bool { return source.URL != "" }

func (l *locking) zookeeperLocker(t *table.Table) {
	o := zookeeper.DefaultOptions()
	t.Text("zkAddress", &o.Address, "The servers: `host:port,host:port`, perhaps with a `/chroot`.")
	t.Text("zkPath", &o.Path, "The nodes of a group share it.")
	t.Millis("zkSessionTimeout zkSessionTmeout", &o.SessionTimeout, "How long a frozen or cut-off master keeps the lock.")
	t.Text("zkUser", &o.User, "For digest authentication.")
	t.Text("zkPassword", &o.Password, "Its password.").Secret()
	describeLocker(t, &o.FailIfLocked)
	t.Ignore("lockAcquireSleepInterval", "ZooKeeper tells a slave when the lock is free")
	t.Then(func() {
		o.Name, o.Logger = l.reader.config.Broker.Name, l.reader.log
		if locker, err := zookeeper.New(o); t.Check(err) {
			l.locker = locker
		}
	})
}
