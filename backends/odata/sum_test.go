package odata

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/shopspring/decimal"
)

func TestAnExactSumIsThatOfDecimals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	odd := []string{`1e3`, `"2.5E-7"`, `" 7 "`, `"+1"`, `"1."`, `".5"`, `-0.000`, `"007.10"`, `9999999999999999999`, `"NaN"`, `"-"`, `""`, `"1.2.3"`, `"--1"`, `true`}
	for name, next := range map[string]func() string{
		"cents": func() string { return fmt.Sprintf(`"%d.%02d"`, random.IntN(2000)-1000, random.IntN(100)) },
		"few places": func() string {
			return fmt.Sprintf(`%.*f`, random.IntN(4), random.NormFloat64()*math.Pow10(random.IntN(18)))
		},
		"any places":         func() string { return fmt.Sprintf(`%.*f`, random.IntN(20), random.NormFloat64()*1000) },
		"past 64 bits":       func() string { return `"9999999999999999.99"` },
		"past 64 bits, down": func() string { return `-999999999999999999` },
		"odd forms":          func() string { return odd[random.IntN(len(odd))] },
	} {
		t.Run(name, func(t *testing.T) {
			var got exactSum
			var want decimal.Decimal
			for range 300 {
				value := []byte(next())
				number, finite := parseNumber(value)
				if finite {
					want = want.Add(number)
				}
				if got.add(value) != finite || !got.total().Equal(want) || got.total().Exponent() != want.Exponent() {
					t.Fatalf("after %s: got %s with exponent %d, want %s with %d", value, got.total(), got.total().Exponent(), want, want.Exponent())
				}
			}
		})
	}
}
