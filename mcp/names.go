package mcp

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// maxToolName leaves room for the prefix that clients add within their 64.
const maxToolName = 40

// prefixed returns an operation's tool name with its API's prefix.
func prefixed(prefix, tool string) string {
	if prefix == "" || strings.HasSuffix(prefix, "_") || strings.HasSuffix(prefix, "-") {
		return prefix + tool
	}
	return prefix + "_" + tool
}

// fitName returns name in letters, digits and _, within maxToolName. A name
// that had to be cut, or that is given a salt to tell it from another, gets a
// digest, so that it depends on nothing else in the catalog.
func fitName(name, salt string) string {
	plain := name
	if strings.ContainsFunc(name, notInName) {
		plain = strings.Join(strings.FieldsFunc(name, notInName), "_")
	}
	if salt == "" && plain != "" && len(plain) <= maxToolName {
		return plain
	}
	// The last part says what the tool does, as in _list, and stays last.
	const maxVerb = len("_aggregate")
	stem, verb := plain, ""
	if i := strings.LastIndexByte(plain, '_'); i > 0 && len(plain)-i <= maxVerb {
		stem, verb = plain[:i], plain[i:]
	}
	sum := sha256.Sum256([]byte(name + "\x00" + salt))
	tail := "_" + hex.EncodeToString(sum[:2]) + verb
	// Long names differ at their ends more than in the middle.
	if room := maxToolName - len(tail); len(stem) > room {
		head := room * 2 / 5
		stem = stem[:head] + "_" + stem[len(stem)-(room-head-1):]
	}
	return stem + tail
}

func notInName(r rune) bool {
	return r != '_' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}
