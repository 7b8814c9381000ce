package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/alecthomas/kong"
	"github.com/google/renameio/v2"
	"github.com/hashicorp/go-hclog"

	"baton/failover/drill"
)

type drillCommand struct {
	File string `arg:"" optional:"" help:"An activemq.xml whose store, locker and tuning to drill, in place of --store and --locker. Nothing that it names is touched."`
	defines
	drill.Options `embed:""`
	JSON          bool      `help:"Print the report as JSON, and the timeline to standard error."`
	Report        string    `type:"path" placeholder:"FILE" help:"Also write the report as one HTML page."`
	Group         liveFlags `embed:"" group:"Live group"`
}

func (c *drillCommand) Run(ctx context.Context, line *kong.Context, log hclog.Logger) (err error) {
	if c.File != "" && c.Group.Live {
		return usageErrorf("--live takes the addresses of a running group, not a config")
	}
	// A page that cannot be written is better known before the drill than after it.
	var page *renameio.PendingFile
	if c.Report != "" {
		if old, err := os.Stat(c.Report); err == nil && !old.Mode().IsRegular() {
			return usageErrorf("--report needs a regular file, which %s is not", c.Report)
		}
		if page, err = renameio.NewPendingFile(c.Report, renameio.WithTempDir(filepath.Dir(c.Report)), renameio.WithPermissions(0o644)); err != nil {
			return err
		}
		defer func() { _ = page.Cleanup() }()
	}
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
	report, err := c.choose(ctx, line)
	if err != nil {
		return err
	}
	if !c.JSON {
		fmt.Print(report)
	} else if err := json.NewEncoder(os.Stdout).Encode(report); err != nil {
		return err
	}
	if page != nil {
		if err := report.WriteHTML(page); err != nil {
			return err
		}
		if err := page.CloseAtomicallyReplace(); err != nil {
			return err
		}
	}
	if !report.Passed {
		return errors.New("the drill failed")
	}
	return nil
}
