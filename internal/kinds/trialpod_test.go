package kinds

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestTrialPodIsWhatTheControllerWouldMake(t *testing.T) {
	const (
		marks    = "labels: {app: a}, annotations: {note: b}"
		volumes  = "{name: data, emptyDir: {}}, {name: tmp, emptyDir: {}}"
		template = "template: {metadata: {" + marks + "}, spec: {volumes: [" + volumes + "]}}"
	)
	for kind, test := range map[string]struct{ apiVersion, spec, owner, volumes string }{
		"Job":        {"batch/v1", template, "Job", volumes},
		"CronJob":    {"batch/v1", "jobTemplate: {spec: {" + template + "}}", "Job", volumes},
		"Deployment": {"apps/v1", template, "ReplicaSet", volumes},
		"StatefulSet": {
			"apps/v1", template + ", volumeClaimTemplates: [{metadata: {name: data}}, {metadata: {name: wal}}]", "StatefulSet",
			"{name: tmp, emptyDir: {}}, {name: data, persistentVolumeClaim: {claimName: data-app-0}}, {name: wal, persistentVolumeClaim: {claimName: wal-app-0}}",
		},
	} {
		t.Run(kind, func(t *testing.T) {
			text := "apiVersion: " + test.apiVersion + ", kind: " + kind + ", metadata: {namespace: shop, name: app}, spec: {" + test.spec + "}"
			g, workload := NewWithT(t), parsed(t, text)
			g.Expect(trialPod(workload, parsed(t, "metadata: {uid: old}"))).To(Equal(parsed(t,
				"apiVersion: v1, kind: Pod, spec: {volumes: ["+test.volumes+"]}, metadata: {namespace: shop, name: app-trial, generateName: app-, "+marks+
					", ownerReferences: [{apiVersion: "+test.apiVersion+", kind: "+test.owner+", name: app, uid: old, controller: true}]}")))
			g.Expect(workload).To(Equal(parsed(t, text)), "the workload must stay as it was")
		})
	}
}

func TestPodIsTriedOnlyWhereOldOnesStopOrCouldNotComeBack(t *testing.T) {
	const orphan, foreground = metav1.DeletePropagationOrphan, metav1.DeletePropagationForeground
	set := func(claim string) string {
		return "apiVersion: apps/v1, kind: StatefulSet, spec: {volumeClaimTemplates: [{metadata: {name: " + claim + "}}]}"
	}
	for name, test := range map[string]struct {
		change Change
		want   bool
	}{
		"Pods are adopted":      {Change{New: parsed(t, set("data")), Propagation: orphan}, false},
		"Pods go with it":       {Change{New: parsed(t, set("data")), Propagation: foreground}, true},
		"Pods retire":           {Change{New: parsed(t, set("data")), Propagation: orphan, Retiring: []v1alpha1.Leftover{{Kind: "Pod"}}}, true},
		"a template is renamed": {Change{New: parsed(t, set("wal")), Propagation: orphan}, true},
		"a prune":               {Change{Propagation: foreground}, false},
		"a bare Pod":            {Change{New: parsed(t, "apiVersion: v1, kind: Pod"), Propagation: foreground}, false},
	} {
		test.change.Old = parsed(t, set("data"))
		NewWithT(t).Expect(test.change.dependsOnNewPods()).To(Equal(test.want), name)
	}
}
