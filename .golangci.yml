version: "2"
run:
  build-tags: [nobadger, nomysql, nopgx, interop, bench]
linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [bodyclose, misspell, unconvert]
  exclusions:
    paths: [node_modules]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
