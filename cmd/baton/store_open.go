package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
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
	"baton/persistence/kahadb/takeover"
	"baton/persistence/tools"
)

// storeFlags are common to the commands of `baton store`.
type storeFlags struct {
	defines
	Wait time.Duration `default:"15s" help:"How long to wait for a database's lock, such as for the lease of a killed master to run out."`
}

// namedStore is a store that an argument names. Nothing of it has been touched.
type namedStore struct{ config.Store }

// find takes a name for that of a config if it is a file or looks like one, and else for a directory.
func (f *storeFlags) find(name string, log hclog.Logger) (*namedStore, error) {
	if strings.HasPrefix(name, "jdbc:") || strings.HasPrefix(name, "postgres") && strings.Contains(name, "://") {
		return nil, errors.New("name a database by the activemq.xml that describes it, which also tells its tables and its lock")
	}
	info, err := os.Stat(name)
	if err == nil && info.IsDir() || err != nil && !strings.Contains(strings.ToLower(name), ".xml") {
		options := kahadb.DefaultOptions()
		options.Directory, options.Logger = name, log
		locker := file.New(file.Options{Directory: name, FailIfLocked: true, Logger: log})
		return &namedStore{config.Store{KahaDB: &options, Adapter: kahadb.New(options, locker)}}, nil
	}
	loaded, err := f.load(name, log)
	if err != nil {
		return nil, err
	}
	named := &namedStore{loaded.Store}
	switch {
	case named.JDBC != nil:
		named.Locker = impatient{named.Locker, f.Wait}
		named.Adapter, err = jdbc.New(*named.JDBC, named.Locker)
		return named, err
	case named.KahaDB == nil:
		return nil, fmt.Errorf("%s describes a broker that stores nothing", name)
	}
	return named, nil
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
	if o := s.KahaDB; o != nil {
		how.Options = takeover.Options{Directory: o.Directory, IndexDirectory: o.IndexDirectory, MaxFileLength: o.MaxFileLength}
		how.Progress = showProgress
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

// checkNew refuses a directory that holds a journal, which opening it would take over.
func (s *namedStore) checkNew() error {
	if s.KahaDB == nil {
		return nil
	}
	files, err := journal.List(disk.OS(s.KahaDB.Directory))
	if len(files)+len(takeover.Members(s.KahaDB.Directory)) > 0 {
		return fmt.Errorf("%s holds a store already: name a new directory", s.KahaDB.Directory)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// write does some work as the store's master.
func (s *namedStore) write(ctx context.Context, work func(persistence.Store) error) error {
	if s.KahaDB != nil {
		if err := tools.CheckUnused(s.KahaDB.Directory); err != nil {
			return err
		}
	}
	store, term, err := s.Adapter.Acquire(ctx)
	if err != nil {
		return err
	}
	return errors.Join(work(store), store.Close(), term.Release())
}
