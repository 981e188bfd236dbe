package admit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"mcpq/internal/store/callers"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/bearer"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

// Tokens is a set of plain bearer tokens, each of which is a separate caller. It is safe for concurrent use. A nil Tokens admits nobody.
type Tokens struct {
	// names maps token digests to caller names. Looking up a digest keeps the lookup's timing from leaking the tokens.
	names followed[map[string]string]
	// given has every name ever assigned, by token digest. A name is never reused, because the new token would get
	// access to the old token's sessions and tasks. Only the goroutine that reads the file uses this map.
	given map[string]string
}

// OneToken returns a fixed set that holds one token.
func OneToken(token string) *Tokens {
	t := &Tokens{given: map[string]string{}}
	t.names.Store(t.named([]string{token}))
	return t
}

// FollowTokens reads a file with one token per line, and reloads it on each change until ctx ends.
func FollowTokens(ctx context.Context, path string, secrets *secret.Set, log Log) (*Tokens, error) {
	t := &Tokens{given: map[string]string{}}
	return t, t.names.follow(ctx, path, func(text []byte) (*map[string]string, error) {
		tokens := textfile.Lines(text)
		object, _ := textfile.JSON(text) // A parse error is expected: a tokens file is not JSON.
		switch {
		case object.Kind() == rawjson.Object: // Otherwise lines such as "{" would be accepted as tokens.
			return nil, fmt.Errorf("%s is JSON, but must have one token per line; pass a callers file with --callers", path)
		case tokens == nil && len(t.given) == 0:
			return nil, errors.New("it holds no token")
		case tokens == nil:
			log.Warn(path + " holds no token, so nobody is let in by it")
		}
		for i, token := range tokens {
			if strings.ContainsFunc(token, unicode.IsSpace) {
				log.Warn(fmt.Sprintf("%s: token %d has a space, and all of its line is the token; give a comment its own line", path, i+1))
			}
		}
		secrets.Add(tokens...)
		return t.named(tokens), nil
	}, log)
}

func (t *Tokens) named(tokens []string) *map[string]string {
	names := map[string]string{}
	for _, token := range tokens {
		digest := callers.Digest(token)
		if t.given[digest] == "" {
			t.given[digest] = "token " + strconv.Itoa(len(t.given)+1)
		}
		names[digest] = t.given[digest]
	}
	return &names
}

// nameOf returns the caller name for a token digest, or "" if the token is unknown.
func (t *Tokens) nameOf(digest string) string {
	if t == nil {
		return ""
	}
	return (*t.names.Load())[digest]
}

// Admits reports whether a request's bearer token is in the set.
func (t *Tokens) Admits(r *http.Request) bool {
	token, isBearer := bearer.Token(r)
	return isBearer && t.nameOf(callers.Digest(token)) != ""
}
