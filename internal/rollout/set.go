package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/hashkey"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/window"
)

// Set is what a front wants of the cluster.
type Set struct {
	// Owner marks the objects. Without one, no other owner's mark keeps an object from being planned.
	Owner string
	// CreatedAt is when the owner was created. An older object with its mark has been restored, or the owner has.
	CreatedAt time.Time
	// Namespace is for objects that name none.
	Namespace string
	// Manifests is nil if Problem kept them from being read. The Cache goes by the pointer, so a
	// change of them or of Options needs a new one.
	Manifests *Manifests
	Problem   *refusal.Error
	Options   Options
	// Key keys the hashes of confidential objects. A plan made outside the operator has none.
	Key *hashkey.Key
	// OneOff is nil for the set of a ForceSync.
	OneOff *OneOff
	// Tentative means that the manifests are only being tried out, so their settings reach no record.
	Tentative bool
}

// Manifests are the objects and patches of a set. They are never changed.
type Manifests struct {
	// Version, if set, is the same whenever the same manifests and Options have been read again.
	Version string
	Objects []manifest.Object
	Patches []Patch
	// Once takes the place of the content of the one object in a one-off run.
	Once *replace.Patch
	// EmptyKey names a source key without objects. It may have been emptied by mistake, so nothing is pruned.
	EmptyKey string
}

// Patch is a patch's settings and its partial object.
type Patch struct {
	Spec   v1alpha1.Patch
	Object manifest.Object
}

// Options are the settings of a set, with their defaults filled in.
type Options struct {
	FieldManager string
	Strategy     v1alpha1.Strategy
	Conflicts    v1alpha1.Conflicts
	IgnoreFields []v1alpha1.IgnoreRule
	Force        v1alpha1.Force
	Windows      window.Calendar
	NodePorts    utilnet.PortRange
	// WaitForHealth holds a wave back until those before it are healthy.
	WaitForHealth bool
	// HealthTimeout is when a wait for health counts as failed. Zero means never.
	HealthTimeout time.Duration
	// HealthCheck judges an object in place of the built-in rules, if it reports true. It may be nil.
	HealthCheck func(live *unstructured.Unstructured) (kinds.Health, bool)
	// Remedies word the ways on as the front knows them.
	Remedies refusal.Remedies
	// Prune deletes what leaves the set. DeleteOnRemove says that Remove will delete the rest.
	Prune, DeleteOnRemove bool

	// Approvals and StatusRoom may change from one call to the next.
	Approvals []string
	// ApprovalOrigin is what the history keeps with the ID of each approval that is acted on.
	ApprovalOrigin v1alpha1.GivenApproval
	// StatusRoom is how many bytes the Store has for the records.
	StatusRoom int
}

// BlockedAfter is how long a delete may take before that is reported.
func (o *Options) BlockedAfter() time.Duration {
	return time.Duration(o.Force.BlockedAfterSeconds) * time.Second
}

// State is what earlier calls have stored. It is only read.
type State struct {
	Records []v1alpha1.ObjectStatus
	History []v1alpha1.HistoryEntry
	// Retry asks for another try at what was restored.
	Retry bool
}
