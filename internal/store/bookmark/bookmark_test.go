package bookmark

import (
	"os"
	"path/filepath"
	"testing"

	"mcpq/internal/wire/rawjson"
	"mcpq/test/rig"
)

// version1 is a sample of a released format, and must never be edited. It has seen the event "e1".
const version1 = `{"version":1,"event":"a","arguments":{"b":1},"cursor":"7","seen":["i1zE337sfTKngU7K"]}`

func opening(t *testing.T, path string) (*Bookmark, error) {
	t.Helper()
	return Open(t.Context(), path, "a", rawjson.Value(`{"b":1.0}`), nil)
}

func TestVersion1Opens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cursor")
	rig.Must(0, os.WriteFile(path, []byte(version1), 0o600))(t)
	b := rig.Must(opening(t, path))(t)
	defer b.Close()
	if !b.Cursor.Is("7") || !b.Has(rawjson.Quote("e1")) || b.Has(rawjson.Quote("e2")) {
		t.Errorf("got %s and %v", b.Cursor, b.Seen)
	}
}

func TestIDsThatAFloatCannotTellApartAreTwoSubscriptions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cursor")
	rig.Must(0, os.WriteFile(path, []byte(`{"version":1,"event":"a","arguments":{"channel":9007199254740993},"cursor":"7"}`), 0o600))(t)
	for channel, isSame := range map[string]bool{"9007199254740993": true, "9007199254740992": false, `"9007199254740993"`: false} {
		b, err := Open(t.Context(), path, "a", rawjson.Value(`{"channel":`+channel+`}`), nil)
		if err == nil {
			b.Close()
		}
		if (err == nil) != isSame {
			t.Errorf("channel %s: got %v", channel, err)
		}
	}
}

// FuzzCursorFile checks that a file which opens once opens again, with what was added.
func FuzzCursorFile(f *testing.F) {
	f.Add(version1)
	path, id := filepath.Join(f.TempDir(), "cursor"), rawjson.Quote("new")
	f.Fuzz(func(t *testing.T, text string) {
		rig.Must(0, os.WriteFile(path, []byte(text), 0o600))(t)
		b, err := opening(t, path)
		if err != nil {
			return
		}
		rig.Must(0, b.Advance(id, nil))(t)
		b.Close()
		b = rig.Must(opening(t, path))(t)
		if b.Close(); !b.Has(id) {
			t.Fatal("the event is forgotten")
		}
	})
}
