package tools

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize"

	"baton/persistence"
	"baton/persistence/kahadb/journal"
	"baton/persistence/kahadb/replay"
)

// Report writes what `baton store inspect` shows, short of the problems.
func (c *Contents) Report(to io.Writer) error {
	out := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "DESTINATION\tMESSAGES")
	for _, d := range c.Destinations {
		name := printable(d.Name.String())
		if d.Name == persistence.JobQueue {
			name += " (delayed messages)"
		}
		fmt.Fprintf(out, "%s\t%d\n", name, d.Messages)
		for _, subscription := range d.Subscriptions {
			name := subscription.Key.String()
			if subscription.Selector != "" {
				name += " where " + subscription.Selector
			}
			fmt.Fprintf(out, "  subscription %s\t%d\n", printable(name), subscription.Messages)
		}
	}
	if len(c.Prepared) > 0 {
		fmt.Fprintln(out, "\nPREPARED TRANSACTION\tSENDS\tACKNOWLEDGES")
	}
	for _, batch := range c.Prepared {
		fmt.Fprintf(out, "%s\t%d\t%d\n", batch.XID, len(batch.Adds), len(batch.Removes))
	}
	for _, directory := range c.Directories {
		directory.report(out)
	}
	if len(c.Directories) == 0 {
		fmt.Fprintln(out, "\nTakeover: needs no conversion. A Baton slave checks the privileges of its role as it starts.")
	}
	return out.Flush()
}

func (d *Directory) report(out io.Writer) {
	fmt.Fprintf(out, "\nFILE IN %s\tSIZE\tKEPT FOR\n", printable(d.Path))
	for i, file := range d.Files {
		fmt.Fprintf(out, "%s\t%s\t%s\n", journal.FileName(file.Number), humanize.IBytes(uint64(file.End)), d.reasons(file, i == len(d.Files)-1))
	}
	fmt.Fprintln(out)
	if d.Live {
		fmt.Fprintln(out, "A broker is master of this store, so the figures are moving.")
	}
	switch {
	case d.Refusal != nil:
		fmt.Fprintf(out, "Takeover: would be refused: %v\n", d.Refusal)
	case !d.ByActiveMQ:
		fmt.Fprintln(out, "Takeover: not needed. There is no index of ActiveMQ's, so the journal alone is the state.")
	default:
		fmt.Fprintf(out, "Takeover: would succeed. It would write %s, and rewrite %d of the destinations.\n",
			humanize.IBytes(uint64(d.Takeover.Bytes)), len(d.Takeover.Restated))
	}
}

// reasons says what keeps a file from being deleted.
func (d *Directory) reasons(file *replay.File, last bool) string {
	var reasons []string
	for _, what := range slices.Sorted(maps.Keys(d.Pins[file.Number])) {
		reasons = append(reasons, fmt.Sprintf("%s (%d)", printable(what), d.Pins[file.Number][what]))
	}
	if file.Governs != 0 {
		reasons = append(reasons, "acknowledgements back to "+journal.FileName(file.Governs))
	}
	if last {
		reasons = append(reasons, "being the newest")
	}
	if len(reasons) == 0 {
		return "nothing"
	}
	return strings.Join(reasons, ", ")
}

// printable quotes a name that a client chose if it could break the table or steer a terminal.
func printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(name)
	}
	return name
}
