version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - durationcheck
  - errname
  - errorlint
  - forbidigo
  - gocheckcompilerdirectives
  - gocritic
  - gocyclo
  - intrange
  - loggercheck
  - misspell
  - nilnesserr
  - nolintlint
  - revive
  - unconvert
  - unparam
  - usestdlibvars
  - usetesting
  - wastedassign
  settings:
    depguard:
      rules:
        # Each layer may import only those below it: see docs/concepts/architecture.md.
        source:
          files: ["**/internal/source/*.go"]
          deny:
          - pkg: github.com/forcesync/forcesync/controllers
          - pkg: github.com/forcesync/forcesync/internal/plugin
        rollout:
          files: ["**/internal/rollout/*.go"]
          deny:
          - pkg: github.com/forcesync/forcesync/controllers
          - pkg: github.com/forcesync/forcesync/internal/plugin
          - pkg: github.com/forcesync/forcesync/internal/source
        patch:
          files: ["**/internal/patch/*.go"]
          deny:
          - pkg: github.com/forcesync/forcesync/controllers
          - pkg: github.com/forcesync/forcesync/internal/plugin
          - pkg: github.com/forcesync/forcesync/internal/source
          - pkg: github.com/forcesync/forcesync/internal/rollout
        replace:
          files: ["**/internal/replace/*.go"]
          deny:
          - pkg: github.com/forcesync/forcesync/controllers
          - pkg: github.com/forcesync/forcesync/internal/plugin
          - pkg: github.com/forcesync/forcesync/internal/source
          - pkg: github.com/forcesync/forcesync/internal/rollout
          - pkg: github.com/forcesync/forcesync/internal/patch
        policy:
          files: ["**/internal/policy/*.go"]
          deny:
          - pkg: github.com/forcesync/forcesync/controllers
          - pkg: github.com/forcesync/forcesync/internal/plugin
          - pkg: github.com/forcesync/forcesync/internal/source
          - pkg: github.com/forcesync/forcesync/internal/rollout
          - pkg: github.com/forcesync/forcesync/internal/patch
          - pkg: github.com/forcesync/forcesync/internal/replace
        kinds:
          files: ["**/internal/kinds/*.go", "**/internal/journal/*.go"]
          deny:
          - pkg: github.com/forcesync/forcesync/controllers
          - pkg: github.com/forcesync/forcesync/internal/plugin
          - pkg: github.com/forcesync/forcesync/internal/source
          - pkg: github.com/forcesync/forcesync/internal/rollout
          - pkg: github.com/forcesync/forcesync/internal/patch
          - pkg: github.com/forcesync/forcesync/internal/replace
          - pkg: github.com/forcesync/forcesync/internal/policy
        base:
          files: ["**/internal/refusal/*.go", "**/internal/tenant/*.go", "**/internal/manifest/*.go", "**/internal/ownership/*.go", "**/internal/redact/*.go", "**/internal/window/*.go", "**/internal/hashkey/*.go"]
          deny:
          - pkg: github.com/forcesync/forcesync/controllers
          - pkg: github.com/forcesync/forcesync/internal/plugin
          - pkg: github.com/forcesync/forcesync/internal/source
          - pkg: github.com/forcesync/forcesync/internal/rollout
          - pkg: github.com/forcesync/forcesync/internal/patch
          - pkg: github.com/forcesync/forcesync/internal/replace
          - pkg: github.com/forcesync/forcesync/internal/policy
          - pkg: github.com/forcesync/forcesync/internal/kinds
          - pkg: github.com/forcesync/forcesync/internal/journal
        # The engine has to run without an operator.
        engine:
          files: ["**/internal/**", "**/pkg/**", "!**/internal/plugin/**"]
          deny:
          - pkg: sigs.k8s.io/controller-runtime
        # It gets health checks as a plain function.
        cel:
          files: ["**/internal/**", "**/pkg/**", "!**/internal/plugin/**", "!**/internal/source/**"]
          deny:
          - pkg: github.com/google/cel-go
    forbidigo:
      analyze-types: true
      forbid:
      - pattern: ^tenant\.Client\.(Delete|Evict)$
        msg: a real delete needs a permit, so call replace.Delete or replace.Evict
    gocyclo:
      min-complexity: 15
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
      - name: context-keys-type
      - name: dot-imports
        arguments:
        - allowedPackages: [github.com/onsi/gomega]
      - name: error-naming
      - name: error-return
      - name: exported
      - name: indent-error-flow
      - name: package-comments
      - name: receiver-naming
      - name: superfluous-else
      - name: unreachable-code
      - name: var-declaration
      - name: var-naming
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega]
  exclusions:
    presets: [std-error-handling]
    rules:
    # envtest itself fills this deprecated field, so a restart has to clear it.
    - path: test/controlplane/controlplane\.go
      text: "SA1019: server.Args"

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
