package signin

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/certtest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
)

// Nothing is dialled here: the guard is a pure function.
func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:1.1.1.1",
		false: "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 168.63.129.16 " +
			"192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 fe80::1 fd00:ec2::254 " +
			"fec0::1 ff02::1 64:ff9b::a00:1 2002:a00:1::1 2001::1 2606:4700::1%eth0",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := isPublic(netip.MustParseAddr(address)); got != want {
				t.Errorf("isPublic(%s) = %v", address, got)
			}
		}
	}
}

func TestIsPlainlyPrivate(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "10.0.0.1:8443": true, "[fd00::1]": true, "[::1]:8443": true, "1.1.1.1": false, "app.test:8443": false,
		"LocalHost": true, "localhost.": true, "a.localhost": true, "10.0.0.1.": true, "127.1": true, "2130706433": true, "0x7f.0x1": true, "1password.test": false,
	} {
		testkit.Equal(t, host, isPlainlyPrivate(host), want)
	}
}

func TestPublisherOf(t *testing.T) {
	for id, want := range map[string]string{
		"https://app.test/client.json":  "app.test",
		"https://App.Test:8443/c?x=1":   "app.test:8443",
		"https://app.test":              "",
		"https://app.test/":             "",
		"https://app.test?client":       "",
		"http://app.test/client.json":   "",
		"https://u:p@app.test/c":        "",
		"https://app.test@other.test/c": "",
		"https://app.test/a/../c":       "",
		"https://app.test/c#fragment":   "",
	} {
		testkit.Equal(t, id, publisherOf(id), want)
	}
}

func TestNoDocumentIsAskedForWhileTheyAreOff(t *testing.T) {
	r := newRig(t, idptest.OIDC(t), Config{})
	page := r.Get(r.AuthorizeURL(idptest.DocumentURL))
	if r.ExpectStop(page); !strings.Contains(page.Body, "does not know this application") {
		t.Errorf("got %s", page.Body)
	}
}

func documentsOf(publisher *idptest.Publisher) *documents {
	outbound := &http.Transport{Proxy: http.ProxyURL(publisher.Proxy), TLSClientConfig: &tls.Config{RootCAs: publisher.CA.Pool()}}
	return newDocuments([]string{idptest.PublisherHost}, outbound, zap.NewNop())
}

func TestAPublisherWhoStallsIsGivenUpOn(t *testing.T) {
	ca := certtest.NewCA()
	server := ca.Server(ca)
	answer := func(conn net.Conn, start string) net.Conn {
		conn = tls.Server(conn, server)
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, start)
		return conn
	}
	for name, stall := range map[string]func(net.Conn){
		"in the handshake":  func(net.Conn) {},
		"before the header": func(conn net.Conn) { answer(conn, "HTTP/1.1 200 OK\r\n") },
		"by trickling": func(conn net.Conn) {
			conn = answer(conn, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(io.Discard, conn) }() // a pipe has no buffer for the goodbye
			for _, err := conn.Write([]byte(" ")); err == nil; _, err = conn.Write([]byte(" ")) {
				time.Sleep(time.Second)
			}
		},
	} {
		d := newDocuments(nil, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}}, zap.NewNop())
		synctest.Test(t, func(t *testing.T) {
			hungUp := make(chan struct{})
			d.direct.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) {
				ours, theirs := net.Pipe()
				go func() {
					stall(theirs)
					_, _ = io.Copy(io.Discard, theirs)
					close(hungUp)
				}()
				return ours, nil
			}
			start := time.Now()
			if _, err := d.get(t.Context(), "https://127.0.0.1/good", ""); err == nil || time.Since(start) != 5*time.Second || len(d.fetches) > 0 {
				t.Errorf("%s: got %v after %v of simulated time", name, err, time.Since(start))
			}
			<-hungUp
		})
	}
}

func TestStrangersCannotHoldUpAKnownClient(t *testing.T) {
	publisher := idptest.NewPublisher(t)
	d, id := documentsOf(publisher), idptest.DocumentURL
	d.cache.Set(id, &document{new(client), time.Now().Add(-documentTTL)})
	for range maxFetches {
		d.fetches <- struct{}{}
	}
	if _, err := d.get(t.Context(), id+"/other", ""); !errors.Is(err, errThrottled) {
		t.Errorf("a new client: got %v", err)
	}
	for want := range int32(2) {
		if _, err := d.get(t.Context(), id, ""); err != nil || publisher.Requests.Load() != want {
			t.Errorf("got %v after %d requests, want %d", err, publisher.Requests.Load(), want)
		}
		<-d.fetches
	}
}

func TestAWithdrawnDocumentDoesNotStandInWhileFetchesAreThrottled(t *testing.T) {
	for _, path := range []string{"/moved", "/impostor", "/large", "/secret"} {
		d, id := documentsOf(idptest.NewPublisher(t)), "https://"+idptest.PublisherHost+path
		d.cache.Set(id, &document{new(client), time.Now().Add(-documentTTL)})
		if _, err := d.get(t.Context(), id, ""); err == nil {
			t.Errorf("%s was accepted", path)
		}
		for range maxFetches {
			d.fetches <- struct{}{}
		}
		if _, err := d.get(t.Context(), id, ""); !errors.Is(err, errThrottled) {
			t.Errorf("%s, while throttled: got %v", path, err)
		}
	}
}
