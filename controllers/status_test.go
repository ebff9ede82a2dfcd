package controllers

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
)

func TestConditionsFollowFromTheReport(t *testing.T) {
	type report = rollout.Report
	var (
		fine    = rollout.Verdict{Phase: rollout.Synced}
		working = rollout.Verdict{Phase: rollout.Working, Reason: v1alpha1.ReasonRecreating}
		held    = rollout.Verdict{Phase: rollout.Held, Reason: v1alpha1.ReasonDrifted}
		refused = rollout.Verdict{Phase: rollout.Refused, Reason: v1alpha1.ReasonDenied}
		unready = rollout.Verdict{Phase: rollout.Working, Reason: v1alpha1.ReasonWaitingForHealth}
		failed  = rollout.Verdict{Phase: rollout.Refused, Reason: v1alpha1.ReasonFailed}
		pending = []rollout.Object{{Phase: rollout.Pending}}

		noSource  = &refusal.Error{Reason: v1alpha1.ReasonSourceNotFound}
		noAccount = &refusal.Error{Reason: v1alpha1.ReasonServiceAccountNotFound}

		plain     = &v1alpha1.ForceSync{}
		suspended = &v1alpha1.ForceSync{Spec: v1alpha1.ForceSyncSpec{Suspend: true}}
		dryRun    = &v1alpha1.ForceSync{Spec: v1alpha1.ForceSyncSpec{DryRun: true}}
		deleted   = &v1alpha1.ForceSync{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{}}, Spec: suspended.Spec}
	)
	// all is for Ready, Synced and a third condition that have one reason.
	all := func(status, reason, third string) string {
		return fmt.Sprintf("Ready=%s/%s Synced=%[1]s/%[2]s %s=True/%[2]s", status, reason, third)
	}
	for name, c := range map[string]struct {
		fs     *v1alpha1.ForceSync
		report report
		want   string
	}{
		"all is well":              {plain, report{Worst: fine, Health: fine}, "Ready=True/Ready Synced=True/Synced"},
		"not healthy yet":          {plain, report{Worst: fine, Health: unready}, "Ready=Unknown/WaitingForHealth Synced=True/Synced Reconciling=True/WaitingForHealth"},
		"failed":                   {plain, report{Worst: fine, Health: failed}, "Ready=False/Failed Synced=True/Synced Stalled=True/Failed"},
		"a wave waits for health":  {plain, report{Objects: pending, Health: unready}, all("Unknown", "WaitingForHealth", "Reconciling")},
		"a wave behind a failure":  {plain, report{Objects: pending, Health: failed}, all("False", "Failed", "Stalled")},
		"a stage waits its turn":   {plain, report{Objects: pending, Health: fine}, all("Unknown", "Applying", "Reconciling")},
		"at work":                  {plain, report{Worst: working, Work: working}, all("Unknown", "Recreating", "Reconciling")},
		"held beside a failure":    {plain, report{Worst: held, Health: failed}, all("False", "Drifted", "Reconciling")},
		"refused":                  {plain, report{Worst: refused}, all("False", "Denied", "Stalled")},
		"refused beside work":      {plain, report{Worst: refused, Work: working}, "Ready=False/Denied Synced=False/Denied Reconciling=True/Recreating"},
		"no source":                {plain, report{Problem: noSource, Worst: held}, all("False", "SourceNotFound", "Reconciling")},
		"no source, and refused":   {plain, report{Problem: noSource, Worst: refused}, all("False", "Denied", "Stalled")},
		"suspended":                {suspended, report{Problem: noSource}, "Ready=False/Suspended Synced=False/Suspended"},
		"suspended, and finishing": {suspended, report{Worst: working, Work: working}, all("Unknown", "Recreating", "Reconciling")},
		"a dry run":                {dryRun, report{Worst: fine}, "Ready=False/DryRun Synced=False/DryRun"},
		"a dry run with a refusal": {dryRun, report{Worst: refused}, all("False", "Denied", "Stalled")},
		"deleted":                  {deleted, report{Problem: noSource}, all("Unknown", "Pruning", "Reconciling")},
		"deleted, and held":        {deleted, report{Worst: held}, all("False", "Drifted", "Reconciling")},
		"deleted, with no account": {deleted, report{Problem: noAccount}, all("False", "ServiceAccountNotFound", "Reconciling")},
	} {
		t.Run(name, func(t *testing.T) {
			var conditions []string
			for _, condition := range conditionsFor(syncVerdict(c.fs, &c.report), &c.report) {
				conditions = append(conditions, fmt.Sprintf("%s=%s/%s", condition.Type, condition.Status, condition.Reason))
			}
			NewWithT(t).Expect(strings.Join(conditions, " ")).To(Equal(c.want))
		})
	}
}
