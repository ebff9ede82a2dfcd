package plugin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/helm"
	"github.com/forcesync/forcesync/pkg/force"
)

// revision is a release that Helm writes object by object. Package force makes the writes that Helm cannot.
type revision struct {
	*helmRun
	namespace string
	version   int
	client    *force.Client
	request   force.Request
	plan      []force.Change
	consent   consent
	// undoes means the rollback of an upgrade that has failed in this run, which an interrupt does not stop.
	undoes bool

	narrator    *narrator
	stopTelling func()
	// handovers go on beside Helm, which may be waiting for the same Pods.
	handovers     sync.WaitGroup
	handingOver   context.Context
	stopHandovers context.CancelFunc

	// written are the objects that package force has written, as it left them.
	written map[force.Ref]*unstructured.Unstructured

	failuresMu sync.Mutex
	failures   []error
}

// newRevision plans a release. failed is the upgrade that it rolls back in the same run, or nil.
func (r *helmRun) newRevision(ctx context.Context, release *helm.Release, failed *revision) (*revision, error) {
	if release.ApplyMethod == "ssa" && r.flags.replaces {
		// Helm finds that out only after it has written a part of the release.
		return nil, errors.New("a release that Helm applies server-side takes no --force or --force-replace. Leave that flag out: the plugin needs neither")
	}
	objects, err := release.Objects()
	if err != nil {
		return nil, err
	}
	before, err := r.historyIn(release.Namespace).Before(ctx, release)
	if err != nil {
		return nil, err
	}
	earlier, err := before.Objects()
	if err != nil {
		return nil, err
	}
	client, err := r.forceClientIn(release.Namespace, helm.Manager)
	if err != nil {
		return nil, err
	}
	v := &revision{helmRun: r, namespace: release.Namespace, version: release.Version, client: client, consent: r.flags.consent, written: map[force.Ref]*unstructured.Unstructured{}}
	v.request = r.flags.configure(client.Apply(objects...)).Since(earlier...).ForRelease(release.Name).Retry().Timeout(r.flags.timeout)
	if release.ApplyMethod != "ssa" || r.flags.takesConflicts {
		v.request = v.request.ForceConflicts()
	}
	if v.plan, err = planOf(ctx, v.request); failed != nil {
		v.undo(failed)
	}
	return v, err
}

// undo lets the answer for an upgrade cover its rollback. To delete what that upgrade created loses nothing that was there before.
func (v *revision) undo(failed *revision) {
	v.consent.yes, v.undoes = v.consent.yes || questionAbout(failed.plan, false) != "", true
	for i, change := range v.plan {
		if change.Action == force.Delete && slices.ContainsFunc(failed.plan, func(other force.Change) bool { return other.Ref == change.Ref && other.Action == force.Create }) {
			v.plan[i].ApprovalID, v.plan[i].Losses = "", nil
		}
	}
}

// agree shows a plan, and has the user's answer count for the writes to come.
func (v *revision) agree(starting context.Context, plan []force.Change, ignoreRefusals bool) error {
	count, err := v.showPlan(plan, v.namespace, v.flags.diff)
	if err != nil {
		return err
	} else if count.Refuse > 0 && !ignoreRefusals {
		return errors.New("the plan above refuses an object, so nothing was changed. Mend that or, to leave the object to Helm, pass --ignore-refusals")
	}
	approvals, err := v.ask(v.consent, plan, v.namespace, false)
	v.consent.approvals = append(approvals, v.consent.approvals...)
	return cmp.Or(err, v.interrupted(starting))
}

func (v *revision) interrupted(starting context.Context) error {
	if starting.Err() != nil && !v.undoes {
		return errors.New("interrupted")
	}
	return nil
}

func (v *revision) start() {
	v.narrator = newNarrator(v.plugin, v.namespace, v.plan)
	v.stopTelling = sync.OnceFunc(v.narrator.tellWaits())
	v.handingOver, v.stopHandovers = context.WithCancel(v.work)
}

func (v *revision) fail(err error) {
	v.failuresMu.Lock()
	defer v.failuresMu.Unlock()
	v.failures = append(v.failures, err)
}

// beforeRecord runs before Helm updates a record, which it also does before each hook. So a post-upgrade
// hook, and the status deployed, come after the old Pods have gone. An upgrade that fails writes the
// earlier revision's record too.
func (v *revision) beforeRecord(starting context.Context, release *helm.Release) {
	switch {
	case release.Version != v.version:
		return
	case release.Info.Status == helm.Deployed && v.handingOver.Err() == nil:
		v.forceWhatHelmSkipped(starting)
	case !strings.HasPrefix(release.Info.Status, "pending-"):
		v.stopHandovers()
	}
	v.handovers.Wait()
}

func (v *revision) stop() {
	v.stopHandovers()
	v.handovers.Wait()
	v.stopTelling()
}

// forceWhatHelmSkipped keeps the plan's word where Helm has seen no difference, as with claims that have yet to grow.
func (v *revision) forceWhatHelmSkipped(starting context.Context) {
	for _, change := range v.plan {
		if needsForce(change) || change.Kind == "StatefulSet" && change.Action != force.Refuse && change.Before != nil && len(change.Notes) > 0 {
			_, err := v.force(starting, change.Ref, v.together(change))
			v.fail(err)
		}
	}
}

// end returns what is unfinished, once Helm has ended and no object is missing.
func (v *revision) end() error {
	if !v.turn.TryLock() {
		v.notes.line(yellow, "Helm has ended. Finishing the replacement under way; press Ctrl-C to leave it.")
		v.turn.Lock()
	}
	defer v.turn.Unlock()
	v.stop()
	v.failuresMu.Lock()
	defer v.failuresMu.Unlock()
	return errors.Join(v.failures...)
}
