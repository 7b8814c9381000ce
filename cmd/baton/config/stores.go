package config

import (
	"cmp"
	"path/filepath"
	"strings"

	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
	"baton/lock"
	"baton/lock/file"
	"baton/persistence"
	"baton/persistence/jdbc"
	"baton/persistence/kahadb"
	"baton/persistence/memory"
	"baton/persistence/replicated"
	"baton/protocol/openwire"
)

// Store is where a broker keeps its messages.
type Store struct {
	// Adapter has touched no disk or network yet.
	Adapter persistence.Adapter
	// KahaDB is set for a shared or a replicated directory, and JDBC for a database.
	KahaDB *kahadb.Options
	JDBC   *jdbc.Options
	// Locker is the one that elects the master of a database.
	Locker lock.Locker
	// Roll is that of the locker that elects; a memory store has none.
	Roll lock.Roll
	// SchedulerDirectory is where ActiveMQ would have kept scheduled jobs.
	SchedulerDirectory string
	// SchedulerDeclared is set if the config turns the scheduler on, as ActiveMQ needs it to.
	SchedulerDeclared bool
}

// String says where the messages are, with no secret.
func (s Store) String() string {
	switch {
	case s.KahaDB != nil:
		directory, _ := filepath.Abs(s.KahaDB.Directory)
		return directory
	case s.JDBC != nil:
		return s.JDBC.DataSource.String()
	}
	return "memory"
}

func (r *reader) stores() []table.Element {
	return []table.Element{
		table.Define("kahaDB kahaDBPersistenceAdapter", "Journal files in ActiveMQ's format. The nodes of a group share the directory. This is the default store.", r.kahaDB),
		table.Define("replicatedKahaDB", "Journal files of each node's own, which the master forwards to its slaves. It needs a `zookeeper-locker` or a `lease-database-locker`. Baton only.", r.replicatedKahaDB),
		table.Define("jdbcPersistenceAdapter", "ActiveMQ's tables in PostgreSQL.", r.jdbcStore),
		table.Define("memoryPersistenceAdapter", "The same as `persistent=\"false\"` on the broker.", func(t *table.Table) {
			t.Ignore("*", "nothing is stored")
			t.Then(func() { r.config.Broker.Persistent, r.config.Store.Adapter = false, memory.New() })
		}),
		table.Refused("replicatedLevelDB", `ActiveMQ removed it in 5.17; drain it, and use <replicatedKahaDB directory="..." bind="tcp://host:61619" securityToken="..."> `+
			`with <locker><zookeeper-locker zkAddress="..." zkPath="..."/></locker>`),
		table.Refused("levelDB levelDBPersistenceAdapter amqPersistenceAdapter", "ActiveMQ has removed this store; drain it, and use <kahaDB>"),
		table.Refused("journalPersistenceAdapterFactory journalPersistenceAdapter journaledJDBC",
			"it needs another database (Derby, unless it names one) and a journal that ActiveMQ has dropped; use <kahaDB>, or <jdbcPersistenceAdapter> with PostgreSQL"),
		table.Refused("mKahaDB multiKahaDBPersistenceAdapter", `stop ActiveMQ, merge the journals with "baton store copy MKAHADB_DIR NEW_DIR", and use <kahaDB directory="NEW_DIR">`),
	}
}

// install builds the store, unless the broker is not persistent or something is wrong already.
func (r *reader) install(t *table.Table, l *locking, build func() (persistence.Adapter, error)) {
	switch {
	case !r.config.Broker.Persistent:
		if !t.Implied() {
			t.Reportf(report.Warning, `<broker persistent="false"> keeps everything in memory, so this store is not used`)
		}
		r.config.Store.Adapter = memory.New()
	case t.Sound() && !l.failed(t):
		adapter, err := build()
		t.Check(err)
		r.config.Store.Adapter = adapter
		// A store that has no locker of another kind locks its directory.
		r.config.Store.Roll, _ = cmp.Or[lock.Locker](l.locker, file.New(l.fileOptions())).(lock.Roll)
	}
}

func (r *reader) kahaDB(t *table.Table) {
	o := kahadb.DefaultOptions()
	r.describeJournal(t, &o)
	l := r.describeLocking(t, &locking{directory: &o.Directory})
	t.Then(func() {
		if r.storeVersion < openwire.StoreVersion && r.config.Broker.Persistent {
			t.Errorf(`Baton writes OpenWire version %d, which ActiveMQ could not read back under storeOpenWireVersion="%d"; `+
				`stop ActiveMQ, convert the store with "baton store copy OLD_DIR NEW_DIR", and remove that attribute`, openwire.StoreVersion, r.storeVersion)
		}
		r.install(t, l, func() (persistence.Adapter, error) {
			r.config.Store.KahaDB = &o
			var locker lock.Locker = file.New(l.fileOptions())
			if l.files {
				locker = l.locker
			} else if l.locker != nil {
				// Only the directory's own lock can keep a master that has lost away from shared files.
				locker = file.Beneath(l.locker, l.fileOptions())
			}
			return kahadb.New(o, locker), o.Validate()
		})
	})
}

