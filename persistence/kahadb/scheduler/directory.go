// Package scheduler moves delayed messages between ActiveMQ's scheduler store, a KahaDB directory of
// its own, and persistence.JobQueue, where Baton keeps them.
//
// No change spans both stores, so jobs travel through a transit file in the scheduler's directory:
// a journal file under a name that ActiveMQ ignores. Its jobs belong to Baton, which adds those that
// JobQueue lacks before it serves. One rename moves all jobs from one broker to the other, so that
// after a crash at any point exactly one of them fires each job.
//
//	in:  write a draft that removes all jobs; write the transit file; RENAME the draft into the
//	     journal; add the jobs to JobQueue; delete the transit file
//	out: write the transit file; empty JobQueue; RENAME the transit file into the journal
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/hashicorp/go-hclog"

	"baton/lock"
	"baton/lock/file"
	"baton/persistence/kahadb/disk"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/replay"
	"baton/persistence/kahadb/takeover"
)

const (
	transitFile = "baton-jobs.transit"
	// While removalFile exists, ActiveMQ still has the jobs and the transit file does not count.
	removalFile = "baton-jobs.removal"
)

// directory is ActiveMQ's scheduler store, with its lock held.
type directory struct {
	disk.Dir
	path    string
	term    lock.Term
	journal *replay.Journal
	logger  hclog.Logger
}

// wrapDir lets tests see every change to the directory.
var wrapDir = func(dir disk.Dir) disk.Dir { return dir }

func openDirectory(ctx context.Context, path string, logger hclog.Logger) (*directory, error) {
	term, err := file.New(file.Options{Directory: path, Logger: logger}).Acquire(ctx)
	if err != nil {
		return nil, err
	}
	d := &directory{Dir: wrapDir(disk.OS(path)), path: path, term: term, logger: logger}
	if d.journal, err = replay.OpenJournal(path); err != nil {
		return nil, errors.Join(err, term.Release())
	}
	if d.has(removalFile) {
		if err = d.discard(transitFile); err == nil {
			err = d.discard(removalFile)
		}
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

func (d *directory) close() error {
	d.journal.Close()
	return d.term.Release()
}

func (d *directory) has(name string) bool {
	_, err := os.Stat(d.Path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (d *directory) discard(name string) error {
	if err := disk.Discard(d, name); err != nil {
		return err
	}
	return d.Sync()
}

func (d *directory) rename(from, to string) error {
	if err := d.term.Check(); err != nil {
		return err
	}
	if err := d.Rename(from, to); err != nil {
		return err
	}
	return d.Sync()
}

// write makes a journal file, with a batch for each command, appear whole under a name.
func (d *directory) write(name string, commands func(emit func(*journal.Command) error) error) error {
	draft, err := disk.Draft(d, name, func(out io.Writer) error {
		var batch []byte
		length := len(journal.EndMark)
		err := commands(func(c *journal.Command) error {
			batch = journal.AppendCommand(journal.BeginBatch(batch[:0]), c)
			if length += len(batch); length > journal.MaxFileLength {
				return errors.New("the delayed messages take more than 2 GiB, which is the most that can be moved")
			}
			journal.FinishBatch(batch)
			_, err := out.Write(batch)
			return err
		})
		if err == nil {
			_, err = io.WriteString(out, journal.EndMark)
		}
		return err
	})
	if err != nil {
		return err
	}
	return d.rename(draft, name)
}

// appendToJournal makes a file the highest of the journal, which must have been scanned. ActiveMQ
// replays it when it starts.
func (d *directory) appendToJournal(name string) error {
	if err := takeover.Seal(takeover.Options{Directory: d.path, Logger: d.logger, Check: d.term.Check}, d.journal); err != nil {
		return err
	}
	return d.rename(name, journal.FileName(d.journal.Next()))
}

// withdraw moves jobs from ActiveMQ's journal to the transit file.
func (d *directory) withdraw(jobs []*storedJob) error {
	err := d.write(removalFile, func(emit func(*journal.Command) error) error { return emit(&removeAll) })
	if err != nil {
		return err
	}
	err = d.write(transitFile, func(emit func(*journal.Command) error) error {
		var command journal.Command
		for _, job := range jobs {
			if err := readJob(d.journal, job, &command); err != nil {
				return err
			}
			if err := emit(&command); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return errors.Join(err, d.discard(transitFile), d.discard(removalFile))
	}
	return d.appendToJournal(removalFile)
}

// eachInTransit visits the commands of the transit file.
func (d *directory) eachInTransit(visit func(*journal.Command) error) error {
	transit, size, err := disk.OpenSized(d, transitFile)
	if err != nil {
		return err
	}
	defer transit.Close()
	var decoder journal.Decoder
	var command journal.Command
	for reader := journal.NewReader(transit, size, 0); ; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", transitFile, err)
		}
		for _, record := range batch.Records() {
			if err := decoder.Decode(record, &command); err != nil || command.Kind != journal.AddJob {
				return fmt.Errorf("%s: %w", transitFile, replay.ErrUnreadable)
			}
			if err := visit(&command); err != nil {
				return err
			}
		}
	}
}
