// Build runs xcaddy as xcaddy.json says, which xcaddy itself never reads.
//
//	go run ./internal/cmd/build OUTPUT [OS ARCH]
//
// The environment variable VERSION sets the version that the gateway reports.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"github.com/caddyserver/xcaddy"
)

func main() {
	if len(os.Args) != 2 && len(os.Args) != 4 {
		log.Fatal("usage: build OUTPUT [OS ARCH]")
	}
	args := append(os.Args, runtime.GOOS, runtime.GOARCH)
	if err := build(args[1], xcaddy.Platform{OS: args[2], Arch: args[3]}); err != nil {
		log.Fatal(err)
	}
}

func build(output string, platform xcaddy.Platform) error {
	config, err := os.ReadFile("xcaddy.json")
	if err != nil {
		return err
	}
	var builder xcaddy.Builder
	if err := json.Unmarshal(config, &builder); err != nil {
		return err
	}
	for i, r := range builder.Replacements {
		folder, err := filepath.Abs(string(r.New))
		if err != nil {
			return err
		}
		builder.Replacements[i] = xcaddy.NewReplace(string(r.Old), folder)
	}
	builder.Platform = platform
	builder.BuildFlags = "-trimpath -tags nobadger,nomysql,nopgx " +
		"-ldflags '-s -w -X github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule.Version=" + os.Getenv("VERSION") + "'"
	return errors.Join(os.MkdirAll(filepath.Dir(output), 0o750), builder.Build(context.Background(), output))
}
