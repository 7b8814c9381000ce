package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"slices"
)

// Flag says what a module's answer means for the login as a whole, as in JAAS.
type Flag uint8

// The flags of JAAS.
const (
	// Required must succeed; later modules are tried either way.
	Required Flag = iota
	// Requisite must succeed.
	Requisite
	// Sufficient ends the login if it succeeds.
	Sufficient
	// Optional adds its groups if it succeeds.
	Optional
)

// Login is one step of logging in.
type Login struct {
	Flag   Flag
	Module Module
}

// Module is a way to recognise users: Passwords, Certificates or Guest.
type Module interface {
	identify(shown *credentials) (name string, groups []string, ok bool)
}

// tryLogins gives the client the name from the first module that knows it, and the groups from all.
func tryLogins(logins []Login, shown credentials) (*Principal, bool) {
	principal := &Principal{credentials: shown}
	known := false
	for _, login := range logins {
		name, groups, ok := login.Module.identify(&principal.credentials)
		if !ok {
			if login.Flag == Required || login.Flag == Requisite {
				return nil, false
			}
			continue
		}
		if !known {
			principal.Name, known = name, true
		}
		principal.Groups = append(principal.Groups, groups...)
		if login.Flag == Sufficient {
			break
		}
	}
	if !known {
		return nil, false
	}
	return principal, true
}

// Passwords knows users by name and password.
type Passwords struct {
	// Source tells one list of users from another across reloads.
	Source string
	Users  map[string]User
}

// User is an entry of Passwords.
type User struct {
	Password string
	Groups   []string
}

func (p Passwords) identify(shown *credentials) (string, []string, bool) {
	user, exists := p.Users[shown.user]
	if slices.Contains(shown.provenTo, p.Source) {
		return shown.user, user.Groups, exists
	}
	// Comparing digests, for unknown users too, keeps the time taken from telling anything.
	want := sha256.Sum256([]byte(user.Password))
	if subtle.ConstantTimeCompare(want[:], shown.password[:]) == 0 || !exists {
		return "", nil, false
	}
	shown.provenTo = append(slices.Clip(shown.provenTo), p.Source)
	return shown.user, user.Groups, true
}

// Guest lets clients in under one shared name.
type Guest struct {
	Name  string
	Group string
	// WithoutUser and WithoutPassword turn away a client that brings one.
	WithoutUser     bool
	WithoutPassword bool
}

func (g Guest) identify(shown *credentials) (string, []string, bool) {
	refused := g.WithoutUser && shown.user != "" || g.WithoutPassword && shown.hasPassword
	return g.Name, []string{g.Group}, !refused
}
