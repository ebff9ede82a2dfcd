package force

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Request is a change of some objects. Each of its methods that returns a Request returns a copy, so
// one can be kept and used again.
//
// The objects are one change: no edit is written until all have passed their dry runs. They go in
// the order in which they depend on each other, and the annotations of a ForceSync's manifests, such
// as forcesync.dev/wave and forcesync.dev/recreate-on, work here too.
type Request struct {
	client  *Client
	objects []manifest.Object
	// departed have left the request since its earlier version.
	departed []tenant.Ref
	// invalid is why the objects could not be read.
	invalid error
	settings

	approvals []string
	// only is nil unless a plan bounds the request.
	only           *confirmed
	nodePorts      utilnet.PortRange
	timeout        time.Duration
	watch          func(Result)
	waitForHealth  bool
	skipsHandover  bool
	retries        bool
	showsDefaults  bool
	removesEmpties bool
}

// settings say what a request does to an object. A journal keeps them, for [Client.Interrupted].
type settings struct {
	Operation          operation             `json:"operation"`
	Patch              *replace.Patch        `json:"patch,omitempty"`
	Manager            string                `json:"manager"`
	Policy             v1alpha1.ForcePolicy  `json:"policy"`
	Conflicts          v1alpha1.Conflicts    `json:"conflicts"`
	Claims             v1alpha1.VolumeClaims `json:"claims"`
	Propagation        v1alpha1.Propagation  `json:"propagation,omitempty"`
	GracePeriodSeconds *int64                `json:"gracePeriodSeconds,omitempty"`
	Release            string                `json:"release,omitempty"`
}

type operation string

const (
	applyOperation   operation = "apply"
	createOperation  operation = "create"
	replaceOperation operation = "replace"
	patchOperation   operation = "patch"
)

func (c *Client) request(op operation, objects []runtime.Object) Request {
	r := Request{client: c, settings: settings{
		Operation: op, Manager: c.manager, Policy: v1alpha1.ForceNever, Conflicts: v1alpha1.ConflictsFail, Claims: v1alpha1.VolumeClaimsExpand,
	}}
	r.objects, r.invalid = c.read(objects)
	return r
}

// Apply is a server-side apply of typed or unstructured objects. It creates those that are absent.
// Their status and what the server sets in their metadata are left out.
func (c *Client) Apply(objects ...runtime.Object) Request { return c.request(applyOperation, objects) }

// Create creates objects, and is refused if a name is taken. With [Request.Force] it recreates
// whatever has the name, unless a forced request has made that from the same object.
func (c *Client) Create(objects ...runtime.Object) Request {
	return c.request(createOperation, objects)
}

// Replace is Apply, but also takes or removes the fields of other managers. It keeps finalizers,
// owner references, allocated addresses, and the replicas if the object names none.
func (c *Client) Replace(objects ...runtime.Object) Request {
	return c.request(replaceOperation, objects).ForceConflicts()
}

// Patch makes a strategic, merge or JSON patch. Of target, only the kind, the namespace and the name count.
func (c *Client) Patch(target runtime.Object, patchType types.PatchType, patch []byte) Request {
	r := c.request(patchOperation, []runtime.Object{target})
	for i, object := range r.objects {
		r.objects[i] = identityOf(object)
	}
	r.Patch = &replace.Patch{Type: patchType, JSON: slices.Clone(patch)}
	return r
}

// Force allows the recreate of an object whose change cannot be made in place.
func (r Request) Force() Request {
	r.Policy = v1alpha1.ForceIfImmutable
	return r
}

// ForceOnChange is Force, but recreates an object for any change.
func (r Request) ForceOnChange() Request {
	r.Policy = v1alpha1.ForceOnChange
	return r
}

// ForceConflicts takes the fields that other managers have set to other values. It deletes nothing.
func (r Request) ForceConflicts() Request {
	r.Conflicts = v1alpha1.ConflictsTake
	return r
}

// Approve consents to the losses that a [Change] or a [HeldError] has named. An ID stands for one UID
// and one revision of an object, so an old one approves nothing else.
func (r Request) Approve(ids ...string) Request {
	r.approvals = slices.Concat(r.approvals, ids)
	return r
}

