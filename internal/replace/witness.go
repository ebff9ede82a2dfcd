package replace

import (
	"context"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
)

const (
	maxFields     = 5
	maxFieldBytes = 160
)

// Witness is the reason for a recreate: fields that the user changed, and that cannot be changed in
// place however they are written. Without a Rejection, it is the user who asked for the recreate.
type Witness struct {
	// Fields are the first few, as exactly as they are known.
	Fields []string
	// Pointer is the field as spec.ignoreFields takes it, if the rest of the change passes without it.
	Pointer manifest.Pointer
	// Rejection has the server's words, redacted.
	Rejection string
	// Doubt says why this is no proof, if it is none. Only a person can then start the delete.
	Doubt string
	// Drifted means that it was somebody else who changed the fields.
	Drifted bool

	// lacksRequired means that the change takes away a required field.
	lacksRequired bool
}

// findWitness names the differences that rejection is about, and checks that they are the user's.
func (o *Overwrite) findWitness(ctx context.Context, rejection error) (*Witness, error) {
	words := refusal.Cause(rejection, redact.New(o.Confidential, o.Live, o.Desired))
	changes := differences(o.Live, o.Desired)
	switch {
	case aboutStatus(rejection):
		return nil, refusal.New(v1alpha1.ReasonInvalidManifest, "%s. %s", words, kinds.StatusRemedy(o.Live))
	case len(changes) == 0:
		return nil, refusal.New(v1alpha1.ReasonDenied,
			"it matches its manifest, but accepts no update, not even one that changes nothing: %s. Look for a webhook that rewrites it on every update.", words)
	}
	refused := func(part []difference) (bool, error) {
		err := o.try(ctx, withPartOf(o.Live, o.Desired, part))
		// A part of a change can be nonsense that the server answers with a 500.
		if refusal.Transient(err) && !refusal.Unsorted(err) {
			return false, err
		}
		return refusal.Structural(err) && slices.ContainsFunc(refusal.Fields(err), func(f string) bool { return slices.Contains(refusal.Fields(rejection), f) }), nil
	}
	witness, err := o.narrow(ctx, blamed(changes, rejection), refused)
	if err != nil {
		return nil, err
	}
	witness.Rejection, witness.lacksRequired = words, apierrors.HasStatusCause(rejection, metav1.CauseTypeFieldValueRequired)
	if aboutType(rejection) {
		return nil, refusal.New(v1alpha1.ReasonInvalidManifest, "the API server cannot take the value of %s: %s. Correct the manifest.",
			strings.Join(witness.Fields, ", "), strings.TrimPrefix(words, "patch: "))
	}
	return witness, nil
}

// narrow finds out who made the changes that are refused, and which they are.
func (o *Overwrite) narrow(ctx context.Context, changes []difference, refused func([]difference) (bool, error)) (*Witness, error) {
	suspects, doubt := drift(changes, o.Live, o.Undrifted), ""
	foreign := setOf(append(fieldsOf(suspects), o.foreign...))
	suspects = where(changes, func(d difference) bool { return foreign.holds(d.field) || foreign.within(d.field) })
	var drifted bool
	var err error
	if len(suspects) > 0 {
		drifted, err = refused(suspects)
	}
	if !drifted && err == nil {
		suspects, doubt, err = o.usersOwn(ctx, changes, refused)
	}
	if err == nil {
		suspects, err = culprits(suspects, maxFields, refused)
	}
	witness := witnessOf(suspects, "")
	witness.Doubt, witness.Drifted = doubt, drifted
	if err == nil && witness.Pointer != nil && o.try(ctx, withPartOf(o.Desired, o.Live, suspects)) != nil {
		// Ignoring the field would not be enough.
		witness.Pointer = nil
	}
	return witness, err
}

// drift returns the changes that may undo what somebody else did. Whoever changes a field takes it
// from its manager, so those are the ones outside undrifted, which is nil if nothing has drifted.
func drift(changes []difference, live *unstructured.Unstructured, undrifted *fieldpath.Set) []difference {
	if undrifted == nil {
		return nil
	}
	ours := setOf(fieldsAt(live, undrifted.Leaves()))
	return where(changes, func(d difference) bool { return !ours.holds(d.field) && !ours.within(d.field) })
}

