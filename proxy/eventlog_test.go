package proxy

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

func TestAStreamIsResumedOnlyWhileNothingThatMattersIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &budget{limit: defaultMemory}
		l := newEventLog(b)
		expect := func(id string, want bool) {
			t.Helper()
			if _, _, err := l.find(id); (err == nil) != want {
				t.Errorf("resuming from %s: %v", id, err)
			}
		}
		s := l.newStream()
		start := s.add(nil)
		for range 2 * maxEvents {
			s.add(jsonrpc.NewNotification(mcp.Progress, nil))
		}
		expect(start, true)
		question := s.add(jsonrpc.NewRequest(rawjson.Int(1), "elicitation/create", nil))
		s.add(jsonrpc.NewResponse(rawjson.Int(1), rawjson.Quote(strings.Repeat("x", maxEventBytes)), nil))
		s.end()
		expect(start, false)
		expect(question, true)

		time.Sleep(eventLifetime + time.Second)
		l.expire()
		if expect(question, false); b.kept.Load() != 0 || len(l.streams) != 1 {
			t.Errorf("%d bytes and %d streams are still kept", b.kept.Load(), len(l.streams))
		}
	})
}