// Only holds every recreate that is not in plan, so that a person who has seen the plan is not
// surprised by what the cluster has become since.
func (r Request) Only(plan []Change) Request {
	r.only = confirmedIn(plan)
	return r
}

// Propagation says what a delete does to the old object's dependents. By default that goes by the
// kind, and keeps Pods and claims wherever it can.
func (r Request) Propagation(policy metav1.DeletionPropagation) Request {
	r.settings.Propagation = v1alpha1.Propagation(policy)
	return r
}

// GracePeriod takes the place of the deleted object's own. It counts in whole seconds.
func (r Request) GracePeriod(period time.Duration) Request {
	r.GracePeriodSeconds = new(max(int64(period/time.Second), 0))
	return r
}

// KeepClaims leaves a StatefulSet's claims at their size. By default they grow with their templates.
func (r Request) KeepClaims() Request {
	r.Claims = v1alpha1.VolumeClaimsKeep
	return r
}

// ForRelease says that the request is made for a Helm release. The recreate of another release's
// object needs an approval, and so does that of any release's without this.
func (r Request) ForRelease(name string) Request {
	r.Release = name
	return r
}

// Since gives the objects as the field manager wrote them last, for a tool that keeps such a record
// and does not apply server-side. Just the fields that they had and the request lacks are then removed.
//
// [Request.Plan] lists the objects that the request no longer has as [Delete], with what their delete
// would lose. No request deletes them.
func (r Request) Since(earlier ...runtime.Object) Request {
	objects, err := r.client.read(earlier)
	r.objects, r.departed, r.invalid = slices.Clone(r.objects), nil, cmp.Or(r.invalid, err)
	places := map[string]int{}
	for i, object := range r.objects {
		places[labelOf(r.client.refOf(object))] = i
	}
	for _, object := range objects {
		if at, stays := places[labelOf(r.client.refOf(object))]; stays {
			r.objects[at].Earlier = object.Unstructured
		} else {
			r.departed = append(r.departed, r.client.refOf(object))
		}
	}
	return r
}

// Select narrows the request to some of its objects, as a [Change] or an [Object] names them.
func (r Request) Select(refs ...Ref) Request {
	r.departed, r.objects = nil, where(r.objects, func(object manifest.Object) bool {
		own := r.client.refOf(object)
		return slices.ContainsFunc(refs, func(ref Ref) bool {
			return ref.Name == own.Name && tenant.GroupKind(tenant.Ref(ref)) == tenant.GroupKind(own) && cmp.Or(ref.Namespace, own.Namespace) == own.Namespace
		})
	})
	return r
}

// NodePortRange gives the API server's range, if it is not 30000-32767. A dry run does not check that.
func (r Request) NodePortRange(ports utilnet.PortRange) Request {
	r.nodePorts = ports
	return r
}

// Timeout bounds [Request.Do], which then returns an [*UnfinishedError].
func (r Request) Timeout(limit time.Duration) Request {
	r.timeout = limit
	return r
}

// WaitForHealth makes the request, and each of its waves, last until the objects are healthy. A Job is healthy once it is complete.
func (r Request) WaitForHealth() Request {
	r.waitForHealth = true
	return r
}

// SkipHandover lets [Request.Do] return, not Done, once all that is left is the wait for new Pods to
// take over from old ones. The same request finishes that later.
func (r Request) SkipHandover() Request {
	r.skipsHandover = true
	return r
}

// Retry tries again what was restored. Without it, the journal of a restore stays, and refuses the same
// object from then on, so that a controller cannot loop. With it, no such journal is kept.
func (r Request) Retry() Request {
	r.retries = true
	return r
}

// ShowDefaults has [Request.Plan] ask the server for the defaults of each recreated object, which a diff needs.
func (r Request) ShowDefaults() Request {
	r.showsDefaults = true
	return r
}

// Watch has [Request.Do] call report after each of its steps.
func (r Request) Watch(report func(Result)) Request {
	r.watch = report
	return r
}
