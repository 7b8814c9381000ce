package config

import (
	"cmp"
	"io/fs"
	"math"
	"path/filepath"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"baton/broker/connector"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
)

func (r *reader) systemUsage(t *table.Table) {
	limits := &r.config.Broker.Limits
	failIfNoSpace(t, &limits.FailIfNoSpace, &limits.FailAfter)
	t.Child("memoryUsage", table.Define("memoryUsage", "Memory for messages. It is cut to half of the container's or machine's memory.", r.memoryUsage)).Implicit()
	t.Child("storeUsage", r.diskUsage("storeUsage", "Disk for persistent messages.", &limits.Store, func() string {
		if files := r.config.Store.KahaDB; files != nil {
			return files.Directory
		}
		return ""
	})).Implicit()
	t.Child("tempUsage", r.diskUsage("tempUsage", "Disk for non-persistent messages that do not fit in memory.", &limits.Temp, func() string {
		return r.config.Broker.TempDirectory
	})).Implicit()
	t.Child("destinationUsage", shareOfMemory("destinationUsage", "destinations, durable subscriptions and retained messages", &limits.Destinations)).Implicit()
	t.Child("clientUsage", shareOfMemory("clientUsage", "consumers, producers, transactions and temporary destinations", &limits.Clients)).Implicit()
	t.Ignore("jobSchedulerUsage", "scheduled jobs count against storeUsage")
	t.Ignore("name checkLimitsLogLevel", "it concerns only ActiveMQ's log")
}

func unusedByUsage(t *table.Table) {
	t.Ignore("name percentUsageMinDelta pollingTime", "it concerns only how ActiveMQ reports usage")
}

func (r *reader) memoryUsage(t *table.Table) {
	limit := &r.config.Broker.Limits.Memory
	var percent int
	t.Size("limit", limit, "In bytes.")
	t.Range("percentOfJvmHeap", &percent, 1, 100, "A share of the heap that Java would take by default: a quarter of the container's or machine's memory.").NoDefault()
	unusedByUsage(t)
	t.Then(func() {
		memory := machineMemory()
		switch {
		case percent > 0:
			*limit = memory / 4 * int64(percent) / 100
		case *limit == 0 || *limit > memory/2:
			// The garbage collector needs as much again as is in use.
			if *limit = memory / 2; t.Given("limit") {
				t.Reportf(report.Warning, "the memory limit is cut to %s, half of what this machine or container has", humanize.IBytes(uint64(*limit)))
			}
		}
	})
}

func shareOfMemory(name, purpose string, limit *int64) table.Element {
	return table.Define(name, "Memory for "+purpose+". Baton only.", func(t *table.Table) {
		t.Size("limit", limit, "In bytes; an eighth of the container's or machine's memory unless set.").NoDefault()
		t.Then(func() {
			if !t.Given("limit") || *limit == 0 {
				*limit = machineMemory() / 8
			}
		})
	})
}

// connectionMemory is twice what an idle connection takes, so that they leave half of the memory.
const connectionMemory = 64 << 10

// Capacity returns the limits that the listeners share. The connections leave open files for the
// store, the locker, bridges and the HTTP interface.
func (c *Config) Capacity() *connector.Capacity {
	connections := machineMemory() / connectionMemory
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil {
		all := int64(min(files.Cur, math.MaxInt32))
		connections = min(connections, all-min(all/2, 1024))
	}
	return connector.NewCapacity(int(connections), c.Broker.Limits.Memory)
}

// machineMemory is the limit of the container, or else the memory of the machine.
func machineMemory() int64 {
	memory, _ := memlimit.FromSystem()
	if limit, err := memlimit.FromCgroup(); err == nil {
		memory = min(memory, limit)
	}
	return int64(memory)
}

func (r *reader) diskUsage(name, doc string, limit *int64, directory func() string) table.Element {
	return table.Define(name, doc, func(t *table.Table) {
		asked, total, percent := *limit, int64(0), 0
		t.Size("limit", &asked, "In bytes; 0 is no limit. It is cut to what the disk has room for at the start.")
		t.Range("percentLimit", &percent, 0, 100, "The limit as a share of the disk.").NoDefault()
		t.Size("total", &total, "The size to assume for the disk.").NoDefault()
		unusedByUsage(t)
		t.Then(func() {
			*limit = asked
			if !r.config.Broker.Persistent || directory() == "" {
				return
			}
			size, room, err := diskSpace(directory())
			if err != nil {
				return // The store reports what is wrong with its directory.
			}
			if percent > 0 {
				*limit = cmp.Or(total, size) / 100 * int64(percent)
			}
			if *limit > room {
				// A limit of 0 would be none.
				if *limit = max(room, 1); t.Given("limit") && t.Sound() {
					t.Reportf(report.Notice, "the limit of %s is cut to the %s that the disk has room for", name, humanize.IBytes(uint64(room)))
				}
			}
		})
	})
}

// diskSpace returns the size of the disk that holds a directory, or would hold it, and how much the
// directory could grow to.
func diskSpace(directory string) (size, room int64, err error) {
	var disk unix.Statfs_t
	for path := directory; ; path = filepath.Dir(path) {
		if err = unix.Statfs(path, &disk); err == nil {
			break
		} else if path == filepath.Dir(path) {
			return 0, 0, err
		}
	}
	// A file that cannot be seen, perhaps because the master has just deleted it, counts as nothing.
	// The separator makes the walk follow a directory that is a symbolic link.
	err = filepath.WalkDir(directory+string(filepath.Separator), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				room += info.Size()
			}
		}
		return nil
	})
	block := uint64(disk.Bsize)
	return int64(disk.Blocks * block), room + int64(disk.Bavail*block), err
}
