package group

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	// DefaultMaxName is the longest name that every host accepts.
	DefaultMaxName = 64
	// ShortestMaxName is the lowest allowed MaxName. It leaves room for a few letters before the hash that ends a shortened name.
	ShortestMaxName = 16

	separator    = "__"
	digestLength = 8
)

// A naming computes the names under which the group offers one member's tools and prompts. The names do not
// depend on the other members, so the names in a user's script keep working as members come and go.
type naming struct {
	// prefix is the prefix and its separator, or empty.
	prefix string
	// sanitizedPrefix is what every offered name begins with.
	sanitizedPrefix string
	longest         int
}

func newNaming(prefix string, longest int) naming {
	n := naming{longest: longest}
	if prefix != "" {
		n.prefix = prefix + separator
	}
	n.sanitizedPrefix = n.beforeDigest(n.prefix)
	return n
}

func (n naming) offered(own string) string {
	name := n.prefix + own
	if name != "" && len(name) <= n.longest && cleaned(name) == name {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return n.beforeDigest(name) + "_" + hex.EncodeToString(digest[:digestLength/2])
}

func (n naming) beforeDigest(name string) string {
	name = cleaned(name)
	return name[:min(len(name), n.longest-len("_")-digestLength)]
}

// mayOffer reports whether a name could be one of this member's.
func (n naming) mayOffer(name string) bool { return strings.HasPrefix(name, n.sanitizedPrefix) }

// own is the inverse of offered. It returns false for a name that cannot be reversed because it was sanitized or shortened.
func (n naming) own(name string) (string, bool) {
	own, ok := strings.CutPrefix(name, n.prefix)
	return own, ok && own != "" && n.offered(own) == name
}

func cleaned(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
}

// labelOf returns a member's label: its sanitized name, for use in ids and URIs.
func labelOf(name string) string { return newNaming("", DefaultMaxName).offered(name) }
