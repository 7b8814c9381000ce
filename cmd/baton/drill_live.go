package main

import (
	"context"
	"slices"

	"github.com/alecthomas/kong"

	"baton/failover/client"
	"baton/failover/drill"
)

// liveRate is gentle, since the group has work of its own.
const liveRate = 100

// liveFlags point a drill at a running group.
type liveFlags struct {
	Live bool `help:"Drill a running group by handovers, on queues of the drill's own. Its other clients reconnect in each round."`
	nodes
	brokers
}

var (
	onlyLive    = []string{"admin", "broker", "user", "password", "timeout"}
	eitherDrill = []string{"live", "rounds", "rate", "interval", "patience", "json", "report", "log-level", "log-format"}
)

// choose runs the kind of drill that was asked for, and refuses the flags of the other.
func (c *drillCommand) choose(ctx context.Context, line *kong.Context) (*drill.Report, error) {
	var given []string
	for _, step := range line.Path {
		if step.Flag != nil {
			given = append(given, step.Flag.Name)
		}
	}
	for _, name := range given {
		if live := slices.Contains(onlyLive, name); live && !c.Group.Live {
			return nil, usageErrorf("--%s needs --live", name)
		} else if !live && c.Group.Live && !slices.Contains(eitherDrill, name) {
			return nil, usageErrorf("--%s does not apply to --live, which only hands over", name)
		}
	}
	if !c.Group.Live {
		return drill.Run(ctx, c.Options)
	}
	if !slices.Contains(given, "rate") {
		c.Rate = liveRate
	}
	listeners, err := client.Brokers(c.Group.Broker)
	if err != nil {
		return nil, err
	}
	return drill.RunLive(ctx, c.Options, drill.Live{Master: c.Group.master, Brokers: listeners, User: c.Group.User, Password: c.Group.Password})
}
