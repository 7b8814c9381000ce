package security_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"baton/internal/testenv"
	"baton/internal/testenv/probe"
)

const storePassword = "store-secret"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// identity is a key with its certificate.
type identity struct {
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
}

// issue makes an identity for loopback. With no issuer it is an authority.
func issue(name string, issuer *identity) *identity {
	id := &identity{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name, Organization: []string{"Example, Inc."}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, KeyUsage: x509.KeyUsageDigitalSignature,
	}
	if issuer == nil {
		template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign
		issuer = &identity{id.key, template}
	}
	id.certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, issuer.certificate, id.key.Public(), issuer.key))))
	return id
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func encodeJKS(fill func(jks.KeyStore) error) string {
	store, data := jks.New(), &bytes.Buffer{}
	must(0, fill(store))
	must(0, store.Store(data, []byte(storePassword)))
	return data.String()
}

func (id *identity) keyStore(format string) string {
	key := must(x509.MarshalPKCS8PrivateKey(id.key))
	switch format {
	case "JKS":
		entry := jks.PrivateKeyEntry{PrivateKey: key, CertificateChain: []jks.Certificate{{Type: "X509", Content: id.certificate.Raw}}}
		return encodeJKS(func(store jks.KeyStore) error { return store.SetPrivateKeyEntry("key", entry, []byte(storePassword)) })
	case "PKCS12":
		return string(must(pkcs12.Modern2023.Encode(id.key, id.certificate, nil, storePassword)))
	}
	return encodePEM("PRIVATE KEY", key) + id.trustStore(format)
}

func (id *identity) trustStore(format string) string {
	switch format {
	case "JKS":
		entry := jks.TrustedCertificateEntry{Certificate: jks.Certificate{Type: "X509", Content: id.certificate.Raw}}
		return encodeJKS(func(store jks.KeyStore) error { return store.SetTrustedCertificateEntry("authority", entry) })
	case "PKCS12":
		return string(must(pkcs12.Modern2023.EncodeTrustStore([]*x509.Certificate{id.certificate}, storePassword)))
	}
	return encodePEM("CERTIFICATE", id.certificate.Raw)
}

func (id *identity) revoke(other *identity) string {
	list := &x509.RevocationList{Number: big.NewInt(1), RevokedCertificateEntries: []x509.RevocationListEntry{
		{SerialNumber: other.certificate.SerialNumber, RevocationTime: time.Now()},
	}}
	return encodePEM("X509 CRL", must(x509.CreateRevocationList(rand.Reader, list, id.certificate, id.key)))
}

// site is a conf directory with an authority of its own, and the Baton that runs from it.
type site struct {
	*testenv.Broker
	t         *testing.T
	directory string
	authority *identity
}

func newSite(t *testing.T, format string) *site {
	t.Parallel()
	s := &site{t: t, directory: t.TempDir(), authority: issue("authority", nil)}
	s.write("broker.ks", issue("broker", s.authority).keyStore(format))
	s.write("broker.ts", s.authority.trustStore(format))
	return s
}

func (s *site) write(name, content string) string {
	path := filepath.Join(s.directory, name)
	must(0, os.WriteFile(path, []byte(content), 0o600))
	return path
}

const sslContext = `<sslContext><sslContext keyStore="broker.ks" keyStorePassword="` + storePassword +
	`" trustStore="file:${activemq.conf}/broker.ts" trustStorePassword="` + storePassword + `"/></sslContext>`

// configure writes the config. The schemes and options are those of the two listeners.
func (s *site) configure(children, openWire, stomp, options string) string {
	return s.write("activemq.xml", `<broker persistent="false" populateJMSXUserID="true">`+children+`<transportConnectors>
		<transportConnector uri="`+openWire+`://127.0.0.1:${openwire.port}?`+options+`"/>
		<transportConnector uri="`+stomp+`://127.0.0.1:${stomp.port}?`+options+`"/></transportConnectors></broker>`)
}

func (s *site) start(children, openWire, stomp, options string) {
	s.Broker = testenv.Baton(s.t, s.configure(children, openWire, stomp, options), nil, "--log-level", "debug").WaitMaster()
	s.t.Cleanup(func() {
		if strings.Contains(s.Log(), "secret") {
			s.t.Error("a password is in the log")
		}
	})
}

// reload sends SIGHUP and waits for the outcome: "reloaded" or "reload failed".
func (s *site) reload(outcome string) {
	s.t.Helper()
	before := strings.Count(s.Log(), outcome)
	s.Signal(syscall.SIGHUP)
	testenv.Eventually(s.t, outcome, func() bool { return strings.Count(s.Log(), outcome) > before })
}

// clientTLS trusts the site's authority and shows the identity, if any, whoever issued it.
func (s *site) clientTLS(id *identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(s.authority.certificate)
	if id != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{id.certificate.Raw}, PrivateKey: id.key}, nil
		}
	}
	return config
}

func (s *site) dialTLS(config *tls.Config, headers ...string) (*probe.Client, error) {
	conn, err := tls.Dial("tcp", s.STOMP, config)
	if err != nil {
		return nil, err
	}
	return probe.Over(s.t, conn, headers...)
}

// admits checks which identities may connect over TLS.
func (s *site) admits(want bool, identities ...*identity) {
	s.t.Helper()
	for i, id := range identities {
		if _, err := s.dialTLS(s.clientTLS(id)); (err == nil) != want {
			s.t.Errorf("identity %d: got %v, want admitted to be %v", i, err, want)
		}
	}
}

// whoAmI returns the name that the broker knows a client by.
func whoAmI(c *probe.Client) string {
	c.Subscribe("/temp-queue/self").Send("/temp-queue/self", "")
	return c.Next().Header.Get("JMSXUserID")
}
