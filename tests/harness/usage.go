package harness

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"testing"
)

// Goroutines returns how many goroutines the gateway has, and their stacks.
func (g *Gateway) Goroutines() (n int, stacks string) {
	g.t.Helper()
	stacks = g.profile("goroutine?debug=1")
	return number(g.t, stacks, `goroutine profile: total (\d+)`), stacks
}

// LiveHeap returns the bytes that the gateway holds after a garbage collection.
func (g *Gateway) LiveHeap() int {
	g.t.Helper()
	return number(g.t, g.profile("heap?gc=1&debug=1"), `# HeapAlloc = (\d+)`)
}

func (g *Gateway) profile(name string) string {
	g.t.Helper()
	return g.Get(g.Admin+"/debug/pprof/"+name, "Connection", "close").Body
}

// PeakMemory returns the most bytes that the process has had in memory, apart
// from its program file, whose pages a system short of memory drops.
func (p *Process) PeakMemory() int {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		p.t.Fatal(err)
	}
	return (number(p.t, string(status), `VmHWM:\s*(\d+)`) - number(p.t, string(status), `RssFile:\s*(\d+)`)) << 10
}

// MemoryIsMeasurable reports whether PeakMemory tells anything. It needs Linux,
// and the race detector multiplies it.
func MemoryIsMeasurable() bool {
	info, ok := debug.ReadBuildInfo()
	return runtime.GOOS == "linux" && ok && !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func number(t testing.TB, text, pattern string) int {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in %.500s", pattern, text)
	}
	n, err := strconv.Atoi(match[1])
	if err != nil {
		t.Fatal(err)
	}
	return n
}
