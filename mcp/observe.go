package mcp

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/metrics"
)

const tracerName = "github.com/caddy-sap-mcp/caddy-sap-mcp"

// meters count calls. Every label value comes from the catalog, never from a caller.
type meters struct {
	calls    *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

func newMeters(registry *prometheus.Registry) meters {
	return meters{
		calls: metrics.Register(registry, prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "caddy_mcp_calls_total", Help: "Calls, by how they ended.",
		}, []string{"backend", "tool", "outcome"})),
		// By operation and not by tool: a histogram for each of thousands is too many.
		duration: metrics.Register(registry, prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "caddy_mcp_call_duration_seconds", Help: "How long calls took, the backend's time included.",
			Buckets: []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60},
		}, []string{"backend", "operation"})),
	}
}

// labels returns the names that a call is counted and traced under.
func (c *Call) labels() (tool, operation string) {
	switch {
	case c.entry == nil:
		return "(unknown)", "(unknown)"
	case c.entry.index < 0:
		return "(path)", "(path)" // a path can name any number of operations
	}
	return c.Tool, cmp.Or(c.Operation.Name, c.Tool)
}

// startSpan gives the call a span, if the request is being traced.
func (c *Call) startSpan(ctx context.Context) context.Context {
	if parent := trace.SpanFromContext(ctx); parent.IsRecording() {
		ctx, c.span = parent.TracerProvider().Tracer(tracerName).Start(ctx, "tools/call")
	}
	return ctx
}

// measure counts a call that has ended and closes its span.
func (e *Engine) measure(call *Call, outcome string, failure *Error) {
	tool, operation := call.labels()
	e.meters.calls.WithLabelValues(call.API, tool, outcome).Inc()
	e.meters.duration.WithLabelValues(call.API, operation).Observe(time.Since(call.started).Seconds())
	if call.span == nil {
		return
	}

	// Traces have a wider audience than the audit log: no caller, key or message.
	var trail Trail
	call.Note(func(t *Trail) { trail = *t })
	call.span.SetName("tools/call " + tool)
	call.span.SetAttributes(
		attribute.String("mcp.method.name", "tools/call"),
		attribute.String("gen_ai.tool.name", tool),
		attribute.String("sap_mcp.backend", call.API),
		attribute.String("sap_mcp.correlation_id", call.ID),
		attribute.String("sap_mcp.outcome", outcome),
	)
	if trail.Method != "" {
		call.span.SetAttributes(attribute.String("http.request.method", trail.Method), attribute.String("url.template", trail.Path))
	}
	if trail.Status != 0 {
		call.span.SetAttributes(attribute.Int("http.response.status_code", trail.Status))
	}
	if failure != nil && failure.Code != ConfirmationRequired {
		call.span.SetAttributes(attribute.String("error.type", outcome))
		call.span.SetStatus(codes.Error, outcome)
	}
	call.span.End()
}
