package jsonx

import "unsafe"

// Bytes returns the bytes of text without copying them. They must not be changed.
func Bytes(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

// Freeze returns b as a string without copying it. b must never change again,
// so it cannot be a pooled buffer.
func Freeze(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
