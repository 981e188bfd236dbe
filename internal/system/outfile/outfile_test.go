package outfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func appendLine(line string) Change {
	return Change{Perm: 0o600, Apply: func(old []byte) ([]byte, error) { return append(old, line+"\n"...), nil }}
}

func TestEditsAtOnceAllSurvive(t *testing.T) {
	const count = 20
	path := filepath.Join(t.TempDir(), "file")
	var all sync.WaitGroup
	for range count {
		all.Go(func() {
			if _, err := Edit(t.Context(), path, appendLine("x")); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if text, _ := os.ReadFile(path); string(text) != strings.Repeat("x\n", count) {
		t.Errorf("got %q", text)
	}
}

func TestAnEditStartsOverWhenAnotherProgramSaves(t *testing.T) {
	for saves, want := range map[int]string{1: "1\nours\n", maxEditTries: fmt.Sprintln(maxEditTries)} {
		path, change, saved := filepath.Join(t.TempDir(), "file"), appendLine("ours"), 0
		change.BeforeCommit = func([]byte) error {
			if saved == saves {
				return nil
			}
			saved++
			return os.WriteFile(path, fmt.Appendln(nil, saved), 0o600)
		}
		isChanged, err := Edit(t.Context(), path, change)
		if text, _ := os.ReadFile(path); string(text) != want || isChanged != (saves == 1) || isChanged != (err == nil) {
			t.Errorf("after %d saves: got %q, %v", saves, text, err)
		}
	}
}
