//go:build interop && linux

package interop

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/corpus"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/idptest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/jwt/jwttest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/testkit"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// No container engine, cluster or systemd runs these tests. They take the files,
// variables and command lines that deploy/ names, and run those as a user
// without rights, in a root folder that holds nothing else.

func shipped(t *testing.T, path string) string {
	t.Helper()
	return testkit.ReadFile(t, corpus.Root(t), path)
}

// settings returns what follows each of the lines that start with key.
func settings(text, key string) (values []string) {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(line), key); ok {
			values = append(values, value)
		}
	}
	return values
}

// objects returns the documents of a YAML file as a JSON array.
func objects(t *testing.T, path string) gjson.Result {
	var all []any
	for decoder := yaml.NewDecoder(strings.NewReader(shipped(t, path))); ; {
		var document any
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			encoded, err := json.Marshal(all)
			testkit.NoError(t, err)
			return gjson.ParseBytes(encoded)
		} else if testkit.NoError(t, err); document != nil {
			all = append(all, document)
		}
	}
}

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}

// A box is a root folder, and the user and environment of what runs in it.
type box struct {
	t      *testing.T
	root   string
	user   int
	env    []string
	issuer *jwttest.Issuer
	port   int
}

// newBox returns one whose variables lead to mocks.
func newBox(t *testing.T) *box {
	if os.Geteuid() != 0 {
		corpus.Lack(t, "root, to change the user and the root folder")
	}
	sap := httptest.NewServer(demo.New())
	t.Cleanup(sap.Close)
	b := &box{t: t, root: t.TempDir(), user: 61234, issuer: jwttest.New(t), port: harness.FreePort(t)}
	testkit.NoError(t, os.Chmod(b.root, 0o755))
	b.env = []string{
		"SAP_URL=" + sap.URL + demo.SalesPath + "?sap-client=" + demo.Client, "SAP_USER=" + demo.User, "MCP_HOST=mcp.example.com",
		"OIDC_ISSUER=" + b.issuer.URL, "OIDC_AUDIENCE=" + jwttest.Audience, fmt.Sprint("PORT=", b.port),
	}
	return b
}

// put adds a file that the user cannot change. A Caddyfile is bound to loopback.
func (b *box) put(path, content string) {
	if strings.HasSuffix(path, "Caddyfile") {
		content = strings.Replace(content, "\n{\n", fmt.Sprintf("\n{\ndefault_bind 127.0.0.1\nlocal_certs\nskip_install_trust\nhttp_port %d\n", harness.FreePort(b.t)), 1)
	}
	path = filepath.Join(b.root, path)
	testkit.NoError(b.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)))
}

func (b *box) install(path string) { b.put(path, testkit.ReadFile(b.t, "", harness.Binary(b.t))) }

// own adds a folder that the user may write to.
func (b *box) own(path string) {
	path = filepath.Join(b.root, path)
	testkit.NoError(b.t, errors.Join(os.MkdirAll(path, 0o755), os.Chown(path, b.user, b.user)))
}

func (b *box) command(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: args[0], Args: args, Dir: "/", Env: b.env, SysProcAttr: &syscall.SysProcAttr{
		Chroot: b.root, Credential: &syscall.Credential{Uid: uint32(b.user), Gid: uint32(b.user)},
	}}
}

func (b *box) client() *harness.Client {
	return harness.NewClient(b.t, fmt.Sprintf("http://127.0.0.1:%d/mcp", b.port), http.DefaultClient).As(b.issuer.Token(nil))
}

// stop sends what each platform sends, and wants a clean end.
func stop(t *testing.T, p *harness.Process) {
	t.Helper()
	if p.Signal(syscall.SIGTERM); !strings.Contains(p.Log(), `"exit_code":0`) || strings.Contains(p.Log(), "permission denied") {
		t.Error("it did not run and end cleanly")
	}
}

// image lays out the last stage of the Dockerfile, and returns its entry point.
func (b *box) image() []string {
	_, stage, _ := strings.Cut(shipped(b.t, "deploy/Dockerfile"), "FROM scratch")
	_, err := fmt.Sscanf(settings(stage, "USER ")[0], "%d", &b.user)
	testkit.NoError(b.t, err)
	b.env = append(strings.Fields(strings.Join(settings(stage, "ENV "), " ")), b.env...)
	for _, line := range settings(stage, "COPY --from=build ") {
		switch words := strings.Fields(line); words[0] {
		case "/src/bin/caddy":
			b.install(words[1])
		case "/src/caddyfiles":
			files, err := os.ReadDir(filepath.Join(corpus.Root(b.t), "caddyfiles"))
			testkit.NoError(b.t, err)
			for _, file := range files {
				b.put(filepath.Join(words[1], file.Name()), shipped(b.t, "caddyfiles/"+file.Name()))
			}
		case fmt.Sprintf("--chown=%d:%[1]d", b.user):
			b.own(words[2])
		case "/etc/ssl/certs/ca-certificates.crt": // the mocks have no TLS
		default:
			b.t.Fatalf("this test does not know %s", line)
		}
	}
	return texts(gjson.Parse(settings(stage, "ENTRYPOINT ")[0]))
}

