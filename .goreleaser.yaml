version: 2
project_name: forcesync

snapshot:
  version_template: 0.0.0-g{{ .ShortCommit }}

before:
  hooks:
  - hack/release-files {{ .Version }}

builds:
- &plugin
  id: kubectl
  binary: kubectl-forcesync
  main: ./cmd/kubectl-forcesync
  env: [CGO_ENABLED=0]
  goos: [linux, darwin, windows]
  goarch: [amd64, arm64]
  flags: [-trimpath]
  ldflags: ["-s -w -X github.com/forcesync/forcesync/internal/version.version=v{{ .Version }}"]
  mod_timestamp: "{{ .CommitTimestamp }}"
# The program goes by its name.
- <<: *plugin
  id: helm
  binary: helm-forcesync

archives:
- id: kubectl
  ids: [kubectl]
  name_template: kubectl-forcesync_{{ .Version }}_{{ .Os }}_{{ .Arch }}
  format_overrides:
  - {goos: windows, formats: [zip]}
  files:
  - LICENSE
  - {src: bin/release/THIRD_PARTY_LICENSES, strip_parent: true}
- id: helm
  ids: [helm]
  name_template: helm-forcesync_{{ .Version }}_{{ .Os }}_{{ .Arch }}
  files:
  - LICENSE
  - {src: bin/release/THIRD_PARTY_LICENSES, strip_parent: true}
  - {src: bin/release/plugin.yaml, strip_parent: true}

krews:
- name: forcesync
  ids: [kubectl]
  homepage: https://github.com/forcesync/forcesync
  short_description: Safely recreate objects to change immutable fields
  description: |
    Applies manifests, and recreates the objects that cannot be changed in place. Nothing is
    deleted until dry runs have shown that the new object will be accepted.
  repository: {owner: forcesync, name: forcesync}
  # The manifest is attached to the release. Krew's index takes it from a pull request.
  skip_upload: true

checksum:
  name_template: checksums.txt
  extra_files: &files
  - glob: bin/release/forcesync-*.tgz
  - glob: bin/release/install.yaml

changelog:
  disable: true

release:
  github: {owner: forcesync, name: forcesync}
  header: Read [the changelog](https://github.com/forcesync/forcesync/blob/{{ .Tag }}/CHANGELOG.md) before you upgrade.
  prerelease: auto
  extra_files: *files
