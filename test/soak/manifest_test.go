//go:build soak && linux

package soak

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// Each tool prints its arguments back: by itself, through a helper that outlives it, or beside a daemon.
const manifest = `{"tools": {
	"plain": {"command": ["sh", "-c", "read -r line; echo \"$line\" | cut -c -40 >>peer.log; printf '%s\\n' \"$line\""]},
	"helper": {"command": ["sh", "-c", "read -r line; echo \"$line\" | cut -c -40 >>peer.log; printf '%s\\n' \"$line\" | cat &"]},
	"daemon": {"command": ["sh", "-c", "read -r line; echo \"$line\" | cut -c -40 >>peer.log; setsid sleep 2 & printf '%s\\n' \"$line\""]}
}}`

// TestManifest runs batch -> proxy -> commands, with the proxy starved and paused.
func TestManifest(t *testing.T) {
	lines := scaled(1500)
	s := newStress(t)
	s.write("tools.json", manifest)
	url, proxy, err := s.Serve("mcpq", "proxy", "script:tools.json", "--listen", "0")
	if err != nil {
		t.Fatal(err)
	}
	var input strings.Builder
	want := make([]string, lines)
	for i := range want {
		want[i] = payload(fmt.Sprintf("call-0-%d", i), i%7*i%100*1000)
		fmt.Fprintf(&input, `{"tool":%q,"arguments":%s}`+"\n", []string{"plain", "helper", "plain", "helper", "daemon"}[i%5], want[i])
	}
	s.write("input", input.String())

	s.starve()
	stopPausing := keepPausing(proxy.PID())
	out, err := s.Output(t.Context(), "sh", "-c", `mcpq batch "$0" --parallel 16 <input`, url)
	pauses := stopPausing()
	got := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if err != nil || len(got) != lines || len(s.runs()) != lines {
		t.Fatalf("%d lines for %d runs of %d calls: %v\n%.2000s", len(got), len(s.runs()), lines, err, out[max(0, len(out)-2000):])
	}
	for i, line := range got {
		var printed struct {
			Result struct{ Content []struct{ Text string } }
		}
		if json.Unmarshal([]byte(line), &printed) != nil || len(printed.Result.Content) != 1 || printed.Result.Content[0].Text != want[i]+"\n" {
			t.Errorf("line %d has %d bytes: %.200s", i+1, len(line), line)
		}
	}
	t.Logf("%d commands' outputs were whole through %d pauses", lines, pauses)
}
