package main

import (
	"fmt"

	"github.com/hashicorp/go-hclog"

	"baton/cmd/baton/config"
	"baton/cmd/baton/config/report"
)

// defines is the flag of every subcommand that reads a config.
type defines struct {
	Define map[string]string `short:"D" mapsep:"none" placeholder:"NAME=VALUE" help:"Value for the config's placeholder of that name. May be repeated."`
}

// load reads a config, or the built-in one if file is "", and logs what there is to say about it.
func (d defines) load(file string, log hclog.Logger) (*config.Config, error) {
	loaded, findings := config.Load(file, d.Define, log)
	levels := [...]hclog.Level{report.Notice: hclog.Info, report.Warning: hclog.Warn, report.Error: hclog.Error}
	for _, finding := range findings.Findings() {
		log.Log(levels[finding.Severity], finding.At.String()+": "+finding.Text)
	}
	if loaded == nil {
		return nil, configError(findings.Errors())
	}
	return loaded, nil
}

// configError is the number of errors in a config, which have been shown.
type configError int

func (e configError) Error() string {
	if e == 1 {
		return "the config has 1 error"
	}
	return fmt.Sprintf("the config has %d errors", int(e))
}

// ExitCode tells a supervisor that starting again will not help.
func (configError) ExitCode() int { return exitConfig }

type checkCommand struct {
	File string `arg:"" help:"An activemq.xml."`
	defines
	Print bool `help:"Also print the effective settings, with secrets hidden."`
}

func (c *checkCommand) Run() error {
	loaded, findings := config.Load(c.File, c.Define, hclog.NewNullLogger())
	for _, finding := range findings.Findings() {
		fmt.Println(finding)
	}
	if loaded == nil {
		return configError(findings.Errors())
	}
	if c.Print {
		fmt.Print(loaded.Settings())
	}
	_, err := fmt.Printf("%s: baton start accepts this config\n", c.File)
	return err
}