func TestDeployTheImage(t *testing.T) {
	b := newBox(t)
	entry := b.image()
	b.put("/run/secrets/sap-password", demo.Password)
	b.put("/etc/caddy/Caddyfile", "import public.Caddyfile")
	b.env = append(b.env, fmt.Sprint("MCP_HOST=localhost:", b.port), fmt.Sprint("CADDY_ADMIN=127.0.0.1:", harness.FreePort(t)))
	usual := texts(gjson.Parse(settings(shipped(t, "deploy/Dockerfile"), "CMD ")[0]))
	gateway := harness.Spawn(t, b.command(slices.Concat(entry, usual)...))
	gateway.AwaitLog("certificate obtained successfully")
	stop(t, gateway)

	demo := harness.Spawn(t, b.command(append(entry, "mcp", "demo", "--port", "0")...))
	harness.DemoClient(t, demo).OK("A_SalesOrder_list", `{}`)
}

func TestDeployManifestsDecodeStrictly(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(corpus.Root(t), "deploy/kubernetes/*"))
	testkit.NoError(t, err)
	misspelt := harness.WriteFile(t, t.TempDir(), "m.yaml", strings.Replace(shipped(t, "deploy/kubernetes/sidecar.yaml"), "livenessProbe", "livenesProbe", 1))
	out, _ := exec.Command("go", slices.Concat([]string{"run", "-C", "manifests", "."}, files, []string{misspelt})...).CombinedOutput()
	if !strings.Contains(string(out), misspelt+": strict decoding error") { // it stops at the first fault
		t.Errorf("got %s", out)
	}
}

func TestDeployThePods(t *testing.T) {
	for _, name := range []string{"sidecar", "replicas"} {
		t.Run(name, func(t *testing.T) {
			b, path := newBox(t), "deploy/kubernetes/"+name+".yaml"
			manifest := objects(t, path)
			container := manifest.Get(`#(kind=="Deployment").spec.template.spec.containers.#(name=="mcp")`)
			var env []string
			for key, value := range objects(t, "deploy/kubernetes/settings.yaml").Get("0.data").ForEach {
				env = append(env, key.Str+"="+value.Str)
			}
			// The probes go to the container's only port, which a variable moves to a free one.
			variable := map[string]string{"sidecar": "PROBE_PORT", "replicas": "PORT"}[name]
			if want := fmt.Sprintf("{$%s:%s}", variable, container.Get("ports.0.containerPort")); !strings.Contains(shipped(t, "caddyfiles/"+name+".Caddyfile"), want) {
				t.Errorf("the Caddyfile does not listen on %s", want)
			}
			probePort := map[string]int{"sidecar": harness.FreePort(t), "replicas": b.port}[name]
			b.env = slices.Concat(env, b.env, []string{fmt.Sprint(variable, "=", probePort)})
			entry := b.image()

			secrets := map[string]string{"sap-password": demo.Password, "mcp-secret": strings.Repeat("s", 32)}
			if store := manifest.Get(`#(kind=="StatefulSet").spec.template.spec.containers.0.args`); store.Exists() {
				port := harness.FreePort(t)
				startValkey(t, port, t.TempDir(), texts(gjson.Parse(strings.ReplaceAll(store.Raw, "$(PASSWORD)", "password")))...)
				secrets["redis-url"] = fmt.Sprint("redis://:password@127.0.0.1:", port)
			}
			for _, key := range regexp.MustCompile(`--from-\w+=([\w-]+)`).FindAllStringSubmatch(shipped(t, path), -1) {
				b.put(container.Get(`volumeMounts.#(name=="secrets").mountPath`).Str+"/"+key[1], secrets[key[1]])
			}

			args := texts(container.Get("args"))
			gateway := harness.Spawn(t, b.command(slices.Concat(entry, args)...))
			gateway.AwaitLog("serving initial configuration")
			c := b.client()
			c.OK("A_SalesOrder_list", `{}`)
			for _, probe := range texts(container.Get("[livenessProbe.httpGet.path,readinessProbe.httpGet.path]")) {
				if got := c.As("").Get(fmt.Sprintf("http://127.0.0.1:%d%s", probePort, probe), "Host", "10.0.0.7"); got.Status != http.StatusOK {
					t.Errorf("%s: %+v", probe, got)
				}
			}
			if out, err := b.command(slices.Concat(entry, []string{"mcp", "doctor"}, args[1:])...).CombinedOutput(); err != nil {
				t.Errorf("the doctor: %v\n%s", err, out)
			}
			stop(t, gateway)
		})
	}
}

