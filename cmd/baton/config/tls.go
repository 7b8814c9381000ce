package config

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/table"
)

// tlsOptions are the TLS options of a URI.
type tlsOptions struct {
	needClient, wantClient    bool
	protocols, suites, groups []string
	postQuantum               bool
}

func (o *tlsOptions) describe(t *table.Table) {
	t.List("enabledProtocols enabledProtocol", &o.protocols, "`TLSv1.2`, `TLSv1.3` or both. Older ones are never offered.").Vital()
	t.List("enabledCipherSuites", &o.suites, "The cipher suites of TLS 1.2 to offer, by their standard names.").Vital()
	t.List("namedGroups", &o.groups, "The key exchanges to offer, such as `X25519MLKEM768` or `secp256r1`.").Vital()
	t.Bool("requirePostQuantumKeyExchange", &o.postQuantum, "Offers only those with ML-KEM, which need TLS 1.3.").Vital()
}

// serverTLS returns the config of a TLS listener, or nil after reporting why there is none.
func (r *reader) serverTLS(t *table.Table, o tlsOptions) *tls.Config {
	k := r.brokerKeys(t)
	config := k.tlsConfig()
	if security := r.config.Broker.Security; o.needClient || security != nil && len(security.CertificateLogins) > 0 {
		config.ClientAuth = tls.RequireAndVerifyClientCert
	} else if o.wantClient {
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	switch {
	case k.broken:
	case len(k.identities) == 0:
		t.Errorf("a TLS listener needs a key; give <broker> an <sslContext> with a keyStore")
	case config.ClientAuth != tls.NoClientCert && k.trusted == nil:
		t.Errorf("client certificates need a trustStore in <sslContext>; without one, any public authority could vouch for a client")
	case t.Check(o.restrict(t, config)):
		return config
	}
	return nil
}

// checkPlain reports what a listener without TLS cannot do.
func (r *reader) checkPlain(t *table.Table, o tlsOptions) {
	const remedy = "use a scheme such as ssl, stomp+ssl or wss"
	switch {
	case o.needClient:
		t.Errorf("needClientAuth needs TLS; " + remedy)
	case r.byCertificate:
		t.Reportf(report.Warning, "logins are by certificate, so no client can use this listener; "+remedy)
	case o.wantClient || o.postQuantum || len(o.protocols)+len(o.suites)+len(o.groups) > 0:
		t.Reportf(report.Warning, "this listener is not encrypted, so its TLS options have no effect; "+remedy)
	}
}

// restrict narrows a config to the enabled protocols and suites.
func (o tlsOptions) restrict(t *table.Table, config *tls.Config) error {
	offers := map[uint16]bool{tls.VersionTLS12: len(o.protocols) == 0, tls.VersionTLS13: len(o.protocols) == 0}
	for _, protocol := range o.protocols {
		if version, ok := map[string]uint16{"TLSV1.2": tls.VersionTLS12, "TLSV1.3": tls.VersionTLS13}[strings.ToUpper(protocol)]; ok {
			offers[version] = true
		} else {
			t.Reportf(report.Warning, "%s is not offered: Baton needs TLS 1.2 or 1.3", protocol)
		}
	}
	if len(o.suites) > 0 {
		var newer bool
		config.CipherSuites, newer = knownSuites(t, o.suites)
		offers[tls.VersionTLS12] = offers[tls.VersionTLS12] && len(config.CipherSuites) > 0
		offers[tls.VersionTLS13] = offers[tls.VersionTLS13] && newer
	}
	if len(o.groups) > 0 || o.postQuantum {
		var classic bool
		if config.CurvePreferences, classic = o.knownGroups(); len(config.CurvePreferences) == 0 {
			return errors.New("namedGroups leaves no key exchange to offer; add X25519MLKEM768, or remove it")
		}
		offers[tls.VersionTLS12] = offers[tls.VersionTLS12] && classic
	}
	switch {
	case !offers[tls.VersionTLS12] && !offers[tls.VersionTLS13]:
		return errors.New("enabledProtocols and enabledCipherSuites leave nothing that is safe to offer; add TLSv1.2 or TLSv1.3, or remove them")
	case !offers[tls.VersionTLS12]:
		config.MinVersion = tls.VersionTLS13
	case !offers[tls.VersionTLS13]:
		config.MaxVersion = tls.VersionTLS12
	}
	return nil
}

// knownSuites returns the safe suites of TLS 1.2 among the names, and whether there is one of 1.3.
func knownSuites(t *table.Table, names []string) (ids []uint16, newer bool) {
	safe := tls.CipherSuites()
	for _, name := range names {
		switch i := slices.IndexFunc(safe, func(s *tls.CipherSuite) bool { return strings.EqualFold(s.Name, name) }); {
		case i < 0:
			t.Reportf(report.Warning, "the cipher suite %s is not offered: it is unknown or unsafe", name)
		case slices.Contains(safe[i].SupportedVersions, tls.VersionTLS12):
			ids = append(ids, safe[i].ID)
		default:
			newer = true
		}
	}
	return ids, newer
}

// groups are Java's names for the key exchanges that Go has.
var groups = map[string]tls.CurveID{
	"x25519": tls.X25519, "secp256r1": tls.CurveP256, "secp384r1": tls.CurveP384, "secp521r1": tls.CurveP521,
	"x25519mlkem768": tls.X25519MLKEM768, "secp256r1mlkem768": tls.SecP256r1MLKEM768, "secp384r1mlkem1024": tls.SecP384r1MLKEM1024,
}

// knownGroups returns the key exchanges to offer, and whether TLS 1.2 can use one of them.
func (o tlsOptions) knownGroups() (ids []tls.CurveID, classic bool) {
	for name, id := range groups {
		named := len(o.groups) == 0 || slices.ContainsFunc(o.groups, func(group string) bool { return strings.EqualFold(group, name) })
		if hybrid := strings.Contains(name, "mlkem"); named && (hybrid || !o.postQuantum) {
			ids, classic = append(ids, id), classic || !hybrid
		}
	}
	return ids, classic
}
