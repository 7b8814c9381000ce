package table

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"baton/cmd/baton/config/jasypt"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/spring"
)

// maxElements bounds the work that references, which may repeat a bean many times over, can cause.
const maxElements = 200_000

// Reader applies tables to the beans of one document.
type Reader struct {
	Document *spring.Document
	Findings *report.Report

	elements int
	// places remembers, for each element in which something was misplaced, what may stand deeper in it.
	places map[string]map[string]string
}

// Read applies the table of whichever choice the bean is. It returns nil if that has no table.
func (r *Reader) Read(bean *spring.Bean, place string, choices ...Element) *Table {
	if r.elements++; r.elements > maxElements {
		r.Findings.Errorf(report.Position{File: bean.At.File}, "a config may have at most %d elements", maxElements)
		return nil
	}
	var known []string
	for _, choice := range choices {
		switch {
		case !matches(choice.names, bean.Type):
			known = append(known, choice.names...)
		case choice.verdict != nil:
			r.judge(choice.verdict.severity, bean.At, "<"+bean.Class()+">", choice.doc)
			return nil
		default:
			if bean.HasText {
				r.Findings.Add(report.Warning, bean.At, "the text inside <%s> has no effect; a setting is an attribute or an element", bean.Class())
			}
			return r.apply(choice, &Table{at: bean.At}, bean.Properties)
		}
	}
	if bean.IsJava() {
		r.Findings.Errorf(bean.At, "the bean %s needs Java code, which Baton cannot run; remove it, or run it in a process of its own", bean.Type)
	} else {
		r.Findings.Errorf(bean.At, "<%s> is not known in <%s>; %s", bean.Type, place, r.advise(bean.Type, known, "in "+place, []*Row{{choices: choices}}))
	}
	return nil
}

func (r *Reader) apply(element Element, t *Table, properties []*spring.Property) *Table {
	t.name, t.findings = element.names[0], r.Findings
	element.describe(t)
	r.fill(t, properties)
	return t
}

func (r *Reader) judge(severity report.Severity, at report.Position, subject, reason string) {
	outcome := "has no effect"
	if severity == report.Error {
		outcome = "is not supported"
	}
	r.Findings.Add(severity, at, "%s %s: %s", subject, outcome, reason)
}

func (r *Reader) fill(t *Table, properties []*spring.Property) {
	for _, property := range properties {
		switch row := t.find(property.Name); {
		case row == nil:
			r.unknown(t, property)
		case row.verdict != nil:
			r.judgeProperty(row, property)
		default:
			row.given = append(row.given, property)
			if row.set != nil {
				r.set(t, row, property)
			}
		}
	}
	for _, first := range t.first {
		first()
	}
	for _, row := range t.rows {
		if row.choices != nil {
			r.fillChildren(t, row)
		}
	}
	for _, then := range t.then {
		then()
	}
}

func (t *Table) find(name string) *Row {
	for _, row := range t.rows {
		if matches(row.names, t.bare(name)) {
			return row
		}
	}
	return nil
}

// bare drops the prefix that ActiveMQ wants on some URI options and not on others.
func (t *Table) bare(name string) string {
	if prefix, rest, ok := strings.Cut(name, "."); ok && t.options && strings.EqualFold(prefix, "transport") {
		return rest
	}
	return name
}

func (r *Reader) unknown(t *Table, property *spring.Property) {
	var known []string
	for _, row := range t.rows {
		known = append(known, row.names...)
	}
	name := t.bare(property.Name)
	if !t.options {
		r.Findings.Errorf(property.At, "<%s> has no %s; %s", t.name, name, r.advise(name, known, t.name, t.rows))
		return
	}
	severity := report.Warning
	if nearest := report.Nearest(name, known); nearest != "" && t.find(nearest).vital {
		severity = report.Error
	}
	r.Findings.Add(severity, property.At, "the URI option %s is not known; %s", property.Name, suggest(name, known))
}

func (r *Reader) judgeProperty(row *Row, property *spring.Property) {
	value := strings.Join(property.Values, ",")
	if only := row.verdict.only; only != "" {
		if truth, err := parseBool(value); strings.EqualFold(value, only) || err == nil && sprint(truth) == only {
			return
		}
		r.judge(row.verdict.severity, property.At, fmt.Sprintf("%s other than %s", property.Name, only), row.doc)
		return
	}
	if strings.HasPrefix(value, "#") {
		r.Document.BeansOf(property) // The verdict covers the bean too.
	}
	r.judge(row.verdict.severity, property.At, property.Name, row.doc)
}

