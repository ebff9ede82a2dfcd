package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
	"github.com/forcesync/forcesync/internal/window"
)

// Loader reads the manifests of one ForceSync, and keeps them for as long as nothing changes.
type Loader struct {
	// Follower watches the sources. It may be nil.
	Follower *tenant.Follower
	// StandIns take the place of the ConfigMaps and Secrets of the same name in the cluster.
	StandIns []*unstructured.Unstructured

	// Memory is shared by the loaders of a process. It may be nil.
	Memory *Memory

	loaded *loaded
	// reserved and kept are the shares of Memory, and lacked is the one that was last refused.
	reserved, kept, lacked int64
	namespace              string
	// budget outlasts an edit of the health checks.
	budget budget
	// outdated means that Confirm has seen a change which the watches may not have.
	outdated atomic.Bool
}

// loaded is what one generation, and one version of each source, came to.
type loaded struct {
	generation int64
	refs       []tenant.Ref
	versions   []string
	// text is the size of the manifests, and cost the memory that they take once parsed.
	text, cost int64
	// quick means that reading the manifests again takes no request, and next to no time.
	quick bool

	manifests *rollout.Manifests
	windows   window.Calendar
	health    *healthChecks
	digest    string
	wrapped   []v1alpha1.WrappedSource
}

// Load returns the set of fs. If its manifests cannot be read, the set has a Problem. With reread,
// the watches are not trusted.
func (l *Loader) Load(ctx context.Context, client *tenant.Client, fs *v1alpha1.ForceSync, reread bool) rollout.Set {
	set := Settings(fs)
	// Each source takes up to 2 MiB while it is read. A set that has to wait is not read again meanwhile.
	cost := max(l.lacked, int64(len(fs.Spec.ManifestsFrom))<<21)
	if l.loaded != nil {
		cost = max(cost, passCost(l.loaded.text))
	}
	err := l.reserve(fs.Namespace, cost)
	if err != nil {
		l.outdated.Store(true)
		set.Problem = ErrNoRoom
		return set
	}
	if l.loaded, err = l.load(ctx, client, fs, set.Options.Force.Windows, l.outdated.Swap(false) || reread); err != nil {
		l.Forget()
		set.Problem = refusal.Explain(err, redact.For())
	} else {
		set.Manifests, set.Options.Windows, set.Options.HealthCheck = l.loaded.manifests, l.loaded.windows, l.loaded.health.judge
	}
	return set
}

func (l *Loader) load(ctx context.Context, client *tenant.Client, fs *v1alpha1.ForceSync, windows []v1alpha1.Window, reread bool) (_ *loaded, err error) {
	known, next := l.loaded, &loaded{generation: fs.Generation}
	// What is known is let go of first, so that two versions are not in memory at once.
	if l.Forget(); known != nil && known.generation != fs.Generation {
		known = nil
	}
	for _, spec := range fs.Spec.ManifestsFrom {
		next.refs = append(next.refs, tenant.Ref{APIVersion: "v1", Kind: spec.Kind, Namespace: fs.Namespace, Name: spec.Name})
	}
	// A watch has to be in place before the read, or a change between the two is missed.
	l.Follower.Follow(client, next.refs)
	if known != nil && !reread && l.stillSeen(known) {
		return known, nil
	}
	sources := make([]source, len(next.refs))
	for i, ref := range next.refs {
		if sources[i], err = l.read(ctx, client, ref, fs.Spec.ManifestsFrom[i]); err != nil {
			return nil, err
		}
		next.versions = append(next.versions, sources[i].resourceVersion)
	}
	if known != nil && slices.Equal(next.versions, known.versions) {
		return known, nil
	}
	if next.windows, err = window.Parse(windows); err != nil {
		return nil, refusal.New(v1alpha1.ReasonInvalidSpec, "%v.", err)
	}
	if next.health, err = compileHealthChecks(fs.Spec.HealthChecks, &l.budget); err != nil {
		return nil, err
	}
	makeRoom := func(text int64) error {
		next.text += text
		return l.reserve(fs.Namespace, passCost(next.text))
	}
	if err := makeRoom(textSize(&fs.Spec, sources)); err != nil {
		return nil, err
	}
	return next, next.parse(&manifest.Reader{Expanding: makeRoom}, fs, sources)
}

// stillSeen reports whether the watches see the versions that were read.
func (l *Loader) stillSeen(known *loaded) bool {
	return slices.EqualFunc(known.refs, known.versions, func(ref tenant.Ref, version string) bool {
		sighting, watched := l.Follower.Peek(ref)
		return watched && sighting.ResourceVersion == version
	})
}

func (l *loaded) parse(reader *manifest.Reader, fs *v1alpha1.ForceSync, sources []source) error {
	spec := &fs.Spec
	var content [][]byte
	parsed := &rollout.Manifests{Version: fmt.Sprint(l.generation, l.versions)}
	for i, inline := range spec.Manifests {
		found, err := reader.Read(fmt.Sprintf("spec.manifests[%d]", i), inline.Raw)
		if err != nil {
			return err
		}
		parsed.Objects = append(parsed.Objects, found...)
	}
	for _, source := range sources {
		found, emptyKey, err := source.objects(reader)
		if err != nil {
			return err
		}
		parsed.Objects, parsed.EmptyKey, content = append(parsed.Objects, found...), cmp.Or(parsed.EmptyKey, emptyKey), append(content, source.values...)
		if wrapped := (v1alpha1.WrappedSource{Kind: source.spec.Kind, Name: source.spec.Name, Digest: source.whole}); source.madeFor == fs.Name && !slices.Contains(l.wrapped, wrapped) {
			l.wrapped = append(l.wrapped, wrapped)
		}
	}
	if err := override(parsed.Objects, spec.Overrides); err != nil {
		return err
	}
	for _, patch := range spec.Patches {
		object, err := reader.ReadPatch("patch "+patch.Name, patch.Manifest.Raw)
		if err != nil {
			return err
		}
		parsed.Patches = append(parsed.Patches, rollout.Patch{Spec: patch, Object: object})
	}
	l.manifests, l.cost = parsed, reader.Cost()
	if l.quick = len(sources)+len(spec.HealthChecks) == 0 && l.cost < quickCost; len(sources) > 0 {
		l.digest = manifest.Digest(content...)
	}
	return nil
}

// Digest returns the hash of all sources, and false if the last Load has failed.
func (l *Loader) Digest() (string, bool) {
	if l.loaded == nil {
		return "", false
	}
	return l.loaded.digest, true
}

// Confirm returns rollout.ErrStale if a source has changed since it was loaded. It asks the server,
// because a watch cannot say that it is behind.
func (l *Loader) Confirm(ctx context.Context, client *tenant.Client) error {
	if l.loaded == nil {
		return nil
	}
	for i, ref := range l.loaded.refs {
		current, err := tenant.Read[metav1.PartialObjectMetadata](ctx, client, ref)
		if refusal.Transient(err) {
			// The next Load then fails too, and work under way goes on without the sources.
			l.outdated.Store(true)
			return err
		}
		if current == nil || current.ResourceVersion != l.loaded.versions[i] {
			l.outdated.Store(true)
			return rollout.ErrStale
		}
	}
	return nil
}

// Forget drops what was loaded.
func (l *Loader) Forget() { l.loaded = nil }

// Close ends the watches. EndPass has to follow.
func (l *Loader) Close() {
	l.Forget()
	l.Follower.Follow(nil, nil)
}
