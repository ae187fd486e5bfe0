package binding

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

// olderRoots hold bindings as SERVICE/INSTANCE/KEY.
var olderRoots = []string{"/etc/secrets/sapbtp", "/etc/secrets/sapcp"}

// mounted reads the bindings that Kubernetes mounts, a folder for each.
func mounted() ([]*Binding, error) {
	if root := os.Getenv("SERVICE_BINDING_ROOT"); root != "" {
		return readRoot(root, "")
	}
	var all []*Binding
	for _, root := range olderRoots {
		services, err := list(root, true)
		if err != nil {
			return nil, err
		}
		for _, service := range services {
			found, err := readRoot(filepath.Join(root, service), service)
			if err != nil {
				return nil, err
			}
			all = append(all, found...)
		}
	}
	return all, nil
}

func readRoot(root, service string) ([]*Binding, error) {
	names, err := list(root, true)
	if err != nil {
		return nil, err
	}
	all := make([]*Binding, len(names))
	for i, name := range names {
		dir := filepath.Join(root, name)
		b := &Binding{}
		if b.credentials, err = readProperties(dir); err != nil {
			return nil, fmt.Errorf("the binding in %s: %w", dir, err)
		}
		b.Service, b.Name, b.Plan, b.tags = cmp.Or(b.Get("type", "label"), service), name, b.Get("plan"), b.List("tags")
		all[i] = b
	}
	return all, nil
}

// A property is a file that .metadata describes.
type property struct {
	Name, SourceName, Format string
	// Container marks a file that holds all credentials as one object.
	Container bool
}

func readProperties(dir string) (map[string]json.RawMessage, error) {
	properties, err := describe(dir)
	if err != nil {
		return nil, err
	}
	values := map[string]json.RawMessage{}
	for _, p := range properties {
		file := filepath.Base(cmp.Or(p.SourceName, p.Name))
		text, err := textfile.Read(filepath.Join(dir, file))
		if errors.Is(err, fs.ErrNotExist) {
			continue // Require names it, if it matters
		} else if err != nil {
			return nil, err
		}
		text = bytes.TrimSpace(text)
		var members map[string]json.RawMessage
		switch {
		case p.Container && json.Unmarshal(text, &members) == nil:
			maps.Copy(values, members)
		case p.Format != "json":
			values[p.Name], _ = json.Marshal(string(text)) // a string always encodes
		case p.Container || !json.Valid(text):
			return nil, fmt.Errorf("%s is not the JSON that .metadata announces", file)
		default:
			values[p.Name] = text
		}
	}
	return values, nil
}

// describe lists a binding's files. Without .metadata each is text, except
// that a file which stands alone, or is named "credentials", may hold them all.
func describe(dir string) ([]property, error) {
	text, err := textfile.Read(filepath.Join(dir, ".metadata"))
	if errors.Is(err, fs.ErrNotExist) {
		files, err := list(dir, false)
		properties := make([]property, len(files))
		for i, file := range files {
			properties[i] = property{Name: file, Container: len(files) == 1 || file == "credentials"}
		}
		return properties, err
	} else if err != nil {
		return nil, err
	}
	var metadata struct{ MetaDataProperties, CredentialProperties []property }
	if json.Unmarshal(text, &metadata) != nil {
		return nil, errors.New(".metadata is malformed")
	}
	// The metadata comes last, so that a credential named "type" cannot hide the service.
	return append(metadata.CredentialProperties, metadata.MetaDataProperties...), nil
}

// list returns the folders or the files in dir. It follows links and skips dot
// files, which is how Kubernetes swaps a secret's contents.
func list(dir string, folders bool) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(dir, entry.Name()))
		if err == nil && info.IsDir() == folders && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}
