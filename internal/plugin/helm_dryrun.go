package plugin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/forcesync/forcesync/internal/helm"
	"github.com/forcesync/forcesync/internal/tenant"
)

// dryRun plans the release of Helm's own dry run.
func (r *helmRun) dryRun(ctx context.Context, args []string) error {
	// An interrupt ends Helm, and then the proxy's files are removed.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if slices.Contains(formats, r.flags.output) {
		r.format = r.flags.output
	}
	release, err := r.render(ctx, args)
	if release == nil {
		return err
	}
	if r.flags.createsNamespace {
		release.Manifest += r.missingNamespace(ctx, release.Namespace)
	}
	planned, err := r.newRevision(ctx, release, nil)
	if err != nil {
		return err
	}
	count, err := r.showPlan(planned.plan, release.Namespace, r.flags.diff)
	r.exitCode = count.exitCode()
	return err
}

// render returns nil if Helm has failed, and said why.
func (r *helmRun) render(ctx context.Context, args []string) (*helm.Release, error) {
	rollsBack := args[0] == "rollback"
	if !rollsBack {
		// The last of a flag counts.
		overrides := []string{"--dry-run=server", "--output=json"}
		if r.flags.hideSecret {
			overrides = append(overrides, "--hide-secret=false")
		}
		args = slices.Insert(args, slices.Index(append(args, "--"), "--"), overrides...)
	}
	var output strings.Builder
	var lastRead atomic.Pointer[helm.Request]
	err := r.execute(args, &output, func(request *helm.Request) (*http.Response, error) {
		if request.Writes() {
			return helm.Refuse(errors.New("this is a dry run"))
		} else if request.IsAboutRecord() {
			lastRead.Store(request)
		}
		return request.Forward()
	})
	switch record := lastRead.Load(); {
	case err != nil || r.exitCode != ExitOK:
		return nil, err
	case !rollsBack:
		return helm.FromOutput(output.String())
	case record == nil:
		return nil, errors.New("the dry run of Helm has read no revision")
	default:
		// A rollback prints no release. The revision that it goes back to is the last one that it reads.
		release, err := r.historyIn(record.Namespace).Read(ctx, record.Name)
		if err == nil {
			release.Info.Status = helm.PendingRollback
		}
		return release, err
	}
}

// missingNamespace returns the manifest of what --create-namespace would create.
func (r *helmRun) missingNamespace(ctx context.Context, name string) string {
	if found, err := r.history.Client.Get(ctx, tenant.Ref{APIVersion: "v1", Kind: "Namespace", Name: name}); found != nil || err != nil {
		return ""
	}
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: %q}}\n", name)
}
