package kinds

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// stages lists, in order, the kinds that others depend on. The nil stage stands for all the rest.
var stages = [][]string{
	{"CustomResourceDefinition.apiextensions.k8s.io", "Namespace"},
	{
		"ServiceAccount", "Role.rbac.authorization.k8s.io", "ClusterRole.rbac.authorization.k8s.io",
		"StorageClass.storage.k8s.io", "VolumeAttributesClass.storage.k8s.io", "CSIDriver.storage.k8s.io",
		"PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "IngressClass.networking.k8s.io",
		"DeviceClass.resource.k8s.io", "GatewayClass.gateway.networking.k8s.io", "ResourceQuota", "LimitRange",
	},
	{
		"RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io", "ConfigMap", "Secret",
		"PersistentVolume", "PersistentVolumeClaim", "ResourceClaim.resource.k8s.io", "ResourceClaimTemplate.resource.k8s.io", "Service",
	},
	nil,
	// These come last because they can intercept requests before what serves them is running.
	{
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io",
		"ValidatingAdmissionPolicy.admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io",
		"MutatingAdmissionPolicy.admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding.admissionregistration.k8s.io",
		"APIService.apiregistration.k8s.io",
	},
}

var stageOf, defaultStage = indexStages()

func indexStages() (index map[schema.GroupKind]int, rest int) {
	index = map[schema.GroupKind]int{}
	for stage, names := range stages {
		if names == nil {
			rest = stage
		}
		for _, name := range names {
			index[schema.ParseGroupKind(name)] = stage
		}
	}
	return index, rest
}

// Stage returns a kind's place inside a wave. Lower stages go first.
func Stage(kind schema.GroupKind) int {
	if stage, listed := stageOf[kind]; listed {
		return stage
	}
	return defaultStage
}

// GoesFirst reports whether the rehearsal of other objects can depend on one of this kind.
func GoesFirst(kind schema.GroupKind) bool {
	return Stage(kind) < 2 || kind.Group == rbacv1.GroupName
}

// RemovalStage is Stage for deletes, which go from the highest down. Custom resources go before the
// workloads that may be their operator.
func RemovalStage(kind schema.GroupKind) int {
	if MayNeedOperator(kind) {
		return 2*defaultStage + 1
	}
	return 2 * Stage(kind)
}

// MayNeedOperator reports whether a kind is one of the custom resources that go before the workloads.
func MayNeedOperator(kind schema.GroupKind) bool {
	return Stage(kind) == defaultStage && isCustomGroup(kind.Group)
}

// MayBeOperator reports whether a kind keeps Pods running.
func MayBeOperator(kind schema.GroupKind) bool {
	return For(kind).PodSpec != nil && !For(kind).RunsOnce && kind.Kind != "CronJob"
}

// IsPrerequisite reports whether a kind is created before the workloads of its wave.
func IsPrerequisite(kind schema.GroupKind) bool { return Stage(kind) < defaultStage }
