package command

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"text/template"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/specs"
)

const (
	demoPort          = 8765
	demoUser          = "alice"
	demoTokenLifetime = 7 * 24 * time.Hour
)

//go:embed demo.Caddyfile.tmpl
var demoCaddyfile string

func demoCommand() *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:   "demo [--port PORT]",
		Short: "Serves MCP from a built-in look-alike of S/4HANA and Ariba",
		Long: `Serves MCP from a built-in look-alike of S/4HANA and Ariba, on loopback only,
and prints its URL, a token and client settings. It needs no account, and leaves
nothing behind when it is stopped.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return runDemo(ctx, cmd.OutOrStdout(), port, cmd.Flags().Changed("port"))
		},
	}
	cmd.Flags().Uint16Var(&port, "port", demoPort, "The port to serve MCP on; by default another is taken if this one is in use")
	return cmd
}

// demoSite is where a running demo serves and keeps its files.
type demoSite struct {
	Port    int
	Systems string // the URL of the look-alike and its issuer
	dir     string
}

func (s demoSite) URL() string       { return "http://127.0.0.1:" + strconv.Itoa(s.Port) }
func (s demoSite) Storage() string   { return filepath.Join(s.dir, "storage") }
func (s demoSite) caddyfile() string { return filepath.Join(s.dir, "Caddyfile") }

func runDemo(ctx context.Context, out io.Writer, port uint16, insist bool) (err error) {
	systems, err := listenOnLoopback(0)
	if err != nil {
		return err
	}
	site := demoSite{Systems: "http://" + systems.Addr().String()}
	issuer, err := demo.NewIssuer(site.Systems)
	if err != nil {
		return errors.Join(err, systems.Close())
	}
	mux := http.NewServeMux()
	mux.Handle("/", demo.New())
	mux.Handle("/.well-known/", issuer)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(systems) }() // ends with Close
	defer func() { err = errors.Join(err, server.Close()) }()

	if site.Port, err = choosePort(port, insist); err != nil {
		return err
	}
	token, err := issuer.Token(demoUser, site.URL()+"/mcp", demoTokenLifetime)
	if err != nil {
		return err
	}
	if site.dir, err = os.MkdirTemp("", "caddy-mcp-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(site.dir)) }()
	if err := site.start(); err != nil {
		return err
	}
	site.greet(out, token)
	<-ctx.Done()
	return caddy.Stop()
}

func listenOnLoopback(port uint16) (*net.TCPListener, error) {
	return net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
}

// choosePort tries the port first because Caddy would share it with a demo that
// already runs, and each would refuse the other's token.
func choosePort(port uint16, insist bool) (int, error) {
	listener, err := listenOnLoopback(port)
	if err != nil && !insist {
		listener, err = listenOnLoopback(0)
	}
	if err != nil {
		return 0, fmt.Errorf("%w; choose another port with --port", err)
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// start writes the Caddyfile, with the specs that it names, and runs it.
func (s demoSite) start() error {
	quote := func(path string) string { return `"` + filepath.ToSlash(path) + `"` }
	var caddyfile bytes.Buffer
	err := errors.Join(
		template.Must(template.New("").Funcs(template.FuncMap{"quote": quote}).Parse(demoCaddyfile)).Execute(&caddyfile, s),
		os.WriteFile(s.caddyfile(), caddyfile.Bytes(), 0o600),
		os.CopyFS(s.dir, specs.Files),
		// Caddy keeps its instance id outside the configured storage.
		os.Setenv("XDG_DATA_HOME", s.dir),
	)
	if err != nil {
		return err
	}
	config, err := adapt(caddyfile.Bytes(), s.caddyfile())
	if err != nil {
		return err
	}
	return caddy.Load(config, true)
}

func (s demoSite) greet(w io.Writer, token string) {
	const arguments = `{"top":3,"select":["SalesOrder","SoldToParty","TotalNetAmount","TransactionCurrency"]}`
	printf(w, `
The demo is running, with made-up records. Ctrl+C stops it and forgets every change.

  URL        %[1]s
  Token      %[2]s
  Caddyfile  %[3]s

A first call, from another terminal:
  %[4]s mcp call --config %[5]s A_SalesOrder_list '%[6]s'

`, s.URL()+"/mcp", token, s.caddyfile(), shellWord(os.Args[0]), shellWord(s.caddyfile()), arguments)
	printClientSettings(w, s.URL()+"/mcp", token)
	printf(w, `
Then ask your assistant:
  Which open sales orders of O'Neill Water Systems are blocked, and what is their total?
  What is waiting for my approval?

`)
}

var plainWord = regexp.MustCompile(`^[\w./\\:~-]+$`)

// shellWord quotes a path that a shell would take apart.
func shellWord(path string) string {
	if plainWord.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
