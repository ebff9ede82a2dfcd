package kinds

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// The conditions that mean the same for most custom resources.
var (
	failedIfTrue     = []string{"Stalled", "Failed"}
	waitingIfTrue    = []string{"Reconciling", "NotReady", "Degraded"}
	waitingUntilTrue = []string{"Ready", "Accepted", "Available", "Established", "Programmed", "Reconciled"}
)

// These find a word in a phase such as Failed, CREATE_FAILED or UpgradePending.
var (
	saysFailed  = regexp.MustCompile(`(?i)failed`)
	saysWaiting = regexp.MustCompile(`(?i:(^|[^a-z])(error|pending|failure|degraded))|Error|Pending|Failure|Degraded`)
	saysNone    = regexp.MustCompile(`(?i)^not?[ _-]?(error|pending|fail|degraded)`)
)

// condition is read by hand, because a custom resource can give any field any type.
type condition struct {
	kind, status, detail string
	// generation is the one that the condition is about, or 0.
	generation int64
}

func (c condition) isTrue() bool { return strings.EqualFold(c.status, "true") }

func (c condition) String() string {
	return strings.Trim(fmt.Sprintf("its condition %s is %s: %s", c.kind, c.status, c.detail), ": .") + "."
}

// OutdatedStatus returns a wait if status.observedGeneration is not the object's generation.
func OutdatedStatus(object *unstructured.Unstructured) (Health, bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "observedGeneration")
	observed, err := strconv.ParseInt(fmt.Sprint(value), 10, 64)
	// A string can also be a hash, all of whose characters happen to be digits.
	_, isText := value.(string)
	generation := object.GetGeneration()
	return outdated(observed, generation), err == nil && generation > 0 && (observed < generation || observed > generation && !isText)
}

func outdated(observed, generation int64) Health {
	return Waiting(fmt.Sprintf("its status is about generation %d, not yet %d.", observed, generation))
}

// customHealth knows kstatus's conditions, and the other common signs of trouble.
func customHealth(object *unstructured.Unstructured) Health {
	if health, isOutdated := OutdatedStatus(object); isOutdated {
		return health
	}
	status, _ := object.Object["status"].(map[string]any)
	conditions, behind := currentConditions(status, object.GetGeneration())
	if behind != 0 {
		return outdated(behind, object.GetGeneration())
	}
	var failures, waits []string
	for _, c := range conditions {
		if c.isTrue() && slices.Contains(failedIfTrue, c.kind) {
			failures = append(failures, c.String())
		} else if c.isTrue() && slices.Contains(waitingIfTrue, c.kind) || !c.isTrue() && slices.Contains(waitingUntilTrue, c.kind) {
			waits = append(waits, c.String())
		}
	}
	failures, waits = append(failures, phasesThat(saysFailed, status)...), append(waits, phasesThat(saysWaiting, status)...)
	switch {
	case len(failures) > 0:
		return Health{Reason: v1alpha1.ReasonFailed, Message: failures[0]}
	case len(waits) > 0:
		return Waiting(waits[0])
	}
	return Health{}
}

func phasesThat(say *regexp.Regexp, status map[string]any) (messages []string) {
	for _, field := range []string{"phase", "state"} {
		if value := text(status, field); say.MatchString(value) && !saysNone.MatchString(value) {
			messages = append(messages, strings.Trim(fmt.Sprintf("its %s is %s: %s", field, value, text(status, "message")), ": .")+".")
		}
	}
	return messages
}

// currentConditions returns the conditions that count, or the older generation that the controller is still at.
// Controllers leave some behind for good, so beside a current one only an old verdict is waited for.
func currentConditions(status map[string]any, generation int64) (current []condition, behind int64) {
	isOld := func(c condition) bool { return c.generation > 0 && c.generation < generation }
	own := conditionsOf(status)
	all := slices.Clone(own)
	// The Gateway API has conditions for each parent of a route or a policy.
	for _, parent := range append(mapsAt(status, "parents"), mapsAt(status, "ancestors")...) {
		all = append(all, conditionsOf(parent)...)
	}
	caughtUp := slices.ContainsFunc(all, func(c condition) bool { return c.generation >= generation })
	for i, c := range all {
		if isOld(c) && (!caughtUp || i < len(own) && slices.Contains(waitingUntilTrue, c.kind)) {
			return nil, c.generation
		}
	}
	return slices.DeleteFunc(all, isOld), 0
}

func conditionsOf(status map[string]any) (conditions []condition) {
	for _, fields := range mapsAt(status, "conditions") {
		c := condition{kind: text(fields, "type"), status: "Unknown", detail: strings.Trim(text(fields, "reason")+": "+text(fields, "message"), ": ")}
		if fields["status"] != nil {
			c.status = fmt.Sprint(fields["status"])
		}
		c.generation, _ = strconv.ParseInt(fmt.Sprint(fields["observedGeneration"]), 10, 64)
		conditions = append(conditions, c)
	}
	return conditions
}

func mapsAt(object map[string]any, field string) (found []map[string]any) {
	items, _ := object[field].([]any)
	for _, item := range items {
		if fields, isMap := item.(map[string]any); isMap {
			found = append(found, fields)
		}
	}
	return found
}
