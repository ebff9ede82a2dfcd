package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// setWithCapability is a StatefulSet whose Pods have to go for a new service.
func setWithCapability(service, capability string) string {
	return `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: app}, spec: {serviceName: ` + service + `, selector: {matchLabels: {app: a}},
		template: {metadata: {labels: {app: a}}, spec: {` + containerWith("securityContext: {capabilities: {add: ["+capability+"]}}") + `}}}}`
}

func TestWorkloadStaysIfNoPodCouldComeFromItsNewTemplate(t *testing.T) {
	t.Parallel()
	admin, narrow := asNamespaceAdmin(), withNarrowRole("statefulsets")
	baseline := func(mode string) func(*harness) {
		return func(h *harness) {
			h.edit("Namespace", "$NS", "metadata: {labels: {pod-security.kubernetes.io/"+mode+": baseline}}")
			if mode == "enforce" {
				probe := h.merged(basePod, "spec: {hostPID: true}")
				h.Eventually(func() error { return h.tryApply("probe", probe, client.DryRunAll) }).Should(MatchError(ContainSubstring("PodSecurity")))
			}
		}
	}
	denyPods := func(condition string) func(*harness) {
		return func(h *harness) { h.deny("CREATE", "pods", condition) }
	}
	quota := func(hard string) func(*harness) {
		return func(h *harness) {
			h.apply("admin", quotaOf("room", "hard: {"+hard+"}"))
			h.waitQuota("room")
		}
	}
	for name, c := range map[string]struct {
		role harnessOption
		// capability is the old template's. The new one has IPC_LOCK, which the baseline forbids.
		capability string
		between    func(*harness)
		want       verdict
	}{
		"Pod Security":                      {admin, "CHOWN", baseline("enforce"), isRefusedFor("no Pod could be created.*IPC_LOCK")},
		"Pod Security, by its warning":      {narrow, "CHOWN", baseline("enforce"), isRefusedFor("IPC_LOCK.*create Pods")},
		"a mere warning":                    {admin, "CHOWN", baseline("warn"), isRecreated},
		"a warning that is nothing new":     {narrow, "IPC_LOCK", baseline("warn"), isRecreated},
		"a policy on Pods":                  {admin, "CHOWN", denyPods("true"), isRefusedFor(policyMessage)},
		"a policy that cannot be tried":     {narrow, "CHOWN", denyPods("true"), isRecreated},
		"a policy against bare Pods":        {admin, "CHOWN", denyPods("!has(object.metadata.ownerReferences)"), isRecreated},
		"a quota that the old Pods fill":    {admin, "CHOWN", quota(`pods: "1"`), isRecreated},
		"a quota that demands CPU requests": {admin, "CHOWN", quota(`requests.cpu: "1"`), isRefusedFor("must specify requests.cpu")},
		"a warning where the namespace is seen to enforce nothing": {narrow, "CHOWN", func(h *harness) {
			baseline("warn")(h)
			h.grant(allow("get", "", "namespaces"))
		}, isRecreated},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, c.role)
			fs := h.syncBefore(setWithCapability("old", c.capability))
			h.waitPods("app=a", 1)
			c.between(h)
			fs.expectOutcome(setWithCapability("new", "IPC_LOCK"), c.want)
		})
	}
}

// From Kubernetes 1.34 the create of the StatefulSet is refused. On 1.30 only the trial Pod is.
func TestPatchKeepsAClaimTemplateThatIsStillMounted(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.apply("helm", h.merged(databaseSet("1Gi"), `spec: {replicas: 1, volumeClaimTemplates: [`+claimTemplate("data", "1Gi")+", "+claimTemplate("wal", "1Gi")+`],
		template: {spec: {containers: [{name: db, image: db, volumeMounts: [{name: data, mountPath: /data}, {name: wal, mountPath: /wal}]}]}}}`))
	h.waitPods("app=db", 1)

	fs := h.sync(patchesSpec(patchOf("disks", mayRecreate, biggerDisks("2Gi"))))

	h.Expect(fs.waitReason(v1alpha1.ReasonInvalidManifest)).To(containAll("volumeMounts", `"wal"`))
	h.expectDeleted()
}

func TestUsersOwnPodWithTheSameLabelIsNoLeftover(t *testing.T) {
	forEachRole(t, "statefulsets", func(h *harness) {
		fs := h.syncBefore(setWithCapability("old", "CHOWN"))
		old, pod := h.uid("StatefulSet", "app"), h.waitPods("app=a", 1)[0].UID
		release := h.hold("StatefulSet", "app")
		fs.setManifests(setWithCapability("new", "CHOWN"))
		h.waitTerminating("StatefulSet", "app")
		for _, name := range []string{"backup", "app-backup"} {
			h.post("kubectl-run", h.merged(basePod, "metadata: {name: "+name+", labels: {app: a}}"))
		}

		release()

		h.waitNewUID("Pod", "app-0", pod)
		fs.waitSynced()
		fs.waitNothingOwed()
		h.expectDeleted(old, pod)
	})
}

func TestWorkloadStaysIfOneNewPodIsMoreThanTheQuota(t *testing.T) {
	h := newHarness(t)
	withMemory := func(serviceName, memory string) string {
		return h.merged(setWithCapability(serviceName, "CHOWN"), "spec: {template: {spec: {"+containerWith("resources: {requests: {memory: "+memory+"}}")+"}}}")
	}
	fs := h.syncUnderQuota("requests.memory: 2Gi", []string{withMemory("old", "512Mi")})
	h.waitPods("app=a", 1)

	fs.setManifests(withMemory("new", "512Gi"))

	message := fs.waitReason(v1alpha1.ReasonDenied)
	h.Expect(message).To(ContainSubstring("exceeded quota"))
	fs.requestSync()
	h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(Equal(message), "a retry is no news")
	h.expectDeleted()
}
