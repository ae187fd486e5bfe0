package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/store"
)

const (
	neverFull = 1 << 40
	// firstDay is the file of the day on which synctest's clock starts.
	firstDay = "mcp/store/journal/2000-01-01.v1"
)

// A journal is one in a folder of its own.
type journal struct {
	*store.Journal
	t      *testing.T
	folder *certmagic.FileStorage
}

func withJournal(t *testing.T, test func(journal)) {
	synctest.Test(t, func(t *testing.T) {
		test(journal{t: t, folder: &certmagic.FileStorage{Path: t.TempDir()}}.restarted())
	})
}

func (j journal) restarted() journal {
	j.Journal = store.RestartedJournal(j.folder, neverFull)
	return j
}

func (j journal) claim(key, record string) {
	j.t.Helper()
	if claimed, err := j.Claim(j.t.Context(), key, []byte(record)); !claimed {
		j.t.Fatalf("%s cannot be claimed: %v", key, err)
	}
}

func (j journal) settle(key, record string) {
	testkit.NoError(j.t, j.Settle(j.t.Context(), key, []byte(record)))
}

// expect takes each record or error that Find may give.
func (j journal) expect(key string, allowed ...any) {
	j.t.Helper()
	record, err := j.Find(j.t.Context(), key)
	if got := any(string(record)); err != nil && !slices.Contains(allowed, any(err)) || err == nil && !slices.Contains(allowed, got) {
		j.t.Fatalf("%s has %.40q, %v; want one of %.40q", key, record, err, allowed)
	}
}

func (j journal) file() []byte {
	content, err := j.folder.Load(j.t.Context(), firstDay)
	testkit.NoError(j.t, err)
	return content
}

// holding returns a new process's journal whose first day has this content.
func (j journal) holding(content []byte) journal {
	testkit.NoError(j.t, os.MkdirAll(j.folder.Filename("mcp/store/journal"), 0o700))
	testkit.NoError(j.t, os.WriteFile(j.folder.Filename(firstDay), content, 0o600))
	return j.restarted()
}

// A journal outlasts an upgrade, so never regenerate this.
const version1Journal = "\n8254c329a92850f6d539dd376f4816ee 946771200000 pending 1d4309ca\n" +
	"\n8254c329a92850f6d539dd376f4816ee 946771200000 {\"is\": \"settled\"} c3327f66\n" +
	"\n454349e422f05297191ead13e21d3db5 946771200000 pending f5567474\n" +
	"\n454349e422f05297191ead13e21d3db5 0  66696993\n"

func TestAJournalOfVersion1IsWrittenAndRead(t *testing.T) {
	withJournal(t, func(j journal) {
		j.claim("k", "pending")
		j.settle("k", `{"is": "settled"}`)
		j.claim("r", "pending")
		testkit.NoError(j.t, j.Release(j.t.Context(), "r"))
		if got := string(j.file()); got != version1Journal {
			j.t.Errorf("it holds %q", got)
		}
		j = j.holding([]byte(version1Journal))
		j.expect("k", `{"is": "settled"}`)
		j.expect("r", store.ErrNotFound)
	})
}

// The processes take turns, as the server and the command line do.
func TestAJournalAnswersAsAStoreDoes(t *testing.T) {
	for _, fullAt := range []int64{neverFull, 100_000, 0} {
		withJournal(t, func(j journal) {
			ctx, random, model := j.t.Context(), rand.New(rand.NewPCG(1, uint64(fullAt))), store.RecordsIn(store.NewMemory())
			var processes [2]*store.Journal
			for step := range 600 {
				p := random.IntN(len(processes))
				if processes[p] == nil || random.IntN(50) == 0 {
					processes[p] = store.RestartedJournal(j.folder, fullAt)
				}
				time.Sleep(time.Duration(random.IntN(3)) * 20 * time.Minute)
				j.Journal = processes[p]
				key, record := fmt.Sprint(random.IntN(20)), fmt.Append(bytes.Repeat([]byte("x "), 1<<random.IntN(17)), step)
				want, absent := model.Find(ctx, key)
				var do func(store.Records) error
				switch choice := random.IntN(4); {
				case absent != nil:
					j.expect(key, absent)
					j.claim(key, string(record))
					_, _ = model.Claim(ctx, key, record)
					continue
				case choice == 0:
					do = func(r store.Records) error { return r.Settle(ctx, key, record) }
				case choice == 1:
					do = func(r store.Records) error { return r.Release(ctx, key) }
				default:
					do = func(r store.Records) error {
						if claimed, err := r.Claim(ctx, key, record); !claimed {
							return err
						}
						return errors.New("claimed twice")
					}
				}
				j.expect(key, string(want))
				testkit.NoError(j.t, errors.Join(do(j), do(model)))
			}
		})
	}
}

