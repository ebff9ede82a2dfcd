package tenant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/forcesync/forcesync/internal/manifest"
)

const (
	// A CRD can be recreated with another scope or plural, so even a hit expires.
	knownKindLifetime   = time.Minute
	unknownKindLifetime = 100 * time.Millisecond
)

// Resource is where a kind is served.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
	// Scalable means that an autoscaler can set the replicas.
	Scalable bool
	// Resizable means that the kind has the subresource resize.
	Resizable bool
	// HasStatus means that the kind has the subresource status.
	HasStatus bool
}

// catalog caches discovery, one group version at a time.
type catalog struct {
	discovery *discovery.DiscoveryClient
	fetching  singleflight.Group
	pages     sync.Map // apiVersion → *catalogPage
}

type catalogPage struct {
	kinds     map[string]Resource
	fetchedAt time.Time
}

// Resource looks up the kind of ref. For one that is not served, meta.IsNoMatchError holds.
func (c *Client) Resource(ref Ref) (Resource, error) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	page, err := c.cluster.catalog.page(kind)
	if err != nil {
		return Resource{}, err
	}
	resource, served := page.kinds[ref.Kind]
	if !served {
		return Resource{}, &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	}
	return resource, nil
}

// unlessServed returns an error for a 404 that is about the version, and so says nothing about the object.
func (c *Client) unlessServed(ref Ref, notFound error) error {
	status, _ := errors.AsType[*apierrors.StatusError](notFound)
	if status != nil && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != "" && !apierrors.IsUnexpectedServerError(notFound) {
		return nil
	}
	c.cluster.catalog.pages.Delete(ref.APIVersion)
	_, err := c.Resource(ref)
	return cmp.Or(err, fmt.Errorf("the API server lists %s %s, but does not serve it", ref.APIVersion, ref.Kind))
}

// Served returns ref in a version that the server has today, which may not be the recorded one.
func (c *Client) Served(ctx context.Context, ref Ref) (Ref, error) {
	_, unserved := c.Resource(ref)
	if !meta.IsNoMatchError(unserved) {
		return ref, unserved
	}
	groups, err := c.cluster.catalog.discovery.ServerGroupsWithContext(ctx)
	if err != nil {
		return ref, fmt.Errorf("discover API groups: %w", err)
	}
	for _, group := range groups.Groups {
		if group.Name != GroupKind(ref).Group {
			continue
		}
		for _, version := range group.Versions {
			moved := ref
			moved.APIVersion = version.GroupVersion
			if _, err := c.Resource(moved); !meta.IsNoMatchError(err) {
				return moved, err
			}
		}
	}
	return ref, unserved
}

func (c *catalog) page(kind schema.GroupVersionKind) (*catalogPage, error) {
	apiVersion := kind.GroupVersion().String()
	if cached, ok := c.pages.Load(apiVersion); ok {
		page, lifetime := cached.(*catalogPage), unknownKindLifetime
		if _, known := page.kinds[kind.Kind]; known {
			lifetime = knownKindLifetime
		}
		if time.Since(page.fetchedAt) < lifetime {
			return page, nil
		}
	}
	page, err, _ := c.fetching.Do(apiVersion, func() (any, error) { return c.fetch(kind.GroupVersion()) })
	return page.(*catalogPage), err
}

func (c *catalog) fetch(version schema.GroupVersion) (*catalogPage, error) {
	page := &catalogPage{kinds: map[string]Resource{}}
	// A version that is no name would steer the request to another path.
	if !manifest.IsAPIVersion(version.String()) {
		return page, nil
	}
	list, err := c.discovery.ServerResourcesForGroupVersion(version.String())
	if apierrors.IsNotFound(err) {
		c.pages.Delete(version.String())
		return page, nil
	}
	if apierrors.IsServiceUnavailable(err) {
		// The server's own words do not say what is down.
		return nil, fmt.Errorf("the API %s is not available. Check kubectl get apiservice %s.%s", version, version.Version, version.Group)
	}
	if err != nil {
		return nil, fmt.Errorf("discover %s: %w", version, err)
	}
	for _, resource := range list.APIResources {
		if !strings.Contains(resource.Name, "/") {
			has := func(subresource string) bool {
				return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Name+"/"+subresource })
			}
			page.kinds[resource.Kind] = Resource{version.WithResource(resource.Name), resource.Namespaced, has("scale"), has("resize"), has("status")}
		}
	}
	page.fetchedAt = time.Now()
	c.pages.Store(version.String(), page)
	return page, nil
}

// ForgetKinds drops what is known about kinds and their schemas, after a CRD has changed.
func (c *Client) ForgetKinds() {
	c.cluster.catalog.pages.Clear()
	c.cluster.schemas.expire()
}
