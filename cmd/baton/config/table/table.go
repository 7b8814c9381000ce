// Package table describes the elements of a config once, for three uses: reading a config, printing
// the settings that it comes to, and writing the reference page.
//
// An element is described by a function that adds rows to a Table. A row points at the variable
// that it sets, so that variable's first value is the documented default and its last the effective
// setting. The function runs for each occurrence of the element, and once for the reference page;
// whatever should happen only for a real occurrence belongs in First or Then.
package table

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/spring"
)

// Table holds the rows of one occurrence of an element. Wherever it takes names, they are separated
// by spaces and may contain the wildcard *. The first name of a setting is its usual one.
type Table struct {
	name string
	at   report.Position
	// options is set for the options of a URI, among which ActiveMQ overlooks unknown ones.
	options  bool
	implied  bool
	rows     []*Row
	first    []func()
	then     []func()
	findings *report.Report
}

// Row is a setting, a place for child elements, or a verdict on some names.
type Row struct {
	names   []string
	doc     string
	verdict *verdict

	kind   string
	set    func(string) error
	get    func() string
	secret bool
	vital  bool
	filled bool
	// options describes the query of a setting that is a URI.
	options func(*Table)

	choices  []Element
	many     bool
	implicit bool
	then     func()
	// textElement and textSetting are what a text stands for, if the child may be given as one.
	textElement, textSetting string

	given  []*spring.Property
	nested []*Table
}

// verdict is what a name gets that has no effect. If only is set, that value needs no finding,
// because it says what Baton does anyway.
type verdict struct {
	severity report.Severity
	only     string
}

// Element is a kind of element that may appear in some place.
type Element struct {
	names    []string
	doc      string
	describe func(*Table)
	verdict  *verdict
}

// Define returns an element that takes effect.
func Define(names, doc string, describe func(*Table)) Element {
	return Element{names: strings.Fields(names), doc: doc, describe: describe}
}

// Ignored returns elements that get a notice.
func Ignored(names, reason string) Element { return judged(report.Notice, names, reason) }

// Missed returns elements that get a warning.
func Missed(names, reason string) Element { return judged(report.Warning, names, reason) }

// Refused returns elements that stop the start. The reason ends with a remedy.
func Refused(names, reason string) Element { return judged(report.Error, names, reason) }

func judged(severity report.Severity, names, reason string) Element {
	return Element{names: strings.Fields(names), doc: reason, verdict: &verdict{severity: severity}}
}

func (t *Table) add(names, doc string) *Row {
	row := &Row{names: strings.Fields(names), doc: doc}
	t.rows = append(t.rows, row)
	return row
}

// Ignore gives the names a notice.
func (t *Table) Ignore(names, reason string) { t.Only(report.Notice, names, "", reason) }

// Miss gives the names a warning.
func (t *Table) Miss(names, reason string) { t.Only(report.Warning, names, "", reason) }

// Refuse makes the names stop the start. The reason ends with a remedy.
func (t *Table) Refuse(names, reason string) { t.Only(report.Error, names, "", reason) }

// Only accepts the one value that says what Baton does, and reports any other.
func (t *Table) Only(severity report.Severity, names, value, reason string) {
	t.add(names, reason).verdict = &verdict{severity, value}
}

// Child adds a property that holds one element. Children are read after all settings, and in the
// order of the table, so each can rely on those above it.
func (t *Table) Child(names string, choices ...Element) *Row {
	row := t.add(names, "")
	row.choices = choices
	return row
}

// Children adds a property that holds any number of elements.
func (t *Table) Children(names string, choices ...Element) {
	t.Child(names, choices...).many = true
}

// Implicit makes a missing child count as an empty element of the first choice.
func (r *Row) Implicit() { r.implicit = true }

// Then runs f once the child has been read or found missing, ahead of the children below it.
func (r *Row) Then(f func()) { r.then = f }

// FromText lets a text stand for the child: an element with that one setting.
func (r *Row) FromText(element, setting string) { r.textElement, r.textSetting = element, setting }

// Secret keeps the value out of findings and printed settings.
func (r *Row) Secret() *Row {
	r.secret = true
	return r
}

// Filled refuses a placeholder that comes to nothing, as that of a variable left blank by mistake does.
func (r *Row) Filled() { r.filled = true }

// Vital makes a near miss of a URI option an error, where it would be a warning.
func (r *Row) Vital() { r.vital = true }

// NoDefault is for a setting whose default cannot be told from its variable.
func (r *Row) NoDefault() *Row {
	get := r.get
	r.get = func() string {
		if len(r.given) == 0 {
			return ""
		}
		return get()
	}
	return r
}

// First runs f once the element's settings have been read, ahead of its children.
func (t *Table) First(f func()) { t.first = append(t.first, f) }

// Then runs f once the element and its children have been read.
func (t *Table) Then(f func()) { t.then = append(t.then, f) }

// Given reports whether the element has the setting or child with that usual name.
func (t *Table) Given(name string) bool { return len(t.row(name).given) > 0 }

// Implied reports whether the element stands in for an Implicit child that the config lacks.
func (t *Table) Implied() bool { return t.implied }

// Require reports each of the settings that the element lacks, and whether it has them all.
func (t *Table) Require(names ...string) bool {
	missing := slices.DeleteFunc(names, t.Given)
	for _, name := range missing {
		t.Errorf("<%s> needs %s", t.name, name)
	}
	return len(missing) == 0
}

// Sound reports whether every setting of the element could be read. If not, the cause has been
// reported, and further complaints would only follow from it.
func (t *Table) Sound() bool {
	return !slices.ContainsFunc(t.rows, func(row *Row) bool {
		return slices.ContainsFunc(row.given, func(p *spring.Property) bool { return p.Broken })
	})
}

// Errorf reports, at the element, something that stops the start.
func (t *Table) Errorf(format string, arguments ...any) {
	t.Reportf(report.Error, format, arguments...)
}

// Reportf reports something at the element.
func (t *Table) Reportf(severity report.Severity, format string, arguments ...any) {
	t.findings.Add(severity, t.at, format, arguments...)
}

// Check reports err, if there is one, and returns whether all is well.
func (t *Table) Check(err error) bool {
	if err != nil && t.Sound() {
		t.Errorf("%s: %v", t.name, err)
	}
	return err == nil
}

func (t *Table) row(name string) *Row {
	for _, row := range t.rows {
		if row.names[0] == name {
			return row
		}
	}
	panic(fmt.Sprintf("the table of %s has no row %s", t.name, name))
}

// matches finds a name among others, in any letter case and with or without hyphens.
func matches(names []string, name string) bool {
	return slices.ContainsFunc(names, func(known string) bool {
		if !strings.Contains(known, "*") {
			return spring.SameName(known, name)
		}
		matched, _ := path.Match(strings.ToLower(known), strings.ToLower(name))
		return matched
	})
}
