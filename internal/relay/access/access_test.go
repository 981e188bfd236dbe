package access

import (
	"testing"
	"time"

	"mcpq/internal/relay/caller"
	"mcpq/internal/wire/rawjson"
)

func TestALineIsOneLineOfJSON(t *testing.T) {
	e := Entry{
		Time:   time.Date(2026, 1, 2, 0, 4, 5, 7_999_999, time.FixedZone("", 3600)),
		Caller: caller.Caller{Name: "staff", Claims: rawjson.Value(`{"sub":"u1"}`)},
		Server: "crm", Method: "tools/call", Name: "a\"\n\xff", Outcome: Denied, Took: 61*time.Second + 40*time.Microsecond,
		Status: 429, Traceparent: "00-1",
	}
	const want = `{"time":"2026-01-01T23:04:05.007Z","caller":"staff","subject":"u1","server":"crm","method":"tools/call",` +
		`"name":"a\"\n` + "\ufffd" + `","outcome":"denied","ms":61000.040,"status":429,"traceparent":"00-1"}` + "\n"
	if got := string(e.Line()); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}
