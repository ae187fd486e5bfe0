package ariba

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/bufpool"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/mcptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/policy"
)

func startJobs(t *testing.T, config string, options mcp.Options) (*mock, *mcptest.Gateway) {
	m := newMock(t)
	return m, start(t, m.config("job", "client_credentials")+"reports Report*\nresult_url "+m.URL+"/jobresult\n"+config, options)
}

// finish submits a job and polls until it has ended. It returns the arguments
// that name the job, and its status.
func finish(g *mcptest.Gateway, args string) (job string, status gjson.Result) {
	job = g.OK(submitTool, args).Get("data.{jobId}").Raw
	g.Fail(readTool, job, apiError, "processing", checkTool)
	return job, g.OK(checkTool, job).Get("data")
}

func TestTwoJobReport(t *testing.T) {
	t.Parallel()
	m, g := startJobs(t, "confirm off\nrate_limit 1/s 2/m 8/h 40/d", mcp.Options{MaxResult: 2500})
	m.with(func() { m.limits["job"] = map[time.Duration]int{time.Second: 1, time.Minute: 2, time.Hour: 8} })
	const report = `{"view":"Report1","filters":{"updatedDateFrom":"2026-01-01T00:00:00Z"}}`

	first, status := finish(g, report)
	equal(t, status.Get("needsAnotherJob").Bool(), true)
	if warning := g.OK(readTool, first).Get("warnings.0").Str; !strings.Contains(warning, "after set to job-1") {
		t.Errorf("a part of a report passes for the whole: %q", warning)
	}
	after := func(args, job string) string { return mcptest.With(args, "after", gjson.Get(job, "jobId").Str) }
	second, status := finish(g, after(report, first))
	equal(t, status.Get("needsAnotherJob").Bool(), false)
	wantEachRecordOnce(t, append(g.Pages(readTool, first), g.Pages(readTool, second)...), "#.N")

	g.Fail(submitTool, after(report, second), mcp.InvalidArguments, "is the last")
	g.Fail(submitTool, after(`{"view":"Report2"}`, first), mcp.InvalidArguments, "Report1")
	g.Fail(submitTool, report, mcp.RateLimited)
	m.with(func() { equal(t, []int{len(m.jobs), len(m.grants), m.refused}, []int{2, 1, 0}) })
}

func TestASubmissionIsNeverRepeated(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"connection lost": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"server error":    func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
		"no job named":    func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, object{}) },
	} {
		t.Run(name, func(t *testing.T) {
			m, g := startJobs(t, "", mcp.Options{})
			m.with(func() { m.fault = fault })
			const report = `{"view":"Report1"}`
			confirmed := mcptest.With(report, "confirmation", g.Fail(submitTool, report, mcp.ConfirmationRequired).Get("details.confirmation").Str)
			g.Fail(submitTool, confirmed, mcp.OutcomeUnknown)
			g.Fail(submitTool, confirmed, mcp.OutcomeUnknown)
			m.with(func() { equal(t, len(m.jobs), 1) })
		})
	}
}

func TestJobsThatGiveNoRecords(t *testing.T) {
	_, g := startJobs(t, "confirm off\nmax_unzipped 1000", mcp.Options{})
	empty, _ := finish(g, `{"view":"ReportEmpty"}`)
	equal(t, g.Pages(readTool, empty), "[[]]")
	broken, _ := finish(g, `{"view":"ReportBroken"}`)
	equal(t, g.Fail(readTool, broken, apiError, "errorInvalidDateRange").Get("retryable").Bool(), false)
	large, _ := finish(g, `{"view":"Report1"}`)
	g.Fail(readTool, large, mcp.TooLarge, "max_unzipped")
	g.Fail(submitTool, `{"view":"Salaries"}`, mcp.InvalidArguments, "not exposed")
}

func TestOnlyWhoSubmittedAJobReadsIt(t *testing.T) {
	m, g := startJobs(t, "confirm off", mcp.Options{})
	ann, bob := g.As(mcptest.User("ann", nil)), g.As(mcptest.User("bob", nil))
	anns, _ := finish(ann, `{"view":"Report1"}`)
	bobs, _ := finish(bob, `{"view":"Report1"}`)
	ann.OK(readTool, anns)
	m.with(func() { clear(m.calls) })
	for _, job := range []string{anns, `{"jobId":"job-1"}`, strings.Replace(bobs, "job-2", "job-1", 1), `{"jobId":"../views"}`} {
		bob.Fail(checkTool, job, mcp.NotFound)
		bob.Fail(readTool, job, mcp.NotFound)
		bob.Fail(submitTool, mcptest.With(`{"view":"Report1"}`, "after", gjson.Get(job, "jobId").Str), mcp.NotFound)
	}
	m.with(func() { equal(t, len(m.calls), 0) })
}

func TestTheDoctorChecksTheResultURL(t *testing.T) {
	m, gone := newMock(t), newMock(t)
	gone.Close()
	b, err := provision(t, m.config("job", "client_credentials")+"reports *\nresult_url "+gone.URL)
	if err != nil {
		t.Fatal(err)
	}
	var failed []string
	b.Diagnose(t.Context(), func(f mcp.Finding) {
		if f.Fix != "" {
			failed = append(failed, f.Check)
		}
	})
	equal(t, failed, []string{"api: result_url: connection"})
	m.with(func() { equal(t, len(m.jobs), 0) })
}

func TestMistakesInJobOptions(t *testing.T) {
	url, _ := record(t, "{}")
	jobs := "reports *\nresult_" + url
	for config, want := range map[string]string{
		"reports *":                       "need both",
		jobs + "describe report Spend.":   "needs a spec",
		jobs + "max_unzipped 99999999999": "max_unzipped must be",
		jobs + "realms acme":              "Valid: api_key, realm",
	} {
		if _, err := try(t, url+config, mcp.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", config, err, want)
		}
	}
}

func TestHiddenFieldsOfReports(t *testing.T) {
	grant := []policy.Grant{{Backend: "api", Targets: reportsTarget}}
	_, g := startJobs(t, "confirm off", mcp.Options{Roles: []policy.Role{{
		Name: "analyst", Read: grant, Write: grant, Hide: []policy.Hide{{Backend: "api", Targets: "*", Fields: []string{"BankAccount"}}},
	}}})
	g.Fail(submitTool, `{"view":"Report1","filters":{"Supplier.BankAccount":"DE02"}}`, mcp.Forbidden)
	job, _ := finish(g, `{"view":"Report1"}`)
	equal(t, g.OK(readTool, job).Get("data.0.@keys").Raw, `["N","Title"]`)
	equal(t, g.OK(readTool, mcptest.With(job, "fields.0", "N")).Get("data.1").Raw, `{"N":1}`)
}

func TestUnzipDoesNotTrustTheDeclaredSize(t *testing.T) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	content, err := w.CreateRaw(&zip.FileHeader{Name: "records.txt", CompressedSize64: 5000, UncompressedSize64: 10})
	if err == nil {
		_, err = fmt.Fprintf(content, "%5000s", "[]")
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := unzip(archive.Bytes(), 100, func(int64) error { return nil }); !errors.Is(err, zip.ErrFormat) && !errors.Is(err, bufpool.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
