package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/spring"
)

var userInfo = regexp.MustCompile(`//[^/]*@`)

// Settings lists the value of every setting of an element that has been read, and of those inside
// it, with secrets hidden.
func (t *Table) Settings() string {
	var out strings.Builder
	t.writeSettings(&out, "", (*Row).shown, nil)
	return out.String()
}

// Equal reports whether two elements have the same settings, secrets too, outside the elements named.
func (t *Table) Equal(other *Table, except ...string) bool {
	var a, b strings.Builder
	value := func(row *Row) string { return row.get() }
	t.writeSettings(&a, "", value, except)
	other.writeSettings(&b, "", value, except)
	return a.String() == b.String()
}

func (t *Table) writeSettings(out *strings.Builder, indent string, value func(*Row) string, except []string) {
	if matches(except, t.name) {
		return
	}
	fmt.Fprintf(out, "%s%s\n", indent, t.name)
	indent += "  "
	for _, row := range t.rows {
		if row.get != nil && row.get() != "" {
			fmt.Fprintf(out, "%s%s = %s\n", indent, row.names[0], value(row))
		}
	}
	for _, row := range t.rows {
		for _, nested := range row.nested {
			nested.writeSettings(out, indent, value, except)
		}
	}
}

func (r *Row) shown() string {
	if r.secret || slices.ContainsFunc(r.given, func(p *spring.Property) bool { return p.Secret }) {
		return "(hidden)"
	}
	value := userInfo.ReplaceAllString(r.get(), "//(hidden)@")
	if strings.ContainsFunc(value, unicode.IsControl) {
		return strconv.Quote(value)
	}
	return value
}

// Reference returns a Markdown section for each element that can be reached from the given ones.
func Reference(place string, choices ...Element) string {
	page := &reference{written: map[string]bool{}}
	top := &Table{name: place}
	top.Children(place, choices...)
	page.writeTable(top, "")
	return page.String()
}

type reference struct {
	strings.Builder
	written map[string]bool
}

var outcomes = [...]string{report.Notice: "notice", report.Warning: "warning", report.Error: "refused"}

func (page *reference) writeElement(name, doc string, describe func(*Table)) {
	if !page.written[name] {
		page.written[name] = true
		t := &Table{name: name}
		describe(t)
		page.writeTable(t, doc)
	}
}

func (page *reference) writeTable(t *Table, doc string) {
	fmt.Fprintf(page, "\n### %s\n", t.name)
	if doc != "" {
		fmt.Fprintf(page, "\n%s\n", doc)
	}
	if len(t.rows) > 0 {
		page.WriteString("\n| Name | Takes | Default | Meaning |\n|---|---|---|---|\n")
	}
	for _, row := range t.rows {
		page.writeRow(row)
	}
	for _, row := range t.rows {
		if row.options != nil {
			page.writeElement(t.name+" URI options", "The prefix `transport.` is optional on each.", row.options)
		}
		for _, choice := range row.choices {
			if choice.describe != nil {
				page.writeElement(choice.names[0], choice.doc+aliases(choice.names[1:]), choice.describe)
			}
		}
	}
}

func (page *reference) writeRow(row *Row) {
	line := func(cells ...string) { fmt.Fprintf(page, "| %s |\n", strings.Join(cells, " | ")) }
	switch {
	case row.verdict != nil && row.verdict.only != "":
		line(code(row.names...), code(row.verdict.only), "", "Any other value: "+row.verdict.describe(row.doc))
	case row.verdict != nil:
		line(code(row.names...), "", "", row.verdict.describe(row.doc))
	case row.set != nil:
		line(code(row.names...), row.kind, code(row.get()), row.doc)
	default:
		var links []string
		for _, choice := range row.choices {
			if name := choice.names[0]; choice.describe != nil {
				links = append(links, fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name)))
			}
		}
		if count := map[bool]string{false: "element", true: "elements"}[row.many]; len(links) > 0 {
			line(code(row.names...), count, "", strings.Join(links, ", "))
		}
		for _, choice := range row.choices {
			if choice.verdict != nil {
				line(code(row.names[0]), code(choice.names...), "", choice.verdict.describe(choice.doc))
			}
		}
	}
}

func (v *verdict) describe(reason string) string {
	return fmt.Sprintf("*%s*: %s.", outcomes[v.severity], strings.NewReplacer("<", `\<`, "*", `\*`).Replace(reason))
}

func aliases(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return " Also written " + code(names...) + "."
}

func code(texts ...string) string {
	if texts[0] == "" {
		return ""
	}
	return "`" + strings.Join(texts, "`, `") + "`"
}
