// Package journal keeps saved objects in Secrets: in the operator's namespace, or for a one-off run beside them.
//
// A batch is written once and never changed. The ForceSync's status names the batches that it
// needs, so a batch takes effect with the status write that follows it, or not at all.
package journal

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/tenant"
)

const (
	// MaxBytes caps the compressed journals of one ForceSync.
	MaxBytes   = 16 << 20
	chunkBytes = 768 << 10
	// maxUnpackedBytes has room for the old, the new and the declared form of the largest set, twice.
	maxUnpackedBytes = 192 << 20

	fieldManager  = "forcesync"
	formatVersion = "1"
	secretType    = v1alpha1.Prefix + "journal"
	dataKey       = "journal.json.gz"

	labelOf        = v1alpha1.Prefix + "journal-of"
	labelNamespace = v1alpha1.Prefix + "journal-namespace"
	labelBatch     = v1alpha1.Prefix + "journal"
	labelKept      = v1alpha1.Prefix + "kept"

	annotationName    = v1alpha1.Prefix + "name"
	annotationVersion = v1alpha1.Prefix + "format"
	annotationChunks  = v1alpha1.Prefix + "chunks"
	annotationBytes   = v1alpha1.Prefix + "bytes"
	annotationBasedOn = v1alpha1.Prefix + "based-on"
)

var (
	// ErrTooLarge means that a batch would take the ForceSync's journals past MaxBytes.
	ErrTooLarge = fmt.Errorf("the journal would exceed %d MiB", MaxBytes>>20)
	// ErrLost means that somebody deleted a batch that the status names.
	ErrLost = errors.New("the journal is missing")
)

// Batch is a set of saved values, by key.
type Batch map[string]json.RawMessage

// NewID names a batch.
func NewID() string { return rand.String(10) }

// Store reads and writes the journals in a namespace.
type Store struct {
	Client    *tenant.Client
	Namespace string
}

// Owner is the object whose status names the batches, as it was last read or written.
type Owner struct {
	types.NamespacedName
	UID             types.UID
	ResourceVersion string
	Records         []v1alpha1.ObjectStatus
	// IsSecret means that the owner is a Secret beside its batches, which then go with it.
	IsSecret bool
}

// Write saves a batch for owner, whose next status write must be conditional on the
// resourceVersion that it has now.
func (s Store) Write(ctx context.Context, owner Owner, id string, batch Batch) error {
	var packed bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if err := errors.Join(json.NewEncoder(zip).Encode(batch), zip.Close()); err != nil {
		return fmt.Errorf("encode the journal: %w", err)
	}
	used, err := s.usedBytes(ctx, owner)
	if err != nil {
		return err
	}
	if used+packed.Len() > MaxBytes {
		return ErrTooLarge
	}
	chunks := slices.Collect(slices.Chunk(packed.Bytes(), chunkBytes))
	for i, chunk := range chunks {
		secret := &corev1.Secret{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
			ObjectMeta: metav1.ObjectMeta{
				Namespace: s.Namespace,
				Name:      chunkName(owner, id, i),
				Labels:    map[string]string{labelOf: string(owner.UID), labelNamespace: owner.Namespace, labelBatch: id},
				Annotations: map[string]string{
					annotationName:    owner.Name,
					annotationVersion: formatVersion,
					annotationChunks:  strconv.Itoa(len(chunks)),
					annotationBytes:   strconv.Itoa(len(chunk)),
					annotationBasedOn: owner.ResourceVersion,
				},
			},
			Type:      secretType,
			Immutable: new(true),
			Data:      map[string][]byte{dataKey: chunk},
		}
		if owner.IsSecret {
			secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: owner.Name, UID: owner.UID}}
		}
		if err := tenant.Insert(ctx, s.Client, s.secret(""), secret, tenant.Write{Manager: fieldManager}); err != nil {
			return fmt.Errorf("write the journal: %w", err)
		}
	}
	return nil
}

// Read returns a batch of owner.
func (s Store) Read(ctx context.Context, owner Owner, id string) (Batch, error) {
	var packed bytes.Buffer
	for i, chunks := 0, 1; i < chunks; i++ {
		secret, err := tenant.Read[corev1.Secret](ctx, s.Client, s.secret(chunkName(owner, id, i)))
		if err != nil {
			return nil, fmt.Errorf("read the journal: %w", err)
		}
		if secret == nil {
			return nil, ErrLost
		}
		if version := secret.Annotations[annotationVersion]; version != formatVersion {
			return nil, fmt.Errorf("journal %s has format %q, which needs a newer operator", secret.Name, version)
		}
		if chunks, err = strconv.Atoi(secret.Annotations[annotationChunks]); err != nil {
			return nil, fmt.Errorf("journal %s is damaged: %w", secret.Name, err)
		}
		packed.Write(secret.Data[dataKey])
	}
	var batch Batch
	zip, err := gzip.NewReader(&packed)
	if err == nil {
		err = json.NewDecoder(io.LimitReader(zip, maxUnpackedBytes)).Decode(&batch)
	}
	if err != nil {
		return nil, fmt.Errorf("journal %s is damaged: %w", chunkName(owner, id, 0), err)
	}
	return batch, nil
}

// Named returns the batches that records need.
func Named(records []v1alpha1.ObjectStatus) map[string]bool {
	ids := map[string]bool{}
	for _, object := range records {
		if object.Replacement != nil {
			ids[object.Replacement.Journal] = true
		}
		if object.Patch != nil {
			ids[object.Patch.Journal] = true
		}
	}
	delete(ids, "")
	return ids
}

func (s Store) usedBytes(ctx context.Context, owner Owner) (int, error) {
	needed := Named(owner.Records)
	if len(needed) == 0 {
		return 0, nil
	}
	chunks, err := s.list(ctx, labelOf+"="+string(owner.UID))
	used := 0
	for _, chunk := range chunks {
		if size, _ := strconv.Atoi(chunk.Annotations[annotationBytes]); needed[chunk.Labels[labelBatch]] {
			used += size
		}
	}
	return used, err
}

func (s Store) list(ctx context.Context, selector string) ([]metav1.PartialObjectMetadata, error) {
	chunks, err := tenant.List[metav1.PartialObjectMetadata](ctx, s.Client, s.secret(""), selector)
	if err != nil {
		return nil, fmt.Errorf("list journals: %w", err)
	}
	return chunks, nil
}

func (s Store) secret(name string) tenant.Ref {
	return tenant.Ref{APIVersion: "v1", Kind: "Secret", Namespace: s.Namespace, Name: name}
}

func chunkName(owner Owner, id string, index int) string {
	return fmt.Sprintf("journal-%s-%s-%d", owner.UID, id, index)
}
