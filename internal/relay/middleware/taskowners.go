package middleware

import (
	"context"
	"slices"
	"sync"

	"mcpq/internal/relay"
	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// maxOwnedTasks is how many tasks are remembered. Past that, the oldest of whoever has the most becomes unknown.
const maxOwnedTasks = 100000

// TaskOwners keeps callers from each other's tasks, which the server cannot do:
// to it they are all one client. Without authentication there is only the one
// caller, and a task's random id is its protection.
func TaskOwners() relay.Middleware {
	owners := &taskOwners{owned: map[ownership]bool{}, byCaller: map[string][]string{}}
	return relay.OnRequests(func(ctx context.Context, x relay.Exchange, next relay.Upstream) (*jsonrpc.Message, error) {
		who := caller.Of(ctx)
		if !who.IsKnown() {
			return next.Exchange(ctx, x)
		}
		if err := owners.admit(who.Name, x.Request); err != nil {
			return nil, err
		}
		answer, err := next.Exchange(ctx, x)
		if err == nil && x.Request.Method == mcp.CallTool {
			owners.record(who.Name, mcp.CreatedTask(answer.Result))
		}
		return answer, err
	})
}

// taskOwners is safe for concurrent use.
type taskOwners struct {
	mu    sync.Mutex
	owned map[ownership]bool
	// byCaller holds the same tasks' ids, the oldest first.
	byCaller map[string][]string
}

type ownership struct{ caller, taskID string }

func (o *taskOwners) record(name string, task rawjson.Value) {
	if task == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if key := (ownership{name, task.Get("taskId").Text()}); !o.owned[key] {
		o.owned[key], o.byCaller[name] = true, append(o.byCaller[name], key.taskID)
	}
	if len(o.owned) > maxOwnedTasks {
		o.forgetOne(name)
	}
}

func (o *taskOwners) forgetOne(most string) {
	for name, ids := range o.byCaller {
		if len(ids) > len(o.byCaller[most]) {
			most = name
		}
	}
	delete(o.owned, ownership{most, o.byCaller[most][0]})
	if o.byCaller[most] = o.byCaller[most][1:]; len(o.byCaller[most]) == 0 {
		delete(o.byCaller, most)
	}
}

func (o *taskOwners) admit(name string, request *jsonrpc.Message) error {
	var ids []string
	switch params := request.Params; {
	case hasAmbiguousEnvelope(request), isAmbiguous(params, "taskId", "notifications"), isAmbiguous(params.Get("notifications"), "taskIds"):
		return ambiguousMessage()
	case mcp.IsAboutTask(request.Method):
		ids = []string{params.Get("taskId").Text()}
	case request.Method == mcp.Listen:
		ids = params.Get("notifications", "taskIds").Strings()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.IndexFunc(ids, func(id string) bool { return !o.owned[ownership{name, id}] }); i >= 0 {
		return mcp.UnknownTask(ids[i])
	}
	return nil
}
