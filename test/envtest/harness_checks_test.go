package envtest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// secretMarker is the value to give to Secrets and env vars. No test may find it in a status, Event or log.
const secretMarker = "hunter2-marker"

// finish runs when the test's operators have ended.
func (h *harness) finish() {
	var faults []string
	for _, r := range h.requests() {
		faults = append(faults, h.requestFaults(r)...)
	}
	for _, written := range h.writtenStatuses() {
		for _, fault := range statusFaults(written) {
			faults = append(faults, fmt.Sprintf("a status of %s breaks the rule that %s: %s", written.Name, fault, conditionSummary(written)))
		}
		for _, line := range linesWithMarker(toYAML(written.Status)) {
			faults = append(faults, "a secret value reached the status: "+line)
		}
	}
	for _, line := range linesWithMarker(h.log.String()) {
		faults = append(faults, "a secret value reached the log: "+line)
	}
	slices.Sort(faults)
	for _, fault := range slices.Compact(faults) {
		h.t.Error(fault)
	}
	if h.t.Failed() {
		h.logEvidence()
	}
}

func (h *harness) requestFaults(r request) []string {
	var faults []string
	check := func(holds bool, fault string) {
		if !holds {
			faults = append(faults, fmt.Sprintf("%s %s %s", r.Verb, r.Path, fault))
		}
	}
	if !isTenants(r) {
		check(h.isOperatorsOwn(r), "was not impersonated")
		// A terminating namespace refuses Events whatever the rights. An API server that a test has
		// restarted refuses everything until it has read the roles.
		check(r.Code != http.StatusForbidden || r.Resource == "events" || h.cluster != sharedCluster, "is beyond the shipped rights")
		check(r.Resource != "events" || len(linesWithMarker(string(r.Body))) == 0, "put a secret value in an Event")
		return faults
	}
	check(slices.ContainsFunc(h.options.WatchNamespaces, func(namespace string) bool {
		return strings.HasPrefix(r.User, "system:serviceaccount:"+namespace+":")
	}), "impersonated "+r.User)
	check(r.Verb != "deletecollection", "deleted by selector")
	if (r.Verb == "delete" || isEviction(r)) && !r.FromHelm {
		check(r.deletedUID() != "", "had no UID precondition")
		check(r.Delete.PropagationPolicy != nil, "had no propagation policy")
	}
	return faults
}

func (h *harness) isOperatorsOwn(r request) bool {
	switch r.Resource {
	case "", "forcesyncs", "events":
		return true
	case "serviceaccounts":
		return !isWrite(r)
	case "secrets", "leases":
		return r.Namespace == h.options.Namespace
	}
	return false
}

// writtenStatuses returns each ForceSync as it stood after each write of its status, in order.
func (h *harness) writtenStatuses() []*v1alpha1.ForceSync {
	h.t.Helper()
	var written []*v1alpha1.ForceSync
	for _, r := range h.requests(isStatusWrite, request.accepted) {
		// The request is a JSON patch that ends in the whole status, and the reply has only metadata.
		var operations []struct{ Value json.RawMessage }
		h.must(json.Unmarshal(r.Body, &operations))
		var reply metav1.PartialObjectMetadata
		_, _, err := clientgoscheme.Codecs.UniversalDeserializer().Decode(r.Reply, nil, &reply)
		h.must(err)
		object := &v1alpha1.ForceSync{ObjectMeta: reply.ObjectMeta}
		h.must(json.Unmarshal(operations[len(operations)-1].Value, &object.Status))
		written = append(written, object)
	}
	return written
}

