package signin

import (
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/cache"
)

// Rates are for each second. What strangers can cause stays well below the 60
// token requests that XSUAA allows a subaccount.
const (
	eachRate, eachBurst = 1, 60
	allRate, allBurst   = 20, 300
	maxThrottled        = 10_000
)

var tooMany = &refusal{Code: "temporarily_unavailable", Description: "There are too many requests. Try again in a moment.", throttled: true}

// A throttle bounds one kind of request that the gateway makes on demand, for
// each who demands it and for all together. It counts in this process alone, so
// that a stranger causes no write to the store.
type throttle struct {
	each   *cache.Cache[*rate.Limiter]
	all    *rate.Limiter
	logger *zap.Logger
	warn   rate.Sometimes
}

func newThrottle(what string, all rate.Limit, logger *zap.Logger) *throttle {
	return &throttle{
		each:   cache.New(cache.Options[*rate.Limiter]{Size: maxThrottled}),
		all:    rate.NewLimiter(all, allBurst),
		logger: logger.With(zap.String("of", what)),
		warn:   rate.Sometimes{Interval: time.Minute},
	}
}

// allow counts one request. Whoever is past their own limit takes nothing from
// the others.
func (t *throttle) allow(who string) bool {
	own := t.each.Obtain(who, func() *rate.Limiter { return rate.NewLimiter(eachRate, eachBurst) })
	if own.Allow() && t.all.Allow() {
		return true
	}
	t.warn.Do(func() {
		t.logger.Warn("sign-in is limiting requests; behind several proxies, set trusted_proxies so that browsers are told apart")
	})
	return false
}

// forgive takes back a request that allow has counted.
func (t *throttle) forgive(who string) {
	if own, ok := t.each.Get(who); ok {
		own.AllowN(time.Now(), -1)
	}
	t.all.AllowN(time.Now(), -1)
}

// sender tells browsers apart by their address, as Caddy's trusted_proxies has
// it. A private one may be a proxy that Caddy was not told of, so what that
// reports counts too: otherwise one stranger would use up everybody's share.
func sender(r *http.Request) string {
	text, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	client := parseAddress(text)
	if isPublic(client) {
		return network(client)
	}
	hops := strings.Join(r.Header["X-Forwarded-For"], ",")
	return network(client) + " " + network(parseAddress(hops[strings.LastIndexByte(hops, ',')+1:]))
}

// parseAddress drops the port that some proxies add.
func parseAddress(text string) netip.Addr {
	text = strings.TrimSpace(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		return withPort.Addr().Unmap()
	}
	address, _ := netip.ParseAddr(text) // all that are invalid count as one
	return address.Unmap()
}

// network makes one IPv6 network count as one address.
func network(address netip.Addr) string {
	if address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().String()
	}
	return address.String()
}
