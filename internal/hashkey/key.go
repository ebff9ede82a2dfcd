// Package hashkey keeps the hashes of Secrets from confirming a guess of their values.
//
// A keyed hash is made from the plain one, part by part. So a hash that was stored without a key
// can be given one, and the parts can still be compared.
package hashkey

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// mark starts a keyed hash, and no plain one.
const mark = "k"

// Key is one owner's key. A nil Key leaves hashes as they are.
type Key struct {
	secret []byte
	// id follows the mark, so that a hash made with a lost key is known as such.
	id string
}

// For derives an owner's key. With one key for all, anybody could have a guess hashed in a set of their own.
func For(master []byte, owner string) *Key {
	key := &Key{secret: sum(master, owner)}
	key.id = mark + key.hide("id", 6)
	return key
}

// IsKeyed reports whether a revision, a fingerprint or a digest was made with a key.
func IsKeyed(hash string) bool { return strings.HasPrefix(hash, mark) }

// Revision turns v1-<content>-<metadata> into k<id>-<content>-<metadata>.
func (k *Key) Revision(plain string) string {
	if k == nil || plain == "" || IsKeyed(plain) {
		return plain
	}
	_, parts, _ := strings.Cut(plain, "-")
	return k.id + "-" + k.hideParts(parts)
}

// Hash keys any other hash, such as a fingerprint.
func (k *Key) Hash(plain string) string {
	if k == nil || plain == "" || IsKeyed(plain) {
		return plain
	}
	return k.id + "." + k.hideParts(plain)
}

func (k *Key) hideParts(text string) string {
	parts := strings.Split(text, "-")
	for i, part := range parts {
		parts[i] = k.hide(part, min(len(part), 2*sha256.Size))
	}
	return strings.Join(parts, "-")
}

func (k *Key) hide(text string, digits int) string {
	return hex.EncodeToString(sum(k.secret, text))[:digits]
}

func sum(secret []byte, text string) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}
