package background

import (
	"bytes"
	"context"

	"mcpq/internal/wire/rawjson"
)

// StraysPath follows ServerPath, for what that server has written among its messages.
const StraysPath = "/strays"

// Strays counts the texts that a server has written among its messages, and has the beginnings of the latest.
type Strays struct {
	Count  int
	Latest [][]byte
}

// Add notes a text.
func (s *Strays) Add(text []byte) {
	const mostTexts, mostBytes = 20, 2000
	s.Count++
	s.Latest = append(s.Latest[max(0, len(s.Latest)+1-mostTexts):], bytes.Clone(text[:min(len(text), mostBytes)]))
}

// Since returns those that have come since there were so many. A negative count has missed none.
func (s *Strays) Since(count int) [][]byte {
	if count < 0 || count > s.Count {
		return nil
	}
	return s.Latest[max(0, len(s.Latest)-(s.Count-count)):]
}

// Strays asks the session for those of one of its servers.
func (r *Record) Strays(ctx context.Context, key string) (strays Strays, err error) {
	body, err := r.ask(ctx, ServerPath(key)+StraysPath)
	if err == nil {
		err = rawjson.Value(body).Decode(&strays)
	}
	return strays, err
}
