package replay

import (
	"os"
	"path/filepath"
	"testing"

	"mcpq/internal/store/recording"
	"mcpq/internal/wire/rawjson"
)

// FuzzRecordings checks that whatever can be read as a recording knows its own requests.
func FuzzRecordings(f *testing.F) {
	f.Add(`{"version":1,"kind":"mcpq exchange","request":{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":[1]}}},"answer":{"result":{}}}` + "\n# why\n{")
	path := filepath.Join(f.TempDir(), "calls.jsonl")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		exchanges, _ := recording.Read(path, func(string) {})
		s := newScript(exchanges, func(v rawjson.Value) rawjson.Value { return v })
		for _, x := range exchanges {
			if _, err := s.next(message(x.Request)); err != nil && x.Sought == "" {
				t.Fatal(err)
			}
		}
	})
}
