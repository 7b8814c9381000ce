package spring

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"baton/cmd/baton/config/jasypt"
	"baton/cmd/baton/config/report"
)

// configurerKinds says of each kind of placeholder configurer whether -D and the environment come
// before its own files.
var configurerKinds = map[string]bool{
	"propertyplaceholderconfigurer":                   false,
	"encryptablepropertyplaceholderconfigurer":        false,
	"propertysourcesplaceholderconfigurer":            true,
	"encryptablepropertysourcesplaceholderconfigurer": true,
	"property-placeholder":                            true,
}

// configurer holds the settings of a bean that resolves placeholders.
type configurer struct {
	systemFirst   bool
	ignoreMissing bool
	locations     []*Property
	values        map[string]string
	decryptor     *jasypt.Decryptor
}

// configuredResolver asks the config's configurers in turn. With none, Spring would leave
// placeholders as they are; no one means that, so -D and the environment always count.
func (d *Document) configuredResolver() *resolver {
	var sources []source
	for _, bean := range d.Beans {
		if systemFirst, ok := configurerKinds[strings.ToLower(bean.Class())]; ok {
			d.used[bean] = true
			c := &configurer{systemFirst: systemFirst, values: map[string]string{}}
			d.readConfigurer(bean, c)
			sources = append(sources, d.sourcesOf(c)...)
		}
	}
	r := d.systemResolver()
	r.sources = append(sources, r.sources...)
	return r
}

func (d *Document) readConfigurer(bean *Bean, c *configurer) {
	for _, p := range bean.Properties {
		value := strings.ToUpper(strings.Join(p.Values, ""))
		switch strings.ToLower(strings.ReplaceAll(p.Name, "-", "")) {
		case "location", "locations":
			c.locations = append(c.locations, p)
		case "ignoreresourcenotfound":
			c.ignoreMissing = value == "TRUE"
		case "systempropertiesmode", "systempropertiesmodename":
			c.systemFirst = value == "2" || strings.HasSuffix(value, "OVERRIDE") || value == "ENVIRONMENT"
		case "localoverride":
			c.systemFirst = c.systemFirst && value != "TRUE"
		case "properties":
			d.addInlineProperties(p, c.values)
		case "constructorarg":
			c.decryptor = &jasypt.Decryptor{Algorithm: jasypt.DefaultAlgorithm, Iterations: jasypt.DefaultIterations}
			d.readEncryptor(p, c.decryptor)
		case "ignoreunresolvable", "ignoreunresolvableplaceholders", "searchsystemenvironment", "order", "fileencoding", "trimvalues":
			d.findings.Add(report.Notice, p.At, "%s has no effect: each placeholder is looked up in every file, -D and the environment, and must have a value", p.Name)
		default:
			d.findings.Errorf(p.At, "%s of a placeholder configurer is not supported; name properties files with location or locations", p.Name)
		}
	}
}

func (d *Document) addInlineProperties(p *Property, values map[string]string) {
	if len(p.Beans) > 0 {
		d.findings.Errorf(p.At, "properties that come from a bean need Java code; put them in a properties file")
	}
	for line := range strings.Lines(strings.Join(p.Values, "\n")) {
		if name, value, ok := strings.Cut(line, "="); ok {
			values[strings.TrimSpace(name)] = value
		}
	}
}

// sourcesOf reads a configurer's files. A later one overrides those before it.
func (d *Document) sourcesOf(c *configurer) []source {
	for _, p := range c.locations {
		for location := range strings.SplitSeq(strings.Join(p.Values, ","), ",") {
			values, err := d.readLocation(strings.TrimSpace(location))
			if err != nil && (!c.ignoreMissing || !errors.Is(err, fs.ErrNotExist)) {
				d.findings.Errorf(p.At, "cannot read properties: %v", err)
			}
			maps.Copy(c.values, values)
		}
	}
	sources := d.environment.sources()
	if c.systemFirst {
		sources = append(sources, mapSource(c.values))
	} else {
		sources = slices.Insert(sources, 0, mapSource(c.values))
	}
	for i := range sources {
		sources[i].decryptor = c.decryptor
	}
	return sources
}

func (d *Document) readLocation(location string) (map[string]string, error) {
	location, err := d.environment.Expand(location)
	if err != nil {
		return nil, err
	}
	path, err := Locate(location, d.environment.Properties["activemq.conf"])
	if err != nil {
		return nil, err
	}
	return ReadProperties(path)
}

// readEncryptor reads Jasypt's encryptor and the config bean that it may refer to, which have the
// same properties.
func (d *Document) readEncryptor(holder *Property, decryptor *jasypt.Decryptor) {
	for _, bean := range d.BeansOf(holder) {
		if !strings.HasPrefix(bean.Type, "org.jasypt.") {
			d.findings.Errorf(bean.At, "the encryptor %s needs Java code; use Jasypt's StandardPBEStringEncryptor", bean.Type)
			continue
		}
		d.systemResolver().resolveBean(bean)
		for _, p := range bean.Properties {
			value := strings.Join(p.Values, "")
			switch name := strings.ToLower(p.Name); {
			case name == "config" && !SameName(holder.Name, "config"):
				d.readEncryptor(p, decryptor)
			case name == "algorithm":
				decryptor.Algorithm = value
			case name == "password":
				decryptor.Password = value
			case name == "passwordenvname":
				decryptor.Password, _ = d.environment.Variable(value)
			case name == "passwordsyspropertyname":
				decryptor.Password = d.environment.Properties[value]
			case name == "keyobtentioniterations":
				decryptor.Iterations, _ = strconv.Atoi(value)
			case name == "ivgenerator":
				d.BeansOf(p) // The algorithm says whether there is a vector.
			case name == "ivgeneratorclassname", name == "poolsize":
			default:
				d.findings.Errorf(p.At, "%s of a Jasypt encryptor is not supported; use algorithm, keyObtentionIterations and a password", p.Name)
			}
		}
	}
}
