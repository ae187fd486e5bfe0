// Package loopback recognises the addresses that never leave this machine.
package loopback

import (
	"net/netip"
	"net/url"
	"strings"
)

// Host reports whether host, with or without a port, is localhost or a
// loopback address. No name is resolved.
func Host(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return err == nil && address.Unmap().IsLoopback() || strings.EqualFold(name, "localhost")
}

// URL reports whether rawURL names a loopback host.
func URL(rawURL string) bool {
	u, err := url.Parse(rawURL)
	return err == nil && Host(u.Host)
}

// OrHTTPS reports whether rawURL is safe from eavesdroppers: HTTPS, or HTTP on
// loopback. It must hold no user name or password.
func OrHTTPS(rawURL string) bool {
	u, err := url.Parse(rawURL)
	return err == nil && u.User == nil && (u.Scheme == "https" && u.Hostname() != "" || u.Scheme == "http" && Host(u.Host))
}
