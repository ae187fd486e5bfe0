package store

// MaxCounters is the bound on quota counters.
const MaxCounters = maxCounters

// NewFiles returns files that are kept in memory.
func NewFiles() Files { return new(memoryFiles) }

// Restarted returns a store on files as a new process would have it.
func Restarted(files Files) *Local { return &Local{files: files, quotas: new(quotas)} }

// SlotsInUse returns the size of all quota counters.
func (l *Local) SlotsInUse() (n int) {
	for _, c := range l.quotas.counters {
		n += len(c.slots)
	}
	return n
}
