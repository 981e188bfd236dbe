package proxy

import (
	"slices"
	"sync"

	"mcpq/internal/jsonrpc"
	"mcpq/internal/mcp"
)

// maxOwnedTasks is how many tasks are remembered. Older ones become unknown.
const maxOwnedTasks = 100000

// taskOwners keeps callers from each other's tasks, which the server cannot do:
// to it they are all one client. Without authentication there is only the one
// caller, named "", and a task's random id is its protection.
type taskOwners struct {
	mu     sync.Mutex
	owned  map[ownership]bool
	oldest []ownership
}

type ownership struct{ caller, taskID string }

func (o *taskOwners) record(caller string, request, answer *jsonrpc.Message) {
	if caller == "" || request.Method != mcp.CallTool {
		return
	}
	task := mcp.CreatedTask(answer.Result)
	if task == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.owned == nil {
		o.owned = map[ownership]bool{}
	}
	if len(o.oldest) == maxOwnedTasks {
		delete(o.owned, o.oldest[0])
		o.oldest = o.oldest[1:]
	}
	key := ownership{caller, task.Get("taskId").Text()}
	o.owned[key], o.oldest = true, append(o.oldest, key)
}

func (o *taskOwners) admit(caller string, request *jsonrpc.Message) error {
	if caller == "" {
		return nil
	}
	var ids []string
	switch params := request.Params; {
	case hasAmbiguousEnvelope(request), isAmbiguous(params, "taskId"),
		isAmbiguous(params, "notifications"), isAmbiguous(params.Get("notifications"), "taskIds"):
		return ambiguousMessage()
	case mcp.IsAboutTask(request.Method):
		ids = []string{params.Get("taskId").Text()}
	case request.Method == mcp.Listen:
		ids = params.Get("notifications", "taskIds").Strings()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.IndexFunc(ids, func(id string) bool { return !o.owned[ownership{caller, id}] }); i >= 0 {
		return mcp.UnknownTask(ids[i])
	}
	return nil
}
