// Command forcesync is the ForceSync operator.
package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"

	"github.com/forcesync/forcesync/controllers"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/version"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "forcesync:", err)
		os.Exit(1)
	}
}

func run() error {
	options := controllers.Options{NodePortRange: kinds.DefaultNodePorts}
	settings := ctrl.Options{LeaderElectionReleaseOnCancel: true}
	var logging zap.Options
	flag.StringVar(&options.Namespace, "namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), "forcesync-system"),
		"The operator's own namespace, for journals, the hash key and the leader's lease. By default from $POD_NAMESPACE.")
	flag.IntVar(&options.Concurrent, "concurrent", controllers.DefaultConcurrent,
		"How many ForceSyncs are reconciled at once. A wait takes no slot, and a namespace gets at most half of the slots that the others leave free.")
	flag.Var(&options.NodePortRange, "node-port-range", "The API server's --service-node-port-range. A dry run accepts a port outside it, so the operator checks that itself.")
	memory := resource.QuantityValue{Quantity: *resource.NewQuantity(controllers.DefaultMemoryLimit, resource.BinarySI)}
	if limit, err := resource.ParseQuantity(os.Getenv("MEMORY_LIMIT")); err == nil {
		memory.Quantity = limit
	}
	flag.Var(&memory, "memory-limit",
		"The container's memory limit, by default from $MEMORY_LIMIT. Large ForceSyncs take turns to stay within it. It also sets Go's limit, unless GOMEMLIMIT does.")
	watched := flag.String("watch-namespaces", "", "The namespaces whose ForceSyncs are reconciled, with commas. Empty means all.")
	flag.BoolVar(&settings.LeaderElection, "leader-elect", false, "Elect a leader, so that one replica works at a time.")
	flag.StringVar(&settings.Metrics.BindAddress, "metrics-bind-address", "0", "The address of the metrics endpoint. 0 turns it off.")
	flag.BoolVar(&settings.Metrics.SecureServing, "metrics-secure", true, "Serve metrics over HTTPS, to authorized callers only.")
	flag.StringVar(&settings.HealthProbeBindAddress, "health-probe-bind-address", ":8081", "The address of /healthz and /readyz. 0 turns them off.")
	flag.StringVar(&settings.PprofBindAddress, "pprof-bind-address", "0", "The address of the profiler, which has no authentication. 0 turns it off.")
	showVersion := flag.Bool("version", false, "Print the version and exit.")
	logging.BindFlags(flag.CommandLine)
	flag.Parse()

	switch {
	case *showVersion:
		fmt.Println("forcesync", version.String())
		return nil
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see --help", flag.Arg(0))
	case options.Concurrent < 1:
		return errors.New("--concurrent must be at least 1")
	case memory.Value() < 64<<20:
		return errors.New("--memory-limit must be at least 64Mi")
	case options.Namespace == "":
		return errors.New("--namespace must not be empty")
	}
	if options.MemoryLimit = memory.Value(); os.Getenv("GOMEMLIMIT") == "" {
		// The rest is for the program itself, and for what the collector is late for.
		debug.SetMemoryLimit(options.MemoryLimit * 3 / 4)
	}
	options.WatchNamespaces = strings.FieldsFunc(*watched, func(r rune) bool { return r == ',' || r == ' ' })
	settings.LeaderElectionID, settings.LeaderElectionNamespace = leaseName(options.WatchNamespaces), options.Namespace
	if settings.Metrics.SecureServing {
		settings.Metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	log := zap.New(zap.UseFlagOptions(&logging))
	ctrl.SetLogger(log)
	klog.SetLogger(log)

	config, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("find the cluster: %w", err)
	}
	manager, err := controllers.NewManager(config, settings, options)
	if err != nil {
		return err
	}
	if err := errors.Join(manager.AddHealthzCheck("ping", healthz.Ping), manager.AddReadyzCheck("ping", healthz.Ping)); err != nil {
		return err
	}
	log.Info("Starting", "version", version.String(), "namespace", options.Namespace)
	return manager.Start(ctrl.SetupSignalHandler())
}

// leaseName gives each shard a leader of its own.
func leaseName(namespaces []string) string {
	const name = "forcesync.forcesync.dev"
	if len(namespaces) == 0 {
		return name
	}
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(namespaces)), ",")))
	return fmt.Sprintf("%x.%s", sum[:4], name)
}
