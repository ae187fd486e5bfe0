package odata

import (
	"bytes"

	"github.com/shopspring/decimal"
)

// maxDigits bounds the work that one number of a backend can cause.
const maxDigits = 400

// An exactSum adds JSON numbers, quoted or not. Amounts mostly have few digits,
// and those it adds as integers, which allocates nothing.
type exactSum struct {
	large decimal.Decimal
	// units of 10^-places are still to be added to large.
	units  int64
	places int32
}

// add reports whether value is a finite number.
func (s *exactSum) add(value []byte) bool {
	units, places, small := parseUnits(plain(value))
	if !small {
		number, ok := parseNumber(value)
		if ok {
			s.large = s.large.Add(number)
		}
		return ok
	}
	for ; places < s.places && max(units, -units) < 1e17; places++ { // V4 leaves out final zeros
		units *= 10
	}
	const safe = 1 << 62 // and a small number is far below the rest
	if places != s.places || s.units > safe || s.units < -safe {
		*s = exactSum{large: s.total(), places: places}
	}
	s.units += units
	return true
}

func (s *exactSum) total() decimal.Decimal { return s.large.Add(decimal.New(s.units, -s.places)) }

// parseUnits reads a plain number of up to 18 digits.
func parseUnits(text []byte) (units int64, places int32, ok bool) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if len(whole) == 0 || len(whole)+len(fraction) > 18 {
		return 0, 0, false
	}
	for _, digits := range [...][]byte{whole, fraction} {
		for _, c := range digits {
			if c-'0' > 9 {
				return 0, 0, false
			}
			units = units*10 + int64(c-'0')
		}
	}
	if negative {
		units = -units
	}
	return units, int32(len(fraction)), true
}

func parseNumber(value []byte) (decimal.Decimal, bool) {
	if len(value) > maxDigits {
		return decimal.Decimal{}, false
	}
	number, err := decimal.NewFromString(string(bytes.TrimSpace(plain(value))))
	return number, err == nil && number.Exponent() >= -maxDigits && number.Exponent() <= maxDigits
}
