// Package asksocket carries a question from a manifest's command to the mcpq that started it, and the answer back.
//
// The command's environment has a socket address and a secret that is valid for one run. The command sends the secret's digest
// and mcpq replies with the secret, so each side authenticates the other. An inherited file descriptor would not work: Windows
// has none, and Python and Node close them when they start a subprocess.
package asksocket

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/wire/rawjson"
)

// variable holds the network, the address and the secret. It is set for every command of a manifest.
const variable = "MCPQ_ASK"

// maxMessage bounds a question, and an answer.
const maxMessage = 16 << 20

// A reply has either an Answer or an Error.
type reply struct {
	Answer rawjson.Value `json:"answer,omitzero"`
	Error  string        `json:"error,omitzero"`
}

// IsOffered reports whether this process is part of a manifest's command.
func IsOffered() bool { return os.Getenv(variable) != "" }

// Ask sends a question to the mcpq that started this process's command, and waits for the answer.
func Ask(ctx context.Context, question rawjson.Value) (rawjson.Value, error) {
	if question = question.OneLine(); len(question) >= maxMessage {
		return nil, fault.Usage.Errorf("the question is larger than %s", units.FormatSize(maxMessage))
	}
	r, err := exchange(ctx, os.Getenv(variable), question)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, fault.Input.Errorf("nobody can be asked, since the call has ended or the mcpq that runs it cannot be reached: %w", err)
	case r.Error != "":
		return nil, fault.Input.Errorf("nobody can be asked: %s", r.Error)
	default:
		return r.Answer, nil
	}
}

func exchange(ctx context.Context, directions string, question rawjson.Value) (r reply, err error) {
	words := strings.Fields(directions)
	if len(words) != 3 {
		return r, errors.New(directions) // If mcpq could not listen, the variable says why.
	}
	network, address, secret := words[0], words[1], words[2]
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return r, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // Closing unblocks a pending read.
	lines := newLines(conn)
	if proof, err := say(conn, lines, []byte(digest(secret))); err != nil || string(proof) != secret {
		return r, cmp.Or(err, errors.New("another program is listening at mcpq's address"))
	}
	line, err := say(conn, lines, question)
	if err != nil {
		return r, err
	}
	err = rawjson.Value(line).Decode(&r)
	return r, err
}

func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func newLines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxMessage)
	return lines
}

// say sends a line, and returns the one that comes back.
func say(w io.Writer, lines *bufio.Scanner, line []byte) ([]byte, error) {
	if _, err := fmt.Fprintf(w, "%s\n", line); err != nil {
		return nil, err
	}
	if !lines.Scan() {
		return nil, cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
	}
	return lines.Bytes(), nil
}
