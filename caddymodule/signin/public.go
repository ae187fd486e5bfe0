package signin

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/loopback"
)

var errPrivateAddress = errors.New("its address is not public")

// refusePrivate is a dialer's Control. It sees the address being dialled, so
// DNS cannot change its answer in between.
func refusePrivate(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || !isPublic(to.Addr()) {
		return errPrivateAddress
	}
	return nil
}

// isPlainlyPrivate reports whether a host, which may have a port, is known to be
// private without asking DNS. An address in an unusual spelling, such as 127.1,
// counts as that: no top-level domain starts with a digit.
func isPlainlyPrivate(host string) bool {
	name := strings.TrimRight((&url.URL{Host: host}).Hostname(), ".")
	if address, err := netip.ParseAddr(name); err == nil {
		return !isPublic(address)
	}
	lastLabel := name[strings.LastIndexByte(name, '.')+1:]
	return loopback.Host(lastLabel) || strings.IndexAny(lastLabel, "0123456789") == 0
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// reserved holds what IANA sets aside beyond the private, loopback,
	// link-local and multicast ranges.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier NAT, and many pod networks
		netip.MustParsePrefix("168.63.129.16/32"), // not IANA's: Azure's host agent
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("192.88.99.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("2001::/23"), // includes Teredo, which embeds IPv4
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("2002::/16"), // 6to4, likewise
		netip.MustParsePrefix("3fff::/20"),
	}
)

// isPublic reports whether an address belongs to the open internet.
func isPublic(address netip.Addr) bool {
	address = address.Unmap()
	return address.IsGlobalUnicast() && !address.IsPrivate() && (address.Is4() || globalIPv6.Contains(address)) &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(address) })
}
