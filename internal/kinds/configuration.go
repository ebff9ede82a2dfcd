package kinds

import (
	"context"
	"maps"
	"slices"

	"github.com/forcesync/forcesync/internal/refusal"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

func init() {
	configuration := Kind{CannotUpdate: changesImmutableData, Check: checkConfiguration}
	register("", "ConfigMap", configuration)
	register("", "Secret", configuration)
}

var dataFields = []string{"data", "binaryData"}

func entries(object *unstructured.Unstructured, field string) map[string]any {
	content, _ := object.Object[field].(map[string]any)
	return content
}

func changesImmutableData(live, body *unstructured.Unstructured) bool {
	return live.Object["immutable"] == true && slices.ContainsFunc(dataFields, func(field string) bool {
		for key, value := range entries(body, field) {
			if entries(live, field)[key] != value {
				return true
			}
		}
		return false
	})
}

func checkConfiguration(_ context.Context, change *Change) error {
	var lost []string
	for _, field := range dataFields {
		for _, key := range slices.Sorted(maps.Keys(entries(change.Old, field))) {
			kept := change.New != nil && entries(change.New, field)[key] != nil
			if !kept && !change.Ours.Has(fieldpath.MakePathOrDie(field, key)) {
				lost = append(lost, field+"."+key)
			}
		}
	}
	if len(lost) > 0 {
		change.Losses = append(change.Losses, "what others wrote under "+refusal.ShortList(lost)+" would be lost")
	}
	if change.New != nil && change.Old.Object["immutable"] == true {
		change.Cautions = append(change.Cautions, "running Pods may keep the old content of an immutable "+change.Old.GetKind()+" until they restart")
	}
	return nil
}
