package drill

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"baton/failover/drill/history"
)

// keptFindings is how many broken promises a report spells out. All are counted.
const keptFindings = 20

// Report is the outcome of a drill. Times count from the start of its load.
type Report struct {
	Options Options   `json:"options"`
	Began   time.Time `json:"began"`
	// Group describes a live group. It is empty for a throw-away one.
	Group string `json:"group,omitempty"`
	// Passed tells that the group recovered from every fault and broke no promise.
	Passed bool `json:"passed"`
	// Failure is why the drill ended early. Losses are then unknown, and not counted.
	Failure   string               `json:"failure,omitempty"`
	Confirmed int                  `json:"confirmed"`
	Counts    map[history.Kind]int `json:"counts"`
	Findings  []history.Finding    `json:"findings,omitempty"`
	Rounds    []Round              `json:"rounds"`
	Timeline  []Event              `json:"timeline"`
	Flow      Flow                 `json:"flow"`
	// Levels says, after a soak, how each resource has grown. Visits counts its short-lived connections.
	Levels []Level `json:"levels,omitempty"`
	Visits int64   `json:"visits,omitempty"`
	// Evidence is the directory with the nodes' configs, logs and files, which is kept if the drill failed.
	Evidence string `json:"evidence,omitempty"`
}

// Round is the outcome of one fault.
type Round struct {
	Number int    `json:"number"`
	Fault  string `json:"fault"`
	// From and To are the masters before and after. To is empty if the group did not recover.
	From string `json:"from"`
	To   string `json:"to"`
	// Outage runs from the fault to the first receipt from a new master. If there was none, it is
	// the longest time with no receipt.
	Outage    time.Duration        `json:"outage_ns"`
	Confirmed int                  `json:"confirmed"`
	Counts    map[history.Kind]int `json:"counts"`

	began, struck, ended time.Duration
}

// Event is a line of the timeline.
type Event struct {
	At   time.Duration `json:"at_ns"`
	Text string        `json:"text"`
}

func (l *load) outage(struck, until time.Duration, master string) (longest time.Duration) {
	last := struck
	for _, receipt := range l.history.Receipts(struck, until) {
		if receipt.From.Node != master {
			return receipt.At - struck
		}
		longest, last = max(longest, receipt.At-last), receipt.At
	}
	return max(longest, until-last)
}

// conclude checks the history and completes the report. The clients have ended.
func (d *drill) conclude(failure error) {
	report := d.report
	report.Began, report.Passed, report.Counts = d.began, failure == nil, noFindings()
	receipts := d.history.Receipts(0, math.MaxInt64)
	report.Confirmed, report.Flow = len(receipts), flowOf(receipts)
	if failure != nil {
		report.Failure = failure.Error()
	}
	for _, level := range report.Levels {
		report.Passed = report.Passed && !level.Grows()
	}
	for i := range report.Rounds {
		r := &report.Rounds[i]
		r.Outage, r.Confirmed, r.Counts = d.outage(r.struck, r.ended, r.From), len(d.history.Receipts(r.began, r.ended)), noFindings()
	}
	for _, finding := range d.history.Check(failure == nil) {
		report.Counts[finding.Kind]++
		if i, _ := slices.BinarySearchFunc(report.Rounds, finding.At, byEnd); len(report.Rounds) > 0 {
			report.Rounds[min(i, len(report.Rounds)-1)].Counts[finding.Kind]++
		}
		if slices.Contains(history.Faults, finding.Kind) {
			if report.Passed = false; len(report.Findings) < keptFindings {
				report.Findings = append(report.Findings, finding)
			}
		}
	}
}

func byEnd(r Round, at time.Duration) int { return int(min(max(r.ended-at, -1), 1)) }

func noFindings() map[history.Kind]int {
	counts := map[history.Kind]int{}
	for _, kind := range history.Faults {
		counts[kind] = 0
	}
	return counts
}

// Outages returns the outages of the rounds with that fault, shortest first.
func (r *Report) Outages(fault string) (outages []time.Duration) {
	for _, round := range r.Rounds {
		if round.Fault == fault && round.To != "" {
			outages = append(outages, round.Outage)
		}
	}
	slices.Sort(outages)
	return outages
}

// Brief formats an outage.
func Brief(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

// String lays out the rounds and the verdict for a terminal.
func (r *Report) String() string {
	var text strings.Builder
	r.writeRounds(&text)
	for _, fault := range r.Options.Faults {
		if outages := r.Outages(fault); len(outages) > 1 {
			fmt.Fprintf(&text, "Outage after %s: median %s, longest %s\n", fault, Brief(outages[len(outages)/2]), Brief(slices.Max(outages)))
		}
	}
	if count := r.Counts[history.Redelivered]; count > 0 {
		fmt.Fprintf(&text, "Redelivered: %d whose acknowledgement a fault cut short, as is right.\n", count)
	}
	if count := r.Counts[history.WithinLag]; count > 0 {
		fmt.Fprintf(&text, "Asynchronous replication lost %d sends or acknowledgements, all within the lag that it had reported.\n", count)
	}
	r.writeLevels(&text)
	r.writeVerdict(&text)
	return text.String()
}

func (r *Report) writeRounds(text *strings.Builder) {
	kinds := history.Faults
	if r.Options.Store == Async {
		kinds = append(slices.Clone(kinds), history.WithinLag)
	}
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "\nround\tfault\tmaster\toutage\tconfirmed\t")
	for _, kind := range kinds {
		fmt.Fprintf(table, "%s\t", kind)
	}
	for _, round := range r.Rounds {
		fmt.Fprintf(table, "\n%d\t%s\t%s → %1s\t%s\t%s\t", round.Number, round.Fault, round.From, round.To, Brief(round.Outage), humanize.Comma(int64(round.Confirmed)))
		for _, kind := range kinds {
			fmt.Fprintf(table, "%d\t", round.Counts[kind])
		}
	}
	fmt.Fprint(table, "\n\n")
	table.Flush()
}

func (r *Report) writeVerdict(text *strings.Builder) {
	confirmed := humanize.Comma(int64(r.Confirmed))
	switch {
	case r.Passed && r.Counts[history.WithinLag] > 0:
		fmt.Fprintf(text, "\nPASSED: %s messages were confirmed, and none was lost beyond the reported lag.\n", confirmed)
	case r.Passed:
		fmt.Fprintf(text, "\nPASSED: all %s confirmed messages arrived, in order, and there was never a second master.\n", confirmed)
	case r.Failure != "":
		fmt.Fprintf(text, "\nFAILED before the messages could be counted: %s\n", r.Failure)
	case len(r.Findings) == 0:
		text.WriteString("\nFAILED: no message was lost, but a resource does not level off.\n")
	default:
		text.WriteString("\nFAILED. The first findings:\n")
	}
	for _, finding := range r.Findings {
		fmt.Fprintf(text, "%7.2f s  %s: %s\n", finding.At.Seconds(), finding.Kind, finding.Detail)
	}
	if r.Evidence != "" {
		fmt.Fprintf(text, "The nodes' configs, logs and files are kept in %s. The drill began at %s.\n", r.Evidence, r.Began.Format("15:04:05.000"))
	}
}
