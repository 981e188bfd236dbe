// Package terminal reads lines and keys from a terminal. A context can cancel each read.
package terminal

import (
	"context"
	"os"
	"strings"
)

// ReadLine returns the next line without its line ending, or the cause of ctx if ctx ends first. It reads no further than that
// line, and leaves no read pending after it returns.
func ReadLine(ctx context.Context, in *os.File) (string, error) {
	next, done, err := byteReader(ctx, in)
	if err != nil {
		return "", err
	}
	defer done()
	var line []byte
	for {
		switch c, err := next(); {
		case err != nil && ctx.Err() != nil:
			return "", context.Cause(ctx)
		case err != nil && line == nil:
			return "", err
		case err != nil || c == '\n':
			return strings.TrimSuffix(string(line), "\r"), nil
		default:
			line = append(line, c)
		}
	}
}

func readByte(in *os.File) (byte, error) {
	var c [1]byte
	_, err := in.Read(c[:])
	return c[0], err
}
