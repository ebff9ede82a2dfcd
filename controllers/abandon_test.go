package controllers

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/rollout"
)

func objectIn(namespace, name string, phase rollout.Phase, reason string) rollout.Object {
	return rollout.Object{Phase: phase, ObjectStatus: v1alpha1.ObjectStatus{
		ObjectReference: v1alpha1.ObjectReference{Kind: "Job", Namespace: namespace, Name: name}, Reason: reason,
	}}
}

func TestDeletedForceSyncGivesUpOnlyOnWhatIsStuck(t *testing.T) {
	type objects = []rollout.Object
	var (
		denied    = objectIn("other", "denied", rollout.Refused, v1alpha1.ReasonDenied)
		held      = objectIn("other", "held", rollout.Held, v1alpha1.ReasonInUse)
		blocked   = objectIn("other", "blocked", rollout.Held, v1alpha1.ReasonDeletionBlocked)
		retrying  = objectIn("other", "retrying", rollout.Working, v1alpha1.ReasonRetrying)
		missing   = objectIn("other", "missing", rollout.Working, v1alpha1.ReasonRetrying)
		handover  = objectIn("other", "handover", rollout.Working, v1alpha1.ReasonHandingOver)
		pruning   = objectIn("other", "pruning", rollout.Working, v1alpha1.ReasonPruning)
		pending   = objectIn("other", "pending", rollout.Pending, v1alpha1.ReasonPending)
		neighbour = objectIn("own", "neighbour", rollout.Working, v1alpha1.ReasonPruning)

		overdue     = departure{namespace: "own", overdue: true}
		outage      = departure{namespace: "own", overdue: true, longOutage: true}
		terminating = departure{namespace: "own", terminating: true}
	)
	missing.Replacement = &v1alpha1.Replacement{Step: v1alpha1.StepRecreating}
	for name, c := range map[string]struct {
		departure                   departure
		objects, remains, abandoned objects
	}{
		"not yet overdue":                  {departure{noAccount: true}, objects{denied}, objects{denied}, nil},
		"refused, held or handing over":    {overdue, objects{denied, held, handover}, nil, objects{denied, held, handover}},
		"with others that wait their turn": {overdue, objects{denied, pending}, objects{pending}, objects{denied}},
		"while another is at work":         {overdue, objects{denied, pruning}, objects{denied, pruning}, nil},
		"a blocked delete":                 {overdue, objects{blocked}, objects{blocked}, nil},
		"a short outage":                   {overdue, objects{retrying}, objects{retrying}, nil},
		"a long outage":                    {outage, objects{retrying}, nil, objects{retrying}},
		"a long outage of a create":        {outage, objects{missing}, objects{missing}, nil},
		"no account":                       {departure{overdue: true, noAccount: true}, objects{pruning, pending}, nil, objects{pruning, pending}},
		"what goes with the namespace":     {terminating, objects{neighbour, pending}, objects{pending}, nil},
		"stuck outside that namespace":     {terminating, objects{denied, blocked}, nil, objects{denied, blocked}},
		"at work outside that namespace":   {terminating, objects{neighbour, pruning}, objects{neighbour, pruning}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var names []string
			for _, object := range c.abandoned {
				names = append(names, object.String())
			}
			remains, abandoned := c.departure.giveUp(c.objects)
			g.Expect(remains).To(Equal(c.remains))
			g.Expect(abandoned).To(Equal(names))
		})
	}
}
