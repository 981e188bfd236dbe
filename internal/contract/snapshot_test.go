package contract

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/test/rig"
)

func offering(schema string) (*Snapshot, error) {
	value, err := rawjson.Parse([]byte(schema))
	if err != nil {
		return nil, err
	}
	return New(nil, rawjson.Value(`{"tools":{}}`), func(list mcp.List) ([]rawjson.Value, error) {
		if list != mcp.Tools() {
			return nil, nil
		}
		return []rawjson.Value{rawjson.NewObject().WithText("name", "t").With("inputSchema", value).With("outputSchema", value)}, nil
	})
}

// FuzzSnapshots checks that any two servers can be compared, and that none differs from its own file.
func FuzzSnapshots(f *testing.F) {
	f.Add(`{"properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"anyOf":[{"$ref":"#"},{"enum":[1,1.0,"x"]}]}}}`, `{"properties":{"a":{"type":["null"]}},"required":["a"]}`)
	f.Add(`{"items":{"minimum":1e400,"pattern":"a"},"allOf":[true]}`, `{"version":1,"tools":{"t":7}}`)
	path := filepath.Join(f.TempDir(), "snapshot.json")
	saved := func(t *testing.T, text []byte) (*Snapshot, error) {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return Read(path)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		before, err := offering(a)
		if err != nil {
			return
		}
		if again, err := saved(t, rig.Must(before.Text())(t)); err != nil || len(Diff(again, before)) > 0 {
			t.Fatalf("%s is not what was written: %v", rig.Must(before.Text())(t), err)
		}
		if after, err := offering(b); err == nil {
			Diff(before, after)
		}
		if file, err := saved(t, []byte(b)); err == nil {
			Diff(file, before)
		}
	})
}

func TestTextInADescriptionIsJustText(t *testing.T) {
	tool := func(branches string) rawjson.Value {
		return rawjson.Value(`{"name":"t","description":"anyOf/0 ` + strings.Repeat("[", 2*maxNesting) + `","inputSchema":{"anyOf":[` + branches + `]}}`)
	}
	pinned := rig.Must(New(nil, nil, func(mcp.List) ([]rawjson.Value, error) { return []rawjson.Value{tool(`{"const":1},{"const":2}`)}, nil }))(t)
	if changes := pinned.ItemChanges(mcp.Tools(), tool(`{"const":2},{"const":1}`)); changes != nil {
		t.Error(changes)
	}
}
