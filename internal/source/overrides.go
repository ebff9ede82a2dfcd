package source

import (
	"cmp"
	"maps"
	"strings"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
)

// override sets the options of the objects that overrides select. Their content, and so their revision, stays as it is.
func override(objects []manifest.Object, overrides []v1alpha1.Override) error {
	for i, rule := range overrides {
		if err := new(manifest.Options).Read(rule.Annotations); err != nil {
			return refusal.New(v1alpha1.ReasonInvalidSpec, "spec.overrides[%d]: %v.", i, err)
		}
	}
	for i := range objects {
		kind, name, annotations := objects[i].GroupVersionKind(), objects[i].GetName(), map[string]string{}
		for _, rule := range overrides {
			if cmp.Or(rule.Group, kind.Group) == kind.Group && strings.EqualFold(cmp.Or(rule.Kind, kind.Kind), kind.Kind) && cmp.Or(rule.Name, name) == name {
				maps.Copy(annotations, rule.Annotations)
			}
		}
		if err := objects[i].Options.Read(annotations); err != nil {
			return err
		}
	}
	return nil
}
