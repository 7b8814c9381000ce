// Package jaas reads a login.config, and the files of users and groups that it names.
package jaas

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"baton/broker/auth"
	"baton/cmd/baton/config/jasypt"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/spring"
	"baton/cmd/baton/config/table"
)

// prefix starts the names of ActiveMQ's login modules and of their options.
const prefix = "org.apache.activemq.jaas."

// Realm returns the logins of one realm. A mistake inside login.config goes to findings, at its line.
func Realm(name string, environment spring.Environment, findings *report.Report) ([]auth.Login, error) {
	resource := strings.TrimPrefix(environment.Properties["java.security.auth.login.config"], "=")
	path, err := spring.Locate(cmp.Or(resource, "login.config"), environment.Properties["activemq.conf"])
	if err != nil {
		return nil, err
	}
	text, err := spring.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("%w; name the file with -Djava.security.auth.login.config", err)
	}
	realms, line, err := parse(text)
	if err != nil {
		findings.Errorf(report.Position{File: path, Line: line}, "%v", err)
		return nil, nil
	}
	entries := realms[name]
	if entries == nil {
		entries = realms["other"] // JAAS's default realm.
	}
	if entries == nil {
		return nil, fmt.Errorf("%s has no realm %q; set configuration to one of: %s",
			path, name, strings.Join(slices.Sorted(maps.Keys(realms)), ", "))
	}
	var logins []auth.Login
	for _, e := range entries {
		m := &module{entry: e, environment: environment, at: report.Position{File: path, Line: e.line}, findings: findings}
		if built, err := m.build(); err != nil {
			findings.Errorf(m.at, "%v", err)
		} else {
			logins = append(logins, auth.Login{Flag: e.flag, Module: built})
		}
	}
	return logins, nil
}

// module turns an entry into an auth.Module. It takes each option out as it uses it.
type module struct {
	entry
	environment spring.Environment
	at          report.Position
	findings    *report.Report
	// known lists the options that were looked for.
	known []string
}

func (m *module) build() (built auth.Module, err error) {
	for name, value := range m.options {
		if m.options[name], err = m.environment.Expand(value); err != nil {
			return nil, err
		}
	}
	switch strings.ToLower(m.class) {
	case prefix + "propertiesloginmodule":
		built, err = m.passwords()
	case prefix + "textfilecertificateloginmodule":
		built, err = m.certificates()
	case prefix + "guestloginmodule":
		built = auth.Guest{
			Name:            m.take(prefix+"guest.user", "guest"),
			Group:           m.take(prefix+"guest.group", "guests"),
			WithoutPassword: m.enabled("credentialsInvalidate"),
		}
	default:
		return nil, fmt.Errorf("the login module %s needs Java code; use ActiveMQ's PropertiesLoginModule, TextFileCertificateLoginModule or GuestLoginModule", m.class)
	}
	if m.enabled("reload") {
		m.findings.Add(report.Warning, m.at, "reload has no effect: send SIGHUP after changing users or groups")
	}
	for _, name := range slices.Sorted(maps.Keys(m.options)) {
		if nearest := report.Nearest(name, m.known); nearest != "" {
			m.findings.Errorf(m.at, "the option %s is not known; did you mean %s?", name, nearest)
		} else {
			m.findings.Add(report.Notice, m.at, "the option %s has no effect", name)
		}
	}
	return built, err
}

func (m *module) take(name, fallback string) string {
	m.known = append(m.known, name)
	value := cmp.Or(m.options[strings.ToLower(name)], fallback)
	delete(m.options, strings.ToLower(name))
	return value
}

func (m *module) enabled(name string) bool { return strings.EqualFold(m.take(name, ""), "true") }

// userFiles is the content of a file of users, and of a file of groups turned inside out.
type userFiles struct {
	path   string
	users  map[string]string
	groups map[string][]string
}

func (m *module) readFiles(kind string) (*userFiles, error) {
	directory := m.take("baseDir", filepath.Dir(m.at.File))
	locate := func(name string) string {
		if name = m.take(prefix+kind+"."+name, name); filepath.IsAbs(name) {
			return name
		}
		return filepath.Join(directory, name)
	}
	files := &userFiles{path: locate("user"), groups: map[string][]string{}}
	users, usersErr := spring.ReadProperties(files.path)
	members, groupsErr := spring.ReadProperties(locate("group"))
	files.users = users
	for _, group := range slices.Sorted(maps.Keys(members)) {
		for _, user := range table.SplitList(members[group]) {
			files.groups[user] = append(files.groups[user], group)
		}
	}
	return files, errors.Join(usersErr, groupsErr)
}

func (m *module) passwords() (auth.Module, error) {
	decrypt := m.enabled("decrypt")
	decryptor := jasypt.Decryptor{Algorithm: m.take("algorithm", jasypt.DefaultAlgorithm), Iterations: jasypt.DefaultIterations}
	files, err := m.readFiles("properties")
	if err != nil {
		return nil, err
	}
	decryptor.Password, _ = m.environment.Variable(jasypt.PasswordVariable)
	passwords := auth.Passwords{Source: files.path, Users: map[string]auth.User{}}
	for name, password := range files.users {
		switch {
		case !jasypt.Encrypted(password):
		case !decrypt:
			m.findings.Add(report.Warning, m.at, "the passwords in %s are taken as they are, ENC(...) and all; add decrypt=true", files.path)
		default:
			if password, err = decryptor.Decrypt(password); err != nil {
				return nil, fmt.Errorf("%s: %w", files.path, err)
			}
		}
		passwords.Users[name] = auth.User{Password: password, Groups: files.groups[name]}
	}
	return passwords, nil
}

func (m *module) certificates() (auth.Module, error) {
	files, err := m.readFiles("textfiledn")
	if err != nil {
		return nil, err
	}
	var users auth.Certificates
	for _, name := range slices.Sorted(maps.Keys(files.users)) {
		user := auth.CertificateUser{Name: name, Subject: files.users[name], Groups: files.groups[name]}
		if s := user.Subject; len(s) > 2 && s[0] == '/' && s[len(s)-1] == '/' {
			if user.Pattern, err = regexp.Compile("^(?:" + s[1:len(s)-1] + ")$"); err != nil {
				return nil, fmt.Errorf("%s: the pattern of %s: %w", files.path, name, err)
			}
		}
		users = append(users, user)
	}
	return users, nil
}
