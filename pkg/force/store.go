package force

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

// store is the rollout.Store of a request. An object's record stays in the run in which it was
// found. A new one goes into this request's own run, in the object's namespace.
type store struct {
	api     *tenant.Client
	request Request
	// named are the request's objects, under the label of each scope that they may have.
	named map[string]manifest.Object

	runs []*run
	// homes are the runs that have the named objects' records, and own those of this request by namespace.
	homes map[string]*run
	own   map[string]string

	mu sync.Mutex
	// digests are of the entries that have been read, by label. written are the batches of this request.
	digests   map[string]string
	written   map[string]bool
	rehearsed map[string]error
}

func newStore(api *tenant.Client, r Request) *store {
	s := &store{
		api: api, request: r, named: map[string]manifest.Object{}, own: map[string]string{},
		digests: map[string]string{}, written: map[string]bool{}, rehearsed: map[string]error{},
	}
	for _, object := range r.objects {
		ref := tenant.RefOf(object.Unstructured)
		for _, ref.Namespace = range []string{s.namespaceOf(ref), ""} {
			s.named[labelOf(ref)] = object
		}
	}
	return s
}

func (s *store) namespaceOf(object tenant.Ref) string {
	return cmp.Or(object.Namespace, s.request.client.namespace)
}

// searches returns the label to look for in each namespace that can have a run about the objects.
func (s *store) searches() map[string]string {
	searches := map[string]string{}
	for _, object := range s.request.objects {
		ref := tenant.RefOf(object.Unstructured)
		if resource, err := s.api.Resource(ref); err == nil && !resource.Namespaced {
			ref.Namespace = ""
		} else {
			ref.Namespace = s.namespaceOf(ref)
		}
		if namespace := s.namespaceOf(ref); searches[namespace] == "" {
			searches[namespace] = labelOf(ref)
		} else {
			searches[namespace] = runLabel
		}
	}
	if s.request.removesEmpties {
		searches[s.request.client.namespace] = runLabel
	}
	return searches
}

// load returns the records of the named objects. Whoever may not list Secrets has never recreated anything.
func (s *store) load(ctx context.Context) (records []v1alpha1.ObjectStatus, _ error) {
	s.runs, s.homes = nil, map[string]*run{}
	for namespace, label := range s.searches() {
		runs, err := listRuns(ctx, s.api, namespace, label)
		if err != nil && !refusal.LacksRight(err) {
			return nil, err
		}
		s.runs = append(s.runs, where(runs, s.concerns)...)
	}
	for _, run := range s.runs {
		if run.entries == nil {
			return nil, run.unreadable()
		}
		for label, found := range run.entries {
			// Two runs that were interrupted at once can both have an object. The later delete is the one to finish.
			if _, named := s.named[label]; named && found.Record != nil && (s.homes[label] == nil || startOf(found).After(startOf(s.homes[label].entries[label]).Time)) {
				s.homes[label] = run
			}
		}
	}
	for label, run := range s.homes {
		records = append(records, *run.entries[label].Record.DeepCopy())
	}
	return records, nil
}

func (s *store) concerns(r *run) bool {
	return s.request.removesEmpties && r.entries != nil && !hasRecords(r.entries) ||
		slices.ContainsFunc(slices.Collect(maps.Keys(r.meta.Labels)), func(label string) bool { return s.named[label].Unstructured != nil })
}

func startOf(found entry) metav1.Time {
	if found.Record.InFlight() {
		return *found.Record.Replacement.StartedAt
	}
	return metav1.Time{}
}

func hasRecords(entries map[string]entry) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(entries)), func(found entry) bool { return found.Record != nil })
}

// Save implements rollout.Store.
func (s *store) Save(ctx context.Context, report *rollout.Report, id string, batch journal.Batch) error {
	kept := s.worthKeeping(report)
	for label, record := range kept {
		if s.homes[label] == nil || s.homes[label].isClosed() {
			s.homes[label] = s.ownRun(s.namespaceOf(record.ObjectReference))
		}
	}
	for _, run := range s.runs {
		if err := s.saveIn(ctx, run, kept, cmp.Or(id, journal.NewID()), batch); errors.Is(err, rollout.ErrStale) || errors.Is(err, journal.ErrTooLarge) || refusal.Transient(err) {
			return err
		} else if err != nil {
			return journalRefused(run.meta.Namespace, err)
		}
	}
	return nil
}

func (s *store) ownRun(namespace string) *run {
	if at := slices.IndexFunc(s.runs, func(r *run) bool {
		return r.meta.Namespace == namespace && r.meta.Name == s.own[namespace] && !r.isClosed()
	}); at >= 0 {
		return s.runs[at]
	}
	run := newRun(namespace)
	s.runs, s.own[namespace] = append(s.runs, run), run.meta.Name
	return run
}

