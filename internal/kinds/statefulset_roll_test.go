package kinds

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

var rollTime = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// rollOf makes the roll of the StatefulSet db. Each word of pods is one ordinal: what the Pod is, and how it does.
//
//	orphan, renamed  a leftover that the selector misses, and one with the old serviceName
//	new, gone, none  the successor of a leftover, a leftover without one, and a new replica
//	-down -ending -fresh -outdated -excused
func rollOf(t *testing.T, spec, pods string) *Roll {
	t.Helper()
	set, err := decode[appsv1.StatefulSet](parsed(t, `apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
  status: {updateRevision: new}, spec: {serviceName: db, selector: {matchLabels: {app: db}}, `+spec+`}`))
	NewWithT(t).Expect(err).To(Succeed())
	var all []corev1.Pod
	var leftovers []v1alpha1.Leftover
	for ordinal, word := range strings.Fields(pods) {
		name, is := fmt.Sprint("db-", ordinal), func(what string) bool { return strings.Contains(word, what) }
		if !is("none") {
			leftovers = append(leftovers, v1alpha1.Leftover{Kind: "Pod", Name: name, UID: types.UID(name), Unready: is("excused")})
		}
		if !is("none") && !is("gone") {
			all = append(all, podThat(name, is))
		}
	}
	roll, err := newRoll(set, all, leftovers)
	NewWithT(t).Expect(err).To(Succeed())
	return roll
}

func podThat(name string, is func(string) bool) corev1.Pod {
	either := func(what, yes, no string) string { return map[bool]string{true: yes, false: no}[is(what)] }
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(either("new", "new", name)), Labels: map[string]string{
			"app": either("orphan", "old", "db"), "part": "of", appsv1.StatefulSetRevisionLabel: either("outdated", "old", "new"),
		}},
		Spec:   corev1.PodSpec{Subdomain: either("renamed", "old", "db")},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionStatus(either("down", "False", "True"))}}},
	}
	if is("ending") {
		pod.DeletionTimestamp = &metav1.Time{Time: rollTime}
	}
	if is("fresh") {
		pod.Status.Conditions[0].LastTransitionTime.Time = rollTime
	}
	return pod
}

func TestWhoseTurnItIs(t *testing.T) {
	const three, onDelete = "replicas: 3", "replicas: 3, updateStrategy: {type: OnDelete}"
	for name, test := range map[string]struct{ spec, pods, want string }{
		"the lowest goes first":                   {three, "orphan orphan orphan", "db-0"},
		"then the next":                           {three, "new orphan orphan", "db-1"},
		"not while the last one is ending":        {three, "orphan-ending orphan orphan", "wait"},
		"not before its successor exists":         {three, "gone orphan orphan", "wait"},
		"not before its successor is ready":       {three, "new-down orphan orphan", "wait"},
		"nor before minReadySeconds":              {three + ", minReadySeconds: 10", "new-fresh orphan orphan", "wait"},
		"a replaced Pod has failed again":         {three, "new-down new orphan", "wait"},
		"a higher Pod is down":                    {three, "new orphan orphan-down", "db-1 on approval"},
		"a higher Pod has died":                   {three, "new orphan gone", "db-1 on approval"},
		"a higher Pod was down when approved":     {three, "orphan orphan-down-excused orphan", "db-0"},
		"an excused Pod's successor is not":       {three, "new-down-excused orphan orphan", "wait"},
		"the Pod whose turn it is may be down":    {three, "new orphan-down orphan", "db-1"},
		"none is ready":                           {three, "orphan-down orphan-down orphan-ending", "db-0 db-1 at once"},
		"new replicas come afterwards":            {"replicas: 5", "new orphan orphan none none", "db-1"},
		"a Pod beyond the replicas blocks none":   {"replicas: 2", "orphan orphan orphan-down", "db-0"},
		"and goes last":                           {"replicas: 2", "new new orphan", "db-2"},
		"the only one":                            {"replicas: 1", "orphan", "db-0"},
		"the controller does not see serviceName": {three, "renamed renamed renamed", "db-0"},
		"but it rolls for a new template":         {three, "renamed-outdated renamed-outdated new", "wait"},
		"unless an orphan stops it":               {three, "orphan-outdated renamed-outdated renamed-outdated", "db-0"},
		"or a claim that is missing":              {three + ", volumeClaimTemplates: [{metadata: {name: wal}}]", "old-outdated old-outdated old-outdated", "db-0"},
		"or OnDelete":                             {onDelete, "renamed-outdated renamed-outdated renamed-outdated", "db-0"},
		"or its partition":                        {three + ", updateStrategy: {rollingUpdate: {partition: 2}}", "renamed-outdated renamed-outdated new", "db-0"},
		"a Pod that fits again stays":             {three, "old orphan orphan", "db-1"},
	} {
		turn := rollOf(t, test.spec, test.pods).Next(rollTime)
		var got []string
		for _, pod := range turn.Pods {
			got = append(got, pod.Name)
		}
		switch {
		case turn.AtOnce:
			got = append(got, "at once")
		case turn.Stuck:
			got = append(got, "on approval")
		case turn.Wait != "":
			got = append(got, "wait")
		}
		NewWithT(t).Expect(strings.Join(got, " ")).To(Equal(test.want), name)
	}
}

