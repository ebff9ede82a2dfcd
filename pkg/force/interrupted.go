package force

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// input is what a request asked of one object.
type input struct {
	settings
	Manifest *unstructured.Unstructured `json:"manifest"`
	// Namespace is empty for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
}

func inputKey(label string) string { return "input/" + label }

// Interrupted returns requests that finish the replacements which others have left in the client's
// namespace. They come from the journals there, so whoever may write Secrets in that namespace can have
// chosen what they create and delete. Show a person the [Request.Plan] of each before you carry it out.
func (c *Client) Interrupted(ctx context.Context) ([]Request, error) {
	runs, err := listRuns(ctx, c.api, c.namespace, runLabel)
	if err != nil {
		return nil, problemOf(err)
	}
	var requests []Request
	seen := map[string]bool{}
	for _, run := range runs {
		inputs, err := c.inputsOf(ctx, run, seen)
		if err != nil {
			return nil, problemOf(err)
		}
		for _, asked := range inputs {
			at := slices.IndexFunc(requests, func(r Request) bool { return asked.Patch == nil && reflect.DeepEqual(r.settings, asked.settings) })
			if at < 0 {
				at, requests = len(requests), append(requests, Request{client: c, settings: asked.settings})
			}
			objects, err := c.read([]runtime.Object{asked.Manifest})
			if err != nil {
				return nil, problemOf(run.unreadable())
			}
			for _, object := range objects {
				// A journal cannot waive an approval.
				object.Options.Approval = ""
				requests[at].objects = append(requests[at].objects, object)
			}
		}
	}
	if slices.ContainsFunc(runs, func(r *run) bool { return !hasRecords(r.entries) }) {
		cleanUp := c.Apply()
		cleanUp.removesEmpties = true
		requests = append(requests, cleanUp)
	}
	return requests, nil
}

// inputsOf returns what was asked of a run's objects, other than those seen and those whose record only stops a loop.
func (c *Client) inputsOf(ctx context.Context, run *run, seen map[string]bool) (inputs []input, _ error) {
	if run.entries == nil {
		return nil, run.unreadable()
	}
	batches := map[string]journal.Batch{}
	for _, label := range slices.Sorted(maps.Keys(run.entries)) {
		found := run.entries[label]
		if !found.isWork() || seen[label] {
			continue
		}
		if batches[found.Input] == nil {
			batch, err := run.journal(c.api).Read(ctx, run.owner(), found.Input)
			if err != nil {
				return nil, refusal.New(v1alpha1.ReasonDenied, "%s cannot be finished from %s: %v. Repeat the command that was interrupted.", found.Record, run.ref(), err)
			}
			batches[found.Input] = batch
		}
		var asked input
		if json.Unmarshal(batches[found.Input][inputKey(label)], &asked) != nil || asked.Manifest == nil {
			return nil, run.unreadable()
		}
		if asked.Manifest.SetNamespace(asked.Namespace); labelOf(tenant.RefOf(asked.Manifest)) != label {
			return nil, run.unreadable()
		}
		seen[label], inputs = true, append(inputs, asked)
	}
	return inputs, nil
}

// Underway returns the request without the objects that it has not begun to replace, and with no
// leave to delete another. It is how to stop early without leaving an object missing.
func (r Request) Underway(ctx context.Context) (Request, error) {
	s, err := r.start(ctx)
	if err != nil {
		return r, err
	}
	records, err := s.store.load(ctx)
	if err != nil {
		return r, problemOf(err)
	}
	r.objects, r.approvals, r.only = []manifest.Object{}, nil, &confirmed{uids: map[types.UID]bool{}}
	for _, record := range records {
		r.objects = append(r.objects, s.store.named[labelOf(record.ObjectReference)])
	}
	return r, nil
}
