package peer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
)

// Raw is a server that writes its messages by hand, so that it can get them
// wrong. It is legacy unless it is "modern". Its tools do what their names say.
type Raw struct {
	Quirks

	mu      sync.Mutex
	counts  map[string]int
	waiting map[string]chan json.RawMessage
	// listening has the ids of the subscriptions of a stocked server.
	listening []json.RawMessage
	owed      string // the answer that a resumed stream gets, or the outcome of the task
}

// NewRaw returns a server with the given quirks.
func NewRaw(q Quirks) *Raw {
	return &Raw{Quirks: q, counts: map[string]int{}, waiting: map[string]chan json.RawMessage{}}
}

type rawMessage struct {
	text   string
	ID     json.RawMessage
	Method string
	Params struct {
		Name, URI, Cursor string
		Arguments, Task   json.RawMessage
		InputResponses    json.RawMessage
	}
	Result, Error json.RawMessage
}

// count returns how often it has been called with a name, this time included.
func (r *Raw) count(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[name]++
	return r.counts[name]
}

func (r *Raw) parse(text string) rawMessage {
	r.note("%.2000s", text)
	m := rawMessage{text: text}
	_ = json.Unmarshal([]byte(text), &m)
	if r.Has("retypes") {
		m.ID = retyped(m.ID)
	}
	return m
}

// The id goes last, as the TypeScript SDK has it.
func (m rawMessage) result(format string, args ...any) string {
	return fmt.Sprintf(`{"result":`+format+`,"jsonrpc":"2.0","id":%s}`, append(args, m.ID)...)
}

func (m rawMessage) say(text string) string {
	quoted, _ := json.Marshal(text)
	return m.result(`{"content":[{"type":"text","text":%s}]}`, quoted)
}

func (m rawMessage) fail(code int, rest string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"refused"%s}}`, m.ID, code, rest)
}

const rawCapabilities = `"capabilities":{"tools":{"listChanged":true},"resources":{"subscribe":true},"logging":{},` +
	`"tasks":{"requests":{"tools":{"call":{}}}},"extensions":{"io.modelcontextprotocol/tasks":{}}}`

// answer returns the reply to a message, or nothing. Send takes what comes before it.
func (r *Raw) answer(m rawMessage, send func(string)) string {
	switch modern := r.Has("modern"); {
	case r.Has("stocked") && m.Method == "subscriptions/listen":
		return r.acknowledge(m, send)
	case r.Has("stocked") && r.stock(m) != "":
		return r.stock(m)
	case m.Method == "":
		r.deliver(m)
		return ""
	case m.Method == "notifications/initialized" && r.Has("rooted"):
		send(`{"jsonrpc":"2.0","id":7,"method":"roots/list"}`)
		return ""
	case m.ID == nil:
		return ""
	case m.Method == "server/discover":
		return r.discover(m)
	case m.Method == "initialize" && !modern:
		return m.result(`{"protocolVersion":%q,%s,"serverInfo":{"name":"raw","version":"1"},"z":1.10}`, cmp.Or(r.Get("version"), "2025-11-25"), r.capabilities())
	case m.Method == "tools/list":
		return r.listTools(m)
	case m.Method == "tools/call" && m.Params.Name == "probe":
		var arguments struct{ Action, Target string }
		_ = json.Unmarshal(m.Params.Arguments, &arguments)
		return m.say(probe(arguments.Action, arguments.Target))
	case m.Method == "tools/call":
		return r.callTool(m, send)
	case strings.HasPrefix(m.Method, "tasks/"):
		return r.task(m, send)
	case strings.HasPrefix(m.Method, "events/"):
		return r.serveEvents(m, send)
	case r.Get("skills") != "" && (strings.HasPrefix(m.Method, "skills/") || m.Method == "resources/read"):
		return r.scripted(m)
	default:
		return r.answerOther(m, send)
	}
}

func (r *Raw) answerOther(m rawMessage, send func(string)) string {
	switch {
	case r.Has("sound") && m.Method == "resources/list":
		return m.result(`{"resources":[]}`)
	case r.Has("sound") && m.Method != "ping":
		return m.fail(-32601, "")
	case m.Method == "resources/read" && m.Params.URI == r.Get("holds"):
		return m.result(`{"contents":[{"uri":%q,"text":"from %s"}]}`, m.Params.URI, r.Get("name"))
	case m.Method == "resources/read":
		return m.fail(-32002, "")
	case m.Method == "novel/stream":
		return m.streamNovelty(send)
	case m.Method == "initialize", m.Method == "absent":
		return m.fail(-32601, "")
	default:
		return m.result(`{"request":%s}`, m.text)
	}
}

func (m rawMessage) streamNovelty(send func(string)) string {
	send(onSubscription(m.ID, "notifications/novel", ""))
	return m.result(`{"_meta":{"io.modelcontextprotocol/subscriptionId":%s}}`, m.ID)
}

func (r *Raw) discover(m rawMessage) string {
	switch {
	case r.Has("discover=ignore"):
		return ""
	case r.Has("discover=exit"):
		os.Exit(1)
	case r.Has("discover=future"):
		return m.fail(-32022, `,"data":{"supported":["2099-01-01"]}`)
	case r.Has("discover=flaky") && r.count("discover") == 1:
		return m.fail(-32022, `,"data":{"supported":["2026-07-28"]}`)
	case r.Has("modern"):
		return m.result(`{"resultType":"complete","supportedVersions":["2026-07-28"],%s}`, r.capabilities())
	}
	return m.fail(-7, "")
}

func (r *Raw) listTools(m rawMessage) string {
	if path := os.ExpandEnv(r.Get("tools")); path != "" {
		tools, _ := os.ReadFile(path)
		if ttl := r.Get("ttl"); ttl != "" {
			tools = append(tools, `,"ttlMs":`+ttl...)
		}
		return m.result(`{"tools":%s}`, strings.ReplaceAll(string(tools), "\n", ""))
	}
	if r.Has("stuck") {
		return m.result(`{"tools":[{"name":%q}],"nextCursor":"last"}`, cmp.Or(m.Params.Cursor, "first"))
	}
	if r.Has("endless") {
		return m.result(`{"tools":[],"nextCursor":"again"}`)
	}
	tools := []string{`{"name":"job","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}`}
	for name := range strings.FieldsSeq("mirror reply big deep broken crash hang ask again pid count batched") {
		tools = append(tools, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name))
	}
	return m.result(`{"tools":[%s]}`, strings.Join(tools, ","))
}

