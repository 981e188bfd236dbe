package ask

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/terminal"
	"mcpq/output"
)

// A Dialog is a series of prompts in raw terminal mode, where mcpq reads each key as it is pressed. It is not safe for concurrent use.
type Dialog struct {
	keys   *terminal.Keyboard
	screen io.Writer
	editor *term.Terminal
	// width and height are the area that can be drawn on without wrapping or scrolling.
	width, height int
}

// Talk waits until the terminal is free, runs a Dialog, and always restores the terminal's mode afterwards.
// Ctrl-C and Ctrl-D end the Dialog with an interrupt error.
func (t *Terminal) Talk(ctx context.Context, talk func(*Dialog) error) error {
	if err := t.turn.Acquire(ctx); err != nil {
		return err
	}
	defer t.turn.Release()
	t.streams.ClearStatus()
	keys, err := terminal.OpenKeyboard(ctx, t.streams.In)
	if err != nil {
		return fault.Local.Errorf("cannot use the terminal: %w", err)
	}
	defer keys.Close()
	d := newDialog(keys, t.streams)
	if err = talk(d); errors.Is(err, terminal.ErrInterrupted) || errors.Is(err, io.EOF) {
		d.draw("\r\n")
		return output.Silent{Err: fault.Interrupted.Wrap(terminal.ErrInterrupted)}
	}
	return err
}

func newDialog(keys *terminal.Keyboard, streams *output.Streams) *Dialog {
	const usualWidth, usualHeight = 80, 24
	width, height, _ := term.GetSize(int(streams.Err.Fd())) // If the size is unknown, the defaults apply.
	if width <= 0 || height <= 0 {
		width, height = usualWidth, usualHeight
	}
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, streams.Err}, "")
	_ = editor.SetSize(width, height) // SetSize can fail only when it redraws, and nothing is drawn yet.
	return &Dialog{keys: keys, screen: streams.Err, editor: editor, width: width - 1, height: height - 1}
}

// draw writes text without escaping it. Text that is not mcpq's own must go through output.Fit first.
func (d *Dialog) draw(text string) {
	_, _ = io.WriteString(d.screen, text) // If the terminal is closed, the next read reports it.
}

func (d *Dialog) say(text string) {
	const maxLines = 4
	d.draw(output.Fit(text, maxLines*d.width) + "\r\n")
}

// ask reads a line, in which Tab completes one of the choices.
func (d *Dialog) ask(prompt string, choices []string) (string, error) {
	d.editor.SetPrompt(output.Fit(prompt, d.width) + " ")
	d.editor.AutoCompleteCallback = func(line string, _ int, key rune) (string, int, bool) {
		for _, choice := range choices {
			if key == '\t' && strings.HasPrefix(choice, line) && output.Fit(choice, len(choice)) == choice {
				return choice, len(choice), true
			}
		}
		return "", 0, false
	}
	line, err := d.editor.ReadLine()
	if errors.Is(err, term.ErrPasteIndicator) {
		err = nil
	}
	return line, err
}

// Confirm asks a yes-or-no question. Any answer other than yes counts as no.
func (d *Dialog) Confirm(question string) (bool, error) {
	line, err := d.ask(question+" [y/N]", nil)
	return isYes(line), err
}

func isYes(line string) bool { return strings.HasPrefix(strings.ToLower(strings.TrimSpace(line)), "y") }

// ReadHidden prompts for a value without echoing it. A pasted value may have several lines.
func (t *Terminal) ReadHidden(ctx context.Context, prompt string) (value []byte, err error) {
	const pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	err = t.Talk(ctx, func(d *Dialog) error {
		d.editor.SetBracketedPasteMode(true)
		defer d.editor.SetBracketedPasteMode(false)
		d.draw(output.Fit(prompt, d.width) + " ")
		for isPasting := false; ; {
			c, err := d.keys.ReadByte()
			switch {
			case err != nil:
				return err
			case c == '\r' && isPasting:
				value = append(value, '\n')
			case isPasting:
				var hasEnded bool
				value, hasEnded = bytes.CutSuffix(append(value, c), []byte(pasteEnd))
				isPasting = !hasEnded
			case c == '\r' || c == '\n' || c == 'D'-'@':
				d.draw("\r\n")
				return nil
			case c == byte(terminal.Backspace) || c == '\b':
				_, size := utf8.DecodeLastRune(value)
				value = value[:len(value)-size]
			case c == byte(terminal.ClearLine):
				value = nil
			default:
				value, isPasting = bytes.CutSuffix(append(value, c), []byte(pasteStart))
			}
		}
	})
	return value, err
}
