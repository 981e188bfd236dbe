package middleware

import (
	"context"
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
	const maxRemembered = 100_000
	var mu sync.Mutex
	logged := map[[3]string]bool{}
	note := func(f check.Finding) {
		key := [...]string{f.Item, f.Path, f.Rule}
		mu.Lock()
		isNew := !logged[key]
		if len(logged) == maxRemembered {
			clear(logged)
		}
		logged[key] = true
		if mu.Unlock(); isNew {
			log.Info("repaired a schema", "item", f.Item, "path", f.Path, "rule", f.Rule)
		}
	}
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		answer, err := next.Exchange(ctx, x)
		if err != nil || answer.Result == nil || x.Request.Method != mcp.ListTools {
			return answer, err
		}
		var tools []rawjson.Value
		repairs := 0
		for tool := range answer.Result.Get("tools").Elements() {
			tool, mended := mend(tool, mcp.IsModern(x.Request))
			for _, f := range mended {
				note(f)
			}
			tools, repairs = append(tools, tool), repairs+len(mended)
		}
		if repairs > 0 {
			answer = answer.WithResult(answer.Result.With("tools", rawjson.ArrayOf(tools...)))
		}
		return answer, err
	})
}
