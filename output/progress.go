package output

import (
	"context"
	"fmt"
	"io"
	"strings"

	"mcpq/internal/system/terminal"
)

// Status shows a temporary line on stderr, if that is a terminal. The next write erases the line.
func (s *Streams) Status(text string) {
	if s.Quiet || !IsTerminal(s.Err) {
		return
	}
	text = truncate(Escape(OneLine(s.Secrets.Redact(text))), widthOf(s.Err)-1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.asking {
		_, _ = io.WriteString(s.Err, "\r"+text+"\x1b[K") // There is nowhere to report a failure.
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
		_, _ = io.WriteString(s.Err, "\r\x1b[K") // There is nowhere to report a failure.
		s.statusShown = false
	}
}

// Ask is AskContext with a context that never ends.
func (s *Streams) Ask(prompt string) (string, error) {
	return s.AskContext(context.Background(), prompt)
}

// AskContext shows a prompt and reads a line from In. If ctx ends first, it returns the cause. It does not read past the line,
// and suppresses progress while it waits.
func (s *Streams) AskContext(ctx context.Context, prompt string) (string, error) {
	s.setAsking(true)
	defer s.setAsking(false)
	_, _ = io.WriteString(s, prompt) // There is nowhere to report a failure.
	return terminal.ReadLine(ctx, s.In)
}

func (s *Streams) setAsking(asking bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asking = asking
}
