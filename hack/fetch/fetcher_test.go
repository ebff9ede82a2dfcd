package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

const (
	controlPlane = "kubernetes-1.30.3"
	kubeRelease  = "dl.k8s.io/release/v1.30.3/bin/linux/arm64/"
	etcdRelease  = "github.com/etcd-io/etcd/releases/download/v" + etcdVersion + "/"
	etcdFolder   = "etcd-v" + etcdVersion + "-linux-arm64"
	helmArchive  = "helm-v" + helm4Version + "-linux-arm64.tar.gz"
)

// site maps a host and path to a file's content.
type site map[string]string

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// archive packs files whose content is their own path.
func archive(g Gomega, paths ...string) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipped)
	for _, path := range paths {
		g.Expect(files.WriteHeader(&tar.Header{Name: path, Size: int64(len(path))})).To(Succeed())
		g.Expect(io.WriteString(files, path)).To(Equal(len(path)))
	}
	g.Expect(files.Close()).To(Succeed())
	g.Expect(zipped.Close()).To(Succeed())
	return packed.String()
}

func (s site) publishArchive(folder, file, checksums, content string) {
	s[folder+file] = content
	s[folder+checksums] = sum("other") + "  other.zip\n" + sum(content) + "  " + file + "\n"
}

func controlPlaneSite(g Gomega) site {
	s := site{}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kubectl"} {
		s[kubeRelease+name] = name
		s[kubeRelease+name+".sha256"] = sum(name)
	}
	s.publishArchive(etcdRelease, etcdFolder+".tar.gz", "SHA256SUMS", archive(g, etcdFolder+"/etcdctl", etcdFolder+"/etcd"))
	s.publishArchive("get.helm.sh/", helmArchive, helmArchive+".sha256sum", archive(g, "linux-arm64/helm"))
	return s
}

// fetcher returns a fetcher whose every connection ends at a local file server with s on it.
func (s site) fetcher(t *testing.T) fetcher {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, found := s[r.Host+r.URL.Path]
		if !found {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, content)
	}))
	t.Cleanup(server.Close)
	dialer := tls.Dialer{Config: server.Client().Transport.(*http.Transport).TLSClientConfig}
	transport := &http.Transport{DialTLSContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return dialer.DialContext(ctx, network, server.Listener.Addr().String())
	}}
	return fetcher{root: t.TempDir(), platform: platform{"linux", "arm64"}, client: &http.Client{Transport: transport}, progress: io.Discard}
}

func expectExecutables(g Gomega, prefix string, contents map[string]string) {
	bin := filepath.Join(prefix, "bin")
	g.Expect(os.ReadDir(bin)).To(HaveLen(len(contents)))
	for name, content := range contents {
		g.Expect(os.ReadFile(filepath.Join(bin, name))).To(BeEquivalentTo(content))
		info, err := os.Stat(filepath.Join(bin, name))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(info.Mode()&0o100).NotTo(BeZero(), "%s is not executable", name)
	}
}

func TestReleasesAreInstalledOnce(t *testing.T) {
	g := NewWithT(t)
	s := controlPlaneSite(g)
	f := s.fetcher(t)

	g.Expect(f.fetch(t.Context(), controlPlane)).To(Succeed())
	clear(s)
	g.Expect(f.fetch(t.Context(), controlPlane)).To(Succeed())

	expectExecutables(g, filepath.Join(f.root, controlPlane), map[string]string{
		"kube-apiserver":          "kube-apiserver",
		"kube-controller-manager": "kube-controller-manager",
		"kubectl":                 "kubectl",
		"etcd":                    etcdFolder + "/etcd",
		"helm":                    "linux-arm64/helm",
	})
}

func TestLintersAreDownloadedOnMacOS(t *testing.T) {
	g := NewWithT(t)
	s := site{}
	golangci, actionlint := "golangci-lint-"+golangciLintVersion, "actionlint_"+actionlintVersion
	member := golangci + "-darwin-amd64/golangci-lint"
	s.publishArchive("github.com/golangci/golangci-lint/releases/download/v"+golangciLintVersion+"/",
		golangci+"-darwin-amd64.tar.gz", golangci+"-checksums.txt", archive(g, member))
	s.publishArchive("github.com/rhysd/actionlint/releases/download/v"+actionlintVersion+"/",
		actionlint+"_darwin_amd64.tar.gz", actionlint+"_checksums.txt", archive(g, "README.md", "actionlint"))
	f := s.fetcher(t)
	f.platform = platform{"darwin", "amd64"}

	g.Expect(f.fetch(t.Context(), "linters")).To(Succeed())

	expectExecutables(g, filepath.Join(f.root, "linters"), map[string]string{"golangci-lint": member, "actionlint": "actionlint"})
}

