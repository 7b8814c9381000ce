package config

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"baton/cmd/baton/config/keystore"
	"baton/cmd/baton/config/report"
	"baton/cmd/baton/config/spring"
	"baton/cmd/baton/config/table"
)

// keys is what an sslContext holds.
type keys struct {
	identities []tls.Certificate
	// trusted is nil if there is no trust store.
	trusted     *x509.CertPool
	revocations []*x509.RevocationList
	// broken is set if a store could not be read, which has been reported.
	broken bool
}

// keyFiles names the stores of an sslContext.
type keyFiles struct {
	keyStore, keyStorePassword, keyPassword, privateKey string
	trustStore, trustStorePassword, revocations         string
}

func (r *reader) sslContext(t *table.Table) {
	var f keyFiles
	t.Text("keyStore", &f.keyStore, "The broker's key and certificates: a path, a `file:` URL, or a name in `activemq.conf`.")
	t.Text("keyStorePassword", &f.keyStorePassword, "Its password.").Secret()
	t.Text("keyStoreKeyPassword", &f.keyPassword, "The password of the key in a JKS store, if it has another.").Secret()
	t.Text("privateKey", &f.privateKey, "The key, if `keyStore` is a PEM file that holds only certificates. Baton only.")
	t.Text("trustStore", &f.trustStore, "The certificates that vouch for clients and for other brokers.")
	t.Text("trustStorePassword", &f.trustStorePassword, "Its password.").Secret()
	t.Text("crlPath", &f.revocations, "Lists of revoked certificates, in PEM or DER.")
	t.Ignore("keyStoreType trustStoreType", "the format is told from the file")
	t.Ignore("keyStoreAlgorithm trustStoreAlgorithm secureRandomAlgorithm provider", javaOnly)
	t.Ignore("protocol", "TLS 1.2 and 1.3 are offered, unless a listener has enabledProtocols")
	t.Then(func() { r.keys = r.loadKeys(t, f) })
}

func (r *reader) loadKeys(t *table.Table, f keyFiles) *keys {
	k := &keys{broken: !t.Sound()}
	load := func(setting, resource string, use func(data []byte) error) {
		if resource == "" || !t.Sound() {
			return
		}
		path, err := spring.Locate(resource, r.environment.Properties["activemq.conf"])
		var data []byte
		if err == nil {
			data, err = spring.ReadFile(path)
		}
		if err == nil {
			err = use(data)
		}
		if err != nil {
			k.broken = true
			t.Errorf("cannot use the %s %s: %v", setting, resource, err)
		}
	}
	var privateKey []byte
	load("privateKey", f.privateKey, func(data []byte) error {
		privateKey = slices.Concat([]byte("\n"), data)
		return nil
	})
	load("keyStore", f.keyStore, func(data []byte) (err error) {
		k.identities, err = keystore.Identities(append(data, privateKey...), f.keyStorePassword, cmp.Or(f.keyPassword, f.keyStorePassword))
		return err
	})
	load("trustStore", f.trustStore, func(data []byte) error {
		certificates, err := keystore.Trusted(data, f.trustStorePassword)
		k.trusted = x509.NewCertPool()
		for _, certificate := range certificates {
			k.trusted.AddCert(certificate)
		}
		return err
	})
	load("crlPath", f.revocations, func(data []byte) (err error) {
		k.revocations, err = keystore.Revocations(data)
		return err
	})
	for _, identity := range k.identities {
		if leaf := identity.Leaf; leaf != nil && time.Now().After(leaf.NotAfter) {
			t.Reportf(report.Warning, "the certificate of %s expired on %s", leaf.Subject, leaf.NotAfter.Format(time.DateOnly))
		}
	}
	return k
}

// brokerKeys returns those of the sslContext or, as in Java, of the javax.net.ssl properties.
func (r *reader) brokerKeys(t *table.Table) *keys {
	if r.keys == nil {
		property := func(name string) string { return r.environment.Properties["javax.net.ssl."+name] }
		r.keys = r.loadKeys(t, keyFiles{
			keyStore: property("keyStore"), keyStorePassword: property("keyStorePassword"),
			trustStore: property("trustStore"), trustStorePassword: property("trustStorePassword"),
		})
	}
	return r.keys
}

// tlsConfig returns a config for either end of a connection.
func (k *keys) tlsConfig() *tls.Config {
	return &tls.Config{
		MinVersion:       tls.VersionTLS12,
		Certificates:     k.identities,
		RootCAs:          k.trusted,
		ClientCAs:        k.trusted,
		VerifyConnection: k.checkRevocation,
		// A session that is resumed would outlive a reload that withdraws trust in its certificate.
		SessionTicketsDisabled: true,
	}
}

func (k *keys) checkRevocation(state tls.ConnectionState) error {
	for _, certificate := range slices.Concat(state.VerifiedChains...) {
		revoked := func(entry x509.RevocationListEntry) bool {
			return entry.SerialNumber.Cmp(certificate.SerialNumber) == 0
		}
		for _, list := range k.revocations {
			if bytes.Equal(list.RawIssuer, certificate.RawIssuer) && slices.ContainsFunc(list.RevokedCertificateEntries, revoked) {
				return fmt.Errorf("the certificate of %s is revoked", certificate.Subject)
			}
		}
	}
	return nil
}
