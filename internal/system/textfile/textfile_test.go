package textfile

import (
	"slices"
	"strings"
	"testing"
)

func TestLinesAreTheSameHoweverTheyEnd(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		text := strings.Join([]string{"# the team", " first ", "", "# a guest", "second # one"}, end)
		if got, want := Lines([]byte(text)), []string{"first", "second # one"}; !slices.Equal(got, want) {
			t.Errorf("with %q: got %q, want %q", end, got, want)
		}
	}
}
