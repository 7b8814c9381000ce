package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/hashicorp/go-hclog"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"baton/persistence"
	"baton/persistence/kahadb/scheduler"
	"baton/persistence/tools"
)

type storeCommand struct {
	Inspect  inspectCommand  `cmd:"" help:"Show destinations, counts, what keeps each file, and whether a takeover would succeed. Safe beside a live master."`
	Verify   verifyCommand   `cmd:"" help:"Check every checksum and decode every message. Safe beside a live master."`
	Salvage  salvageCommand  `cmd:"" help:"Copy what is intact in a damaged store to a new one, and name what is not."`
	Copy     copyCommand     `cmd:"" help:"Copy a store to an empty one of any kind."`
	Handback handbackCommand `cmd:"" help:"Move delayed messages to ActiveMQ's scheduler store, before going back to ActiveMQ."`
}

// oneStore holds the arguments of a command that only reads.
type oneStore struct {
	Store string `arg:"" help:"A KahaDB directory, or the activemq.xml that describes a store."`
	storeFlags
}

func (c *oneStore) read(ctx context.Context, log hclog.Logger) (*tools.Contents, error) {
	named, err := c.find(c.Store, log)
	if err != nil {
		return nil, err
	}
	contents, err := named.read(ctx, tools.KahaDB{})
	if err != nil {
		return nil, err
	}
	if err := named.mentionJobs("\n"); err != nil {
		contents.Problems = append(contents.Problems, err)
	}
	return contents, nil
}

// mentionJobs prints how many delayed messages ActiveMQ keeps beside the store, if any.
func (s *namedStore) mentionJobs(remark string) error {
	if s.SchedulerDirectory == "" {
		return nil
	}
	jobs, err := scheduler.Count(s.SchedulerDirectory)
	if jobs > 0 {
		fmt.Printf("ActiveMQ's scheduler store in %s holds %s.%s\n", s.SchedulerDirectory, english.Plural(jobs, "delayed message", ""), remark)
	}
	return err
}

type inspectCommand struct{ oneStore }

func (c *inspectCommand) Run(ctx context.Context, log hclog.Logger) error {
	contents, err := c.read(ctx, log)
	if err != nil {
		return err
	}
	defer contents.Close()
	if err := errors.Join(contents.Report(os.Stdout), listProblems(contents)); err != nil {
		return err
	}
	for _, directory := range contents.Directories {
		if directory.Refusal != nil {
			return errors.New("a takeover would be refused")
		}
	}
	return nil
}

type verifyCommand struct{ oneStore }

func (c *verifyCommand) Run(ctx context.Context, log hclog.Logger) error {
	contents, err := c.read(ctx, log)
	if err != nil {
		return err
	}
	defer contents.Close()
	intact, err := contents.Verify(ctx, showProgress)
	if err != nil {
		return err
	}
	fmt.Printf("Found %s intact.\n", summary(contents, intact))
	return listProblems(contents)
}

// twoStores holds the arguments of a command that copies.
type twoStores struct {
	Source string `arg:"" help:"A KahaDB directory, or the activemq.xml that describes a store. It is not changed."`
	Target string `arg:"" help:"A new directory, or the activemq.xml that describes an empty store."`
	storeFlags
}

type (
	copyCommand    struct{ twoStores }
	salvageCommand struct{ twoStores }
)

func (c *copyCommand) Run(ctx context.Context, log hclog.Logger) error {
	return c.copy(ctx, log, false)
}

func (c *salvageCommand) Run(ctx context.Context, log hclog.Logger) error {
	return c.copy(ctx, log, true)
}

func (c *twoStores) copy(ctx context.Context, log hclog.Logger, salvage bool) error {
	source, sourceErr := c.find(c.Source, log)
	target, targetErr := c.find(c.Target, log)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return err
	}
	if err := target.checkNew(); err != nil {
		return err
	}
	contents, err := source.read(ctx, tools.KahaDB{Exclusive: true, Salvage: salvage})
	if err != nil {
		return err
	}
	defer contents.Close()
	if !salvage && len(contents.Problems) > 0 {
		return listProblems(contents)
	}
	if err := source.checkWhole(ctx); err != nil {
		return err
	}
	var copied int64
	err = target.write(ctx, func(store persistence.Store) (err error) {
		copied, err = contents.CopyTo(ctx, store, salvage, showProgress)
		return err
	})
	if err != nil {
		return err
	}
	_ = listProblems(contents) // what salvage leaves behind is its result, not its failure
	fmt.Printf("Copied %s to %s.\n", summary(contents, copied), c.Target)
	if err := source.mentionJobs(" It is not copied: the new config needs that schedulerDirectory."); err != nil {
		log.Warn("ActiveMQ's scheduler store is not copied, and cannot be read", "error", err)
	}
	return nil
}

type handbackCommand struct {
	Config string `arg:"" help:"The activemq.xml with which ActiveMQ will start."`
	storeFlags
}

func (c *handbackCommand) Run(ctx context.Context, log hclog.Logger) error {
	named, err := c.find(c.Config, log)
	if err != nil {
		return err
	}
	if err := named.checkHandBack(c.Config); err != nil {
		return err
	}
	return named.write(ctx, func(store persistence.Store) error {
		moved, err := scheduler.HandBack(ctx, store, named.SchedulerDirectory, log)
		if err == nil {
			fmt.Printf("Moved %s to %s.\n", english.Plural(moved, "delayed message", ""), named.SchedulerDirectory)
		}
		return err
	})
}

func summary(contents *tools.Contents, messages int64) string {
	subscriptions := 0
	for _, d := range contents.Destinations {
		subscriptions += len(d.Subscriptions)
	}
	return english.WordSeries([]string{
		english.Plural(int(messages), "message", ""), english.Plural(len(contents.Destinations), "destination", ""),
		english.Plural(subscriptions, "subscription", ""), english.Plural(len(contents.Prepared), "prepared transaction", ""),
	}, "and")
}

// listProblems prints them, and returns an error if there are any.
func listProblems(contents *tools.Contents) error {
	for _, problem := range contents.Problems {
		fmt.Println("Damaged:", problem)
	}
	if len(contents.Problems) == 0 {
		return nil
	}
	return fmt.Errorf("%w: `baton store salvage` saves what is intact", tools.ErrDamaged)
}

// showProgress is a tools.Progress that draws a bar if standard error is a terminal.
func showProgress(stage string, total int64, bytes bool) func(int64) {
	if total == 0 || !term.IsTerminal(int(os.Stderr.Fd())) {
		return func(int64) {}
	}
	newBar := progressbar.Default
	if bytes {
		newBar = progressbar.DefaultBytes
	}
	bar := newBar(total, stage)
	return func(done int64) { _ = bar.Add64(done) } // more than the total only leaves the bar full
}
