package rollout

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// item is one entry of status.objects during a pass. One goroutine has it at a time.
type item struct {
	key key
	// member is nil if the item has left the set, or the set could not be loaded.
	member *member
	cached *cached
	record v1alpha1.ObjectStatus
	// stored is the record as the pass found it in the status, or nil.
	stored *v1alpha1.ObjectStatus

	state State
	// blocksOnlyItself means that the item's trouble does not stop the other objects of its wave.
	blocksOnlyItself bool
	// dropped takes the item out of the status.
	dropped bool
	// undeleted means that the status has a replacement whose delete has not landed.
	undeleted bool
	// storing means that the replacement's next step has to be in the status before it is taken.
	storing bool
	// stuck is why a leftover could not be retired.
	stuck  error
	health kinds.Health

	live *unstructured.Unstructured
	read bool
	plan replace.Plan
	// saved is set if a patch's earlier values have to be stored before its plan is carried out.
	saved *patch.Saved
}

// gatherItems pairs the members with their records. Records without a member follow.
func (p *pass) gatherItems() {
	records, stored := p.ForceSync.Status.Objects, map[key]*v1alpha1.ObjectStatus{}
	for i := range records {
		stored[keyOf(&records[i])] = &records[i]
	}
	if p.set != nil {
		requestedAt := p.ForceSync.Annotations[v1alpha1.AnnotationRequestedAt]
		retry := requestedAt != p.report.RequestedAt && requestedAt != ""
		for _, m := range p.set.members {
			// A deleted ForceSync takes on nothing, and does not take back what it has let go of.
			if stored[m.key] != nil || !p.deleting() {
				p.addItem(m.key, stored[m.key]).join(m, retry, p.dryRun)
			}
			delete(stored, m.key)
		}
	}
	// A request that finds the set unreadable is answered too, or whoever waits for it would wait in vain.
	if requestedAt := p.ForceSync.Annotations[v1alpha1.AnnotationRequestedAt]; requestedAt != "" {
		p.report.RequestedAt = requestedAt
	}
	for i := range records {
		if k := keyOf(&records[i]); stored[k] == &records[i] {
			p.addItem(k, &records[i])
		}
	}
}

func (p *pass) addItem(k key, stored *v1alpha1.ObjectStatus) *item {
	if p.Cache.objects == nil {
		p.Cache.objects = map[key]*cached{}
	}
	if p.Cache.objects[k] == nil {
		p.Cache.objects[k] = &cached{}
	}
	it := &item{key: k, cached: p.Cache.objects[k], stored: stored}
	if stored != nil {
		stored.DeepCopyInto(&it.record)
	}
	p.items = append(p.items, it)
	return it
}

// join brings the record up to date with what the member says.
func (it *item) join(m *member, retry, dryRun bool) {
	it.member, it.record.ObjectReference = m, m.ref
	if attempt := it.record.Attempt; attempt != nil && !it.record.InFlight() && (retry || attempt.Revision != m.target.Revision && !dryRun) {
		it.record.Attempt = nil
	}
	if m.patch != nil && it.record.Patch == nil {
		it.record.Patch = &v1alpha1.PatchStatus{Name: m.patch.Name}
	}
	if dryRun && it.stored != nil {
		return
	}
	if m.patch != nil {
		it.record.Patch.OnDelete, it.record.Patch.TransferTo = m.patch.OnDelete, m.patch.TransferTo
		return
	}
	it.record.Removal = v1alpha1.Removal{
		Wave: m.options.Wave, Keep: m.options.Keep || manifest.Kept(m.target.Manifest.GetAnnotations()),
		Approved: m.options.Approval == v1alpha1.ApprovalAutomatic, Propagation: m.options.Propagation,
	}
}

func (it *item) ref() tenant.Ref { return it.record.ObjectReference }

func (it *item) String() string {
	if it.record.Patch != nil {
		return "Patch " + it.record.Patch.Name + " on " + it.ref().String()
	}
	return it.ref().String()
}

func (it *item) last() replace.Record {
	return replace.Record{UID: it.record.UID, Revision: it.record.Revision, Fingerprint: it.record.Fingerprint, Admitted: it.record.Admitted}
}

// underWay reports whether the item takes one of the slots of maxInFlight.
func (it *item) underWay() bool { return it.record.InFlight() || len(it.record.Leftovers) > 0 }

// unfinished reports whether the ForceSync must not go before it has dealt with the item.
func (it *item) unfinished() bool {
	return it.underWay() || it.record.Patch != nil && it.record.Patch.Journal != ""
}

func (it *item) redactor() redact.Redactor {
	objects := []*unstructured.Unstructured{it.live}
	if it.member != nil {
		objects = append(objects, it.member.target.Manifest)
	}
	if it.cached.replacement != nil {
		objects = append(objects, it.cached.replacement.Objects()...)
	}
	return redact.For(objects...)
}

// describe sets the record's reason and message, and clears what belonged to an earlier one.
func (it *item) describe(reason, message string) {
	record := &it.record
	if record.Reason == v1alpha1.ReasonDryRun || record.Action == v1alpha1.ActionRefuse || record.ApprovalID != "" && record.Reason != v1alpha1.ReasonResultUnknown {
		// The action was a plan or a refusal, not something done.
		record.Action = v1alpha1.ActionNone
	}
	if !record.InFlight() {
		if record.Replacement != nil {
			record.Action = v1alpha1.ActionNone
		}
		record.Replacement = nil
	}
	record.Reason, record.Message, record.ApprovalID = reason, "", ""
	if message != "" {
		record.Message = clip(it.String() + ": " + message)
	}
}

// mark puts an item in the state that goes with reason, and sees to it that it is looked at again.
func (p *pass) mark(it *item, reason, message string) {
	it.describe(reason, message)
	it.state, it.cached.seen.resourceVersion = stateFor(reason), ""
	if (it.state == Refused || reason == v1alpha1.ReasonInUse) && !it.record.InFlight() {
		it.record.Action = v1alpha1.ActionRefuse
	}
	if it.state != Pending {
		p.lookAgain(it, reason)
	}
	news := it.stored == nil || it.stored.Reason != reason || it.stored.Message != "" && it.stored.Message != it.record.Message
	if it.state >= Held && news {
		p.emit(Event{Warning: true, Refusal: true, Reason: reason, Message: it.record.Message, Object: it.ref(), UID: it.record.UID})
	}
}

func (p *pass) lookAgain(it *item, reason string) {
	if it.record.InFlight() && it.state == Refused {
		// The object is missing, so even a refusal that only an edit should cure is tried again.
		reason = v1alpha1.ReasonDenied
	}
	p.retryIn(it.cached.trouble.delay(reason))
	switch reason {
	case v1alpha1.ReasonWaitingForDeletion, v1alpha1.ReasonDeletionBlocked, v1alpha1.ReasonPruning, v1alpha1.ReasonHandingOver,
		v1alpha1.ReasonWaitingForHealth, v1alpha1.ReasonTargetNotFound:
		if _, watched := p.Cache.Follower.Peek(it.ref()); !watched || reason == v1alpha1.ReasonHandingOver {
			p.retryIn(it.cached.trouble.pollDelay(reason))
		}
	}
}

func (p *pass) fail(it *item, err error) {
	problem := refusal.Explain(err, it.redactor())
	it.plan, it.storing = replace.Plan{}, false
	it.blocksOnlyItself = it.blocksOnlyItself || it.record.Patch != nil && problem.Reason == v1alpha1.ReasonFieldConflict
	p.mark(it, problem.Reason, problem.Message)
}
