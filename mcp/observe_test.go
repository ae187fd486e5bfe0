package mcp_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

func TestCallsAreCountedUnderNamesFromTheCatalog(t *testing.T) {
	registry := prometheus.NewRegistry()
	for i := range 2 { // two handlers of one configuration
		g := (&bank{}).open(t, mcp.Options{Metrics: registry})
		args := previewed(g, "pay", payment)
		g.OK("pay", args)
		g.OK("pay", args)
		if _, _, err := g.Engine.Call(t.Context(), &mcp.Caller{}, fmt.Sprint("made_up_", i), "{}"); err == nil {
			t.Fatal("an unknown tool ran")
		}
	}
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, family := range families {
		for _, m := range family.Metric {
			line := family.GetName()
			for _, label := range m.Label {
				line += " " + label.GetValue()
			}
			got = append(got, fmt.Sprint(line, " = ", m.GetCounter().GetValue()+float64(m.GetHistogram().GetSampleCount())))
		}
	}
	if want := []string{
		"caddy_mcp_call_duration_seconds  (unknown) = 2",
		"caddy_mcp_call_duration_seconds bank pay = 6",
		"caddy_mcp_calls_total  NOT_FOUND (unknown) = 2",
		"caddy_mcp_calls_total bank CONFIRMATION_REQUIRED pay = 2",
		"caddy_mcp_calls_total bank ok pay = 2",
		"caddy_mcp_calls_total bank replayed pay = 2",
	}; !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestATracedCallHasASpanThatTheBackendContinues(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	ctx, request := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("caddy").Start(t.Context(), "request")
	var inBackend trace.SpanContext
	g := (&bank{confirm: mcp.ConfirmOff, onCommit: func(ctx context.Context) error {
		inBackend = trace.SpanContextFromContext(ctx)
		return mcp.Errorf(mcp.BackendError, "ann is blocked.")
	}}).open(t, mcp.Options{})
	if _, _, err := g.Engine.Call(ctx, &mcp.Caller{}, "pay", payment); err != nil {
		t.Fatal(err)
	}

	spans := recorder.Ended()
	if len(spans) != 1 {
		t.Fatalf("%d spans", len(spans))
	}
	span := spans[0]
	if span.Name() != "tools/call pay" || !span.Parent().Equal(request.SpanContext()) || !inBackend.Equal(span.SpanContext()) {
		t.Errorf("the span %q is not between the request and the backend", span.Name())
	}
	if text := fmt.Sprint(span.Attributes(), span.Events()); span.Status().Description != "BACKEND_ERROR" || strings.Contains(text, "ann") || strings.Contains(text, "main") {
		t.Errorf("status %v, attributes %s", span.Status(), text)
	}
}
