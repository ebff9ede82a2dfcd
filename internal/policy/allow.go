package policy

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Purpose is why an object is to be deleted.
type Purpose int

// The purposes of a delete.
const (
	// Recreate makes room for the object's successor.
	Recreate Purpose = iota + 1
	// Prune removes what has left the manifests, or what goes with a deleted set.
	Prune
	// Leftover removes a replaced workload's old Pod or ReplicaSet. The recreate's approval covers it.
	Leftover
	// Source removes a source that wrap made, once it is no longer needed.
	Source
	// Update deletes nothing, and is judged only for its Losses.
	Update
)

// Delete is a delete whose dry run has passed, and what is known about it.
type Delete struct {
	Purpose  Purpose
	Object   tenant.Ref
	Deletion tenant.Deletion
	// Record is what was last synced under the object's name.
	Record v1alpha1.ObjectStatus
	// Protected means that something would be lost, or that a check could not be made.
	Protected bool
	// Scope is set if more can come to be at stake without an edit. An approval covers only this much.
	Scope string
	// Losses are what else no manifest would bring back.
	Losses []Loss
	// Awaits says what a prune should wait for, if anything.
	Awaits string

	// The rest is about a recreate. Revision is the one to be written, and PlainRevision the same
	// without a key, for approvals that were given before there was one.
	Revision, PlainRevision string
	// Requested means that recreate-on or OnChange asks for it, so that it needs no proof.
	Requested bool
	// Rerun means that a person has approved another run of a failed Job.
	Rerun bool
	// Unproven means that the change may not be the user's, or may not be what the server refuses.
	Unproven bool
	// Drifted means that somebody else changed one of the fields that need it.
	Drifted bool
	// Displaced means that the object has taken the place of the one that the revision was written for.
	Displaced bool
	// CreateFailing means that another object of the set was deleted and cannot be created.
	CreateFailing bool
}

// Permit lets one incarnation of an object be deleted. The zero value permits nothing.
type Permit struct {
	object   tenant.Ref
	deletion tenant.Deletion
}

// Delete returns what is permitted.
func (p Permit) Delete() (object tenant.Ref, deletion tenant.Deletion, permitted bool) {
	return p.object, p.deletion, p.deletion.UID != ""
}

// Cause is why a delete is held.
type Cause int

// The causes of a hold.
const (
	Forbidden Cause = iota + 1
	Contested
	KeyLost
	Drifted
	Unproven
	Manual
	Protected
	OutsideWindow
	CreateFailing
	Awaiting
)

// Hold keeps a delete from going now.
type Hold struct {
	Cause Cause
	// ApprovalID is set if an approval lifts the hold.
	ApprovalID string
	// Losses come with any hold that an approval lifts, because that approval covers them.
	Losses []Loss
	// Opens is when the next window does.
	Opens time.Time
}

// Reason is the hold's reason in a status.
func (h *Hold) Reason() string {
	return cmp.Or(map[Cause]string{
		Forbidden: v1alpha1.ReasonForceNotAllowed, Contested: v1alpha1.ReasonContested, Drifted: v1alpha1.ReasonDrifted,
		OutsideWindow: v1alpha1.ReasonOutsideWindow, CreateFailing: v1alpha1.ReasonQueued, Awaiting: v1alpha1.ReasonPruning,
	}[h.Cause], v1alpha1.ReasonAwaitingApproval)
}

// Allow judges every delete, and every update that would lose something. A delete gets either a Permit or a Hold.
func Allow(d Delete, rules Rules, now time.Time) (Permit, *Hold) {
	var hold *Hold
	switch d.Purpose {
	case Recreate:
		hold = holdRecreate(d, rules, now)
	case Update:
		if len(d.Losses) > 0 && rules.Approval != v1alpha1.ApprovalAutomatic {
			return Permit{}, d.unlessApproved(Protected, rules)
		}
		return Permit{}, nil
	case Prune:
		hold = holdPrune(d, rules)
	case Leftover, Source:
	default:
		hold = &Hold{Cause: Forbidden}
	}
	if hold != nil {
		return Permit{}, hold
	}
	return Permit{d.Object, d.Deletion}, nil
}

// approvalID stands for writing a revision.
func (d Delete) approvalID(revision string) string {
	scope := d.Scope
	for _, loss := range d.Losses {
		scope += loss.Scope
	}
	return ApprovalID(d.Deletion.UID, revision+scope)
}

// unlessApproved returns the hold on writing the revision. There is none without a cause.
func (d Delete) unlessApproved(cause Cause, rules Rules) *Hold {
	id := d.approvalID(d.Revision)
	if cause == 0 || rules.Approved(id) || d.PlainRevision != "" && rules.Approved(d.approvalID(d.PlainRevision)) {
		return nil
	}
	return &Hold{Cause: cause, ApprovalID: id, Losses: d.Losses}
}

func holdPrune(d Delete, rules Rules) *Hold {
	losses, id := d.atStake(rules), ApprovalID(d.Deletion.UID, "delete")
	if (d.Protected || len(losses) > 0) && !d.Record.Removal.Approved && !rules.Approved(id) {
		return &Hold{Cause: Protected, ApprovalID: id, Losses: losses}
	}
	if d.Awaits != "" {
		return Wait(d.Deletion.UID, rules)
	}
	return nil
}

// Wait returns the hold of a prune that ought to wait, or nil if a person has let it go now. That
// approval has an ID of its own, because it is no consent to a loss.
func Wait(uid types.UID, rules Rules) *Hold {
	if id := ApprovalID(uid, "now"); !rules.Approved(id) {
		return &Hold{Cause: Awaiting, ApprovalID: id}
	}
	return nil
}

func holdRecreate(d Delete, rules Rules, now time.Time) *Hold {
	if rules.Force == v1alpha1.ForceNever {
		return &Hold{Cause: Forbidden}
	}
	if hold := d.unlessApproved(needsApproval(d, rules), rules); hold != nil {
		return hold
	}
	if open, opens := rules.Windows.Open(now); !open {
		return &Hold{Cause: OutsideWindow, Opens: opens}
	}
	if d.CreateFailing {
		return &Hold{Cause: CreateFailing}
	}
	return nil
}

// needsApproval returns 0 for a recreate that may go unasked.
func needsApproval(d Delete, rules Rules) Cause {
	edit := EditOf(d.Record, d.Revision, rules)
	unearned, atStake := !edit.earnsRecreate(d.Requested), (d.Protected || len(d.Losses) > 0) && rules.Approval != v1alpha1.ApprovalAutomatic
	switch {
	case d.Rerun && !atStake:
		return 0
	case d.Rerun:
		return Protected
	case d.Displaced, unearned && d.Record.UID != d.Deletion.UID:
		return Contested
	case edit == Unknown:
		return KeyLost
	case unearned, d.Drifted:
		return Drifted
	case d.Unproven:
		return Unproven
	case cmp.Or(rules.Approval, rules.DefaultApproval) == v1alpha1.ApprovalManual:
		return Manual
	case atStake:
		return Protected
	}
	return 0
}
