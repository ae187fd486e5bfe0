// Package credentials holds the ways to log on with a password or a token.
package credentials

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/oauth"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/logon"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
)

// Basic logs on as a technical user, with HTTP Basic authentication.
type Basic struct {
	// User is the technical user.
	User string `json:"user"`
	// Password is best given as {env.NAME} or {file.PATH}.
	Password string `json:"password"`

	user, password *secret.Value
}

// Traits implements [logon.Credentials].
func (*Basic) Traits() logon.Traits { return logon.Traits{} }

// Logon implements [logon.Credentials].
func (b *Basic) Logon(context.Context, *logon.Request) (*logon.Logon, error) {
	user := b.user.Get()
	if strings.Contains(user, ":") {
		return nil, errors.New("basic: a user name cannot hold a colon")
	}
	l := rotating(oauth.Basic(user, b.password.Get()))
	l.User, l.Password = user, true
	return l, nil
}

// Bearer sends a token that the gateway is given.
type Bearer struct {
	// Token is best given as {env.NAME} or {file.PATH}.
	Token string `json:"token"`

	token *secret.Value
}

// Traits implements [logon.Credentials].
func (*Bearer) Traits() logon.Traits { return logon.Traits{} }

// Logon implements [logon.Credentials].
func (b *Bearer) Logon(context.Context, *logon.Request) (*logon.Logon, error) {
	return rotating("Bearer " + b.token.Get()), nil
}

// rotating returns a logon that lasts until its file may have changed.
func rotating(authorization string) *logon.Logon {
	return &logon.Logon{Header: http.Header{"Authorization": {authorization}}, Expires: time.Now().Add(secret.Recheck)}
}
