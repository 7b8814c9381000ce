// Package keystore reads keys and certificates from JKS, PKCS12 and PEM files. Like Java, it tells
// the format from the content, whatever the config says it is.
package keystore

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
	"software.sslmate.com/src/go-pkcs12"
)

var (
	jksMagic   = []byte{0xfe, 0xed, 0xfe, 0xed}
	jceksMagic = []byte{0xce, 0xce, 0xce, 0xce}

	errPassword = errors.New("the password is wrong, or the file is damaged")
)

func isPEM(data []byte) bool { return bytes.Contains(data, []byte("-----BEGIN ")) }

var pemMarker = regexp.MustCompile(`[ \t]*(-----(?:BEGIN|END) [^-]*-----)`)

// decodePEM returns the blocks of a PEM file, however it was saved, indented or joined to others. The
// decoder passes over a block that it cannot read, which would lose a certificate or a revocation.
func decodePEM(data []byte) (blocks []*pem.Block, err error) {
	text := pemMarker.ReplaceAll(bytes.ReplaceAll(data, []byte("\r"), nil), []byte("\n$1\n"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if begun := bytes.Count(text, []byte("-----BEGIN ")); len(blocks) < begun {
		return nil, fmt.Errorf("only %d of its %d PEM blocks can be read; one is damaged or cut short", len(blocks), begun)
	}
	return blocks, nil
}

// Identities returns the private keys of a store, each with its chain of certificates.
func Identities(data []byte, password, keyPassword string) ([]tls.Certificate, error) {
	switch {
	case bytes.HasPrefix(data, jksMagic):
		return jksIdentities(data, password, keyPassword)
	case isPEM(data) && bytes.Contains(data, []byte("ENCRYPTED")):
		return nil, errors.New("the PEM key is encrypted; decrypt it with `openssl pkey`, or use a PKCS12 store")
	case isPEM(data):
		blocks, err := decodePEM(data)
		if err != nil {
			return nil, err
		}
		var text []byte
		for _, block := range blocks {
			text = append(text, pem.EncodeToMemory(block)...)
		}
		identity, err := tls.X509KeyPair(text, text)
		return []tls.Certificate{identity}, err
	}
	identity, _, err := decodePKCS12(data, password)
	return []tls.Certificate{identity}, err
}

// Trusted returns the certificates that a store vouches for. As in Java, those of its own keys count,
// and their issuers do not.
func Trusted(data []byte, password string) (trusted []*x509.Certificate, err error) {
	switch {
	case bytes.HasPrefix(data, jksMagic):
		trusted, err = jksTrusted(data, password)
	case isPEM(data):
		var encoded [][]byte
		if encoded, err = pemBlocks(data, "CERTIFICATE"); err == nil {
			trusted, err = x509.ParseCertificates(bytes.Join(encoded, nil))
		}
	default:
		if trusted, err = pkcs12.DecodeTrustStore(data, password); err != nil {
			var identity tls.Certificate
			identity, trusted, err = decodePKCS12(data, password)
			trusted = append(trusted, identity.Leaf)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(trusted) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	return trusted, nil
}

// decodePKCS12 returns a store's key with its chain, and the other certificates, which keytool puts
// before or after those. An issuer that was also imported as trusted is there twice.
func decodePKCS12(data []byte, password string) (identity tls.Certificate, others []*x509.Certificate, err error) {
	key, first, rest, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return identity, nil, explainPKCS12(data, err)
	}
	others = append([]*x509.Certificate{first}, rest...)
	take := func(wanted func(*x509.Certificate) bool) *x509.Certificate {
		i := slices.IndexFunc(others, wanted)
		if i < 0 {
			return nil
		}
		found := others[i]
		others, identity.Certificate = slices.Delete(others, i, i+1), append(identity.Certificate, found.Raw)
		return found
	}
	if signer, ok := key.(crypto.Signer); ok {
		identity.PrivateKey = key
		identity.Leaf = take(func(c *x509.Certificate) bool {
			public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
			return ok && public.Equal(signer.Public())
		})
	}
	if identity.Leaf == nil {
		return identity, nil, errors.New("it holds no certificate for its key")
	}
	for last := identity.Leaf; last != nil && !bytes.Equal(last.RawIssuer, last.RawSubject); {
		issuer := last.RawIssuer
		last = take(func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, issuer) })
	}
	return identity, others, nil
}

// Revocations returns the revocation lists of a PEM or DER file.
func Revocations(data []byte) ([]*x509.RevocationList, error) {
	encoded, err := pemBlocks(data, "X509 CRL")
	if err != nil {
		return nil, err
	}
	if encoded == nil {
		encoded = [][]byte{data}
	}
	var lists []*x509.RevocationList
	for _, der := range encoded {
		list, err := x509.ParseRevocationList(der)
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
	}
	return lists, nil
}

func pemBlocks(data []byte, kind string) (encoded [][]byte, err error) {
	blocks, err := decodePEM(data)
	for _, block := range blocks {
		if block.Type == kind {
			encoded = append(encoded, block.Bytes)
		}
	}
	return encoded, err
}

func explainPKCS12(data []byte, err error) error {
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return errPassword
	case strings.Contains(err.Error(), "exactly one key"):
		return errors.New("it holds several keys; copy the broker's to a store of its own with `keytool -importkeystore -srcalias NAME`")
	case bytes.HasPrefix(data, jceksMagic):
		return errors.New("it is a JCEKS store; convert it with `keytool -importkeystore -deststoretype pkcs12`")
	}
	return fmt.Errorf("it is not a JKS, PKCS12 or PEM file that Baton can read (%w)", err)
}

// jksPassword gives the library a byte for each of Java's characters, as far as they fit in one.
func jksPassword(password string) []byte {
	encoded, _ := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password))
	return encoded
}

func loadJKS(data []byte, password string) (jks.KeyStore, error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	err := store.Load(bytes.NewReader(data), jksPassword(password))
	// Given no password, Java skips the digest. The library checks it last, with all entries read.
	if err == nil || password == "" && err.Error() == "got invalid digest" {
		return store, nil
	}
	return store, errPassword
}

func jksIdentities(data []byte, password, keyPassword string) (identities []tls.Certificate, err error) {
	store, err := loadJKS(data, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := store.GetPrivateKeyEntry(alias, jksPassword(keyPassword))
		if err != nil {
			return nil, fmt.Errorf("the password of the key %q is wrong; set keyStoreKeyPassword", alias)
		}
		var chain []byte
		for _, certificate := range entry.CertificateChain {
			chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Content})...)
		}
		identity, err := tls.X509KeyPair(chain, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: entry.PrivateKey}))
		if err != nil {
			return nil, fmt.Errorf("the key %q: %w", alias, err)
		}
		identities = append(identities, identity)
	}
	if len(identities) == 0 {
		return nil, errors.New("it holds no private key")
	}
	return identities, nil
}

func jksTrusted(data []byte, password string) ([]*x509.Certificate, error) {
	store, err := loadJKS(data, password)
	if err != nil {
		return nil, err
	}
	var der []byte
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			der = append(der, entry.Certificate.Content...)
		} else if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			der = append(der, chain[0].Content...)
		}
	}
	return x509.ParseCertificates(der)
}
