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

func TestAMissingQuoteIsToldOfInOneLine(t *testing.T) {
	const want = `line 1, column 7: invalid literal: "x, (is a closing quote missing?)`
	if _, err := JSON([]byte("{\"a\": \"x,\r\n\"b\": 1}")); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