// statusFaults returns the rules that a status breaks.
func statusFaults(object *v1alpha1.ForceSync) []string {
	status := object.Status
	synced := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionSynced)
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if synced == nil || ready == nil {
		return []string{"Synced and Ready are always present"}
	}
	var (
		isSynced    = synced.Status == metav1.ConditionTrue
		isReady     = ready.Status == metav1.ConditionTrue
		reconciling = meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReconciling) != nil
		stalled     = meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionStalled) != nil
		idle        = ready.Reason == v1alpha1.ReasonDryRun || ready.Reason == v1alpha1.ReasonSuspended
		inFlight    = slices.ContainsFunc(status.Objects, func(o v1alpha1.ObjectStatus) bool { return o.InFlight() })
		planned     = slices.ContainsFunc(status.Objects, func(o v1alpha1.ObjectStatus) bool { return o.Replacement != nil })
		faults      []string
	)
	check := func(holds bool, rule string) {
		if !holds {
			faults = append(faults, rule)
		}
	}
	check(!reconciling || !stalled, "Reconciling and Stalled exclude each other")
	check((reconciling || stalled) == (!isReady && !idle), "Reconciling or Stalled is present just when neither ready nor idle")
	check(isSynced || !isReady, "Ready needs Synced")
	check(isSynced || ready.Reason == synced.Reason, "Ready repeats Synced's reason while not synced")
	check(synced.Status != metav1.ConditionUnknown || reconciling, "Synced is Unknown only while Reconciling")
	check(!isSynced || !planned, "Synced is not True while a replacement is planned or under way")
	check(!inFlight || !stalled, "a replacement under way is not Stalled")
	check(!inFlight || slices.Contains(object.Finalizers, v1alpha1.Finalizer), "a replacement under way holds the finalizer")
	check(len(status.History) <= 10, "the history has at most 10 entries")
	return append(faults, conditionFaults(status, isReady, stalled)...)
}

// conditionFaults returns the rules that a single condition breaks, or kstatus's reading of them all.
func conditionFaults(status v1alpha1.ForceSyncStatus, isReady, stalled bool) []string {
	var faults []string
	check := func(holds bool, rule string) {
		if !holds {
			faults = append(faults, rule)
		}
	}
	for _, condition := range status.Conditions {
		check(condition.ObservedGeneration == status.ObservedGeneration, "conditions carry the observed generation")
		check(condition.Message != "" || isReady, "a condition that needs attention has a message")
		if condition.Type == v1alpha1.ConditionReconciling || condition.Type == v1alpha1.ConditionStalled {
			check(condition.Status == metav1.ConditionTrue, "Reconciling and Stalled are True or absent")
		}
	}

	want := kstatus.InProgressStatus
	if isReady {
		want = kstatus.CurrentStatus
	} else if stalled {
		want = kstatus.FailedStatus
	}
	check(readByKstatus(status) == want, "kstatus reads it as "+want.String())
	return faults
}

func readByKstatus(status v1alpha1.ForceSyncStatus) kstatus.Status {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.ForceSync{
		ObjectMeta: metav1.ObjectMeta{Generation: status.ObservedGeneration},
		Status:     v1alpha1.ForceSyncStatus{ObservedGeneration: status.ObservedGeneration, Conditions: status.Conditions},
	})
	if err != nil {
		return kstatus.UnknownStatus
	}
	result, err := kstatus.Compute(&unstructured.Unstructured{Object: content})
	if err != nil {
		return kstatus.UnknownStatus
	}
	return result.Status
}

func conditionSummary(object *v1alpha1.ForceSync) string {
	summary := fmt.Sprintf("generation %d, observed %d", object.Generation, object.Status.ObservedGeneration)
	for _, condition := range object.Status.Conditions {
		summary += fmt.Sprintf(", %s=%s/%s", condition.Type, condition.Status, condition.Reason)
	}
	return summary
}

func linesWithMarker(text string) []string {
	encoded := base64.RawStdEncoding.EncodeToString([]byte(secretMarker))
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return !strings.Contains(line, secretMarker) && !strings.Contains(line, encoded)
	})
}

func toYAML(value any) string {
	text, err := yaml.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// logEvidence shows what a failed test's operator last did.
func (h *harness) logEvidence() {
	var list v1alpha1.ForceSyncList
	_ = h.client.List(h.ctx, &list, client.InNamespace(h.namespace)) // A bare cluster has no such kind.
	for _, object := range list.Items[:min(len(list.Items), 3)] {
		object.Status.Conditions = slices.DeleteFunc(object.Status.Conditions, func(c metav1.Condition) bool {
			return c.Type != v1alpha1.ConditionReady
		})
		h.t.Logf("ForceSync %s/%s, generation %d, finalizers %v:\n%.4000s",
			object.Namespace, object.Name, object.Generation, object.Finalizers, toYAML(object.Status))
	}
	var lines []string
	for _, r := range h.requests(func(r request) bool { return r.DryRun || isWrite(r) }) {
		lines = append(lines, r.String())
	}
	h.t.Logf("last writes and dry runs:\n%s", lastLines(lines, 25))
	h.t.Logf("end of the log:\n%s", lastLines(strings.Split(h.log.String(), "\n"), 12))
}

func lastLines(lines []string, count int) string {
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}
