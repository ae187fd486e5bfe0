package redis

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"strings"
	"time"

	redigo "github.com/gomodule/redigo/redis"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

// Diagnose implements [mcp.Diagnoser]. The keys it writes expire in a second.
func (c *client) Diagnose(ctx context.Context, report func(mcp.Finding)) {
	if _, err := c.do(ctx, "PING"); err != nil {
		report(mcp.Finding{Check: "store: connection", Detail: err.Error(), Fix: connectionFix(err)})
		return
	}
	report(mcp.Finding{Check: "store: connection", Detail: c.address + " answers"})

	key := "doctor " + rand.Text()
	_, err := c.PutIfAbsent(ctx, key, nil, time.Second)
	if err == nil {
		_, err = c.Take(ctx, key, []store.Limit{{Count: 1, Window: time.Second}})
	}
	if err != nil {
		report(mcp.Finding{Check: "store: commands", Detail: err.Error(),
			Fix: "Use the primary, not a replica or a cluster, with a user who may read, write and run scripts on " + keyPrefix + "*."})
		return
	}
	report(mcp.Finding{Check: "store: commands", Detail: "records and quotas work"})

	info, _ := redigo.String(c.do(ctx, "INFO", "memory")) // eviction reports its absence
	report(eviction(infoItem(info, "maxmemory"), infoItem(info, "maxmemory_policy")))
}

func infoItem(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func connectionFix(err error) string {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "Name the server's CA in the store's tls option, and use the host name in its certificate."
	}
	if refused(err) {
		return "Correct the user and password in the URL, and percent-encode any punctuation in them. Check the database's number too."
	}
	return "Check the host and port, and write rediss:// exactly if the server uses TLS."
}

func eviction(maxMemory, policy string) mcp.Finding {
	if policy == "" { // hosted servers may withhold INFO
		return mcp.Finding{Check: "store: eviction", Detail: "the server does not tell; make sure that maxmemory-policy is noeviction", Skipped: true}
	}
	if maxMemory == "0" || policy == "noeviction" {
		return mcp.Finding{Check: "store: eviction", Detail: "records are not evicted"}
	}
	return mcp.Finding{Check: "store: eviction", Detail: "maxmemory-policy is " + policy,
		Fix: "Set it to noeviction: a write whose record is evicted can be posted again."}
}
