// Package postgres is what the JDBC lockers and the JDBC store share: it turns a JDBC data source
// into PostgreSQL sessions, creates missing tables, and tells outages from faults that last.
package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"
)

// Silence is how long the database may give no sign of life before a session is given up.
const Silence = 10 * time.Second

// DataSource is the address of a database, as a data source bean gives it.
type DataSource struct {
	// URL has the form jdbc:postgresql://host:port,host:port/database?name=value.
	URL            string
	User, Password string
	// Properties are connection properties of PostgreSQL's JDBC driver. The URL's own override them.
	Properties map[string]string
}

// keywords maps the driver's properties, in lower case, to those of libpq that mean the same.
var keywords = map[string]string{
	"user": "user", "options": "options", "applicationname": "application_name", "currentschema": "search_path",
	"connecttimeout": "connect_timeout", "channelbinding": "channel_binding", "sslmode": "sslmode",
	"sslrootcert": "sslrootcert", "sslcert": "sslcert", "sslkey": "sslkey", "sslpassword": "sslpassword",
	"sslnegotiation": "sslnegotiation",
}

// translated lists the other properties that take effect.
var translated = []string{"password", "ssl", "sslfactory", "targetservertype", "gssencmode"}

// javaHooks name Java classes that decide how a connection is made safe, so they cannot be ignored.
var javaHooks = []string{"socketfactory", "sslhostnameverifier", "sslpasswordcallback", "authenticationpluginclassname"}

// address is a parsed URL.
type address struct {
	hosts, ports []string
	database     string
	properties   map[string]string // by lower-case name
}

func (d DataSource) parse() (address, error) {
	a := address{properties: map[string]string{"user": d.User, "password": d.Password}}
	for name, value := range d.Properties {
		a.properties[strings.ToLower(name)] = value
	}
	// No error quotes the URL, which may hold a password.
	parts := strings.SplitN(strings.TrimSpace(d.URL), ":", 3)
	if len(parts) < 3 || !strings.EqualFold(parts[0], "jdbc") {
		return a, errors.New("the database URL must have the form jdbc:postgresql://host:port/database")
	}
	if !strings.EqualFold(parts[1], "postgresql") {
		return a, fmt.Errorf("the database URL is for %q, but PostgreSQL (jdbc:postgresql:) is the only database that Baton supports", parts[1])
	}
	path, query, _ := strings.Cut(parts[2], "?")
	servers := ""
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		servers, path, _ = strings.Cut(rest, "/")
	}
	if err := a.parseServers(servers); err != nil {
		return a, err
	}
	var err error
	if a.database, err = url.QueryUnescape(strings.TrimPrefix(path, "/")); err != nil {
		return a, errors.New("the database URL has a bad % escape in the database's name")
	}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		if a.properties[strings.ToLower(name)], err = url.QueryUnescape(value); err != nil {
			return a, fmt.Errorf("the database URL has a bad %% escape in %q", name)
		}
	}
	return a, nil
}

func (a *address) parseServers(servers string) error {
	if strings.Contains(servers, "@") {
		return errors.New("the database URL cannot hold user:password@; use ?user=...&password=... instead")
	}
	for server := range strings.SplitSeq(servers, ",") {
		host, port := strings.TrimSpace(server), "5432"
		if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
			host, port = host[:colon], host[colon+1:]
		}
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return errors.New("the database URL has a port that is not a number from 1 to 65535")
		}
		a.hosts, a.ports = append(a.hosts, cmp.Or(strings.Trim(host, "[]"), "localhost")), append(a.ports, port)
	}
	return nil
}

// String names the servers and the database, and no secret.
func (d DataSource) String() string {
	a, err := d.parse()
	if err != nil {
		return "(invalid)"
	}
	for i, host := range a.hosts {
		a.hosts[i] = net.JoinHostPort(host, a.ports[i])
	}
	return strings.Join(a.hosts, ",") + "/" + a.database
}

// Ignored returns the names, in lower case, of the properties that mean nothing outside Java.
func (d DataSource) Ignored() []string {
	a, _ := d.parse()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.properties)), func(name string) bool {
		return keywords[name] != "" || slices.Contains(translated, name)
	})
}

// Config returns the settings of a session on the server that accepts writes. It reads the
// certificate files, and does not use the network.
func (d DataSource) Config() (*pgx.ConnConfig, error) {
	a, err := d.parse()
	if err != nil {
		return nil, err
	}
	settings, err := a.settings()
	if err != nil {
		return nil, err
	}
	certificate, err := takeDERCertificate(settings)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`)
	for keyword, value := range settings {
		fmt.Fprintf(&text, "%s='%s' ", keyword, quote.Replace(value))
	}
	config, err := pgx.ParseConfig(text.String())
	if err != nil {
		if parseError, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parseError.ConnString = d.String() // The original may hold sslpassword.
		}
		return nil, err
	}
	config.Password = cmp.Or(a.properties["password"], config.Password)
	config.DialFunc = dialer(config.ConnectTimeout).DialContext
	present(config, certificate)
	return config, nil
}

// settings returns libpq's keywords and their values.
func (a *address) settings() (map[string]string, error) {
	settings := map[string]string{
		"host": strings.Join(a.hosts, ","), "port": strings.Join(a.ports, ","), "dbname": a.database,
		"application_name": "baton", "client_encoding": "UTF8", "connect_timeout": "5", "target_session_attrs": "read-write",
		"standard_conforming_strings": "on", // pgx refuses to work without it
	}
	for name, value := range a.properties {
		switch {
		case value == "":
		case keywords[name] != "":
			settings[keywords[name]] = value
		case slices.Contains(javaHooks, name):
			return nil, fmt.Errorf("the database option %s names a Java class, which Baton cannot run", name)
		case name == "gssencmode" && strings.EqualFold(value, "require"):
			return nil, errors.New("the database option gssEncMode=require is not supported; use sslmode=verify-full")
		case name == "targetservertype" && (value == "secondary" || value == "slave"):
			return nil, fmt.Errorf("the database option targetServerType=%s picks a server that cannot store messages; use primary", value)
		}
	}
	return settings, a.chooseTLS(settings)
}

func dialer(timeout time.Duration) *net.Dialer {
	return &net.Dialer{
		Timeout:         timeout,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: Silence / 3, Interval: Silence / 3},
		Control: func(_, _ string, conn syscall.RawConn) error {
			return conn.Control(func(fd uintptr) {
				// It fails only on a Unix socket, which needs no timeout.
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(Silence.Milliseconds()))
			})
		},
	}
}
