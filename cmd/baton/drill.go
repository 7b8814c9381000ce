package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/go-hclog"

	"baton/failover/drill"
)

type drillCommand struct {
	File string `arg:"" optional:"" help:"An activemq.xml whose store, locker and tuning to drill, in place of --store and --locker. Nothing that it names is touched."`
	defines
	drill.Options `embed:""`
	JSON          bool `help:"Print the report as JSON, and the timeline to standard error."`
}

func (c *drillCommand) Run(ctx context.Context, log hclog.Logger) (err error) {
	if c.File != "" {
		loaded, err := c.load(c.File, log)
		if err != nil {
			return err
		}
		if err := c.Adopt(loaded.Settings()); err != nil {
			return err
		}
	}
	if c.Program, err = os.Executable(); err != nil {
		return err
	}
	if c.Progress = os.Stdout; c.JSON {
		c.Progress = os.Stderr
	}
	report, err := drill.Run(ctx, c.Options)
	if err != nil {
		return err
	}
	if !c.JSON {
		fmt.Print(report)
	} else if err := json.NewEncoder(os.Stdout).Encode(report); err != nil {
		return err
	}
	if !report.Passed {
		return errors.New("the drill failed")
	}
	return nil
}
