# xcaddy builds with these flags. Using them everywhere saves compiling Caddy twice.
export GOFLAGS += -trimpath -tags=nobadger,nomysql,nopgx
export CGO_ENABLED ?= 0
export VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

TAGS      := nobadger,nomysql,nopgx
LINT      := bin/golangci-lint-v2.16.0
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
SOURCES   := xcaddy.json go.mod go.sum $(shell find plugin.go backends caddymodule internal mcp specs -type f ! -name '*_test.go')
FUZZTIME  ?= 1m
SHA256    := $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: build demo test lint interop bench soak fuzz dist archive clean

build: bin/caddy

bin/caddy: $(SOURCES)
	go run ./internal/cmd/build $@

demo: bin/caddy
	bin/caddy mcp demo

# RACE=1 adds the race detector, in the binary under test too. It needs a C compiler.
test:
	$(if $(RACE),CGO_ENABLED=1 GOFLAGS='$(GOFLAGS) -race') go test -timeout 30m $(if $(RUN),-run '$(RUN)') $(or $(PACKAGES),./...)

lint: $(LINT)
	go vet -tags $(TAGS),interop,bench ./...
	$(LINT) run ./...

$(LINT):
	GOFLAGS= GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(subst bin/golangci-lint-,,$@)
	mv bin/golangci-lint $@

# Needs Node 26, valkey-server, nginx and chromium on PATH: see docs/development.md.
interop: bin/caddy tests/interop/node_modules
	CADDY_BIN=$(CURDIR)/bin/caddy go test -tags $(TAGS),interop -count 1 -timeout 30m ./tests/interop/...

tests/interop/node_modules: tests/interop/package-lock.json
	cd tests/interop && npm ci --no-audit --no-fund
	touch $@

bin/fastmcp:
	micromamba create -y -q -p $(CURDIR)/$@ -c conda-forge fastmcp=3.1.0

bin/valkey:
	micromamba create -y -q -p $(CURDIR)/$@ -c conda-forge valkey-server

bench: bin/caddy bin/fastmcp bin/valkey tests/interop/node_modules
	PATH="$$PATH:$(CURDIR)/bin/valkey/bin" FASTMCP_PYTHON=$(CURDIR)/bin/fastmcp/bin/python CADDY_BIN=$(CURDIR)/bin/caddy go test -tags $(TAGS),bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 60m ./tests/bench

soak: bin/caddy
	CADDY_BIN=$(CURDIR)/bin/caddy SOAK=10m go test -run Soak -count 1 -timeout 30m -v ./tests

fuzz:
	@grep -rEo --include '*_test.go' --exclude-dir node_modules '^func Fuzz[A-Za-z0-9]+' . | sed 's|/[^/]*:func | |' | \
	while read -r package target; do \
		echo "$$package $$target"; go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x $$package || exit 1; \
	done

dist:
	rm -rf dist
	$(foreach platform,$(PLATFORMS),$(MAKE) archive OS=$(firstword $(subst /, ,$(platform))) ARCH=$(lastword $(subst /, ,$(platform))) &&) true
	cd dist && $(SHA256) caddy-sap-mcp_* > checksums.txt

archive: NAME = caddy-sap-mcp_$(VERSION)_$(OS)_$(ARCH)
archive:
	go run ./internal/cmd/build dist/$(NAME)/caddy$(if $(filter windows,$(OS)),.exe) $(OS) $(ARCH)
	cp -R LICENSE README.md CHANGELOG.md caddyfiles deploy docs specs dist/$(NAME)
	rm dist/$(NAME)/specs/*.go
	$(if $(filter windows,$(OS)),go run ./internal/cmd/zip dist/$(NAME),tar -C dist -czf dist/$(NAME).tar.gz $(NAME))
	rm -r dist/$(NAME)

clean:
	rm -rf bin dist
