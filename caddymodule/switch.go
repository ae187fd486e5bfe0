package caddymodule

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2"
)

// A Switch is true, false, 1 or 0 in any case, or a placeholder for one of
// them. Empty is off. In JSON it may be a boolean.
type Switch string

// UnmarshalJSON accepts a boolean or a string.
func (s *Switch) UnmarshalJSON(data []byte) error {
	if word := string(data); word == "true" || word == "false" {
		*s = Switch(word)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// on refuses every other word, so that a typing error never switches a guard off.
func (s Switch) on() (bool, error) {
	switch word := strings.ToLower(strings.TrimSpace(expand(string(s)))); word {
	case "true", "1":
		return true, nil
	case "false", "0", "":
		return false, nil
	}
	return false, fmt.Errorf("%s must be true, false, 1 or 0", s)
}

// expand replaces the placeholders in a setting that may be empty.
func expand(setting string) string { return caddy.NewReplacer().ReplaceKnown(setting, "") }
