package terminal

import (
	"context"
	"errors"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/term"
)

// ErrInterrupted is Ctrl-C, which sends no signal while a Keyboard is open.
var ErrInterrupted = errors.New("interrupted")

// A Keyboard reads a terminal in raw mode: it returns each key as it is pressed, without echo. One goroutine uses it, and then calls Close.
type Keyboard struct {
	// Close puts the terminal back as it was.
	Close func()
	next  func() (byte, error)
}

// OpenKeyboard returns a Keyboard whose reads fail when ctx ends.
func OpenKeyboard(ctx context.Context, in *os.File) (*Keyboard, error) {
	next, done, err := byteReader(ctx, in)
	if err != nil {
		return nil, err
	}
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		done()
		return nil, err
	}
	return &Keyboard{next: next, Close: func() {
		_ = term.Restore(int(in.Fd()), before) // That fails only if the terminal has gone.
		done()
	}}, nil
}

// ReadByte implements io.ByteReader.
func (k *Keyboard) ReadByte() (byte, error) {
	const ctrlC = 3
	c, err := k.next()
	if c == ctrlC {
		return 0, ErrInterrupted
	}
	return c, err
}

// Read returns one byte at a time, so that a line editor cannot buffer input that was typed for the next question.
func (k *Keyboard) Read(p []byte) (n int, err error) {
	if p[0], err = k.ReadByte(); err != nil {
		return 0, err
	}
	return 1, nil
}

// A Key is a character, or one of the constants.
type Key rune

// These are the keys that do not produce text. The up and down arrows have the values of their equivalents, Ctrl-P and Ctrl-N.
const (
	Enter     Key = '\r'
	Up        Key = 'P' - '@'
	Down      Key = 'N' - '@'
	Backspace Key = 0x7f
	ClearLine Key = 'U' - '@'
)

// Key reads the next key. It returns 0 for an escape sequence that it does not recognize.
func (k *Keyboard) Key() (Key, error) {
	const ctrlD, escape = 4, 0x1b
	c, err := k.ReadByte()
	switch c {
	case ctrlD:
		return 0, io.EOF
	case '\n':
		return Enter, nil
	case '\b':
		return Backspace, nil
	case '\t':
		return Down, nil
	case escape:
		return k.sequence()
	}
	text := []byte{c}
	for err == nil && !utf8.FullRune(text) {
		c, err = k.ReadByte()
		text = append(text, c)
	}
	r, _ := utf8.DecodeRune(text)
	return Key(r), err
}

func (k *Keyboard) sequence() (Key, error) {
	c, err := k.ReadByte()
	if c != '[' && c != 'O' {
		return 0, err
	}
	for c = 0; err == nil && c < '@'; {
		c, err = k.ReadByte()
	}
	return map[byte]Key{'A': Up, 'B': Down}[c], err
}
