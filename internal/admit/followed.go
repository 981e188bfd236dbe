package admit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/system/textfile"
)

// rereadInterval is how often a file is polled for edits.
const rereadInterval = 400 * time.Millisecond

// A Log shows notes and warnings to the proxy's operator.
type Log interface {
	Notef(format string, args ...any)
	Warn(line string)
}

// A followed holds the last valid contents of a file that is reloaded when it changes. It is safe for concurrent use.
type followed[T any] struct{ atomic.Pointer[T] }

// follow loads a file, and then polls it in the background until ctx ends. A pipe or other non-regular file is read only once.
func (f *followed[T]) follow(ctx context.Context, path string, parse func(text []byte) (*T, error), log Log) error {
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	contents, err := parse(text)
	if f.Store(contents); err == nil && checkRegular(path) == nil {
		go f.reread(ctx, path, text, parse, log)
	}
	return err
}

// reread polls the file. It acts on a change only after two polls in a row give the same result, so that a file
// which an editor has half written does not lock callers out.
func (f *followed[T]) reread(ctx context.Context, path string, first []byte, parse func([]byte) (*T, error), log Log) {
	last, failure, isHandled := first, fmt.Sprint(nil), true
	for wait.For(ctx, rereadInterval) == nil {
		text, err := readRegular(path)
		if problem := fmt.Sprint(err); !bytes.Equal(text, last) || problem != failure {
			last, failure, isHandled = text, problem, false
			continue
		}
		if isHandled {
			continue
		}
		var contents *T
		if isHandled = true; err == nil {
			contents, err = parse(text)
		}
		if err != nil {
			log.Warn(err.Error() + "; keeping the file's last valid contents")
		} else {
			f.Store(contents)
			log.Notef("%s has been read again", path)
		}
	}
}

func readRegular(path string) ([]byte, error) {
	if err := checkRegular(path); err != nil {
		return nil, err
	}
	return textfile.Read(path)
}

func checkRegular(path string) error {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is no longer a regular file", path)
	}
	return err
}
