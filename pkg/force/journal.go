package force

import (
	"context"
	"errors"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

var errUnseenJournal = refusal.New(v1alpha1.ReasonDenied, "another run has left a journal for it since the plan was made. Plan again.")

// Journal implements rollout.Store. A batch can be spread over the runs of several namespaces.
func (s *store) Journal(ctx context.Context, id string) (journal.Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, shares := journal.Batch{}, map[*run]journal.Batch{}
	for label, run := range s.homes {
		record := run.entries[label].Record
		if record == nil || !record.InFlight() || record.Replacement.Journal != id {
			continue
		}
		if _, read := shares[run]; !read {
			share, err := run.journal(s.api).Read(ctx, run.owner(), id)
			if err != nil && !errors.Is(err, journal.ErrLost) {
				return nil, err
			}
			shares[run] = share
		}
		stored := shares[run][rollout.EntryKey(record)]
		if s.digests[label] = digest(stored); !s.written[id] && !s.request.only.allowsJournal(s.digests[label]) {
			return nil, errUnseenJournal
		}
		all[rollout.EntryKey(record)] = stored
	}
	return all, nil
}

func (s *store) hasWorkFor(object tenant.Ref) bool {
	run := s.homes[labelOf(object)]
	return run != nil && run.entries[labelOf(object)].isWork()
}

func (s *store) digestOf(object tenant.Ref) string { return s.digests[labelOf(object)] }

// Rehearse implements rollout.Store: it finds out before any delete that the journal can be written, read and removed.
func (s *store) Rehearse(ctx context.Context, object tenant.Ref) error {
	namespace := s.namespaceOf(object)
	if tenant.GroupKind(object) == namespaceKind && object.Name == namespace {
		return refusal.New(v1alpha1.ReasonLockOut, "its own journal would be kept in it. Make the change with another namespace as the default.")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err, known := s.rehearsed[namespace]
	if !known {
		if err = s.rehearseJournal(ctx, namespace); !refusal.Transient(err) {
			s.rehearsed[namespace] = err
		}
	}
	return err
}

func (s *store) rehearseJournal(ctx context.Context, namespace string) error {
	secret, err := newRun(namespace).secret(nil)
	if err == nil {
		_, err = s.api.Post(ctx, secret, tenant.Write{Manager: runManager, DryRun: true})
	}
	for _, verb := range []string{"get", "list", "patch", "delete"} {
		if err != nil {
			break
		}
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Resource: "secrets"},
		}}
		if err = tenant.Review(ctx, s.api, tenant.Ref{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"}, review); err == nil && !review.Status.Allowed {
			return journalRefused(namespace, errors.New("the current user may not "+verb+" secrets there"))
		}
	}
	if err == nil || refusal.Transient(err) && !apierrors.IsNotFound(err) {
		return err
	}
	return journalRefused(namespace, err)
}

func journalRefused(namespace string, err error) error {
	return refusal.New(v1alpha1.ReasonDenied, "a recreate needs a journal, which is two Secrets in namespace %s, and that is refused: %s. "+
		"It takes the rights get, list, create, patch and delete on secrets.", namespace, refusal.Cause(err, redact.For()))
}
