package helm

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy passes one Helm process's requests on to the API server, with the user's own credentials.
type Proxy struct {
	server *http.Server
	// dir has the kubeconfig, and Helm's discovery cache, which is named after the port.
	dir string
}

// Listen starts a proxy on loopback. handle gets each request, and may answer in the server's place.
func Listen(config *rest.Config, handle func(*Request) (*http.Response, error)) (_ *Proxy, err error) {
	upstream, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	target, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	certificate, err := selfSigned()
	if err != nil {
		return nil, err
	}
	token, quiet := rand.Text(), log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			// client-go adds the user's credentials only to a request that has none.
			r.Out.Header.Del("Authorization")
			r.SetURL(target)
		},
		Transport:    &interceptor{upstream: upstream, prefix: strings.TrimSuffix(target.Path, "/"), handle: handle},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { writeFailure(w, http.StatusBadGateway, err) },
		ErrorLog:     quiet,
	}
	p := &Proxy{server: &http.Server{
		Handler: requireToken(token, forward), TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}, ReadHeaderTimeout: time.Minute, ErrorLog: quiet,
	}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	if err := p.writeKubeconfig(listener.Addr(), certificate, token); err != nil {
		return nil, errors.Join(err, listener.Close(), p.Close())
	}
	go func() { _ = p.server.ServeTLS(listener, "", "") }() // It ends with Close.
	return p, nil
}

func requireToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			writeFailure(w, http.StatusUnauthorized, errors.New("this proxy serves only the Helm process that it was started for"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// selfSigned uses Ed25519, because making an RSA key would delay every run.
func selfSigned() (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}, err
}

func (p *Proxy) kubeconfig() string { return filepath.Join(p.dir, "kubeconfig") }

func (p *Proxy) writeKubeconfig(address net.Addr, certificate tls.Certificate, token string) (err error) {
	if p.dir, err = os.MkdirTemp("", "helm-forcesync-"); err != nil {
		return err
	}
	const name = "forcesync"
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + address.String(), CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, p.kubeconfig())
}

// Environment returns environment as it leads Helm to the proxy, and nowhere else.
func (p *Proxy) Environment(environment []string) []string {
	environment = slices.DeleteFunc(slices.Clone(environment), func(variable string) bool { return strings.HasPrefix(variable, "HELM_KUBE") })
	return append(environment, "KUBECONFIG="+p.kubeconfig(), "KUBECACHEDIR="+filepath.Join(p.dir, "cache"))
}

// Close stops listening, and removes the files.
func (p *Proxy) Close() error { return errors.Join(p.server.Close(), os.RemoveAll(p.dir)) }
