package background

import (
	"bytes"
	"context"

	"mcpq/internal/wire/rawjson"
)

// StraysPath is appended to a ServerPath. It returns that server's Strays.
const StraysPath = "/strays"

// Strays records a server's stray output: text among its messages that is not JSON-RPC. It counts all such texts, and keeps the
// beginnings of the latest ones.
type Strays struct {
	Count  int
	Latest [][]byte
}

// Add records one stray text.
func (s *Strays) Add(text []byte) {
	const mostTexts, mostBytes = 20, 2000
	s.Count++
	s.Latest = append(s.Latest[max(0, len(s.Latest)+1-mostTexts):], bytes.Clone(text[:min(len(text), mostBytes)]))
}

// Since returns the retained texts that were added after Count had the value count. It returns nil for a negative count.
func (s *Strays) Since(count int) [][]byte {
	if count < 0 || count > s.Count {
		return nil
	}
	return s.Latest[max(0, len(s.Latest)-(s.Count-count)):]
}

// Strays fetches the stray output of one of the session's servers.
func (r *Record) Strays(ctx context.Context, key string) (strays Strays, err error) {
	body, err := r.ask(ctx, ServerPath(key)+StraysPath)
	if err == nil {
		err = rawjson.Value(body).Decode(&strays)
	}
	return strays, err
}
