//go:build unix

package acceptance

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"mcpq/internal/policy"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/test/rig"
)

// This file has the guarantees about callers, running work and logins, on every route.

// The manifest's tool "slow" ends once the file "go" is there.
const workManifest = `{"tools": {
  "who": {"command": ["sh", "-c", "echo $MCPQ_CALLER"]},
  "slow": {"task": "required", "command": ["sh", "-c", "echo pid $$ >>peer.log; until [ -e go ]; do sleep 0.02; done; echo finished"]}}}`

func (c *cell) manifestServer() configEntry {
	c.write("manifest.json", workManifest)
	return configEntry{Server: "script:" + c.path("manifest.json")}
}

// startTask returns the params of the requests about the task.
func (c routeClient) startTask(tool string) (task rawjson.Value, params string) {
	c.Helper()
	task = mcp.CreatedTask(rig.Must(c.call(tool, map[string]string{"legacy": `,"task":{}`}[c.era]))(c))
	return task, string(mcp.TaskParams(task.Get("taskId").Text()))
}

func TestCallersAreKeptApartOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		c.open(c.manifestServer())
		c.admit(map[string]policy.Rule{"ada": {}, "bob": {}})
		p := c.serve("--access-log", "access.log")
		ada, bob := c.connect(p, "ada", mcpconn.Handler{}), c.connect(p, "bob", mcpconn.Handler{})
		for name, client := range map[string]routeClient{"ada": ada, "bob": bob} {
			c.expect(string(rig.Must(client.call("who", ""))(c)), `"text":"`+name)
			c.eventually("the log named "+name, func() bool {
				log, _ := os.ReadFile(c.path("access.log")) // It is tried again.
				return regexp.MustCompile(`"caller":"` + name + `".*who`).Match(log)
			})
		}

		_, task := ada.startTask("slow")
		c.awaitLog("pid ", 1)
		for _, method := range []string{"tasks/get", "tasks/cancel"} {
			if answer, err := bob.request(method, task, mcpconn.Handler{}); err == nil {
				c.Errorf("%s of another caller's task gave %s", method, answer)
			}
		}
		c.expect(string(rig.Must(ada.request("tasks/get", task, mcpconn.Handler{}))(c)), `"status":"working"`)

		c.admit(map[string]policy.Rule{"bob": {}})
		c.expectNoProcesses()
		c.expect(string(rig.Must(bob.call("who", ""))(c)), `"text":"bob`)
	})
}

// Bob's call is in flight while the server asks Ada. A legacy server does not say which call it asks about.
func TestQuestionsStayWithTheirCallerOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		c.open(c.stockedServer())
		c.admit(map[string]policy.Rule{"ada": {}, "bob": {}})
		p := c.serve()
		answerAs := func(name string) mcpconn.Handler {
			return mcpconn.Handler{Answer: func(_ context.Context, question *mcpconn.Message) (rawjson.Value, error) {
				if !question.Params.Get("message").Is("for " + name) {
					c.Errorf("%s was asked %s", name, question.Params)
				}
				return rawjson.Value(`{"action":"accept","content":{"name":"I am ` + name + `"}}`), nil
			}}
		}
		ada, bob := c.connect(p, "ada", answerAs("ada")), c.connect(p, "bob", answerAs("bob"))
		ask := func(client routeClient, name string) string {
			answer, err := client.request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":{"with":"for %s"}}`, c.prefix+"ask", name), answerAs(name))
			return fmt.Sprint(string(answer), err)
		}
		c.expect(ask(ada, "ada"), "I am ada")
		c.expect(ask(bob, "bob"), "I am bob")

		ctx, giveUp := context.WithCancel(c.Context())
		var hanging sync.WaitGroup
		hanging.Go(func() {
			_, _ = bob.conn.Call(ctx, "tools/call", rawjson.NewObject().WithText("name", c.prefix+"hang"), answerAs("bob"))
		}) // It is given up.
		c.awaitLog(`"name":"hang"`, 1)
		if answer := ask(ada, "ada"); strings.Contains(answer, "I am bob") {
			c.Error("Ada got", answer)
		}
		giveUp()
		hanging.Wait()
	})
}

func TestATaskOutlivesIdleTimeAndAnEditOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		c.idle = "2s"
		c.open(c.manifestServer())
		c.admit(map[string]policy.Rule{"ada": {}})
		p := c.serve("--idle", c.idle)
		ada := c.connect(p, "ada", mcpconn.Handler{})
		task, _ := ada.startTask("slow")
		c.awaitLog("pid ", 1)

		c.write("other.json", workManifest)
		c.entries["a"].Server = "script:" + c.path("other.json")
		c.save()
		c.run("mcpq", "session", "start", "control", "--idle", c.idle, "demo") // It has been idle for less long than the others.
		c.eventually("an idle session ended", func() bool { return !strings.Contains(c.run("mcpq", "session", "list"), "control") })

		c.write("go", "")
		c.expect(string(rig.Must(ada.conn.AwaitTask(c.Context(), task, mcpconn.Handler{}))(c)), "finished")
	})
}

func TestLoginsOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		c.lay(configEntry{URL: c.server("http", "oauth", "raw", c.era)[0] + "/mcp"})
		c.run("env", "BROWSER=fetch", "mcpq", "login", "a")
		c.startSession()
		host := c.host("--no-login")
		succeeds := func() bool { _, err := host.call("count", ""); return err == nil }
		if !succeeds() {
			c.Fatal("the login was not used")
		}
		c.run("mcpq", "logout", "a")
		before := c.arrivals("peer.log", "tools/call", "count")
		if succeeds() || c.arrivals("peer.log", "tools/call", "count") > before {
			c.Error("a call ran after the logout")
		}
		c.run("env", "BROWSER=fetch", "mcpq", "login", "a")
		c.eventually("the new login was used", succeeds)
	})
}

// The server dies at the third row and cannot start again. Only that row may have run, so the next run sends the others.
func TestUnsentCallsAreKnownOnEveryRoute(t *testing.T) {
	onEveryRoute(t, func(c *cell) {
		a := c.stockedServer()
		a.Command, a.Args = "sh", append([]string{"-c", `[ ! -e "$0" ] || exit 1; peer "$@" || { touch "$0"; exit 1; }`, c.path("down")}, a.Args...)
		c.open(a)
		var rows strings.Builder
		for name := range strings.FieldsSeq("open open crash count count count") {
			fmt.Fprintf(&rows, `{"tool":%q,"arguments":{"size":1}}`+"\n", c.prefix+name)
		}
		batch := func() {
			cmd := c.command("mcpq", "batch", c.word, "--journal", "journal", "--protocol", c.era, "--connect-timeout", "3s")
			cmd.Stdin = strings.NewReader(rows.String())
			out, err := cmd.CombinedOutput()
			c.Logf("%s%v", out, err)
		}
		counts := func() string {
			return fmt.Sprint(c.arrivals("peer.log", "tools/call", "open"), c.arrivals("peer.log", "tools/call", "crash"), c.arrivals("peer.log", "tools/call", "count"))
		}
		batch()
		c.expect(counts(), "^2 1 0$")
		c.run("rm", "down")
		c.run("mcpq", "session", "stop", "--all")
		c.startSession()
		batch()
		c.expect(counts(), "^2 1 3$")
	})
}
