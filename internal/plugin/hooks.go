package plugin

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
)

// helm template prints hooks among a chart's objects. Applied as they are, a migration would race its
// Deployment, and an uninstall Job would run at once.

// hookMode is what becomes of the hooks of an install or an upgrade. The others are always left out.
type hookMode string

const (
	// hooksAsHelm refuses those that would not run as they do under Helm.
	hooksAsHelm hookMode = "helm"
	// hooksOrdinary only gives them their waves.
	hooksOrdinary hookMode = "ordinary"
	hooksLeftOut  hookMode = "none"
)

const (
	// hookWave is far enough from 0 to leave room for the chart's own waves.
	hookWave = 1000
	// releaseAnnotation makes a hook's Pod differ in each release.
	releaseAnnotation = v1alpha1.Prefix + "release"
)

var hookEvents = []string{"pre-install", "pre-upgrade", "post-install", "post-upgrade"}

type hook struct {
	*manifest.Object
	// events are those of hookEvents that it has, in that order.
	events []string
	weight int
}

func wordsOf(list string) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(list), ",", " "))
}

func hookOf(object *manifest.Object) (_ hook, isHook bool) {
	annotations := object.GetAnnotations()
	events := wordsOf(annotations["helm.sh/hook"])
	// Helm too takes a weight that is no number for 0.
	weight, _ := strconv.Atoi(annotations["helm.sh/hook-weight"])
	return hook{object, slices.DeleteFunc(slices.Clone(hookEvents), func(event string) bool { return !slices.Contains(events, event) }), weight}, len(events) > 0
}

func (h hook) String() string {
	return fmt.Sprintf("%s %s, a Helm %s hook", h.GetKind(), h.GetName(), h.GetAnnotations()["helm.sh/hook"])
}

func (h hook) isBefore() bool { return strings.HasPrefix(h.events[0], "pre-") }

// unlikeHelm says why a ForceSync would not run the hook as Helm does, if so.
func (h hook) unlikeHelm() string {
	switch {
	case !slices.Equal(h.events, hookEvents[:2]) && !slices.Equal(h.events, hookEvents[2:]):
		return "a ForceSync cannot tell an install from an upgrade, and runs a hook only once in each"
	case h.GetKind() != "Job" && slices.Contains(wordsOf(h.GetAnnotations()["helm.sh/hook-delete-policy"]), "hook-succeeded"):
		return "Helm removes it after the hooks have run, and a ForceSync would keep it"
	}
	return ""
}

func (p *plugin) translateHooks(objects []manifest.Object, mode hookMode) ([]manifest.Object, error) {
	objects = slices.DeleteFunc(objects, func(object manifest.Object) bool {
		h, isHook := hookOf(&object)
		leftOut := isHook && (mode == hooksLeftOut || len(h.events) == 0 && h.Options.Wave == 0)
		if leftOut {
			p.notes.line(yellow, "note: left out %s", h)
		}
		return leftOut
	})
	var hooks []hook
	for i := range objects {
		if h, _ := hookOf(&objects[i]); len(h.events) > 0 {
			hooks = append(hooks, h)
		}
	}
	if mode != hooksOrdinary && len(hooks) > 0 {
		if err := runAsHelm(hooks, releaseHash(objects)); err != nil {
			return nil, err
		}
	}
	// Helm runs one hook at a time, so each has a wave of its own.
	slices.SortStableFunc(hooks, func(a, b hook) int {
		return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.GetName(), b.GetName()), cmp.Compare(runsPod(a), runsPod(b)))
	})
	for i, h := range hooks {
		wave := hookWave + i
		if h.isBefore() {
			wave = i + 1 - len(hooks) - hookWave
		}
		h.Options.Wave = cmp.Or(h.Options.Wave, int32(wave))
		p.notes.line(plain, "note: %s, goes in wave %d", h, h.Options.Wave)
	}
	return objects, nil
}

// runsPod is 1 for a hook that may need the others of its name.
func runsPod(h hook) int { return map[string]int{"Job": 1, "Pod": 1}[h.GetKind()] }

// runAsHelm has each Job and Pod run again for each release, or refuses all the hooks that cannot be run so.
func runAsHelm(hooks []hook, release string) error {
	var refusals []string
	for _, h := range hooks {
		if why := h.unlikeHelm(); why != "" {
			refusals = append(refusals, fmt.Sprintf("  %s: %s.\n", h, why))
		}
		// A manifest of the wrong shape is the API server's to refuse.
		switch h.GetKind() {
		case "Job":
			_ = unstructured.SetNestedField(h.Object.Object, release, "spec", "template", "metadata", "annotations", releaseAnnotation)
		case "Pod":
			const annotation = "hook." + releaseAnnotation
			_ = unstructured.SetNestedField(h.Object.Object, release, "metadata", "annotations", annotation)
			h.Options.RecreateOn = append(h.Options.RecreateOn, manifest.Pointer{"metadata", "annotations", annotation})
		}
	}
	if len(refusals) == 0 {
		return nil
	}
	return fmt.Errorf("these hooks would not run as they do under Helm:\n%s"+
		"To have Helm run them, use helm forcesync upgrade in place of wrap. To leave all hooks out, give helm template the flag --no-hooks.\n"+
		"To sync them like any other object, give wrap the flag --hooks=ordinary", strings.Join(refusals, ""))
}

// releaseHash leaves out Secrets' values: they could be guessed from it, and some differ in each render.
func releaseHash(objects []manifest.Object) string {
	var revisions []string
	for _, object := range objects {
		content := maps.Clone(object.Object)
		if strings.EqualFold(object.GetKind(), "Secret") {
			values, _ := content["data"].(map[string]any)
			content["data"], content["stringData"] = strings.Join(slices.Sorted(maps.Keys(values)), " "), nil
		}
		revisions = append(revisions, object.GetKind()+object.GetName()+manifest.Revision(&unstructured.Unstructured{Object: content}))
	}
	slices.Sort(revisions)
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(revisions, "\n"))))
}
