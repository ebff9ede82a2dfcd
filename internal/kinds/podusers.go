package kinds

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// PodsThatUse names the unfinished Pods that use a ConfigMap, a Secret or an account. It names none
// if the tenant may not look.
func (s *Lookups) PodsThatUse(ctx context.Context, object *unstructured.Unstructured) ([]string, error) {
	if object.GetAPIVersion() != "v1" || !slices.Contains([]string{"ConfigMap", "Secret", "ServiceAccount"}, object.GetKind()) {
		return nil, nil
	}
	pods, err := listed[corev1.Pod](ctx, s, "v1", "Pod", object.GetNamespace())
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	var users []string
	for i := range pods {
		if pod := &pods[i]; pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed &&
			needsOf(&pod.Spec)[need{object.GetKind(), object.GetName()}] {
			users = append(users, pod.Name)
		}
	}
	return users, err
}

type need struct{ kind, name string }

type needs map[need]bool

func needsOf(spec *corev1.PodSpec) needs {
	all := needs{{"ServiceAccount", spec.ServiceAccountName}: true}
	for _, secret := range spec.ImagePullSecrets {
		all[need{"Secret", secret.Name}] = true
	}
	// What the server has returned always converts.
	volumes, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.PodSpec{Volumes: spec.Volumes})
	all.addVolumes(volumes)
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		all.addEnv(container.EnvFrom, container.Env)
	}
	return all
}

// volumeNeeds are the fields by which the many types of volume name a Secret or a ConfigMap.
var volumeNeeds = map[string]string{"configMap": "ConfigMap", "secret": "Secret", "secretRef": "Secret", "nodePublishSecretRef": "Secret"}

// addVolumes walks the volumes of a Pod's spec.
func (n needs) addVolumes(node any) {
	items, _ := node.([]any)
	for _, item := range items {
		n.addVolumes(item)
	}
	fields, _ := node.(map[string]any)
	if name := text(fields, "secretName"); name != "" {
		n[need{"Secret", name}] = true
	}
	for key, value := range fields {
		if kind := volumeNeeds[key]; kind != "" {
			n[need{kind, text(fields, key, "name")}] = true
		}
		n.addVolumes(value)
	}
}

func (n needs) addEnv(sources []corev1.EnvFromSource, variables []corev1.EnvVar) {
	for _, source := range sources {
		if source.ConfigMapRef != nil {
			n[need{"ConfigMap", source.ConfigMapRef.Name}] = true
		}
		if source.SecretRef != nil {
			n[need{"Secret", source.SecretRef.Name}] = true
		}
	}
	for _, variable := range variables {
		if from := variable.ValueFrom; from != nil && from.ConfigMapKeyRef != nil {
			n[need{"ConfigMap", from.ConfigMapKeyRef.Name}] = true
		} else if from != nil && from.SecretKeyRef != nil {
			n[need{"Secret", from.SecretKeyRef.Name}] = true
		}
	}
}
