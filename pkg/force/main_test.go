package force_test

import (
	"context"
	"log"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/forcesync/forcesync/pkg/force"
	"github.com/forcesync/forcesync/test/controlplane"
)

// restConfig leads to a control plane without the CRD. The package's other tests are test/envtest/oneoff_*.
var restConfig *rest.Config

func TestMain(m *testing.M) {
	plane, err := controlplane.Start(context.Background(), controlplane.Options{})
	if err != nil {
		log.Fatal(err)
	}
	restConfig = plane.Admin.Config
	m.Run()
	if err := plane.Stop(); err != nil {
		log.Fatal(err)
	}
}

// clientWith returns a client that has applied an object.
func clientWith(object runtime.Object) *force.Client {
	c, err := force.New(restConfig)
	if err == nil {
		_, err = c.Apply(object).Do(context.Background())
	}
	if err != nil {
		panic(err)
	}
	return c
}
