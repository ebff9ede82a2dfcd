package envtest

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/controllers"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/test/controlplane"
)

// fromSecretSource is a spec that reads the Secret source.
const fromSecretSource = "manifestsFrom: [{kind: Secret, name: source}]"

// putSecretSource writes manifests into a Secret, and returns its content. With a ForceSync's name, it is labelled as wrap does.
func (h *harness) putSecretSource(name, wrappedFor string, manifests ...string) []byte {
	h.t.Helper()
	content := []byte("---\n" + h.expand(joinDocuments(manifests...)))
	source := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: name}}
	_, err := controllerutil.CreateOrUpdate(h.ctx, h.client, source, func() error {
		if source.Data = map[string][]byte{"all.yaml": content}; wrappedFor != "" {
			source.Labels = map[string]string{v1alpha1.LabelSourceOf: wrappedFor}
		}
		return nil
	})
	h.must(err)
	return content
}

// The harness fails a test whose statuses, Events or log have secretMarker.
func TestRefusalOfAnObjectFromASecretSourceQuotesNoString(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.offerWidgets(crdWithSpec("Widget", `{type: object, properties: {
		login: {type: string, pattern: "^[a-z]+$"}, mode: {type: string, enum: [fast]}, port: {type: integer},
		token: {type: string, x-kubernetes-validations: [{rule: "size(self) < 3", messageExpression: "'too long: ' + self"}]}}}`))
	fields := []string{"login", "mode", "port", "token"}
	var manifests []string
	for _, field := range fields {
		manifests = append(manifests, h.merged(widgetIn("bad-"+field, ""), fmt.Sprintf("spec: {zone: null, %s: %s}", field, secretMarker)))
	}
	h.putSecretSource("source", "", manifests...)

	fs := h.sync(fromSecretSource)

	for _, field := range fields {
		refused := fs.waitObjectReason("Widget", "bad-"+field, v1alpha1.ReasonInvalidManifest)
		h.Expect(refused.Message).To(And(ContainSubstring("spec."+field), Not(ContainSubstring(secretMarker))))
	}
	h.Expect(fs.object("Widget", "bad-login").Message).To(ContainSubstring("^[a-z]+$"), "the rule remains")
	h.Eventually(h.requests).WithArguments(onResource("events")).ShouldNot(BeEmpty())
}

func TestHealthOfAnObjectFromASecretSourceQuotesNoString(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.offerWidgets(widgetCRD)
	h.putSecretSource("source", "", widgetIn("main", secretMarker))
	fs := h.sync(fromSecretSource)
	fs.waitSynced()

	for _, condition := range []string{`type: Ready, status: "False"`, `type: Stalled, status: "True"`} {
		word := uniqueName("attempt")
		h.editStatus(widgetKind, "main", fmt.Sprintf("conditions: [{%s, reason: Refused, message: %s to log in with %s}]", condition, word, secretMarker))

		unhealthy := fs.waitObject("Widget", "main", "its health", func(o v1alpha1.ObjectStatus) bool { return strings.Contains(o.Message, word) })
		h.Expect(unhealthy.Message).NotTo(ContainSubstring(secretMarker))
	}
}

var longHash = regexp.MustCompile(`[0-9a-f]{12,}`)

// A hash that another ForceSync gives for the same values lets its owner confirm a guess.
func TestNoHashInAForceSyncConfirmsAGuess(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	manifests := func(value string) []string {
		return []string{h.annotated(loginSecret("password: "+value), v1alpha1.AnnotationRecreateOn, "/data"), frozenConfigMap("app", value)}
	}
	content := h.putSecretSource("source", "app", manifests(secretMarker)...)
	spec := "{force: {approval: Manual}, " + fromSecretSource + "}"
	fs := h.sync(spec)
	hashes := longHash.FindAllString(toYAML(fs.waitReady().Status), -1)
	plain := []string{fmt.Sprintf("%.6x", sha256.Sum256(content))}

	content = h.putSecretSource("source", "app", manifests("second")...)
	fs.waitObjectReason("ConfigMap", "app", v1alpha1.ReasonAwaitingApproval)
	plain = append(plain, fmt.Sprintf("%.6x", sha256.Sum256(content)))
	for _, value := range []string{secretMarker, "second"} {
		objects, err := new(manifest.Reader).Read("guess", []byte("---\n"+joinDocuments(manifests(value)...)))
		h.must(err)
		for _, object := range objects {
			revision := manifest.Revision(object.Unstructured)
			plain = append(plain, strings.Split(revision, "-")[1], policy.ApprovalID(h.uid(object.GetKind(), object.GetName()), revision))
		}
	}
	fs.edit("manifestsFrom: [{kind: Secret, name: source, digest: 'sha256:" + strings.Repeat("0", 64) + "'}]")
	fs.waitReason(v1alpha1.ReasonDigestMismatch)

	published := toYAML(h.writtenStatuses())
	for _, event := range h.requests(onResource("events")) {
		published += string(event.Body)
	}
	for _, hash := range plain {
		h.Expect(published).NotTo(ContainSubstring(hash))
	}

	fs.delete()
	fs.waitGone()
	h.delete("Secret", "login")
	h.delete("ConfigMap", "app")
	h.putSecretSource("copy", "guess", manifests(secretMarker)...)
	guessed := toYAML(h.syncNamed("guess", "manifestsFrom: [{kind: Secret, name: copy}]").waitReady().Status)
	h.Expect(hashes).NotTo(BeEmpty())
	for _, hash := range hashes {
		h.Expect(guessed).NotTo(ContainSubstring(hash))
	}
}

