// Build runs xcaddy as xcaddy.json says, which xcaddy itself never reads.
//
//	go run ./internal/cmd/build OUTPUT
//
// GOOS and GOARCH choose the platform, and VERSION the version that is reported.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/caddyserver/xcaddy"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: build OUTPUT")
	}
	if err := build(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func build(output string) error {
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
	builder.BuildFlags = "-trimpath -tags nobadger,nomysql,nopgx " +
		"-ldflags '-s -w -X github.com/caddy-sap-mcp/caddy-sap-mcp/caddymodule.Version=" + os.Getenv("VERSION") + "'"
	return errors.Join(os.MkdirAll(filepath.Dir(output), 0o750), builder.Build(context.Background(), output))
}
