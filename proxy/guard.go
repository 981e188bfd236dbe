package proxy

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strconv"
	"strings"
)

// TokenGuard admits requests that bear one of the tokens. Each is a caller of its own.
func TokenGuard(tokens []string) Guard {
	sums := make([][sha256.Size]byte, len(tokens))
	for i, token := range tokens {
		sums[i] = sha256.Sum256([]byte(token))
	}
	return func(w http.ResponseWriter, r *http.Request) (string, bool) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		given := sha256.Sum256([]byte(strings.TrimSpace(token)))
		for i, sum := range sums {
			if subtle.ConstantTimeCompare(given[:], sum[:]) == 1 && strings.EqualFold(scheme, "Bearer") {
				return "token " + strconv.Itoa(i+1), true
			}
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="mcpq"`)
		http.Error(w, "a valid bearer token is needed", http.StatusUnauthorized)
		return "", false
	}
}
