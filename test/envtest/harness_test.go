package envtest

import (
	"context"
	"flag"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/controllers"
	"github.com/forcesync/forcesync/test/controlplane"
)

// waitTimeout is reached only by a failing test. The default allows for the garbage collector, which
// looks for new kinds every 30 seconds.
var waitTimeout = time.Minute

func init() {
	flag.DurationVar(&waitTimeout, "wait", waitTimeout, "how long a test waits for a condition")
}

const (
	pollInterval = 50 * time.Millisecond
	// quietPeriod is how long a test watches for something that must not happen.
	quietPeriod = time.Second
)

// harness is one test's share of the cluster. Its helpers fail the test rather than return errors,
// so call them from the test's own goroutine.
type harness struct {
	*WithT
	t   *testing.T
	ctx context.Context

	cluster *testCluster
	// client is an administrator's, and reads no cache.
	client    client.WithWatch
	namespace string
	// operator is the one that startOperator started last.
	operator *operator

	options  controllers.Options
	traffic  *traffic
	log      *logBuffer
	bindings []tenantBinding
}

type harnessSetup struct {
	serial, ownCluster, stopped bool
	cluster                     *testCluster
	extraNamespaces             []string
	grant                       func(*harness)
	options                     controllers.Options
}

type harnessOption func(*harnessSetup)

// runAlone keeps a top-level test from running beside others. It is for what the whole cluster or process shares.
func runAlone() harnessOption { return func(s *harnessSetup) { s.serial = true } }

// onOwnCluster starts a control plane for this test alone, which takes some seconds.
func onOwnCluster() harnessOption { return func(s *harnessSetup) { s.ownCluster = true } }

// onBareCluster starts a control plane without the CRD, for all the subtests that are given the option.
func onBareCluster(t *testing.T) harnessOption {
	t.Helper()
	cluster, err := startCluster(context.WithoutCancel(t.Context()), "")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(cluster.Stop()).To(Succeed()) })
	return func(s *harnessSetup) { s.cluster, s.stopped = cluster, true }
}

// withoutOperator leaves it to the test to call startOperator.
func withoutOperator() harnessOption { return func(s *harnessSetup) { s.stopped = true } }

// withNamespace adds the namespace $NS-suffix, which the operator watches too, with a cluster-admin tenant.
func withNamespace(suffix string) harnessOption {
	return func(s *harnessSetup) { s.extraNamespaces = append(s.extraNamespaces, suffix) }
}

// withClock gives the operator a clock. Stepping a fake one wakes nothing: follow it with requestSync.
func withClock(c clock.PassiveClock) harnessOption {
	return func(s *harnessSetup) { s.options.Clock = c }
}

// withHastyClock makes the operator's patience with a refused create run out in a tenth of the time.
func withHastyClock() harnessOption {
	return func(s *harnessSetup) { s.options.Clock = hastyClock{time.Now()} }
}

type hastyClock struct{ start time.Time }

func (c hastyClock) Now() time.Time                  { return c.start.Add(10 * time.Since(c.start)) }
func (c hastyClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// withoutCache makes the operator drop its memory after every pass.
func withoutCache() harnessOption { return func(s *harnessSetup) { s.options.NoCache = true } }

// withOperatorOptions changes any other option of the operator.
func withOperatorOptions(change func(*controllers.Options)) harnessOption {
	return func(s *harnessSetup) { change(&s.options) }
}

// newHarness makes the test parallel and gives it a namespace, a cluster-admin tenant and a running operator.
func newHarness(t *testing.T, options ...harnessOption) *harness {
	t.Helper()
	setup := harnessSetup{
		cluster: sharedCluster,
		grant:   func(h *harness) { h.grantClusterAdmin(h.namespace) },
		// No controller answers the tests' custom resources.
		options: controllers.Options{Namespace: controlplane.OperatorNamespace, FirstStatusWait: time.Nanosecond},
	}
	for _, option := range options {
		option(&setup)
	}
	if !setup.serial {
		t.Parallel()
	}

	h := &harness{
		WithT: NewWithT(t), t: t, cluster: setup.cluster, namespace: uniqueName("test"),
		// The test's own context ends before its cleanups run.
		ctx:     context.WithoutCancel(t.Context()),
		options: setup.options, traffic: &traffic{}, log: &logBuffer{},
	}
	h.SetDefaultEventuallyTimeout(waitTimeout)
	h.SetDefaultEventuallyPollingInterval(pollInterval)
	h.SetDefaultConsistentlyDuration(quietPeriod)
	h.SetDefaultConsistentlyPollingInterval(2 * pollInterval)
	if setup.ownCluster {
		var err error
		h.cluster, err = startCluster(h.ctx, configDir)
		h.must(err)
		t.Cleanup(func() { h.must(h.cluster.Stop()) })
	}
	h.client = h.cluster.client
	t.Cleanup(h.finish)

	h.addNamespace(h.namespace)
	setup.grant(h)
	for _, suffix := range setup.extraNamespaces {
		h.addNamespace(h.namespace + "-" + suffix)
		h.grantClusterAdmin(h.namespace + "-" + suffix)
	}
	if !setup.stopped {
		h.startOperator()
	}
	return h
}

// addNamespace leaves the namespace behind when the test ends: deleting it would cost more than most tests.
func (h *harness) addNamespace(name string) {
	h.t.Helper()
	h.must(h.client.Create(h.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	// Pods need the default account, and the controller manager may be slower to make it.
	for _, account := range []string{tenantAccount, "default"} {
		err := h.client.Create(h.ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: account}})
		h.must(client.IgnoreAlreadyExists(err))
	}
	h.options.WatchNamespaces = append(h.options.WatchNamespaces, name)
}

func (h *harness) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

var (
	namesGiven  atomic.Int64
	leadingTabs = regexp.MustCompile(`(?m)^\t+`)
)

// uniqueName leaves out the test's name, lest a word in it satisfy an assertion about a message.
func uniqueName(prefix string) string {
	return fmt.Sprintf("%s-%d", prefix, namesGiven.Add(1))
}

// expand strips the tabs that indent text in Go source, and fills in $NS.
func (h *harness) expand(text string) string {
	return strings.ReplaceAll(leadingTabs.ReplaceAllString(text, ""), "$NS", h.namespace)
}
