package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// missing stands for a figure that a broker does not have.
var missing = math.NaN()

// samples is the repeated measurements of one figure. It is empty if the broker has none.
type samples []float64

func (s samples) median() float64 {
	if len(s) == 0 {
		return missing
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) String() string {
	if len(s) < 2 || !(s.median() > 0) {
		return number(s.median())
	}
	return fmt.Sprintf("%s ±%.0f%%", number(s.median()), (slices.Max(s)-slices.Min(s))/2/s.median()*100)
}

// number shows about three digits, or a dash for a figure that is missing.
func number(n float64) string {
	switch {
	case math.IsNaN(n) || math.IsInf(n, 0):
		return "–"
	case n >= 100:
		return humanize.Comma(int64(math.Round(n)))
	}
	return fmt.Sprintf("%.3g", n)
}

// target is a bound on a figure.
type target struct {
	bound  float64
	atMost bool
	unit   string
}

func atLeast(ratio float64) target { return target{ratio, false, "×"} }
func atMost(ratio float64) target  { return target{ratio, true, "×"} }

// judge describes the target, and whether a figure meets it.
func (t target) judge(figure float64) string {
	text, met := "≥ ", figure >= t.bound
	if t.atMost {
		text, met = "≤ ", figure <= t.bound
	}
	switch text += number(t.bound) + t.unit; {
	case math.IsNaN(figure):
		return text
	case met:
		return text + ", met"
	}
	return text + ", **missed**"
}

// table prints Markdown a row at a time, since rows are slow to come.
type table struct{ head string }

func newTable(title string, columns ...string) *table {
	return &table{fmt.Sprintf("\n### %s\n\n| %s |\n|---%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|--:", len(columns)-1))}
}

func (t *table) row(cells ...string) {
	fmt.Printf("%s| %s |\n", t.head, strings.Join(cells, " | "))
	t.head = ""
}

// comparison starts a table with a column for each broker, then Baton's ratio to the first peer.
func (b *bench) comparison(title string, more ...string) *table {
	columns := []string{""}
	for _, who := range b.brokers {
		columns = append(columns, who.name)
	}
	return newTable(title, slices.Concat(columns, []string{"Ratio", "Target"}, more)...)
}

// compare adds a row of a comparison. A target with the unit × bounds the ratio, any other Baton's own figure.
func (t *table) compare(label string, figures []samples, goal target, more ...string) {
	cells, ratio := []string{label}, missing
	for _, figure := range figures {
		cells = append(cells, figure.String())
	}
	if len(figures) > 1 {
		ratio = figures[0].median() / figures[1].median()
	}
	verdict := ""
	if goal.unit == "×" {
		verdict = goal.judge(ratio)
	} else if goal.unit != "" {
		verdict = goal.judge(figures[0].median())
	}
	t.row(slices.Concat(cells, []string{number(ratio), verdict}, more)...)
}
