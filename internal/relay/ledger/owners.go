package ledger

import (
	"cmp"
	"slices"

	"mcpq/internal/relay"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// This file stops callers from reaching each other's tasks. Without authentication there is only one caller, and
// a task is protected only by its random id.

// maxTasks is how many tasks are remembered. Beyond that, the caller with the most tasks loses access to its oldest one.
const maxTasks = 100000

// owners records which caller created each task. Records stay after a task ends, since its result may be fetched again. Ledger.mu guards it.
type owners struct {
	owned map[ownership]bool
	// byCaller holds the same tasks' ids, the oldest first, and count says how many callers have each id.
	byCaller map[string][]string
	count    map[string]int
}

type ownership struct{ caller, taskID string }

func (o *owners) record(name, id string) {
	if o.owned == nil {
		o.owned, o.byCaller, o.count = map[ownership]bool{}, map[string][]string{}, map[string]int{}
	}
	if key := (ownership{name, id}); !o.owned[key] {
		o.owned[key], o.byCaller[name] = true, append(o.byCaller[name], id)
		o.count[id]++
	}
	if len(o.owned) > maxTasks {
		o.forgetOne(name)
	}
}

func (o *owners) forgetOne(most string) {
	for name, ids := range o.byCaller {
		if len(ids) > len(o.byCaller[most]) {
			most = name
		}
	}
	id := o.byCaller[most][0]
	delete(o.owned, ownership{most, id})
	if o.count[id]--; o.count[id] == 0 {
		delete(o.count, id)
	}
	if o.byCaller[most] = o.byCaller[most][1:]; len(o.byCaller[most]) == 0 {
		delete(o.byCaller, most)
	}
}

// admit refuses a message about a task that its caller does not own. Messages with an ambiguous method are left for the gate to refuse.
func (l *Ledger) admit(x relay.Exchange) (err error) {
	var ids []string
	switch params := x.Request.Params; {
	case !x.Origin.Who().IsKnown() || !l.KeepsCallersApart:
		return nil
	case mcp.IsAboutTask(x.Request.Method):
		ids, err = []string{params.Get("taskId").Text()}, relay.CheckMembers(params, "taskId")
	case x.Request.Method == mcp.Listen:
		ids = params.Get("notifications", "taskIds").Strings()
		err = cmp.Or(relay.CheckMembers(params, "notifications"), relay.CheckMembers(params.Get("notifications"), "taskIds"))
	default:
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(ids, func(id string) bool { return !l.owners.owned[ownership{x.Origin.Caller.Name, id}] }); i >= 0 && err == nil {
		return mcp.UnknownTask(ids[i])
	}
	return err
}

func (l *Ledger) ownTasks(name string, tasks rawjson.Value) rawjson.Value {
	l.mu.Lock()
	defer l.mu.Unlock()
	return tasks.Filtered(func(task rawjson.Value) bool { return l.owners.owned[ownership{name, task.Get("taskId").Text()}] })
}
