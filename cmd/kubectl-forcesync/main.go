// Command kubectl-forcesync is the kubectl plugin.
package main

import (
	"context"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubectl's login methods
	"k8s.io/klog/v2"

	"github.com/forcesync/forcesync/internal/plugin"
)

func main() {
	// client-go logs errors that it also returns.
	klog.SetLogger(logr.Discard())
	os.Exit(plugin.Run(context.Background(), os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
