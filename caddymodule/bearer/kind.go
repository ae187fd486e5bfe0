package bearer

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt"
)

// An issuer signs its ID, refresh and logout tokens with the keys of its access
// tokens, and they carry our audience when one registration is client and API.
var (
	errIDToken      = errors.New("this is an ID token; send the access token")
	errRefreshToken = errors.New("this is a refresh token; send the access token")
	errEventToken   = errors.New("this token reports an event, such as a logout; send the access token")
	errUnmarked     = errors.New("this token has no scope and its audience may be a client's id, as in an ID token; " +
		"send an access token with a scope, or give the API a URI as its audience")
)

// checkKind says why a token is not an access token.
func (o *OIDC) checkKind(token *jwt.Token) error {
	claims := token.Claims
	header := strings.TrimPrefix(strings.ToLower(token.Type), "application/")
	kind := strings.ToLower(claims.String("token_use", "typ")) // Cognito, Keycloak
	switch {
	case header == "at+jwt": // RFC 9068
		return nil
	case header != "" && header != "jwt" && header != "jose":
		return mismatch("typ", token.Type, "at+jwt or JWT")
	case kind == "id":
		return errIDToken
	case kind == "refresh", kind == "offline":
		return errRefreshToken
	case kind == "logout", reportsEvent(claims):
		return errEventToken
	case claims.Has("zid") && claims.Has("cid"):
		return checkUAAKind(claims)
	case claims.Has("scope"), claims.Has("scp"), kind == "bearer", kind == "access":
		return nil
	case slices.ContainsFunc([]string{"nonce", "at_hash", "c_hash"}, claims.Has):
		return errIDToken
	case slices.ContainsFunc([]string{"azpacr", "appidacr", "kubernetes.io"}, claims.Has): // Entra v2 and v1, a pod
		return nil
	case !isApplication(claims) && !o.addressesAnAPI(claims):
		return errUnmarked
	}
	return nil
}

// addressesAnAPI reports whether a token holds one of our audiences that is not
// its client's id. An ID token names its client in azp, or else in aud alone.
func (o *OIDC) addressesAnAPI(claims jwt.Claims) bool {
	client := cmp.Or(clientOf(claims), claims.String("appid")) // AD FS
	return slices.ContainsFunc(claims.Strings("aud"), func(audience string) bool {
		return slices.Contains(o.Audiences, audience) && audience != client && (client != "" || isURI(audience))
	})
}

// checkUAAKind knows the tokens of XSUAA and of UAA, which it is built on. Their
// ID tokens have the scope openid, but only access tokens repeat it in aud.
func checkUAAKind(claims jwt.Claims) error {
	switch {
	// A refresh copies granted_scopes into the new access token.
	case claims.Has("granted_scopes") && claims["scope"] == nil, strings.HasSuffix(claims.String("jti"), "-r"):
		return errRefreshToken
	case slices.Equal(claims.Words("scope"), []string{"openid"}) && !slices.Contains(claims.Strings("aud"), "openid") &&
		slices.ContainsFunc([]string{"email_verified", "previous_logon_time", "nonce", "acr", "amr"}, claims.Has):
		return errIDToken
	}
	return nil
}

// reportsEvent recognises a security event token (RFC 8417).
func reportsEvent(claims jwt.Claims) bool {
	_, ok := claims["events"].(map[string]any)
	return ok
}

func clientOf(claims jwt.Claims) string { return claims.String("client_id", "azp", "cid") }

// isApplication knows how providers mark a token that has no user.
func isApplication(claims jwt.Claims) bool {
	subject, client := claims.String("sub"), clientOf(claims)
	return subject == "" || subject == client ||
		claims.String("gty") == "client-credentials" || subject == client+"@clients" || // Auth0
		claims.String("grant_type") == "client_credentials" || // UAA
		isEntraApplication(claims) || claims.Has("kubernetes.io") ||
		claims.Has("clientAddress") || strings.HasPrefix(claims.String("preferred_username"), "service-account-") // Keycloak
}

// isEntraApplication does without idtyp, which a registration has to ask for.
func isEntraApplication(claims jwt.Claims) bool {
	return claims.String("idtyp") == "app" ||
		(claims.Has("azpacr") || claims.Has("appidacr")) && !claims.Has("scp") && claims.String("sub") == claims.String("oid")
}
