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

// A Dialog is a conversation in which mcpq has each key as it is pressed. One goroutine uses it.
type Dialog struct {
	keys   *terminal.Keyboard
	screen io.Writer
	editor *term.Terminal
	// width and height are what may be drawn on without wrapping or scrolling.
	width, height int
}

// Talk runs a Dialog in its turn, and puts the terminal back however that ends. Ctrl-C and Ctrl-D end it as an interrupt.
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
	width, height, _ := term.GetSize(int(streams.Err.Fd())) // Where that is not known, it is the usual.
	if width <= 0 || height <= 0 {
		width, height = usualWidth, usualHeight
	}
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, streams.Err}, "")
	_ = editor.SetSize(width, height) // It has nothing to draw yet.
	return &Dialog{keys: keys, screen: streams.Err, editor: editor, width: width - 1, height: height - 1}
}

// draw takes only mcpq's own text, and what has been through output.Fit.
func (d *Dialog) draw(text string) {
	_, _ = io.WriteString(d.screen, text) // The next read reports a terminal that has gone.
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

// Confirm takes anything but a yes for a no.
func (d *Dialog) Confirm(question string) (bool, error) {
	line, err := d.ask(question+" [y/N]", nil)
	return isYes(line), err
}

func isYes(line string) bool { return strings.HasPrefix(strings.ToLower(strings.TrimSpace(line)), "y") }

// ReadHidden asks for a value, and does not show what is typed. A value that is pasted may have several lines.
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
