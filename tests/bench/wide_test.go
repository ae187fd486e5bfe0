//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// usualAndTenfold are the rows of a page.
var usualAndTenfold = []int{25, 250}

// A rig is what BenchmarkWide and BenchmarkWays share.
type rig struct {
	*upstream
	proxy *server
}

func newRig(b *testing.B, u *upstream) rig {
	r := rig{upstream: u}
	r.proxy = startProxy(b, r.upstream)
	r.serve("/sales/$metadata", salesMetadata("Orders25", "Orders250"))
	for _, n := range usualAndTenfold {
		r.serve(fmt.Sprintf("/sales/Orders%d", n), salesOrders(n))
	}
	return r
}

// BenchmarkWide times each feature under load, at its usual size and at ten
// times that. It prints the further tables in docs/performance.md.
func BenchmarkWide(b *testing.B) {
	r := newRig(b, newUpstream(b))
	b.Run("HTTP", r.overHTTP)
	b.Run("Stdio", r.overStdio)
	b.Run("Answers", r.answers)
	b.Run("Cuts", r.cuts)
	b.Run("Roles", r.roles)
	b.Run("Callers", inSizes("V2, 25 rows, `rows` by claim, callers: %d", r.amongCallers, callers, 1, 1000, 10_000))
	b.Run("Views", inSizes("A view of %d rows", r.viewing, callers, 25, 250))
	b.Run("Ariba", inSizes("Ariba, %d items", r.readingAriba, callers, 50, 500))
	b.Run("Reports", r.reports)
	b.Run("Get", inSizes("One entity of %d fields", r.getting, callers, 16, 160))
	b.Run("Function", inSizes("A function that gives %d rows", r.callingFunction, callers, 25, 250))
	b.Run("Failure", inSizes("A backend's error with %d messages", r.failing, callers, 10, 100))
	b.Run("APIConfig", inSizes("`api_config`, %d rows", r.readingAPIConfig, callers, 25, 250))
	b.Run("NamedUser", inSizes("V2 as a named user, %d rows", r.readingAsNamedUser, callers, 25, 250))
	b.Run("Webhook", inSizes("V2 behind `hook webhook`, %d rows", r.readingWithWebhook, callers, 25, 250))
	b.Run("Search", r.search)
	b.Run("Writes", r.writes)
	b.Run("TLS", overTLS)
	b.Run("Update", inSizes("Preview and confirm an update, %d fields", r.updating, callers, 16, 160))
	b.Run("Create", inSizes("Preview and confirm a create, %d items", r.creating, callers, 10, 100))
	b.Run("Redis", inSizes("The same with `store redis`, %d items", r.creatingInRedis, callers, 10, 100))
	b.Run("Draft", inSizes("Preview and confirm a create through a draft, %d fields", r.creatingDraft, callers, 16, 160))
	b.Run("Batch", inSizes("Preview and confirm a batch of %d creates", r.batching, callers, 10, 100))
	b.Run("Items", inSizes("Preview and confirm a REST write with %d items", r.writingItems, callers, 100, 1000))
	b.Run("Upload", inSizes("Preview and confirm an upload of %d MB", r.uploading, 1, 3, 30))
	b.Run("UploadForm", inSizes("Preview and confirm a REST form with %d MB", r.uploadingForm, 1, 3, 30))
	b.Run("UploadJSON", inSizes("Preview and confirm a REST body with %d MB in base64", r.uploadingJSON, 1, 3, 30))
	b.Run("UploadText", inSizes("Preview and confirm %d MB of XML", r.uploadingText, 1, 3, 30))
	b.Run("UploadProperty", inSizes("Preview and confirm a create with a binary property of %d MB", r.uploadingProperty, 1, 3, 30))
	b.Run("UploadArtifact", inSizes("An `api_config` create with %d MB", r.uploadingArtifact, 1, 3, 30))
	b.Run("DownloadREST", inSizes("A REST download of %d MB in its result", r.downloadingREST, 1, 3, 30))
	b.Run("Download", inSizes("A download of %d MB, and reading its link", r.downloadingByLink, 1, 3, 30))
	b.Run("Totals", inSizes("A total over %d rows", r.totalling, 1, 10_000, 100_000, 1_000_000))
	b.Run("Start", r.startAndReload)
}

// inSizes returns a benchmark of a feature in each size.
func inSizes(work string, prepare func(*testing.B, int) job, callers int, sizes ...int) func(*testing.B) {
	return func(b *testing.B) {
		printHeading()
		for _, n := range sizes {
			b.Run(fmt.Sprint(n), func(b *testing.B) { compareJob(b, fmt.Sprintf(work, n), prepare(b, n), callers) })
		}
	}
}

// compareJob compares a job over HTTP with its plain hop.
func compareJob(b *testing.B, work string, j job, callers int) {
	ours, _ := j.start(b)
	through := j.through(ours, ours.overHTTP())
	through.callers, j.proxied.callers = callers, callers
	compareBriefly(b, work, j.proxied, through)
}

// backend returns the block for the upstream's OData service of that name.
func (r rig) backend(name, options string) string {
	return fmt.Sprintf("backend odata %s {\nurl %s/%[1]s\nentity_sets *\n%[3]s\n}\n", name, r.URL, options)
}

// uncut returns a config under which no answer is cut.
func uncut(lines string) harness.Config { return uncutWith("off", lines) }

// uncutWith is uncut in another mode of discovery.
func uncutWith(discovery, lines string) harness.Config {
	return harness.Config{MCP: "max_result 50000000\ndiscovery " + discovery + "\n" + lines}
}

// compareBriefly is compare with few turns.
func compareBriefly(b *testing.B, work string, runners ...*runner) {
	compare(b, work, fewTurns, runners...)
}

// as returns the server under another name, for the table.
func (s *server) as(name string) *server {
	other := *s
	other.name = name
	return &other
}

// expecting changes what the answer must hold.
func (r *runner) expecting(want string, count int) *runner {
	r.want, r.count = want, count
	return r
}

// alone makes one call at a time.
func (r *runner) alone() *runner {
	r.callers = 1
	return r
}

// check makes the n-th call, which must succeed.
func (r *runner) check(b *testing.B, n int) {
	if err := r.once(n, new(bytes.Buffer)); err != nil {
		b.Fatal(err)
	}
}

// A cost is what one piece of work took.
type cost struct {
	cpu, elapsed time.Duration
	peak         float64
}

// costOf measures work that a running process does.
func costOf(b *testing.B, pid int, work func()) cost {
	forgetPeak(b, pid)
	before, start := cpuTime(b, pid), time.Now()
	work()
	return cost{cpuTime(b, pid) - before, time.Since(start), memory(b, pid, "VmHWM")}
}
