//go:build linux

package main

// sandbox times a start and a call with no sandbox, with mcpq's, and with sandbox-runtime if that can run here.
func (b bench) sandbox() {
	ways := []struct {
		name  string
		words []string
	}{{"none", []string{"--", b.Bin("trivial")}}, {"--sandbox", []string{"--sandbox", "--", b.Bin("trivial")}}}
	if srt, found := b.find("srt"); found && b.command("srt", "true").Run() == nil {
		ways = append(ways, ways[0])
		ways[2].name, ways[2].words = "sandbox-runtime", []string{"--", srt, b.Bin("trivial")}
	}
	var jobs []job
	var bridges []*bridge
	for _, way := range ways {
		jobs = append(jobs, job{argv: append([]string{"mcpq", "call", "say"}, way.words...), want: "ok"})
		cmd := b.command(append([]string{"mcpq", "serve-stdio"}, way.words...)...)
		call := overStdio(must(cmd.StdinPipe()), must(cmd.StdoutPipe()))
		defer start(cmd)()
		bridges = append(bridges, &bridge{call: call.greet()})
	}
	starts, calls := b.measure(jobs...), takeTurns(bridges)
	table("The sandbox", "sandbox", "a whole command", "a call to the running server")
	for i, way := range ways {
		row(way.name, starts[i].timeCell(), ms(calls[i]))
	}
}
