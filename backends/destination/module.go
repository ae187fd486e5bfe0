package destination

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/internal/shared"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/destination/logon"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/metrics"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// links keeps each link for as long as some configuration uses it.
var links = caddy.NewUsagePool()

var errNeedsTLS = errors.New("these credentials need an https url")

type declaredKey struct{}

// Declare checks the named destinations and returns a context in which [Open]
// finds them. Close them when the configuration ends.
func Declare(ctx caddy.Context, named map[string]*Config) (caddy.Context, io.Closer, error) {
	ctx = ctx.WithValue(declaredKey{}, named)
	var opened group
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if c := named[name]; c == nil || c.Name != "" || c.Path != "" {
			return ctx, group{}, errors.Join(fmt.Errorf("destination %s: a declaration has options of its own, and cannot refer to another", name), opened.Close())
		}
		d, err := Open(ctx, &Config{Name: name})
		if err != nil {
			return ctx, group{}, errors.Join(err, opened.Close())
		}
		opened = append(opened, d)
	}
	return ctx, opened, nil
}

type group []*Destination

func (g group) Close() (err error) {
	for _, d := range g {
		err = errors.Join(err, d.Close())
	}
	return err
}

// Open returns the destination that c describes or names, without contacting
// it. Its connections, logons and limits are those of any other open
// destination with the same settings, so they survive a reload.
func Open(ctx caddy.Context, c *Config) (*Destination, error) {
	d := &Destination{host: mcp.HostFrom(ctx), logger: ctx.Logger()}
	if err := d.open(ctx, c); err != nil {
		if c.Name != "" {
			err = fmt.Errorf("destination %s: %w", c.Name, err)
		}
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Destination) open(ctx caddy.Context, given *Config) (err error) {
	if d.host == nil {
		return errors.New("a destination can be opened only inside the mcp handler")
	}
	c := new(*given)
	declared, _ := ctx.Value(declaredKey{}).(map[string]*Config)
	base := declared[c.Name]
	if base != nil {
		if c, err = given.over(base); err != nil {
			return err
		}
	} else if c.Name != "" && c.URL != "" {
		return errors.New("give either a url or the name of a destination")
	}
	if err := c.locate(); err != nil {
		return err
	}
	if c.Timeout < 0 || c.MaxConcurrent < 0 {
		return errors.New("timeout and max_concurrent must be positive")
	}
	d.timeout = cmp.Or(time.Duration(c.Timeout), defaultTimeout)
	d.identity = shared.Digest(c.account(), c.Path, resolved(text(c.Header)), resolved(text(c.Query)))
	if d.users, err = newUsers(c, d.host); err != nil {
		return err
	}
	if err := d.address(c); err != nil {
		return err
	}
	// Loading a module erases its JSON, which the link needs.
	if err := d.loadCredentials(ctx, *c); err != nil {
		return err
	}
	key := c.poolKey()
	pooled, _, err := links.LoadOrNew(key, func() (caddy.Destructor, error) { return newLink(c) })
	if err != nil {
		return err
	}
	d.link = pooled.(*link)
	d.release = sync.OnceValue(func() error {
		_, err := links.Delete(key)
		return err
	})
	d.label = d.link.label + d.path
	if base != nil {
		d.limitTo(given.RateLimits, d.label, c.Name, resolved(c.URL), c.Path)
	}
	d.limitTo(c.RateLimits, d.link.label, c.Name, resolved(c.URL))
	metrics.Register(ctx.GetMetricsRegistry(), collector{})
	return nil
}

func (d *Destination) loadCredentials(ctx caddy.Context, c Config) (err error) {
	load := func(field, option string) (logon.Credentials, error) {
		module, err := ctx.LoadModule(&c, field)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", option, err)
		}
		credentials, ok := module.(logon.Credentials)
		if !ok {
			return nil, fmt.Errorf("%s: %T does not implement logon.Credentials", option, module)
		}
		return credentials, nil
	}
	if c.CredentialsRaw != nil {
		if d.credentials, err = load("CredentialsRaw", "credentials"); err != nil {
			return err
		}
		if d.credentials.Traits().NeedsName && d.users == nil {
			return errors.New("these credentials need the caller's name in the backend; add user_map or user_claim")
		}
		if d.credentials.Traits().NeedsTLS && d.url.Scheme != "https" {
			return errNeedsTLS
		}
	}
	if c.MetadataCredentialsRaw != nil {
		if d.metadata, err = load("MetadataCredentialsRaw", "metadata_credentials"); err != nil {
			return err
		}
		if d.metadata.Traits().PerUser {
			return errors.New("metadata_credentials are used without a caller; choose basic, bearer or oauth2")
		}
	}
	return nil
}

// Close ends this configuration's use of the destination. Requests that are
// under way finish. A nil Destination may be closed.
func (d *Destination) Close() error {
	if d == nil || d.release == nil {
		return nil
	}
	return d.release()
}
