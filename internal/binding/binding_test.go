package binding

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	credentials = `{"clientid":"sb-app!t1","clientsecret":"hush=","url":"https://uaa.test/","domains":["a.test"],"port":20003}`
	services    = `{"xsuaa":[{"name":"mine","label":"xsuaa","credentials":` + credentials + `}],"auditlog":[{"name":"log","tags":["xsuaa"]}]}`
)

// arrange runs the test in a folder with only these variables and files.
func arrange(t *testing.T, env, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	roots := olderRoots
	olderRoots = []string{"sapcp"}
	t.Cleanup(func() { olderRoots = roots })
	for _, name := range []string{"VCAP_SERVICES", "VCAP_SERVICES_FILE_PATH", "VCAP_APPLICATION", "SERVICE_BINDING_ROOT"} {
		t.Setenv(name, env[name])
	}
	for path, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

type strs = map[string]string

func TestEverySourceGivesTheSameBinding(t *testing.T) {
	kyma := strs{"SERVICE_BINDING_ROOT": "b"}
	for name, tt := range map[string]struct{ env, files strs }{
		"VCAP_SERVICES":    {strs{"VCAP_SERVICES": services}, strs{defaultEnvFile: "ignored"}},
		"its file wins":    {strs{"VCAP_SERVICES": "{}", "VCAP_SERVICES_FILE_PATH": "v.json"}, strs{"v.json": services}},
		"user-provided":    {strs{"VCAP_SERVICES": `{"user-provided":[{"name":"mine","tags":["xsuaa"],"credentials":` + credentials + `}]}`}, nil},
		"default-env.json": {nil, strs{defaultEnvFile: "\ufeff{\"VCAP_SERVICES\":" + services + "}\r\n"}},
		"the same, quoted": {nil, strs{defaultEnvFile: fmt.Sprintf(`{"VCAP_SERVICES":%q}`, services)}},
		"a file for each key": {kyma, strs{
			"b/mine/type": "xsuaa\n", "b/mine/clientid": "sb-app!t1", "b/mine/clientsecret": "hush=", "b/mine/url": "https://uaa.test",
			"b/mine/domains": `["a.test"]`, "b/mine/port": "20003", "b/mine/..data/type": "hidden",
		}},
		"secretKey": {kyma, strs{
			"b/mine/type": "xsuaa", "b/mine/all": credentials,
			"b/mine/.metadata": `{"metaDataProperties":[{"name":"type","format":"text"}],"credentialProperties":[{"name":"all","format":"json","container":true}]}`,
		}},
		"secretRootKey": {kyma, strs{"b/mine/binding": `{"type":"xsuaa",` + credentials[1:]}},
		"older mount":   {nil, strs{"sapcp/xsuaa/mine/credentials": credentials}},
	} {
		t.Run(name, func(t *testing.T) {
			arrange(t, tt.env, tt.files)
			b, err := Find("xsuaa", "")
			if err != nil {
				t.Fatal(err)
			}
			client, err := b.Client()
			got := fmt.Sprintln(b.Name, b.Get("absent", "port"), b.List("domains"), client, err)
			if want := "mine 20003 [a.test] {sb-app!t1 hush= <nil> https://uaa.test/oauth/token} <nil>\n"; got != want {
				t.Errorf("got %s want %s", got, want)
			}
			if _, err := Find("identity", ""); name != "VCAP_SERVICES" && !errors.Is(err, ErrNotBound) {
				t.Errorf("another service: %v", err)
			}
		})
	}
}

// None of these may pass for "not bound", which can switch authentication off.
func TestMistakes(t *testing.T) {
	const two = `{"xsuaa":[{"name":"a"},{"name":"b"}]}`
	for _, tt := range []struct {
		env, files strs
		name, want string
	}{
		{strs{"VCAP_SERVICES": two}, nil, "", "name one of: a, b"},
		{strs{"VCAP_SERVICES": two}, nil, "c", "Bound: a, b"},
		{strs{"VCAP_SERVICES": `{"xsuaa":"hush"}`}, nil, "", "VCAP_SERVICES is malformed"},
		{strs{"VCAP_SERVICES_FILE_PATH": "missing"}, nil, "", "VCAP_SERVICES_FILE_PATH"},
		{nil, strs{defaultEnvFile: "hush"}, "", "not a JSON object"},
		{strs{"SERVICE_BINDING_ROOT": "b"}, strs{"b/a/.metadata": `{"credentialProperties":[{"name":"k","format":"json"}]}`, "b/a/k": "hush"}, "", "not the JSON"},
	} {
		arrange(t, tt.env, tt.files)
		_, err := Find("xsuaa", tt.name)
		if err == nil || errors.Is(err, ErrNotBound) || !strings.Contains(err.Error(), tt.want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("got %v, want %q", err, tt.want)
		}
	}
}

func TestRoute(t *testing.T) {
	arrange(t, strs{"VCAP_APPLICATION": `{"application_uris":["a.test","b.test"]}`}, nil)
	if !OnCloudFoundry() || Route() != "https://a.test" {
		t.Errorf("got %q", Route())
	}
}

func FuzzParseServices(f *testing.F) {
	f.Add([]byte(services))
	f.Fuzz(func(t *testing.T, text []byte) {
		all, _ := parseServices("fuzz", text)
		for _, b := range all {
			if client, err := b.Client(); err == nil && (client.ID == "" || client.Secret == "" && client.Certificate == nil) {
				t.Errorf("an incomplete client: %+v", client)
			}
		}
	})
}
