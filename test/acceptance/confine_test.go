//go:build unix

package acceptance

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"mcpq/internal/policy"
	confinement "mcpq/internal/system/sandbox"
	"mcpq/mcpconn"
	"mcpq/test/rig"
)

// needsLandlock skips a test where there can be no sandbox, unless MCPQ_TEST_ALL is set.
func needsLandlock(t *testing.T) {
	t.Helper()
	if _, err := new(confinement.Policy).Check(); err != nil && os.Getenv("MCPQ_TEST_ALL") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
}

func TestSandboxScripts(t *testing.T) {
	t.Parallel()
	needsLandlock(t)
	runScripts(t, "sandbox", func(*testscript.Env) error { return nil })
}

func TestSandboxStopsSocketsAndSignals(t *testing.T) {
	needsLandlock(t)
	s := newSandbox(t)
	listen := func(network, address string) string {
		listener := rig.Must(net.Listen(network, address))(t)
		t.Cleanup(func() { listener.Close() })
		return listener.Addr().String()
	}
	datagrams := rig.Must(net.ListenPacket("udp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = datagrams.Close() })
	folder := rig.Must(os.MkdirTemp("", "probe"))(t) // A socket's path must be short.
	defer os.RemoveAll(folder)                       //nolint:errcheck // It is only a temporary folder.
	for _, c := range []struct{ action, target, withNet string }{
		{"tcp", listen("tcp", "127.0.0.1:0"), "allowed"},
		{"udp", datagrams.LocalAddr().String(), "allowed"},
		{"unix", listen("unix", filepath.Join(folder, "agent")), "denied"},
		{"unix", listen("unix", "@"+folder), "denied"},
		{"signal", strconv.Itoa(os.Getpid()), "denied"},
		{"read", fmt.Sprintf("/proc/%d/environ", os.Getpid()), "denied"},
	} {
		for flags, want := range map[string]string{"--no-check": "allowed", "--sandbox": "denied", "--allow-net --allow-write " + folder: c.withNet} {
			words := slices.Concat([]string{"mcpq", "call", "probe", "action=" + c.action, "target=" + c.target, "--no-check"}, strings.Fields(flags), []string{"--", "peer", "raw"})
			if got := string(rig.Must(s.command(words...).Output())(t)); !strings.HasPrefix(got, want) {
				t.Errorf("%s %s with %s: %s", c.action, c.target, flags, got)
			}
		}
	}
}

func TestTheSandboxHoldsOnEveryRoute(t *testing.T) {
	needsLandlock(t)
	onEveryRoute(t, func(c *cell) {
		a := c.stockedServer()
		for _, name := range []string{"peer.log", "events", "private.txt"} {
			c.write(name, "")
		}
		a.Sandbox = &confinement.Policy{Read: []string{c.path("tools.json"), c.path("events")}, Write: []string{c.path("peer.log")}}
		c.open(a)
		c.admit(map[string]policy.Rule{"anybody": {}})
		for _, client := range []routeClient{c.host(), c.connect(c.serve(), "anybody", mcpconn.Handler{})} {
			for name, want := range map[string]string{"tools.json": "allowed", "private.txt": "denied"} {
				result, err := client.call("probe", fmt.Sprintf(`,"arguments":{"action":"read","target":%q}`, c.path(name)))
				c.expect(fmt.Sprint(string(result), err), want)
			}
		}
	})
}
