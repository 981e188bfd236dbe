package child

import (
	"bytes"
	"strings"
	"sync"
)

const (
	tailLines    = 10
	maxLineBytes = 8 << 10
)

// Stderr takes a command's standard error line by line, and remembers the last
// few for an error message. A very long line counts as several.
type Stderr struct {
	OnLine func(string) // optional

	mu      sync.Mutex
	partial []byte
	tail    []string
}

func (s *Stderr) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range bytes.Lines(p) {
		s.partial = append(s.partial, line...)
		if line[len(line)-1] == '\n' || len(s.partial) >= maxLineBytes {
			s.endLine()
		}
	}
	return len(p), nil
}

func (s *Stderr) endLine() {
	line := strings.TrimRight(string(s.partial), "\r\n")
	s.partial = s.partial[:0]
	if strings.TrimSpace(line) == "" {
		return
	}
	s.tail = append(s.tail[max(0, len(s.tail)+1-tailLines):], line)
	if s.OnLine != nil {
		s.OnLine(line)
	}
}

// Tail ends any unfinished line, and returns the last lines.
func (s *Stderr) Tail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endLine()
	return strings.Join(s.tail, "\n")
}
