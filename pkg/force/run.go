package force

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

const (
	runLabel = v1alpha1.Prefix + "run"
	// runFormat is the value of runLabel.
	runFormat    = "1"
	runType      = v1alpha1.Prefix + "run"
	runKey       = "run.json.gz"
	runManager   = "forcesync"
	objectPrefix = v1alpha1.Prefix + "object-"
	// closedMark is on a run that has lost its last record. None is added again, so its batches can be deleted.
	closedMark = v1alpha1.Prefix + "closed"
)

// run is the Secret that stands in for a ForceSync's status. It owns the batches of its journal, and
// its resourceVersion keeps two processes from both acting on it.
type run struct {
	meta metav1.ObjectMeta
	// entries are by the objects' labels, with which the Secret is found.
	entries map[string]entry
}

// entry is what a run has about one object. It has no record until the first batch has been written.
type entry struct {
	Record *v1alpha1.ObjectStatus `json:"record,omitempty"`
	// Input is the batch that has what was asked of the object, and InputDigest a hash of that.
	Input       string `json:"input,omitempty"`
	InputDigest string `json:"inputDigest,omitempty"`
}

// isWork is false for a record that is kept only to stop a loop.
func (e entry) isWork() bool {
	return e.Record != nil && (rollout.Unfinished(e.Record) || e.Record.Attempt == nil && e.Record.Reason != v1alpha1.ReasonContested)
}

func labelOf(object tenant.Ref) string {
	return objectPrefix + digest([]byte(tenant.GroupKind(object).String()+"/"+object.Namespace+"/"+object.Name))
}

func digest(content []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(content)) }

func secretRef(namespace, name string) tenant.Ref {
	return tenant.Ref{APIVersion: "v1", Kind: "Secret", Namespace: namespace, Name: name}
}

func newRun(namespace string) *run {
	return &run{meta: metav1.ObjectMeta{Namespace: namespace, Name: "forcesync-run-" + rand.String(10)}}
}

func (r *run) ref() tenant.Ref { return secretRef(r.meta.Namespace, r.meta.Name) }

func (r *run) exists() bool { return r.meta.UID != "" }

func (r *run) isClosed() bool { return metav1.HasLabel(r.meta, closedMark) }

func (r *run) owner() journal.Owner {
	return journal.Owner{NamespacedName: types.NamespacedName{Namespace: r.meta.Namespace, Name: r.meta.Name}, UID: r.meta.UID, IsSecret: true}
}

func (r *run) journal(api *tenant.Client) journal.Store {
	return journal.Store{Client: api, Namespace: r.meta.Namespace}
}

// listRuns returns the runs of a namespace that have a label, the oldest first.
func listRuns(ctx context.Context, api *tenant.Client, namespace, label string) (runs []*run, _ error) {
	secrets, err := tenant.List[corev1.Secret](ctx, api, secretRef(namespace, ""), label)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(secrets, func(a, b corev1.Secret) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for i := range secrets {
		runs = append(runs, decodeRun(&secrets[i]))
	}
	return runs, nil
}

// decodeRun leaves entries nil for a Secret that it cannot read. A record that no run would have written is left out.
func decodeRun(secret *corev1.Secret) *run {
	r := &run{meta: secret.ObjectMeta}
	zip, err := gzip.NewReader(bytes.NewReader(secret.Data[runKey]))
	if err != nil || secret.Labels[runLabel] != runFormat || json.NewDecoder(io.LimitReader(zip, 2*recordRoom)).Decode(&r.entries) != nil {
		r.entries = nil
	}
	for label, found := range r.entries {
		if record := found.Record; record != nil && (labelOf(record.ObjectReference) != label || record.Patch != nil ||
			record.Namespace != "" && record.Namespace != secret.Namespace || record.InFlight() && record.Replacement.StartedAt == nil) {
			r.entries[label] = entry{}
		}
	}
	return r
}

func (r *run) unreadable() error {
	return refusal.New(v1alpha1.ReasonDenied, "the journal %s is damaged, or from a newer release. Finish it with that release, or delete it.", r.ref())
}

func (r *run) secret(entries map[string]entry) (*unstructured.Unstructured, error) {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(zip).Encode(entries), zip.Close()); err != nil {
		return nil, err
	}
	secret := &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: *r.meta.DeepCopy(), Type: runType, Data: map[string][]byte{runKey: packed.Bytes()},
	}
	maps.DeleteFunc(secret.Labels, func(label, _ string) bool { return strings.HasPrefix(label, objectPrefix) })
	secret.ManagedFields = nil
	metav1.SetMetaDataLabel(&secret.ObjectMeta, runLabel, runFormat)
	for label := range entries {
		secret.Labels[label] = ""
	}
	if r.exists() && !hasRecords(entries) {
		secret.Labels[closedMark] = ""
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(secret)
	return &unstructured.Unstructured{Object: content}, err
}

// write fails with rollout.ErrStale if another process has changed or deleted the Secret.
func (r *run) write(ctx context.Context, api *tenant.Client, entries map[string]entry) error {
	secret, err := r.secret(entries)
	if err != nil {
		return err
	}
	send := api.Post
	if r.exists() {
		send = api.Overwrite
	}
	reply, err := send(ctx, secret, tenant.Write{Manager: runManager})
	if r.exists() && refusal.Gone(err) {
		return rollout.ErrStale
	} else if err != nil {
		return err
	}
	r.meta.UID, r.meta.ResourceVersion, r.meta.Labels, r.entries = reply.Object.GetUID(), reply.Object.GetResourceVersion(), reply.Object.GetLabels(), entries
	return nil
}

// remove deletes a run that has no records. The Secret goes last, so that what is left can be found.
func (r *run) remove(ctx context.Context, api *tenant.Client) error {
	if !r.isClosed() {
		// Another process may be about to write its first record. Only one of the two writes can pass.
		if err := r.write(ctx, api, r.entries); err != nil {
			return err
		}
	}
	if err := r.journal(api).Clear(ctx, r.owner()); err != nil {
		return err
	}
	//nolint:forbidigo // A journal is no target.
	_, err := api.Delete(ctx, r.ref(), tenant.Deletion{UID: r.meta.UID, ResourceVersion: r.meta.ResourceVersion, Propagation: metav1.DeletePropagationBackground})
	if refusal.Gone(err) {
		return nil
	}
	return err
}
