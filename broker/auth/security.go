// Package auth decides who may log in and what they may do, by ActiveMQ's rules.
//
// A Security is never changed once it is in use, so it is safe for concurrent use. A reload builds
// a new one, and Refresh carries each connection's principal over to it.
package auth

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
)

// Security holds a broker's logins and permissions. A nil Security lets everyone do everything.
type Security struct {
	// Logins are tried as JAAS tries the modules of a realm.
	Logins []Login
	// CertificateLogins, if there are any, replace Logins for a client that shows a certificate.
	CertificateLogins []Login
	// Permissions, if nil, let whoever has logged in do everything.
	Permissions *Permissions
}

// Principal is a client that has logged in.
type Principal struct {
	Name   string
	Groups []string

	credentials credentials
}

// credentials are what a client showed. The password is kept only as a digest.
type credentials struct {
	user         string
	password     [sha256.Size]byte
	hasPassword  bool
	certificates []*x509.Certificate
	// provenTo names the sources of passwords that accepted this one at login.
	provenTo []string
}

// Login checks a client's credentials. The certificates must have been verified by TLS. The error
// does not tell an unknown user from a wrong password.
func (s *Security) Login(user, password string, certificates []*x509.Certificate) (*Principal, error) {
	shown := credentials{user: user, password: sha256.Sum256([]byte(password)), hasPassword: password != "", certificates: certificates}
	if s == nil {
		// A reload may turn logins on, and then checks what the client has shown.
		return &Principal{Name: user, credentials: shown}, nil
	}
	principal, ok := s.login(shown)
	switch {
	case ok:
		return principal, nil
	case len(certificates) == 0 && len(s.Logins) == 0:
		return nil, errors.New("a login needs a client certificate; connect with TLS")
	case len(certificates) > 0 && (user == "" || len(s.CertificateLogins) > 0):
		return nil, fmt.Errorf("no user has the certificate [%s]", subject(certificates[0]))
	default:
		// Clients look for ActiveMQ's words to tell a refused login from a broken connection.
		return nil, fmt.Errorf("User name [%s] or password is invalid.", user) //nolint:staticcheck
	}
}

// Refresh returns what p has become under s, or false if s no longer knows the user. A changed
// password does not end a login that was made with the old one.
func (s *Security) Refresh(p *Principal) (*Principal, bool) {
	if s == nil {
		return p, true
	}
	return s.login(p.credentials)
}

func (s *Security) login(shown credentials) (*Principal, bool) {
	if len(shown.certificates) > 0 && len(s.CertificateLogins) > 0 {
		return tryLogins(s.CertificateLogins, shown)
	}
	return tryLogins(s.Logins, shown)
}
