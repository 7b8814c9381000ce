package perf

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// String describes the workload in a line.
func (o Options) String() string {
	parts := []string{english.Plural(o.Producers, "producer", ""), english.Plural(o.Consumers, "consumer", ""), o.Destination}
	if o.Producers > 0 {
		parts = append(parts, humanize.IBytes(uint64(o.Size)), map[bool]string{true: "persistent", false: "not persistent"}[o.Persistent],
			english.Plural(o.Outstanding, "receipt", "")+" outstanding")
	}
	if o.Transaction > 0 {
		parts = append(parts, fmt.Sprintf("transactions of %d", o.Transaction))
	}
	if o.Rate > 0 {
		parts = append(parts, humanize.Comma(int64(o.Rate))+" a second")
	}
	return strings.Join(parts, ", ")
}

// String lays the result out for a terminal.
func (r *Result) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Throughput\t%s messages a second (%s/s) over %.1f s\n",
		humanize.Comma(int64(r.Throughput)), humanize.IBytes(uint64(r.Throughput*float64(r.Workload.Size))), r.Seconds)
	if r.SendRate > 0 && r.Workload.Consumers > 0 {
		fmt.Fprintf(table, "Sending\t%s messages a second\n", humanize.Comma(int64(r.SendRate)))
	}
	if r.Receipt != nil {
		fmt.Fprintf(table, "Send to receipt\t%s\n", r.Receipt)
	}
	if r.Delivery != nil {
		fmt.Fprintf(table, "Send to delivery\t%s\n", r.Delivery)
	}
	fmt.Fprintf(table, "Client CPU\t%.2f µs a message\n", r.ClientCPU)
	fmt.Fprintf(table, "Messages\t%s sent, %s received: %d missing, %d repeated, %d reordered\n",
		humanize.Comma(r.Sent), humanize.Comma(r.Received), r.Missing, r.Repeated, r.Reordered)
	if r.Leftover > 0 {
		fmt.Fprintf(table, "Left over\t%s messages of earlier runs were consumed too, which lowers the figures\n", humanize.Comma(r.Leftover))
	}
	table.Flush()
	return text.String()
}

func (l *Latency) String() string {
	ms := func(d time.Duration) float64 { return d.Seconds() * 1000 }
	return fmt.Sprintf("p50 %.2f ms\tp90 %.2f ms\tp99 %.2f ms\tp99.9 %.2f ms\tmax %.2f ms", ms(l.P50), ms(l.P90), ms(l.P99), ms(l.P999), ms(l.Max))
}
