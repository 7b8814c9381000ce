package spring

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"baton/cmd/baton/config/jasypt"
	"baton/cmd/baton/config/report"
)

// Properties that refer to each other can make a short file stand for an endless text. These bound
// the placeholders within one another, and the text that all of a config's placeholders yield.
const (
	maxNesting  = 32
	maxExpanded = 4 * maxFileSize
)

// source is a place to look a placeholder up in.
type source struct {
	lookup func(name string) (string, bool)
	// decryptor is nil unless the source is one of a Jasypt configurer.
	decryptor *jasypt.Decryptor
}

func mapSource(values map[string]string) source {
	return source{lookup: func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	}}
}

// resolver replaces ${name}, ${name:default} and the simplest of Spring's #{...} expressions.
type resolver struct {
	environment Environment
	sources     []source
	findings    *report.Report

	resolving []string
	expanded  int
	decrypted bool
}

func (d *Document) systemResolver() *resolver {
	return &resolver{environment: d.environment, sources: d.environment.sources(), findings: d.findings}
}

func (e Environment) sources() []source {
	return []source{mapSource(e.Properties), {lookup: e.Variable}}
}

// Expand resolves the placeholders of a text that comes from another kind of file.
func (e Environment) Expand(text string) (string, error) {
	return (&resolver{environment: e, sources: e.sources()}).expand(text)
}

func (r *resolver) resolveBean(bean *Bean) {
	for _, property := range bean.Properties {
		r.decrypted = false
		for i, value := range property.Values {
			value, err := r.expand(value)
			if err == nil {
				value, err = r.evaluate(value)
			}
			if err != nil {
				r.findings.Errorf(property.At, "%s: %v", property.Name, err)
				property.Broken = true
			}
			value = strings.TrimSpace(value)
			property.Emptied = property.Emptied || value == "" && strings.TrimSpace(property.Values[i]) != ""
			property.Values[i] = value
		}
		property.Secret = r.decrypted
		for _, inner := range property.Beans {
			r.resolveBean(inner)
		}
	}
}

// expand replaces each ${...}. One that is never closed stays as it is, as in Spring.
func (r *resolver) expand(text string) (string, error) {
	var result strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		placeholder, rest, closed := cutOutsideBraces(after, '}')
		if !found || !closed {
			return result.String() + text, nil
		}
		value, err := r.resolve(placeholder)
		if err != nil {
			return "", err
		}
		result.WriteString(before + value)
		text = rest
	}
}

func (r *resolver) resolve(placeholder string) (string, error) {
	name, fallback, hasFallback := cutOutsideBraces(placeholder, ':')
	if slices.Contains(r.resolving, placeholder) || len(r.resolving) == maxNesting {
		return "", errors.New("its placeholders refer to each other in a circle")
	}
	r.resolving = append(r.resolving, placeholder)
	defer func() { r.resolving = r.resolving[:len(r.resolving)-1] }()

	name, err := r.expand(name)
	if err != nil {
		return "", err
	}
	name = strings.TrimSpace(name)
	value, from, found := r.lookup(name)
	if r.expanded += len(placeholder) + len(value) + 64; r.expanded > maxExpanded {
		return "", fmt.Errorf("the placeholders stand for more than %d MiB of text", maxExpanded>>20)
	}
	switch {
	case !found && hasFallback:
		return r.expand(fallback)
	case !found:
		return "", fmt.Errorf("${%[1]s} has no value; give it one with -D%[1]s=..., in a properties file or in the environment", name)
	case from.decryptor != nil && jasypt.Encrypted(value):
		r.decrypted = true
		return from.decryptor.Decrypt(value)
	}
	if value, err = r.expand(value); err != nil && strings.Contains(strings.ToLower(name), "password") {
		// The cause would quote a part of the password.
		return "", fmt.Errorf("the value of ${%s} holds a ${...} that cannot be resolved", name)
	}
	return value, err
}

func (r *resolver) lookup(name string) (string, source, bool) {
	for _, from := range r.sources {
		if value, ok := from.lookup(name); ok {
			return strings.TrimSpace(value), from, true
		}
	}
	return "", source{}, false
}

// cutOutsideBraces is strings.Cut, blind to whatever is inside { and }.
func cutOutsideBraces(text string, separator byte) (before, after string, found bool) {
	depth := 0
	for i := range len(text) {
		switch {
		case text[i] == separator && depth == 0:
			return text[:i], text[i+1:], true
		case text[i] == '{':
			depth++
		case text[i] == '}':
			depth--
		}
	}
	return text, "", false
}

var (
	expression       = regexp.MustCompile(`#\{[^}]*\}`)
	lookupExpression = regexp.MustCompile(`^#\{\s*(systemProperties|systemEnvironment|environment)\[\s*'([^']*)'\s*\]\s*(\?:\s*'?([^']*?)'?\s*)?\}$`)
)

// evaluate replaces each #{...} that only looks a name up. Any other is a Java program.
func (r *resolver) evaluate(text string) (string, error) {
	var err error
	text = expression.ReplaceAllStringFunc(text, func(found string) string {
		parts := lookupExpression.FindStringSubmatch(found)
		if parts == nil {
			err = errors.New("a #{...} expression needs Java code; write the value itself, or a ${...} placeholder")
			return ""
		}
		place, name, hasFallback, fallback := parts[1], parts[2], parts[3] != "", parts[4]
		if value, ok := r.environment.Properties[name]; ok && place != "systemEnvironment" {
			return value
		}
		if value, ok := r.environment.Variable(name); ok && place != "systemProperties" {
			return value
		}
		if !hasFallback {
			err = fmt.Errorf("%s['%s'] has no value", place, name)
		}
		return fallback
	})
	return text, err
}
