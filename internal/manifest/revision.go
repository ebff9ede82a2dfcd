package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// revisionPrefix must change whenever cleaning or hashing gives an unchanged manifest another
// revision. Otherwise an upgrade of the operator would rerun every Job.
const revisionPrefix = "v1-"

// Revision hashes a manifest as v1-<content>-<metadata>. Name and namespace do not count.
func Revision(u *unstructured.Unstructured) string {
	content := maps.Clone(u.Object)
	delete(content, "metadata")
	metadata := map[string]any{}
	maps.Copy(metadata, child(u.Object, "metadata"))
	deleteKeys(metadata, []string{"name", "namespace"})
	dropEmpty(metadata, "annotations")
	dropEmpty(metadata, "labels")
	return revisionPrefix + hash(content)[:16] + "-" + hash(metadata)[:8]
}

func hash(fields map[string]any) string {
	// What was decoded from JSON always encodes, and the keys come out sorted.
	text, _ := json.Marshal(fields)
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// SameContent reports whether two revisions differ at most in metadata.
func SameContent(a, b string) bool {
	content := a[:strings.LastIndex(a, "-")+1]
	return strings.Count(content, "-") == 2 && strings.HasPrefix(b, content)
}

// Comparable reports whether two revisions were hashed alike. Those of different keys were not.
func Comparable(a, b string) bool {
	left, _, _ := strings.Cut(a, "-")
	right, _, _ := strings.Cut(b, "-")
	return left == right
}

// HashAt hashes what pointers select in a manifest, as <pointers>-<values>. It is empty without pointers.
func HashAt(u *unstructured.Unstructured, pointers []Pointer) string {
	if len(pointers) == 0 {
		return ""
	}
	places, values := map[string]any{}, map[string]any{}
	for _, pointer := range pointers {
		places[pointer.String()], values[pointer.String()] = true, pointer.Values(u.Object)
	}
	return hash(places)[:4] + "-" + hash(values)[:12]
}

// Digest returns the SHA-256 of the values joined, as sha256:<hex>.
func Digest(values ...[]byte) string {
	sum := sha256.New()
	for _, value := range values {
		sum.Write(value)
	}
	return "sha256:" + hex.EncodeToString(sum.Sum(nil))
}