// usersOwn returns the changes that are certainly the user's, if those are refused. Otherwise it
// returns the others, and why they are in doubt.
func (o *Overwrite) usersOwn(ctx context.Context, changes []difference, refused func([]difference) (bool, error)) ([]difference, string, error) {
	twin, err := o.Twin.get(ctx)
	if twin == nil && o.Adopting {
		return changes, "a dry run under another name is refused, which hides what admission does to a new object, so the difference may not be the manifest's", nil
	} else if twin == nil {
		return changes, "", err
	}
	certain, doubtful := sortByAuthor(changes, rewrites(o.Twin.Body, twin), fieldsAt(o.Live, o.Edited))
	if len(doubtful) == 0 {
		return certain, "", nil
	}
	if proven, err := refused(certain); proven || err != nil {
		return certain, "", err
	}
	return doubtful, "admission rewrites that field, so the difference may not be the manifest's", nil
}

// rewrites returns the fields in which the server's answer is not what body says.
func rewrites(body, answer *unstructured.Unstructured) []field {
	return fieldsOf(where(differences(body, answer), func(d difference) bool { return d.from == nil || !spells(d.to, d.from) }))
}

// sortByAuthor doubts each change of a field that admission rewrites, unless it is known to be edited.
func sortByAuthor(changes []difference, rewritten, edited []field) (certain, doubtful []difference) {
	byAdmission, byUser := setOf(rewritten), setOf(edited)
	for _, change := range changes {
		if byAdmission.holds(change.field) && !byUser.within(change.field) {
			doubtful = append(doubtful, change)
		} else {
			certain = append(certain, change)
		}
	}
	return certain, doubtful
}

var subscript = regexp.MustCompile(`\[[^\]]*\]`)

// blamed returns the changes at the fields that the server names. Those can be vague or misspelt,
// so if one has no change, all remain.
func blamed(changes []difference, rejection error) []difference {
	isAt := func(d difference, cause string) bool {
		a, b := subscript.ReplaceAllString(d.String(), "")+".", subscript.ReplaceAllString(cause, "")+"."
		return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
	}
	causes := refusal.Fields(rejection)
	for _, cause := range causes {
		if !slices.ContainsFunc(changes, func(d difference) bool { return isAt(d, cause) }) {
			return changes
		}
	}
	return where(changes, func(d difference) bool {
		return slices.ContainsFunc(causes, func(cause string) bool { return isAt(d, cause) })
	})
}

// aboutStatus reports that the server objects only to the status, which is mended there.
func aboutStatus(rejection error) bool {
	return !slices.ContainsFunc(refusal.Fields(rejection), func(field string) bool { return !strings.HasPrefix(field+".", "status.") })
}

// aboutType reports that the server could not read a value, and so has not judged the change.
func aboutType(rejection error) bool {
	return slices.ContainsFunc(refusal.Causes(rejection), func(cause metav1.StatusCause) bool {
		return cause.Type == metav1.CauseTypeTypeInvalid || cause.Field == "patch"
	})
}

func witnessOf(changes []difference, rejection string) *Witness {
	witness := &Witness{Rejection: rejection}
	for _, change := range changes[:min(len(changes), maxFields)] {
		if len(changes) == 1 {
			witness.Pointer = change.pointer()
		}
		witness.Fields = append(witness.Fields, redact.Clip(change.String(), maxFieldBytes))
	}
	return witness
}

// askedFor is the witness of a recreate that recreate-on or OnChange asks for.
func askedFor(pointers []string) *Witness {
	witness := &Witness{}
	for _, pointer := range slices.Compact(pointers[:min(len(pointers), maxFields)]) {
		witness.Fields = append(witness.Fields, redact.Clip(pointer, maxFieldBytes))
	}
	return witness
}
