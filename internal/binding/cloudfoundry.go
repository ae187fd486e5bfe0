package binding

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

// defaultEnvFile stands in for Cloud Foundry's environment on a developer's
// machine. It is looked for in the working directory.
const defaultEnvFile = "default-env.json"

// OnCloudFoundry reports whether the process runs as a Cloud Foundry app.
func OnCloudFoundry() bool { return os.Getenv("VCAP_APPLICATION") != "" }

// Route returns the HTTPS URL of the Cloud Foundry app's first route, or "".
func Route() string {
	var app struct {
		ApplicationURIs []string `json:"application_uris"`
		URIs            []string `json:"uris"`
	}
	if json.Unmarshal([]byte(os.Getenv("VCAP_APPLICATION")), &app) != nil {
		return ""
	}
	if routes := append(app.ApplicationURIs, app.URIs...); len(routes) > 0 {
		return "https://" + routes[0]
	}
	return ""
}

func cloudFoundry() ([]*Binding, error) {
	if path := os.Getenv("VCAP_SERVICES_FILE_PATH"); path != "" {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("VCAP_SERVICES_FILE_PATH: %w", err)
		}
		return parseServices(path, text)
	}
	return parseServices("VCAP_SERVICES", []byte(os.Getenv("VCAP_SERVICES")))
}

// DefaultEnv returns the variables in default-env.json, if there is such a file.
// A value that is not a string is given as its JSON.
func DefaultEnv() (map[string]string, error) {
	text, err := textfile.Read(defaultEnvFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var env map[string]json.RawMessage
	if json.Unmarshal(text, &env) != nil {
		return nil, fmt.Errorf("%s is not a JSON object", defaultEnvFile)
	}
	variables := map[string]string{}
	for name, raw := range env {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		variables[name] = value
	}
	return variables, nil
}

func defaultEnv() ([]*Binding, error) {
	env, err := DefaultEnv()
	if err != nil {
		return nil, err
	}
	return parseServices("VCAP_SERVICES in "+defaultEnvFile, []byte(env["VCAP_SERVICES"]))
}

func parseServices(source string, text []byte) ([]*Binding, error) {
	if len(text) == 0 {
		return nil, nil
	}
	var services map[string][]struct {
		Name, Label, Plan string
		Tags              []string
		Credentials       map[string]json.RawMessage
	}
	if json.Unmarshal(text, &services) != nil {
		return nil, fmt.Errorf(`%s is malformed: expected {"SERVICE":[{"name":…,"credentials":{…}}]}`, source)
	}
	var all []*Binding
	for _, service := range slices.Sorted(maps.Keys(services)) {
		for _, instance := range services[service] {
			all = append(all, &Binding{
				Service: cmp.Or(instance.Label, service), Name: instance.Name, Plan: instance.Plan,
				tags: instance.Tags, credentials: instance.Credentials,
			})
		}
	}
	return all, nil
}
