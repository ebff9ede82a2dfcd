package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/forcesync/forcesync/test/controlplane"
)

const latency = 20 * time.Millisecond

// latencyRow gives every tool a server that is as far away as on a real network.
func (b *bench) latencyRow(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	server := strings.Trim(strings.TrimPrefix(b.plane.Admin.Config.Host, "https://"), "/")
	go relay(ctx, listener, server)

	nearPeer := b.peer
	defer func() { b.peer, b.operator.kubeconfig = nearPeer, b.plane.Operator.Kubeconfig }()
	operator, err := redirect(b.plane.Operator, server, listener.Addr().String())
	if err != nil {
		return err
	}
	b.operator.kubeconfig = operator.Kubeconfig
	if b.peer, err = redirect(b.peer, server, listener.Addr().String()); err != nil {
		return err
	}
	objects := b.scaled(200)
	return b.compare(ctx, race{title: fmt.Sprintf("%d, with %s added to every request", objects, latency), objects: objects, timeTarget: 0.8})
}

func redirect(user controlplane.Identity, from, to string) (controlplane.Identity, error) {
	kubeconfig, err := os.ReadFile(user.Kubeconfig)
	if err != nil {
		return user, err
	}
	kubeconfig, user.Kubeconfig = bytes.ReplaceAll(kubeconfig, []byte(from), []byte(to)), user.Kubeconfig+".far"
	if user.Config, err = clientcmd.RESTConfigFromKubeConfig(kubeconfig); err != nil {
		return user, err
	}
	user.Config.QPS = -1
	return user, os.WriteFile(user.Kubeconfig, kubeconfig, 0o600)
}

// relay passes TLS through untouched, so that it costs next to no CPU time.
func relay(ctx context.Context, listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = client.Close() }()
			if server, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
				go copyLate(server, client)
				_, _ = io.Copy(client, server)
			}
		}()
	}
}

// copyLate delays each chunk from its own arrival, so requests that share a connection do not add up their delays.
func copyLate(to io.WriteCloser, from io.Reader) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 4096)
	defer close(chunks)
	go func() {
		for next := range chunks {
			time.Sleep(time.Until(next.due))
			_, _ = to.Write(next.data)
		}
		_ = to.Close()
	}()
	for buffer := make([]byte, 64<<10); ; {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- chunk{bytes.Clone(buffer[:size]), time.Now().Add(latency)}
	}
}
