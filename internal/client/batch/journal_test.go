package batch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzJournal checks that opening a journal loses no whole line of it.
func FuzzJournal(f *testing.F) {
	f.Add(`{"place":1,"digest":"1b1af99f0f74e03660cd6101","state":"started"}` + "\n" + `{"servers":{"a":"b"}}` + "\n{\"pla")
	f.Add(`{"place":0}` + "\n")
	path := filepath.Join(f.TempDir(), "journal")
	f.Fuzz(func(t *testing.T, records string) {
		text := `{"version":1,"kind":"` + journalKind + `","run":"r"}` + "\n" + records
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if j, err := openJournal(path, "r", 1<<20); err == nil {
			j.earlier.settle()
			for i := range j.earlier.lines {
				j.recall(&Line{earlier: &j.earlier.lines[i]})
			}
			j.close()
		}
		if after, _ := os.ReadFile(path); !strings.HasPrefix(string(after), text[:strings.LastIndexByte(text, '\n')+1]) {
			t.Fatalf("it became %q", after)
		}
	})
}
