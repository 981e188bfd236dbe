package peer

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// capabilities has an extension for each of the quirks "skills" and "events", which name files.
func (r *Raw) capabilities() string {
	declared := rawCapabilities
	if r.Has("quiet") {
		declared = strings.Replace(declared, `"listChanged":true`, "", 1)
	}
	if r.Has("stocked") {
		declared = strings.Replace(declared, `"resources":{`, `"prompts":{"listChanged":true},"resources":{"listChanged":true,`, 1)
	}
	for _, name := range []string{"skills", "events"} {
		if r.Get(name) != "" {
			declared = strings.Replace(declared, `"extensions":{`, `"extensions":{"io.modelcontextprotocol/`+name+`":{},`, 1)
		}
	}
	return declared
}

// scripted answers from the file "skills", which has results by URI for reads, and otherwise by method.
func (r *Raw) scripted(m rawMessage) string {
	var results map[string]json.RawMessage
	text, _ := os.ReadFile(r.Get("skills"))
	_ = json.Unmarshal(text, &results)
	key := m.Method
	if m.Method == "resources/read" {
		key = m.Params.URI
	}
	if results[key] == nil {
		return m.fail(-32602, "")
	}
	return m.result("%s", strings.ReplaceAll(string(results[key]), "\n", ""))
}

// eventsAfter has an event for each line of the file "events", and a line's number for a cursor.
// Like a feed whose cursor is a time, it repeats the event that the cursor is at. A line "-" has been forgotten.
func (r *Raw) eventsAfter(cursor string) (events []string, end int, hasGap bool) {
	text, _ := os.ReadFile(r.Get("events"))
	lines := strings.Split(string(text), "\n")
	end = len(lines) - 1
	start, err := strconv.Atoi(cursor)
	if err != nil {
		return nil, end, false
	}
	for n := max(start, 1); n <= end; n++ {
		if hasGap = hasGap || lines[n-1] == "-" && n > start; lines[n-1] != "-" {
			events = append(events, fmt.Sprintf(`"eventId":"e%d","name":"line.added","timestamp":"2026-01-01T00:00:00Z","data":{"text":%q,"n":1.10}`, n, lines[n-1]))
		}
	}
	return events, end, hasGap
}

func (r *Raw) serveEvents(m rawMessage, send func(string)) string {
	switch events, end, hasGap := r.eventsAfter(m.Params.Cursor); m.Method {
	case "events/list":
		return m.result(`{"events":[{"name":"line.added","description":"A new line","delivery":[%q],`+
			`"inputSchema":{"properties":{"shard":{"type":"integer","x-mcp-header":"Shard"}}}}]}`, r.Get("delivery"))
	case "events/poll":
		batch := ""
		if events != nil {
			batch = "{" + strings.Join(events, "},{") + "}"
		}
		return m.result(`{"events":[%s],"cursor":"%d","truncated":%t,"nextPollMs":0}`, batch, end, hasGap)
	default:
		go r.streamEvents(m, send)
		return ""
	}
}

// streamEvents confirms with the cursor of the newest event, before it replays the older ones.
func (r *Raw) streamEvents(m rawMessage, send func(string)) {
	notify := func(kind, members string) {
		send(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/events/%s","params":{%s,"_meta":{"io.modelcontextprotocol/subscriptionId":%s}}}`, kind, members, m.ID))
	}
	events, end, hasGap := r.eventsAfter(m.Params.Cursor)
	notify("active", fmt.Sprintf(`"cursor":"%d","truncated":%t,"heartbeatMs":60000`, end, hasGap))
	for range time.Tick(10 * time.Millisecond) {
		for _, event := range events {
			if strings.Contains(event, `"text":"revoke"`) {
				notify("terminated", `"error":{"code":-32024,"message":"Forbidden"}`)
				return
			}
			notify("event", event+`,"cursor":"`+strings.Split(event, `"`)[3][1:]+`"`)
		}
		last := end
		if events, end, _ = r.eventsAfter(strconv.Itoa(last)); end == last {
			events = nil
		}
	}
}