func (r *reader) describeJournal(t *table.Table, o *kahadb.Options) {
	o.Logger = r.log
	syncs := true
	strategies := []string{string(kahadb.SyncAlways), string(kahadb.SyncPeriodic), string(kahadb.SyncNever)}
	t.Path("directory", &o.Directory, "The journal and its lock. With no `persistenceAdapter` at all, it is `KahaDB` in the broker's directory.")
	t.Path("indexDirectory", &o.IndexDirectory, "Where ActiveMQ kept `db.data`, if elsewhere.")
	t.Size("journalMaxFileLength", &o.MaxFileLength, "The size of a journal file.")
	t.OneOf("journalDiskSyncStrategy", (*string)(&o.Sync), strategies, "When the journal is synced. Only `always` keeps every confirmed message through a power cut.")
	t.Millis("journalDiskSyncInterval", &o.SyncInterval, "The period of `periodic`.")
	t.Bool("enableJournalDiskSyncs", &syncs, "`false` is the strategy `never`.")
	t.Millis("checkpointInterval", &o.CheckpointInterval, "How often a checkpoint is written.")
	t.Millis("cleanupInterval", &o.CleanupInterval, "How often dead files are deleted; 0 is never.")
	t.Int("indexCacheSize", &o.IndexCacheSize, 0, "Memory for the index, in pages of 4 KiB.")
	t.Bool("ignoreMissingJournalfiles", &o.IgnoreMissingFiles, "Starts without the messages of a journal file that is lost.")
	t.Ignore("indexWriteBatchSize enableIndexWriteAsync enableIndexDiskSyncs enableIndexPageCaching enableIndexRecoveryFile "+
		"indexLFUEvictionFactor useIndexLFRUEviction archiveCorruptedIndex forceRecoverIndex", "it concerns only KahaDB's B-tree, and Baton has an index of its own")
	t.Ignore("journalMaxWriteBatchSize preallocationStrategy preallocationScope concurrentStoreAndDispatchQueues concurrentStoreAndDispatchTopics "+
		"maxAsyncJobs", "Baton prepares and batches its writes by itself")
	t.Ignore("enableAckCompaction compactAcksAfterNoGC compactAcksIgnoresStoreGrowth cleanupOnStop", "Baton compacts its journal by itself")
	t.Ignore("checksumJournalFiles checkForCorruptJournalFiles", "checksums are always written and verified")
	t.Ignore("failoverProducersAuditDepth maxFailoverProducersToTrack", ownAudit)
	t.Ignore("enableSubscriptionStatistics brokerName", "it concerns only ActiveMQ's statistics")
	t.Only(report.Error, "archiveDataLogs", "false", "dead journal files are deleted, not archived; remove it, and back up the directory")
	t.Ignore("directoryArchive", "journal files are not archived")
	t.Only(report.Error, "purgeRecoveredXATransactionStrategy", "NEVER", "a prepared transaction waits for its coordinator; remove it")
	t.First(func() {
		if !syncs {
			o.Sync = kahadb.SyncNever
		}
		if o.Sync != kahadb.SyncAlways {
			t.Reportf(report.Warning, "the journal is not synced before each receipt, so a power cut can lose confirmed messages")
		}
		if t.Implied() {
			o.Directory = r.inBrokerDirectory("KahaDB")
		}
		o.Directory = cmp.Or(o.Directory, "KahaDB") // In the working directory, as in ActiveMQ.
	})
}

func (r *reader) replicatedKahaDB(t *table.Table) {
	o := replicated.DefaultOptions()
	mode := "sync"
	t.Text("bind", &o.Bind, "Where slaves connect while this node is master: `tcp://` or, with the broker's `sslContext`, `ssl://`.")
	t.Text("advertise", &o.Advertise, "The host and port that they dial; that of `bind` unless set.")
	t.Text("securityToken", &o.Secret, "A secret that the nodes share. It is required.").Secret()
	t.OneOf("sync", &mode, []string{"sync", "async"}, "`async` confirms a send before the slaves have it.")
	t.Size("maxLagBytes", &o.MaxLagBytes, "How far slaves may be behind under `async`.")
	t.Millis("maxLagTime", &o.MaxLagTime, "The same, in time.")
	t.Int("minInSync", &o.MinInSync, 1, "How many nodes, the master included, must be in sync for the group to serve.")
	t.Millis("replicaTimeout", &o.ReplicaTimeout, "How long a silent slave holds up the master.")
	r.describeJournal(t, &o.Store)
	l := r.describeLocking(t, &locking{directory: &o.Store.Directory})
	t.Then(func() {
		r.install(t, l, func() (persistence.Adapter, error) {
			coordinator, ok := l.locker.(lock.Coordinator)
			if !ok {
				return nil, errNoCoordinator
			}
			if strings.HasPrefix(strings.ToLower(o.Bind), "ssl:") {
				o.TLS = r.brokerKeys(t).tlsConfig()
			}
			o.Name, o.Async, o.Logger = r.config.Broker.Name, mode == "async", r.log
			r.config.Store.KahaDB = &o.Store
			return replicated.New(o, coordinator)
		})
	})
}
