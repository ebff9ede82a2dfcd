package helm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/internal/tenant"
)

// RecordKind returns the kind in which a value of HELM_DRIVER keeps releases.
func RecordKind(driver string) (string, error) {
	switch driver {
	case "", "secret", "secrets":
		return "Secret", nil
	case "configmap", "configmaps":
		return "ConfigMap", nil
	}
	return "", fmt.Errorf("HELM_DRIVER is %q, whose releases cannot be seen from here. Only secret and configmap work", driver)
}

// History is the release records of a namespace.
type History struct {
	Client          *tenant.Client
	Kind, Namespace string
}

// revision is what the labels of a record say.
type revision struct {
	record, status string
	version        int
}

// list returns the revisions of each release that matches a selector, the latest first.
func (h History) list(ctx context.Context, selector string) (map[string][]revision, error) {
	records, err := tenant.List[metav1.PartialObjectMetadata](ctx, h.Client, h.ref(""), selector)
	releases := map[string][]revision{}
	for _, record := range records {
		version, _ := strconv.Atoi(record.Labels["version"])
		releases[record.Labels["name"]] = append(releases[record.Labels["name"]], revision{record.Name, record.Labels["status"], version})
	}
	for _, revisions := range releases {
		slices.SortFunc(revisions, func(a, b revision) int { return cmp.Compare(b.version, a.version) })
	}
	return releases, err
}

func (h History) ref(record string) tenant.Ref {
	return tenant.Ref{APIVersion: "v1", Kind: h.Kind, Namespace: h.Namespace, Name: record}
}

func latest(revisions []revision, status string) revision {
	if at := slices.IndexFunc(revisions, func(r revision) bool { return r.status == status }); at >= 0 {
		return revisions[at]
	}
	return revision{}
}

// Read returns the release in a record.
func (h History) Read(ctx context.Context, record string) (*Release, error) {
	object, err := h.Client.Get(ctx, h.ref(record))
	if err != nil {
		return nil, err
	} else if object == nil {
		return nil, fmt.Errorf("%s has gone", h.ref(record))
	}
	body, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return decodeRecord(body)
}

// Before returns the revision with which Helm compares next. That is an empty one for an install.
func (h History) Before(ctx context.Context, next *Release) (*Release, error) {
	releases, err := h.list(ctx, "owner=helm,name="+next.Name)
	revisions := releases[next.Name]
	if err != nil || len(revisions) == 0 || revisions[0].status == "uninstalled" {
		return &Release{}, err
	}
	if next.Info.Status == PendingRollback {
		return h.Read(ctx, revisions[0].record)
	}
	return h.Read(ctx, cmp.Or(latest(revisions, Deployed), revisions[0]).record)
}

// Pending is a release whose latest revision Helm has not finished.
type Pending struct {
	Name, Status string
	// RollBackTo is 0 if no revision has ever ended.
	RollBackTo int
}

// PendingReleases returns those that the user may list.
func PendingReleases(ctx context.Context, user *tenant.Client, namespace string) (pending []Pending) {
	for _, kind := range []string{"Secret", "ConfigMap"} {
		releases, _ := History{user, kind, namespace}.list(ctx, "owner=helm")
		for _, name := range slices.Sorted(maps.Keys(releases)) {
			revisions := releases[name]
			if !strings.HasPrefix(revisions[0].status, "pending-") {
				continue
			}
			found := Pending{Name: name, Status: revisions[0].status}
			// Helm marks the old revision as superseded before it marks the new one as deployed. Even a failed one may be running.
			for _, status := range []string{Failed, Superseded, Deployed} {
				found.RollBackTo = cmp.Or(latest(revisions, status).version, found.RollBackTo)
			}
			pending = append(pending, found)
		}
	}
	return pending
}
