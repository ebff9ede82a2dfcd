package kinds

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func init() {
	register("apps", "Deployment", Kind{
		PodSpec:       templateSpec,
		HasDependents: true,
		Handover:      handOverDeployment,
		Check:         noteLostPods,
		OrphanFate: func(deployment, replicaSet *unstructured.Unstructured) (Fate, error) {
			return handOver(deployment, replicaSet, hasAllReplicas(deployment))
		},
	})
}

func handOverDeployment(ctx context.Context, change *Change) error {
	replicaSets, err := change.orphan(ctx)
	if err != nil {
		return err
	}
	running := slices.DeleteFunc(replicaSets, func(replicaSet *unstructured.Unstructured) bool {
		return number(replicaSet, "spec", "replicas")+number(replicaSet, "status", "replicas") == 0
	})
	adopted, err := adopts(change.New, running...)
	if err != nil {
		return err
	}
	// With none running, Pods may still be terminating; with no right to look, there may be anything.
	if text(change.New.Object, "spec", "strategy", "type") == string(appsv1.RecreateDeploymentStrategyType) && (!adopted || len(running) == 0) {
		change.stopFirst("its strategy is Recreate")
	} else if !adopted {
		change.AlsoDeletes = append(change.AlsoDeletes, "its old ReplicaSets, once the new Pods are available")
	}
	return nil
}
