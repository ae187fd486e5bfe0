package destination

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
)

// users gives callers their names in the backend, from a claim or a file.
type users struct {
	claim string
	file  *secret.Derived[map[userKey]string]
}

// A userKey is a subject within an auth block. auth is empty in a flat file.
type userKey struct{ auth, subject string }

func newUsers(c *Config, host *mcp.Host) (*users, error) {
	switch {
	case c.UserMap != "" && c.UserClaim != "":
		return nil, errors.New("give either user_map or user_claim")
	case c.UserClaim != "":
		return &users{claim: c.UserClaim}, nil
	case c.UserMap == "":
		return nil, nil
	}
	raw, err := secret.File(c.UserMap)
	if err != nil {
		return nil, fmt.Errorf("user_map: %w", err)
	}
	file, err := secret.Derive(func(texts []string) (map[userKey]string, error) {
		names, err := parseUserMap([]byte(texts[0]), host.Auths)
		if err != nil {
			return nil, fmt.Errorf("user_map %s: %w", c.UserMap, err)
		}
		return names, nil
	}, raw)
	return &users{file: file}, err
}

// parseUserMap reads "SUBJECT: USER" lines, which stand under the names of the
// auth blocks if there are several: two issuers may use the same subject.
func parseUserMap(raw []byte, auths []string) (map[userKey]string, error) {
	text, err := textfile.Decode(raw)
	if err != nil {
		return nil, err
	}
	var file yaml.Node
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	names := map[userKey]string{}
	var read func(auth string, node *yaml.Node) error
	read = func(auth string, node *yaml.Node) error {
		if node.Kind != yaml.MappingNode {
			return fmt.Errorf("line %d: expected lines of the form SUBJECT: USER", node.Line)
		}
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := userKey{auth, pair[0].Value}, pair[1]
			switch nested := auth == "" && value.Kind == yaml.MappingNode; {
			case nested && len(auths) > 0 && !slices.Contains(auths, key.subject):
				return fmt.Errorf("line %d: no auth block is named %s. Valid: %s", pair[0].Line, key.subject, strings.Join(auths, ", "))
			case nested:
				if err := read(key.subject, value); err != nil {
					return err
				}
			case value.Kind != yaml.ScalarNode || value.Tag == "!!null" || value.Value == "" || key.subject == "":
				return fmt.Errorf("line %d: expected SUBJECT: USER", pair[0].Line)
			case auth == "" && len(auths) > 1:
				return fmt.Errorf("line %d: with several auth blocks, put each user under the name of one: %s", pair[0].Line, strings.Join(auths, ", "))
			case names[key] != "":
				return fmt.Errorf("line %d: this subject is mapped twice", pair[0].Line)
			default:
				names[key] = value.Value
			}
		}
		return nil
	}
	for _, document := range file.Content {
		err = read("", document)
	}
	return names, err
}

func (u *users) name(caller *mcp.Caller) (string, error) {
	if err := requirePerson(caller); err != nil {
		return "", err
	}
	if u.claim != "" {
		return claim(caller, u.claim)
	}
	names := u.file.Get()
	for _, auth := range [...]string{caller.Auth, ""} {
		if name := names[userKey{auth, caller.Subject}]; name != "" {
			return name, nil
		}
	}
	return "", forbid("the caller is not in user_map", "You have no user in this backend. Ask an administrator to add you to the gateway's user map.")
}

// UserName returns the caller's {user.name}, if there is one.
func (d *Destination) UserName(caller *mcp.Caller) (string, bool) {
	if d.users == nil {
		return "", false
	}
	name, err := d.users.name(caller)
	return name, err == nil
}

// NamesUsers reports whether user_map or user_claim is set.
func (d *Destination) NamesUsers() bool { return d.users != nil }

func requirePerson(caller *mcp.Caller) error {
	if caller == nil || caller.Anonymous() || caller.App {
		return forbid("no person stands behind the call", "This backend is used in a person's name. Sign in as a user; an application's token or none will not do.")
	}
	return nil
}

// claim returns a claim that has exactly one value.
func claim(caller *mcp.Caller, name string) (string, error) {
	if caller != nil {
		if values := caller.Claim(name); len(values) == 1 && !strings.ContainsFunc(values[0], unicode.IsControl) {
			return values[0], nil
		}
	}
	return "", forbid("the token has no single "+name, "This backend needs the claim "+name+" in your token, with exactly one value. Ask an administrator.")
}

func forbid(reason, message string) error {
	return mcp.Errorf(mcp.Forbidden, "%s", message).Because(errors.New(reason))
}
