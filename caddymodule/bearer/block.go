package bearer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/signin"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/transport"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// Block holds what all auth blocks that check JWTs have in common.
type Block struct {
	// Name is what roles call the block. Default: its type.
	Name string `json:"name,omitempty"`
	// Scopes must all be granted to a token, or it gets 403.
	Scopes []string `json:"scopes,omitempty"`
	// Algorithms are the signature algorithms to accept. Default: RS256 for
	// Entra, otherwise RS, PS and ES at 256, 384 and 512 bits, and EdDSA for oidc.
	Algorithms []string `json:"algorithms,omitempty"`
	// SignIn makes the gateway the authorization server that clients see.
	SignIn *signin.Config `json:"signin,omitempty"`
	// Options say how to reach the issuer.
	transport.Options

	dialect     dialect
	description Description
	host        *mcp.Host
	logger      *zap.Logger
	stateKey    string
	state       *state
	// source is where the issuer's usual keys are.
	source *source
}

// A dialect is what sets one kind of issuer apart.
type dialect interface {
	// owns says, from unverified claims and with no network, why a token is
	// not this issuer's. It keeps strangers' tokens from causing fetches.
	owns(jwt.Claims) error
	// verify checks the signature, the audience and the kind of token, and
	// says whom it stands for.
	verify(context.Context, *jwt.Token) (*mcp.Caller, error)
	// entitled says why a caller may not use the gateway.
	entitled(*mcp.Caller) error
	// grace is how long after its exp a token is still accepted.
	grace() time.Duration
}

// provision fills in the defaults and finds the block's state. settings is
// whatever else bears on the dialect's decisions.
func (b *Block) provision(ctx caddy.Context, d dialect, kind string, algorithms []string, settings ...any) error {
	b.dialect, b.host, b.logger = d, mcp.HostFrom(ctx), ctx.Logger()
	b.Name = cmp.Or(b.Name, kind)
	if len(b.Algorithms) == 0 {
		b.Algorithms = algorithms
	}
	if err := errors.Join(checkPublicURL(b.host), checkAlgorithms(b.Algorithms), resolveAll(b.Scopes)); err != nil {
		return err
	}
	for _, scope := range b.Scopes {
		if !signin.IsAPIScope(scope) {
			return fmt.Errorf("scope %q: name a scope of your API, without spaces or quotes", scope)
		}
	}
	if b.TLS != nil && b.TLS.SkipVerify {
		return errors.New("tls: whoever can pose as the issuer can pose as any user, so verify cannot be false; name the issuer's ca")
	}
	key := fmt.Sprintf("%q", []any{kind, b.Name, b.Scopes, b.Algorithms, b.Key(), settings})
	var err error
	if b.state, err = loadState(key, &b.Options); err != nil {
		return err
	}
	b.stateKey = key
	b.description = Description{Name: b.Name, cache: b.state.tokens}
	return nil
}

func checkAlgorithms(names []string) error {
	for _, name := range names {
		if !slices.Contains(jwt.Algorithms, name) {
			return fmt.Errorf("algorithm %q cannot be used. Valid: %s", name, strings.Join(jwt.Algorithms, ", "))
		}
	}
	return nil
}

// resolve replaces the placeholders in each setting.
func resolve(settings ...*string) (err error) {
	for _, setting := range settings {
		if *setting, err = secret.Resolve(*setting); err != nil {
			return err
		}
	}
	return nil
}

func resolveAll(settings []string) (err error) {
	for i := 0; i < len(settings) && err == nil; i++ {
		err = resolve(&settings[i])
	}
	return err
}

// advertise tells clients how to get a token: at server, or through signin if
// that is configured. stepUp says whether asking for a scope can get it granted.
func (b *Block) advertise(server string, provider signin.Provider, stepUp bool) error {
	name := provider.Qualify
	if b.SignIn != nil {
		provider.Issuer, provider.Verify, provider.Outbound = server, b.identify, b.state.transport
		front, err := signin.New(b.SignIn, b.host, provider, b.logger)
		if err != nil {
			return fmt.Errorf("signin: %w", err)
		}
		b.description.signin, server, name = front, front.Issuer(), sameScope
	}
	b.description.AuthorizationServer = server
	for _, scope := range provider.Scopes {
		b.description.Scopes = append(b.description.Scopes, name(scope))
	}
	if stepUp {
		b.description.StepUp = name
	}
	return nil
}

func sameScope(scope string) string { return scope }

// signinClient returns the client that the signin block names, if any.
func (b *Block) signinClient() (id string, password *secret.Value, err error) {
	if b.SignIn == nil {
		return "", nil, nil
	}
	id, idErr := secret.Resolve(b.SignIn.ClientID)
	password, passwordErr := secret.New(b.SignIn.ClientSecret)
	if err := errors.Join(idErr, passwordErr); err != nil {
		return "", nil, fmt.Errorf("signin: %w", err)
	}
	if _, generic := b.dialect.(*OIDC); b.SignIn.Resource != "" && !generic {
		return "", nil, errors.New("signin: resource is for auth oidc only; this provider is sent none")
	}
	return id, password, nil
}

// Describe implements [Provider].
func (b *Block) Describe() Description { return b.description }

// Authenticate implements [Provider].
func (b *Block) Authenticate(ctx context.Context, token string) (*mcp.Caller, error) {
	caller, err := b.identify(ctx, token)
	if err != nil {
		return nil, err
	}
	if err := b.dialect.entitled(caller); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInsufficientScope, err)
	}
	if front := b.description.signin; front != nil {
		caller.Client = cmp.Or(front.Holder(ctx, token), caller.Client)
	}
	return caller, nil
}

// identify checks everything about a token except what it grants.
func (b *Block) identify(ctx context.Context, raw string) (*mcp.Caller, error) {
	token, err := jwt.Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("%w, or opaque: %w", ErrForeign, err)
	}
	if err := b.dialect.owns(token.Claims); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrForeign, err)
	}
	if !slices.Contains(b.Algorithms, token.Algorithm) {
		return nil, fmt.Errorf("the token's algorithm is %q, not one of %s", suggest.Clip(token.Algorithm), strings.Join(b.Algorithms, ", "))
	}
	expires, err := token.Claims.Lifetime(b.dialect.grace())
	if err != nil {
		return nil, err
	}
	caller, err := b.dialect.verify(ctx, token)
	if err != nil {
		return nil, err
	}
	if caller.Subject == "" {
		return nil, errors.New("the token names no subject")
	}
	caller.Auth, caller.Claims, caller.Token, caller.Expires = b.Name, token.Claims, raw, expires
	return caller, nil
}

// entitled is the rule of most dialects: all of the block's scopes.
func (b *Block) entitled(caller *mcp.Caller) error {
	for _, scope := range b.Scopes {
		if !caller.HasScope(scope) {
			return fmt.Errorf("it lacks the scope %s", scope)
		}
	}
	return nil
}

// grace is none for most dialects.
func (*Block) grace() time.Duration { return 0 }

// Cleanup implements [caddy.CleanerUpper].
func (b *Block) Cleanup() error {
	if b.stateKey == "" {
		return nil
	}
	_, err := states.Delete(b.stateKey)
	return err
}

// mismatch words a claim that is not what the block expects. The claim may be
// unverified, so it is shortened.
func mismatch(claim string, got, want any) error {
	return fmt.Errorf("its %s is %.200q, expected %q", claim, fmt.Sprint(got), fmt.Sprint(want))
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(member string) bool { return slices.Contains(b, member) })
}