func (r *Raw) callTool(m rawMessage, send func(string)) string {
	var arguments struct {
		Size int
		With json.RawMessage
	}
	_ = json.Unmarshal(m.Params.Arguments, &arguments)
	switch m.Params.Name {
	case "reply":
		return m.result("%s", arguments.With)
	case "big":
		return m.say(strings.Repeat("x", arguments.Size))
	case "deep":
		return m.result("%s", strings.Repeat("[", 100000)+strings.Repeat("]", 100000))
	case "broken":
		return m.result(`{"value":NaN}`)
	case "crash":
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(arguments.Size)
	case "hang":
		return ""
	case "ask":
		form := `{"message":` + string(arguments.With) + `,"requestedSchema":{"type":"object","properties":{"name":{"type":"string"}}}}`
		return r.question(m, "elicitation/create", form, send)
	case "rooted":
		return r.question(m, "roots/list", "{}", send)
	case "again":
		return m.result(`{"resultType":"input_required","inputRequests":{"q":{"method":"roots/list"}}}`)
	case "env":
		return m.say(strings.Join(slices.Concat(os.Args[1:], os.Environ()), "\n"))
	case "blurt": // It fails as a careless server does.
		all, _ := json.Marshal(slices.Concat(os.Args[1:], os.Environ()))
		return m.fail(1, `,"data":`+string(all))
	case "pid":
		return m.say(fmt.Sprint(os.Getpid()))
	case "count":
		return m.say(fmt.Sprint(r.count("count")))
	case "batched":
		return `[{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"first"}},` + m.say("second") + `]`
	case "job":
		return r.startTask(m)
	case "announce":
		send(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
		r.announceToListeners(send)
	}
	return m.result(`{"content":[],"structuredContent":%s}`, cmp.Or(string(m.Params.Arguments), "{}"))
}

// ask makes a server request, and returns the client's result or error.
func (r *Raw) ask(send func(string), method, params string) string {
	id, answer := fmt.Sprintf(`"ask-%d"`, r.count("ask")), make(chan json.RawMessage, 1)
	r.mu.Lock()
	r.waiting[id] = answer
	r.mu.Unlock()
	send(`{"jsonrpc":"2.0","id":` + id + `,"method":"` + method + `","params":` + params + `}`)
	return string(<-answer)
}

func (r *Raw) deliver(response rawMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if answer := r.waiting[string(response.ID)]; answer != nil {
		answer <- append(response.Result, response.Error...)
	}
}
