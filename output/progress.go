package output

import (
	"fmt"
	"io"
	"strings"
)

// Status shows one line on a terminal's stderr, until the next thing is written.
func (s *Streams) Status(text string) {
	if s.Quiet || !IsTerminal(s.Err) {
		return
	}
	text = truncate(escape(OneLine(s.Secrets.Redact(text))), widthOf(s.Err)-1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.asking {
		_, _ = io.WriteString(s.Err, "\r"+text+"\x1b[K")
		s.statusShown = true
	}
}

// Progress shows a bar, or a count where the total is not known.
func (s *Streams) Progress(done, total float64, message string) {
	const width = 24
	if total <= 0 {
		s.Status(fmt.Sprintf("[%g] %s", done, message))
		return
	}
	fraction := 1.0
	if done < total {
		fraction = max(done/total, 0)
	}
	filled := int(fraction * width)
	s.Status(fmt.Sprintf("[%s%s] %3.0f%% %s", strings.Repeat("#", filled), strings.Repeat(".", width-filled), 100*fraction, message))
}

// ClearStatus removes the status line.
func (s *Streams) ClearStatus() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.eraseStatus()
}

func (s *Streams) eraseStatus() {
	if s.statusShown {
		_, _ = io.WriteString(s.Err, "\r\x1b[K")
		s.statusShown = false
	}
}

// Ask shows a prompt and reads a line from In. It reads no further than that,
// and shows no progress meanwhile.
func (s *Streams) Ask(prompt string) (string, error) {
	s.setAsking(true)
	defer s.setAsking(false)
	_, _ = io.WriteString(s, prompt)
	var line []byte
	for c := make([]byte, 1); ; line = append(line, c[0]) {
		if _, err := io.ReadFull(s.In, c); err != nil && line == nil {
			return "", err
		} else if err != nil || c[0] == '\n' {
			return strings.TrimSuffix(string(line), "\r"), nil
		}
	}
}

func (s *Streams) setAsking(asking bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asking = asking
}