func TestDeployTheSystemdUnit(t *testing.T) {
	b, text := newBox(t), shipped(t, "deploy/systemd/caddy-sap-mcp.service")
	const credentials = "/run/credentials/caddy-sap-mcp.service"
	unit := strings.NewReplacer("%d", credentials, "%S", "/var/lib", "%L", "/var/log").Replace(text)
	start := strings.Fields(settings(unit, "ExecStart=")[0])

	// It reports a misspelt key only by printing it.
	file := harness.WriteFile(t, t.TempDir(), "caddy-sap-mcp.service", strings.ReplaceAll(text, start[0], harness.Binary(t)))
	if out, err := exec.Command("systemd-analyze", "verify", file).CombinedOutput(); err != nil || strings.Contains(string(out), "caddy-sap-mcp") {
		t.Errorf("systemd-analyze: %v\n%s", err, out)
	}

	b.install(start[0])
	config := start[slices.Index(start, "--config")+1]
	b.put(config, shipped(t, "caddyfiles/public.Caddyfile"))
	b.put(filepath.Dir(config)+"/gateway.caddy", shipped(t, "caddyfiles/gateway.caddy"))
	credential, _, _ := strings.Cut(settings(unit, "LoadCredential=")[0], ":")
	b.put(credentials+"/"+credential, demo.Password)
	b.own("/var/lib/" + settings(unit, "StateDirectory=")[0])
	b.own("/var/log/" + settings(unit, "LogsDirectory=")[0])
	manager, err := net.ListenPacket("unixgram", filepath.Join(b.root, "notify"))
	testkit.NoError(t, err)
	defer func() { testkit.NoError(t, manager.Close()) }()
	testkit.NoError(t, errors.Join(os.Chown(filepath.Join(b.root, "notify"), b.user, b.user), manager.SetDeadline(time.Now().Add(time.Minute))))
	b.env = slices.Concat(b.env, strings.Fields(settings(unit, "Environment=")[0]), []string{
		"NOTIFY_SOCKET=/notify", fmt.Sprint("MCP_HOST=localhost:", b.port), fmt.Sprint("CADDY_ADMIN=127.0.0.1:", harness.FreePort(t)),
	})

	gateway := harness.Spawn(t, b.command(start...))
	for message, n := make([]byte, 100), 0; string(message[:n]) != "READY=1"; {
		n, _, err = manager.ReadFrom(message)
		testkit.NoError(t, err)
	}
	gateway.AwaitLog("certificate obtained successfully")
	if out, err := b.command(strings.Fields(settings(unit, "ExecReload=")[0])...).CombinedOutput(); err != nil {
		t.Errorf("the reload: %v\n%s", err, out)
	}
	trusting := harness.Trusting(t, filepath.Join(b.root, "var/lib/caddy-sap-mcp/caddy/pki/authorities/local/root.crt"))
	harness.NewClient(t, fmt.Sprintf("https://localhost:%d/mcp", b.port), trusting).As(b.issuer.Token(nil)).OK("A_SalesOrder_list", `{}`)
	stop(t, gateway)
}

// The folder is made as deploy/cloudfoundry/README.md says. XSUAA is not bound, so it is let run open.
func TestDeployTheCommandOfTheMTA(t *testing.T) {
	module, dir, port := objects(t, "deploy/cloudfoundry/mta.yaml").Get("0.modules.0.parameters"), t.TempDir(), harness.FreePort(t)
	harness.WriteFile(t, dir, "caddy", testkit.ReadFile(t, "", harness.Binary(t))) // an archive may lose its mode
	harness.WriteFile(t, dir, "Caddyfile", shipped(t, "caddyfiles/odata-mcp-proxy.Caddyfile"))
	harness.WriteFile(t, dir, "xs-security.json", shipped(t, "deploy/cloudfoundry/xs-security.json"))
	unused := fmt.Sprint("http://127.0.0.1:", harness.FreePort(t))
	cmd := exec.Command("sh", "-c", module.Get("command").Str)
	cmd.Dir, cmd.Env = dir, []string{
		"HOME=" + dir, fmt.Sprint("PORT=", port), `VCAP_APPLICATION={"application_uris":["mcp.cfapps.example.com"]}`, "ALLOW_UNAUTHENTICATED_HTTP=true",
		"VCAP_SERVICES=" + idptest.Services("destination", map[string]any{"uri": unused, "url": unused, "clientid": "sb", "clientsecret": "s"}),
	}
	gateway := harness.Spawn(t, cmd)
	gateway.AwaitLog("serving initial configuration")
	c := harness.NewClient(t, fmt.Sprintf("http://127.0.0.1:%d/mcp", port), http.DefaultClient)
	if got := c.Get(fmt.Sprintf("http://127.0.0.1:%d%s", port, module.Get("health-check-http-endpoint").Str)); got.Status != http.StatusOK || len(c.ToolNames()) == 0 {
		t.Errorf("the health check gets %+v", got)
	}
	stop(t, gateway)
}