func TestOnlyOneOfManyClaimsSucceedsThroughAReload(t *testing.T) {
	folder := &certmagic.FileStorage{Path: t.TempDir()}
	var claims atomic.Int32
	var callers sync.WaitGroup
	const keys = 50
	for range 8 {
		j := store.NewJournal(folder, store.NewLocal(folder))
		callers.Go(func() {
			for key := range keys {
				claimed, err := j.Claim(t.Context(), fmt.Sprint(key), []byte("pending"))
				if claimed {
					claims.Add(1)
					err = j.Settle(t.Context(), fmt.Sprint(key), bytes.Repeat([]byte("x"), 100_000))
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	if callers.Wait(); claims.Load() != keys {
		t.Errorf("%d claims of %d keys", claims.Load(), keys)
	}
}

func TestACrashWhileAnOutcomeIsWrittenLosesNoClaim(t *testing.T) {
	withJournal(t, func(j journal) {
		j.claim("k", "pending")
		synced := len(j.file())
		j.settle("k", "settled")
		whole := j.file()
		for size := synced; size < len(whole); size++ {
			for _, left := range [][]byte{whole[:size], slices.Concat(whole[:size], make([]byte, len(whole)-size))} {
				j = j.holding(left)
				j.expect("k", "pending")
				j.claim("next", "pending")
				j.restarted().expect("k", "pending", "settled", store.ErrDamaged)
				j.restarted().expect("next", "pending")
			}
		}
	})
}

func TestNoDamagedByteFreesASettledKeyOrHarmsAnother(t *testing.T) {
	withJournal(t, func(j journal) {
		j.claim("k", "pending")
		j.settle("k", "settled")
		size := len(j.file())
		j.claim("next", "pending")
		whole := j.file()
		for at := range size {
			for _, b := range []byte{whole[at] ^ 1, '\n', ' ', 0} {
				j = j.holding(slices.Concat(whole[:at], []byte{b}, whole[at+1:]))
				j.expect("k", "pending", "settled", store.ErrDamaged)
				j.expect("next", "pending")
			}
		}
	})
}

func TestAClockThatWasSetBackLosesNothing(t *testing.T) {
	var later journal
	folder := &certmagic.FileStorage{Path: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(100 * time.Hour)
		later = journal{t: t, folder: folder}.restarted()
		later.claim("kept", "pending")
		later.claim("freed", "pending")
		testkit.NoError(t, later.Release(t.Context(), "freed"))
	})
	synctest.Test(t, func(t *testing.T) {
		j := journal{later.Journal, t, folder}
		j.expect("kept", "pending")
		j.claim("freed", "again")
		j.restarted().expect("freed", "again")
	})
}

func TestAnEmptiedStoreIsNoticed(t *testing.T) {
	withJournal(t, func(j journal) {
		before, err := j.ID(j.t.Context())
		j.claim("old", "pending")
		j.expect("old", "pending")
		testkit.NoError(j.t, errors.Join(err, j.folder.Delete(j.t.Context(), "mcp/store")))
		j.claim("new", "a longer record")
		j.expect("new", "a longer record")
		if after, err := j.ID(j.t.Context()); err != nil || bytes.Equal(before, after) {
			j.t.Errorf("the ID is still %x, %v", after, err)
		}
	})
}

// An earlier release reads the storage so, and so does one of another kind after an import.
func TestTheStorageWithoutItsJournalHasAnotherID(t *testing.T) {
	withJournal(t, func(j journal) {
		ours, _ := j.ID(j.t.Context())
		again, _ := j.restarted().ID(j.t.Context())
		if other, err := store.RecordsIn(store.NewLocal(j.folder)).ID(j.t.Context()); err != nil || bytes.Equal(ours, other) || !bytes.Equal(ours, again) {
			j.t.Errorf("%x, then %x, and without it %x, %v", ours, again, other, err)
		}
	})
}

func TestWhatAJournalCannotKeepIsRefused(t *testing.T) {
	for want, c := range map[string]struct{ file, record string }{
		"newer version":   {"mcp/store/journal/2000-01-01.v2", "pending"},
		"not a directory": {"mcp/store/journal", "pending"},
		"one line":        {"mcp/store/journal/.DS_Store", "two\nlines"},
	} {
		withJournal(t, func(j journal) {
			testkit.NoError(j.t, j.folder.Store(j.t.Context(), c.file, []byte("?")))
			if claimed, err := j.Claim(j.t.Context(), "k", []byte(c.record)); claimed || !strings.Contains(fmt.Sprint(err), want) {
				j.t.Errorf("Claim = %v, %v; want %q", claimed, err, want)
			}
		})
	}
}

func TestCleanDeletesADayOnceItsLastRecordHasExpired(t *testing.T) {
	withJournal(t, func(j journal) {
		go j.Clean(j.t.Context())
		time.Sleep(24*time.Hour - time.Second)
		j.claim("k", "pending")
		time.Sleep(store.RecordTTL - time.Second)
		j.expect("k", "pending")
		if time.Sleep(2 * time.Hour); j.folder.Exists(j.t.Context(), firstDay) {
			j.t.Error("it is still there")
		}
	})
}

func TestAFullDayTakesNoMoreClaims(t *testing.T) {
	withJournal(t, func(j journal) {
		j.Journal = store.RestartedJournal(j.folder, 1)
		j.claim("first", "pending")
		full := j.file()
		j.claim("second", "pending")
		j.settle("second", "settled")
		if j.restarted().expect("second", "settled"); !bytes.Equal(j.file(), full) {
			j.t.Errorf("it has grown to %q", j.file())
		}
	})
}