// worthKeeping returns, by label, the records without which a later run would go wrong.
func (s *store) worthKeeping(report *rollout.Report) map[string]*v1alpha1.ObjectStatus {
	kept, moving := map[string]*v1alpha1.ObjectStatus{}, s.namespacesInAMove(report.Objects)
	for _, object := range where(report.Objects, func(object rollout.Object) bool { return s.isNeeded(object, moving[object.Namespace]) }) {
		record := object.DeepCopy()
		// Only a change of state is worth a write.
		if record.Message, record.ApprovalID = "", ""; record.InFlight() {
			record.Reason = ""
		}
		kept[labelOf(record.ObjectReference)] = record
	}
	return kept
}

// isNeeded holds for what is under way, what stops a loop, and the two sides of a Service's move.
func (s *store) isNeeded(object rollout.Object, moving bool) bool {
	stored, synced := s.homes[labelOf(object.ObjectReference)] != nil, object.Phase == rollout.Synced
	switch {
	case rollout.Unfinished(&object.ObjectStatus), !s.request.retries && (object.Attempt != nil || object.Reason == v1alpha1.ReasonContested):
		return true
	case isService(object):
		return moving && !synced
	}
	// A StatefulSet's claims may have yet to grow.
	return stored && (moving || object.Kind == "StatefulSet" && object.Revision != "" && !synced && object.Phase < rollout.Held)
}

// namespacesInAMove returns those with a workload that is being replaced, and a Service that may have to follow it.
func (s *store) namespacesInAMove(objects []rollout.Object) map[string]bool {
	replaces, moving := map[string]bool{}, map[string]bool{}
	for _, object := range objects {
		if kinds.MayBeOperator(tenant.GroupKind(object.ObjectReference)) && (s.homes[labelOf(object.ObjectReference)] != nil || rollout.Unfinished(&object.ObjectStatus)) {
			replaces[object.Namespace] = true
		}
	}
	// A step that fails to read a Service cannot tell that it moves.
	for _, service := range where(objects, func(object rollout.Object) bool { return isService(object) && object.Phase != rollout.Synced }) {
		moving[service.Namespace] = replaces[service.Namespace]
	}
	return moving
}

func isService(object rollout.Object) bool {
	return tenant.GroupKind(object.ObjectReference) == kinds.Service
}

// saveIn writes a run's share of the batch, and then its records. Those of objects that the request does not name stay.
func (s *store) saveIn(ctx context.Context, run *run, kept map[string]*v1alpha1.ObjectStatus, id string, batch journal.Batch) error {
	entries, share, unrecorded := map[string]entry{}, journal.Batch{}, map[string]entry{}
	for label, found := range run.entries {
		if entries[label] = found; s.named[label].Unstructured != nil {
			// The label stays until the run is removed, so that the same request finds what is left of it.
			entries[label] = entry{}
		}
	}
	for label, record := range kept {
		if s.homes[label] != run {
			continue
		}
		next := run.entries[label]
		input, err := json.Marshal(input{s.request.settings, s.named[label].Annotated(), record.Namespace})
		if err != nil {
			return err
		}
		if next.Record = record; next.InputDigest != digest(input) {
			next.Input, next.InputDigest, share[inputKey(label)] = id, digest(input), input
		}
		if record.InFlight() && record.Replacement.Journal == id {
			share[rollout.EntryKey(record)] = batch[rollout.EntryKey(record)]
		}
		entries[label], unrecorded[label] = next, entry{}
	}
	if equality.Semantic.DeepEqual(entries, run.entries) {
		return nil
	}
	return s.write(ctx, run, entries, unrecorded, id, share)
}

func (s *store) write(ctx context.Context, run *run, entries, unrecorded map[string]entry, id string, share journal.Batch) error {
	if !run.exists() {
		if err := run.write(ctx, s.api, unrecorded); err != nil {
			return err
		}
	}
	if len(share) > 0 {
		if err := run.journal(s.api).Write(ctx, run.owner(), id, share); err != nil {
			return err
		}
		s.written[id] = true
	}
	return run.write(ctx, s.api, entries)
}

// close records the end of a step, and removes the runs that have nothing left.
func (s *store) close(ctx context.Context, report *rollout.Report) error {
	if err := s.Save(ctx, report, "", nil); err != nil {
		return err
	}
	for _, run := range where(s.runs, func(r *run) bool { return r.exists() && !hasRecords(r.entries) }) {
		if err := run.remove(ctx, s.api); err != nil {
			return err
		}
	}
	return nil
}

// Confirm implements rollout.Store.
func (s *store) Confirm(ctx context.Context) error {
	for _, run := range where(s.runs, (*run).exists) {
		current, err := tenant.Read[metav1.PartialObjectMetadata](ctx, s.api, run.ref())
		if err != nil {
			return err
		}
		if current == nil || current.ResourceVersion != run.meta.ResourceVersion {
			return rollout.ErrStale
		}
	}
	return nil
}

// Neighbours implements rollout.Store. A request has none.
func (s *store) Neighbours(context.Context, func(*v1alpha1.ObjectStatus) bool) ([]rollout.Neighbour, error) {
	return nil, nil
}
