package caddymodule

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2"
	_ "github.com/caddyserver/caddy/v2/modules/filestorage"
)

// stopTakes is how long Caddy needs here to stop its servers.
const stopTakes = 100 * time.Millisecond

// A testConfig is a handover in a config that the test stops.
type testConfig struct {
	*handover
	stopped context.CancelFunc
}

func newTestConfig(t *testing.T, shared *calls) testConfig {
	ctx, stopped := context.WithCancel(t.Context())
	return testConfig{&handover{calls: shared, config: ctx}, stopped}
}

// replace does what Caddy does at a reload, and returns when the servers began to stop.
func (c testConfig) replace(t *testing.T) time.Time {
	synctest.Wait()
	if err := c.Handle(t.Context(), caddy.Event{}); err != nil {
		t.Error(err)
	}
	time.AfterFunc(stopTakes, c.stopped)
	return time.Now()
}

// call returns when the first of its answer left, and the answer's headers.
func (c testConfig) call(length time.Duration, body string) (left time.Time, header http.Header) {
	recorder := httptest.NewRecorder()
	c.serve(recorder, httptest.NewRequest(http.MethodPost, "/mcp", nil), func(w http.ResponseWriter, _ *http.Request) {
		if time.Sleep(length); body != "" {
			_, _ = io.WriteString(w, body)
			left = time.Now()
		}
	})
	if body == "" {
		left = time.Now()
	}
	return left, recorder.Header()
}

func (c testConfig) startCall(length time.Duration, body string) <-chan time.Time {
	answered := make(chan time.Time, 1)
	go func() {
		left, _ := c.call(length, body)
		answered <- left
	}()
	return answered
}

func TestNoAnswerLeavesJustBeforeTheServersStop(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		call                 time.Duration
		body                 string
		wantStop, wantAnswer time.Duration
	}{
		"a call that has ended":        {0, "x", 500 * ms, 0},
		"one that ends early":          {300 * ms, "x", 1000 * ms, 300 * ms},
		"one that would end too late":  {900 * ms, "x", 1000 * ms, 1000*ms + stopTakes},
		"the same without a body":      {900 * ms, "", 1000 * ms, 1000*ms + stopTakes},
		"one that outlasts the reload": {time.Minute, "x", 1000 * ms, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			old, start := newTestConfig(t, new(calls)), time.Now()
			answered := old.startCall(c.call, c.body)
			stop := old.replace(t).Sub(start)
			if answer := (<-answered).Sub(start); stop != c.wantStop || answer != c.wantAnswer {
				t.Errorf("%s: stopped after %s and answered after %s, want %s and %s", name, stop, answer, c.wantStop, c.wantAnswer)
			}
		})
	}
}

func TestAHoldCoversEarlierConfigsButNotTheNewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := new(calls)
		first, second, third := newTestConfig(t, shared), newTestConfig(t, shared), newTestConfig(t, shared)
		slow := first.startCall(1300*time.Millisecond, "x")
		due := first.replace(t).Add(300 * time.Millisecond)
		fresh := third.startCall(300*time.Millisecond, "x")
		stop := second.replace(t)
		if got := <-slow; !got.Equal(stop.Add(stopTakes)) {
			t.Errorf("the first config answered %s after the second began to stop, want %s", got.Sub(stop), stopTakes)
		}
		if got := <-fresh; !got.Equal(due) {
			t.Errorf("the new config answered %s late", got.Sub(due))
		}
	})
}

func TestOnlyCallsThatBeginWhileLeavingEndTheirConnection(t *testing.T) {
	for _, length := range []time.Duration{0, 1200 * time.Millisecond, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			old, before := newTestConfig(t, new(calls)), make(chan http.Header, 1)
			go func() {
				_, header := old.call(length, "x")
				before <- header
			}()
			old.replace(t)
			if _, after := old.call(0, "x"); (<-before).Get("Connection") != "" || after.Get("Connection") != "close" {
				t.Errorf("with a call of %s, the wrong connection ends", length)
			}
			<-old.config.Done()
		})
	}
}

func TestAHandoverEndsUnderSteadyCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, start := newTestConfig(t, new(calls)), time.Now()
		if _, header := old.call(0, "x"); header.Get("Connection") != "" {
			t.Error("a call before the handover ends its connection")
		}
		var last http.Header
		left := make(chan struct{})
		go func() {
			defer close(left)
			for old.config.Err() == nil {
				_, last = old.call(2*time.Millisecond, "x")
				time.Sleep(11 * time.Millisecond) // so that none is in flight at the limit
			}
		}()
		if took := old.replace(t).Sub(start); took != maxHandover+handoverQuiet {
			t.Errorf("it took %s, want %s", took, maxHandover+handoverQuiet)
		}
		if <-left; last.Get("Connection") != "close" {
			t.Error("a call during the handover keeps its connection")
		}
	})
}

func TestAHoldEndsEvenIfTheServersNeverStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, start := newTestConfig(t, new(calls)), time.Now()
		old.stopped = func() {}
		answered := old.startCall(900*time.Millisecond, "x")
		old.replace(t)
		if got := (<-answered).Sub(start); got != handoverQuiet+maxHold {
			t.Errorf("answered after %s, want %s", got, handoverQuiet+maxHold)
		}
	})
}

func TestTheHandlersOfAConfigShareItsHandover(t *testing.T) {
	var got []*handover
	for range 2 {
		ctx, err := caddy.ProvisionContext(&caddy.Config{StorageRaw: fmt.Appendf(nil, `{"module":"file_system","root":%q}`, t.TempDir())})
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			h, err := handoverOf(ctx)
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, h)
		}
	}
	if got[0] != got[1] || got[2] != got[3] || got[0] == got[2] {
		t.Errorf("two configs of two handlers each got %p, %p, %p and %p", got[0], got[1], got[2], got[3])
	}
}
