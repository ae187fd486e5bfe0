package memory

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

const (
	// headroom is about what a small heap grows by between two collections. By
	// default it only doubles, which would mean a collection every 400 calls.
	headroom = 16 << 20
	// usualPercent is Go's default. Go also scales its least heap, 4 MiB, by the
	// percentage, so mostPercent gives the headroom by itself.
	usualPercent, mostPercent = 100, 400
)

// Settle readies a process that has started for serving. It gives back what
// start-up has used, which an idle process would keep for minutes. Unless GOGC is
// set, it keeps a small heap from being collected too often.
var Settle = sync.OnceFunc(func() {
	go debug.FreeOSMemory()
	if os.Getenv("GOGC") == "" {
		repace(usualPercent)
	}
})

// repace runs after each collection.
func repace(current int) {
	percent := percentFor(measure("/gc/heap/live:bytes")[0])
	if percent != current {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), repace, percent)
}

// percentFor moves in steps, since each change stops the world.
func percentFor(live int64) int {
	return min(max(int(headroom/max(live, 1))*100, usualPercent), mostPercent)
}
