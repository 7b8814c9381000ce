package drill

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"baton/failover/drill/history"
)

// The plot's size, in the units of its SVG.
const plotWidth, plotHeight = 1000, 160

// flowSteps is about how many parts the time of a drill is cut into.
const flowSteps = 200

// Flow counts the sends that were confirmed in each Step of the drill.
type Flow struct {
	Step      time.Duration `json:"step_ns"`
	Confirmed []int         `json:"confirmed"`
}

// flowOf takes receipts in order. It leaves out the last step, which is incomplete.
func flowOf(receipts []history.Receipt) (flow Flow) {
	if len(receipts) == 0 {
		return flow
	}
	end := receipts[len(receipts)-1].At
	flow.Step = max(end/flowSteps, 40*time.Millisecond)
	flow.Confirmed = make([]int, end/flow.Step)
	for _, receipt := range receipts {
		if i := int(receipt.At / flow.Step); i < len(flow.Confirmed) {
			flow.Confirmed[i]++
		}
	}
	return flow
}

//go:embed report.html
var pageSource string

type plot struct {
	Points  string
	Peak    int
	Length  time.Duration
	Outages []band
}

type band struct {
	Round
	X, Width float64
}

func (r *Report) plot() *plot {
	counts := r.Flow.Confirmed
	if len(counts) == 0 {
		return nil
	}
	peak := max(slices.Max(counts), 1)
	p := &plot{Peak: int(float64(peak) / r.Flow.Step.Seconds()), Length: r.Flow.Step * time.Duration(len(counts))}
	x := func(at time.Duration) float64 { return plotWidth * float64(at) / float64(p.Length) }
	points := fmt.Appendf(nil, "0,%d", plotHeight)
	for i, count := range counts {
		from, y := r.Flow.Step*time.Duration(i), plotHeight-plotHeight*count/peak
		points = fmt.Appendf(points, " %.1f,%d %.1f,%d", x(from), y, x(from+r.Flow.Step), y)
	}
	p.Points = fmt.Sprintf("%s %d,%d", points, plotWidth, plotHeight)
	for _, round := range r.Rounds {
		p.Outages = append(p.Outages, band{round, x(round.struck), max(x(round.Outage), 1)})
	}
	return p
}

// WriteHTML writes the report as one page that needs no other file.
func (r *Report) WriteHTML(w io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"brief":   Brief,
		"comma":   func(n int) string { return humanize.Comma(int64(n)) },
		"seconds": func(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	var verdict strings.Builder
	r.writeLevels(&verdict)
	r.writeVerdict(&verdict)
	subject := r.Group
	if subject == "" {
		subject = fmt.Sprintf("a throw-away group of %d nodes with %s", r.Options.Nodes, r.Options.Pairing)
	}
	return page.Execute(w, map[string]any{
		"Report": r, "Subject": subject, "Verdict": strings.TrimSpace(verdict.String()), "Plot": r.plot(), "Kinds": history.Faults,
	})
}
