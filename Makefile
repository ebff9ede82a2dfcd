K8S_VERSION ?= 1.34.3
IMAGE ?= localhost/forcesync:dev
CONTAINER_TOOL ?= docker
# The image's platform, such as linux/arm64. Empty means that of the machine.
PLATFORM ?=
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PACKAGES ?= ./...

# Go caches each set of build flags apart, and a cold build takes minutes. With cgo off everywhere,
# building, linting and testing share one cache.
export CGO_ENABLED := 0

FETCH := go run ./hack/fetch -from '$(TOOLS_FROM)'
CONTROL_PLANE := $(CURDIR)/bin/kubernetes-$(K8S_VERSION)/bin
CLIENTS := $(CURDIR)/bin/clients/bin
LINTERS := $(CURDIR)/bin/linters/bin
GORELEASER := $(CURDIR)/bin/goreleaser/bin/goreleaser
HELM3 := $(CURDIR)/bin/helm3/bin/helm
WITH_ASSETS := KUBEBUILDER_ASSETS='$(CONTROL_PLANE)'
LDFLAGS := -X github.com/forcesync/forcesync/internal/version.version=$(VERSION)
MODULES := . $(dir $(wildcard test/bench/go.mod))
CHART := charts/forcesync
GENERATED := api config $(CHART)/generated docs/reference

.PHONY: help build helm-plugin generate check-generated vet lint test test-race demo e2e bench docker-build release tools clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

build: ## Build the operator and the kubectl plugin into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

helm-plugin: ## Build bin/helm-forcesync/, which helm plugin install takes
	go build -ldflags '$(LDFLAGS)' -o bin/helm-forcesync/helm-forcesync$(shell go env GOEXE) ./cmd/kubectl-forcesync
	cp config/helm-plugin/*.yaml bin/helm-forcesync/

generate: ## Generate deep copies, the CRD and RBAC, the chart's copies of those, and the reference
	go tool controller-gen object crd rbac:roleName=forcesync-manager paths=./api/... paths=./controllers/... \
		output:crd:dir=config/crd/bases output:rbac:dir=config/rbac
	rm -rf $(CHART)/generated
	mkdir $(CHART)/generated
	cp config/crd/bases/*.yaml config/rbac/*role*.yaml $(CHART)/generated/
	go run ./hack/reference

check-generated: ## Fail if generate changes a file
	@before=$$(mktemp -d) && trap 'rm -rf "$$before"' EXIT && \
		tar cf - $(GENERATED) | tar xf - -C "$$before" && \
		$(MAKE) --no-print-directory generate && \
		for path in $(GENERATED); do \
			diff -ru "$$before/$$path" $$path || { echo "$$path was out of date: commit what make generate wrote" >&2; exit 1; }; \
		done

vet: ## Run go vet
	for module in $(MODULES); do go -C $$module vet -tags e2e ./... || exit; done

lint: ## Lint the Go code, the workflows, the chart and the release's configuration
	@$(FETCH) linters clients helm3 goreleaser
	for module in $(MODULES); do (cd $$module && '$(LINTERS)/golangci-lint' run) || exit; done
	'$(LINTERS)/actionlint' .github/workflows/*.yaml
	'$(GORELEASER)' check
	for helm in '$(CLIENTS)/helm' '$(HELM3)'; do "$$helm" lint --strict --namespace forcesync-system $(CHART) || exit; done

tools: ## Fetch etcd, Kubernetes K8S_VERSION (1.34.3 or 1.30.3) and Helm into bin/
	@$(FETCH) kubernetes-$(K8S_VERSION) helm3

# Go's test cache cannot see what Helm and kubectl read, hence -count 1. test/bench is a module of its own.
define go-test
$(if $(filter-out ./test/bench,$(PACKAGES)),$(WITH_ASSETS) HELM3='$(HELM3)' $(1) -count 1 $(TEST_FLAGS) $(filter-out ./test/bench,$(PACKAGES)))
$(if $(filter ./... ./test/bench,$(PACKAGES)),cd test/bench && $(WITH_ASSETS) $(1) -count 1 $(TEST_FLAGS) .)
endef

# GOGC spares the servers' CPU.
test: tools ## Run the unit tests and those against a control plane; narrow with PACKAGES and TEST_FLAGS
	$(call go-test,GOGC=300 go test -timeout 30m)

test-race: tools ## Run the same tests with the race detector, which needs a C compiler
	$(call go-test,CGO_ENABLED=1 go test -race -timeout 45m)

demo: tools ## Show the command line and the operator at work, on a throwaway control plane
	@echo 'Building. The first time takes a few minutes.'
	@go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/... ./hack/demo
	@$(WITH_ASSETS) bin/demo

e2e: ## Install IMAGE with Helm into the cluster E2E_CONTEXT, and test it with real Pods
	@test -n '$(E2E_CONTEXT)' || { echo 'Name a disposable cluster: make e2e E2E_CONTEXT=kind-kind' >&2; exit 1; }
	@$(FETCH) clients
	PATH='$(CLIENTS)':"$$PATH" go test -tags e2e -count 1 -timeout 30m -v $(TEST_FLAGS) ./test/e2e -args \
		-context '$(E2E_CONTEXT)' -image '$(IMAGE)' $(if $(WORKLOAD_IMAGE),-workload-image '$(WORKLOAD_IMAGE)')

bench: tools ## Compare ForceSync with kubectl, Helm and Flux's engine
	cd test/bench && $(WITH_ASSETS) HELM3='$(HELM3)' go run . $(BENCH_FLAGS)

# Not every builder tells the Dockerfile its own platform and the target's.
docker-build: ## Build the operator's image as IMAGE, for PLATFORM
	$(CONTAINER_TOOL) build --build-arg VERSION='$(VERSION)' --build-arg GO_PLATFORM=linux/$(shell go env GOHOSTARCH) \
		$(if $(PLATFORM),--platform '$(PLATFORM)' --build-arg TARGETARCH='$(word 2,$(subst /, ,$(PLATFORM)))') --tag '$(IMAGE)' .

# The workflow passes other flags, and so publishes.
RELEASE_FLAGS ?= --snapshot
release: ## Build the archives, the chart and install.yaml into dist/, and publish nothing
	@$(FETCH) clients goreleaser
	PATH='$(CLIENTS)':"$$PATH" '$(GORELEASER)' release --clean --timeout 90m $(RELEASE_FLAGS)
	cp bin/release/forcesync-*.tgz bin/release/install.yaml dist/

clean: ## Remove what was built and fetched
	rm -rf bin dist
