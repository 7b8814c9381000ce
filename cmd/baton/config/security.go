package config

import (
	"baton/broker/auth"
	"baton/cmd/baton/config/jaas"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
)

const (
	defaultRealm = "activemq-domain"
	groupClass   = "org.apache.activemq.jaas.GroupPrincipal"
	onlyGroups   = "permissions are for groups; put each user in a group, and remove it"
)

func (r *reader) securityPlugins() []table.Element {
	return []table.Element{
		table.Define("simpleAuthenticationPlugin", "Users and passwords in the config itself.", r.simpleAuthentication),
		table.Define("jaasAuthenticationPlugin", "Logins by a realm of `login.config`.", func(t *table.Table) { r.jaasAuthentication(t, false) }),
		table.Define("jaasCertificateAuthenticationPlugin", "Logins by client certificate, through a realm of `login.config`.",
			func(t *table.Table) { r.jaasAuthentication(t, true) }),
		table.Define("jaasDualAuthenticationPlugin", "Logins by client certificate on TLS listeners, and by password on the others.", r.dualAuthentication),
		table.Define("authorizationPlugin", "Permissions. It needs one of the authentication plugins.", r.authorization),
	}
}

func (r *reader) security() *auth.Security {
	if r.config.Broker.Security == nil {
		r.config.Broker.Security = &auth.Security{}
	}
	return r.config.Broker.Security
}

// authenticate installs the logins of an authentication plugin.
func (r *reader) authenticate(t *table.Table, logins []auth.Login) {
	if r.authenticated {
		t.Errorf("a broker takes one authentication plugin; to combine sources of users, list several modules in one realm of login.config")
	}
	r.authenticated = true
	r.security().Logins = logins
}

func (r *reader) simpleAuthentication(t *table.Table) {
	var anonymous bool
	guest := auth.Guest{Name: "anonymous", Group: "anonymous", WithoutUser: true, WithoutPassword: true}
	passwords := auth.Passwords{Source: "simpleAuthenticationPlugin", Users: map[string]auth.User{}}
	t.Bool("anonymousAccessAllowed", &anonymous, "Lets in a client that gives no name and no password.")
	t.Text("anonymousUser", &guest.Name, "The name that it gets.")
	t.Text("anonymousGroup", &guest.Group, "Its group.")
	t.Children("users", table.Define("authenticationUser", "A user.", func(t *table.Table) {
		var name string
		var user auth.User
		t.Text("username", &name, "Its name.").Filled()
		t.Text("password", &user.Password, "Its password.").Secret().Filled()
		t.List("groups", &user.Groups, "Its groups.")
		t.Then(func() {
			if _, repeated := passwords.Users[name]; repeated {
				t.Reportf(report.Warning, "this replaces the earlier password and groups of %s; keep one of the two", name)
			}
			if t.Require("username", "password") {
				passwords.Users[name] = user
			}
		})
	}))
	t.Refuse("userPasswords userGroups", "write an <authenticationUser> for each user")
	t.Then(func() {
		logins := []auth.Login{{Flag: auth.Sufficient, Module: passwords}}
		if anonymous {
			logins = append(logins, auth.Login{Flag: auth.Sufficient, Module: guest})
		}
		r.authenticate(t, logins)
	})
}

func realmSetting(t *table.Table) *string {
	realm := defaultRealm
	t.Text("configuration", &realm, "The realm.")
	t.Ignore("discoverLoginConfig", "login.config is always looked for in activemq.conf")
	return &realm
}

func (r *reader) realm(t *table.Table, name string) []auth.Login {
	logins, err := jaas.Realm(name, r.environment, r.findings)
	t.Check(err)
	return logins
}

// certificateRealm refuses modules that ActiveMQ could not run in such a realm.
func (r *reader) certificateRealm(t *table.Table, name string) []auth.Login {
	logins := r.realm(t, name)
	for _, login := range logins {
		if _, byPassword := login.Module.(auth.Passwords); byPassword {
			t.Errorf("the realm %s is for certificates, but has a PropertiesLoginModule; use <jaasDualAuthenticationPlugin> for both kinds of login", name)
		}
	}
	return logins
}

