//go:build conformance

package conformance

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"mcpq/internal/wire/rawjson"
	"mcpq/test/rig"
)

func TestBuiltInIssuer(t *testing.T) {
	r := newRig(t)
	token := rig.Must(r.Output(t.Context(), "mcpq", "caller", "add", "ann", "--callers", "team.json"))(t)
	resource := proxy(t, r, "demo", "--callers", "team.json", "--oauth-builtin")
	issuer := strings.TrimSuffix(resource, "/mcp")
	client := post(t, issuer+"/register", "application/json", `{"redirect_uris":["http://127.0.0.1/callback"]}`)

	port := rig.Must(rig.FreePort())(t)
	ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout)
	defer cancel()
	suite := exec.CommandContext(ctx, "env", "conformance", "authorization", "--url", issuer, "--resource", resource,
		"--client-id", client.Get("client_id").Text(), "--port", port)
	suite.Env, suite.Dir, suite.Stderr = r.Env, r.Dir, os.Stderr
	lines := bufio.NewScanner(rig.Must(suite.StdoutPipe())(t))
	if err := suite.Start(); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for lines.Scan() {
		out.WriteString(lines.Text() + "\n")
		if _, query, isPage := strings.Cut(lines.Text(), issuer+"/authorize?"); isPage {
			rig.Eventually(func() bool { return rig.IsListening("127.0.0.1:" + port) }) // It prints the page's URL before it listens.
			post(t, issuer+"/authorize?"+query, "application/x-www-form-urlencoded", url.Values{"token": {token}}.Encode())
		}
	}
	if err := suite.Wait(); err != nil {
		t.Errorf("%v\n%s", err, &out)
	}
	expectPasses(t, summaryOf(t, out.String()).scored, 2)
}

func post(t *testing.T, address, mediaType, body string) rawjson.Value {
	t.Helper()
	response, err := http.Post(address, mediaType, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return rig.Must(io.ReadAll(response.Body))(t)
}
