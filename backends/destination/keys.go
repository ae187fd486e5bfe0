package destination

import (
	"strconv"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// A person is a caller as the backend gets to know them.
type person struct{ issuer, tenant, subject, client, name string }

func personOf(caller *mcp.Caller, name string) person {
	return person{caller.Issuer, caller.Tenant, caller.Subject, caller.Client, name}
}

// A purpose says which of a destination's credentials a logon is from.
type purpose string

const (
	forBackend  purpose = "backend"
	forMetadata purpose = "metadata"
	forProxy    purpose = "proxy"
)

type logonKey struct {
	route   string
	purpose purpose
	// person is zero for a technical logon.
	person
	token string
}

func (k *logonKey) parts() []string {
	return []string{k.route, string(k.purpose), k.issuer, k.tenant, k.subject, k.client, k.name, k.token}
}

// Callers have a session each even under a technical user, since a backend may
// tie it to the acting user in a header, a parameter or a body.
type sessionKey struct {
	destination, route string
	person
	user      string
	technical bool
}

func (k *sessionKey) parts() []string {
	return []string{k.destination, k.route, k.issuer, k.tenant, k.subject, k.client, k.name, k.user, strconv.FormatBool(k.technical)}
}
