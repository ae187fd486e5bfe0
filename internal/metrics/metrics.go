// Package metrics registers the gateway's Prometheus metrics.
package metrics

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
)

// Register adds collector to registry, which may be nil, and returns it. If
// another handler of the same configuration has added its like, it returns that.
func Register[C prometheus.Collector](registry *prometheus.Registry, collector C) C {
	if registry == nil {
		return collector
	}
	err := registry.Register(collector)
	if twice, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		return twice.ExistingCollector.(C)
	} else if err != nil {
		panic(err) // a name or label in our own code is wrong
	}
	return collector
}
