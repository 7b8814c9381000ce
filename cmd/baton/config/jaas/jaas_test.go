package jaas

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"baton/broker/auth"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/spring"
)

const loginConfig = "\ufeff" + `/* The stock realm,
   with a guest after it. */
activemq {
    org.apache.activemq.jaas.PropertiesLoginModule SUFFICIENT // comment
        decrypt=true
        org.apache.activemq.jaas.properties.user="${activemq.conf}/users.properties"
        org.apache.activemq.jaas.properties.group = "groups.properties";
    org.apache.activemq.jaas.GuestLoginModule sufficient credentialsInvalidate=true org.apache.activemq.jaas.guest.user="visitor";
};
"ldap" { org.apache.activemq.jaas.LDAPLoginModule required connectionURL="ldap://example.invalid"; };
`

func read(t *testing.T, text, realm string) (*auth.Security, string) {
	t.Helper()
	directory := t.TempDir()
	for name, content := range map[string]string{
		"login.config":      strings.ReplaceAll(text, "\n", "\r\n"),
		"users.properties":  "ann = first \nbob=ENC(jRUleFs/I9wrgKNcgw0wff2cnz+7bZGgRxqD4zKX204DsSlF7kPEBg==)\n",
		"groups.properties": "admins=ann\nusers=ann, bob\n",
	} {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	findings := &report.Report{}
	logins, err := Realm(realm, spring.Environment{
		Properties: map[string]string{"activemq.conf": directory},
		Variable:   func(name string) (string, bool) { return "master", name == "ACTIVEMQ_ENCRYPTION_PASSWORD" },
	}, findings)
	return &auth.Security{Logins: logins}, fmt.Sprint(findings.Findings(), err)
}

func TestRealm(t *testing.T) {
	security, findings := read(t, loginConfig, "activemq")
	for _, c := range []struct {
		user, password string
		want           []string
	}{
		{"ann", "first", []string{"ann", "admins", "users"}},
		{"bob", "s3cret, longer than a block", []string{"bob", "users"}},
		{"ann", "", []string{"visitor", "guests"}},
		{"ann", "wrong", nil},
	} {
		var got []string
		if principal, err := security.Login(c.user, c.password, nil); err == nil {
			got = append([]string{principal.Name}, principal.Groups...)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s with %q is %v, want %v; %s", c.user, c.password, got, c.want, findings)
		}
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct{ text, realm, want string }{
		{loginConfig, "ldap", "login.config:10: error: the login module org.apache.activemq.jaas.LDAPLoginModule needs Java code"},
		{loginConfig, "absent", "set configuration to one of: activemq, ldap"},
		{"a {\n b needed; };", "a", "login.config:2: error: expected required, requisite"},
		{"a { org.apache.activemq.jaas.GuestLoginModule required credentialInvalidate=true; };", "a", "error: the option credentialinvalidate is not known; did you mean credentialsInvalidate?"},
		{strings.Replace(loginConfig, "decrypt=true", "", 1), "activemq", "ENC(...) and all; add decrypt=true"},
		{"a { b required }", "a", "login.config:1: error: expected an option or ;"},
		{"a { b required; }; a { b required; };", "a", "defined twice"},
		{"a { org.apache.activemq.jaas.PropertiesLoginModule required; };", "a", "no such file"},
	} {
		if _, findings := read(t, c.text, c.realm); !strings.Contains(findings, c.want) {
			t.Errorf("got %s, want %s", findings, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(loginConfig)
	f.Fuzz(func(t *testing.T, text string) {
		if realms, _, err := parse(text); err == nil && len(realms) > strings.Count(text, "{") {
			t.Errorf("%d realms", len(realms))
		}
	})
}
