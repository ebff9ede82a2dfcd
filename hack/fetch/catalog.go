package main

import (
	"fmt"
	"regexp"
	"slices"
)

const (
	kubectlVersion      = "1.34.3"
	etcdVersion         = "3.6.5"
	helm4Version        = "4.2.0"
	helm3Version        = "3.19.0"
	golangciLintVersion = "2.12.2"
	actionlintVersion   = "1.7.12"
	goreleaserVersion   = "2.11.2"
)

type platform struct{ os, arch string }

// A program is one executable and the two places that it can come from.
type program struct {
	name      string
	condaSpec string
	url       string
	checksums string // the URL of the SHA-256 that the project publishes for url
	member    string // the path inside the archive at url, or empty if url is the executable
}

var controlPlaneName = regexp.MustCompile(`^kubernetes-(1\.\d+\.\d+)$`)

// toolset lists the programs that go into one folder.
func (p platform) toolset(name string) ([]program, error) {
	if !slices.Contains([]string{"linux", "darwin"}, p.os) || !slices.Contains([]string{"amd64", "arm64"}, p.arch) {
		return nil, fmt.Errorf("no programs for %s/%s: use Linux or macOS on amd64 or arm64", p.os, p.arch)
	}
	switch name {
	case "clients":
		return []program{p.kubernetes("kubectl", "client", kubectlVersion), p.helm(helm4Version)}, nil
	case "helm3":
		return []program{p.helm(helm3Version)}, nil
	case "goreleaser":
		return []program{p.goreleaser()}, nil
	case "linters":
		return []program{p.golangciLint(), p.actionlint()}, nil
	}
	match := controlPlaneName.FindStringSubmatch(name)
	if match == nil {
		return nil, fmt.Errorf("unknown toolset %q: write clients, helm3, linters, goreleaser or a full version such as kubernetes-%s", name, kubectlVersion)
	}
	if p.os != "linux" {
		return nil, fmt.Errorf("kube-apiserver and kube-controller-manager are released for Linux only, not for %s: run this target in a Linux container or VM", p.os)
	}
	return []program{
		p.kubernetes("kube-apiserver", "server", match[1]),
		p.kubernetes("kube-controller-manager", "server", match[1]),
		p.kubernetes("kubectl", "client", match[1]),
		p.etcd(),
		p.helm(helm4Version),
	}, nil
}

func (p platform) kubernetes(name, side, version string) program {
	url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/%s/%s/%s", version, p.os, p.arch, name)
	return program{name: name, condaSpec: "kubernetes-" + side + "=" + version, url: url, checksums: url + ".sha256"}
}

func (p platform) etcd() program {
	release := "https://github.com/etcd-io/etcd/releases/download/v" + etcdVersion + "/"
	folder := fmt.Sprintf("etcd-v%s-%s-%s", etcdVersion, p.os, p.arch)
	return program{
		name:      "etcd",
		condaSpec: "etcd", // conda-forge packages few of etcd's releases, and any 3.x will do
		url:       release + folder + ".tar.gz",
		checksums: release + "SHA256SUMS",
		member:    folder + "/etcd",
	}
}

func (p platform) helm(version string) program {
	folder := p.os + "-" + p.arch
	url := fmt.Sprintf("https://get.helm.sh/helm-v%s-%s.tar.gz", version, folder)
	return program{name: "helm", condaSpec: "kubernetes-helm=" + version, url: url, checksums: url + ".sha256sum", member: folder + "/helm"}
}

func (p platform) golangciLint() program {
	release := "https://github.com/golangci/golangci-lint/releases/download/v" + golangciLintVersion + "/"
	prefix := "golangci-lint-" + golangciLintVersion + "-"
	folder := prefix + p.os + "-" + p.arch
	return program{
		name:      "golangci-lint",
		condaSpec: "golangci-lint=" + golangciLintVersion,
		url:       release + folder + ".tar.gz",
		checksums: release + prefix + "checksums.txt",
		member:    folder + "/golangci-lint",
	}
}

func (p platform) actionlint() program {
	prefix := fmt.Sprintf("https://github.com/rhysd/actionlint/releases/download/v%[1]s/actionlint_%[1]s_", actionlintVersion)
	return program{
		name:      "actionlint",
		condaSpec: "actionlint=" + actionlintVersion,
		url:       prefix + p.os + "_" + p.arch + ".tar.gz",
		checksums: prefix + "checksums.txt",
		member:    "actionlint",
	}
}

func (p platform) goreleaser() program {
	release := "https://github.com/goreleaser/goreleaser/releases/download/v" + goreleaserVersion + "/"
	names := map[string]string{"linux": "Linux", "darwin": "Darwin", "amd64": "x86_64", "arm64": "arm64"}
	return program{
		name:      "goreleaser",
		condaSpec: "goreleaser=" + goreleaserVersion,
		url:       release + "goreleaser_" + names[p.os] + "_" + names[p.arch] + ".tar.gz",
		checksums: release + "checksums.txt",
		member:    "goreleaser",
	}
}
