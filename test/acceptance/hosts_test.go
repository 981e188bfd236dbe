//go:build unix

package acceptance

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"mcpq/test/rig"
)

func TestOneMembersBadToolLeavesTheListUsable(t *testing.T) {
	s := newSandbox(t)
	s.write("tools.json", `[{"name":"odd","description":null,"inputSchema":{},"annotations":{"readOnlyHint":"yes","title":"T"}},{"name":"odd"},`+
		`{"name":"fine","inputSchema":{"type":"object","properties":{"n":{"type":"array","minimum":1.10}}}}]`)
	h := s.groupHost(shellEntry("a", "exec peer raw tools=tools.json"))
	s.expect(h.listTools(), regexp.QuoteMeta(`[{"name":"a__odd","inputSchema":{"type":"object"},"annotations":{"title":"T"}},`+
		`{"name":"a__fine","inputSchema":{"type":"object","properties":{"n":{"type":"array","minimum":1.10}}}}]`))
}

func TestAViewCallsItsToolByTheBareName(t *testing.T) {
	s := newSandbox(t)
	s.write("tools.json", `[{"name":"cart","_meta":{"ui":{"resourceUri":"ui://cart"}}},{"name":"order","_meta":{"ui":{"visibility":["app"]}}},
		{"name":"count"},{"name":"refund"},{"name":"think","_meta":{"ui":{"visibility":["model"]}}}]`)
	s.writeEntries(shellEntry("shop", "exec peer raw tools=tools.json log=peer.log"), shellEntry("other", "exec peer raw"))
	h := s.stdioHost("group:all", "--config", "servers.json", "--deny-tool", "shop__refund")
	h.say(initialize, initialized)
	s.expect(h.await(`"id":0`), `"io.modelcontextprotocol/ui":\{\}`)
	for i, call := range [][2]string{{"order", "result"}, {"count", "result"}, {"refund", "error"}, {"think", "error"}, {"pid", "error"}} {
		h.say(toolCall(i+1, call[0], ""))
		s.expect(h.await(fmt.Sprintf(`"id":%d`, i+1)), `"`+call[1]+`"`)
	}
	s.expect(fmt.Sprint(strings.Count(s.log(), "tools/call")), "^2$")
}

func TestOnDemandTakesArgumentsAsAString(t *testing.T) {
	h := newSandbox(t).stdioHost("demo", "--on-demand")
	h.say(initialize, initialized, toolCall(1, "call_tool", `,"arguments":{"name":"echo","arguments":"{\"message\": \"hi\"}"}`))
	h.expect(h.await(`"id":1`), `"text":"hi"`)
}

// legacySession returns the headers of a new one.
func (p runningProxy) legacySession() []string {
	id := p.send(http.MethodPost, p.url, initialize).Header.Get("Mcp-Session-Id")
	headers := []string{"Mcp-Session-Id", id, "Mcp-Protocol-Version", "2025-11-25"}
	p.send(http.MethodPost, p.url, initialized, headers...)
	return headers
}

func TestABrokenStreamIsResumed(t *testing.T) {
	s := newSandbox(t)
	s.write("tools.json", `{"tools": {"slow": {"command": ["sh", "-c", "echo run >>peer.log; until [ -e go ]; do sleep 0.01; done; echo late >&2; echo done"]}}}`)
	p := s.proxy("script:tools.json")
	session := p.legacySession()
	first := p.send(http.MethodPost, p.url, toolCall(1, "slow", `,"_meta":{"progressToken":1}`), session...)
	id := strings.TrimSpace(strings.TrimPrefix(rig.Must(bufio.NewReader(first.Body).ReadString('\n'))(s), "id: "))
	first.Body.Close()

	resume := func(id string) response {
		return p.send(http.MethodGet, p.url, "", append(session, "Last-Event-ID", id)...)
	}
	following := resume(id)
	s.write("go", "")
	s.expect(following.text(), `(?s)^[^{]*id: 1-2\n.*"late".*id: 1-3\n.*"done`)
	s.expect(resume("1-2").text(), `(?s)^[^{]*id: 1-3\n.*"done`)
	s.expect(resume("7-1").Status, "410")
	s.expect(p.send(http.MethodGet, p.url, "", append(p.legacySession(), "Last-Event-ID", id)...).Status, "410")
	s.expect(s.log(), "^run\n$")
}

