package admin

import (
	"context"
	"crypto/md5"
	"crypto/subtle"
	"crypto/tls"
	"maps"
	"net/http"
	"slices"
	"strings"

	"baton/broker"
	"baton/broker/admin/api"
	"baton/broker/auth"
	"baton/protocol/message"
)

// Access says who may use the interface. With neither Security nor a Realm, anyone on loopback may.
type Access struct {
	// Security is the broker's. Those of its users who have a password may log in.
	Security *auth.Security
	// Realm holds the users of jetty-realm.properties, if there is that file.
	Realm map[string]RealmUser
	// TLS has the keys for an https address.
	TLS *tls.Config
}

// RealmUser has a password, or its MD5 digest.
type RealmUser struct {
	Password string
	MD5      []byte
	Roles    []string
}

func (u RealmUser) accepts(password string) bool {
	// Comparing digests keeps the time taken from telling anything.
	shown, want := md5.Sum([]byte(password)), md5.Sum([]byte(u.Password))
	if u.MD5 != nil {
		return subtle.ConstantTimeCompare(shown[:], u.MD5) == 1
	}
	return subtle.ConstantTimeCompare(shown[:], want[:]) == 1 && password == u.Password
}

// Reload applies new users and keys.
func (s *Server) Reload(access Access) {
	log := s.options.Log
	if access.Security != nil {
		// A guest has proved nothing, and a browser shows its certificate to any page's request.
		logins := slices.DeleteFunc(slices.Clone(access.Security.Logins), func(l auth.Login) bool {
			_, byPassword := l.Module.(auth.Passwords)
			return !byPassword
		})
		access.Security = &auth.Security{Logins: logins}
	}
	if s.exposed {
		access.Realm = maps.Clone(access.Realm)
		for _, name := range []string{"admin", "user"} {
			if user, exists := access.Realm[name]; exists && user.accepts(name) {
				log.Warn("a user of jetty-realm.properties still has ActiveMQ's stock password, and cannot log in beyond loopback", "user", name)
				delete(access.Realm, name)
			}
		}
	}
	switch {
	case !access.hasUsers() && (s.exposed || access.hasLogins()):
		log.Warn(noUsers)
	case s.inTheClear:
		log.Warn("passwords for the console cross the network in the clear; use an https:// admin address")
	}
	if old := s.access.Load(); access.TLS == nil && old != nil {
		access.TLS = old.TLS
	}
	s.access.Store(&access)
}

const noUsers = "only /healthz and /readyz are served, because the rest needs a login here and no user has a password; " +
	"add users to the broker, or to a jetty-realm.properties beside its config"

func (a *Access) hasLogins() bool { return a.Security != nil || a.Realm != nil }

func (a *Access) hasUsers() bool {
	return len(a.Realm) > 0 || a.Security != nil && len(a.Security.Logins) > 0
}

// operator is whoever has made a request.
type operator struct {
	name      string
	mayChange bool
	// principal is set for a read-only user of the broker, whose permissions then apply to messages.
	principal *auth.Principal
}

type operatorKey struct{}

func operatorOf(r *http.Request) operator { return r.Context().Value(operatorKey{}).(operator) }

func (o operator) mayRead(b *broker.Broker, name message.Destination) error {
	if o.principal == nil {
		return nil
	}
	return b.MayRead(o.principal, name)
}

func isAdmin(groups []string) bool {
	return slices.ContainsFunc(groups, func(g string) bool { return strings.EqualFold(g, "admin") || strings.EqualFold(g, "admins") })
}

func (a *Access) login(name, password string) (operator, bool) {
	if user, exists := a.Realm[name]; user.accepts(password) && exists {
		return operator{name: name, mayChange: isAdmin(user.Roles)}, true
	}
	if a.Security == nil {
		return operator{}, false
	}
	principal, err := a.Security.Login(name, password, nil)
	switch {
	case err != nil:
		return operator{}, false
	case isAdmin(principal.Groups):
		return operator{name: name, mayChange: true}, true
	}
	return operator{name: name, principal: principal}, true
}

// guard lets through only the requests of an operator, and none that another site's page has made.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "+
			"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		who, refusal := s.admit(r)
		if refusal != nil {
			if refusal.Status == http.StatusUnauthorized {
				h.Set("WWW-Authenticate", `Basic realm="Baton", charset="UTF-8"`)
			}
			reply(w, nil, refusal)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), operatorKey{}, who)))
	})
}

func (s *Server) admit(r *http.Request) (operator, *api.Error) {
	// A link from elsewhere may open the console, whose page holds no data.
	site := r.Header.Get("Sec-Fetch-Site")
	if (site == "cross-site" || site == "same-site") && (r.Header.Get("Sec-Fetch-Dest") != "document" || !opensConsole(r.URL.Path)) {
		return operator{}, api.Errorf(http.StatusForbidden, "a page of another site may not use this interface")
	}
	access := s.access.Load()
	if !access.hasLogins() && !s.exposed {
		// Another site can point its own name at loopback, and a browser then takes this for that site.
		if !api.IsLoopback("//" + r.Host) {
			return operator{}, api.Errorf(http.StatusForbidden, "without logins, this interface answers only as localhost or a loopback address, not as %q", r.Host)
		}
		return operator{mayChange: true}, nil
	}
	if !access.hasUsers() {
		return operator{}, api.Errorf(http.StatusForbidden, noUsers)
	}
	name, password, given := r.BasicAuth()
	if !given {
		return operator{}, api.Errorf(http.StatusUnauthorized, "log in as a user of the broker or of jetty-realm.properties")
	}
	who, known := access.login(name, password)
	if !known {
		s.options.Log.Warn("a login to the console has failed", "user", quoted(name), "from", r.RemoteAddr)
		return operator{}, api.Errorf(http.StatusUnauthorized, "the user name or the password is wrong")
	}
	return who, nil
}

func opensConsole(path string) bool { return path == "/" || path == "/admin" || path == "/admin/" }

var origins = http.NewCrossOriginProtection()

// mayChange refuses a read-only user, and a page of another site in a browser that does not say so itself.
func mayChange(r *http.Request) error {
	if origins.Check(r) != nil {
		return api.Errorf(http.StatusForbidden, "a change may not come from the origin %q", r.Header.Get("Origin"))
	}
	if who := operatorOf(r); !who.mayChange {
		return api.Errorf(http.StatusForbidden, "%s may only look; changes need the group or role admins", who.name)
	}
	return nil
}
