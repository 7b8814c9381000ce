package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"baton/failover/drill"
)

type drillCommand struct {
	drill.Options `embed:""`
	JSON          bool `help:"Print the report as JSON, and the timeline to standard error."`
}

func (c *drillCommand) Run(ctx context.Context) (err error) {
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
