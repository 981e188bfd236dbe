//go:build unix

package acceptance

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"mcpq/test/rig"
)

// randomJSON favours what parsers change: escapes, odd numbers, repeated names, stray bytes.
func randomJSON(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	text := func() string {
		var s strings.Builder
		for range r.IntN(6) {
			s.WriteString(pick("a", "id", " ", "é", "😀", "<&>", `\"`, `\\`, `\/`, `\n`, `\u00e9`, `\ud83d\ude00`, `\ud800`, `\u0000`, "\u2028", "}", "\xff"))
		}
		return `"` + s.String() + `"`
	}
	several := func(one func() string) string {
		parts := make([]string, r.IntN(5))
		for i := range parts {
			parts[i] = one()
		}
		return strings.Join(parts, pick(",", ", ", " ,\t"))
	}
	switch kind := r.IntN(5); {
	case kind == 0 && depth > 0:
		return "[" + several(func() string { return randomJSON(r, depth-1) }) + "]"
	case kind <= 2 && depth > 0:
		return "{" + several(func() string { return text() + pick(":", " : ") + randomJSON(r, depth-1) }) + "}"
	case kind == 3:
		return text()
	default:
		return pick("null", "true", "false", "0", "-0", "1.10", "1E+2", "1e400", "9007199254740993", "0.1000000000000000055511151231257827", fmt.Sprint(r.Int64()))
	}
}

// mirrorVia returns the words that name the tool "mirror" by a route: a face and the client's era.
func mirrorVia(s sandbox, route string, server []string) []string {
	face, protocol, _ := strings.Cut(route, " ")
	switch face {
	case "serve-stdio":
		server = append([]string{"--", "mcpq", "serve-stdio"}, server...)
	case "proxy":
		server = []string{s.proxy(server...).url}
	}
	if server[0] == "--" {
		return append([]string{"--json", "--protocol", protocol, "mirror"}, server...)
	}
	return []string{"--json", "--protocol", protocol, server[0], "mirror"}
}

func TestAnyValuePassesByteForByte(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(2026, 728))
	values := make([]string, 300)
	for i := range values {
		values[i] = `{"v":` + randomJSON(r, 4) + `}`
	}
	for _, server := range []string{"stdio legacy", "stdio modern", "http legacy", "http modern"} {
		for _, route := range []string{"direct auto", "serve-stdio legacy", "serve-stdio modern", "proxy legacy", "proxy modern"} {
			t.Run(server+"/"+route, func(t *testing.T) {
				s := newSandbox(t)
				target := mirrorVia(s, route, s.server(append(strings.Fields(server), "raw")...))
				batch := s.command(append([]string{"mcpq", "batch"}, target...)...)
				batch.Stdin = strings.NewReader(strings.Join(values, "\n"))
				lines := strings.Split(string(rig.Must(batch.Output())(s)), "\n")
				for i, value := range values {
					if !strings.Contains(lines[i], `"structuredContent":`+value) {
						t.Fatalf("sent %q\ngot  %q", value, lines[i])
					}
				}
				all := `{"all":[` + strings.Join(values, ",") + `]}`
				out := rig.Must(s.command(append([]string{"mcpq", "call", "--args", all}, target...)...).Output())(s)
				if !strings.Contains(string(out), `"structuredContent":`+all) {
					t.Errorf("call changed its arguments:\n%.2000s", out)
				}
			})
		}
	}
}
