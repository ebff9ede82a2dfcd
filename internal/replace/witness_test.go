package replace

import (
	"errors"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

func rejectionOf(causeType metav1.CauseType, fields ...string) error {
	details := &metav1.StatusDetails{}
	for _, name := range fields {
		details.Causes = append(details.Causes, metav1.StatusCause{Type: causeType, Field: name})
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: 422, Details: details}}
}

const (
	changedImage = "spec.containers[web].image"
	changedSize  = "spec.size"
	changedClass = "spec.sizeClass"
)

func threeChanges(t *testing.T) []difference {
	t.Helper()
	return differences(objectWith(t, "spec: {containers: [{name: web, image: a}], size: 1, sizeClass: a}"),
		objectWith(t, "spec: {containers: [{name: web, image: b}], size: 2, sizeClass: b}"))
}

func TestServersFieldsNarrowTheSuspectsOnlyIfEachHasAChange(t *testing.T) {
	all := []string{changedImage, changedSize, changedClass}
	for causes, want := range map[string][]string{
		"spec.size":                  {changedSize},
		"spec.containers[0].image":   {changedImage},
		"spec.containers spec.size":  {changedImage, changedSize},
		"spec.size.inner":            {changedSize},
		"spec":                       all,
		"<nil>":                      all,
		"spec.size spec.misspeltOne": all,
	} {
		t.Run(causes, func(t *testing.T) {
			rejection := rejectionOf(metav1.CauseTypeFieldValueInvalid, strings.Fields(causes)...)
			NewWithT(t).Expect(namesOf(blamed(threeChanges(t), rejection))).To(Equal(want))
		})
	}
}

func TestChangeThatAdmissionCouldHaveMadeIsInDoubtUnlessKnownToBeEdited(t *testing.T) {
	changes := threeChanges(t)
	image, size := changes[0].field, changes[1].field
	for name, test := range map[string]struct {
		rewritten, edited []field
		doubtful          []string
	}{
		"nothing is rewritten":       {},
		"it is rewritten":            {rewritten: []field{image}, doubtful: []string{changedImage}},
		"what holds it is rewritten": {rewritten: []field{image[:2]}, doubtful: []string{changedImage}},
		"rewritten and edited":       {rewritten: []field{image}, edited: []field{image}},
		"another is edited":          {rewritten: []field{image, size}, edited: []field{size}, doubtful: []string{changedImage}},
		"only its list is edited":    {rewritten: []field{image}, edited: []field{image[:2]}, doubtful: []string{changedImage}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			certain, doubtful := sortByAuthor(changes, test.rewritten, test.edited)
			g.Expect(namesOf(doubtful)).To(Equal(test.doubtful))
			g.Expect(slices.Concat(certain, doubtful)).To(ConsistOf(changes))
		})
	}
}

func TestRespellingIsNoRewrite(t *testing.T) {
	body := objectWith(t, "spec: {image: app, memory: 1024Mi, paused: false, args: []}")
	answer := objectWith(t, "spec: {image: app@sha256, memory: 1Gi, added: 1}")
	NewWithT(t).Expect(namesOf(rewrites(body, answer))).To(ConsistOf("spec.image", "spec.added"))
}

func TestRejectionThatDoesNotJudgeTheChangeIsToldApart(t *testing.T) {
	const invalid = metav1.CauseTypeFieldValueInvalid
	for name, test := range map[string]struct {
		rejection        error
		ofStatus, ofType bool
	}{
		"immutable field":     {rejection: rejectionOf(invalid, "spec.size")},
		"status":              {rejection: rejectionOf(invalid, "status.storedVersions[0]", "status"), ofStatus: true},
		"status and spec":     {rejection: rejectionOf(invalid, "status.storedVersions[0]", "spec.scope")},
		"name like status":    {rejection: rejectionOf(invalid, "statusCode")},
		"wrong type":          {rejection: rejectionOf(metav1.CauseTypeTypeInvalid, "spec.size"), ofType: true},
		"unreadable quantity": {rejection: rejectionOf(invalid, "patch"), ofType: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(aboutStatus(test.rejection)).To(Equal(test.ofStatus))
			g.Expect(aboutType(test.rejection)).To(Equal(test.ofType))
		})
	}
}