// startWithOwnHashKey starts the operator in a namespace of its own, so that its key is nobody else's.
func (h *harness) startWithOwnHashKey() (loseKey func()) {
	h.t.Helper()
	home := h.namespace + "-operator"
	h.must(h.client.Create(h.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: home}}))
	h.must(h.client.Create(h.ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "operator"}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: controlplane.OperatorUser}},
		RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "admin"},
	}))
	h.Eventually(h.may).WithArguments(controlplane.OperatorUser,
		authorizationv1.ResourceAttributes{Namespace: home, Verb: "create", Resource: "secrets"}).Should(BeTrue())
	h.options.Namespace = home
	h.startOperator()
	return func() {
		h.t.Helper()
		h.operator.crash()
		h.delete("Secret", home+"/"+controllers.HashKeySecret)
	}
}

func TestLostHashKeyRerunsAndDeletesNothing(t *testing.T) {
	t.Parallel()
	for _, force := range []v1alpha1.ForcePolicy{v1alpha1.ForceIfImmutable, v1alpha1.ForceOnChange} {
		t.Run(string(force), func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin(), withoutOperator())
			loseKey := h.startWithOwnHashKey()
			manifests := func(value string) []string {
				return []string{h.vanishingJob("1"), jobWithTag("report", "1"), frozenConfigMap("app", value),
					h.annotated(h.chartSecret("password: "+secretMarker), v1alpha1.AnnotationRecreateOn, "/data")}
			}
			h.putSecretSource("source", "", manifests("one")...)
			fs := h.sync(fmt.Sprintf("{prune: true, force: {policy: %s}, %s}", force, fromSecretSource))
			h.completeJob("migrate")
			h.completeJob("report")
			h.waitGone("Job", "migrate")
			before := fs.waitReady().Status.SourceRevision

			loseKey()
			since := fromNow()
			h.startOperator()

			fs.requestSync()
			h.Expect(fs.waitReady().Status.SourceRevision).NotTo(Equal(before))
			fs.waitEvent(v1alpha1.EventCaution, "migrate", "taken as run")
			// The next operator reads what this one has made of the status.
			h.restartOperator()
			fs.requestSync()
			fs.waitReady()
			h.Expect(h.requests(isTargetWrite, request.created, since)).To(BeEmpty())
			h.Expect(h.requests(isTargetDelete)).To(BeEmpty())

			old := h.uid("ConfigMap", "app")
			h.putSecretSource("source", "", manifests("two")...)
			h.waitNewUID("ConfigMap", "app", old)
			fs.waitReady()
			h.expectDeleted(old)
			h.Expect(h.exists("Job", "migrate")).To(BeFalse())
		})
	}
}

func TestRecreateIsHeldAfterTheHashKeyIsLost(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin(), withoutOperator())
	loseKey := h.startWithOwnHashKey()
	h.putSecretSource("source", "", frozenConfigMap("app", "one"))
	fs := h.sync(fromSecretSource)
	fs.waitReady()
	old := h.uid("ConfigMap", "app")

	loseKey()
	h.putSecretSource("source", "", frozenConfigMap("app", "two"))
	h.startOperator()

	fs.expectHeldFor("ConfigMap", "app", "key")
	fs.approve("ConfigMap", "app")
	fs.waitReady()
	h.expectDeleted(old)
}

func TestSourcesThatWrapMadeGoOnceTheyAreNotListed(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	listing := func(names ...string) (spec string) {
		for _, name := range names {
			spec += "{kind: Secret, name: " + name + "},"
		}
		return "manifestsFrom: [" + spec + "]"
	}
	for name, wrappedFor := range map[string]string{"old": "app", "current": "app", "edited": "app", "unread": "app", "shared": "app", "by-hand": "", "foreign": "other"} {
		h.putSecretSource(name, wrappedFor, plainConfigMap(name, "one"))
	}
	h.syncNamed("other", "{suspend: true, "+listing("shared")+"}").waitReason(v1alpha1.ReasonSuspended)
	fs := h.sync(listing("old", "current", "edited", "shared", "by-hand", "foreign"))
	fs.waitReady()
	old, current := h.uid("Secret", "old"), h.uid("Secret", "current")

	h.operator.crash()
	fs.edit(listing("current"))
	h.putSecretSource("edited", "app", plainConfigMap("edited", "two"))
	h.startOperator()

	fs.waitReady()
	fs.waitEvent(v1alpha1.EventPruned, "Secret", "old")
	h.expectDeleted(old)

	fs.delete()
	fs.waitGone()
	h.expectDeleted(old, current)
	h.Expect(h.exists("ConfigMap", "current")).To(BeTrue())
}

func TestSourceThatTheTenantMayNotDeleteHoldsNothingUp(t *testing.T) {
	h := newHarness(t, withRights(allow(syncVerbs, "", "configmaps"), allow("get,list,watch", "", "secrets")))
	h.putSecretSource("source", "app", plainConfigMap("app", "one"))
	fs := h.sync(fromSecretSource)
	fs.waitReady()

	fs.delete()

	fs.waitGone()
	h.Expect(h.exists("Secret", "source")).To(BeTrue())
}
