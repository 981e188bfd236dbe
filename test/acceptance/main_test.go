// Package acceptance tests mcpq through its command line. The test binary
// stands in for mcpq and for its peers, so -race covers them all.
package acceptance

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"mcpq/commands"
	"mcpq/test/peer"
	"mcpq/test/rig"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
	testscript.Main(m, map[string]func(){
		"mcpq":    func() { os.Exit(commands.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
		"peer":    func() { exitOn(peer.Main(os.Args[1:])) },
		"fetch":   func() { exitOn(fetch(os.Args[1:])) },
		"utility": func() { exitOn(utility(os.Args[1], os.Args[2:])) },
	})
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// fetch [METHOD] URL ['Name: value'...] [BODY] is a browser, and a small curl.
// It prints the status, the headers and the body.
func fetch(args []string) error {
	method, body, header := http.MethodGet, "", http.Header{"Content-Type": {"application/json"}}
	if !strings.Contains(args[0], "://") {
		method, args = args[0], args[1:]
	}
	for _, arg := range args[1:] {
		if name, value, ok := strings.Cut(arg, ": "); ok && arg[0] >= 'A' && arg[0] <= 'Z' {
			header.Set(name, value)
		} else {
			body = arg
		}
	}
	request, err := http.NewRequest(method, args[0], strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header, request.Host = header, header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	fmt.Println("status", response.StatusCode)
	_ = response.Header.Write(os.Stdout)
	_, err = io.Copy(os.Stdout, response.Body)
	return err
}

func startServer(q peer.Quirks) (server *httptest.Server, stop func(), err error) {
	handler := peer.Handler(q)
	if q.Has("oauth") {
		handler = peer.NewProvider(q)
	}
	server = httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if port := q.Get("port"); port != "" {
		_ = server.Listener.Close()
		// A process that another test is starting holds the last listener until it execs.
		if !rig.Eventually(func() bool {
			server.Listener, err = net.Listen("tcp", "127.0.0.1:"+port)
			return err == nil
		}) {
			return nil, nil, err
		}
	}
	if q.Has("tls") {
		server.StartTLS()
	} else {
		server.Start()
	}
	return server, func() { _ = server.Config.Close() }, nil
}

// serve VAR QUIRK... starts an HTTP peer that logs to VAR.log, and sets $VAR to its URL.
// Serving a VAR again stops its earlier server.
func serve(ts *testscript.TestScript, _ bool, args []string) {
	running := ts.Value(serversKey{}).(map[string]func())
	if stop := running[args[0]]; stop != nil {
		stop()
	}
	server, stop, err := startServer(append(args[1:], "log="+ts.MkAbs(args[0]+".log")))
	ts.Check(err)
	running[args[0]] = stop
	ts.Defer(stop)
	ts.Setenv(args[0], server.URL+"/mcp")
	ts.Setenv(args[0]+"_BASE", server.URL)
	if server.TLS != nil {
		ts.Check(writeCertificate(ts.MkAbs(args[0]+".pem"), server))
	}
}

// writeCertificate writes a test server's certificate and its key to one file.
func writeCertificate(path string, server *httptest.Server) error {
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		return err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return os.WriteFile(path, append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600)
}

type serversKey struct{}

func runScripts(t *testing.T, dir string, setup func(*testscript.Env) error) {
	t.Helper()
	cmds := rig.ScriptCommands()
	cmds["serve"] = serve
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", dir), Cmds: cmds,
		Setup: func(env *testscript.Env) error {
			env.Vars = slices.Concat(env.Vars, rig.HomeIn(env.WorkDir), []string{"ROOT=" + rig.Root(), "GORACE=" + os.Getenv("GORACE"), "BROWSER=false"})
			env.Values[serversKey{}] = map[string]func(){}
			return setup(env)
		},
	})
}

// TestEveryServer runs the same scripts against the official SDK's server, named
// "s", over every transport and in both eras, and through each kind of relay.
func TestEveryServer(t *testing.T) {
	t.Parallel()
	for _, cell := range []string{
		"stdio legacy", "stdio modern", "http legacy", "http modern", "sse legacy",
		"stdio legacy as-modern", "stdio modern as-legacy", "http legacy as-modern", "http modern as-legacy",
		"stdio legacy as-modern grouped", "stdio modern as-legacy grouped", "http legacy as-legacy grouped", "http modern as-modern grouped",
	} {
		t.Run(cell, func(t *testing.T) {
			t.Parallel()
			runScripts(t, "everyserver", func(env *testscript.Env) error { return configure(env, strings.Fields(cell)) })
		})
	}
}

func configure(env *testscript.Env, q peer.Quirks) error {
	q = append(q, "log="+filepath.Join(env.WorkDir, "s.log"))
	type entry struct {
		Command  string   `json:"command,omitempty"`
		Args     []string `json:"args,omitempty"`
		URL      string   `json:"url,omitempty"`
		Protocol string   `json:"protocol,omitempty"`
		Server   string   `json:"server,omitempty"`
		Prefix   *string  `json:"prefix,omitempty"`
	}
	servers := map[string]entry{"s": {Command: "peer", Args: q}}
	if !q.Has("stdio") {
		server, stop, err := startServer(q)
		if err != nil {
			return err
		}
		env.Defer(stop)
		servers["s"] = entry{URL: server.URL}
	}
	era := q[1]
	if hostEra, bridged := strings.CutPrefix(q[2], "as-"); bridged {
		era, servers["inner"] = hostEra, servers["s"]
		servers["s"] = entry{Command: "mcpq", Args: []string{"serve-stdio", "inner"}, Protocol: era}
	}
	env.Setenv("IDENTITY", "peer\tUse with care.")
	if q.Has("grouped") {
		servers["plain"], servers["s"] = entry{Server: "inner", Prefix: new("")}, entry{Server: "group:plain", Protocol: era}
		env.Setenv("IDENTITY", "mcpq-group\t.*## plain.*Use with care.")
	}
	path := filepath.Join(env.WorkDir, "servers.json")
	env.Setenv("MCPQ_CONFIG", path)
	env.Setenv("REVISION", map[string]string{"legacy": "2025-11-25", "modern": "2026-07-28"}[era])
	text, _ := json.Marshal(map[string]map[string]entry{"mcpServers": servers})
	return os.WriteFile(path, text, 0o600)
}
