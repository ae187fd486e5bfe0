package bearer

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"golang.org/x/time/rate"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/signin"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// iasID is what an unverified claim must look like to be sent in a header.
var iasID = regexp.MustCompile(`^[!-~]{1,256}$`)

// IAS accepts the tokens of the SAP Cloud Identity Services tenant that is
// bound. IAS has no scopes: the APIs in a token's ias_apis count as such.
type IAS struct {
	// Binding names the service instance. Default: the only one.
	Binding string `json:"binding,omitempty"`
	Block

	url, clientID, tenant string
	// issuers are the tenant's names under each of the binding's domains.
	issuers []string
	// strangers limits the key fetches for calling applications that we have
	// not seen, since those are named by unverified claims.
	strangers *rate.Limiter
}

// Provision implements [caddy.Provisioner].
func (i *IAS) Provision(ctx caddy.Context) error {
	if err := resolve(&i.Binding); err != nil {
		return err
	}
	bound, err := completeBinding("identity", i.Binding, "domains")
	if err != nil {
		return err
	}
	i.url, i.clientID, i.tenant = baseURL(bound), bound.Get("clientid"), bound.Get("app_tid", "zone_uuid")
	i.issuers, i.strangers = tenantIssuers(i.url, bound.List("domains")), rate.NewLimiter(1, 10)
	if err := i.provision(ctx, i, "ias", sapAlgorithms, i.issuers, i.clientID, i.tenant); err != nil {
		return err
	}
	i.source = i.state.source(i.keysFor(i.url, jwt.Claims{"app_tid": i.tenant, "azp": i.clientID}))

	connect, err := i.connectBound(bound, "identity", "/oauth2/authorize", "openid")
	if err != nil {
		return err
	}
	return i.advertise(i.url, signin.Provider{Qualify: func(string) string { return "" }, Connect: connect}, false)
}

// tenantIssuers narrows SAP's rule, which admits any tenant below a domain, to
// the tenant that is bound.
func tenantIssuers(url string, domains []string) []string {
	_, host, _ := strings.Cut(url, "://")
	label, _, _ := strings.Cut(host, ".")
	issuers := []string{url}
	for _, domain := range domains {
		issuers = append(issuers, "https://"+domain, "https://"+label+"."+domain)
	}
	return issuers
}

func (*IAS) grace() time.Duration { return sapGrace }

// iasIssuer prefers ias_iss, since iss may be a custom domain.
func iasIssuer(claims jwt.Claims) string {
	issuer := strings.TrimSuffix(claims.String("ias_iss", "iss"), "/")
	if !strings.Contains(issuer, "://") {
		return "https://" + issuer
	}
	return issuer
}

func (i *IAS) owns(claims jwt.Claims) error {
	if issuer := iasIssuer(claims); !slices.Contains(i.issuers, issuer) {
		return mismatch("iss", issuer, i.url)
	}
	if tenant := claims.String("app_tid", "zone_uuid"); tenant != "" && i.tenant != "" && tenant != i.tenant {
		return mismatch("app_tid", tenant, i.tenant)
	}
	return nil
}

// keysFor tells IAS who is calling whom. It answers 400 if they may not.
func (i *IAS) keysFor(issuer string, claims jwt.Claims) location {
	header := http.Header{}
	for name, value := range map[string]string{
		"x-client_id":   i.clientID,
		"x-app_tid":     claims.String("app_tid", "zone_uuid"),
		"x-azp":         claims.String("azp"),
		"x-azp_app_tid": claims.String("azp_app_tid"),
	} {
		if value != "" {
			header.Set(name, value)
		}
	}
	return location{base: issuer, anyIssuer: true, header: header, sap: true}
}

func (i *IAS) verify(ctx context.Context, token *jwt.Token) (*mcp.Caller, error) {
	claims := token.Claims
	if token.KeyID == "" {
		return nil, errNoKeyID
	}
	if audiences := claims.Strings("aud"); !slices.Contains(audiences, i.clientID) {
		return nil, mismatch("aud", audiences, i.clientID)
	}
	// ID tokens pass: IAS has applications present them as access tokens.
	if reportsEvent(claims) {
		return nil, errEventToken
	}
	if err := i.verifySignature(ctx, token); err != nil {
		return nil, err
	}
	subject, client := claims.String("user_uuid", "scim_id", "sub"), claims.String("azp")
	return &mcp.Caller{
		Issuer: i.url, Tenant: i.tenant, Subject: subject, Client: client,
		App:    claims.String("sap_id_type") == "app" || subject == client,
		Scopes: claims.Strings("ias_apis"),
	}, nil
}

func (i *IAS) verifySignature(ctx context.Context, token *jwt.Token) error {
	at := i.keysFor(iasIssuer(token.Claims), token.Claims)
	for name := range at.header {
		if !iasID.MatchString(at.header.Get(name)) {
			return fmt.Errorf("the token's value for %s is not an id", name)
		}
	}
	if at.key() == i.source.key() {
		_, err := i.source.verify(ctx, token)
		return err
	}
	_, known := i.state.sources.Get(at.key())
	if !known && !i.strangers.Allow() {
		return fmt.Errorf("%w: too many unknown applications are calling", ErrUnavailable)
	}
	_, err := i.state.source(at).verify(ctx, token)
	if err != nil && !known {
		i.state.sources.Delete(at.key())
	}
	return err
}
