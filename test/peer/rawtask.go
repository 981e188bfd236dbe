package peer

import (
	"fmt"
	"strings"
)

// The tool "job" is one task. It works for a poll, then asks for a name, and
// completes with the answer. With "job=forever" it only works, and with
// "job=fail" it fails.

const jobQuestion = `{"message":"Name?","requestedSchema":{"type":"object","required":["name"],"properties":{"name":{"type":"string"}}}`

func (r *Raw) taskFields(status string) string {
	times := `"createdAt":"2026-01-01T00:00:00Z","lastUpdatedAt":"2026-01-01T00:00:00Z"`
	if r.Has("modern") {
		return fmt.Sprintf(`"taskId":"t1","status":%q,%s,"ttlMs":60000,"pollIntervalMs":5`, status, times)
	}
	return fmt.Sprintf(`"taskId":"t1","status":%q,%s,"ttl":60000,"pollInterval":5`, status, times)
}

func (r *Raw) startTask(m rawMessage) string {
	switch {
	case r.Has("modern") && !strings.Contains(m.text, "io.modelcontextprotocol/tasks"):
		return m.fail(-32021, `,"data":{"requiredCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}`)
	case r.Has("modern"):
		return m.result(`{"resultType":"task",%s}`, r.taskFields("working"))
	case m.Params.Task == nil:
		return m.fail(-32601, "")
	default:
		return m.result(`{"task":{%s}}`, r.taskFields("working"))
	}
}

func (r *Raw) outcome(set string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if set != "" {
		r.owed = set
	}
	return r.owed
}

func (r *Raw) task(m rawMessage, send func(string)) string {
	switch m.Method {
	case "tasks/cancel":
		r.outcome("cancelled")
		return m.result(`{%s}`, r.taskFields("cancelled"))
	case "tasks/update":
		r.outcome(string(m.Params.InputResponses))
		return m.result(`{"resultType":"complete"}`)
	case "tasks/result":
		if r.Has("job=fail") {
			return m.fail(77, "")
		}
		if r.outcome("") == "" {
			r.outcome(r.ask(send, "elicitation/create", jobQuestion+`,"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"t1"}}}`))
		}
		return m.say(r.outcome(""))
	default:
		return m.result("{%s}", r.taskState())
	}
}

func (r *Raw) taskState() string {
	extra := func(text string) string {
		if r.Has("modern") {
			return "," + text
		}
		return ""
	}
	switch outcome := r.outcome(""); {
	case outcome == "cancelled":
		return r.taskFields("cancelled")
	case r.Has("job=fail"):
		return r.taskFields("failed") + extra(`"error":{"code":77,"message":"refused"}`)
	case outcome != "":
		return r.taskFields("completed") + extra(fmt.Sprintf(`"result":{"content":[{"type":"text","text":%q}]}`, outcome))
	case r.count("poll") == 1 || r.Has("job=forever"):
		return r.taskFields("working")
	default:
		return r.taskFields("input_required") + extra(`"inputRequests":{"who":{"method":"elicitation/create","params":`+jobQuestion+`}}}`)
	}
}