func TestRollsThatNeedAnApproval(t *testing.T) {
	const orphans, adopted = "orphan orphan orphan", "renamed renamed renamed"
	for name, test := range map[string]struct {
		spec, pods string
		budgets    []string
		want       string
	}{
		"all ready":                       {pods: orphans},
		"none ready":                      {pods: "orphan-down orphan-down orphan-down", budgets: []string{"maxUnavailable: 1"}},
		"some ready":                      {pods: "orphan orphan-down orphan", want: "only some"},
		"one missing":                     {pods: "orphan orphan none", want: "only some"},
		"OnDelete":                        {spec: "updateStrategy: {type: OnDelete}", pods: adopted, want: "OnDelete"},
		"a partition":                     {spec: "updateStrategy: {rollingUpdate: {partition: 1}}", pods: adopted, want: "partition"},
		"a budget that counts Pods":       {pods: orphans, budgets: []string{"minAvailable: 2"}},
		"maxUnavailable with an owner":    {pods: adopted, budgets: []string{"maxUnavailable: 1"}},
		"maxUnavailable without an owner": {pods: orphans, budgets: []string{"maxUnavailable: 1"}, want: "budget b0,"},
		"a percentage without an owner":   {pods: orphans, budgets: []string{"minAvailable: 50%"}, want: "budget b0,"},
		"two budgets":                     {pods: adopted, budgets: []string{"minAvailable: 1", "minAvailable: 2"}, want: "budget b0, b1,"},
	} {
		g := NewWithT(t)
		var budgets []policyv1.PodDisruptionBudget
		for i, spec := range test.budgets {
			budget, err := decode[policyv1.PodDisruptionBudget](parsed(t, fmt.Sprintf("metadata: {name: b%d}, spec: {selector: {matchLabels: {part: of}}, %s}", i, spec)))
			g.Expect(err).To(Succeed())
			budgets = append(budgets, *budget)
		}
		roll := rollOf(t, "replicas: 3, "+test.spec, test.pods)
		losses := roll.review(3, roll.Leftovers, budgets).Losses
		if test.want == "" {
			g.Expect(losses).To(BeEmpty(), name)
		} else {
			g.Expect(losses).To(ConsistOf(ContainSubstring(test.want)), name)
		}
		g.Expect(roll.Leftovers[0].Unbudgeted).To(Equal(strings.HasPrefix(test.want, "budget")), name)
		g.Expect(roll.Leftovers[1].Unready).To(Equal(name == "some ready"), name)
	}
}
