// Package terminal reads what a person types, in a way that can be given up.
package terminal

import (
	"context"
	"os"
	"strings"
)

// ReadLine returns the next line without its ending, or why ctx ended first. It
// reads no further than that line, and nothing once it has returned.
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
