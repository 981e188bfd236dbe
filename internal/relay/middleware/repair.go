package middleware

import (
	"context"
	"crypto/sha256"
	"log/slog"
	"sync"

	"mcpq/internal/check"
	"mcpq/internal/relay"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// Repair rewrites the listed schemas where a known host would reject them, and logs each change once.
func Repair(log *slog.Logger) relay.Middleware { return repair(log, check.Repair) }

// RepairErrors is like Repair, but fixes only what would make a host reject the whole list. That way, one bad
// member of a group cannot make the host lose the other members' tools.
func RepairErrors(log *slog.Logger) relay.Middleware { return repair(log, check.RepairErrors) }

func repair(log *slog.Logger, mend func(tool rawjson.Value, isModern bool) (rawjson.Value, []check.Finding)) relay.Middleware {
	type definition struct {
		digest   [sha256.Size]byte
		isModern bool
	}
	var logged boundedSet[[3]string]
	var sound boundedSet[definition] // A read-only or pin check lists its tool before every call.
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		answer, err := next.Exchange(ctx, x)
		if err != nil || answer.Result == nil || x.Request.Method != mcp.ListTools {
			return answer, err
		}
		var tools []rawjson.Value
		repairs, isModern := 0, mcp.IsModern(x.Request)
		for tool := range answer.Result.Get("tools").Elements() {
			var mended []check.Finding
			if key := (definition{sha256.Sum256(tool), isModern}); !sound.has(key) {
				if tool, mended = mend(tool, isModern); len(mended) == 0 {
					sound.add(key)
				}
			}
			for _, f := range mended {
				if logged.add([...]string{f.Item, f.Path, f.Rule}) {
					log.Info("repaired a schema", "item", f.Item, "path", f.Path, "rule", f.Rule)
				}
			}
			tools, repairs = append(tools, tool), repairs+len(mended)
		}
		if repairs > 0 {
			answer = answer.WithResult(answer.Result.With("tools", rawjson.ArrayOf(tools...)))
		}
		return answer, err
	})
}

// A boundedSet is a set that starts again empty when it is full. It is safe for concurrent use.
type boundedSet[K comparable] struct {
	mu   sync.Mutex
	keys map[K]bool
}

func (s *boundedSet[K]) has(key K) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keys[key]
}

// add adds a key, and reports whether it is new.
func (s *boundedSet[K]) add(key K) bool {
	const capacity = 100_000
	s.mu.Lock()
	defer s.mu.Unlock()
	isNew := !s.keys[key]
	if s.keys == nil || len(s.keys) == capacity {
		s.keys = map[K]bool{}
	}
	s.keys[key] = true
	return isNew
}
