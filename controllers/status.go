package controllers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/source"
)

// statusFor is the one place where a report becomes a status.
func (s *store) statusFor(report *rollout.Report) v1alpha1.ForceSyncStatus {
	fs, state := s.fs, report.State()
	holdsSecret := slices.ContainsFunc(state.Records, isSecret)
	status := v1alpha1.ForceSyncStatus{
		ObservedGeneration: fs.Generation,
		// A request that finds the set unreadable is answered too, or whoever waits for it would wait in vain.
		LastHandledRequestedAt: cmp.Or(fs.Annotations[v1alpha1.AnnotationRequestedAt], fs.Status.LastHandledRequestedAt),
		SourceRevision:         s.sourceRevision(holdsSecret),
		Synced:                 fmt.Sprintf("%d/%d", report.Synced, report.Members),
		WrappedSources:         slices.Clone(s.wrapped),
		Objects:                state.Records,
		History:                state.History,
	}
	if s.tracker.client != nil && slices.ContainsFunc(state.Records, func(record v1alpha1.ObjectStatus) bool { return record.InFlight() }) {
		status.ServiceAccountName = s.tracker.client.Account.Name
	}
	if report.Problem != nil || fs.Spec.Suspend || fs.DeletionTimestamp != nil {
		// Nothing was compared.
		status.Synced = fmt.Sprintf("?/%d", len(report.Objects))
	}
	for _, condition := range conditionsFor(syncVerdict(fs, report), report) {
		condition.ObservedGeneration, condition.LastTransitionTime = fs.Generation, metav1.NewTime(s.Clock.Now()).Rfc3339Copy()
		if text := remedy(fs, report, condition.Reason, condition.Type == v1alpha1.ConditionReady); text != "" {
			if !strings.HasSuffix(condition.Message, ".)") {
				condition.Message = strings.TrimSuffix(condition.Message, ".") + "."
			}
			condition.Message += text
		}
		if before := meta.FindStatusCondition(fs.Status.Conditions, condition.Type); before != nil {
			status.Conditions = append(status.Conditions, *before)
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	return status
}

func isSecret(record v1alpha1.ObjectStatus) bool {
	return record.Kind == "Secret" && record.Patch == nil
}

// sourceRevision is the digest of the sources. That of a Secret is stored only with a key.
func (s *store) sourceRevision(holdsSecret bool) string {
	revision := s.fs.Status.SourceRevision
	if digest, loaded := s.tracker.sources.Digest(); loaded && (s.key != nil || !source.HasSecretSource(s.fs)) {
		revision = digest
	}
	if source.HasSecretSource(s.fs) || holdsSecret && len(s.fs.Spec.ManifestsFrom) > 0 {
		return s.key.Hash(revision)
	}
	return revision
}

// syncVerdict says how the ForceSync as a whole stands.
func syncVerdict(fs *v1alpha1.ForceSync, report *rollout.Report) rollout.Verdict {
	worst, deleting := report.Worst, fs.DeletionTimestamp != nil
	switch {
	case worst.Phase == rollout.Refused, (deleting || fs.Spec.Suspend) && worst.Phase >= rollout.Working:
		return worst
	case deleting && (report.Problem == nil || report.Problem.Reason != v1alpha1.ReasonServiceAccountNotFound):
		return rollout.Verdict{Phase: rollout.Working, Reason: v1alpha1.ReasonPruning, Message: "The ForceSync is being deleted."}
	case fs.Spec.Suspend && !deleting:
		return rollout.Verdict{Phase: rollout.Planned, Reason: v1alpha1.ReasonSuspended, Message: fmt.Sprintf(
			"Syncing is suspended. To go on, set spec.suspend: false, or run: kubectl forcesync resume %s -n %s", fs.Name, fs.Namespace)}
	case report.Problem != nil:
		return report.Verdict()
	case worst.Phase >= rollout.Working:
		return worst
	case fs.Spec.DryRun:
		return rollout.Verdict{Phase: rollout.Planned, Reason: v1alpha1.ReasonDryRun, Message: describePlan(report.Objects)}
	}
	return restingVerdict(report)
}

// restingVerdict is for a set in which no object is at work, held or refused.
func restingVerdict(report *rollout.Report) rollout.Verdict {
	if slices.ContainsFunc(report.Objects, func(object rollout.Object) bool { return object.Phase == rollout.Pending }) {
		if report.Health.Phase > rollout.Synced {
			return report.Health
		}
		return rollout.Verdict{Phase: rollout.Working, Reason: v1alpha1.ReasonApplying, Message: "Waiting for earlier objects to take effect."}
	}
	verdict := rollout.Verdict{Phase: rollout.Synced, Reason: v1alpha1.ReasonSynced, Message: "Every object matches its manifest."}
	if at := slices.IndexFunc(report.Objects, func(o rollout.Object) bool {
		return o.Message != "" && (o.Reason == "" || o.Reason != report.Health.Reason)
	}); at >= 0 {
		verdict.Message += " " + report.Objects[at].Message
	}
	return verdict
}

func describePlan(objects []rollout.Object) string {
	counts := map[v1alpha1.Action]int{}
	for _, object := range objects {
		counts[object.Action]++
	}
	return fmt.Sprintf("Dry run: %d to create, %d to update, %d to recreate, %d to delete. The plan is in status.objects.",
		counts[v1alpha1.ActionCreate], counts[v1alpha1.ActionUpdate], counts[v1alpha1.ActionRecreate], counts[v1alpha1.ActionDelete])
}

func conditionsFor(sync rollout.Verdict, report *rollout.Report) []metav1.Condition {
	health := report.Health
	synced := condition(v1alpha1.ConditionSynced, truthOf(sync.Phase), sync)

	ready := condition(v1alpha1.ConditionReady, synced.Status, sync)
	if sync.Phase == rollout.Synced {
		ready.Reason = v1alpha1.ReasonReady
		if health.Phase != rollout.Synced {
			ready = condition(v1alpha1.ConditionReady, truthOf(health.Phase), health)
		}
	}

	conditions := []metav1.Condition{ready, synced}
	switch {
	case report.Work.Phase == rollout.Working:
		return append(conditions, condition(v1alpha1.ConditionReconciling, metav1.ConditionTrue, report.Work))
	case sync.Phase == rollout.Refused:
		return append(conditions, condition(v1alpha1.ConditionStalled, metav1.ConditionTrue, sync))
	case sync.Phase == rollout.Working || sync.Phase == rollout.Held:
		return append(conditions, condition(v1alpha1.ConditionReconciling, metav1.ConditionTrue, sync))
	case health.Phase == rollout.Refused:
		return append(conditions, condition(v1alpha1.ConditionStalled, metav1.ConditionTrue, health))
	case health.Phase == rollout.Working:
		return append(conditions, condition(v1alpha1.ConditionReconciling, metav1.ConditionTrue, health))
	}
	return conditions
}

func truthOf(phase rollout.Phase) metav1.ConditionStatus {
	switch phase {
	case rollout.Synced:
		return metav1.ConditionTrue
	case rollout.Working:
		return metav1.ConditionUnknown
	default:
		return metav1.ConditionFalse
	}
}

func condition(kind string, status metav1.ConditionStatus, verdict rollout.Verdict) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: verdict.Reason, Message: verdict.Message}
}
