package frame

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAnOversizedMessageKeepsItsIDAndSparesTheNext(t *testing.T) {
	large := strings.Repeat("x", 3*chunkSize+1)
	r := NewReader(strings.NewReader(`{"result":{"a":"`+large+large+`\"}"},"id":42}`+"\n"+large+"\n"), len(large))
	_, err := r.Line()
	if tooLarge, ok := IsTooLarge(err); !ok || string(tooLarge.Outline.Get("id")) != "42" {
		t.Fatalf("got %v", err)
	}
	if line, err := r.Line(); err != nil || string(line) != large {
		t.Fatalf("got %d bytes and %v", len(line), err)
	}
}

func FuzzFraming(f *testing.F) {
	for _, seed := range []string{"a\r\n\nb", "Content-Length: 2\r\n\r\n{}x\n", "content-length:99\n\n", strings.Repeat("y", 40) + "\nz\n"} {
		f.Add([]byte(seed))
	}
	const limit = 32
	f.Fuzz(func(t *testing.T, stream []byte) {
		lines := NewReader(iotest.OneByteReader(bytes.NewReader(stream)), limit)
		for want := range bytes.Lines(stream) {
			want = bytes.TrimSuffix(want, []byte("\n"))
			got, err := lines.Line()
			if _, tooLarge := IsTooLarge(err); tooLarge != (len(want) > limit) || !tooLarge && !bytes.Equal(got, bytes.TrimSuffix(want, []byte("\r"))) {
				t.Fatalf("got %q and %v, want %q", got, err, want)
			}
		}
		messages := NewReader(bytes.NewReader(stream), limit)
		for range len(stream) + 1 {
			message, _, err := messages.Message()
			if errors.Is(err, io.EOF) {
				return
			}
			if len(message) > limit || !bytes.Contains(stream, message) {
				t.Fatalf("%q is not a message of the stream", message)
			}
		}
		t.Fatal("the stream has no end")
	})
}
