package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"baton/protocol/message"
)

func passwords(source, user, password string, groups ...string) Passwords {
	return Passwords{Source: source, Users: map[string]User{user: {password, groups}}}
}

// describe gives a principal's name and groups, or "" for none.
func describe(p *Principal) string {
	if p == nil {
		return ""
	}
	return strings.Join(append([]string{p.Name}, p.Groups...), " ")
}

func TestFlags(t *testing.T) {
	yes, also, no := passwords("a", "ann", "pw", "a"), passwords("b", "ann", "pw", "b"), passwords("c", "ann", "other", "c")
	for i, c := range []struct {
		logins []Login
		want   string
	}{
		{nil, ""},
		{[]Login{{Required, yes}, {Required, also}}, "ann a b"},
		{[]Login{{Required, yes}, {Requisite, no}}, ""},
		{[]Login{{Required, no}, {Sufficient, yes}}, ""},
		{[]Login{{Sufficient, yes}, {Required, no}}, "ann a"},
		{[]Login{{Sufficient, no}, {Optional, yes}}, "ann a"},
		{[]Login{{Optional, no}}, ""},
		{[]Login{{Sufficient, Guest{"guest", "g", true, true}}}, ""},
	} {
		if p, _ := (&Security{Logins: c.logins}).Login("ann", "pw", nil); describe(p) != c.want {
			t.Errorf("case %d: got %q, want %q", i, describe(p), c.want)
		}
	}
}

func TestAnUnknownUserHasNoEmptyPassword(t *testing.T) {
	security := &Security{Logins: []Login{{Required, passwords("a", "ann", "pw")}}}
	for _, user := range []string{"", "bob", "ann"} {
		if _, err := security.Login(user, "", nil); err == nil {
			t.Errorf("%q got in", user)
		}
	}
}

func TestRefresh(t *testing.T) {
	with := func(users Passwords) *Security {
		return &Security{Logins: []Login{{Sufficient, users}, {Sufficient, Guest{Name: "guest", Group: "guests"}}}}
	}
	before, after := with(passwords("a", "ann", "pw", "old")), with(passwords("a", "ann", "changed", "new"))
	ann, _ := before.Login("ann", "pw", nil)
	impostor, _ := before.Login("ann", "guess", nil)
	unchecked, _ := (*Security)(nil).Login("ann", "", nil)
	early, _ := (*Security)(nil).Login("ann", "changed", nil)
	for i, c := range []struct {
		principal *Principal
		security  *Security
		want      string
	}{
		{ann, after, "ann new"},
		{impostor, after, "guest guests"},
		{unchecked, after, "guest guests"},
		{early, after, "ann new"},
		{ann, with(passwords("another file", "ann", "hers", "admins")), "guest guests"},
		{ann, &Security{Logins: []Login{{Required, passwords("a", "bob", "pw")}}}, ""},
	} {
		if p, ok := c.security.Refresh(c.principal); describe(p) != c.want || ok != (p != nil) {
			t.Errorf("case %d: got %q, want %q", i, describe(p), c.want)
		}
	}
}

func TestCertificates(t *testing.T) {
	security := &Security{Logins: []Login{{Required, Certificates{
		{Name: "any", Pattern: regexp.MustCompile(`^CN=\w+, O=Example$`)},
		{Name: "app", Subject: "CN=app, O=Example"},
		{Name: "admin", Subject: "CN=app, OU=admins, O=Example"},
		{Name: "quoted", Subject: `CN=app, O="Example, Inc."`},
	}}}}
	for want, name := range map[string]pkix.Name{
		"app":    {CommonName: "app", Organization: []string{"Example"}},
		"any":    {CommonName: "other", Organization: []string{"Example"}},
		"quoted": {CommonName: "app", Organization: []string{"Example, Inc."}},
		"":       {CommonName: "app, OU=admins", Organization: []string{"Example"}},
	} {
		raw, err := asn1.Marshal(name.ToRDNSequence())
		if err != nil {
			t.Fatal(err)
		}
		if p, _ := security.Login("", "", []*x509.Certificate{{RawSubject: raw}}); describe(p) != want {
			t.Errorf("%s is %q, want %q", name, describe(p), want)
		}
	}
}

// The comparison with ActiveMQ's own answers is in test/security.
func TestOnlyACoveringEntryGrants(t *testing.T) {
	name := func(segments ...string) *rapid.Generator[message.Destination] {
		return rapid.Custom(func(t *rapid.T) message.Destination {
			return message.Destination{
				Kind: rapid.SampledFrom([]message.DestinationKind{message.Queue, message.Topic}).Draw(t, "kind"),
				Name: strings.Join(rapid.SliceOfN(rapid.SampledFrom(segments), 1, 3).Draw(t, "segments"), "."),
			}
		})
	}
	rapid.Check(t, func(t *rapid.T) {
		patterns := rapid.SliceOfN(name("a", "b", "*", ">"), 0, 4).Draw(t, "patterns")
		security := &Security{Permissions: &Permissions{}}
		for _, pattern := range patterns {
			security.Permissions.Entries = append(security.Permissions.Entries, Entry{pattern, Grant{Read: {"in"}, Write: {"out"}}})
		}
		member := &Principal{Groups: []string{"in"}}
		first, second := name("a", "b").Draw(t, "first"), name("a", "b").Draw(t, "second")
		covered := func(d message.Destination) bool {
			return slices.ContainsFunc(patterns, func(pattern message.Destination) bool { return pattern.Matches(d) })
		}
		both := message.Destination{Kind: message.TempQueue, Name: first.String() + "," + second.String()}
		if security.Allows(member, Read, first) != covered(first) || security.Allows(member, Write, first) ||
			security.Allows(member, Read, both) != (covered(first) && covered(second)) {
			t.Fatal("wrong answer")
		}
	})
}
