package admin

import (
	"bufio"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// exposition writes Prometheus's text format. client_golang builds, checks and sorts an object for each
// series, and there are over a dozen for each destination; this streams them with no allocation.
type exposition struct {
	out  *bufio.Writer
	name string
}

// family starts a metric, whose samples follow.
func (e *exposition) family(name, kind, help string) {
	e.name = name
	_, _ = e.out.WriteString("# HELP " + name + " " + help + "\n# TYPE " + name + " " + kind + "\n")
}

// whole writes a sample of the present metric. Its labels come from labelled.
func (e *exposition) whole(labels string, value int64) {
	line := append(append(e.out.AvailableBuffer(), e.name...), labels...)
	_, _ = e.out.Write(append(strconv.AppendInt(append(line, ' '), value, 10), '\n'))
}

func (e *exposition) fraction(labels string, value float64) {
	_, _ = e.out.WriteString(e.name + labels + " " + strconv.FormatFloat(value, 'g', -1, 64) + "\n")
}

// single writes a metric with one sample.
func (e *exposition) single(name, kind, help string, value float64) {
	e.family(name, kind, help)
	e.fraction("", value)
}

// each writes a metric with a sample for each item.
func each[T any](e *exposition, name, kind, help string, items []T, labels func(*T) string, value func(*T) float64) {
	if len(items) > 0 {
		e.family(name, kind, help)
	}
	for i := range items {
		e.fraction(labels(&items[i]), value(&items[i]))
	}
}

var escapeLabel = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace

// labelled formats names and values, given in turn.
func labelled(pairs ...string) string {
	var labels []string
	for pair := range slices.Chunk(pairs, 2) {
		value := pair[1]
		if !utf8.ValidString(value) {
			value = strconv.Quote(value) // One such name would make Prometheus drop the whole scrape.
		}
		labels = append(labels, pair[0]+`="`+escapeLabel(value)+`"`)
	}
	return "{" + strings.Join(labels, ",") + "}"
}
