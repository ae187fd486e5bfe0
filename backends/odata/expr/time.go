package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	dateLayout  = "2006-01-02"
	dateLength  = len(dateLayout)
	localLength = len("2006-01-02T15:04:05")
)

// errMalformed is text that is no value of its type. ParseValue words the message.
var errMalformed = errors.New("malformed value")

// A clock is a time of day.
type clock struct {
	hour, minute, second int
	fraction             string // with its dot, or empty; it has more digits than time.Time holds
}

func (c clock) String() string {
	return fmt.Sprintf("%02d:%02d:%02d%s", c.hour, c.minute, c.second, c.fraction)
}

// parseClock reads hh:mm, with optional seconds and fraction.
func parseClock(s string) (c clock, ok bool) {
	s, fraction, hasFraction := strings.Cut(s, ".")
	if len(s) == len("hh:mm") && !hasFraction {
		s += ":00"
	}
	if len(s) != len("hh:mm:ss") || s[2] != ':' || s[5] != ':' || !isDigits(s[:2]) || !isDigits(s[3:5]) || !isDigits(s[6:]) {
		return c, false
	}
	if hasFraction && (!isDigits(fraction) || len(fraction) > 12) {
		return c, false
	}
	if fraction = strings.TrimRight(fraction, "0"); fraction != "" {
		c.fraction = "." + fraction
	}
	c.hour, c.minute, c.second = twoDigits(s), twoDigits(s[3:]), twoDigits(s[6:])
	return c, c.hour < 24 && c.minute < 60 && c.second < 60
}

func twoDigits(s string) int { return int(s[0]-'0')*10 + int(s[1]-'0') }

var (
	clockDuration = regexp.MustCompile(`^P(?:0+D)?T(?:(\d\d?)H)?(?:(\d\d?)M)?(?:(\d\d?)(\.\d+)?S)?$`)
	duration      = regexp.MustCompile(`^-?P(\d+D)?(T(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?$`)
	longYear      = regexp.MustCompile(`^(-\d{4,}|\d{5,})-\d\d-\d\d`)
	jsonDate      = regexp.MustCompile(`^/Date\((-?\d{1,15})(?:[+-]\d{1,4})?\)/$`)
)

// parseTimeOfDay reads a clock, or V2's PT10H30M00S.
func parseTimeOfDay(s string) (clock, bool) {
	if m := clockDuration.FindStringSubmatch(s); m != nil && isDuration(s) {
		s = fmt.Sprintf("%02s:%02s:%02s%s", m[1], m[2], m[3], m[4])
	}
	return parseClock(s)
}

func isDuration(s string) bool {
	return duration.MatchString(s) && !strings.HasSuffix(s, "P") && !strings.HasSuffix(s, "T")
}

// A moment is a date, with or without a time and a zone. Without a zone it is in UTC.
type moment struct {
	at                time.Time // to the second
	fraction          string
	hasClock, hasZone bool
}

// parseMoment reads ISO 8601, or V2's /Date(milliseconds)/.
func parseMoment(s string) (moment, error) {
	if strings.HasPrefix(s, "/") {
		return parseJSONDate(s)
	}
	day, err := time.Parse(time.RFC3339, s[:min(len(s), dateLength)]+"T00:00:00Z")
	switch {
	case err != nil && longYear.MatchString(s):
		return moment{}, errYear
	case err != nil:
		return moment{}, errMalformed
	case len(s) == dateLength:
		return moment{at: day}, nil
	case s[dateLength]|0x20 != 't' && s[dateLength] != ' ':
		return moment{}, errMalformed
	}

	s, zone := s[dateLength+1:], ""
	if i := strings.IndexAny(s, "Zz+-"); i >= 0 {
		s, zone = s[:i], s[i:]
	}
	c, ok := parseClock(s)
	if c.second == 60 {
		return moment{}, unsupported("a leap second", "")
	}
	location := time.UTC
	if zone != "" && !strings.EqualFold(zone, "Z") {
		offset, valid := parseClock(trimSign(zone))
		ok = ok && valid && len(zone) == len("+hh:mm")
		seconds := offset.hour*3600 + offset.minute*60
		if zone[0] == '-' {
			seconds = -seconds
		}
		location = time.FixedZone("", seconds)
	}
	if !ok {
		return moment{}, errMalformed
	}
	at := time.Date(day.Year(), day.Month(), day.Day(), c.hour, c.minute, c.second, 0, location)
	return inRange(moment{at, c.fraction, true, zone != ""})
}

// parseJSONDate takes the milliseconds as UTC whatever the offset, as SAP's own clients do.
func parseJSONDate(s string) (moment, error) {
	m := jsonDate.FindStringSubmatch(s)
	if m == nil {
		return moment{}, errMalformed
	}
	milliseconds, _ := strconv.ParseInt(m[1], 10, 64) // the pattern bounds it
	at := time.UnixMilli(milliseconds).UTC()
	return inRange(moment{at.Truncate(time.Second), at.Format(".999"), true, true})
}

var errYear = unsupported("a year outside 0000 to 9999", "")

func inRange(m moment) (moment, error) {
	if year := m.at.UTC().Year(); year < 0 || year > 9999 {
		return moment{}, errYear
	}
	return m, nil
}

func (m moment) midnight() bool {
	hour, minute, second := m.at.Clock()
	return hour+minute+second == 0 && m.fraction == ""
}

// local writes the moment as its own zone's clocks show it.
func (m moment) local() string { return m.at.Format(time.RFC3339)[:localLength] + m.fraction }

func (m moment) zoned() string {
	text := m.at.Format(time.RFC3339) // the one layout that has a fast path
	return text[:localLength] + m.fraction + text[localLength:]
}

func (m moment) utc() moment {
	m.at = m.at.UTC()
	return m
}

// milliseconds returns the Unix time, and whether it is exact.
func (m moment) milliseconds() (int64, bool) {
	digits := strings.TrimPrefix(m.fraction, ".")
	part, _ := strconv.Atoi((digits + "000")[:3]) // a fraction is all digits
	return m.at.UnixMilli() + int64(part), len(digits) <= 3
}
