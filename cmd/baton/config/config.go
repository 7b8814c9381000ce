// Package config turns an activemq.xml into the options of each part of Baton.
//
// The files of this package together are the one table of all that a config may hold. Each entry
// takes effect, or gets a notice or a warning, or stops the start; package table says how to read them.
package config

import (
	"cmp"
	_ "embed"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"

	"baton/broker"
	"baton/broker/admin"
	"baton/broker/network"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/spring"
	"baton/cmd/baton/config/table"
	"baton/protocol/message"
)

// Config is what a config file comes to.
type Config struct {
	Broker    broker.Options
	Store     Store
	Listeners []Listener
	Bridges   []network.Options
	Console   admin.Access

	settings *table.Table
}

//go:embed default.xml
var defaultConfig []byte

// Load reads a config, or the built-in one if file is "". It changes nothing and needs no network.
// The properties are those of -D, and log is for the parts that the config describes. The Config is
// nil if the report has errors.
func Load(file string, properties map[string]string, log hclog.Logger) (*Config, *report.Report) {
	findings := &report.Report{}
	if file == "" {
		environment := spring.Environment{Properties: map[string]string{"activemq.data": "activemq-data"}, Variable: os.LookupEnv}
		maps.Copy(environment.Properties, properties)
		return parse("built-in config", defaultConfig, environment, log, findings), findings
	}
	path, err := spring.Locate(file, ".")
	var text []byte
	if err == nil {
		text, err = spring.ReadFile(path)
	}
	if err != nil {
		findings.Errorf(report.Position{File: file}, "cannot read the config: %v", err)
		return nil, findings
	}
	return parse(path, text, environmentFor(path, properties), log, findings), findings
}

// environmentFor adds the properties that ActiveMQ's start script would set.
func environmentFor(path string, given map[string]string) spring.Environment {
	properties := map[string]string{}
	maps.Copy(properties, given)
	settle := func(name, fallback string) string {
		variable := strings.ToUpper(strings.ReplaceAll(name, ".", "_"))
		properties[name] = cmp.Or(properties[name], os.Getenv(variable), fallback)
		return properties[name]
	}
	directory, _ := filepath.Abs(filepath.Dir(path))
	home, _ := filepath.Abs(".")
	if filepath.Base(directory) == "conf" {
		home = filepath.Dir(directory)
	}
	base := settle("activemq.base", settle("activemq.home", home))
	settle("activemq.conf", directory)
	settle("activemq.data", filepath.Join(base, "data"))
	return spring.Environment{Properties: properties, Variable: os.LookupEnv}
}

// reader holds the state of reading one config. Its methods describe the elements.
type reader struct {
	config      Config
	environment spring.Environment
	log         hclog.Logger
	findings    *report.Report

	storeVersion  int
	keys          *keys
	authenticated bool
	// byCertificate is set if only a client's certificate can log it in.
	byCertificate bool
	// covered has the destinations of the policy entries so far, and installed the plugins.
	covered   map[message.Destination]bool
	installed map[string]bool
}

func newReader(environment spring.Environment, log hclog.Logger, findings *report.Report) *reader {
	r := &reader{environment: environment, log: log, findings: findings, storeVersion: 11,
		covered: map[message.Destination]bool{}, installed: map[string]bool{}}
	r.config.Broker = broker.DefaultOptions()
	r.config.Broker.Log, r.config.Broker.DataDirectory = log, "activemq-data"
	return r
}

func parse(path string, text []byte, environment spring.Environment, log hclog.Logger, findings *report.Report) *Config {
	document := spring.Parse(path, text, environment, findings)
	if document == nil {
		return nil
	}
	r := newReader(environment, log, findings)
	tables := &table.Reader{Document: document, Findings: findings}
	var others []*spring.Bean
	for _, bean := range document.Beans {
		switch {
		case !spring.SameName(bean.Type, "broker"):
			others = append(others, bean)
		case r.config.settings != nil:
			findings.Errorf(bean.At, "a process runs one broker; move this one to a file of its own")
		default:
			r.config.settings = tables.Read(bean, "beans", r.topLevel()...)
		}
	}
	for _, bean := range others {
		if !document.Used(bean) {
			tables.Read(bean, "beans", r.topLevel()...)
		}
	}
	if r.config.settings == nil {
		findings.Errorf(report.Position{File: path}, "there is no <broker> element")
	}
	if r.readConsole(); findings.Errors() > 0 {
		return nil
	}
	return &r.config
}

// topLevel lists what may stand beside the broker without anything referring to it.
func (r *reader) topLevel() []table.Element {
	return []table.Element{
		table.Define("broker", "The broker. It may also be the root element.", r.broker),
		table.Ignored("*.Log4jLogQuery *.LogQuery", "it serves Hawtio's log viewer, and Baton logs to standard error"),
		table.Ignored("org.eclipse.jetty.* WebConsolePort", "the console and the HTTP API are built in, at the address of --admin"),
		table.Ignored("*DataSource *ConnectionFactory queue topic ActiveMQQueue ActiveMQTopic org.jasypt.* annotation-config", "nothing in the broker refers to it"),
		table.Missed("commandAgent", "the broker takes no commands by message; use the baton command or the HTTP API"),
		table.Refused("camelContext", "Camel routes need Java code; run Camel in a process of its own, as a client of the broker"),
	}
}

// Settings lists the effective value of every setting, with secrets hidden.
func (c *Config) Settings() string { return c.settings.Settings() }

// NeedsRestartFor reports whether next differs from c in more than a reload applies.
func (c *Config) NeedsRestartFor(next *Config) bool {
	return !c.settings.Equal(next.settings, "policyMap", "sslContext", "*AuthenticationPlugin", "authorizationPlugin")
}
