// Package keystore reads keys and certificates from JKS, PKCS12 and PEM files. Like Java, it tells
// the format from the content, whatever the config says it is.
package keystore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

var (
	jksMagic   = []byte{0xfe, 0xed, 0xfe, 0xed}
	jceksMagic = []byte{0xce, 0xce, 0xce, 0xce}

	errPassword = errors.New("the password is wrong, or the file is damaged")
)

func isPEM(data []byte) bool { return bytes.Contains(data, []byte("-----BEGIN ")) }

// Identities returns the private keys of a store, each with its chain of certificates.
func Identities(data []byte, password, keyPassword string) ([]tls.Certificate, error) {
	switch {
	case bytes.HasPrefix(data, jksMagic):
		return jksIdentities(data, password, keyPassword)
	case isPEM(data) && bytes.Contains(data, []byte("ENCRYPTED")):
		return nil, errors.New("the PEM key is encrypted; decrypt it with `openssl pkey`, or use a PKCS12 store")
	case isPEM(data):
		identity, err := tls.X509KeyPair(data, data)
		return []tls.Certificate{identity}, err
	}
	key, leaf, chain, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, explainPKCS12(data, err)
	}
	identity := tls.Certificate{PrivateKey: key, Leaf: leaf, Certificate: [][]byte{leaf.Raw}}
	for _, issuer := range chain {
		identity.Certificate = append(identity.Certificate, issuer.Raw)
	}
	return []tls.Certificate{identity}, nil
}

// Trusted returns the certificates that a store vouches for. As in Java, those of its own keys count.
func Trusted(data []byte, password string) ([]*x509.Certificate, error) {
	switch {
	case bytes.HasPrefix(data, jksMagic):
		return jksTrusted(data, password)
	case isPEM(data):
		return x509.ParseCertificates(bytes.Join(pemBlocks(data, "CERTIFICATE"), nil))
	}
	if trusted, err := pkcs12.DecodeTrustStore(data, password); err == nil {
		return trusted, nil
	}
	// A store with a key in it. The library does not tell the certificates that were marked as
	// trusted from the key's issuers, and trusting those would let in clients that Java refuses.
	_, leaf, others, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, explainPKCS12(data, err)
	}
	if len(others) > 0 {
		return nil, errors.New("a PKCS12 trust store cannot also hold a key; export the certificates to trust with `keytool -exportcert -rfc`, and name that PEM file")
	}
	return []*x509.Certificate{leaf}, nil
}

// Revocations returns the revocation lists of a PEM or DER file.
func Revocations(data []byte) ([]*x509.RevocationList, error) {
	encoded := pemBlocks(data, "X509 CRL")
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

func pemBlocks(data []byte, kind string) (blocks [][]byte) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == kind {
			blocks = append(blocks, block.Bytes)
		}
	}
	return blocks
}

func explainPKCS12(data []byte, err error) error {
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return errPassword
	case bytes.HasPrefix(data, jceksMagic):
		return errors.New("it is a JCEKS store; convert it with `keytool -importkeystore -deststoretype pkcs12`")
	}
	return fmt.Errorf("it is not a JKS, PKCS12 or PEM file that Baton can read (%w)", err)
}

func loadJKS(data []byte, password string) (jks.KeyStore, error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	err := store.Load(bytes.NewReader(data), []byte(password))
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
		entry, err := store.GetPrivateKeyEntry(alias, []byte(keyPassword))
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
