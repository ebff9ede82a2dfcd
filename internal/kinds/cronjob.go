package kinds

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() {
	register("batch", "CronJob", Kind{
		PodSpec:       []string{"spec", "jobTemplate", "spec", "template", "spec"},
		HasDependents: true,
		Handover:      endRunFirst,
		Check: func(_ context.Context, change *Change) error {
			if change.Propagation != metav1.DeletePropagationOrphan {
				change.AlsoDeletes = append(change.AlsoDeletes, "its Jobs and their Pods")
			}
			return nil
		},
	})
}
