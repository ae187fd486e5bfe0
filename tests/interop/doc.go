// Package interop tests the built binary against counterparts that others
// wrote. The tests have the build tag interop; `make interop` installs the
// counterparts and runs them. A missing counterpart is a failure.
package interop