func (r *Reader) set(t *Table, row *Row, property *spring.Property) {
	text := strings.Join(property.Values, ",")
	switch {
	case row.secret && jasypt.Encrypted(text):
		r.Findings.Add(report.Warning, property.At, "%s is taken as it is, ENC(...) and all; to have it decrypted, put it in a "+
			"properties file of an EncryptablePropertyPlaceholderConfigurer", property.Name)
	case !row.secret && !property.Secret && strings.Contains(text, "${"):
		r.Findings.Add(report.Warning, property.At, "%s has a ${ with no }, so it is taken as it is", property.Name)
	}
	if row.options != nil {
		text = r.fillOptions(t, row, property, text)
	}
	var err error
	switch {
	case property.Broken:
	case len(row.given) > 1 && !t.options:
		err = fmt.Errorf("it is set on line %d already; keep one of the two", row.given[0].At.Line)
	case len(property.Beans) > 0:
		err = fmt.Errorf("expected a value, not <%s>", property.Beans[0].Type)
	case row.filled && property.Emptied:
		err = errors.New("its placeholder is empty; give that a value")
	default:
		err = row.set(text)
	}
	if err == nil {
		return
	}
	property.Broken = true
	if row.secret || property.Secret || row.options != nil {
		r.Findings.Errorf(property.At, "%s: %v", property.Name, err)
	} else {
		r.Findings.Errorf(property.At, "%s=%.80q: %v", property.Name, text, err)
	}
}

// fillOptions reads the queries of a URI and returns the rest of it. Those of a list such as
// static:(tcp://a?x=1,tcp://b?x=1)?y=2 all go to one table, where the last value counts.
func (r *Reader) fillOptions(t *Table, row *Row, property *spring.Property, uri string) string {
	var rest strings.Builder
	var options []*spring.Property
	for uri != "" && !property.Broken {
		before, query, _ := strings.Cut(uri, "?")
		rest.WriteString(before)
		uri = ""
		if address := rest.String(); strings.Count(address, "(") > strings.Count(address, ")") {
			query, uri = cutInnerQuery(query)
		}
		for option := range strings.SplitSeq(query, "&") {
			name, value, _ := strings.Cut(option, "=")
			if unescaped, err := url.QueryUnescape(value); err == nil {
				value = unescaped
			}
			if name = strings.TrimSpace(name); name != "" {
				options = append(options, &spring.Property{
					Name: name, At: property.At, Values: []string{strings.TrimSpace(value)}, Secret: property.Secret,
				})
			}
		}
	}
	nested := &Table{name: t.name + " URI options", at: property.At, options: true, findings: r.Findings}
	row.options(nested)
	r.fill(nested, options)
	row.nested = []*Table{nested}
	return rest.String()
}

// cutInnerQuery ends a query inside parentheses at the ) or at the comma before the next URI.
func cutInnerQuery(text string) (query, rest string) {
	end := len(text)
	if i := strings.IndexByte(text, ')'); i >= 0 {
		end = i
	}
	if next := strings.Index(text[:end], ":/"); next >= 0 {
		if comma := strings.LastIndexByte(text[:next], ','); comma >= 0 {
			end = comma
		}
	}
	return text[:end], text[end:]
}

func (r *Reader) fillChildren(t *Table, row *Row) {
	var beans []*spring.Bean
	for _, property := range row.given {
		if row.textElement != "" && len(property.Values) == 1 && !strings.HasPrefix(property.Values[0], "#") {
			setting := *property
			setting.Name = row.textSetting
			beans = append(beans, &spring.Bean{Type: row.textElement, At: property.At, Properties: []*spring.Property{&setting}})
			continue
		}
		beans = append(beans, r.Document.BeansOf(property)...)
	}
	if len(beans) == 0 && row.implicit {
		row.nested = []*Table{r.apply(row.choices[0], &Table{at: t.at, implied: true}, nil)}
	}
	for i, bean := range beans {
		if i > 0 && !row.many {
			r.Findings.Errorf(bean.At, "<%s> holds one element, and has <%s> on line %d already; keep one of the two",
				row.names[0], beans[0].Type, beans[0].At.Line)
		} else if nested := r.Read(bean, row.names[0], row.choices...); nested != nil {
			row.nested = append(row.nested, nested)
		}
	}
	if row.then != nil {
		row.then()
	}
}
