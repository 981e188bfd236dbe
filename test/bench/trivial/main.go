// Command trivial is a legacy MCP server that does as little as it can, so that
// a benchmark times the client.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

type request struct {
	ID     json.RawMessage
	Method string
	Params struct {
		ProtocolVersion string
		Arguments       struct{ Size int }
	}
}

type server struct {
	tools     int
	announces bool
}

func main() {
	var s server
	address := flag.String("http", "", "listen on this address, not on stdio")
	flag.IntVar(&s.tools, "tools", 1, "how many tools to list")
	flag.BoolVar(&s.announces, "announces", false, "declare that a change to the tools would be announced")
	flag.Parse()
	if *address != "" {
		log.Fatal(http.ListenAndServe(*address, s))
	}
	in, out := bufio.NewReader(os.Stdin), bufio.NewWriterSize(os.Stdout, 64<<10)
	for line, err := in.ReadBytes('\n'); err == nil; line, err = in.ReadBytes('\n') {
		if r := parse(line); r.ID != nil {
			s.answer(out, r)
		}
		if in.Buffered() == 0 {
			_ = out.Flush()
		}
	}
}

func parse(text []byte) (r request) {
	_ = json.Unmarshal(text, &r)
	return r
}

func (s server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch m := parse(body); {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case m.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", "application/json")
		s.answer(w, m)
	}
}

func (s server) answer(w io.Writer, r request) {
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }
	say(`{"jsonrpc":"2.0","id":%s,`, r.ID)
	switch r.Method {
	case "initialize":
		say(`"result":{"protocolVersion":%q,"capabilities":{"tools":{"listChanged":%t}},"serverInfo":{"name":"trivial","version":"1"}}`,
			r.Params.ProtocolVersion, s.announces)
	case "tools/list":
		const rest = `"description":"Says ok, or as many bytes as it is asked for","inputSchema":{"type":"object","properties":{"size":{"type":"integer"}}}}`
		say(`"result":{"tools":[`)
		for i := 1; i < s.tools; i++ {
			say(`{"name":"tool%d",%s,`, i, rest)
		}
		say(`{"name":"say","annotations":{"readOnlyHint":true},%s]}`, rest)
	case "tools/call":
		say(`"result":{"content":[{"type":"text","text":"ok`)
		writeLines(w, r.Params.Arguments.Size)
		say(`"}]}`)
	case "ping":
		say(`"result":{}`)
	default:
		say(`"error":{"code":-32601,"message":"no such method"}`)
	}
	say("}\n")
}

// writeLines writes text as files have it, with an escaped line break now and then.
func writeLines(w io.Writer, size int) {
	if size == 0 {
		return
	}
	block := bytes.Repeat(append(bytes.Repeat([]byte("x"), 78), `\n`...), 100)
	for ; size > 0; size -= len(block) {
		_, _ = w.Write(block)
	}
}
