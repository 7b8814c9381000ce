// Baton is a message broker that stands in for a master-slave group of Apache ActiveMQ Classic.
package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/hashicorp/go-hclog"
	"github.com/willabides/kongplete"
)

// commandLine lists the subcommands. Each is a struct in a file of its own, with a Run method that
// may ask for a context.Context, which ends at SIGINT or SIGTERM, and for an hclog.Logger.
type commandLine struct {
	LogLevel  word `help:"Least severe level to log: ${enum}." enum:"debug,info,warn,error" default:"info" env:"BATON_LOG_LEVEL"`
	LogFormat word `help:"Form of log lines: ${enum}." enum:"text,json" default:"text" env:"BATON_LOG_FORMAT"`

	Start   startCommand   `cmd:"" group:"Run:" help:"Run a node: the master, or a slave that waits to take over."`
	Check   checkCommand   `cmd:"" group:"Run:" help:"Say whether start would accept a config, and what in it has no effect."`
	Namesrv namesrvCommand `cmd:"" group:"Run:" help:"Run a name server, which tells clients where the masters of several groups are."`

	Status   statusCommand   `cmd:"" group:"Operate:" help:"Show who is master, and what is piling up."`
	Handover handoverCommand `cmd:"" group:"Operate:" help:"Make the master a slave, if another node is ready to take over."`
	Promote  promoteCommand  `cmd:"" group:"Operate:" help:"Make a replicated node master when no node that is in sync is left."`
	Store    storeCommand    `cmd:"" group:"Operate:" help:"Inspect, verify, salvage or copy a store of either broker, or hand delayed messages back."`

	Send    sendCommand    `cmd:"" group:"Messages:" help:"Send a message, or one for each line of input."`
	Receive receiveCommand `cmd:"" group:"Messages:" help:"Consume messages, and print them."`
	Browse  browseCommand  `cmd:"" group:"Messages:" help:"List a queue's messages, and consume none."`
	Purge   purgeCommand   `cmd:"" group:"Messages:" help:"Delete a queue's messages."`

	Drill drillCommand `cmd:"" group:"Prove:" help:"Prove a failover: fault a throw-away group under load, and count what is lost."`
	Perf  perfCommand  `cmd:"" group:"Prove:" help:"Load any STOMP broker, and print throughput and latency."`

	Version    versionCommand    `cmd:"" group:"About:" help:"Print the version."`
	Completion completionCommand `cmd:"" group:"About:" help:"Print the script for a shell's tab completion."`
}

// word is a choice among some words, in any letter case.
type word string

// UnmarshalText is called by the parser.
func (w *word) UnmarshalText(text []byte) error {
	*w = word(bytes.ToLower(bytes.TrimSpace(text)))
	return nil
}

func main() {
	os.Exit(run(os.Args[1:]))
}

func run(arguments []string) int {
	var line commandLine
	parser := kong.Must(&line, kong.Name("baton"),
		kong.Description("A message broker that stands in for a master-slave group of ActiveMQ Classic."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}))
	kongplete.Complete(parser) // exits if a shell is asking
	if len(arguments) == 0 || arguments[0] == "help" {
		arguments = append(arguments[min(len(arguments), 1):], "--help")
	}
	if arguments[0] == "--version" {
		arguments[0] = "version"
	}
	command, err := parser.Parse(arguments)
	if err != nil {
		line.LogFormat = cmp.Or(line.LogFormat, word(os.Getenv("BATON_LOG_FORMAT")))
		return line.report(usageErrorf("%w\nRun \"baton --help\" for usage", err))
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
	return line.report(err)
}

// report shows the error that ends the program, and returns its exit code.
func (line *commandLine) report(err error) int {
	if line.LogFormat == "json" {
		line.logger().Error(err.Error())
	} else {
		fmt.Fprintln(os.Stderr, "baton:", printable(err.Error(), "\n\t"))
	}
	return exitCodeOf(err)
}

func (line *commandLine) logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{
		Level:             hclog.LevelFromString(string(line.LogLevel)),
		JSONFormat:        line.LogFormat == "json",
		IndependentLevels: true,
	})
}
