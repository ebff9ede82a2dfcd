// Store is a small controller that keeps a StatefulSet for each ConfigMap with the label
// example.com/store. The ConfigMap's keys image and storage say what runs, and on how large a disk.
//
// A larger disk changes the StatefulSet's claim template, which is immutable. Package force recreates
// the StatefulSet around its running Pods, and grows their claims.
package main

import (
	"fmt"
	"os"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

func main() {
	ctrl.SetLogger(zap.New())
	manager, err := newManager(ctrl.GetConfigOrDie())
	if err == nil {
		err = manager.Start(ctrl.SetupSignalHandler())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
