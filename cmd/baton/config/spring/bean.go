package spring

import (
	"bytes"
	"slices"
	"strings"

	"baton/cmd/baton/config/report"
)

// Bean is an object of a config, whether written in ActiveMQ's short form, <policyEntry queue=">"/>,
// or in Spring's long one, <bean class="..."><property name="queue" value=">"/></bean>.
type Bean struct {
	// Type is the name of the element, or the class of a <bean>. Those of ActiveMQ's own classes are
	// given without their package, which makes them the names of their elements.
	Type       string
	ID         string
	At         report.Position
	Properties []*Property
	// HasText is set if there is text between its elements, where it means nothing.
	HasText bool
}

// Property is an attribute of a Bean, or an element inside it.
type Property struct {
	Name string
	At   report.Position
	// Values are its texts. A reference to a bean is # and its id, and a map's entries are key=value.
	Values []string
	Beans  []*Bean
	// Secret is set if a value was decrypted.
	Secret bool
	// Emptied is set if a value had placeholders that came to nothing.
	Emptied bool
	// Broken is set if a placeholder could not be resolved, which has been reported.
	Broken bool
}

// SameName compares names in any letter case, with or without hyphens.
func SameName(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, "-", ""), strings.ReplaceAll(b, "-", ""))
}

// IsJava reports whether the bean is of a class that is not ActiveMQ's.
func (b *Bean) IsJava() bool { return strings.Contains(b.Type, ".") }

// Class returns Type without a package.
func (b *Bean) Class() string { return b.Type[strings.LastIndex(b.Type, ".")+1:] }

// Value returns the first value of a property, or "".
func (b *Bean) Value(name string) string {
	for _, property := range b.Properties {
		if SameName(property.Name, name) && len(property.Values) > 0 {
			return property.Values[0]
		}
	}
	return ""
}

// lifecycleAttributes tell Spring when to make and destroy a bean.
var lifecycleAttributes = []string{"id", "destroy-method", "init-method", "lazy-init", "depends-on", "scope", "singleton"}

func newBean(n *node) *Bean {
	bean := &Bean{Type: n.name, At: n.at, HasText: len(bytes.TrimSpace(n.text)) > 0}
	bean.ID, _ = n.attribute("id")
	long := n.is("bean")
	for _, a := range n.attributes {
		switch {
		case slices.ContainsFunc(lifecycleAttributes, func(name string) bool { return SameName(name, a.name) }):
		case long && SameName(a.name, "class"):
			if bean.Type = a.value; strings.HasPrefix(a.value, "org.apache.activemq.") {
				bean.Type = bean.Class()
			}
		case long && SameName(a.name, "name"):
			if bean.ID == "" {
				bean.ID = a.value
			}
		case long && strings.HasSuffix(a.name, "-ref"):
			bean.add(strings.TrimSuffix(a.name, "-ref"), a.at).Values = []string{"#" + a.value}
		case !long && strings.HasPrefix(a.value, "##"): // XBean's escape for a text that is no reference.
			bean.add(a.name, a.at).Values = []string{a.value[1:]}
		default:
			bean.add(a.name, a.at).Values = []string{a.value}
		}
	}
	for _, child := range n.children {
		bean.addElement(child)
	}
	return bean
}

func (b *Bean) add(name string, at report.Position) *Property {
	property := &Property{Name: name, At: at}
	b.Properties = append(b.Properties, property)
	return property
}

func (b *Bean) addElement(n *node) {
	switch {
	case n.is("description"):
	case n.is("property"):
		name, _ := n.attribute("name")
		b.add(name, n.at).collect(n)
	case n.is("constructor-arg") || len(n.attributes) == 0:
		b.add(n.name, n.at).collect(n)
	default:
		// The short form of <memoryUsage><memoryUsage limit="1gb"/></memoryUsage>.
		b.add(n.name, n.at).Beans = []*Bean{newBean(n)}
	}
}

// collect takes in the values and beans that an element holds.
func (p *Property) collect(n *node) {
	for _, a := range n.attributes {
		switch {
		case SameName(a.name, "value"):
			p.Values = append(p.Values, a.value)
		case SameName(a.name, "ref"), SameName(a.name, "bean"), SameName(a.name, "local"):
			p.Values = append(p.Values, "#"+a.value)
		}
	}
	if text := strings.TrimSpace(string(n.text)); text != "" {
		p.Values = append(p.Values, text)
	}
	for _, child := range n.children {
		switch strings.ToLower(child.name) {
		case "value", "ref", "list", "set", "array", "map", "props", "null":
			p.collect(child)
		case "entry", "prop":
			key, _ := child.attribute("key")
			var entry Property
			entry.collect(child)
			p.Values = append(p.Values, key+"="+strings.Join(entry.Values, ","))
		default:
			p.Beans = append(p.Beans, newBean(child))
		}
	}
}
