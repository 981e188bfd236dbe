//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"mcpq/internal/policy"
	"mcpq/internal/store/callers"
	"mcpq/internal/wire/rawjson"
)

// An admission is one way to run a proxy, and what has been measured of it.
type admission struct {
	name, token, prefix string
	args                []string

	took   []time.Duration
	ratios []float64
	memory int64
}

// callers times what rules and the access log add to a call, among 1,000 callers. Two
// proxies that are alike can differ by as much as that, so it starts them afresh many times.
func (b bench) callers() {
	token, reader := b.writeTeam(1000)
	plain, ruled := []string{"--token-file", "tokens"}, []string{"--callers", "team.json"}
	logged := slices.Concat(ruled, []string{"--access-log", "calls.jsonl"})
	member := entry{Command: b.Bin("trivial"), Args: []string{"-announces"}}
	quiet, announcing := []string{"--", member.Command}, slices.Concat([]string{"--", member.Command}, member.Args)
	group := []string{"group:all", "--config", b.write("announcing.json", configFile{map[string]entry{"a": member, "b": member}})}
	b.compareAdmissions("Callers", []*admission{
		{name: "one plain token", token: token, args: slices.Concat(plain, quiet)},
		{name: "1,000 callers with rules", token: token, args: slices.Concat(ruled, quiet)},
		{name: "the same, and the access log", token: token, args: slices.Concat(logged, quiet)},
		{name: "the same and read-only, if the server announces changes", token: reader, args: slices.Concat(logged, announcing)},
		{name: "the same and read-only, if it does not", token: reader, args: slices.Concat(logged, quiet)},
	})
	b.compareAdmissions("Callers of a group of two servers that announce changes", []*admission{
		{name: "one plain token", token: token, prefix: "a__", args: slices.Concat(plain, group)},
		{name: "1,000 callers with rules, the access log and read-only", token: reader, prefix: "a__", args: slices.Concat(logged, group)},
	})
}

func (b bench) compareAdmissions(title string, ways []*admission) {
	const rounds = 25
	for range rounds {
		b.timeAdmissions(ways)
	}
	table(title, "bridge", "median call", "times the first", "peak memory")
	for _, w := range ways {
		ratio := fmt.Sprintf("%.2f (%.2f to %.2f)", median(w.ratios), slices.Min(w.ratios), slices.Max(w.ratios))
		row(w.name, ms(median(w.took)), ratio, mib(w.memory))
	}
}

// writeTeam returns the tokens of the last two callers, of whom the second is read-only. The first is a plain token too.
func (b bench) writeTeam(size int) (token, reader string) {
	all := rawjson.NewObject()
	for i := range size {
		e := callers.Entry{Rule: policy.Rule{AllowTools: []string{"get_*", "*say"}, DenyTools: []string{"delete_*"}, ReadOnly: i == size-1}, Rate: "1000000/s"}
		token, reader = reader, e.NewToken()
		all = all.With("caller-"+strconv.Itoa(i), rawjson.Of(e))
	}
	must(0, os.WriteFile(filepath.Join(b.Dir, "team.json"), rawjson.NewObject().With("callers", all), 0o600))
	must(0, os.WriteFile(filepath.Join(b.Dir, "tokens"), []byte(token), 0o600))
	return token, reader
}

func (b bench) timeAdmissions(ways []*admission) {
	var proxies []*bridge
	for _, w := range ways {
		url, pid, stop := b.listen(slices.Concat([]string{"mcpq", "proxy", "--listen", "{port}"}, w.args)...)
		defer stop()
		proxies = append(proxies, &bridge{prefix: w.prefix, call: bearing(w.token, url).greet(), pid: pid})
	}
	took := takeTurns(proxies)
	for i, w := range ways {
		w.took, w.ratios = append(w.took, took[i]), append(w.ratios, float64(took[i])/float64(took[0]))
		w.memory = max(w.memory, peak(proxies[i].pid))
	}
}