func TestUnverifiedDownloadIsNotInstalledAndIsTriedAgain(t *testing.T) {
	g := NewWithT(t)
	etcdArchive := etcdFolder + ".tar.gz"
	for name, c := range map[string]struct {
		damage           func(site)
		program, message string
	}{
		"altered program": {func(s site) { s[kubeRelease+"kubectl"] = "altered" }, "kubectl", "checksum mismatch"},
		"altered archive": {func(s site) { s[etcdRelease+etcdArchive] += "\x00" }, "etcd", "checksum mismatch"},
		"no checksums":    {func(s site) { delete(s, kubeRelease+"kubectl.sha256") }, "kubectl", "kubectl.sha256: 404"},
		"empty checksums": {func(s site) { s[kubeRelease+"kubectl.sha256"] = "" }, "kubectl", "no checksum for kubectl"},
		"unlisted file":   {func(s site) { s[etcdRelease+"SHA256SUMS"] = sum("") + "  other.zip\n" }, "etcd", "no checksum for " + etcdArchive},
		"other layout": {
			func(s site) { s.publishArchive(etcdRelease, etcdArchive, "SHA256SUMS", archive(g, "README.md")) },
			"etcd", "the archive has no " + etcdFolder + "/etcd",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			s := controlPlaneSite(g)
			c.damage(s)
			f := s.fetcher(t)
			installed := filepath.Join(f.root, controlPlane, "bin", c.program)

			g.Expect(f.fetch(t.Context(), controlPlane)).To(MatchError(ContainSubstring(c.message)))
			g.Expect(installed).NotTo(BeAnExistingFile())

			f.client = controlPlaneSite(g).fetcher(t).client
			g.Expect(f.fetch(t.Context(), controlPlane)).To(Succeed())
			g.Expect(installed).To(BeARegularFile())
		})
	}
}

func TestWhatCannotBeFetchedIsExplained(t *testing.T) {
	for _, c := range []struct {
		platform         platform
		toolset, message string
	}{
		{platform{"darwin", "arm64"}, controlPlane, "released for Linux only"},
		{platform{"windows", "amd64"}, "linters", "no programs for windows/amd64"},
		{platform{"linux", "amd64"}, "kubernetes-1.34", "a full version"},
		{platform{"linux", "amd64"}, "..", "unknown toolset"},
	} {
		f := site{}.fetcher(t)
		f.platform = c.platform
		NewWithT(t).Expect(f.fetch(t.Context(), c.toolset)).To(MatchError(ContainSubstring(c.message)))
	}
}

func TestCondaIsUsedWhenOnPathUnlessReleasesAreAskedFor(t *testing.T) {
	g := NewWithT(t)
	path := t.TempDir()
	t.Setenv("PATH", path)
	g.Expect(chooseConda("")).To(BeEmpty())
	g.Expect(chooseConda("conda")).Error().To(MatchError(ContainSubstring("on PATH")))
	g.Expect(chooseConda("brew")).Error().To(MatchError(ContainSubstring("conda or releases")))

	for _, name := range []string{"conda", "mamba", "micromamba"} {
		g.Expect(os.WriteFile(filepath.Join(path, name), nil, 0o755)).To(Succeed())
		g.Expect(chooseConda("")).To(Equal(filepath.Join(path, name)))
	}
	g.Expect(chooseConda("releases")).To(BeEmpty())
}

func TestFailedCondaInstallShowsItsReason(t *testing.T) {
	g := NewWithT(t)
	f := site{}.fetcher(t)
	f.conda = filepath.Join(t.TempDir(), "micromamba")
	const script = "#!/bin/sh\ncase $* in *--quiet*) ;; *) echo nothing provides etcd >&2 ;; esac\nexit 1\n"
	g.Expect(os.WriteFile(f.conda, []byte(script), 0o755)).To(Succeed())

	g.Expect(f.fetch(t.Context(), controlPlane)).To(MatchError(ContainSubstring("nothing provides etcd")))
}
