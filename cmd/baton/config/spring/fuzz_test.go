package spring

import (
	"strings"
	"testing"
)

func FuzzPlaceholders(f *testing.F) {
	f.Add("${a}-${${b:a}:{c}}", "${b:1}", "#{systemProperties['a'] ?: 'c'}")
	f.Add("${a}", "${b}${b}", "${a}${")
	f.Fuzz(func(t *testing.T, text, a, b string) {
		environment := Environment{Properties: map[string]string{"a": a, "b": b}, Variable: func(string) (string, bool) { return "", false }}
		r := &resolver{environment: environment, sources: environment.sources()}
		expanded, err := r.expand(text)
		if !strings.Contains(text, "${") && (err != nil || expanded != text) {
			t.Errorf("a text with no placeholder became %q, %v", expanded, err)
		}
		if len(expanded) > len(text)+maxExpanded || len(r.resolving) > 0 {
			t.Errorf("%d bytes, and %d placeholders left open", len(expanded), len(r.resolving))
		}
		if evaluated, err := r.evaluate(expanded); !strings.Contains(expanded, "#{") && (err != nil || evaluated != expanded) {
			t.Errorf("a text with no expression became %q, %v", evaluated, err)
		}
	})
}

func FuzzProperties(f *testing.F) {
	f.Add("a = b \\\n c\n# d\ne:\\u00e9\\")
	f.Fuzz(func(t *testing.T, text string) {
		values, _ := parseProperties(text)
		for _, value := range values {
			if value != strings.TrimSpace(value) {
				t.Errorf("%q keeps its spaces", value)
			}
		}
	})
}