func TestWebHostsThatBendTheTransport(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy("demo", "--shared")
	counting := toolCall(1, "count", `,"arguments":{"to":2,"delay":0},"_meta":{"progressToken":1}`)
	s.expect(p.send(http.MethodPost, p.url, counting, append(p.legacySession(), "Accept", "application/json")...).text(), `^\{.*counted to 2`)
	s.expect(p.send(http.MethodPost, p.at("/"), toolCall(1, "echo", `,"arguments":{"message":"hi"}`)).text(), `"text":"hi"`)
	s.expect(s.send(http.MethodPost, s.proxy("demo").url, ping).text(), "needs --shared")
	for origin, want := range map[string]string{"http://localhost:6274": "204", "https://example.com": "403"} {
		s.expect(p.send(http.MethodOptions, p.url, "", "Origin", origin, "Access-Control-Request-Method", "POST").Status, want)
	}
}

func TestATraceKeepsItsState(t *testing.T) {
	s := newSandbox(t)
	p := s.proxy(s.server("http", "raw")...)
	for _, id := range []string{"a", "0"} {
		parent := "traceparent: 00-" + strings.Repeat(id, 32) + "-" + strings.Repeat(id, 16) + "-01"
		s.run("mcpq", "call", p.url, "count", "-H", parent, "-H", "tracestate: from="+id)
	}
	if s.expect(s.log(), `Tracestate:\[from=a\]`); strings.Contains(s.log(), "from=0") {
		t.Error("a trace with no id was passed on")
	}
}

// allowingBrowser makes a caller, and returns the variable for a browser that allows every login as that.
func (s sandbox) allowingBrowser() string {
	token := strings.TrimSpace(s.run("mcpq", "caller", "add", "ann", "--callers", "team.json"))
	s.write("browser.sh", `SSL_CERT_FILE=front.pem fetch POST "$1" 'Content-Type: application/x-www-form-urlencoded' token=`+token)
	return "BROWSER=sh browser.sh"
}

// TestTheBuiltInLoginBehindAFront has a gateway that ends TLS and takes off a path.
func TestTheBuiltInLoginBehindAFront(t *testing.T) {
	s := newSandbox(t)
	if runtime.GOOS == "darwin" {
		t.Skip("the browser cannot be told of the front's certificate there")
	}
	var inner atomic.Pointer[url.URL]
	front := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Path = strings.TrimPrefix(r.In.URL.Path, "/tools")
		r.Out.URL.Scheme, r.Out.URL.Host = "http", inner.Load().Host
	}})
	defer front.Close()
	if err := writeCertificate(s.path("front.pem"), front); err != nil {
		t.Fatal(err)
	}
	browser := s.allowingBrowser()
	inner.Store(rig.Must(url.Parse(s.proxy("demo", "--callers", "team.json", "--oauth-builtin", "--public-url", front.URL+"/tools/mcp").url))(s))
	for _, address := range []string{front.URL + "/tools/mcp", front.URL + "/tools/sse"} {
		s.run("env", browser, "mcpq", "login", address, "--cacert", "front.pem", "--login-timeout", "1m")
		s.expect(s.run("mcpq", "call", address, "echo", "message=in", "--cacert", "front.pem"), "^in\n$")
	}
}

func TestALoginWorksUnderAnotherNameForLoopback(t *testing.T) {
	s := newSandbox(t)
	browser := s.allowingBrowser()
	address := strings.Replace(s.proxy("demo", "--callers", "team.json", "--oauth-builtin").url, "127.0.0.1", "localhost", 1)
	s.run("env", browser, "mcpq", "login", address, "--login-timeout", "1m")
	s.expect(s.run("mcpq", "call", address, "echo", "message=in"), "^in\n$")
}
