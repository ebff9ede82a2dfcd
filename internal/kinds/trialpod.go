package kinds

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// podMakers are the kinds that stand between a workload and its Pods.
var podMakers = map[string]string{"Deployment": "ReplicaSet", "CronJob": "Job"}

// podNeeds are the fields of a Pod that admission looks up.
var podNeeds = map[string]tenant.Ref{
	"serviceAccountName": {APIVersion: "v1", Kind: "ServiceAccount"},
	"priorityClassName":  {APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass"},
	"runtimeClassName":   {APIVersion: "node.k8s.io/v1", Kind: "RuntimeClass"},
}

// rehearsePod shows that the new template's Pods can be created. The server accepts a workload whose
// Pods it would all refuse.
func (c *Change) rehearsePod(ctx context.Context) error {
	if !c.dependsOnNewPods() {
		return nil
	}
	pod, err := trialPod(c.New, c.Old)
	if err != nil {
		return err
	}
	c.leaveOutPlanned(pod)
	_, err = c.Lookups.Client.Post(ctx, pod, tenant.Write{Manager: c.Manager, DryRun: true})
	excess := refusal.OverQuota(err)
	switch {
	case err == nil, apierrors.IsAlreadyExists(err):
		return nil
	case excess != nil && !excess.NeverFits():
		// The old Pods still have their share of a quota.
		return nil
	case refusal.LacksRight(err):
		return c.goByPodSecurityWarning(ctx)
	case refusal.Transient(err):
		return err
	case excess != nil, refusal.ByQuota(err):
		// The quota will never take these Pods. That matters if others stop for them.
		if pods, err := PodsOf(ctx, c.Lookups, c.Old); len(pods) == 0 && !apierrors.IsForbidden(err) {
			return err
		}
	}
	refused := refusal.Explain(err, redact.New(c.Confidential, c.Old, c.New))
	return refusal.New(refused.Reason, "it is left alone, because no Pod could be created from the new template: %s", refused.Message)
}

// dependsOnNewPods reports whether old Pods stop, or could not come back as they are once they do.
func (c *Change) dependsOnNewPods() bool {
	if c.New == nil || len(Of(c.New).PodSpec) < 2 {
		return false
	}
	return c.Propagation != metav1.DeletePropagationOrphan || !slices.Equal(claimTemplateNames(c.Old), claimTemplateNames(c.New)) || len(c.Retiring) > 0
}

func claimTemplateNames(workload *unstructured.Unstructured) (names []string) {
	if set, err := decode[appsv1.StatefulSet](workload); err == nil {
		for _, template := range set.Spec.VolumeClaimTemplates {
			names = append(names, template.Name)
		}
	}
	return names
}

// trialPod returns a Pod as workload's controller would make it.
func trialPod(workload, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	location := Of(workload).PodSpec
	template, _, err := unstructured.NestedMap(workload.Object, location[:len(location)-1]...)
	if err != nil {
		return nil, err
	}
	declared := &unstructured.Unstructured{Object: template}
	spec, _ := template["spec"].(map[string]any)
	pod := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "spec": spec}}
	pod.SetNamespace(workload.GetNamespace())
	pod.SetGenerateName(workload.GetName() + "-")
	// A random name would make each retry's refusal a new message.
	pod.SetName(strings.TrimRight(fmt.Sprintf("%.57s", workload.GetName()), ".-") + "-trial")
	pod.SetLabels(declared.GetLabels())
	pod.SetAnnotations(declared.GetAnnotations())
	// Policies often refuse a Pod that no controller owns.
	pod.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: workload.GetAPIVersion(), Kind: cmp.Or(podMakers[workload.GetKind()], workload.GetKind()),
		Name: workload.GetName(), UID: old.GetUID(), Controller: new(true),
	}})
	volumes, _ := spec["volumes"].([]any)
	for _, name := range claimTemplateNames(workload) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-" + workload.GetName() + "-0"}
		volume, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
		if err != nil {
			return nil, err
		}
		volumes = append(slices.DeleteFunc(volumes, func(other any) bool {
			fields, _ := other.(map[string]any)
			return fields["name"] == name
		}), volume)
		spec["volumes"] = volumes
	}
	return pod, nil
}

// leaveOutPlanned keeps a plan from failing on an account or class that it would have created by then.
func (c *Change) leaveOutPlanned(pod *unstructured.Unstructured) {
	for field, ref := range podNeeds {
		if ref.Name = text(pod.Object, "spec", field); ref.Kind == "ServiceAccount" {
			ref.Namespace = pod.GetNamespace()
		}
		if c.Lookups.Planned[ref] {
			unstructured.RemoveNestedField(pod.Object, "spec", field)
		}
	}
}

// goByPodSecurityWarning stands in for the trial Pod. A warning counts unless it is known to be no
// more than that: the namespace enforces nothing, or the old template draws it too.
func (c *Change) goByPodSecurityWarning(ctx context.Context) error {
	warning := refusal.PodSecurityWarning(c.Warnings)
	if warning == "" {
		return nil
	}
	namespace, err := c.Lookups.Client.Get(ctx, tenant.Ref{APIVersion: "v1", Kind: "Namespace", Name: c.Old.GetNamespace()})
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if namespace != nil && cmp.Or(namespace.GetLabels()["pod-security.kubernetes.io/enforce"], "privileged") == "privileged" {
		return nil
	}
	reply, err := c.RehearseOld(ctx)
	switch {
	case refusal.PodSecurityWarning(reply.Warnings) == warning:
		return nil
	case refusal.Transient(err) && !apierrors.IsAlreadyExists(err):
		return err
	}
	return refusal.New(v1alpha1.ReasonDenied, "it is left alone, because Pods from the new template %s. Change the template or, if that is only a warning here, let %s create Pods, so that one can be tried.",
		redact.New(c.Confidential, c.New).Text(warning), c.Lookups.Client.Account)
}
