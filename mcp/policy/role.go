// Package policy decides what callers may do. It turns declared roles into
// [Rights], which the engine checks and which backends enforce.
package policy

import "slices"

// A Role grants access to callers whose token meets its conditions. Once any
// role is declared, whatever no role grants is denied.
type Role struct {
	Name string `json:"name"`
	// Auth names the auth block whose callers can have this role. It is
	// required when there are several.
	Auth string `json:"auth,omitempty"`
	// When lists conditions that must all hold.
	When  []Condition `json:"when,omitempty"`
	Read  []Grant     `json:"read,omitempty"`
	Write []Grant     `json:"write,omitempty"`
	Hide  []Hide      `json:"hide,omitempty"`
	Rows  []Rows      `json:"rows,omitempty"`
}

// A Condition holds if the claim has any of the values.
type Condition struct {
	Claim  string   `json:"claim"`
	Values []string `json:"values"`
}

// A Grant names targets of one backend: entity sets, functions or operationIds.
type Grant struct {
	Backend string `json:"backend"`
	// Targets is a glob.
	Targets string `json:"targets"`
	// Verbs narrows a write to "create", "update" or "delete". Default: every write.
	Verbs []string `json:"verbs,omitempty"`
}

// Hide names fields that the role's callers must not learn.
type Hide struct {
	Backend string `json:"backend"`
	// Targets is a glob.
	Targets string   `json:"targets"`
	Fields  []string `json:"fields"`
}

// Rows limits the role's access to the rows of a set that match a filter.
type Rows struct {
	Backend string `json:"backend"`
	Set     string `json:"set"`
	Filter  string `json:"filter"`
}

// Applies reports whether a caller has the role. auth names the block that
// accepted the caller's token, and claim returns a claim's values.
func (r *Role) Applies(auth string, claim func(name string) []string) bool {
	if r.Auth != "" && r.Auth != auth {
		return false
	}
	for _, c := range r.When {
		if !slices.ContainsFunc(claim(c.Claim), func(v string) bool { return slices.Contains(c.Values, v) }) {
			return false
		}
	}
	return true
}
