package memory

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
)

// HeedDataLimit lowers the limit to fit RLIMIT_DATA, which Caddy overlooks and
// past which Go ends the process. Call it once Caddy has set its own.
var HeedDataLimit = sync.OnceFunc(func() {
	var limit syscall.Rlimit
	status, err := os.ReadFile("/proc/self/status")
	if err != nil || syscall.Getrlimit(syscall.RLIMIT_DATA, &limit) != nil || limit.Cur > math.MaxInt64/2 {
		return
	}
	var mappedKiB int64
	_, field, _ := strings.Cut(string(status), "VmData:")
	_, _ = fmt.Sscan(field, &mappedKiB) // without it, there is still the margin
	// The program's own variables count too, even those that are never touched.
	others := max(0, mappedKiB<<10-measure("/memory/classes/total:bytes")[0])
	debug.SetMemoryLimit(min(Limit(), max(trifle, (int64(limit.Cur)-others)/10*9)))
})
