package group

// Members choose their task and question ids independently, so the ids may collide. This file prefixes each id with a
// tag that identifies its member. A task's tag is the member's label, so a later mcpq process can route the id too.

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"mcpq/internal/relay"
	"mcpq/internal/relay/access"
	"mcpq/internal/relay/caller"
	"mcpq/internal/relay/catalog"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// serialMark separates a label from a serial in a task's tag. It never occurs in a label.
const serialMark = "~"

func tagged(tag, id string) rawjson.Value { return rawjson.Quote(tag + ":" + id) }

func untagged(id rawjson.Value) (tag, own string) {
	tag, own, _ = strings.Cut(id.Text(), ":")
	return tag, own
}

// withGroupsIDs tags the ids in a member's request or notification. A request id is tagged in its JSON form, so that its type can be restored.
func (m *member) withGroupsIDs(message *jsonrpc.Message) *jsonrpc.Message {
	params := m.withGroupsTaskIDs(message.Params)
	if id := params.Get("requestId"); id != nil && message.Method == mcp.Cancelled {
		params = params.With("requestId", tagged(m.serial, string(id)))
	}
	if len(params) != len(message.Params) {
		message = message.WithParams(params)
	}
	if message.IsRequest() {
		message = message.WithID(tagged(m.serial, string(message.ID)))
	}
	return message
}

// withGroupsTaskIDs tags the task ids in params or a result. It leaves alone a taskId that is part of a tool's own data.
func (m *member) withGroupsTaskIDs(v rawjson.Value) rawjson.Value {
	if !bytes.Contains(v, []byte(`"taskId"`)) {
		return v
	}
	paths := [][]string{{mcp.Meta, mcp.MetaRelatedTask, "taskId"}}
	if v.Get("content") == nil {
		paths = append(paths, []string{"taskId"}, []string{"task", "taskId"})
	}
	for _, path := range paths {
		if id := v.Get(path...); id.Kind() == rawjson.String {
			v = v.WithPath(tagged(m.taskTag, id.Text()), path...)
		}
	}
	return v
}

// answer passes a client's response to the member that asked.
func (c *connection) answer(ctx context.Context, response *jsonrpc.Message) error {
	serial, own := untagged(response.ID)
	asker, _ := c.bySerial.Load(serial)
	id, err := rawjson.Parse([]byte(own))
	m, _ := asker.(*member)
	if err != nil || m == nil || m.current() == nil {
		return errors.New("no member is waiting for this answer")
	}
	running, err := m.connect(ctx, false) // The member may have asked just before its startup finished.
	if err != nil {
		return err
	}
	if _, task := untagged(response.Result.Get(mcp.Meta, mcp.MetaRelatedTask, "taskId")); task != "" {
		response = response.WithResult(response.Result.WithPath(rawjson.Quote(task), mcp.Meta, mcp.MetaRelatedTask, "taskId"))
	}
	_, err = running.Exchange(ctx, relay.Exchange{Request: response.WithID(id), Origin: caller.Operator()})
	m.roots.noteAnswer(id)
	return err
}

func (c *connection) forwardByTask(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	id := x.Request.Params.Get("taskId")
	tag, own := untagged(id)
	if m := c.taskOwner(x, tag, own); m != nil && own != "" && len(admitted(ctx, x, m)) > 0 {
		access.NotesOf(ctx).Member(m.Name)
		return c.forward(ctx, x, m, x.Request.Params.WithText("taskId", own))
	}
	if err := mcp.RequireTasks(x.Request.Params); err != nil && mcp.IsModern(x.Request) {
		return refuse(x, err)
	}
	return refuse(x, mcp.UnknownTask(id.Text()))
}

// taskOwner returns the member that has a task, which may be one that an edit has since replaced.
func (c *connection) taskOwner(x relay.Exchange, tag, own string) *member {
	for _, m := range c.retired() {
		if m.taskTag == tag && m.work.Continues(x.Request, own) {
			return m
		}
	}
	label, _, _ := strings.Cut(tag, serialMark)
	return c.labelled(label)
}

// listTasks lists the tasks of the running members. A member that is not running has not been given any.
func (c *connection) listTasks(ctx context.Context, x relay.Exchange) (*jsonrpc.Message, error) {
	x.MarkSent()
	var tasks []rawjson.Value
	for _, m := range c.membersFor(x) {
		running, isRunning := m.running()
		if !isRunning || !running.conn.Server().Capabilities.Get("tasks", "list").Present() {
			continue
		}
		asking, cancel := context.WithTimeout(ctx, defaultListWait)
		its := relay.Exchange{Request: x.Request, Related: m.relayTo(x.Related), Origin: x.Origin.Within(caller.Scope{})}
		for task, err := range catalog.Items(asking, running, its, mcp.List{Name: "tasks", Method: mcp.ListTasks, Member: "tasks", Key: "taskId"}) {
			if err != nil {
				m.warn(m.wrapError(err).Error())
			} else {
				tasks = append(tasks, m.withGroupsTaskIDs(task))
			}
		}
		cancel()
	}
	return c.respond(x, rawjson.NewObject().With("tasks", rawjson.ArrayOf(tasks...)))
}
