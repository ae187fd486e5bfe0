// Package bench measures the built binary against Caddy's reverse_proxy and
// other gateways, as separate processes in one run. Run it with "make bench".
// It needs Linux, whose /proc it reads.
package bench