func TestWitnessIsBoundedAndPointsOnlyAtASingleField(t *testing.T) {
	g := NewWithT(t)
	g.Expect(witnessOf(threeChanges(t)[:1], "").Pointer.String()).To(Equal("/spec/containers/*/image"))
	g.Expect(witnessOf(threeChanges(t), "").Pointer).To(BeNil(), "ignoring one of them would not be enough")

	many := differences(objectWith(t, "data: {}"), objectWith(t, "data: {"+strings.Repeat("a", 250)+": 1, b: 1, c: 1, d: 1, e: 1, f: 1}"))
	fields := witnessOf(many, "").Fields
	g.Expect(fields).To(HaveLen(maxFields))
	g.Expect(fields[0]).To(HaveLen(maxFieldBytes))
}

func TestCulpritsAreThoseRefusedAlone(t *testing.T) {
	items := strings.Split("abcdefgh", "")
	anyOf := func(guilty string) func(string) bool {
		return func(part string) bool { return strings.ContainsAny(part, guilty) }
	}
	bothOf := func(a, b string) func(string) bool {
		return func(part string) bool { return strings.Contains(part, a) && strings.Contains(part, b) }
	}
	for name, test := range map[string]struct {
		refused func(part string) bool
		want    string
	}{
		"one":                      {anyOf("f"), "f"},
		"two apart":                {anyOf("bg"), "bg"},
		"more than enough":         {anyOf("abcdefgh"), "abc"},
		"refused only in company":  {bothOf("e", "f"), "ef"},
		"in company across halves": {bothOf("a", "h"), "abcdefgh"},
	} {
		t.Run(name, func(t *testing.T) {
			found, err := culprits(items, 3, func(part []string) (bool, error) { return test.refused(strings.Join(part, "")), nil })
			NewWithT(t).Expect(strings.Join(found, ""), err).To(Equal(test.want))
		})
	}
}

func TestUnansweredQuestionNamesNoCulprit(t *testing.T) {
	outage := errors.New("outage")
	_, err := culprits([]int{1, 2}, 1, func([]int) (bool, error) { return false, outage })
	NewWithT(t).Expect(err).To(MatchError(outage))
}

func TestDriftIsAChangeOfWhatIsNoLongerOurs(t *testing.T) {
	live := objectWith(t, "spec: {containers: [{name: web, image: a}], size: 1, sizeClass: a}")
	size, class := fieldpath.MakePathOrDie("spec", "size"), fieldpath.MakePathOrDie("spec", "sizeClass")
	list := fieldpath.MakePathOrDie("spec", "containers")
	item := fieldpath.MakePathOrDie("spec", "containers", fieldpath.KeyByFields("name", "web"))
	name, image := append(item.Copy(), fieldpath.MakePathOrDie("name")...), append(item.Copy(), fieldpath.MakePathOrDie("image")...)
	for title, test := range map[string]struct {
		undrifted *fieldpath.Set
		want      []string
	}{
		"nothing has drifted":       {nil, nil},
		"all is still ours":         {fieldpath.NewSet(item, name, image, size, class), nil},
		"a list that we own whole":  {fieldpath.NewSet(list, size, class), nil},
		"one field was taken":       {fieldpath.NewSet(list, class), []string{changedSize}},
		"one with a longer name":    {fieldpath.NewSet(list, size), []string{changedClass}},
		"a field of an item we own": {fieldpath.NewSet(item, name, size, class), []string{changedImage}},
		"everything was taken":      {fieldpath.NewSet(), []string{changedImage, changedSize, changedClass}},
	} {
		t.Run(title, func(t *testing.T) {
			NewWithT(t).Expect(namesOf(drift(threeChanges(t), live, test.undrifted))).To(Equal(test.want))
		})
	}

	dropped := differences(live, objectWith(t, "spec: {size: 1, sizeClass: a}"))
	NewWithT(t).Expect(drift(dropped, live, fieldpath.NewSet(item, name, image))).To(BeEmpty(), "dropping what holds our fields is an edit")
}
