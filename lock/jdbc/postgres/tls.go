package postgres

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
)

// noVerifyFactory is the JDBC driver's way to encrypt without checking the certificate.
const noVerifyFactory = "org.postgresql.ssl.NonValidatingFactory"

// chooseTLS settles sslmode as the JDBC driver does: ssl=true alone means verify-full.
func (a *address) chooseTLS(settings map[string]string) error {
	mode := "prefer"
	if ssl, given := a.properties["ssl"]; given && (ssl == "" || strings.EqualFold(ssl, "true")) {
		mode = "verify-full"
	}
	mode = strings.ToLower(cmp.Or(settings["sslmode"], mode))
	switch factory := a.properties["sslfactory"]; factory {
	case "", "org.postgresql.ssl.LibPQFactory", "org.postgresql.ssl.jdbc4.LibPQFactory", "org.postgresql.ssl.DefaultJavaSSLFactory":
	case noVerifyFactory:
		if strings.HasPrefix(mode, "verify-") {
			mode = "require"
		}
	default:
		return fmt.Errorf("the database option sslfactory=%s names a Java class, which Baton cannot run; use sslrootcert, sslcert and sslkey", factory)
	}
	settings["sslmode"] = mode
	return nil
}

// takeDERCertificate loads a client certificate whose key is PKCS #8 in DER, which the JDBC driver
// asks for and pgx does not read, and takes it out of the settings. It leaves a PEM key to pgx.
func takeDERCertificate(settings map[string]string) ([]tls.Certificate, error) {
	path := settings["sslkey"]
	if path == "" {
		return nil, nil
	}
	key, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the database option sslkey: %w", err)
	}
	if block, _ := pem.Decode(key); block != nil {
		return nil, nil
	}
	if _, err := x509.ParsePKCS8PrivateKey(key); err != nil {
		return nil, fmt.Errorf("the database option sslkey: %s is neither PEM nor unencrypted PKCS #8; convert it with openssl", path)
	}
	chain, err := os.ReadFile(settings["sslcert"])
	if err != nil {
		return nil, fmt.Errorf("the database option sslcert: %w", err)
	}
	if block, _ := pem.Decode(chain); block == nil {
		chain = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: chain})
	}
	certificate, err := tls.X509KeyPair(chain, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	if err != nil {
		return nil, fmt.Errorf("the database options sslcert and sslkey: %w", err)
	}
	delete(settings, "sslkey")
	delete(settings, "sslcert")
	return []tls.Certificate{certificate}, nil
}

// present offers the certificates, if any, to every server.
func present(config *pgx.ConnConfig, certificates []tls.Certificate) {
	all := []*tls.Config{config.TLSConfig}
	for _, fallback := range config.Fallbacks {
		all = append(all, fallback.TLSConfig)
	}
	for _, c := range all {
		if c != nil && certificates != nil {
			c.Certificates = certificates
		}
	}
}
