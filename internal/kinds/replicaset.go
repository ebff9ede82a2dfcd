package kinds

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func init() {
	register("apps", "ReplicaSet", Kind{
		PodSpec:       templateSpec,
		HasDependents: true,
		Handover:      handOverReplicaSet,
		Check:         noteLostPods,
		OrphanFate: func(replicaSet, pod *unstructured.Unstructured) (Fate, error) {
			return handOver(replicaSet, pod, hasAllReplicas(replicaSet))
		},
	})
	register("", "ReplicationController", Kind{PodSpec: templateSpec, HasDependents: true, Check: noteLostPods})
}

func handOverReplicaSet(ctx context.Context, change *Change) error {
	pods, err := change.orphan(ctx)
	if err != nil {
		return err
	}
	adopted, err := adopts(change.New, pods...)
	if !adopted {
		change.AlsoDeletes = append(change.AlsoDeletes, "its old Pods, once the new ones are available")
	}
	return err
}
