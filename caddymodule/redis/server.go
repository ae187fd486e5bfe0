package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	redigo "github.com/gomodule/redigo/redis"
)

// A server is what a store's URL says.
type server struct {
	address        string
	database       int
	secure         bool
	user, password string
}

// errURL stands in for url.Parse's error, which quotes the password.
var errURL = errors.New("write the URL as redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS, and percent-encode any punctuation in the password")

func parseURL(text string) (*server, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Opaque != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errURL
	}
	database, err := strconv.ParseUint(cmp.Or(strings.Trim(u.Path, "/"), "0"), 10, 31)
	if err != nil {
		return nil, errURL
	}
	password, _ := u.User.Password()
	return &server{
		address:  net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "6379")),
		database: int(database), secure: u.Scheme == "rediss", user: u.User.Username(), password: password,
	}, nil
}

// dial connects with logon's user and password. Only those follow a URL that
// changes, since another server would lack the records.
func (s *server) dial(ctx context.Context, logon *server, trust *tls.Config) (redigo.Conn, error) {
	connect := new(net.Dialer).DialContext
	if s.secure { // redigo's own handshake does not heed ctx
		connect = (&tls.Dialer{Config: trust}).DialContext
	}
	conn, err := redigo.DialContext(ctx, "tcp", s.address, redigo.DialContextFunc(connect),
		redigo.DialDatabase(s.database), redigo.DialUsername(cmp.Or(logon.user, "default")), redigo.DialPassword(logon.password))
	if refused(err) { // a server that does not know AUTH quotes its arguments
		reason, _, _ := strings.Cut(err.Error(), ", with args")
		return nil, redigo.Error(reason)
	} else if err != nil {
		return nil, err
	}
	return primaryConn{conn.(redigo.ConnWithContext)}, nil
}

// A primaryConn closes when its server has become a replica, so that the next
// command looks the address up again and finds the new primary.
type primaryConn struct{ redigo.ConnWithContext }

func (c primaryConn) DoContext(ctx context.Context, command string, args ...any) (any, error) {
	reply, err := c.ConnWithContext.DoContext(ctx, command, args...)
	if refused(err) && strings.Contains(err.Error(), "READONLY") { // Redis 6 puts a script's name first
		_ = c.Close() // the refusal says more
	}
	return reply, err
}
