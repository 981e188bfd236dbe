package links

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestOnlyLinksAreRenamed(t *testing.T) {
	const result = `{"content":[ {"type":"text","text":"a://1","uri":"a://1"}, {"type":"resource_link","uri":"%s"},{"resource":{"uri":"%s"}}],` +
		`"structuredContent":{"uri":"a://1","n":1.10},"_meta":{"ui":{"resourceUri":"%s"}}}`
	got := InResult(fmt.Appendf(nil, result, "a://1", "a://2", "ui://v"), func(uri string) string { return Qualify("m", uri) })
	if want := fmt.Sprintf(result, "mcpq://m/a://1", "mcpq://m/a://2", "ui://mcpq/m/ui://v"); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSpellingsUndoEachGroup(t *testing.T) {
	uri := Qualify("outer", Qualify("inner", "a://1"))
	if got := Spellings(uri); !slices.Equal(got, []string{uri, "mcpq://inner/a://1", "a://1"}) {
		t.Error(got)
	}
	if got := Spellings(strings.Repeat("mcpq://m/", 100) + "a://1"); got != nil {
		t.Error("endless nesting gives", len(got))
	}
}
