package hashkey

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/internal/manifest"
)

const (
	plainRevision    = "v1-976a28b9eea05772-44136fa3"
	plainFingerprint = "06a499e99db6-8a6a8451"
)

var appKey = For([]byte("master"), "shop/app")

// Keyed hashes are stored. With another formula, an upgrade would act as if the key were lost.
func TestKeyedHashesStayTheSame(t *testing.T) {
	g := NewWithT(t)
	g.Expect(appKey.Revision(plainRevision)).To(Equal("kba8305-54c61fc3f95b2ab6-83e88121"))
	g.Expect(appKey.Hash(plainFingerprint)).To(Equal("kba8305.38d7b391fa0c-5e79a3bf"))
}

func TestOtherKeysShareNoPartOfAHash(t *testing.T) {
	for name, other := range map[string]*Key{
		"no key": nil, "another owner": For([]byte("master"), "shop/other"), "another master": For([]byte("new"), "shop/app"),
	} {
		t.Run(name, func(t *testing.T) {
			g, ours := NewWithT(t), appKey.Revision(plainRevision)+appKey.Hash(plainFingerprint)
			for part := range strings.SplitSeq(other.Revision(plainRevision)+"-"+other.Hash(plainFingerprint), "-") {
				g.Expect(ours).NotTo(ContainSubstring(part))
			}
			g.Expect(manifest.Comparable(appKey.Revision(plainRevision), other.Revision(plainRevision))).To(BeFalse())
		})
	}
}

func TestKeyedRevisionsStillTellContentFromMetadata(t *testing.T) {
	g, keyed := NewWithT(t), appKey.Revision(plainRevision)
	relabelled, edited := appKey.Revision("v1-976a28b9eea05772-00000000"), appKey.Revision("v1-0000000000000000-44136fa3")
	g.Expect(relabelled).NotTo(Equal(keyed))
	g.Expect(manifest.SameContent(keyed, relabelled)).To(BeTrue())
	g.Expect(manifest.SameContent(keyed, edited)).To(BeFalse())
	g.Expect(manifest.Comparable(keyed, edited)).To(BeTrue())
}

func TestOnlyPlainHashesAreGivenAKey(t *testing.T) {
	g := NewWithT(t)
	for _, hash := range []string{"", appKey.Revision(plainRevision), For([]byte("lost"), "shop/app").Hash(plainFingerprint)} {
		g.Expect(IsKeyed(hash)).To(Equal(hash != ""))
		g.Expect(appKey.Revision(hash)).To(Equal(hash))
		g.Expect(appKey.Hash(hash)).To(Equal(hash))
	}
	for _, hash := range []string{plainRevision, plainFingerprint, manifest.Digest(nil)} {
		g.Expect(IsKeyed(hash)).To(BeFalse())
		g.Expect(IsKeyed(appKey.Hash(hash))).To(BeTrue())
	}
}
