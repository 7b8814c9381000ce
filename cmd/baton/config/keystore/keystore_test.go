package keystore

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

const password = "sécret"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// keyOf gives each name a key of its own.
func keyOf(name string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte(name), ed25519.SeedSize)[:ed25519.SeedSize])
}

func issue(name, issuer string) *x509.Certificate {
	named := func(name string) *x509.Certificate { return &x509.Certificate{Subject: pkix.Name{CommonName: name}} }
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, named(name), named(issuer), keyOf(name).Public(), keyOf(issuer)))))
}

var leaf, root, client = issue("broker", "root"), issue("root", "root"), issue("client", "client")

func asPKCS12(certificates ...*x509.Certificate) []byte {
	return must(pkcs12.Modern2023.WithIterations(1).Encode(keyOf("broker"), certificates[0], certificates[1:], password))
}

func asJKS() []byte {
	store, data, latin1 := jks.New(), &bytes.Buffer{}, []byte("s\xe9cret")
	must(0, store.SetPrivateKeyEntry("key", jks.PrivateKeyEntry{
		PrivateKey:       must(x509.MarshalPKCS8PrivateKey(keyOf("broker"))),
		CertificateChain: []jks.Certificate{{Type: "X509", Content: leaf.Raw}, {Type: "X509", Content: root.Raw}},
	}, latin1))
	must(0, store.SetTrustedCertificateEntry("client", jks.TrustedCertificateEntry{Certificate: jks.Certificate{Type: "X509", Content: client.Raw}}))
	must(0, store.Store(data, latin1))
	return data.Bytes()
}

// asPEM joins files that Notepad has saved.
func asPEM() (data []byte) {
	for _, block := range []*pem.Block{
		{Type: "CERTIFICATE", Bytes: leaf.Raw}, {Type: "CERTIFICATE", Bytes: root.Raw},
		{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(keyOf("broker")))},
	} {
		data = slices.Concat(data, []byte("\ufeff"), bytes.ReplaceAll(pem.EncodeToMemory(block), []byte("\n"), []byte("\r\n")))
	}
	return data
}

func TestOneStoreForTheKeyAndForTrust(t *testing.T) {
	for name, c := range map[string]struct {
		data    []byte
		trusted []string
	}{
		"JKS":                       {asJKS(), []string{"broker", "client"}},
		"PEM":                       {asPEM(), []string{"broker", "root"}},
		"PEM, with CR line ends":    {bytes.ReplaceAll(asPEM(), []byte("\n"), nil), []string{"broker", "root"}},
		"PEM, indented":             {bytes.ReplaceAll(asPEM(), []byte("\n"), []byte("\n  ")), []string{"broker", "root"}},
		"PEM, joined on one line":   {bytes.ReplaceAll(asPEM(), []byte("\r\n\ufeff"), nil), []string{"broker", "root"}},
		"PKCS12":                    {asPKCS12(leaf, root), []string{"broker"}},
		"PKCS12, trusted one first": {asPKCS12(client, leaf, root), []string{"broker", "client"}},
		"PKCS12, trusted issuer":    {asPKCS12(leaf, root, root), []string{"broker", "root"}},
	} {
		t.Run(name, func(t *testing.T) {
			identities := must(Identities(c.data, password, password))
			if len(identities) != 1 || !slices.EqualFunc(identities[0].Certificate, [][]byte{leaf.Raw, root.Raw}, bytes.Equal) {
				t.Error("the key does not come with its own chain")
			}
			var trusted []string
			for _, certificate := range must(Trusted(c.data, password)) {
				trusted = append(trusted, certificate.Subject.CommonName)
			}
			if slices.Sort(trusted); !slices.Equal(trusted, c.trusted) {
				t.Errorf("trusts %v, want %v", trusted, c.trusted)
			}
		})
	}
}

func TestStoresThatAreOfNoUse(t *testing.T) {
	if _, err := Identities(asPKCS12(client), password, password); err == nil {
		t.Error("a key was paired with another's certificate")
	}
	if _, err := Trusted(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY"}), ""); err == nil {
		t.Error("a trust store with no certificate was taken")
	}
	if _, err := Trusted(bytes.Replace(asPEM(), []byte("\r\nM"), []byte("\r\n?"), 1), ""); err == nil {
		t.Error("a damaged certificate was passed over")
	}
}

func FuzzStores(f *testing.F) {
	for _, seed := range [][]byte{asJKS(), asPEM(), asPKCS12(client, leaf, root)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// With no password a JKS store's digest is not checked, so its entries are read however damaged.
		for _, storePassword := range []string{password, ""} {
			if identities, err := Identities(data, storePassword, password); err == nil && (len(identities) == 0 || identities[0].PrivateKey == nil) {
				t.Error("a key store with no key was taken")
			}
			if trusted, err := Trusted(data, storePassword); err == nil && (len(trusted) == 0 || slices.Contains(trusted, nil)) {
				t.Error("a trust store with no certificate was taken")
			}
		}
		if lists, err := Revocations(data); err == nil && len(lists) == 0 {
			t.Error("a file with no revocation list was taken")
		}
	})
}
