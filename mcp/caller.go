package mcp

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

// A Caller is whoever a verified token stands for. The zero Caller has no
// token: that is the caller under "auth none", over stdio and on the command
// line. Callers are shared between calls and must not be changed.
type Caller struct {
	// Auth names the auth block that accepted the token.
	Auth string
	// Issuer, Tenant and Subject together identify the caller.
	Issuer, Tenant, Subject string
	// Client is the application that holds the token.
	Client string
	// App is true when no person stands behind the token.
	App bool
	// Scopes are the granted scopes, without any provider's prefix.
	Scopes []string
	// Claims are the token's claims. Numbers are [json.Number].
	Claims map[string]any
	// Token is the bearer token, for credentials that exchange it.
	Token string
	// Expires is when the token does.
	Expires time.Time
}

// Anonymous reports whether the caller has no token.
func (c *Caller) Anonymous() bool { return c.Issuer == "" }

// Expired reports whether the token's time is up. SAP's are admitted a little longer.
func (c *Caller) Expired() bool { return !c.Expires.IsZero() && time.Now().After(c.Expires) }

// ID returns a key that differs for any two callers.
func (c *Caller) ID() string {
	return strconv.Itoa(len(c.Issuer)) + ":" + c.Issuer + strconv.Itoa(len(c.Tenant)) + ":" + c.Tenant + c.Subject
}

// HasScope reports whether the token grants scope.
func (c *Caller) HasScope(scope string) bool { return slices.Contains(c.Scopes, scope) }

// Claim returns a claim's values as text: one for a scalar, each member for a
// list, and none if it is missing or empty. Where no claim has the whole name,
// dots descend into objects, as in "xs.user.attributes.Plant".
func (c *Caller) Claim(name string) []string {
	return appendClaim(nil, findClaim(c.Claims, name))
}

func findClaim(claims map[string]any, name string) any {
	if value, ok := claims[name]; ok {
		return value
	}
	for i := len(name) - 1; i > 0; i-- {
		if name[i] != '.' {
			continue
		}
		if inner, ok := claims[name[:i]].(map[string]any); ok {
			return findClaim(inner, name[i+1:])
		}
	}
	return nil
}

func appendClaim(values []string, claim any) []string {
	switch v := claim.(type) {
	case string:
		if v != "" {
			return append(values, v)
		}
	case json.Number:
		return append(values, v.String())
	case bool:
		return append(values, strconv.FormatBool(v))
	case []any:
		for _, member := range v {
			values = appendClaim(values, member)
		}
	}
	return values
}
