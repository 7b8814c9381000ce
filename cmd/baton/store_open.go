package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"baton/cmd/baton/config"
	"baton/lock"
	"baton/lock/file"
	"baton/persistence"
	"baton/persistence/jdbc"
	"baton/persistence/kahadb"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/replay"
	"baton/persistence/kahadb/takeover"
	"baton/persistence/replicated"
	"baton/persistence/tools"
)

// storeFlags are common to the commands of `baton store`.
type storeFlags struct {
	defines
	Wait time.Duration `default:"15s" help:"How long to wait for a database's lock, such as for the lease of a killed master to run out."`
}

// namedStore is a store that an argument names. Nothing of it has been touched.
type namedStore struct {
	config.Store
	replica *replicated.Adapter // nil for any other store
}

// find takes a name for that of a config if it is a file or looks like one, and else for a directory.
func (f *storeFlags) find(name string, log hclog.Logger) (*namedStore, error) {
	if strings.HasPrefix(name, "jdbc:") || strings.HasPrefix(name, "postgres") && strings.Contains(name, "://") {
		return nil, errors.New("name a database by the activemq.xml that describes it, which also tells its tables and its lock")
	}
	base := filepath.Base(name)
	info, err := os.Stat(name)
	if err == nil && info.IsDir() || err != nil && !strings.Contains(strings.ToLower(base), ".xml") {
		options := kahadb.DefaultOptions()
		options.Directory, options.Logger = name, log
		return &namedStore{Store: config.Store{KahaDB: &options, Adapter: directoryAdapter(options)}}, nil
	}
	if _, isJournal := journal.ParseFileName(base); isJournal || base == replay.IndexName+".data" {
		return nil, fmt.Errorf("%s is one file of a store: name its directory", name)
	}
	loaded, err := f.load(name, log)
	if err != nil {
		return nil, err
	}
	named := &namedStore{Store: loaded.Store}
	switch {
	case named.JDBC != nil:
		named.Locker = impatient{named.Locker, f.Wait}
		named.Adapter, err = jdbc.New(*named.JDBC, named.Locker)
	case named.KahaDB != nil:
		named.replica, _ = named.Adapter.(*replicated.Adapter)
		named.Adapter = directoryAdapter(*named.KahaDB)
	default:
		err = fmt.Errorf("%s describes a broker that stores nothing", name)
	}
	return named, err
}

// directoryAdapter takes only the directory's own lock, which a master holds whatever elected it,
// and never waits for it.
func directoryAdapter(options kahadb.Options) persistence.Adapter {
	return kahadb.New(options, file.New(file.Options{Directory: options.Directory, FailIfLocked: true, Logger: options.Logger}))
}

// impatient gives up on a lock, where a slave would wait and so take the place of the next master.
type impatient struct {
	locker lock.Locker
	wait   time.Duration
}

func (l impatient) Acquire(ctx context.Context) (lock.Term, error) {
	limited, cancel := context.WithTimeout(ctx, l.wait)
	defer cancel()
	term, err := l.locker.Acquire(limited)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return nil, fmt.Errorf("no lock after %v: the database cannot be reached, or %w", l.wait, tools.ErrInUse)
	}
	return term, err
}

// read opens the store without changing it. Exclusive in how applies to a database too.
func (s *namedStore) read(ctx context.Context, how tools.KahaDB) (_ *tools.Contents, err error) {
	if err := s.checkPresent(); err != nil {
		return nil, err
	}
	if s.KahaDB != nil {
		how.Options, how.Progress = s.KahaDB.Takeover(), showProgress
		return how.Read()
	}
	var term lock.Term
	if how.Exclusive {
		if term, err = s.Locker.Acquire(ctx); err != nil {
			return nil, err
		}
	}
	store, err := jdbc.OpenReadOnly(ctx, *s.JDBC)
	if err != nil && term != nil {
		_ = term.Release()
	}
	if err != nil {
		return nil, err
	}
	return tools.ReadStore(store, term)
}

// present reports whether the store is a directory that holds a journal, or several.
func (s *namedStore) present() (bool, error) {
	if s.KahaDB == nil {
		return false, nil
	}
	files, err := journal.List(disk.OS(s.KahaDB.Directory))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return len(files)+len(takeover.Members(s.KahaDB.Directory)) > 0, err
}

const checkPlace = "check the path, the working directory and, for a config, the -D properties and ACTIVEMQ_BASE"

// checkPresent refuses a directory with no journal.
func (s *namedStore) checkPresent() error {
	present, err := s.present()
	if err == nil && !present && s.KahaDB != nil {
		return fmt.Errorf("there is no store in %s: %s", s.KahaDB.Directory, checkPlace)
	}
	return err
}

// checkNew refuses a directory that holds a journal, which opening it would take over.
func (s *namedStore) checkNew() error {
	present, err := s.present()
	if present {
		return fmt.Errorf("%s holds a store already: name a new directory", s.KahaDB.Directory)
	}
	return err
}

// checkWhole refuses a node of a replicated group that may lack confirmed messages.
func (s *namedStore) checkWhole(ctx context.Context) error {
	if s.replica == nil {
		return nil
	}
	if err := s.replica.CheckInSync(ctx); err != nil {
		return fmt.Errorf("%s may lack confirmed messages (to copy it all the same, name the directory and not the config): %w", s.KahaDB.Directory, err)
	}
	return nil
}

// checkHandBack refuses to put delayed messages where ActiveMQ would not find them, as a wrong
// property or working directory would have it.
func (s *namedStore) checkHandBack(name string) error {
	if !s.SchedulerDeclared {
		return fmt.Errorf("ActiveMQ would not deliver delayed messages: name its activemq.xml, with schedulerSupport=\"true\", in place of %s", name)
	}
	if s.replica != nil {
		return errors.New("ActiveMQ cannot run a replicated store: name the config with which it will start")
	}
	if err := s.checkPresent(); err != nil {
		return err
	}
	if _, err := os.Stat(s.SchedulerDirectory); err != nil {
		return fmt.Errorf("%w: %s, or create that directory if ActiveMQ has never had a scheduler on this host", err, checkPlace)
	}
	return nil
}

// write does some work as the store's master.
func (s *namedStore) write(ctx context.Context, work func(persistence.Store) error) error {
	store, term, err := s.Adapter.Acquire(ctx)
	if errors.Is(err, lock.ErrLocked) {
		return fmt.Errorf("%s: %w", s.Store, tools.ErrInUse)
	} else if err != nil {
		return err
	}
	return errors.Join(work(store), store.Close(), term.Release())
}
