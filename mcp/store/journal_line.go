package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"strconv"
	"time"
)

// A line of the journal is
//
//	tag (hex) | expiry (Unix milliseconds) | record | CRC-32 of all before it (hex)
//
// with a space for each bar. It has a line break before it as well as after it, so that
// one which a crash has cut short does no harm to the next.

// A tag stands for a key: it is the first half of its SHA-256.
type tag [sha256.Size / 2]byte

const tagSize, sumSize = 2 * len(tag{}), 2 * crc32.Size

func tagOf(key string) tag {
	sum := sha256.Sum256([]byte(key))
	return tag(sum[:])
}

// tagIn reads the start of a line.
func tagIn(line []byte) (t tag, ok bool) {
	n, _ := hex.Decode(t[:], line[:min(len(line), tagSize)])
	return t, n == len(t)
}

func recordLine(key string, record []byte) []byte {
	return newLine(key, time.Now().Add(RecordTTL).UnixMilli(), record)
}

// releaseLine has expired, whatever is done to the clock.
func releaseLine(key string) []byte { return newLine(key, 0, nil) }

func newLine(key string, expiry int64, record []byte) []byte {
	line := fmt.Appendf(make([]byte, 0, len(record)+64), "\n%x %d ", tagOf(key), expiry)
	line = append(append(line, record...), ' ')
	return fmt.Appendf(line, "%s\n", checksum(line[len("\n"):]))
}

func checksum(text []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) }

// recordIn takes a line without its line breaks.
func recordIn(line []byte, want tag) ([]byte, error) {
	text := line[:max(len(line)-sumSize, 0)]
	fields := bytes.SplitN(bytes.TrimSuffix(text, []byte(" ")), []byte(" "), 3)
	if t, _ := tagIn(line); t != want || len(fields) < 3 || checksum(text) != string(line[len(text):]) {
		return nil, ErrDamaged
	}
	if expiry, _ := strconv.ParseInt(string(fields[1]), 10, 64); time.Now().UnixMilli() >= expiry {
		return nil, ErrNotFound
	}
	return fields[2], nil
}
