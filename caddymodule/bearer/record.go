package bearer

import (
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/metrics"
)

// A refusalKind is a metric's label, so there are few.
type refusalKind string

const (
	noToken           refusalKind = "no_token"
	invalidToken      refusalKind = "invalid_token"
	insufficientScope refusalKind = "insufficient_scope"
	unavailable       refusalKind = "unavailable"
	notLocal          refusalKind = "not_local"
)

// A recorder logs and counts refusals.
type recorder struct {
	logger   *zap.Logger
	failures *prometheus.CounterVec
}

func newRecorder(ctx caddy.Context) recorder {
	return recorder{
		logger: ctx.Logger(),
		failures: metrics.Register(ctx.GetMetricsRegistry(), prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "caddy_mcp_auth_failures_total",
			Help: "Requests that were refused for who made them.",
		}, []string{"auth", "reason"})),
	}
}

// record takes a nil member if no provider was asked.
func (rec recorder) record(r *http.Request, by *member, kind refusalKind, reason error) {
	name, level := "", zap.InfoLevel
	if by != nil {
		name = by.Name
	}
	if kind == unavailable {
		level = zap.ErrorLevel
	}
	rec.failures.WithLabelValues(name, string(kind)).Inc()
	rec.logger.Log(level, "request refused", zap.String("auth", name), zap.String("reason", reason.Error()), zap.String("remote", r.RemoteAddr))
}
