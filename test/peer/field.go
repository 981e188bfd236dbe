package peer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
)

// Field is a legacy server over HTTP that departs from the specification in the ways that real ones do.
// A request to /restart makes it forget its sessions. Its tools are those of Raw.
type Field struct {
	*Raw
	events chan string

	mu       sync.Mutex
	sessions map[string]bool
}

// NewField returns a server with the given quirks.
func NewField(q Quirks) *Field {
	return &Field{Raw: NewRaw(q), events: make(chan string, 64), sessions: map[string]bool{}}
}

func (f *Field) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.note("%s %s %v", r.Method, r.URL.Path, r.Header)
	switch isOld := f.Has("prefixed") || f.Has("oldsse"); {
	case r.URL.Path == "/restart":
		f.mu.Lock()
		defer f.mu.Unlock()
		clear(f.sessions)
	case r.URL.Path == "/messages" && f.Has("oldsse"):
		f.postToStream(w, r)
	case r.URL.Path == "/sign-in":
		_, _ = io.WriteString(w, "<html>Who are you?</html>")
	case r.URL.Path == "/mcp/": // It knows only its scheme behind the front.
		http.Redirect(w, r, "http://"+r.Host+"/mcp", http.StatusTemporaryRedirect)
	case r.URL.Path == "/guarded":
		http.Redirect(w, r, "/sign-in", http.StatusTemporaryRedirect)
	case r.Method == http.MethodGet && f.Has("one-stream"):
		f.streamOnce(w)
	case r.URL.Path != "/mcp":
		http.NotFound(w, r)
	case r.Method == http.MethodGet && (f.Has("later") || isOld):
		f.streamEvents(w, r)
	case r.Method != http.MethodPost, isOld:
		w.WriteHeader(http.StatusMethodNotAllowed)
	default:
		body, _ := io.ReadAll(r.Body)
		if m := f.parse(string(body)); !f.isFussyAbout(w, m, string(body)) && !f.refuses(w, r, m) {
			f.respond(w, m)
		}
	}
}

// streamOnce ends its stream at once, and then believes it to be open still.
func (f *Field) streamOnce(w http.ResponseWriter) {
	if w.Header().Set("Content-Type", "text/event-stream"); f.count("stream") > 1 {
		http.Error(w, "this session has a stream already", http.StatusBadRequest)
	}
}

func (f *Field) isFussyAbout(w http.ResponseWriter, m rawMessage, body string) bool {
	switch {
	case f.Has("old-java") && m.Method == "initialize" && strings.Contains(body, `"form"`):
		reply(w, "%s", m.fail(-32603, ""))
	case m.ID == nil && (f.Has("no-notices") || f.Has("wants-params") && !strings.Contains(body, `"params"`)):
		w.WriteHeader(http.StatusBadRequest)
	default:
		return false
	}
	return true
}

func (f *Field) streamEvents(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	if f.Has("prefixed") {
		_, _ = io.WriteString(w, "event: endpoint\ndata: /messages?key=hunter2\n\n")
	}
	f.mu.Lock()
	events := f.events
	f.mu.Unlock()
	if f.Has("oldsse") {
		events = make(chan string, 64)
		f.mu.Lock()
		f.events, f.sessions["stream"] = events, true
		f.mu.Unlock()
		_, _ = io.WriteString(w, "event: endpoint\ndata: /messages\n\n")
	}
	for http.NewResponseController(w).Flush() == nil {
		select {
		case event := <-events:
			if f.Has("drops") && strings.Contains(event, `"content"`) {
				return
			}
			_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
		case <-r.Context().Done():
			return
		}
	}
}

// postToStream serves the transport of 2024-11-05, for the latest stream.
func (f *Field) postToStream(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m := f.parse(string(body))
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case !f.sessions["stream"] && f.Has("lost=401"):
		f.refuseSession(w, m)
	case !f.sessions["stream"]:
		f.events <- fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32002,"message":"not initialized"}}`, m.ID)
	case m.ID != nil:
		f.events <- f.answer(m, nil)
	}
}

func (f *Field) refuses(w http.ResponseWriter, r *http.Request, m rawMessage) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch only := f.Get("only"); {
	case m.Method == "server/discover" && f.Has("gateway"), m.Method != "initialize" && f.Has("locked"):
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
	case m.Method == "server/discover":
		http.Error(w, "what?", http.StatusBadRequest)
	case m.Method == "initialize" && only != "" && !strings.Contains(m.text, only):
		f.refuseRevision(w, m, only)
	case m.Method == "initialize":
		session := fmt.Sprint("session-", f.count("session"))
		w.Header().Set("Mcp-Session-Id", session)
		f.sessions[session] = true
		return false
	case f.sessions[r.Header.Get("Mcp-Session-Id")], m.Method == "ping" && f.Has("pings"):
		return false
	default:
		f.refuseSession(w, m)
	}
	return true
}

func (f *Field) refuseRevision(w http.ResponseWriter, m rawMessage, only string) {
	switch f.Get("says") {
	case "plain":
		http.Error(w, "Try "+only, http.StatusBadRequest)
	case "nothing":
		reply(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"Bad protocol version"}}`, m.ID)
	default:
		reply(w, "%s", m.fail(-32602, `,"data":{"supported":["`+only+`"]}`))
	}
}

func (f *Field) refuseSession(w http.ResponseWriter, m rawMessage) {
	switch status, _ := strconv.Atoi(f.Get("lost")); {
	case f.Has("lost=mute"):
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, "data: {\"error\":\"gone\"}\n\n")
	case status == http.StatusOK:
		reply(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32002,"message":"not initialized"}}`, cmp.Or(string(m.ID), "null"))
	default:
		http.Error(w, "no such session", cmp.Or(status, http.StatusNotFound))
	}
}

func (f *Field) respond(w http.ResponseWriter, m rawMessage) {
	answer := f.answer(m, nil)
	switch {
	case answer == "":
		w.WriteHeader(http.StatusAccepted)
	case m.Method == "tools/call" && f.Has("grumbles"):
		reply(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32002,"message":"the database session is not initialized"}}`, m.ID)
	case m.Method != "initialize" && (f.Has("later") || f.Has("never")):
		f.events <- answer
		w.WriteHeader(http.StatusAccepted)
	case f.Get("coding") != "":
		w.Header().Set("Content-Encoding", f.Get("coding"))
		reply(w, "%s", cmp.Or(f.Get("body"), answer))
	default:
		reply(w, "%s", answer)
	}
}

// retyped returns a number as a string, and a string of digits as a number.
func retyped(id json.RawMessage) json.RawMessage {
	if _, err := strconv.Atoi(strings.Trim(string(id), `"`)); err != nil {
		return id
	}
	if id[0] == '"' {
		return id[1 : len(id)-1]
	}
	return json.RawMessage(`"` + string(id) + `"`)
}
