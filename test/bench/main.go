// Bench measures Baton beside other brokers, in one run and through the same clients, and prints
// Markdown tables. Run it from the top of the repository with `make bench`.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

// bench is the settings of a run.
type bench struct {
	Baton     string         `default:"bin/baton" type:"existingfile" help:"The program to measure."`
	Configs   string         `default:"internal/testenv/configs" type:"existingdir" help:"The configs, which all brokers share."`
	Directory string         `type:"existingdir" help:"Put the brokers' files beneath this directory."`
	Peers     []string       `default:"activemq,activemq6,artemis,rabbitmq" enum:"activemq,activemq6,artemis,rabbitmq,rabbitmq-classic," help:"The brokers to compare with: ${enum}. Targets are ratios to the first."`
	Width     bool           `help:"Time each feature, in place of the main workloads."`
	Chart     string         `type:"path" help:"Also draw the throughput rows in this SVG file."`
	Rows      *regexp.Regexp `default:"." help:"Measure only the rows whose names match."`
	Repeats   int            `default:"3" help:"Measurements of each row."`
	WarmUp    time.Duration  `default:"3s" help:"Load before a row's first measurement; a quarter as much before the others."`
	Duration  time.Duration  `default:"2s" help:"Length of each measurement."`
	Scale     float64        `default:"1" help:"Multiplies the numbers of messages and connections in the size and recovery rows."`

	brokers []broker // Baton first
	// runs holds Baton's measurements by row.
	runs map[string][]run
	bars []bar
	keys func() (string, error)
	// failures holds what went wrong with Baton. A peer's failure is only shown.
	failures []error
}

func main() {
	var b bench
	kong.Parse(&b, kong.Name("bench"))
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := b.run(ctx)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(ctx context.Context) (err error) {
	if b.Directory, err = os.MkdirTemp(b.Directory, "baton-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.Directory)
	b.brokers, b.runs, b.keys = []broker{baton}, map[string][]run{}, sync.OnceValues(b.makeKeys)
	for _, name := range b.Peers {
		if name != "" {
			b.brokers = append(b.brokers, peers[name])
		}
	}
	fmt.Printf("Measured on %d cores (%s), which brokers and clients share. Each figure is the median of %d runs of %s, ± half their range.\n",
		runtime.NumCPU(), processorName(), b.Repeats, b.Duration)
	chosen := slices.Concat(rows, openWireRows, bridgeRows)
	if b.Width {
		chosen = slices.Clone(width)
	}
	chosen = slices.DeleteFunc(chosen, func(r row) bool { return !b.Rows.MatchString(r.name) })
	b.throughput(ctx, chosen)
	if err = b.caps(chosen); !b.Width {
		b.size(ctx)
		b.console(ctx)
	}
	return errors.Join(append(b.failures, err, b.drawChart(), ctx.Err())...)
}

// fail notes that a broker could not complete a row.
func (b *bench) fail(who broker, row string, err error) {
	err = fmt.Errorf("%s, %s: %w", who.name, row, err)
	if log.Print(err); who.name == baton.name {
		b.failures = append(b.failures, err)
	}
}
