package controllers

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/rollout"
)

const approveField = `"f:` + v1alpha1.AnnotationApprove + `"`

// approverOf returns the field manager that wrote a ForceSync's approvals.
func approverOf(object metav1.Object) string {
	entries := object.GetManagedFields()
	at := slices.IndexFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), approveField)
	})
	if at < 0 {
		return ""
	}
	return entries[at].Manager
}

// keepOnlyApprover spares the cache all of managedFields but what approverOf needs.
func keepOnlyApprover(cached any) (any, error) {
	if object, ok := cached.(metav1.Object); ok && object.GetManagedFields() != nil {
		var entries []metav1.ManagedFieldsEntry
		if approver := approverOf(object); approver != "" {
			entries = append(entries, metav1.ManagedFieldsEntry{Manager: approver, FieldsV1: metav1.NewFieldsV1("{" + approveField + ":{}}")})
		}
		object.SetManagedFields(entries)
	}
	return cached, nil
}

// approvalOrigin says who gave the approvals, and which spec and sources they meet.
func (s *store) approvalOrigin(set rollout.Set) v1alpha1.GivenApproval {
	if len(set.Options.Approvals) == 0 {
		return v1alpha1.GivenApproval{}
	}
	holdsSecret := slices.ContainsFunc(s.fs.Status.Objects, isSecret) ||
		set.Manifests != nil && slices.ContainsFunc(set.Manifests.Objects, func(object manifest.Object) bool { return object.GetKind() == "Secret" })
	return v1alpha1.GivenApproval{Manager: approverOf(s.fs), Generation: s.fs.Generation, SourceRevision: s.sourceRevision(holdsSecret)}
}
