package replace

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
)

// maxObjectBytes is etcd's default limit, less room for what the server adds.
const maxObjectBytes = 1536<<10 - 16<<10

// refuseOversized does what no dry run does, because none reaches etcd.
func refuseOversized(body *unstructured.Unstructured) error {
	size, err := storedSize(body)
	if err == nil && size > maxObjectBytes {
		return refusal.New(v1alpha1.ReasonTooLarge,
			"at %d KiB with its managedFields it would not fit in etcd, so the old object is left alone. Make it smaller.", size>>10)
	}
	return err
}

// storedSize counts managedFields too, and a built-in kind as protobuf, which escapes nothing.
func storedSize(body *unstructured.Unstructured) (int, error) {
	text, err := json.Marshal(body.Object)
	if err != nil || len(text) < maxObjectBytes/4 {
		return len(text), err
	}
	size := len(text)
	typed, _ := scheme.Scheme.New(body.GroupVersionKind())
	if message, ok := typed.(interface{ Size() int }); ok && !kinds.IsCustom(body) && runtime.DefaultUnstructuredConverter.FromUnstructured(body.Object, typed) == nil {
		size = message.Size()
	}
	fields, err := ownership.Schema{TypeConverter: managedfields.NewDeducedTypeConverter()}.Fields(body)
	if err != nil {
		return 0, err
	}
	owned, err := fields.ToJSON()
	return size + len(owned), err
}
