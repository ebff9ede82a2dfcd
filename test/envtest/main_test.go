package envtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/plugin"
	"github.com/forcesync/forcesync/test/controlplane"
)

// defaultParallel is above go test's own default, the number of cores, because these tests mostly wait.
const defaultParallel = "8"

const configDir = "../../config"

var sharedCluster *testCluster

// testCluster is a control plane with an administrator's client.
type testCluster struct {
	*controlplane.ControlPlane
	client client.WithWatch
	// groups gives the API group of each kind that is served from the start.
	groups map[string]string
}

func TestMain(m *testing.M) {
	if strings.HasSuffix(os.Args[0], "-forcesync") {
		os.Exit(plugin.Run(context.Background(), os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
	}
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	if err := flag.Set("test.parallel", defaultParallel); err != nil {
		return err
	}
	flag.Parse()

	// Libraries log here when they have no logger of an operator at hand.
	processLog := &logBuffer{}
	ctrl.SetLogger(processLog.logger())
	klog.SetLogger(processLog.logger())

	if sharedCluster, err = startCluster(context.Background(), configDir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sharedCluster.Stop()) }()

	if m.Run() != 0 {
		return errors.New("tests failed")
	}
	if leaks := linesWithMarker(processLog.String()); len(leaks) > 0 {
		return fmt.Errorf("a secret value reached the process's log:\n%s", strings.Join(leaks, "\n"))
	}
	return nil
}

// startCluster installs the CRD and the operator's rights, unless config is empty.
func startCluster(ctx context.Context, config string) (*testCluster, error) {
	plane, err := controlplane.Start(ctx, controlplane.Options{ConfigDir: config})
	if err != nil {
		return nil, err
	}
	cluster := &testCluster{ControlPlane: plane, groups: map[string]string{}}
	if err := cluster.connect(); err != nil {
		return nil, errors.Join(err, plane.Stop())
	}
	return cluster, nil
}

func (c *testCluster) connect() error {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme)
	err := builder.AddToScheme(scheme)
	if err != nil {
		return err
	}
	config := rest.CopyConfig(c.Admin.Config)
	config.WarningHandler = rest.NoWarnings{}
	if c.client, err = client.NewWithWatch(config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	for _, list := range lists {
		for _, resource := range list.APIResources {
			c.groups[resource.Kind] = schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).Group
		}
	}
	return err
}
