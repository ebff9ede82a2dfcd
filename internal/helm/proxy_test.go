package helm

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func TestProxyServesOnlyItsTokenOnLoopbackAndLeavesNothing(t *testing.T) {
	g, temp := NewWithT(t), t.TempDir()
	t.Setenv("TMPDIR", temp)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.URL.Path+" "+r.Header.Get("Authorization")+" "+r.Header.Get("Impersonate-User"))
	}))
	defer server.Close()
	seen := make(chan *Request, 3)
	proxy, err := Listen(&rest.Config{
		Host: server.URL + "/gateway", BearerToken: "users-own", Impersonate: rest.ImpersonationConfig{UserName: "other"}, TLSClientConfig: rest.TLSClientConfig{Insecure: true},
	}, func(r *Request) (*http.Response, error) {
		seen <- r
		return r.Forward()
	})
	g.Expect(err).NotTo(HaveOccurred())
	environment := proxy.Environment([]string{"HELM_KUBEAPISERVER=elsewhere", "HELM_NAMESPACE=shop"})
	g.Expect(environment).To(HaveExactElements("HELM_NAMESPACE=shop", HavePrefix("KUBECONFIG="+temp), HavePrefix("KUBECACHEDIR="+temp)))
	path := strings.TrimPrefix(environment[1], "KUBECONFIG=")
	g.Expect(os.Stat(path)).To(HaveField("Mode()", os.FileMode(0o600)))
	config, err := clientcmd.BuildConfigFromFlags("", path)
	g.Expect(err).NotTo(HaveOccurred())
	get := func(token string) (*http.Response, error) {
		withToken := rest.CopyConfig(config)
		withToken.BearerToken = token
		client, err := rest.HTTPClientFor(withToken)
		g.Expect(err).NotTo(HaveOccurred())
		return client.Get(config.Host + "/api/v1/namespaces/shop/secrets/sh.helm.release.v1.app.v1")
	}

	//nolint:bodyclose // The matchers read and close the bodies.
	for token, want := range map[string]OmegaMatcher{
		"": HaveHTTPStatus(http.StatusUnauthorized), "users-own": HaveHTTPStatus(http.StatusUnauthorized),
		config.BearerToken: HaveHTTPBody("/gateway/api/v1/namespaces/shop/secrets/sh.helm.release.v1.app.v1 Bearer users-own other"),
	} {
		g.Expect(get(token)).To(want)
	}

	g.Expect(seen).To(And(HaveLen(1), Receive(And(HaveField("Namespace", "shop"), HaveField("IsAboutRecord()", true), HaveField("Writes()", false)))))
	address, err := url.Parse(config.Host)
	g.Expect(address.Hostname(), err).To(Equal("127.0.0.1"))
	g.Expect(proxy.Close()).To(Succeed())
	g.Expect(net.Dial("tcp", address.Host)).Error().To(HaveOccurred())
	g.Expect(os.ReadDir(temp)).To(BeEmpty())
}
