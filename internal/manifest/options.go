package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// marks are written by the operator, so an export of a synced object carries them.
var marks = []string{v1alpha1.AnnotationOwner, v1alpha1.AnnotationRevision, v1alpha1.AnnotationSpared, v1alpha1.AnnotationRolled, v1alpha1.AnnotationReleased}

// takeOptions moves the forcesync.dev annotations into o.Options.
func (o *Object) takeOptions(annotations map[string]any) error {
	isForceSync := o.GroupVersionKind().GroupKind() == v1alpha1.GroupVersion.WithKind("ForceSync").GroupKind()
	options := map[string]string{}
	for key, value := range annotations {
		addressesObject := isForceSync && (key == v1alpha1.AnnotationApprove || key == v1alpha1.AnnotationRequestedAt)
		if addressesObject || !strings.HasPrefix(key, v1alpha1.Prefix) {
			continue
		}
		if !slices.Contains(marks, key) {
			options[key], _ = value.(string)
		}
		delete(annotations, key)
	}
	return o.Options.Read(options)
}

// Read sets the options that annotations name, and leaves the others as they are.
func (o *Options) Read(annotations map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if err := o.set(key, strings.TrimSpace(annotations[key])); err != nil {
			return fmt.Errorf("annotation %.100q %w", key, err)
		}
	}
	return nil
}

func (o *Options) set(key, value string) (err error) {
	switch key {
	case v1alpha1.AnnotationForce:
		o.Force, err = oneOf(value, v1alpha1.ForceNever, v1alpha1.ForceIfImmutable, v1alpha1.ForceOnChange)
	case v1alpha1.AnnotationApproval:
		o.Approval, err = oneOf(value, v1alpha1.ApprovalAutomatic, v1alpha1.ApprovalManual)
	case v1alpha1.AnnotationPropagation:
		o.Propagation, err = oneOf(value, v1alpha1.PropagationAuto, v1alpha1.PropagationBackground, v1alpha1.PropagationForeground, v1alpha1.PropagationOrphan)
	case v1alpha1.AnnotationStrategy:
		o.Strategy, err = oneOf(value, v1alpha1.StrategyApply, v1alpha1.StrategyReplace)
	case v1alpha1.AnnotationPrune:
		value, err = oneOf(value, "true", "false")
		o.Keep = value == "false"
	case v1alpha1.AnnotationFromChart:
		value, err = oneOf(value, "true", "false")
		o.FromChart = value == "true"
	case v1alpha1.AnnotationCreateOnly:
		value, err = oneOf(value, "true", "false")
		o.CreateOnly = value == "true"
	case v1alpha1.AnnotationPausedUntil:
		err = errors.New("belongs on the live object. Remove it, and run kubectl forcesync pause")
	case v1alpha1.AnnotationWave:
		o.Wave, err = parseWave(value)
	case v1alpha1.AnnotationRecreateOn:
		o.RecreateOn, err = parsePointers(value)
	default:
		err = errors.New("is not known on a manifest. Use forcesync.dev/ with force, approval, propagation, strategy, recreate-on, wave, prune, create-only or from-chart")
	}
	return err
}

// Annotated returns a copy of the object with its options as annotations again, so that reading it
// gives the same Object.
func (o Object) Annotated() *unstructured.Unstructured {
	var pointers []string
	for _, pointer := range o.Options.RecreateOn {
		pointers = append(pointers, pointer.String())
	}
	annotations := map[string]string{
		v1alpha1.AnnotationForce:       string(o.Options.Force),
		v1alpha1.AnnotationApproval:    string(o.Options.Approval),
		v1alpha1.AnnotationPropagation: string(o.Options.Propagation),
		v1alpha1.AnnotationStrategy:    string(o.Options.Strategy),
		v1alpha1.AnnotationRecreateOn:  strings.Join(pointers, ","),
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	if o.Options.Wave != 0 {
		annotations[v1alpha1.AnnotationWave] = strconv.Itoa(int(o.Options.Wave))
	}
	if o.Options.Keep {
		annotations[v1alpha1.AnnotationPrune] = "false"
	}
	if o.Options.CreateOnly {
		annotations[v1alpha1.AnnotationCreateOnly] = "true"
	}
	if o.Options.FromChart {
		annotations[v1alpha1.AnnotationFromChart] = "true"
	}
	annotated := o.DeepCopy()
	if maps.Copy(annotations, o.GetAnnotations()); len(annotations) > 0 {
		annotated.SetAnnotations(annotations)
	}
	return annotated
}

// oneOf, like the other parsers, does not quote the value, which may come from a Secret source.
func oneOf[T ~string](value string, allowed ...T) (T, error) {
	if !slices.Contains(allowed, T(value)) {
		return "", fmt.Errorf("has an unknown value. Write one of %q", allowed)
	}
	return T(value), nil
}

func parseWave(value string) (int32, error) {
	wave, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return 0, errors.New(`is not a wave. Write an integer in quotes, such as "1"`)
	}
	return int32(wave), nil
}

func parsePointers(list string) ([]Pointer, error) {
	var pointers []Pointer
	for text := range strings.SplitSeq(list, ",") {
		pointer, err := ParsePointer(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("has a bad entry at position %d. Write JSON pointers such as /spec/type, with commas between them", len(pointers)+1)
		}
		pointers = append(pointers, pointer)
	}
	return pointers, nil
}

// HelmResourcePolicy is the annotation with which a chart asks that an object outlive its release.
const HelmResourcePolicy = "helm.sh/resource-policy"

// Kept reports whether an object's annotations forbid its prune.
func Kept(annotations map[string]string) bool {
	return annotations[v1alpha1.AnnotationPrune] == "false" || KeptByHelm(annotations)
}

// KeptByHelm reports whether Helm leaves an object that has left its chart.
func KeptByHelm(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[HelmResourcePolicy]), "keep")
}
