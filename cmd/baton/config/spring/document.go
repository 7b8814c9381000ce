// Package spring reads the dialect of XML that activemq.xml is written in: Spring's beans, imports
// and placeholders, with XBean's short forms. It knows nothing of what a broker's settings mean.
package spring

import (
	"path/filepath"
	"slices"
	"strings"

	"baton/cmd/baton/config/report"
)

// Document is a config with its imports read and its placeholders resolved.
type Document struct {
	// Beans are those at the top level, less the ones that served to resolve placeholders.
	Beans []*Bean

	environment Environment
	findings    *report.Report
	byID        map[string]*Bean
	used        map[*Bean]bool
	files       []string
}

// Environment is what placeholders can draw on beside a config's own properties files.
type Environment struct {
	// Properties are Java's system properties, which -D sets.
	Properties map[string]string
	// Variable looks up an environment variable.
	Variable func(name string) (string, bool)
}

// maxFiles bounds a config's imports.
const maxFiles = 1000

// Parse reads a config whose text came from path. It returns nil if that is not XML.
func Parse(path string, text []byte, environment Environment, findings *report.Report) *Document {
	d := &Document{environment: environment, findings: findings, byID: map[string]*Bean{}, used: map[*Bean]bool{}}
	if !d.addFile(path, text) {
		return nil
	}
	resolver := d.configuredResolver()
	d.Beans = slices.DeleteFunc(d.Beans, d.Used)
	for _, bean := range d.Beans {
		resolver.resolveBean(bean)
	}
	return d
}

// Used reports whether BeansOf has followed a reference to the bean.
func (d *Document) Used(bean *Bean) bool { return d.used[bean] }

// BeansOf returns the beans that a property holds or refers to.
func (d *Document) BeansOf(p *Property) []*Bean {
	beans := slices.Clone(p.Beans)
	for _, value := range p.Values {
		id, isReference := strings.CutPrefix(value, "#")
		bean := d.byID[id]
		switch {
		case p.Broken || value == "#null":
		case !isReference:
			d.findings.Errorf(p.At, "%s takes an element, or # and the id of a bean, not text", p.Name)
		case bean == nil:
			d.findings.Errorf(p.At, "%s refers to the bean %q, but no top-level bean has that id", p.Name, id)
		default:
			d.used[bean] = true
			beans = append(beans, bean)
		}
	}
	return beans
}

func (d *Document) addFile(path string, text []byte) bool {
	d.files = append(d.files, filepath.Clean(path))
	root := parseXML(path, text, d.findings)
	if root != nil {
		d.addNode(root)
	}
	return root != nil
}

func (d *Document) addNode(n *node) {
	switch {
	case n.is("description"):
	case n.is("import"):
		d.addImport(n)
	case n.is("beans"):
		if _, conditional := n.attribute("profile"); conditional {
			d.findings.Errorf(n.at, "Spring profiles are not supported; remove the attribute, or the beans that this host does not use")
		}
		for _, child := range n.children {
			d.addNode(child)
		}
	default:
		bean := newBean(n)
		d.Beans = append(d.Beans, bean)
		if bean.ID != "" {
			d.byID[bean.ID] = bean
		}
	}
}

// addImport reads a file once, however often it is imported. As in Spring, its name cannot use the
// config's own properties files, which are not read yet.
func (d *Document) addImport(n *node) {
	resource, _ := n.attribute("resource")
	if name := strings.ToLower(filepath.Base(resource)); strings.HasPrefix(strings.TrimPrefix(name, "file:"), "jetty") {
		d.findings.Add(report.Notice, n.at, "%s is not read: the console and the HTTP API are built in, at the address of --admin", name)
		return
	}
	path, err := d.systemResolver().expand(resource)
	if err == nil {
		path, err = Locate(path, filepath.Dir(n.at.File))
	}
	if err == nil && slices.Contains(d.files, filepath.Clean(path)) {
		return
	}
	var text []byte
	if err == nil {
		text, err = ReadFile(path)
	}
	switch {
	case err != nil:
		d.findings.Errorf(n.at, "cannot import: %v", err)
	case len(d.files) == maxFiles:
		d.findings.Errorf(n.at, "a config may import at most %d files", maxFiles)
	default:
		d.addFile(path, text)
	}
}
