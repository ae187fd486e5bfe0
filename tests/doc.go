// Package tests drives the built binary as its users do.
package tests
