# One set of build flags for every target, so that they all share Go's build cache.
export CGO_ENABLED := 0

BINDIR ?= $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)
VERSION ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo v0.0.0-dev)
PLATFORMS ?= linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64
RUN ?=
PICTURE_RECORD ?= examples/records/pod-deletion.jsonl.zst

# labd is for Linux only.
PACKAGES = $(if $(filter linux,$(shell go env GOOS)),./...,./cmd/... ./hack/... ./internal/... ./pkg/...)
TOOLS := PATH="$(CURDIR)/bin/tools:$$PATH"
E2E := KUBECTL_LAB_E2E_BIN="$(CURDIR)/bin" hack/with-engine go test -tags e2e -vet=off -count=1 -v -run '$(RUN)'
E2E_TIMEOUT := 60m

.NOTPARALLEL:
.PHONY: build install demo test lint e2e e2e-full guest bench planted docs picture dist clean help

build: ## Build the plugin, labjudge and labd into bin/
	go build -o bin/ ./cmd/...
	GOOS=linux go build -ldflags='-s -w' -o bin/labd ./image
	cp hack/kubectl_complete-lab bin/

install: build ## Copy them to BINDIR, by default where "go install" would
	install -d "$(BINDIR)"
	install bin/kubectl-lab bin/labjudge bin/labd bin/kubectl_complete-lab "$(BINDIR)"
	@case ":$$PATH:" in *":$(BINDIR):"*) ;; *) echo 'Add $(BINDIR) to PATH, so that kubectl finds the plugin.' ;; esac

demo: build ## Make a cluster, stall a pod and print the verdict
	@hack/demo

# The property tests try the same cases each time. RAPID_SEED=0 draws new ones.
test: export RAPID_SEED ?= 1
test: ## Run the tests that need no cluster
	$(TOOLS) go test -vet=off $(PACKAGES)

# golangci-lint caches findings with their paths, and misses a "nolint" when those are another checkout's.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/tools/lint-cache
lint: ## Run the linters, and check that the generated docs are fresh
	@hack/setup linters
	go vet -tags e2e $(PACKAGES)
	$(TOOLS) golangci-lint run $(PACKAGES)
	$(TOOLS) actionlint .github/workflows/*.yml examples/ci/*.yml
	@go run ./hack/gendocs | diff -u docs/commands.md - || { echo 'docs/commands.md is stale: run "make docs"'; exit 1; }

e2e: build $(if $(RUN),,guest) ## Run the tests on real clusters; RUN picks tests by name
	@hack/setup cluster servers orders helm $(if $(KUBECTL_LAB_E2E_FULL),krew metrics traefik streamer tier)
	go mod download
	$(E2E) -timeout $(E2E_TIMEOUT) ./test/e2e
	$(E2E) -timeout $(E2E_TIMEOUT) ./test/e2e/clusters

e2e-full: export KUBECTL_LAB_E2E_FULL := 1
e2e-full: E2E_TIMEOUT := 4h
e2e-full: e2e ## The same, with the tests that are too slow for CI

guest: ## Run the tests of kernel interfaces under Debian's stock kernel, in QEMU
	@hack/setup kernel
	hack/guest-tests

bench: build ## Run the benchmarks that need no cluster
	go test -vet=off -run '^$$' -bench . -p 1 -timeout 30m $(PACKAGES)
	hack/bench/judge bin/labjudge

planted: build ## Score the causes against flaws planted in real servers; RUN picks cases by name
	@hack/setup cluster
	hack/planted/image
	go build -o bin/tools/ ./hack/planted
	hack/with-engine kubectl-lab up
	hack/with-engine planted record -run '$(RUN)'
	hack/with-engine planted score -run '$(RUN)'

docs: ## Generate docs/commands.md
	@mkdir -p bin
	go run ./hack/gendocs >bin/commands.md && mv bin/commands.md docs/

picture: ## Draw docs/images from real records (needs tmux); CHECK is the folder of the tutorial's second check
	go build -o bin/ ./cmd/labjudge
	go run ./hack/picture bin/labjudge $(PICTURE_RECORD) Enter Enter ] >bin/timeline.svg && mv bin/timeline.svg docs/images/
	$(if $(CHECK),go run ./hack/picture bin/labjudge $(CHECK) >bin/check.svg && mv bin/check.svg docs/images/)

dist: ## Build the release archives for PLATFORMS into dist/, and generate krew/lab.yaml
	go run ./hack/dist -version "$(VERSION)" -platforms "$(PLATFORMS)" $(if $(RELEASE_URL),-url "$(RELEASE_URL)")

clean: ## Remove bin/ and dist/
	rm -rf bin dist

help: ## List the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1:\2/p' Makefile | awk -F: '{printf "%-10s %s\n", $$1, $$2}'