func (r *reader) jaasAuthentication(t *table.Table, byCertificate bool) {
	realm := realmSetting(t)
	t.Then(func() {
		if r.byCertificate = byCertificate; byCertificate {
			r.authenticate(t, nil) // Not even a guest gets in without a certificate.
			r.security().CertificateLogins = r.certificateRealm(t, *realm)
		} else {
			r.authenticate(t, r.realm(t, *realm))
		}
	})
}

func (r *reader) dualAuthentication(t *table.Table) {
	realm, certificateRealm := realmSetting(t), "activemq-ssl-domain"
	t.Text("sslConfiguration", &certificateRealm, "The realm for TLS listeners, which then all need a client certificate.")
	t.Then(func() {
		r.authenticate(t, r.realm(t, *realm))
		r.security().CertificateLogins = r.certificateRealm(t, certificateRealm)
	})
}

// NeedsPassword reports whether every login takes a password, which a browser does not supply by itself.
func (c *Config) NeedsPassword() bool {
	security := c.Broker.Security
	if security == nil || len(security.CertificateLogins) > 0 {
		return false
	}
	for _, login := range security.Logins {
		if _, byPassword := login.Module.(auth.Passwords); !byPassword {
			return false
		}
	}
	return true
}

func (r *reader) authorization(t *table.Table) {
	t.Child("map",
		table.Define("authorizationMap defaultAuthorizationMap", "The entries that cover a destination add up. What none grants is denied.", r.authorizationMap),
		table.Refused("cachedLDAPAuthorizationMap lDAPAuthorizationMap simpleAuthorizationMap",
			"it needs Java code; write the permissions in an <authorizationMap>"))
	t.Then(func() { t.Require("map") })
}

func (r *reader) authorizationMap(t *table.Table) {
	permissions := &auth.Permissions{}
	entry := func(isDefault bool) table.Element {
		return table.Define("authorizationEntry", "The groups that may use some destinations. `*` is everyone who has logged in.", func(t *table.Table) {
			var e auth.Entry
			destinationOfEntry(t, &e.Destination, isDefault)
			grant(t, &e.Grant)
			t.Then(func() { addEntry(t, permissions, e, isDefault) })
		})
	}
	t.Children("authorizationEntries", entry(false))
	t.Child("defaultEntry", entry(true))
	t.Child("tempDestinationAuthorizationEntry", table.Define("tempDestinationAuthorizationEntry",
		"The groups that may use temporary destinations. Without it, everyone may.", func(t *table.Table) {
			permissions.Temporary = &auth.Grant{}
			grant(t, permissions.Temporary)
			t.Ignore("queue topic tempQueue tempTopic", "the entry covers all temporary destinations")
		}))
	t.Only(report.Error, "groupClass", groupClass, onlyGroups)
	t.Then(func() {
		if r.security().Permissions != nil {
			t.Errorf("a broker takes one <authorizationPlugin>; put all entries in one map")
		}
		r.security().Permissions = permissions
	})
}

func addEntry(t *table.Table, permissions *auth.Permissions, e auth.Entry, isDefault bool) {
	switch {
	case isDefault:
		permissions.Default = e.Grant
	case e.Destination.IsTemporary():
		t.Reportf(report.Warning, "this entry has no effect, as in ActiveMQ: temporary destinations follow <tempDestinationAuthorizationEntry>")
	default:
		for _, part := range e.Destination.Parts() {
			permissions.Entries = append(permissions.Entries, auth.Entry{Destination: part, Grant: e.Grant})
		}
	}
}

func grant(t *table.Table, g *auth.Grant) {
	t.List("read", &g[auth.Read], "May subscribe and browse.")
	t.List("write", &g[auth.Write], "May send.")
	t.List("admin", &g[auth.Admin], "May create and remove.")
	t.Only(report.Error, "groupClass", groupClass, onlyGroups)
}

func (r *reader) checkSecurity(t *table.Table) {
	if r.config.Broker.Security != nil && !r.authenticated {
		t.Errorf("<authorizationPlugin> would refuse every client; add an authentication plugin, such as <simpleAuthenticationPlugin>")
	}
}
