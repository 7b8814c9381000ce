// Baton is a message broker that stands in for a master-slave group of Apache ActiveMQ Classic.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/hashicorp/go-hclog"
)

// commandLine lists the subcommands. Each is a struct in a file of its own, with a Run method that
// may ask for a context.Context, which ends at SIGINT or SIGTERM, and for an hclog.Logger.
type commandLine struct {
	LogLevel  string `help:"Least severe level to log: ${enum}." enum:"debug,info,warn,error" default:"info" env:"BATON_LOG_LEVEL"`
	LogFormat string `help:"Form of log lines: ${enum}." enum:"text,json" default:"text" env:"BATON_LOG_FORMAT"`

	Start   startCommand   `cmd:"" help:"Run a node: the master, or a slave that waits to take over."`
	Check   checkCommand   `cmd:"" help:"Say whether start would accept a config, and what in it has no effect."`
	Promote promoteCommand `cmd:"" help:"Make a replicated node master when no node that is in sync is left."`
	Drill   drillCommand   `cmd:"" help:"Prove a failover: fault a throw-away group under load, and count what is lost."`
	Perf    perfCommand    `cmd:"" help:"Load any STOMP broker, and print throughput and latency."`
	Store   storeCommand   `cmd:"" help:"Inspect, verify, salvage or copy a store of either broker, or hand delayed messages back."`
	Namesrv namesrvCommand `cmd:"" help:"Run a name server, which tells clients where the masters of several groups are."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

func main() {
	os.Exit(run(os.Args[1:]))
}

func run(arguments []string) int {
	var line commandLine
	parser := kong.Must(&line, kong.Name("baton"),
		kong.Description("A message broker that stands in for a master-slave group of ActiveMQ Classic."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}))
	if len(arguments) == 0 {
		arguments = []string{"--help"}
	}
	command, err := parser.Parse(arguments)
	if err != nil {
		fmt.Fprintf(os.Stderr, "baton: %v\nRun \"baton --help\" for usage.\n", err)
		return exitUsage
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// The first signal asks for a clean stop. With the handler gone, a second one ends the process.
	context.AfterFunc(ctx, stop)
	command.BindTo(ctx, (*context.Context)(nil))
	command.BindTo(line.logger(), (*hclog.Logger)(nil))

	if err = command.Run(); err == nil {
		return 0
	}
	if line.LogFormat == "json" {
		line.logger().Error(err.Error())
	} else {
		fmt.Fprintln(os.Stderr, "baton:", printable(err.Error(), "\n\t"))
	}
	return exitCodeOf(err)
}

func (line *commandLine) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{
		Level:      hclog.LevelFromString(line.LogLevel),
		JSONFormat: line.LogFormat == "json",
	})
}
