//go:build bench

package bench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

const (
	callers = 8
	// Runners take short turns, so that a busy moment of the machine hits them alike.
	turn = 150 * time.Millisecond
	// The features and the ways in are too many for the targets' number of turns.
	manyTurns, fewTurns, fewestTurns = 35, 5, 3
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callers, DisableCompression: true}}

// A runner is one process doing one kind of work.
type runner struct {
	*server
	// request makes the n-th request.
	request func(n int) *http.Request
	// exchange stands in for request where a call is not one HTTP request.
	exchange func(n int, answer *bytes.Buffer) error
	// callers replaces the usual number, if it is set.
	callers int
	// want must be in every answer, count times or a multiple of that: a tool's
	// result may hold its data both as text and as structure.
	want  string
	count int
	// exact allows no multiple.
	exact bool

	sent      int
	cpu       []time.Duration
	latencies []time.Duration
	elapsed   time.Duration
	peak      float64
	// ratio is the CPU of a call against that of the first runner.
	ratio float64
	// characters is the length of the text that a model is given.
	characters int
}

func newRequest(method, url, body string, headers ...string) *http.Request {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return request
}

// send leaves the answer to a request in body.
func send(request *http.Request, body *bytes.Buffer) error {
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	body.Reset()
	_, err = body.ReadFrom(response.Body)
	if err = errors.Join(err, response.Body.Close()); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("HTTP %d: %.600s", response.StatusCode, body)
	}
	return err
}

// once makes one call and checks its answer, which it leaves in body.
func (r *runner) once(n int, body *bytes.Buffer) (err error) {
	if r.exchange != nil {
		err = r.exchange(n, body)
	} else {
		err = send(r.request(n), body)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	if found := bytes.Count(body.Bytes(), []byte(r.want)); found == 0 || found%r.count != 0 || r.exact && found != r.count {
		return fmt.Errorf("%s: %q %d times, want %d: %.600s", r.name, r.want, found, r.count, body)
	}
	return nil
}

// load keeps the callers busy for a while and returns each call's latency.
func (r *runner) load(b *testing.B, duration time.Duration) (latencies []time.Duration) {
	var group errgroup.Group
	var mu sync.Mutex
	end := time.Now().Add(duration)
	for range cmp.Or(r.callers, callers) {
		group.Go(func() error {
			var body bytes.Buffer
			for start := time.Now(); start.Before(end); start = time.Now() {
				mu.Lock()
				r.sent++
				n := r.sent
				mu.Unlock()
				if err := r.once(n, &body); err != nil {
					return err
				}
				mu.Lock()
				latencies = append(latencies, time.Since(start))
				mu.Unlock()
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
	return latencies
}

func (r *runner) warmUp(b *testing.B, duration time.Duration) {
	var body bytes.Buffer
	if err := r.once(0, &body); err != nil {
		b.Fatal(err)
	}
	_, message, isEvent := strings.Cut(body.String(), "\ndata: ")
	if !isEvent {
		message = body.String()
	}
	r.characters = len([]rune(gjson.Get(message, "result.content.0.text").Str))
	r.load(b, duration)
	forgetPeak(b, r.pid)
}

func forgetPeak(b *testing.B, pid int) {
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil {
		b.Logf("peak memory includes earlier work: %v", err)
	}
}

func (r *runner) takeTurn(b *testing.B) {
	before, start := cpuTime(b, r.pid), time.Now()
	latencies := r.load(b, turn)
	r.elapsed += time.Since(start)
	r.cpu = append(r.cpu, (cpuTime(b, r.pid)-before)/time.Duration(len(latencies)))
	r.latencies, r.peak = append(r.latencies, latencies...), memory(b, r.pid, "VmHWM")
}

// measure has runners take turns.
func measure(b *testing.B, work string, turns int, runners ...*runner) {
	for _, r := range runners {
		r.warmUp(b, time.Duration(turns)*turn/5)
	}
	for range turns {
		for _, r := range runners {
			r.takeTurn(b)
		}
	}
	for _, r := range runners {
		r.profile(b, work)
	}
}

// compare measures runners and prints a row for each. The first is the one that
// the others' CPU is compared with.
func compare(b *testing.B, work string, turns int, runners ...*runner) {
	measure(b, work, turns, runners...)
	for _, r := range runners {
		ratios := make([]float64, turns)
		for i := range ratios {
			ratios[i] = float64(r.cpu[i]) / float64(runners[0].cpu[i])
		}
		r.ratio = percentile(ratios, 50)
		fmt.Printf("| %s | %s | %d | %.2f× | %.0f | %.2f | %.2f | %.0f | %d |\n", work, r.name, percentile(r.cpu, 50).Microseconds(), r.ratio,
			float64(len(r.latencies))/r.elapsed.Seconds(), percentile(r.latencies, 50).Seconds()*1000, percentile(r.latencies, 99).Seconds()*1000,
			r.peak, r.characters)
	}
}

// profile saves a CPU profile of our process at work, if $PROFILES names a folder.
func (r *runner) profile(b *testing.B, work string) {
	folder := os.Getenv("PROFILES")
	if folder == "" || r.admin == "" {
		return
	}
	const seconds = 5
	var fetch errgroup.Group
	var profile harness.Response
	fetch.Go(func() (err error) {
		profile, err = harness.NewClient(b, "", client).Send(http.MethodGet, fmt.Sprintf("%s/debug/pprof/profile?seconds=%d", r.admin, seconds), "")
		return err
	})
	r.load(b, seconds*time.Second)
	if err := fetch.Wait(); err != nil {
		b.Fatal(err)
	}
	harness.WriteFile(b, folder, regexp.MustCompile(`\W+`).ReplaceAllString(work+" "+r.name, "-")+".pprof", profile.Body)
}

func printHeading() {
	fmt.Println("\n| Work | Through | CPU µs a call | Against the first | Calls/s | p50 ms | p99 ms | Peak MB | Characters for the model |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|--:|")
}

func percentile[T time.Duration | float64](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[len(values)*p/100]
}

// cpuTime returns the user and system time of a process, from the clock that
// clock_getcpuclockid(3) names, which unlike /proc counts in nanoseconds.
func cpuTime(b *testing.B, pid int) time.Duration {
	const schedulerClock = 2
	var now unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &now); err != nil {
		b.Fatal(err)
	}
	return time.Duration(now.Nano())
}

// memory returns a figure of /proc/PID/status, such as VmRSS, in MB.
func memory(b *testing.B, pid int, name string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		b.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(status), name+":")
	kibibytes, err := strconv.Atoi(strings.Fields(rest)[0])
	if err != nil {
		b.Fatal(err)
	}
	return float64(kibibytes) * 1024 / 1e6
}
