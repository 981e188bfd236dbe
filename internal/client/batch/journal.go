package batch

// A journal is JSON Lines. The first names the run. Each other says of one line of
// the input, by its place among them, that it has started, or how it has ended.

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"sync"

	"github.com/gofrs/flock"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
	"mcpq/mcpconn"
)

const journalKind = "mcpq batch journal"

// The states of a line.
const (
	started = "started"
	ended   = "ended"
	unsent  = "unsent"
)

// A record is one line of a journal after the first.
type record struct {
	Place  int    `json:"place"`
	Digest string `json:"digest"`
	State  string `json:"state"`
	// One that has ended has a Result, the server's Error, or the Failure of a task.
	Result  rawjson.Value `json:"result,omitzero"`
	Error   rawjson.Value `json:"error,omitzero"`
	Failure string        `json:"failure,omitzero"`
}

// A journal is safe for concurrent use, once it is open.
type journal struct {
	path string
	file *os.File
	lock *flock.Flock
	// earlier finds the last record that an earlier run has made of each line.
	earlier *index

	mu  sync.Mutex
	err error
}

// openJournal returns the journal of a run, which the caller must close.
func openJournal(path, run string) (_ *journal, err error) {
	j := &journal{path: path, lock: flock.New(lockPathOf(path))}
	if j.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, fault.Local.Errorf("--journal: %w", err)
	}
	locked, err := j.lock.TryLock()
	if err == nil && !locked {
		err = errors.New("another run is using it")
	}
	if err == nil {
		err = j.load(run)
	}
	if err != nil {
		j.close()
		return nil, fault.Usage.Errorf("--journal %s: %w", path, err)
	}
	return j, nil
}

// lockPathOf is another file on Windows, where a lock keeps even its holder's other handles from writing.
func lockPathOf(path string) string {
	if runtime.GOOS == "windows" {
		return path + ".lock"
	}
	return path
}

func (j *journal) close() {
	_ = j.file.Close() // Each write has been checked.
	_ = j.lock.Close() // At worst, the lock ends with this process.
	if j.earlier != nil {
		j.earlier.Discard()
	}
}

func (j *journal) load(run string) (err error) {
	if info, err := j.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	head := append(rawjson.NewObject().With("version", rawjson.Int(home.FormatVersion)).WithText("kind", journalKind).WithText("run", run), '\n')
	in := bufio.NewReader(io.NewSectionReader(j.file, 0, math.MaxInt64))
	first, _ := in.ReadSlice('\n') // Whatever is not a whole line is not the head.
	switch given := rawjson.Value(bytes.TrimSpace(first)); {
	case len(first) == 0:
		_ = j.file.Chmod(0o600) // Some file systems have no permissions.
		_, err = j.file.Write(head)
		return err
	case !given.Get("kind").Is(journalKind) || first[len(first)-1] != '\n':
		return errors.New("it is not a journal, and has been left as it is; name another file")
	case home.CheckVersion("it", given) != nil:
		return home.CheckVersion("it", given)
	case !given.Get("run").Is(run):
		return errors.New("it is of a run with another server, tool or ARGs; name another file")
	default:
		return j.loadRecords(in, int64(len(first)))
	}
}

// loadRecords drops a last line that was cut short. If that was a start, the call had yet to be sent.
func (j *journal) loadRecords(in *bufio.Reader, offset int64) (err error) {
	if j.earlier, err = newIndex(); err != nil {
		return err
	}
	for number := 2; ; number++ {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			break
		}
		var r record
		if err = cmp.Or(err, rawjson.Value(line).Decode(&r)); err != nil || r.Place < 1 || r.Place > math.MaxInt32 {
			return fmt.Errorf("its line %d is damaged; without that, a call could be made twice", number)
		}
		if err := j.earlier.put(r.Place, offset, len(line)); err != nil {
			return err
		}
		offset += int64(len(line))
	}
	if _, err = j.file.Seek(offset, io.SeekStart); err != nil {
		return err
	}
	return j.file.Truncate(offset)
}

func digestOf(line *Line) string {
	sum := sha256.Sum256(bytes.TrimSpace(line.text))
	return hex.EncodeToString(sum[:12])
}

// recordOf returns the zero record for a line that no earlier run has started.
func (j *journal) recordOf(line *Line) (r record, err error) {
	offset, size, err := j.earlier.get(line.place)
	if size == 0 || err != nil {
		return r, err
	}
	text := make(rawjson.Value, size)
	if _, err := j.file.ReadAt(text, offset); err != nil {
		return r, err
	}
	if err = text.Decode(&r); err == nil && r.State != unsent && r.Digest != digestOf(line) {
		err = fault.Usage.Errorf("--journal %s: it is of a run with other input, from line %d on; name another file", j.path, line.Number)
	}
	return r, err
}

// recall gives a line the outcome that it has had, and reports whether it has had one.
func (j *journal) recall(line *Line) bool {
	switch r, err := j.recordOf(line); {
	case err != nil:
		line.Err = j.fail(err)
	case r.State == "" || r.State == unsent:
		return false
	case r.State != ended:
		line.Err = fault.Unknown.Errorf("unknown: an earlier run sent this line and got no answer, so it may have run; it is not sent again")
	case r.Error != nil:
		line.Err = jsonrpc.DecodeError(r.Error)
	case r.Failure != "":
		line.Err = fault.Failed.Wrap(errors.New(r.Failure))
	default:
		line.Result, line.Err = r.Result, nil
	}
	return true
}

// begin must have succeeded before the line is sent.
func (j *journal) begin(line *Line) error {
	return j.write(record{Place: line.place, Digest: digestOf(line), State: started})
}

// finish leaves a line as started unless the server has answered it, or cannot have run it.
func (j *journal) finish(line *Line, secrets *secret.Set) {
	r := record{Place: line.place, Digest: digestOf(line), State: ended, Result: line.Result.OneLine()}
	switch kind := fault.KindOf(line.Err); {
	case line.Err == nil:
	case !mcpconn.MayHaveRun(line.Err):
		r.State = unsent
	case kind == fault.RPC:
		r.Result, r.Error = nil, secrets.RedactJSON(jsonrpc.EncodeError(line.Err)).OneLine()
	case kind == fault.Failed:
		r.Result, r.Failure = nil, secrets.Redact(line.Err.Error())
	default:
		return
	}
	_ = j.write(r) // The batch stops, and reports it.
}

// write takes nothing more after a failure, which may have left half a line.
func (j *journal) write(r record) error {
	line := append(rawjson.Of(r), '\n')
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err == nil {
		if _, err := j.file.Write(line); err != nil {
			j.err = fault.Local.Errorf("--journal: %w; make room, and run this again", err)
		}
	}
	return j.err
}

func (j *journal) fail(err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = cmp.Or(j.err, err)
	return j.err
}

func (j *journal) failure() error { return j.fail(nil) }
