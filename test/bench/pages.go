//go:build linux

package main

import "fmt"

// pages compares --paginate with the loop that a script would have without it.
func (b bench) pages() {
	paginate := func(pages int) sample {
		next := fmt.Sprintf("size=if $args.size < %d then $args.size + 1 else null end", pages)
		return b.ours("ok", "mcpq", "call", "say", "size=1", "--paginate", next, "-q", "text[:2]", "--", b.Bin("trivial"))
	}
	const loop = `for page in $(seq 100); do "$0" call say size=$page --json -o page.json -- "$1"; jq -r '.content[0].text[:2]' page.json; done`
	few, many, byHand := paginate(100), paginate(10_000), b.ours("ok", "sh", "-c", loop, b.Bin("mcpq"), b.Bin("trivial"))
	table("Pages", "work", "time", "peak memory")
	row("100 pages, by a shell loop with jq", byHand.timeCell(), "")
	row("100 pages, by --paginate", few.timeCell(), mib(few.memory))
	row("10,000 pages, by --paginate", many.timeCell(), mib(many.memory))
}
