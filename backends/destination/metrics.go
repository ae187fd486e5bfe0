package destination

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	breakerState = prometheus.NewDesc("caddy_mcp_destination_breaker_state",
		"The circuit breaker's state: 0 closed, 1 half open, 2 open.", []string{"destination"}, nil)
	quotaRemaining = prometheus.NewDesc("caddy_mcp_destination_quota_remaining",
		"Requests left in a window, as the backend reported them or as this process counts them against rate_limit.",
		[]string{"destination", "window", "source"}, nil)
)

// collector reads the links when it is scraped, so that calls pay nothing for it.
type collector struct{}

func (collector) Describe(out chan<- *prometheus.Desc) {
	out <- breakerState
	out <- quotaRemaining
}

// Collect reports the worst of the links that have the same label, as an old
// and a new configuration's do during a reload.
func (collector) Collect(out chan<- prometheus.Metric) {
	states, left := map[string]int{}, map[[3]string]int{}
	links.Range(func(_, pooled any) bool {
		l := pooled.(*link)
		states[l.label] = max(states[l.label], int(l.gate.breaker.State()))
		l.remaining(func(labels [3]string, count int) {
			if other, ok := left[labels]; !ok || count < other {
				left[labels] = count
			}
		})
		return true
	})
	for label, state := range states {
		out <- prometheus.MustNewConstMetric(breakerState, prometheus.GaugeValue, float64(state), label)
	}
	for labels, count := range left {
		out <- prometheus.MustNewConstMetric(quotaRemaining, prometheus.GaugeValue, float64(count), labels[:]...)
	}
}

func (l *link) remaining(report func(labels [3]string, count int)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, q := range l.quotas {
		q.mu.Lock()
		for i, left := range q.left {
			if time.Now().Before(left.until) {
				report([3]string{q.label, windows[i].name, "backend"}, left.count)
			}
		}
		q.mu.Unlock()
	}
	for _, a := range l.allowances {
		a.mu.Lock()
		for _, limit := range a.limits {
			for _, window := range windows {
				if window.length+transit == limit.Window {
					report([3]string{a.label, window.name, "rate_limit"}, max(0, limit.Count-len(a.since(limit.Window))))
				}
			}
		}
		a.mu.Unlock()
	}
}
