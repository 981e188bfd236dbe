package client

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mcpq/internal/target"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/mcpconn"
	"mcpq/output"
	"mcpq/test/rig"
)

func TestSilenceIsNotedOnceAndProgressPutsItOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "stderr")
		stderr := rig.Must(os.Create(path))(t)
		defer stderr.Close()
		c := &Client{Route: &target.Route{Plan: &target.Plan{Leaf: target.Leaf{Word: "slow"}}}, opts: Options{Streams: &output.Streams{Err: stderr}}}
		notesAfter := func(d time.Duration) int {
			time.Sleep(d)
			synctest.Wait()
			return strings.Count(string(rig.Must(os.ReadFile(path))(t)), "still waiting for slow to answer tools/call build")
		}
		s := c.watchSilence(mcp.CallTool, rawjson.NewObject().WithText("name", "build"))
		defer s.stop()
		notesAfter(silenceLimit - time.Second)
		s.resetOnActivity(mcpconn.Handler{Notify: func(*jsonrpc.Message) {}}).Notify(nil)
		if got := []int{notesAfter(silenceLimit - time.Second), notesAfter(time.Second), notesAfter(time.Hour)}; !slices.Equal(got, []int{0, 1, 1}) {
			t.Errorf("the counts of notes were %v", got)
		}
	})
}
