package source

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestLargeSetsTakeTurnsAndAreKeptOnlyWhileThereIsRoom(t *testing.T) {
	g, memory := NewWithT(t), NewMemory(128<<20)
	setOf := func(size int) *v1alpha1.ForceSync {
		text := `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"key": "` + strings.Repeat("a", size) + `"}}`
		return &v1alpha1.ForceSync{Spec: v1alpha1.ForceSyncSpec{Manifests: []runtime.RawExtension{{Raw: []byte(text)}}}}
	}
	load := func(l *Loader, namespace string, size int) error {
		fs := setOf(size)
		if fs.Namespace = namespace; l.Load(t.Context(), nil, fs, false).Problem != nil {
			return ErrNoRoom
		}
		return nil
	}
	first, second, other, small := &Loader{Memory: memory}, &Loader{Memory: memory}, &Loader{Memory: memory}, &Loader{Memory: memory}

	g.Expect(load(first, "a", 3_000_000)).To(Succeed())
	g.Expect(load(second, "a", 1<<17)).NotTo(Succeed(), "the namespace has had its share")
	g.Expect(load(other, "b", 1<<17)).To(Succeed())
	g.Expect(load(small, "a", 1<<10)).To(Succeed())
	g.Expect([]bool{first.EndPass(0), second.EndPass(0), other.EndPass(0), small.EndPass(0)}).To(Equal([]bool{true, false, true, false}))

	var kept []bool
	for range 5 {
		next := &Loader{Memory: memory}
		g.Expect(load(next, "a", 3_000_000)).To(Succeed())
		kept = append(kept, next.EndPass(0))
	}
	g.Expect(kept).To(Equal([]bool{true, true, true, true, false}))
}

func TestAliasesAndHeldRehearsalsCountTowardsTheBudget(t *testing.T) {
	g, memory := NewWithT(t), NewMemory(128<<20)
	fs := &v1alpha1.ForceSync{Spec: v1alpha1.ForceSyncSpec{Manifests: []runtime.RawExtension{{
		Raw: []byte("apiVersion: v1\nkind: A\nmetadata: {name: a}\nx: &a " + strings.Repeat("a", 2000) + "\nz: [" + strings.Repeat("*a, ", 500) + "]"),
	}}}}
	first, second := &Loader{Memory: memory}, &Loader{Memory: memory}

	g.Expect(first.Load(t.Context(), nil, fs, false).Problem).To(BeNil())
	g.Expect(second.Load(t.Context(), nil, fs, false).Problem).To(BeIdenticalTo(ErrNoRoom))
	g.Expect(first.EndPass(16 << 20)).To(BeFalse())
	g.Expect(second.Load(t.Context(), nil, fs, false).Problem).To(BeNil())
	g.Expect(second.EndPass(1 << 20)).To(BeTrue())
}
