package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"

	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/pagefile"
	"baton/persistence/kahadb/replay"
)

const (
	indexName = "scheduleDB"
	// indexToken starts page 0 of every index since ActiveMQ 5.11.
	indexToken = "\x57\xed\x64\x2b\x1e\xe3\x47\xb3\xbe\x6d\xb7\x29\x7d\x50\x04\x09"
	// schedulerName is the only scheduler that ActiveMQ's broker uses.
	schedulerName = "JMS"
	// anyTime in a remove matches a job whenever it is due.
	anyTime = -1
)

// storedJob is a job in ActiveMQ's store. Next is when it is due, and the record at its location
// holds the message.
type storedJob struct {
	journal.Job
	replay.Location
}

// schedule is the live jobs, by id.
type schedule map[string]*storedJob

// readJobs returns the jobs of a scheduler store in the order in which they are due: those of its
// index, if it has one, as the journal behind the index's checkpoint has changed them.
func readJobs(directory string, j *replay.Journal) ([]*storedJob, error) {
	jobs := schedule{}
	checkpoint, err := jobs.loadIndex(directory)
	if err != nil {
		return nil, err
	}
	err = j.Scan(0, func(_ *replay.File, at replay.Location, c *journal.Command) {
		if c.Job != nil && c.Job.Scheduler == schedulerName && at.Compare(checkpoint) > 0 {
			jobs.apply(at, c)
		}
	})
	if damage := j.Damage(); err == nil && len(damage) > 0 {
		err = damage[0]
	}
	return slices.SortedFunc(maps.Values(jobs), func(a, b *storedJob) int {
		return cmp.Or(cmp.Compare(a.Next, b.Next), a.Compare(b.Position))
	}), err
}

// removeAll is how Baton empties the store.
var removeAll = journal.Command{Kind: journal.RemoveJobs, Job: &journal.Job{Scheduler: schedulerName, Start: math.MinInt64, End: math.MaxInt64}}

// endsEmptied reports whether the last file shows that no job has come since Baton emptied the store.
// That spares each later failover the reading of the others.
func endsEmptied(j *replay.Journal) (emptied bool, err error) {
	err = j.Scan(j.Next()-1, func(_ *replay.File, _ replay.Location, c *journal.Command) {
		if c.Job != nil {
			emptied = c.Kind == removeAll.Kind && *c.Job == *removeAll.Job
		}
	})
	return emptied && len(j.Damage()) == 0, err
}

// readJob gives the command that would add a job as it stands now, and checks its message.
func readJob(j *replay.Journal, job *storedJob, command *journal.Command) error {
	err := j.Read(job.Location, command)
	if err == nil && (command.Kind != journal.AddJob || command.Job.ID != job.ID) {
		err = replay.ErrUnreadable
	}
	if err == nil {
		command.Job = &job.Job
		_, err = jobOf(command)
	}
	if err != nil {
		return fmt.Errorf("job %q: %w", job.ID, err)
	}
	return nil
}

// apply does nothing if the index, which may be ahead of its checkpoint, has the change already.
func (s schedule) apply(at replay.Location, c *journal.Command) {
	job := s[c.Job.ID]
	switch c.Kind {
	case journal.AddJob:
		if job == nil {
			s[c.Job.ID] = &storedJob{*c.Job, at}
		}
	case journal.RescheduleJob:
		if job != nil && job.Next == c.Job.Due {
			if job.Next = c.Job.Next; job.Cron == "" && job.Repeat > 0 {
				job.Repeat--
			}
		}
	case journal.RemoveJob:
		if job != nil && (c.Job.Due == anyTime || c.Job.Due == job.Next) {
			delete(s, job.ID)
		}
	case journal.RemoveJobs:
		maps.DeleteFunc(s, func(_ string, job *storedJob) bool { return c.Job.Start <= job.Next && job.Next <= c.Job.End })
	case journal.DestroyScheduler:
		clear(s)
	}
}

// loadIndex reads scheduleDB.data, whose page 0 holds
//
//	token | version int32 | presence byte, checkpoint | tree of schedulers int64
//
// That tree maps a name to the name again and a tree of jobs, which maps a time to the jobs due then.
func (s schedule) loadIndex(directory string) (checkpoint journal.Position, err error) {
	file, err := pagefile.Open(directory, indexName)
	if errors.Is(err, fs.ErrNotExist) {
		return checkpoint, nil
	} else if err != nil {
		return checkpoint, err
	}
	defer file.Close()
	var schedulers int64
	err = file.Read(0, func(d *pagefile.Decoder) {
		if string(d.Bytes(len(indexToken))) != indexToken {
			d.Fail()
		}
		d.Int32()
		if position := replay.DecodeOptionalPosition(d); position != nil {
			checkpoint = *position
		}
		schedulers = d.Int64()
	})
	if err != nil {
		return checkpoint, err
	}
	decodeRoot := func(d *pagefile.Decoder) int64 { d.UTF(); return d.Int64() }
	return checkpoint, pagefile.Tree(file, schedulers, (*pagefile.Decoder).Text, decodeRoot).Each(func(name string, root int64) error {
		if name != schedulerName {
			return nil
		}
		return pagefile.Tree(file, root, (*pagefile.Decoder).Int64, decodeJobs).Each(s.addAll)
	})
}

func (s schedule) addAll(_ int64, jobs []*storedJob) error {
	for _, job := range jobs {
		s[job.ID] = job
	}
	return nil
}

func decodeJobs(d *pagefile.Decoder) (jobs []*storedJob) {
	for range d.Count(4) {
		job := &storedJob{Job: journal.Job{
			Scheduler: schedulerName, ID: d.Text(), Repeat: d.Int32(),
			Start: d.Int64(), Delay: d.Int64(), Next: d.Int64(), Period: d.Int64(), Cron: d.Text(),
		}, Location: decodeLocation(d)}
		if d.Bool() {
			decodeLocation(d) // of the latest reschedule
		}
		jobs = append(jobs, job)
	}
	return jobs
}

func decodeLocation(d *pagefile.Decoder) replay.Location {
	location := replay.DecodeLocation(d)
	d.Bytes(1) // the type of the record
	return location
}
