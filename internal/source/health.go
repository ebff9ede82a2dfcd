package source

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
)

// healthChecks is spec.healthChecks, compiled.
type healthChecks struct {
	// rules are in the order in which they are tried, and end with current.
	rules  map[schema.GroupKind][]healthRule
	budget *budget
}

type healthRule struct {
	*expression
	field  string
	ifTrue kinds.Health
}

// kindKey ignores case, as kubectl does, so that a check is not silently passed over.
func kindKey(apiVersion, kind string) schema.GroupKind {
	return schema.FromAPIVersionAndKind(apiVersion, strings.ToLower(kind)).GroupKind()
}

func compileHealthChecks(specs []v1alpha1.HealthCheck, budget *budget) (*healthChecks, error) {
	checks := &healthChecks{rules: map[schema.GroupKind][]healthRule{}, budget: budget}
	for i, spec := range specs {
		at, kind := fmt.Sprintf("spec.healthChecks[%d]", i), kindKey(spec.APIVersion, spec.Kind)
		switch {
		case !manifest.IsAPIVersion(spec.APIVersion) || spec.Kind == "" || spec.Current == "":
			return nil, refusal.New(v1alpha1.ReasonInvalidSpec, "%s needs an apiVersion such as example.com/v1, a kind and current.", at)
		case checks.rules[kind] != nil:
			return nil, refusal.New(v1alpha1.ReasonInvalidSpec, "%s is a second check of %s. Keep one: it covers every version.", at, spec.Kind)
		}
		for _, rule := range []struct {
			field, text string
			ifTrue      kinds.Health
		}{
			{at + ".inProgress", spec.InProgress, kinds.Waiting(at + ".inProgress is true.")},
			{at + ".failed", spec.Failed, kinds.Health{Reason: v1alpha1.ReasonFailed, Message: at + ".failed is true."}},
			{at + ".current", spec.Current, kinds.Health{}},
		} {
			if rule.text == "" {
				continue
			}
			compiled, err := compile(rule.text)
			if err != nil {
				return nil, refusal.New(v1alpha1.ReasonInvalidSpec, "%s: %v.", rule.field, err)
			}
			checks.rules[kind] = append(checks.rules[kind], healthRule{compiled, rule.field, rule.ifTrue})
		}
	}
	return checks, nil
}

// judge reports false for a kind without a check. As in Flux, an expression that cannot be
// evaluated means waiting: a field is often missing only until the controller has written it.
func (c *healthChecks) judge(live *unstructured.Unstructured) (kinds.Health, bool) {
	rules := c.rules[kindKey(live.GetAPIVersion(), live.GetKind())]
	if rules == nil {
		return kinds.Health{}, false
	}
	if health, outdated := kinds.OutdatedStatus(live); outdated {
		return health, true
	}
	c.budget.Lock()
	defer c.budget.Unlock()
	start := time.Now()
	if c.budget.isSpent(start) {
		health := kinds.Waiting("spec.healthChecks have used up their time for now. Have them read less of each object.")
		health.Expires = c.budget.repaidAt
		return health, true
	}
	defer func() { c.budget.spend(start, time.Now()) }()
	for _, rule := range rules {
		if holds, err := rule.holds(live.Object); err != nil && rule.names["status"] && live.Object["status"] == nil {
			return kinds.Waiting("its controller has not given it a status yet."), true
		} else if err != nil {
			return kinds.Waiting(fmt.Sprintf("%s cannot be evaluated: %v.", rule.field, err)), true
		} else if holds {
			return rule.ifTrue, true
		}
	}
	return kinds.Waiting(rules[len(rules)-1].field + " is not true yet."), true
}
