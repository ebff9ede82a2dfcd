package envtest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

// storedState puts a file of testdata/upgrade on the cluster, as if its operator had just stopped.
// It starts no operator.
func storedState(t *testing.T, name string) (*harness, *forceSync) {
	t.Helper()
	h := newHarnessIn(t, "upgrade-"+name)
	file, err := os.ReadFile("testdata/upgrade/" + name + ".yaml")
	h.must(err)
	documents := strings.Split(timestamp.ReplaceAllString(string(file), time.Now().UTC().Format(time.RFC3339)), "\n---\n")
	// The server chooses the UIDs. A document names only those of earlier ones, and of objects that are gone.
	var uids []string
	for _, document := range documents {
		stored := h.parse(strings.NewReplacer(uids...).Replace(document))[0]
		uids = append(uids, string(stored.GetUID()), string(h.putBack(stored)))
	}
	return h, h.existingSync("app")
}

func (h *harness) putBack(stored *unstructured.Unstructured) types.UID {
	h.t.Helper()
	object := stored.DeepCopy()
	object.SetUID("")
	if object.GetNamespace() == h.options.Namespace {
		h.packJournal(object)
	}
	// Strict, so that a field which has left the CRD fails the test.
	strict := client.WithFieldValidation(h.client, "Strict")
	h.must(strict.Create(h.ctx, object))
	if status, found := stored.Object["status"]; found {
		object.Object["status"] = status
		h.must(strict.Status().Update(h.ctx, object))
	}
	// The create gave every field to this client.
	if owners := stored.GetManagedFields(); owners != nil {
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"managedFields": owners}})
		h.must(err)
		h.must(strict.Patch(h.ctx, object, client.RawPatch(types.MergePatchType, patch)))
	}
	if stored.GetDeletionTimestamp() != nil {
		h.delete(object.GetKind(), object.GetName())
	}
	return object.GetUID()
}

func (h *harness) packJournal(secret *unstructured.Unstructured) {
	h.t.Helper()
	const key = "journal.json.gz"
	batch, _, err := unstructured.NestedMap(secret.Object, "data", key)
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	h.must(errors.Join(err, json.NewEncoder(zip).Encode(batch), zip.Close()))
	secret.Object["data"] = map[string]any{key: packed.Bytes()}
}
