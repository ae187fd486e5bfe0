package transport

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
)

// forms returns a new certificate and its key in each form that people have them in.
func forms(name string) map[string][]byte {
	key := ed25519.NewKeyFromSeed([]byte(rand.Text() + "123456"))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	der := testkit.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	cert := testkit.Must(x509.ParseCertificate(der))
	certPEM := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(key))}))
	return map[string][]byte{
		"pem": []byte(certPEM), "key": []byte(keyPEM), "der": der,
		"windows":     []byte("\ufeff" + strings.ReplaceAll(keyPEM+certPEM, "\n", "\r\n")),
		"key store":   testkit.Must(pkcs12.Modern.Encode(key, cert, nil, "password")),
		"trust store": testkit.Must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{cert}, "password")),
	}
}

func TestCertificatesInEveryForm(t *testing.T) {
	f := forms("a")
	f["key.jks"], f["trust.jks"] = testkit.Must(os.ReadFile("testdata/key.jks")), testkit.Must(os.ReadFile("testdata/trust.jks")) // from keytool
	for _, form := range []string{"pem", "der", "windows", "key store", "trust store", "key.jks", "trust.jks"} {
		if certs, err := ParseCertificates(f[form], "password"); err != nil || len(certs) != 1 {
			t.Errorf("%s: %d certificates, %v", form, len(certs), err)
		}
	}
	for _, form := range []string{"windows", "key store", "key.jks"} {
		if pair, err := ParseKeyPair(f[form], f[form], "password"); err != nil || pair.Leaf.Subject.CommonName != "a" {
			t.Errorf("%s: %v", form, err)
		}
	}
	for want, raw := range map[string][]byte{"password": f["key store"], "another password": f["key.jks"], "damaged": jksMagic} {
		if _, err := ParseKeyPair(raw, raw, "wrong"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAClientCertificateRotatesFileByFile(t *testing.T) {
	t.Chdir(t.TempDir())
	old, next := forms("old"), forms("new")
	testkit.WriteFile(t, "pem", old["pem"])
	testkit.WriteFile(t, "key", old["key"])
	synctest.Test(t, func(t *testing.T) {
		config := testkit.Must((&TLS{Client: &KeyPair{Certificate: "pem", Key: "key"}}).Config())
		for _, step := range [][2]string{{"pem", "old"}, {"key", "new"}} {
			testkit.WriteFile(t, step[0], next[step[0]])
			time.Sleep(secret.Recheck)
			if got := testkit.Must(config.GetClientCertificate(nil)).Leaf.Subject.CommonName; got != step[1] {
				t.Errorf("after the %s file: %s", step[0], got)
			}
		}
	})
}

func TestTheKeyChangesWithACAFile(t *testing.T) {
	t.Chdir(t.TempDir())
	options := Options{TLS: &TLS{CA: []string{"ca"}}}
	testkit.WriteFile(t, "ca", forms("old")["pem"])
	before, again := options.Key(), options.Key()
	testkit.WriteFile(t, "ca", forms("new")["pem"])
	if before != again || before == options.Key() {
		t.Error("the key must follow the file, and nothing else")
	}
}
