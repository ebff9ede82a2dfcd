package envtest

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// pinnedStatus is the part of a status that scripts and later releases rely on. Times, wording and
// fields that were added since are left out.
type pinnedStatus struct {
	ObservedGeneration     int64  `json:"observedGeneration"`
	LastHandledRequestedAt string `json:"lastHandledRequestedAt,omitempty"`
	SourceRevision         string `json:"sourceRevision"`
	Synced                 string `json:"synced"`
	Conditions             []struct {
		Type               string `json:"type"`
		Status             string `json:"status"`
		Reason             string `json:"reason"`
		ObservedGeneration int64  `json:"observedGeneration"`
	} `json:"conditions"`
	Objects []pinnedObject `json:"objects"`
	History []struct {
		v1alpha1.ObjectReference
		OldUID  string `json:"oldUID"`
		NewUID  string `json:"newUID"`
		Outcome string `json:"outcome"`
	} `json:"history"`
}

type pinnedObject struct {
	v1alpha1.ObjectReference
	UID         string `json:"uid"`
	Revision    string `json:"revision"`
	Fingerprint string `json:"fingerprint"`
	Action      string `json:"action"`
	Result      string `json:"result,omitempty"`
	Removal     struct {
		Wave        int32  `json:"wave,omitempty"`
		Keep        bool   `json:"keep,omitempty"`
		Approved    bool   `json:"approved,omitempty"`
		Propagation string `json:"propagation,omitempty"`
	} `json:"removal,omitzero"`
	Patch struct {
		Name       string `json:"name"`
		OnDelete   string `json:"onDelete"`
		TransferTo string `json:"transferTo,omitempty"`
		Journal    string `json:"journal"`
	} `json:"patch,omitzero"`

	// A converged object has none of these.
	Reason      string          `json:"reason,omitempty"`
	ApprovalID  string          `json:"approvalID,omitempty"`
	Replacement json.RawMessage `json:"replacement,omitempty"`
	Leftovers   json.RawMessage `json:"leftovers,omitempty"`
	Attempt     json.RawMessage `json:"attempt,omitempty"`
	Launch      json.RawMessage `json:"launch,omitempty"`
}

func TestStatusOfAConvergedSetIsPinned(t *testing.T) {
	h := newHarnessIn(t, "golden")
	h.startOperator()
	h.runPods("app=web")
	h.apply(platform, settingsWith("mode: slow"))
	h.putSource(sourceKeys{"all.yaml": plainConfigMap("sourced", "one")})
	spec := fromSource + "\npatches: [" + patchOf("tune", "onDelete: Restore", settingsWith("mode: fast")) + "]"
	others := joinDocuments(
		h.annotated(webWorkload("Deployment", "web"), v1alpha1.AnnotationPrune, "false"),
		"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}",
		h.inWave(1, "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate},"+
			" spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: example.invalid/app}]}}}}"))
	fs := h.sync(spec, frozenConfigMap("app", "one"), others)
	h.completeJob("migrate")
	fs.waitReady()
	old := h.uid("ConfigMap", "app")

	fs.setManifests(frozenConfigMap("app", "two"), others)

	status := fs.waitReady().Status
	placeholders := []string{string(old), "uid-of-old-app", fs.object("ConfigMap", "settings").Patch.Journal, "journal-id"}
	for _, object := range status.Objects {
		placeholders = append(placeholders, string(h.uid(object.Kind, object.Name)), "uid-of-"+object.Kind+"-"+object.Name)
	}
	text, err := json.Marshal(status)
	h.must(err)
	var pinned pinnedStatus
	h.must(json.Unmarshal([]byte(strings.NewReplacer(placeholders...).Replace(string(text))), &pinned))
	golden, err := os.ReadFile("testdata/converged-status.yaml")
	h.must(err)
	h.Expect(toYAML(pinned)).To(MatchYAML(golden))
}
