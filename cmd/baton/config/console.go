package config

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"baton/broker/admin"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/spring"
)

// readConsole gathers who may use the HTTP interface, and its keys.
func (r *reader) readConsole() {
	console := &r.config.Console
	console.Security = r.config.Broker.Security
	if r.keys != nil && len(r.keys.identities) > 0 {
		console.TLS = r.keys.tlsConfig()
	}
	directory := r.environment.Properties["activemq.conf"]
	if directory == "" {
		return
	}
	at := report.Position{File: filepath.Join(directory, "jetty-realm.properties")}
	lines, err := spring.ReadProperties(at.File)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			r.findings.Errorf(at, "cannot read the console's users: %v", err)
		}
		return
	}
	console.Realm = map[string]admin.RealmUser{}
	for name, line := range lines {
		if console.Realm[name], err = realmUser(line); err != nil {
			r.findings.Errorf(at, "the password of %s %v", name, err)
		}
	}
}

// realmUser reads Jetty's "password, role, ...".
func realmUser(line string) (user admin.RealmUser, err error) {
	fields := strings.Split(line, ",")
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	password := fields[0]
	user.Roles = fields[1:]
	switch scheme, rest, _ := strings.Cut(password, ":"); scheme {
	case "CRYPT":
		return user, errors.New("is in Jetty's CRYPT form, which keeps only 8 characters; write it in plain, OBF or MD5 form")
	case "MD5":
		if user.MD5, err = hex.DecodeString(rest); err != nil || len(user.MD5) != 16 {
			return user, errors.New("needs 32 hexadecimal digits after MD5")
		}
	case "OBF":
		user.Password, err = deobfuscate(rest)
	default:
		user.Password = password
	}
	if err == nil && user.Password == "" && user.MD5 == nil {
		err = errors.New("is empty")
	}
	return user, err
}

// deobfuscate undoes Jetty's OBF form. Each byte is four digits in base 36: of the byte itself after
// a U, and else of two sums, of which the byte is the mean less 127.
func deobfuscate(text string) (string, error) {
	var plain []byte
	for rest := []byte(text); len(rest) > 0; rest = rest[4:] {
		whole := rest[0] == 'U'
		if whole {
			rest = slices.Delete(rest, 0, 1)
		}
		number, err := strconv.ParseUint(string(rest[:min(4, len(rest))]), 36, 32)
		if err != nil || len(rest) < 4 {
			return "", errors.New("is not in Jetty's OBF form")
		}
		if whole {
			plain = append(plain, byte(number>>8))
		} else {
			plain = append(plain, byte((number/256+number%256-254)/2))
		}
	}
	return string(plain), nil
}
