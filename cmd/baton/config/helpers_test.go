package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"baton/cmd/baton/config/report"
)

// files maps names to contents.
type files map[string]string

const listener = `<transportConnectors><transportConnector uri="stomp://127.0.0.1:61613"/></transportConnectors>`

// inBroker returns a config whose broker has these attributes, on line 1, and children, from line 2.
func inBroker(attributes, children string) string {
	return "<broker " + attributes + ">\n" + children + listener + "</broker>"
}

func inBeans(beans ...string) string { return "<beans>" + strings.Join(beans, "\n") + "</beans>" }

func inPolicy(attributes, children string) string {
	return inBroker("", `<destinationPolicy><policyMap><policyEntries><policyEntry queue="&gt;" `+attributes+`>`+children+
		`</policyEntry></policyEntries></policyMap></destinationPolicy>`)
}

func inPlugins(plugins string) string { return inBroker("", "<plugins>"+plugins+"</plugins>") }

func inStore(store string) string {
	return inBroker("", "<persistenceAdapter>"+store+"</persistenceAdapter>")
}

func withListener(uri string) string {
	return `<broker><transportConnectors><transportConnector name="first" uri="` + uri + `"/></transportConnectors></broker>`
}

func withBridge(attributes, children string) string {
	return inBroker("", `<networkConnectors><networkConnector `+attributes+`>`+children+`</networkConnector></networkConnectors>`)
}

// try loads a config from a fresh directory with further files, given -Dname=value arguments. It
// returns the findings as text, without that directory.
func try(t testing.TB, text string, others files, defines ...string) (*Config, string) {
	t.Helper()
	directory := t.TempDir()
	write := func(name, content string) {
		path := filepath.Join(directory, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("activemq.xml", text)
	for name, content := range others {
		write(name, content)
	}
	properties := map[string]string{}
	for _, define := range defines {
		name, value, _ := strings.Cut(define, "=")
		properties[name] = value
	}
	config, findings := Load(filepath.Join(directory, "activemq.xml"), properties, hclog.NewNullLogger())
	return config, strings.ReplaceAll(lines(findings), directory+"/", "")
}

func lines(findings *report.Report) string {
	var text strings.Builder
	for _, finding := range findings.Findings() {
		text.WriteString(finding.String() + "\n")
	}
	return text.String()
}

// load is try for a config that must be accepted.
func load(t testing.TB, text string, others files, defines ...string) *Config {
	t.Helper()
	config, findings := try(t, text, others, defines...)
	if config == nil {
		t.Fatalf("refused:\n%s", findings)
	}
	return config
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
