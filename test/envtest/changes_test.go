package envtest

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// change is like a corpus case, but gives its manifests as merge patches on a base.
type change struct {
	base, before, after string
	setup               []string
	// between runs when the first manifest is synced.
	between func(*harness)
	want    verdict
}

func (c change) run(t *testing.T) {
	h := newHarness(t)
	patched := func(patch string) string {
		if patch == "" {
			return c.base
		}
		return h.merged(c.base, patch)
	}
	fs := h.syncBefore(patched(c.before), c.setup...)
	if c.between != nil {
		c.between(h)
	}
	fs.expectOutcome(patched(c.after), c.want)
}

func runChanges(t *testing.T, changes map[string]change) {
	t.Helper()
	t.Parallel()
	for name, c := range changes {
		t.Run(name, c.run)
	}
}

var (
	isRecreated         = verdict{outcome: wantRecreate}
	isRecreatedApproved = verdict{outcome: wantRecreate, protected: true}
	isUpdated           = verdict{outcome: wantUpdate}
	isUnchanged         = verdict{outcome: wantUnchanged}
)

func isRefusedFor(cause string) verdict { return verdict{outcome: wantRefuse, cause: cause} }

const (
	baseContainer = `name: app, image: "example.invalid/app:1"`
	basePod       = `{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: {containers: [{` + baseContainer + `}]}}`
	baseSecret    = `{apiVersion: v1, kind: Secret, metadata: {name: app}, immutable: true, stringData: {password: ` + secretMarker + `}}`
	baseService   = `{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {selector: {app: a}, ports: [{name: http, port: 80}]}}`
	baseClaim     = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: app},
		spec: {storageClassName: absent, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}`
	baseBinding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: app},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view},
		subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: nobody}]}`
	baseStorageClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.invalid/disk}`

	otherSelector = `spec: {selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}}}}`
	// sandboxClass makes admission add to the atomic nodeSelector of sandboxedPod.
	sandboxClass = `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $NS}, handler: one, scheduling: {nodeSelector: {runtime: one}}}`
	sandboxedPod = `{apiVersion: v1, kind: Pod, metadata: {name: app},
		spec: {runtimeClassName: $NS, nodeSelector: {zone: east}, containers: [{` + baseContainer + `}]}}`
)

func baseWorkload(kind string) string { return workloadWith(kind, "containers: [{"+baseContainer+"}]") }

func workloadWith(kind, podSpec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: app},
		spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {%s}}}}`, kind, podSpec)
}

func containerWith(fields string) string {
	return "containers: [{" + baseContainer + ", " + fields + "}]"
}

func podRequesting(cpu string) string {
	return "spec: {" + containerWith(fmt.Sprintf("resources: {requests: {cpu: %q}}", cpu)) + "}"
}

// newPodRequesting also changes what no resize can.
func newPodRequesting(cpu string) string {
	return "spec: {" + containerWith(fmt.Sprintf("args: [new], resources: {requests: {cpu: %q}}", cpu)) + "}"
}

