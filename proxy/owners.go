package proxy

import (
	"slices"
	"sync"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
)

// maxOwnedTasks is how many tasks are remembered. Past that, the oldest of whoever has the most becomes unknown.
const maxOwnedTasks = 100000

// taskOwners keeps callers from each other's tasks, which the server cannot do:
// to it they are all one client. Without authentication there is only the one
// caller, named "", and a task's random id is its protection.
type taskOwners struct {
	mu    sync.Mutex
	owned map[ownership]bool
	// byCaller holds the same tasks' ids, the oldest first.
	byCaller map[string][]string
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
		o.owned, o.byCaller = map[ownership]bool{}, map[string][]string{}
	}
	if key := (ownership{caller, task.Get("taskId").Text()}); !o.owned[key] {
		o.owned[key], o.byCaller[caller] = true, append(o.byCaller[caller], key.taskID)
	}
	if len(o.owned) > maxOwnedTasks {
		o.forgetOne(caller)
	}
}

func (o *taskOwners) forgetOne(most string) {
	for caller, ids := range o.byCaller {
		if len(ids) > len(o.byCaller[most]) {
			most = caller
		}
	}
	delete(o.owned, ownership{most, o.byCaller[most][0]})
	if o.byCaller[most] = o.byCaller[most][1:]; len(o.byCaller[most]) == 0 {
		delete(o.byCaller, most)
	}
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
