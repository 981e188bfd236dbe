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
// few for an error message. A very long line counts as several. One goroutine
// writes to it, and any may call Tail.
type Stderr struct {
	OnLine func(string) // It is optional.

	mu      sync.Mutex
	partial []byte
	tail    []string
}

func (s *Stderr) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		s.add(part, part[len(part)-1] == '\n')
	}
	return len(p), nil
}

func (s *Stderr) add(part []byte, endsLine bool) {
	if line := s.keep(part, endsLine); line != "" && s.OnLine != nil {
		s.OnLine(line)
	}
}

// keep buffers part. If that completes a line that is not blank, keep adds the line to the tail and returns it.
func (s *Stderr) keep(part []byte, endsLine bool) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.partial = append(s.partial, part...); !endsLine && len(s.partial) < maxLineBytes {
		return ""
	}
	line := strings.TrimRight(string(s.partial), "\r\n")
	if s.partial = s.partial[:0]; strings.TrimSpace(line) == "" {
		return ""
	}
	s.tail = append(s.tail[max(0, len(s.tail)+1-tailLines):], line)
	return line
}

// Tail ends any unfinished line, and returns the last lines.
func (s *Stderr) Tail() string {
	s.add(nil, true)
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.tail, "\n")
}
