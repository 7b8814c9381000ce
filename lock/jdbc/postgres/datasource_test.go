package postgres

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"baton/internal/peer"
	"baton/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestURLs(t *testing.T) {
	for text, want := range map[string]string{
		"jdbc:postgresql:mq":         "bean localhost:5432/mq prefer",
		" JDBC:PostgreSQL://db/mq\n": "bean db:5432/mq prefer",
		"jdbc:postgresql://[::1]:6432/a%20b?user=url&sslmode=disable":   "url ::1:6432/a b plain",
		"jdbc:postgresql://a,b:6/mq?ssl=true&targetServerType=primary":  "bean a:5432 b:6/mq verified",
		"jdbc:postgresql://a/mq?ssl&":                                   "bean a:5432/mq verified",
		"jdbc:postgresql://a/mq?ssl=true&sslmode=require":               "bean a:5432/mq encrypted",
		"jdbc:postgresql://a/mq?ssl=true&sslfactory=" + noVerifyFactory: "bean a:5432/mq encrypted",
	} {
		config, err := DataSource{URL: text, User: "bean"}.Config()
		must(t, err)
		servers, mode := []string{fmt.Sprint(config.Host, ":", config.Port)}, "plain"
		if config.TLSConfig != nil {
			mode = map[bool]string{true: "encrypted", false: "verified"}[config.TLSConfig.InsecureSkipVerify]
		}
		for _, fallback := range config.Fallbacks {
			if servers = append(servers, fmt.Sprint(fallback.Host, ":", fallback.Port)); fallback.TLSConfig == nil && mode != "plain" {
				mode = "prefer"
			}
		}
		if got := fmt.Sprint(config.User, " ", strings.Join(slices.Compact(servers), " "), "/", config.Database, " ", mode); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestRefusedURLsKeepTheirSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"jdbc:mysql://db/mq?password=secret":                          `for "mysql"`,
		"jdbc:oracle:thin:scott/secret@db:1521:mq":                    `for "oracle"`,
		"postgres://user:secret@db/mq":                                "must have the form",
		"jdbc:postgresql://user:secret@db/mq":                         "?user=",
		"jdbc:postgresql://db:secret/mq":                              "port",
		"jdbc:postgresql://db/mq?password=secret%":                    "escape",
		"jdbc:postgresql://db/mq?sslmode=maybe&sslpassword=secret":    "sslmode",
		"jdbc:postgresql://db/mq?sslfactory=my.Factory":               "Java class",
		"jdbc:postgresql://db/mq?socketFactory=my.Factory":            "Java class",
		"jdbc:postgresql://db/mq?targetServerType=secondary":          "use primary",
		"jdbc:postgresql://db/mq?gssEncMode=require&password=secret":  "not supported",
		"jdbc:postgresql://db/mq?sslkey=/dev/null&sslpassword=secret": "neither PEM",
	} {
		source := DataSource{URL: text, Password: "secret"}
		if _, err := source.Config(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error()+source.String(), "secret") {
			t.Errorf("%q, shown as %s, gives the error %v; want %q", text, source, err, want)
		}
	}
}

func TestJavaOptionsAreReported(t *testing.T) {
	source := DataSource{URL: "jdbc:postgresql:mq?prepareThreshold=0&ssl=true&currentSchema=x", Properties: map[string]string{"loadBalanceHosts": "true"}}
	if got := source.Ignored(); !slices.Equal(got, []string{"loadbalancehosts", "preparethreshold"}) {
		t.Errorf("ignored: %v", got)
	}
}

func TestValuesStayText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOfN(rapid.RuneFrom([]rune(`'\ =&?%+é;host`)), 1, 20, -1).Draw(t, "value")
		escaped := url.QueryEscape(value)
		config, err := DataSource{URL: "jdbc:postgresql://db/" + escaped + "?user=" + escaped + "&password=" + escaped}.Config()
		if err != nil || config.Host != "db" || config.Database != value || config.User != value || config.Password != value {
			t.Fatalf("%+v, %v", config, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add("jdbc:postgresql://a:1,[::1]/db?ssl=true&user=%41")
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := (DataSource{URL: text}).parse(); err == nil && (len(a.hosts) == 0 || len(a.hosts) != len(a.ports)) {
			t.Fatalf("%q gives %+v", text, a)
		}
	})
}

// certificate returns a self-signed certificate for 127.0.0.1 and the user postgres, and its key in DER.
func certificate(t *testing.T) (certificatePEM, key []byte) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: peer.PostgresUser}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private)
	must(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key
}

func TestMutualTLSToTheHostThatAcceptsWrites(t *testing.T) {
	primary := testenv.PrivateDatabase(t)
	trusted, key := certificate(t)
	stranger, _ := certificate(t)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	dir, admin := t.TempDir(), testenv.Connect(t, primary)
	for name, data := range map[string][]byte{"trusted": trusted, "stranger": stranger, "key.pk8": key, "key.pem": keyPEM} {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	var data string
	must(t, admin.QueryRow(t.Context(), "SHOW data_directory").Scan(&data))
	// The server makes each file first, so that it owns it.
	for name, content := range map[string][]byte{
		"server.crt": trusted, "server.key": keyPEM,
		"pg_hba.conf":          []byte("host postgres all 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 cert\n"),
		"postgresql.auto.conf": []byte("ssl = on\nssl_ca_file = 'server.crt'\n"),
	} {
		_, err := admin.Exec(t.Context(), "COPY (SELECT WHERE false) TO '"+filepath.Join(data, name)+"'")
		must(t, err)
		must(t, os.WriteFile(filepath.Join(data, name), content, 0o600))
		must(t, os.Chmod(filepath.Join(data, name), 0o600))
	}
	must(t, primary.Server.Restart(testenv.Context(t)))

	connect := func(root, key, more string) error {
		database, err := NewDatabase(DataSource{User: peer.PostgresUser, URL: fmt.Sprintf(
			"jdbc:postgresql://%s,%s/%s?ssl=true&sslrootcert=%[4]s/%[5]s&sslcert=%[4]s/trusted&sslkey=%[4]s/%[6]s%[7]s",
			testenv.Address(t), primary.Server.Port.Address(), primary.Name, dir, root, key, more)})
		must(t, err)
		conn, err := database.Connect(testenv.Context(t), "")
		Close(conn)
		return err
	}
	must(t, connect("trusted", "key.pk8", ""))
	must(t, connect("trusted", "key.pem", ""))
	if err := connect("stranger", "key.pk8", ""); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("a server with an unknown certificate gives %v", err)
	}
	if err := connect("trusted", "key.pk8", "&options=-c+default_transaction_read_only=on"); err == nil || Lasting(err) {
		t.Errorf("a server that accepts no writes gives %v, want an error to wait out", err)
	}
}
