package sse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// plainly applies the WHATWG rules to a whole stream at once.
func plainly(stream string) (events []string) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(stream, "\uFEFF")), "\n")
	var name, id string
	var data []string
	for _, line := range lines[:len(lines)-1] {
		field, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); {
		case line == "":
			if joined := strings.Join(data, "\n"); joined != "" {
				events = append(events, fmt.Sprintf("%q %q %q", cmp.Or(name, "message"), id, joined))
			}
			name, data = "", nil
		case field == "event":
			name = value
		case field == "data":
			data = append(data, value)
		case field == "id" && !strings.Contains(value, "\x00"):
			id = value
		}
	}
	return events
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		"\uFEFFdata: a\r\ndata:  b\r\r: c\nid: 1\nevent: e\ndata\ndata\n\n", "id: 1\ndata:\n\nretry: 5\ndata: x\n\ndata: cut", "id:\x00\ndata:x\r\r\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		stream = stream[:min(len(stream), maxField)]
		var got []string
		r := NewReader(iotest.HalfReader(strings.NewReader(stream)), maxField, Position{})
		for event, err := r.Next(); err == nil; event, err = r.Next() {
			got = append(got, fmt.Sprintf("%q %q %q", event.Name, r.LastID, event.Data))
		}
		if want := plainly(stream); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
