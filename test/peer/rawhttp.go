package peer

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
)

// ServeHTTP speaks Streamable HTTP, with the quirks of servers and gateways in the field.
func (r *Raw) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.note("%s %s %v", request.Method, request.URL.Path, request.Header)
	switch {
	case r.Get("key") != "" && !r.hasKey(request):
		http.Error(w, fmt.Sprint("bad key: ", request.URL, " ", request.Header["Authorization"], request.Header["Cookie"],
			request.Header["X-Odd"], request.Header["X-Printed"]), http.StatusUnauthorized)
	case r.Has("html"):
		http.Error(w, "<html>\n<body>Bad gateway</body></html>", http.StatusBadGateway)
	case r.Has("page"):
		_, _ = io.WriteString(w, "<!DOCTYPE html><html>Welcome</html>")
	case r.Has("nothing"):
		http.NotFound(w, request)
	case r.Has("leak"):
		http.Error(w, "bad credentials: "+request.Header.Get("Authorization"), http.StatusForbidden)
	case r.Get("redirect") != "" && !strings.HasSuffix(request.URL.Path, "/"):
		http.Redirect(w, request, r.Get("redirect"), http.StatusTemporaryRedirect)
	case request.Method == http.MethodPost:
		r.post(w, request)
	case request.Header.Get("Last-Event-ID") == "7":
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, "id: 8\ndata: %s\n\n", r.outcome(""))
	default:
		http.Error(w, "no", http.StatusBadRequest)
	}
}

// hasKey reports whether a request's URL or headers have what is now in the file named by key=.
func (r *Raw) hasKey(request *http.Request) bool {
	key, err := os.ReadFile(r.Get("key"))
	return err == nil && strings.Contains(fmt.Sprint(request.URL, request.Header), strings.TrimSpace(string(key)))
}

func (r *Raw) post(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	m := r.parse(string(body))
	isCall := m.Method == "tools/call"
	switch {
	case r.refusesSession(w, request, m):
	case isCall && r.Has("busy") && r.count("busy") < 3:
		w.Header().Set("Retry-After", "0")
		status, _ := strconv.Atoi(cmp.Or(r.Get("with"), "429"))
		w.WriteHeader(status)
	case isCall && r.Has("swamped"):
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	case isCall && r.Get("status") != "":
		r.answerUnderStatus(w, m)
	case isCall && r.Has("missing"):
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, m.fail(-32002, ""))
	case isCall && r.Has("drop"):
		panic(http.ErrAbortHandler)
	case isCall && r.Has("mismatch") && r.count("mismatch") == 1:
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, m.fail(-32020, ""))
	case m.ID == nil || m.Method == "":
		r.answer(m, nil)
		w.WriteHeader(http.StatusNoContent)
	case r.Has("events") || r.Has("resume") && isCall:
		r.stream(w, m)
	default:
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		_, _ = io.WriteString(w, r.answer(m, nil))
	}
}

// answerUnderStatus does a call's work, and answers it with "status=N": by a
// result, or with "code=N" by an error.
func (r *Raw) answerUnderStatus(w http.ResponseWriter, m rawMessage) {
	answer := r.answer(m, nil)
	if code, err := strconv.Atoi(r.Get("code")); err == nil {
		answer = m.fail(code, "")
	}
	if r.Has("nan") {
		answer = m.result(`{"value":NaN}`)
	}
	if r.Has("events") {
		w.Header().Set("Content-Type", "text/event-stream")
		answer = "data: " + answer + "\n\n"
	}
	if r.Has("cut") {
		w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		answer = answer[:10]
	}
	status, _ := strconv.Atoi(r.Get("status"))
	w.Header().Set("Retry-After", "0")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, answer)
}

// refusesSession, with "forget=STATUS", loses the first session at its first call, or "at=METHOD", and with "times=N" so many.
func (r *Raw) refusesSession(w http.ResponseWriter, request *http.Request, m rawMessage) bool {
	if m.Method == "initialize" && !r.Has("modern") {
		w.Header().Set("Mcp-Session-Id", fmt.Sprint("session-", r.count("session")))
	}
	session := strings.TrimPrefix(request.Header.Get("Mcp-Session-Id"), "session-")
	if r.Get("forget") == "" || m.Method != cmp.Or(r.Get("at"), "tools/call") || session > cmp.Or(r.Get("times"), "1") {
		return false
	}
	w.WriteHeader(map[string]int{"404": http.StatusNotFound, "400": http.StatusBadRequest}[r.Get("forget")])
	_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"No valid session ID provided"}}`, cmp.Or(string(m.ID), "null"))
	return true
}

func (r *Raw) stream(w http.ResponseWriter, m rawMessage) {
	w.Header().Set("Content-Type", "text/event-stream")
	answer := r.answer(m, nil)
	if r.Has("resume") {
		r.outcome(answer)
		_, _ = io.WriteString(w, "id: 7\nretry: 1\ndata:\n\n")
		return
	}
	split := strings.Replace(answer, `,"jsonrpc"`, "\rdata:"+`,"jsonrpc"`, 1)
	_, _ = io.WriteString(w, "\uFEFF: hello\r\n\r\nid: 1\ndata: \n\nevent: ping\ndata: {\n\nevent: message\r\ndata: "+split+"\r\r")
}
