package caddymodule

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule/bearer"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/glob"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/loopback"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
)

// sites are the names that the gateway answers to and the web pages that may
// call it. Together they stop a page from using a browser as its way in.
type sites struct {
	hosts   []string
	origins []string
	logger  *zap.Logger
}

func newSites(h *Handler, logger *zap.Logger) (*sites, error) {
	s := &sites{hosts: listed(h.Hosts), logger: logger}
	for _, host := range s.hosts {
		if strings.Contains(host, "/") {
			return nil, fmt.Errorf("hosts: write %q without scheme or path", host)
		}
	}
	for _, page := range listed(h.Origins) {
		if page == "*" && h.gate.Anonymous() {
			return nil, errors.New("origins * with auth none would let every web page use the backends; list the origins")
		}
		if page != "*" {
			var err error
			if page, err = origin(page); err != nil {
				return nil, fmt.Errorf("origins: %w", err)
			}
		}
		s.origins = append(s.origins, page)
	}
	if public, err := url.Parse(h.host.PublicURL); err == nil && public.Host != "" {
		s.hosts, s.origins = append(s.hosts, public.Hostname()), append(s.origins, h.host.PublicURL)
	}
	return s, nil
}

// listed returns the members of settings, each of which may be a placeholder
// for a list with commas, or for nothing.
func listed(settings []string) []string {
	return strings.Fields(strings.ToLower(strings.ReplaceAll(expand(strings.Join(settings, ",")), ",", " ")))
}

// admit checks Host and Origin, and sets the CORS headers. If it returns false
// the request has been answered.
func (s *sites) admit(w http.ResponseWriter, r *http.Request) bool {
	if !s.serves(r.Host) {
		s.logger.Info("refused a Host that is not configured", zap.String("host", suggest.Clip(r.Host)))
		bearer.WriteRefusal(w, r, http.StatusMisdirectedRequest, "unknown_host", "This Host is not served. Add it to `hosts`, or set `public_url`.")
		return false
	}
	pages := r.Header["Origin"]
	if pages == nil {
		return true
	}
	header := w.Header()
	header.Add("Vary", "Origin")
	if len(pages) > 1 || !s.trusts(pages[0], r.Host) {
		s.logger.Info("refused an Origin that is not configured", zap.String("origin", suggest.Clip(pages[0])))
		bearer.WriteRefusal(w, r, http.StatusForbidden, "forbidden", "This Origin may not call. Add it to `origins`.")
		return false
	}
	header.Set("Access-Control-Allow-Origin", pages[0])
	header.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
	if r.Method != http.MethodOptions {
		return true
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return false
}

func (s *sites) serves(host string) bool {
	host = strings.ToLower(host)
	name := (&url.URL{Host: host}).Hostname()
	return slices.ContainsFunc(s.hosts, func(pattern string) bool {
		return glob.Match(strings.TrimSuffix(pattern, ":*"), name) || glob.Match(pattern, host)
	}) || loopback.Host(host)
}

func (s *sites) trusts(page, host string) bool {
	if slices.Contains(s.origins, page) || slices.Contains(s.origins, "*") {
		return true
	}
	// A loopback name cannot be rebound, so there the gateway's own origin is safe.
	return loopback.Host(host) && (page == "http://"+host || page == "https://"+host)
}
