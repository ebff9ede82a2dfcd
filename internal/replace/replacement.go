package replace

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Replacement is a delete and create under way; sequence.go has the steps. Its state is a record in
// the status and an Entry in the journal, so it can be dropped and resumed between any two calls.
// It is safe for concurrent use.
type Replacement struct {
	mu    sync.Mutex
	entry Entry
	// unsent holds from Begin to the first Advance. Nothing else ever sends the delete.
	unsent bool
	// paused keeps Create from acting on an entry that is out of date.
	paused bool

	// latest is the old object as it was last seen, for the values that are carried over.
	latest *unstructured.Unstructured

	// These only save requests and repeated Events, or feed a metric.
	created     *created
	goneAt      time.Time
	refusedEdit string
	deleteNoted bool
}

// created is an object that we have created and not yet reported.
type created struct {
	object *unstructured.Unstructured
	entry  *Entry
	// at is zero if the server's answer was lost.
	at       time.Time
	cautions []string
}

// Input is what one call of Advance goes by.
type Input struct {
	Record v1alpha1.ObjectStatus
	Now    time.Time
	// Saved means that the caller has just stored what Begin returned, or what Save asked for.
	Saved bool
	// Permit is needed by the first call after Begin.
	Permit policy.Permit
	// Seen is the old object, if a watch shows that it is still terminating. It spares a read.
	Seen *tenant.Sighting
	// Last is the old object as a watch saw it go. It may be nil.
	Last *unstructured.Unstructured
	// Target is what the manifest says now, if that is known. MayGo lets an edit of it be created.
	Target *Target
	MayGo  bool
	// OutOfTurn keeps the edit for when nothing else can be created, because earlier waves are not done.
	OutOfTurn bool
	// Unwanted means that no edit will come: the manifest has left, or the whole set is going.
	Unwanted bool
}

// Next is what the caller of Advance has to do.
type Next int

// What can come next.
const (
	// Save asks for the Record and any Entry to be stored, and then for another Advance.
	Save Next = iota + 1
	// WaitForOldUID asks for another Advance, or a Create, once the old object has gone.
	WaitForOldUID
	// WaitForPods asks for another Advance in a while.
	WaitForPods
	// Retry asks for another Advance soon.
	Retry
	// DecideAgain means that the delete has not landed. The caller begins afresh, or calls it off.
	DecideAgain
	// Done means that the replacement has ended.
	Done
)

// Progress is where a replacement stands. Record and Events come with an error too.
type Progress struct {
	Next   Next
	Record v1alpha1.ObjectStatus
	Events []Event

	// Entry is set under Save if the journal has to change.
	Entry *Entry
	// Reason and Message describe a Save or a Retry.
	Reason, Message string
	// Old and Pods are what a wait is for.
	Old  tenant.Sighting
	Pods []string
	// Live is the object under the name, if any, under DecideAgain and Done.
	Live *unstructured.Unstructured
	// Ended is set under Done. Absence is how long the name was free, if that was seen.
	Ended   v1alpha1.HistoryEntry
	Absence time.Duration
}

// Event is a sentence for people about the object or, if that is set, about its Leftover.
type Event struct {
	Reason, Message string
	UID             types.UID
	Leftover        tenant.Ref
	// ApprovalID is set if the Leftover went on an approval of its own.
	ApprovalID string
}

// Begin returns the replacement, and the record to store with its Entry before the first Advance.
func Begin(rehearsal *Rehearsal, record v1alpha1.ObjectStatus, journal string, now time.Time) (*Replacement, v1alpha1.ObjectStatus) {
	record.Action, record.Launch, record.Replacement = v1alpha1.ActionRecreate, nil, &v1alpha1.Replacement{
		OldUID: rehearsal.Entry.Old.GetUID(), Step: v1alpha1.StepDeleting, Fields: rehearsal.Fields, StartedAt: new(stored(now)), Journal: journal,
	}
	return &Replacement{entry: rehearsal.Entry, unsent: true}, record
}

// Resume takes up the replacement that entry describes. It can never send the delete.
func Resume(entry Entry) *Replacement { return &Replacement{entry: entry, latest: entry.Latest} }

// stored rounds a time as the status does, so that an unchanged record compares equal.
func stored(now time.Time) metav1.Time { return metav1.NewTime(now).Rfc3339Copy() }

// Create makes the first try at the create, for a watch that has just seen the old UID go. Advance
// reports the result, and meets any error again.
func (r *Replacement) Create(ctx context.Context, client *tenant.Client, last *unstructured.Unstructured) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.see(last)
	if next := r.entry.next(); r.created == nil && !r.paused && !r.entry.AwaitsPods && !Expires(next.New) {
		r.goneAt = time.Now()
		_ = r.create(ctx, client, next)
	}
}

// Pause keeps Create from doing anything before the next Advance.
func (r *Replacement) Pause() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paused = true
}

// Created reports whether the object is known to be back.
func (r *Replacement) Created() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.created != nil
}

// Objects returns the object as it was before the delete, and the one that a create tries first.
func (r *Replacement) Objects() (old, next *unstructured.Unstructured) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entry.Old, r.entry.next().New
}

// Journalled returns what the journal has, or would have.
func (r *Replacement) Journalled() *Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return new(r.entry)
}

// Demand is the replacement as quotas see it.
func (r *Replacement) Demand() kinds.Demand {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entry.next().Demand()
}

// CallOff makes sure that the delete never lands: one whose reply was lost may still be on its way.
// It returns ErrChanged if it is too late.
func (r *Replacement) CallOff(ctx context.Context, client *tenant.Client, mark string) error {
	old, _ := r.Objects()
	live, err := client.Get(ctx, tenant.RefOf(old))
	switch {
	case err != nil:
		return err
	case live == nil, live.GetUID() != old.GetUID(), live.GetDeletionTimestamp() != nil:
		return ErrChanged
	case !sameDefinition(live, old):
		return nil
	}
	// Any change fails the delete's precondition. Where a policy forbids every change, there is no more to do.
	err = client.Annotate(ctx, tenant.RefOf(old), v1alpha1.AnnotationSpared, &mark, live.GetResourceVersion(), tenant.Write{Manager: r.entry.Manager})
	if refusal.Transient(err) {
		return err
	}
	return nil
}

// cause returns the server's words about a create, without the values of any object involved.
func (r *Replacement) cause(err error) string {
	return refusal.Cause(err, redact.New(r.entry.Confidential, r.entry.Old, r.entry.New, r.entry.next().New))
}

// Expires reports whether object is a Job that is removed once it has finished.
func Expires(object *unstructured.Unstructured) bool {
	_, set := kinds.TimeToLive(object)
	return set
}
