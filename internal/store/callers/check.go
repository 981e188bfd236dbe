package callers

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mcpq/internal/base/units"
)

const maxName = 64

// check validates the entry and returns its first error. If one key is at fault, it also returns that key.
func (e Entry) check() (key string, err error) {
	digest, _ := hex.DecodeString(e.TokenSHA256) // Invalid hex fails the length check below.
	_, badRate := units.ParseRate(string(e.Rate))
	isOdd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@+", r)
	}
	isNoClaim := func(claim string) bool { return strings.Index(claim, "=") < 1 }
	switch {
	case e.Name == "" || len(e.Name) > maxName || strings.ContainsFunc(e.Name, isOdd) || e.Name[0] == '-':
		return "", fmt.Errorf("a name has up to %d letters, digits and ._-@+, and does not begin with -", maxName)
	case e.IsForJWTs() == (e.TokenSHA256 != ""):
		return "", errors.New(`needs either "tokenSha256", or "subject" or "claims"`)
	case !e.IsForJWTs() && (len(digest) != sha256.Size || len(e.TokenSHA256) != 2*sha256.Size):
		return "tokenSha256", errors.New(`"tokenSha256" must be 64 hex digits`)
	case e.Claims != nil && len(e.Claims) == 0, slices.ContainsFunc(e.Claims, isNoClaim):
		return "claims", errors.New("a claim is written KEY=VALUE")
	case e.MaxSessions < 0:
		return "maxSessions", errors.New(`"maxSessions" cannot be negative`)
	case e.Rate != "" && badRate != nil:
		return "rate", badRate
	default:
		return "", nil
	}
}
