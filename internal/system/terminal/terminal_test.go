//go:build unix

package terminal

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/creack/pty"
)

func TestAReadThatIsGivenUpLeavesTheNextLine(t *testing.T) {
	keyboard, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer tty.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if line, err := ReadLine(ctx, tty); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %q and %v", line, err)
	}
	if _, err := keyboard.WriteString("first\nsecond\n\x04"); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"first", "second", ""} {
		if line, err := ReadLine(t.Context(), tty); line != want || errors.Is(err, io.EOF) != (want == "") {
			t.Errorf("got %q and %v, want %q", line, err, want)
		}
	}
}
