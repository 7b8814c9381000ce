// Package report collects what there is to say about a config, so that all of it is said at once.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Severity says what a Finding means for the start.
type Severity uint8

const (
	// Notice is for a setting that has no meaning in Baton, and whose absence changes nothing that
	// clients rely on.
	Notice Severity = iota
	// Warning is for something that someone may miss, though the broker is safe without it.
	Warning
	// Error stops the start.
	Error
)

func (s Severity) String() string { return [...]string{"notice", "warning", "error"}[s] }

// Position is a place in a file. Line is 0 for the file as a whole.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Finding is one line of a Report.
type Finding struct {
	Severity Severity
	At       Position
	Text     string
}

func (f Finding) String() string { return fmt.Sprintf("%s: %s: %s", f.At, f.Severity, f.Text) }

// Report is a set of findings. The zero value is empty.
type Report struct {
	findings []Finding
	seen     map[Finding]bool
}

// Add records a finding, unless it is there already.
func (r *Report) Add(severity Severity, at Position, format string, arguments ...any) {
	// A value that is quoted in a finding must not pass for a finding of its own.
	text := strings.Join(strings.Fields(fmt.Sprintf(format, arguments...)), " ")
	finding := Finding{severity, at, text}
	if r.seen == nil {
		r.seen = map[Finding]bool{}
	}
	if !r.seen[finding] {
		r.seen[finding] = true
		r.findings = append(r.findings, finding)
	}
}

// Errorf records a finding that stops the start.
func (r *Report) Errorf(at Position, format string, arguments ...any) {
	r.Add(Error, at, format, arguments...)
}

// Findings returns them all, by file and line.
func (r *Report) Findings() []Finding {
	return slices.SortedStableFunc(slices.Values(r.findings), func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.At.File, b.At.File), cmp.Compare(a.At.Line, b.At.Line))
	})
}

// Errors counts the findings that stop the start.
func (r *Report) Errors() (count int) {
	for _, finding := range r.findings {
		if finding.Severity == Error {
			count++
		}
	}
	return count
}

// Nearest returns the name that a mistyped one most likely stands for, or "" if none is close.
// Names with a wildcard are passed over.
func Nearest(mistyped string, names []string) string {
	nearest, least := "", min(len(mistyped)/3, 4)+1
	for _, name := range names {
		if difference := len(name) - len(mistyped); difference >= least || -difference >= least || strings.Contains(name, "*") {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(mistyped), strings.ToLower(name)); distance < least {
			nearest, least = name, distance
		}
	}
	return nearest
}
