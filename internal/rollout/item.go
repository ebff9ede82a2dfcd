package rollout

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/hashkey"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// item is one record during a pass. One goroutine has it at a time.
type item struct {
	key key
	// member is nil if the item has left the set, or the set could not be loaded.
	member *member
	cached *cached
	record v1alpha1.ObjectStatus
	// stored is the record as the pass found it, or nil.
	stored *v1alpha1.ObjectStatus

	phase  Phase
	health kinds.Health
	// notice is worth knowing about a synced object, and changes no condition.
	notice string
	// claimsOverdue keeps the set from being ready, whatever the readiness.
	claimsOverdue bool
	// blocksOnlyItself means that the item's trouble does not stop the other objects of its wave.
	blocksOnlyItself bool
	// holdsUpNothing means that it waits for what a later stage or wave may have to do.
	holdsUpNothing bool
	// collides means that it is new, and was refused in a way that another object of its kind can cause.
	collides bool
	// timedOut means that its wait for health has lasted too long.
	timedOut bool
	// dropped takes the item out of the report.
	dropped bool
	// progress is where its replacement stood at the last Advance.
	progress replace.Progress
	// editWaits means that an edit reaches the replacement under way only as a last resort, and editsBarred not even then.
	editWaits, editsBarred bool
	// retrying means that the item has failed in a way that may pass.
	retrying bool
	// handover is what its leftovers wait for, and stuck why one could not be retired.
	handover replace.Wait
	stuck    error

	// resumed is set in the plan of a one-off run that would finish an interrupted replacement.
	resumed *replace.Entry

	// observed is set if a patch's earlier values have changed, and have yet to be stored.
	observed *patch.Saved

	// live is the object, if read holds.
	live *unstructured.Unstructured
	read bool
}

func newItem(k key, m *member, stored *v1alpha1.ObjectStatus, cached *cached, retry bool) *item {
	it := &item{key: k, member: m, cached: cached, stored: stored}
	if stored != nil {
		stored.DeepCopyInto(&it.record)
	}
	if m != nil {
		it.record.ObjectReference = m.ref
	}
	if m != nil && m.patch != nil && it.record.Patch == nil {
		it.record.Patch = &v1alpha1.PatchStatus{Name: m.patch.Name}
	}
	if retry && !it.record.InFlight() {
		it.record.Attempt = nil
	}
	if retry && it.record.Patch != nil {
		it.record.Patch.Reverts, it.record.Patch.ContestedBy = nil, ""
	}
	if m != nil && m.target.OneOff && !replace.OwnLeftovers(m.ref, it.record.Leftovers) {
		it.record.Leftovers = nil
	}
	if cached.launchFailed {
		it.record.Launch = nil
	}
	return it
}

// keyHashes gives a key to the hashes that were stored, or just made, without one.
func (it *item) keyHashes(key *hashkey.Key) {
	record := &it.record
	confidential := record.Patch == nil && it.key.kind == secretKind || hashkey.IsKeyed(record.Revision)
	if !confidential && (it.member == nil || !it.member.keyed) {
		return
	}
	if key == nil && hashkey.IsKeyed(record.Revision) && !hashkey.IsKeyed(record.Fingerprint) {
		record.Fingerprint = ""
	}
	if it.member != nil && it.member.target.Confidential {
		// These are hashes of single fields, from before the manifest moved into a Secret.
		record.Admitted = ""
	}
	record.Revision, record.Fingerprint, record.RecreateOn = key.Revision(record.Revision), key.Hash(record.Fingerprint), key.Hash(record.RecreateOn)
	if record.Attempt != nil {
		record.Attempt.Revision = key.Revision(record.Attempt.Revision)
	}
	if record.Launch != nil {
		record.Launch.Revision = key.Revision(record.Launch.Revision)
	}
}

// self lets each take items and decisions alike.
func (it *item) self() *item { return it }

func (it *item) ref() tenant.Ref { return it.record.ObjectReference }

func (it *item) String() string {
	if it.record.Patch != nil {
		return "Patch " + it.record.Patch.Name + " on " + it.ref().String()
	}
	return it.ref().String()
}

func (it *item) isMember() bool { return it.member != nil }

func (it *item) isEdited() bool { return it.member.target.Revision != it.record.Revision }

// isNew reports that the item's object has been looked for, and is not there.
func (it *item) isNew() bool {
	return it.member != nil && it.member.patch == nil && it.read && it.live == nil && !it.record.InFlight()
}

func (it *item) isIdleObject() bool {
	return it.record.Patch == nil && !it.record.InFlight() && it.phase == Pending
}

// undeleted reports that the record has a replacement whose delete has not landed.
func (it *item) undeleted() bool {
	return it.record.InFlight() && it.progress.Next == replace.DecideAgain
}

// underWay reports whether the item takes one of the slots of maxInFlight.
func (it *item) underWay() bool { return it.record.InFlight() || len(it.record.Leftovers) > 0 }

// Unfinished reports whether a record's owner must not go before it has dealt with the object.
func Unfinished(record *v1alpha1.ObjectStatus) bool {
	return record.InFlight() || len(record.Leftovers) > 0 || record.Patch != nil && record.Patch.Journal != ""
}

func (it *item) readLive(ctx context.Context, client *tenant.Client) (err error) {
	if !it.read {
		it.live, err = client.Get(ctx, it.ref())
		it.read = err == nil
	}
	return err
}

func (it *item) redactor() redact.Redactor {
	objects := []*unstructured.Unstructured{it.live}
	if it.member != nil {
		objects = append(objects, it.member.target.Manifest)
	}
	if it.cached.replacement != nil {
		old, next := it.cached.replacement.Objects()
		objects = append(objects, old, next)
	}
	// Without a manifest, the key on the revision tells that the object came from a Secret.
	return redact.New(it.member != nil && it.member.fromSecret || it.member == nil && hashkey.IsKeyed(it.record.Revision), objects...)
}