func quotaOf(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: %s}, spec: {%s}}`, name, spec)
}

// balancerOn pins a node port. Those below 30086 are never handed out at random.
func balancerOn(class string, nodePort int) string {
	return fmt.Sprintf(`spec: {type: LoadBalancer, loadBalancerClass: example.invalid/%s, ports: [{name: http, port: 80, nodePort: %d}]}`, class, nodePort)
}

func TestImmutableChangesRecreate(t *testing.T) {
	frozen, job := frozenConfigMap("app", "one"), jobWithTag("app", "1")
	runChanges(t, map[string]change{
		"ConfigMap made mutable":  {base: frozen, after: `immutable: false`, want: isRecreated},
		"ConfigMap binary data":   {base: frozen, after: `binaryData: {blob: AAEC}`, want: isRecreated},
		"ConfigMap key dropped":   {base: frozen, before: `data: {more: x}`, want: isRecreated},
		"Secret stringData":       {base: baseSecret, after: `stringData: {password: ` + secretMarker + `-2}`, want: isRecreated},
		"Secret key dropped":      {base: baseSecret, before: `stringData: {more: x}`, want: isRecreated},
		"DaemonSet selector":      {base: baseWorkload("DaemonSet"), after: otherSelector, want: isRecreated},
		"StatefulSet selector":    {base: baseWorkload("StatefulSet"), after: otherSelector, want: isRecreated},
		"StatefulSet Pod policy":  {base: baseWorkload("StatefulSet"), after: `spec: {podManagementPolicy: Parallel}`, want: isRecreated},
		"Job template label":      {base: job, after: `spec: {template: {metadata: {labels: {team: a}}}}`, want: isRecreated},
		"Job field dropped":       {base: job, before: `spec: {template: {spec: {hostname: x}}}`, want: isRecreated},
		"Pod restart policy":      {base: basePod, after: `spec: {restartPolicy: Never}`, want: isRecreated},
		"Pod selector, admitted":  {base: sandboxedPod, setup: []string{sandboxClass}, after: `spec: {nodeSelector: {zone: west}}`, want: isRecreated},
		"claim shrunk":            {base: baseClaim, after: `spec: {resources: {requests: {storage: 1Gi}}}`, want: isRecreatedApproved},
		"StorageClass reclaiming": {base: baseStorageClass, after: `reclaimPolicy: Retain`, want: isRecreated},
		"quota scopes":            {base: quotaOf("app", `hard: {pods: "1"}`), after: `spec: {scopes: [BestEffort]}`, want: isRecreated},
		"Pod deadline raised": {
			base: basePod, before: `spec: {activeDeadlineSeconds: 600}`, after: `spec: {activeDeadlineSeconds: 900}`, want: isRecreated,
		},
		"Service leaves headless": {
			base: baseService, before: `spec: {clusterIP: None}`, after: `spec: {clusterIP: 10.96.0.120}`, want: isRecreated,
		},
		"Service health check port": {
			base:   baseService,
			before: `spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30041}`,
			after:  `spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30042}`,
			want:   isRecreatedApproved,
		},
		"EndpointSlice address type": {
			base:  `{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: app}, addressType: IPv4}`,
			after: `addressType: IPv6`, want: isRecreated,
		},
		"a repairable rejection beside an immutable one": {
			base:  baseWorkload("Deployment"),
			after: `spec: {strategy: {type: Recreate}, selector: {matchLabels: {app: b}}, template: {metadata: {labels: {app: b}}}}`,
			want:  isRecreated,
		},
	})
}

func TestCollisionsWithItselfDoNotStopARecreate(t *testing.T) {
	runChanges(t, map[string]change{
		"count of ConfigMaps": {
			base: frozenConfigMap("app", "one"), setup: []string{quotaOf("q", `hard: {configmaps: "1"}`)},
			after: `data: {key: two}`, want: isRecreated,
		},
		"CPU": {
			base: basePod, setup: []string{quotaOf("q", `hard: {requests.cpu: "2"}`)},
			before: podRequesting("1500m"), after: newPodRequesting("2"), want: isRecreated,
		},
		"two quotas": {
			base: basePod, setup: []string{quotaOf("a", `hard: {pods: "1"}`), quotaOf("b", `hard: {requests.cpu: "2"}`)},
			before: podRequesting("1500m"), after: newPodRequesting("2"), want: isRecreated,
		},
		"storage": {
			base: baseClaim, setup: []string{quotaOf("q", `hard: {requests.storage: 2Gi}`)},
			after: `spec: {accessModes: [ReadWriteMany]}`, want: isRecreatedApproved,
		},
		"node port and its quota": {
			base: baseService, setup: []string{quotaOf("q", `hard: {services.nodeports: "1", services.loadbalancers: "1"}`)},
			before: balancerOn("one", 30043), after: balancerOn("two", 30043), want: isRecreatedApproved,
		},
		"health check port": {
			base:   baseService,
			before: `spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30044, loadBalancerClass: example.invalid/one}`,
			after:  `spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30044, loadBalancerClass: example.invalid/two}`,
			want:   isRecreatedApproved,
		},
	})
}

func TestChangesThatFitInPlaceDeleteNothing(t *testing.T) {
	job := jobWithTag("app", "1")
	coOwned := func(podSpec, after string) change {
		base := workloadWith("Deployment", podSpec)
		return change{base: base, setup: []string{base}, after: "spec: {template: {spec: {" + after + "}}}", want: isUpdated}
	}
	runChanges(t, map[string]change{
		"ConfigMap frozen with new data": {base: plainConfigMap("app", "one"), after: `{immutable: true, data: {key: two}}`, want: isUpdated},
		"Secret annotation":              {base: baseSecret, after: `metadata: {annotations: {note: x}}`, want: isUpdated},
		"Job label":                      {base: job, after: `metadata: {labels: {team: a}}`, want: isUpdated},
		"Job deadline":                   {base: job, after: `spec: {activeDeadlineSeconds: 900}`, want: isUpdated},
		"claim label":                    {base: baseClaim, after: `metadata: {labels: {team: a}}`, want: isUpdated},
		"StorageClass expansion":         {base: baseStorageClass, after: `allowVolumeExpansion: true`, want: isUpdated},
		"StatefulSet to OnDelete":        {base: baseWorkload("StatefulSet"), after: `spec: {updateStrategy: {type: OnDelete}}`, want: isUpdated},
		"DaemonSet to OnDelete":          {base: baseWorkload("DaemonSet"), after: `spec: {updateStrategy: {type: OnDelete}}`, want: isUpdated},
		"Service drops its node port":    {base: baseService, before: `spec: {type: NodePort}`, after: `spec: {type: ClusterIP}`, want: isUpdated},
		"Pod label, admitted":            {base: sandboxedPod, setup: []string{sandboxClass}, after: `metadata: {labels: {team: a}}`, want: isUpdated},
		"Pod image, admitted": {
			base: sandboxedPod, setup: []string{sandboxClass}, after: `spec: {containers: [{name: app, image: "example.invalid/app:2"}]}`, want: isUpdated,
		},
		"Pod deadline lowered": {
			base: basePod, before: `spec: {activeDeadlineSeconds: 900}`, after: `spec: {activeDeadlineSeconds: 600}`, want: isUpdated,
		},
		"suspended Job moves": {
			base: job, before: `spec: {suspend: true}`, after: `spec: {suspend: true, template: {spec: {nodeSelector: {zone: east}}}}`, want: isUpdated,
		},
		"binding subjects": {
			base: baseBinding, after: `subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: somebody}]`, want: isUpdated,
		},
		"co-owned volume source": coOwned(
			"volumes: [{name: data, emptyDir: {medium: Memory}}], containers: [{"+baseContainer+"}]",
			"volumes: [{name: data, configMap: {name: data}}]"),
		"co-owned env value": coOwned(
			containerWith("env: [{name: PASSWORD, value: "+secretMarker+"}]"),
			containerWith("env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: app, key: password}}}]")),
		"server-set metadata and status": {
			base: baseService, want: isUpdated,
			after: `{metadata: {resourceVersion: "5", generation: 9, creationTimestamp: "2020-01-01T00:00:00Z", labels: {team: a},
				managedFields: [{manager: elsewhere, operation: Update}]}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}`,
		},
	})
}

func TestRespellingChangesNothing(t *testing.T) {
	runChanges(t, map[string]change{
		"Secret data for stringData": {base: baseSecret, after: `{stringData: null, data: {password: aHVudGVyMi1tYXJrZXI=}}`, want: isUnchanged},
		"Secret default type":        {base: baseSecret, after: `type: Opaque`, want: isUnchanged},
		"Job default written out":    {base: jobWithTag("app", "1"), after: `spec: {template: {spec: {dnsPolicy: ClusterFirst}}}`, want: isUnchanged},
		"Job default left out":       {base: jobWithTag("app", "1"), before: `spec: {completionMode: NonIndexed}`, want: isUnchanged},
		"Pod quantity":               {base: basePod, before: podRequesting("500m"), after: podRequesting("0.5"), want: isUnchanged},
		"claim quantity":             {base: baseClaim, after: `spec: {resources: {requests: {storage: 2048Mi}}}`, want: isUnchanged},
		"own namespace written out":  {base: frozenConfigMap("app", "one"), after: `metadata: {namespace: $NS}`, want: isUnchanged},
	})
}

func TestMistakesBehindAnImmutableChangeAreRefused(t *testing.T) {
	frozen := frozenConfigMap("app", "one")
	runChanges(t, map[string]change{
		"bad key":          {base: frozen, after: `data: {"no spaces": x}`, want: isRefusedFor("no spaces")},
		"misspelt field":   {base: frozen, after: `{data: {key: two}, imutable: true}`, want: isRefusedFor("imutable")},
		"wrong type":       {base: frozen, after: `data: {key: [two]}`, want: isRefusedFor("data.key")},
		"bad label":        {base: frozen, after: `{data: {key: two}, metadata: {labels: {team: "a b"}}}`, want: isRefusedFor("metadata.labels")},
		"TLS without keys": {base: baseSecret, after: `type: kubernetes.io/tls`, want: isRefusedFor("tls.crt")},
		"missing account":  {base: basePod, after: `spec: {serviceAccountName: absent}`, want: isRefusedFor("absent")},
		"missing priority": {base: basePod, after: `spec: {priorityClassName: absent}`, want: isRefusedFor("absent")},
		"bad access mode":  {base: baseClaim, after: `spec: {accessModes: [Sometimes]}`, want: isRefusedFor("accessModes")},
		"bad role kind":    {base: baseBinding, after: `roleRef: {kind: Group}`, want: isRefusedFor(`kind: "Group"`)},
		"the API server's address": {
			base: baseService, after: `spec: {clusterIP: 10.96.0.1}`, want: isRefusedFor("10.96.0.1"),
		},
		"another's node port": {
			base:   baseService,
			setup:  []string{`{apiVersion: v1, kind: Service, metadata: {name: other}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30046}]}}`},
			before: balancerOn("one", 30045), after: balancerOn("two", 30046), want: isRefusedFor("30046"),
		},
		"health check port out of range": {
			base:   baseService,
			before: `spec: {type: LoadBalancer, externalTrafficPolicy: Local}`,
			after:  `spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 8080}`,
			want:   isRefusedFor("8080"),
		},
		"a freeze of one object": {
			base: frozen, after: `data: {key: two}`, want: isRefusedFor(policyMessage),
			between: func(h *harness) { h.deny("UPDATE", "configmaps", "object.metadata.name == 'app'") },
		},
		"Pod security": {
			base:  basePod,
			setup: []string{`{apiVersion: v1, kind: Namespace, metadata: {name: $NS, labels: {pod-security.kubernetes.io/enforce: baseline}}}`},
			after: `spec: {hostPID: true}`, want: isRefusedFor("PodSecurity"),
		},
		"limit range": {
			base:   basePod,
			setup:  []string{`{apiVersion: v1, kind: LimitRange, metadata: {name: floor}, spec: {limits: [{type: Container, min: {cpu: 500m}}]}}`},
			before: podRequesting("1"), after: podRequesting("100m"), want: isRefusedFor("minimum cpu"),
		},
	})
}

func TestCollisionsWithItselfHideNoRealFault(t *testing.T) {
	otherPod := `{apiVersion: v1, kind: Pod, metadata: {name: other}, spec: {containers: [{` + baseContainer + `}]}}`
	runChanges(t, map[string]change{
		"policy behind its node port": {
			base: baseService, before: balancerOn("one", 30047), after: balancerOn("two", 30047), want: isRefusedFor(policyMessage),
			between: func(h *harness) { h.deny("CREATE", "services", "object.metadata.name == 'app'") },
		},
		"policy behind its quota": {
			base: jobWithTag("app", "1"), setup: []string{quotaOf("q", `hard: {count/jobs.batch: "1"}`)},
			after: `spec: {completions: 2}`, want: isRefusedFor(policyMessage),
			between: func(h *harness) { h.deny("CREATE", "jobs", "true") },
		},
		"a second quota": {
			base: basePod, setup: []string{quotaOf("a", `hard: {pods: "1"}`), quotaOf("b", `hard: {requests.cpu: "2"}`), quotaOf("c", `hard: {pods: "1"}`)},
			before: podRequesting("1"), after: newPodRequesting("3"), want: isRefusedFor("quota"),
		},
		"a quota that was lowered": {
			base: basePod, after: `spec: {restartPolicy: Never}`, want: isRefusedFor("quota"),
			between: func(h *harness) {
				h.apply("setup", otherPod, quotaOf("q", `hard: {pods: "1"}`))
				h.waitField("ResourceQuota", "q", ".status.used.pods", "2")
			},
		},
		"a quota whose scope the old Pod is outside": {
			base: basePod, before: podRequesting("1"), want: isRefusedFor("quota"),
			between: func(h *harness) {
				h.apply("setup", otherPod, quotaOf("q", `hard: {pods: "1"}, scopes: [BestEffort]`))
				h.waitField("ResourceQuota", "q", ".status.used.pods", "1")
			},
		},
		"a quota of which a finished Pod has no share": {
			base: basePod, after: `spec: {restartPolicy: Never}`, want: isRefusedFor("quota"),
			between: func(h *harness) {
				h.setPodPhase("app", corev1.PodSucceeded)
				h.apply("setup", otherPod, quotaOf("q", `hard: {pods: "1"}`))
				h.waitField("ResourceQuota", "q", ".status.used.pods", "1")
			},
		},
	})
}
