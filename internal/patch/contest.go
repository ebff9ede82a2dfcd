package patch

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// A deploy tool that forces its value back at each interval would restart the Pods for ever.
const (
	contestRounds = 3
	contestPeriod = 3 * time.Hour
	// keptReverts bounds the status.
	keptReverts = 6
)

// Opponent returns the manager to which a patch gives way, now that rivals have changed its values again.
func Opponent(status *v1alpha1.PatchStatus, rivals []string, now time.Time) string {
	if status.ContestedBy != "" {
		return status.ContestedBy
	}
	for _, rival := range rivals {
		earlier := slices.DeleteFunc(recent(status.Reverts, now), func(revert v1alpha1.Revert) bool { return revert.Manager != rival })
		if len(earlier)+1 >= contestRounds {
			return rival
		}
	}
	return ""
}

// NoteReverts records that a patch has taken its values back from rivals.
func NoteReverts(status *v1alpha1.PatchStatus, rivals []string, now time.Time) {
	reverts := recent(status.Reverts, now)
	for _, rival := range slices.Compact(slices.Sorted(slices.Values(rivals))) {
		// People run these, and stop by themselves.
		if rival != "helm" && !strings.HasPrefix(rival, "kubectl") && rival != nobody.Manager {
			reverts = append(reverts, v1alpha1.Revert{Manager: rival, At: metav1.NewTime(now).Rfc3339Copy()})
		}
	}
	status.Reverts = reverts[max(0, len(reverts)-keptReverts):]
}

func recent(reverts []v1alpha1.Revert, now time.Time) []v1alpha1.Revert {
	return slices.DeleteFunc(slices.Clone(reverts), func(revert v1alpha1.Revert) bool { return now.Sub(revert.At.Time) > contestPeriod })
}
