// Package sample draws the same made-up business data on every run.
package sample

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/shopspring/decimal"
)

// Source is a seeded source of sample values.
type Source struct{ *rand.Rand }

// New returns the source with the given seed.
func New(seed uint64) Source { return Source{rand.New(rand.NewPCG(seed, seed))} }

// Pick returns one of items.
func Pick[T any](s Source, items ...T) T { return items[s.IntN(len(items))] }

// Chance reports true in about percent of 100 calls.
func (s Source) Chance(percent int) bool { return s.IntN(100) < percent }

// Between returns a number from low to high.
func (s Source) Between(low, high int) int { return low + s.IntN(high-low+1) }

// Vary moves a price by up to percent either way.
func (s Source) Vary(price decimal.Decimal, percent int) decimal.Decimal {
	return price.Mul(decimal.New(int64(100+s.Between(-percent, percent)), -2)).Round(2)
}

// Digits returns n decimal digits.
func (s Source) Digits(n int) string {
	digits := make([]byte, n)
	for i := range digits {
		digits[i] = '0' + byte(s.IntN(10))
	}
	return string(digits)
}

// GUID returns a version 4 UUID.
func (s Source) GUID() string {
	return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", s.Uint32(), s.IntN(1<<16), s.IntN(1<<12), s.IntN(1<<12), s.Uint64N(1<<48))
}

// OfficeHours returns a moment during the working hours of day.
func (s Source) OfficeHours(day time.Time) time.Time {
	return day.Add(time.Duration(s.Between(7*3600, 17*3600)) * time.Second)
}

// Day spreads n records over the working days of 2026 and returns the day of record i.
func Day(i, n int) time.Time {
	return WorkingDay(time.Date(2026, time.January, 2+i*355/n, 0, 0, 0, 0, time.UTC))
}

// WorkingDay returns day, or the Monday after it if it falls on a weekend.
func WorkingDay(day time.Time) time.Time {
	for day.Weekday() == time.Saturday || day.Weekday() == time.Sunday {
		day = day.AddDate(0, 0, 1)
	}
	return day
}
