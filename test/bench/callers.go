//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"mcpq/internal/store/callers"
	"mcpq/internal/wire/rawjson"
)

// A guarded is one way to run a proxy, and what has been measured of it.
type guarded struct {
	name, token string
	flags       []string

	took   []time.Duration
	ratios []float64
	memory int64
}

// callers times what rules and the access log add to a call, among 1,000 callers. Two
// proxies that are alike can differ by as much as that, so it starts them afresh many times.
func (b bench) callers() {
	const rounds = 25
	token, reader := b.writeTeam(1000)
	logged := []string{"--callers", "team.json", "--access-log", "calls.jsonl"}
	ways := []*guarded{
		{name: "one plain token", token: token, flags: []string{"--token-file", "tokens"}},
		{name: "1,000 callers with rules", token: token, flags: []string{"--callers", "team.json"}},
		{name: "the same, and the access log", token: token, flags: logged},
		{name: "the same, for a caller who is also read-only", token: reader, flags: logged},
	}
	for range rounds {
		b.timeGuarded(ways)
	}
	table("Callers", "bridge", "median call", "times the first", "peak memory")
	for _, w := range ways {
		ratio := fmt.Sprintf("%.2f (%.2f to %.2f)", median(w.ratios), slices.Min(w.ratios), slices.Max(w.ratios))
		row(w.name, ms(median(w.took)), ratio, mib(w.memory))
	}
}

// writeTeam returns the tokens of the last two callers, of whom the second is read-only. The first is a plain token too.
func (b bench) writeTeam(size int) (token, reader string) {
	all := rawjson.NewObject()
	for i := range size {
		e := callers.Entry{AllowTools: []string{"get_*", "say"}, DenyTools: []string{"delete_*"}, Rate: "1000000/s", ReadOnly: i == size-1}
		token, reader = reader, e.NewToken()
		all = all.With("caller-"+strconv.Itoa(i), rawjson.Of(e))
	}
	must(0, os.WriteFile(filepath.Join(b.Dir, "team.json"), rawjson.NewObject().With("callers", all), 0o600))
	must(0, os.WriteFile(filepath.Join(b.Dir, "tokens"), []byte(token), 0o600))
	return token, reader
}

func (b bench) timeGuarded(ways []*guarded) {
	var proxies []*bridge
	for _, w := range ways {
		url, pid, stop := b.listen(slices.Concat([]string{"mcpq", "proxy", "--listen", "{port}"}, w.flags, []string{"--", b.Bin("trivial")})...)
		defer stop()
		proxies = append(proxies, &bridge{call: bearing(w.token, url).greet(), pid: pid})
	}
	took := takeTurns(proxies)
	for i, w := range ways {
		w.took, w.ratios = append(w.took, took[i]), append(w.ratios, float64(took[i])/float64(took[0]))
		w.memory = max(w.memory, peak(proxies[i].pid))
	}
}
