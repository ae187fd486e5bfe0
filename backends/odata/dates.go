package odata

import (
	"bytes"
	"time"
)

const (
	msPerDay = 24 * 60 * 60 * 1000
	// ISO 8601 has four digits for the year: 0000-01-01 to 9999-12-31.
	minMillis, maxMillis = -62167219200000, 253402300799999
)

// appendDate appends a JSON string, turning V2's "/Date(ms)/" into ISO 8601. A
// date keeps its time if it has one, since no digit may be lost.
func appendDate(dst, quoted []byte, dateOnly bool) []byte {
	ms, ok := parseDate(quoted)
	if !ok {
		return append(dst, quoted...)
	}
	t := time.UnixMilli(ms).UTC()
	year, month, day := t.Date()
	dst = appendPair(appendPair(append(dst, '"'), year/100), year%100)
	dst = appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), day)
	sinceMidnight := int((ms - minMillis) % msPerDay)
	if dateOnly && sinceMidnight == 0 {
		return append(dst, '"')
	}
	dst = appendClock(append(dst, 'T'), sinceMidnight/1000)
	if fraction := sinceMidnight % 1000; fraction != 0 {
		dst = appendPair(append(dst, '.', byte('0'+fraction/100)), fraction%100)
	}
	return append(dst, 'Z', '"')
}

// parseDate reads "/Date(ms)/" or "/Date(ms+offset)/", with or without escaped
// slashes. As in SAP's own SDK, ms is UTC whatever the offset.
func parseDate(quoted []byte) (ms int64, ok bool) {
	text, ok := bytes.CutPrefix(quoted, []byte(`"\/Date(`))
	if !ok {
		if text, ok = bytes.CutPrefix(quoted, []byte(`"/Date(`)); !ok {
			return 0, false
		}
	}
	text, negative := bytes.CutPrefix(text, []byte("-"))
	if ms, text, ok = cutDigits(text); !ok {
		return 0, false
	}
	if len(text) > 0 && (text[0] == '+' || text[0] == '-') {
		if _, text, ok = cutDigits(text[1:]); !ok {
			return 0, false
		}
	}
	if negative {
		ms = -ms
	}
	return ms, (string(text) == `)\/"` || string(text) == `)/"`) && ms >= minMillis && ms <= maxMillis
}

// appendTimeOfDay appends a JSON string, turning V2's "PT10H30M00S" into "10:30:00".
func appendTimeOfDay(dst, quoted []byte) []byte {
	text, ok := bytes.CutPrefix(quoted, []byte(`"PT`))
	var seconds int64
	for _, unit := range [...]struct {
		letter  byte
		seconds int64
	}{{'H', 3600}, {'M', 60}, {'S', 1}} {
		if n, rest, found := cutDigits(text); found && len(rest) > 0 && rest[0] == unit.letter && n < msPerDay {
			seconds, text = seconds+n*unit.seconds, rest[1:]
		}
	}
	if !ok || len(quoted) == len(`"PT"`) || string(text) != `"` || seconds >= msPerDay/1000 {
		return append(dst, quoted...)
	}
	return append(appendClock(append(dst, '"'), int(seconds)), '"')
}

// cutDigits reads up to 18 digits, which cannot overflow.
func cutDigits(text []byte) (n int64, rest []byte, ok bool) {
	i := 0
	for ; i < len(text) && i < 18 && text[i]-'0' < 10; i++ {
		n = n*10 + int64(text[i]-'0')
	}
	return n, text[i:], i > 0
}

func appendClock(dst []byte, seconds int) []byte {
	dst = append(appendPair(dst, seconds/3600), ':')
	dst = append(appendPair(dst, seconds/60%60), ':')
	return appendPair(dst, seconds%60)
}

func appendPair(dst []byte, n int) []byte { return append(dst, '0'+byte(n)/10, '0'+byte(n)%10) }
