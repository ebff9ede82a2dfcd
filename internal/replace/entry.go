package replace

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
)

// Entry is all that it takes to finish a replacement. It is stored in the journal, so its JSON
// has to stay readable by later releases.
type Entry struct {
	Old *unstructured.Unstructured `json:"old,omitempty"`
	// New is the body of the create, with the carried values.
	New *unstructured.Unstructured `json:"new"`
	// Declared is the part of New that Manager goes on owning.
	Declared *unstructured.Unstructured `json:"declared"`
	Manager  string                     `json:"manager"`
	Revision string                     `json:"revision"`
	// Shared means that New is a copy of Old, whose managers get back all that has not changed.
	Shared bool `json:"shared,omitempty"`
	// Latest is what others have made of a shared Old since its delete. Nothing of it has been rehearsed.
	Latest *unstructured.Unstructured `json:"latest,omitempty"`
	// overtaken means that New has been brought up to date, perhaps in place of declared values.
	overtaken bool
	// earlier is what an interrupted run set out to create. It is recognized, and never created.
	earlier *Entry
	// Orphaned means that Old's dependents, among them Orphans, are looked after once New exists.
	Orphaned bool                `json:"orphaned,omitempty"`
	Orphans  []v1alpha1.Leftover `json:"orphans,omitempty"`
	// AwaitsPods means that Old goes before its Pods do, and that the create has to wait for them.
	AwaitsPods bool `json:"awaitsPods,omitempty"`
	// Confidential keeps the objects' strings out of messages.
	Confidential bool `json:"confidential,omitempty"`
	// Usage is New's share of a quota with the server's defaults, where those can matter.
	Usage corev1.ResourceList `json:"usage,omitempty"`
	// Edit is the newest edit of the manifest that may be created in New's place. It has no Old of its own.
	Edit *Entry `json:"edit,omitempty"`
}

// next returns what a create tries first.
func (e *Entry) next() *Entry {
	if e.Edit == nil {
		return e
	}
	edit := *e.Edit
	edit.Old = e.Old
	return &edit
}

// Demand is the replacement as quotas see it.
func (e *Entry) Demand() kinds.Demand {
	return kinds.Demand{Old: e.Old, Next: e.New, Defaulted: e.Usage, Replaces: true}
}
