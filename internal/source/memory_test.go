package source

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestLargeSetsTakeTurnsAndAreKeptOnlyWhileThereIsRoom(t *testing.T) {
	g, memory := NewWithT(t), NewMemory(12<<20)
	setOf := func(size int) *v1alpha1.ForceSync {
		text := `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"key": "` + strings.Repeat("a", size) + `"}}`
		return &v1alpha1.ForceSync{Spec: v1alpha1.ForceSyncSpec{Manifests: []runtime.RawExtension{{Raw: []byte(text)}}}}
	}
	impatient, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	first, second, small := &Loader{Memory: memory}, &Loader{Memory: memory}, &Loader{Memory: memory}

	g.Expect(first.Load(t.Context(), nil, setOf(1<<20), false).Problem).To(BeNil())
	g.Expect(memory.passes.TryAcquire(1)).To(BeFalse(), "another large set has to wait")
	g.Expect(small.Load(impatient, nil, setOf(1<<10), false).Problem).To(BeNil())
	g.Expect([]bool{first.EndPass(), small.EndPass()}).To(HaveEach(true))

	g.Expect(second.Load(t.Context(), nil, setOf(1<<20), false).Problem).To(BeNil())
	g.Expect(second.EndPass()).To(BeFalse())
	first.Close()
	g.Expect(second.Load(t.Context(), nil, setOf(1<<20), false).Problem).To(BeNil())
	g.Expect(second.EndPass()).To(BeTrue())
}
