package plugin

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

// maxDiffLine keeps a line of base64 from filling the screen.
const maxDiffLine = 500

// report is the result of plan, as -o prints it.
type report struct {
	Objects []plannedObject `json:"objects"`
	Summary summary         `json:"summary"`
}

type plannedObject struct {
	v1alpha1.ObjectReference `json:",inline"`

	// ForceSync is namespace/name, or empty for a plain manifest.
	ForceSync string          `json:"forceSync,omitempty"`
	Patch     string          `json:"patch,omitempty"`
	Action    v1alpha1.Action `json:"action"`
	// Reason is set for a refusal.
	Reason     string   `json:"reason,omitempty"`
	Message    string   `json:"message,omitempty"`
	Fields     []string `json:"fields,omitempty"`
	ApprovalID string   `json:"approvalID,omitempty"`
	Diff       string   `json:"diff,omitempty"`
}

type summary struct {
	Create    int `json:"create"`
	Update    int `json:"update"`
	Recreate  int `json:"recreate"`
	Delete    int `json:"delete"`
	Refuse    int `json:"refuse"`
	Unchanged int `json:"unchanged"`
}

func (s *summary) count(action v1alpha1.Action) {
	switch action {
	case v1alpha1.ActionCreate:
		s.Create++
	case v1alpha1.ActionUpdate:
		s.Update++
	case v1alpha1.ActionRecreate:
		s.Recreate++
	case v1alpha1.ActionDelete:
		s.Delete++
	case v1alpha1.ActionRefuse:
		s.Refuse++
	default:
		s.Unchanged++
	}
}

func (s *summary) exitCode() int {
	switch {
	case s.Refuse > 0:
		return ExitError
	case s.Recreate+s.Delete > 0:
		return ExitRecreates
	case s.Create+s.Update > 0:
		return ExitChanges
	}
	return ExitOK
}

func (r *report) add(ctx context.Context, user *tenant.Client, sync *v1alpha1.ForceSync, change rollout.Change, withDiff bool) (err error) {
	object := plannedObject{ObjectReference: change.ObjectReference, Action: cmp.Or(change.Action, v1alpha1.ActionNone), Message: change.Message}
	if sync.Name != "" {
		object.ForceSync, object.ApprovalID = sync.Namespace+"/"+sync.Name, change.ApprovalID
	}
	if change.Patch != nil {
		object.Patch = change.Patch.Name
	}
	if change.Replacement != nil {
		object.Fields = change.Replacement.Fields
	}
	switch change.Reason {
	case v1alpha1.ReasonDryRun:
	case v1alpha1.ReasonPending:
		object.Action = v1alpha1.ActionNone
	default:
		// A hold, or a failure to find out, must not pass a check either.
		object.Action, object.Reason = v1alpha1.ActionRefuse, change.Reason
	}
	isKnown := change.Plan.Result != nil || object.Action == v1alpha1.ActionDelete
	if withDiff && isKnown && object.Action != v1alpha1.ActionNone && object.Action != v1alpha1.ActionRefuse {
		after := change.Plan.Result
		if change.Plan.Recreate != nil {
			after = replace.WithDefaults(ctx, user, change.Plan.Recreate)
		}
		object.Diff, err = maskedDiff(written(change.Live), written(after), change.FromSecret)
	}
	r.Objects = append(r.Objects, object)
	r.Summary.count(object.Action)
	return err
}

// written returns a copy of what users write of an object, which may be nil.
func written(object *unstructured.Unstructured) *unstructured.Unstructured {
	if object == nil {
		return nil
	}
	object = replace.Content(object)
	manifest.StripServerFields(object)
	return object
}

func maskedDiff(before, after *unstructured.Unstructured, fromSecret bool) (string, error) {
	if fromSecret {
		redact.MaskStrings(before, after)
	} else {
		redact.Mask(before, after)
	}
	var texts [2][]byte
	for i, object := range []*unstructured.Unstructured{before, after} {
		if object == nil {
			continue
		}
		var err error
		if texts[i], err = yaml.Marshal(object.Object); err != nil {
			return "", err
		}
	}
	// This diff takes n log n time. Its header names files, of which there are none.
	_, hunks, _ := strings.Cut(string(diff.Diff("old", texts[0], "new", texts[1])), "+++ new\n")
	return hunks, nil
}

var actionColours = map[v1alpha1.Action]colour{
	v1alpha1.ActionCreate: green, v1alpha1.ActionUpdate: yellow,
	v1alpha1.ActionRecreate: red, v1alpha1.ActionDelete: red, v1alpha1.ActionRefuse: red,
}

func (r *report) print(out *terminal) {
	for _, object := range r.Objects {
		if object.Action != v1alpha1.ActionNone || object.Message != "" {
			object.print(out)
		}
	}
	s := r.Summary
	out.line(bold, "Plan: %d to create, %d to update, %d to recreate, %d to delete, %d refused, %d unchanged.",
		s.Create, s.Update, s.Recreate, s.Delete, s.Refuse, s.Unchanged)
}

func (o *plannedObject) print(out *terminal) {
	label := string(o.Action)
	if o.Reason != "" {
		label = fmt.Sprintf("%s (%s)", o.Action, o.Reason)
	}
	out.line(actionColours[o.Action], "%s %s", label, cmp.Or(o.Message, o.String()))
	if o.ApprovalID != "" {
		out.line(plain, "  Approval ID for ForceSync %s: %s", o.ForceSync, o.ApprovalID)
	}
	printDiff(out, o.Diff)
}

func printDiff(out *terminal, diff string) {
	for line := range strings.Lines(diff) {
		line = strings.TrimSuffix(line, "\n")
		if utf8.RuneCountInString(line) > maxDiffLine {
			line = fmt.Sprintf("%.*s...", maxDiffLine, line)
		}
		out.line(map[byte]colour{'+': green, '-': red}[line[0]], "  %s", line)
	}
	if diff != "" {
		out.write("\n")
	}
}
