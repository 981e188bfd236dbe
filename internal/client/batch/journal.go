package batch

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/gofrs/flock"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/units"
	"mcpq/internal/client"
	"mcpq/internal/system/outfile"
	"mcpq/internal/wire/jsonrpc"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
	"mcpq/mcpconn"
)

// A journal is a JSON Lines file. The first line is a header that identifies the run. Every other line either lists the run's servers, or
// records that the call for an input line has started or how it has ended. Version 1 does not list servers.
const (
	journalKind    = "mcpq batch journal"
	journalVersion = 2
)

// The states of a line.
const (
	started = "started"
	ended   = "ended"
	unsent  = "unsent"
)

// A record is one line of a journal after the first.
type record struct {
	// Place is the same in all records of one input line. Each run continues the numbering of the previous run.
	Place  int64  `json:"place,omitzero"`
	Digest string `json:"digest,omitzero"`
	State  string `json:"state,omitzero"`
	// A record with the state "ended" has a Result, the server's Error, or the Failure of a task.
	Result  rawjson.Value `json:"result,omitzero"`
	Error   rawjson.Value `json:"error,omitzero"`
	Failure string        `json:"failure,omitzero"`
	// Servers maps the name of each real server to its digest. A record with Servers has no other fields.
	Servers map[string]string `json:"servers,omitzero"`
}

// A journal is safe for concurrent use once it is open, except for its field earlier.
type journal struct {
	path    string
	file    *os.File
	lock    *flock.Flock
	earlier history
	servers map[string]string

	// syncing is held during a sync, and guards synced, which is how many of the records are on the disk.
	syncing sync.Mutex
	synced  int

	mu      sync.Mutex
	written int
	isTorn  bool
	err     error
}

// openJournal returns the journal of a run, which the caller must close.
func openJournal(path, run string, maxRecord int) (_ *journal, err error) {
	if outfile.IsStream(path) {
		return nil, fault.Usage.Errorf("--journal %s: it is not a regular file", path)
	}
	j := &journal{path: path, lock: flock.New(lockPathOf(path))}
	if j.file, err = outfile.Append(path); err != nil {
		return nil, fault.Local.Errorf("--journal: %w", err)
	}
	locked, err := j.lock.TryLock()
	if err == nil && !locked {
		err = errors.New("another run is using it")
	}
	if err == nil {
		err = j.load(run, maxRecord)
	}
	if err != nil {
		j.close()
		return nil, fault.Usage.Errorf("--journal %s: %w", path, err)
	}
	return j, nil
}

// lockPathOf returns the file to lock. Windows needs a separate file, because a lock there blocks writes even through the
// holder's other handles.
func lockPathOf(path string) string {
	if runtime.GOOS == "windows" {
		return path + ".lock"
	}
	return path
}

func (j *journal) close() {
	_ = j.file.Sync()  // If the last records are lost, those lines count as unknown, which is safe.
	_ = j.file.Close() // Each write has been checked.
	_ = j.lock.Close() // At worst, the lock ends with this process.
}

func (j *journal) load(run string, maxRecord int) (err error) {
	head := append(rawjson.NewObject().With("version", rawjson.Int(journalVersion)).WithText("kind", journalKind).WithText("run", run), '\n')
	in := bufio.NewReader(io.NewSectionReader(j.file, 0, math.MaxInt64))
	first, _ := in.ReadSlice('\n') // An incomplete line is handled below.
	switch given := rawjson.Value(bytes.TrimSpace(first)); {
	case len(first) < len(head) && bytes.HasPrefix(head, first): // The file is new, or a full disk truncated its header.
		_ = j.file.Chmod(0o600) // Some file systems have no permissions.
		_, err = j.file.Write(head[len(first):])
		outfile.SyncName(j.path)
		return err
	case !given.Get("kind").Is(journalKind) || first[len(first)-1] != '\n':
		return errors.New("it is not a journal, and has been left as it is; name another file")
	case given.Get("version").Float() > journalVersion:
		return fmt.Errorf("it has format version %s, and this mcpq reads up to %d; upgrade mcpq", given.Get("version"), journalVersion)
	case !given.Get("run").Is(run):
		return errors.New("it belongs to a run with a different server, tool or ARGs; name another file")
	default:
		return j.loadRecords(in, int64(len(first)), maxRecord)
	}
}

// loadRecords reads the records and removes a truncated last line. If that line recorded a start, the call had not been sent yet.
func (j *journal) loadRecords(in *bufio.Reader, offset int64, maxRecord int) error {
	var line []byte
	for number := 2; ; number++ {
		err := bufio.ErrBufferFull
		for line = line[:0]; errors.Is(err, bufio.ErrBufferFull) && len(line) <= maxRecord; {
			var part []byte
			part, err = in.ReadSlice('\n')
			line = append(line, part...)
		}
		switch {
		case len(line) > maxRecord:
			return fmt.Errorf("its line %d is larger than the limit of %s; if a result was that large, raise --max-message", number, units.FormatSize(maxRecord))
		case errors.Is(err, io.EOF):
			return os.Truncate(j.path, offset) // Windows cannot truncate through a handle opened for appending.
		case err != nil:
			return err
		case !j.loadRecord(line, offset):
			return fmt.Errorf("its line %d is damaged, so resuming could make a call twice; repair that line, or name another file", number)
		}
		offset += int64(len(line))
	}
}

func (j *journal) loadRecord(text []byte, offset int64) (isValid bool) {
	const maxPlace = 1 << 53
	var r record
	if rawjson.Value(text).Decode(&r) != nil {
		return false
	}
	if r.Servers != nil {
		j.servers = r.Servers
		return true
	}
	sum, err := hex.DecodeString(r.Digest)
	if err != nil || len(sum) != len(digest{}) || r.Place < 1 || r.Place > maxPlace {
		return false
	}
	j.earlier.add(sentLine{digest(sum), int32(len(text)), r.Place, offset}, r.State)
	return true
}

// bind records the run's servers. It fails if a server of an earlier run has changed or is gone. New group members are allowed.
func (j *journal) bind(servers map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(j.servers)) {
		if servers[name] != j.servers[name] && j.earlier.left > 0 {
			return fault.Usage.Errorf("--journal %s: it belongs to a run in which %s was a different server; name another file", j.path, name)
		}
	}
	if maps.Equal(servers, j.servers) {
		return nil
	}
	_, _ = j.write(record{Servers: servers}) // j.failure reports any error.
	return j.failure()
}

// retireUnmatched records the earlier calls that the input lacks as unsent, so that later runs do not miss them.
func (j *journal) retireUnmatched() error {
	for sent := range j.earlier.unmatched {
		_, _ = j.write(record{Place: sent.place, Digest: hex.EncodeToString(sent.digest[:]), State: unsent}) // j.failure reports any error.
	}
	return j.failure()
}

// recall sets a line's outcome from its record in the journal.
func (j *journal) recall(line *Line) {
	var r record
	text := make(rawjson.Value, line.earlier.size)
	_, err := j.file.ReadAt(text, line.earlier.offset)
	switch err = cmp.Or(err, text.Decode(&r)); {
	case err != nil:
		line.Err = j.fail(err)
	case r.State != ended:
		line.Err = fault.Unknown.Errorf("unknown: an earlier run sent this line and got no answer, so it may have run; it is not sent again")
	case r.Error != nil:
		line.Err = jsonrpc.DecodeError(r.Error)
	case r.Failure != "":
		line.Err = fault.Failed.Wrap(errors.New(r.Failure))
	default:
		line.Result, line.Err = r.Result, nil
	}
}

func (j *journal) recordOf(line *Line, state string) record {
	sum, place := digestOf(line), j.earlier.lastPlace+line.place
	if line.earlier != nil { // It is being sent again.
		place = line.earlier.place
	}
	return record{Place: place, Digest: hex.EncodeToString(sum[:]), State: state}
}

// begin records that a line has started, and returns once the record is on disk. The line must not be sent unless begin succeeds. Lines that
// begin at the same time share one sync.
func (j *journal) begin(line *Line) error {
	count, err := j.write(j.recordOf(line, started))
	if err != nil {
		return err
	}
	j.syncing.Lock()
	defer j.syncing.Unlock()
	if j.synced >= count {
		return nil
	}
	j.mu.Lock()
	count, err = j.written, j.err
	j.mu.Unlock()
	if err == nil { // A sync that follows a failed one may succeed, although the data is lost.
		err = j.file.Sync()
	}
	if err != nil {
		_, _ = j.write(j.recordOf(line, unsent)) // If this fails, the line counts as unknown, which is safe.
		return j.fail(err)
	}
	j.synced = count
	return nil
}

// finish records a line's outcome. If the call may have run but got no answer, the line stays in the state "started".
func (j *journal) finish(line *Line, secrets *secret.Set) {
	r, err := j.recordOf(line, ended), client.LastAttempt(line.Err)
	switch kind := client.KindOf(err); {
	case err == nil:
		r.Result = line.Result.OneLine()
	case !mcpconn.MayHaveRun(err):
		r.State = unsent
	case kind == fault.RPC:
		r.Error = secrets.RedactJSON(jsonrpc.EncodeError(err)).OneLine()
	case kind == fault.Failed:
		r.Failure = secrets.Redact(err.Error())
	default:
		return
	}
	_, _ = j.write(r) // A write error stops the batch, which reports it.
}

// write appends a record, and returns the number of records so far. After a failed write, which may have left a partial
// line, it writes nothing more.
func (j *journal) write(r record) (count int, err error) {
	line := append(rawjson.Of(r), '\n')
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.written++; !j.isTorn {
		_, err = j.file.Write(line)
		j.isTorn, j.err = err != nil, cmp.Or(j.err, err)
	}
	return j.written, j.err
}

func (j *journal) fail(err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = cmp.Or(j.err, err)
	return j.err
}

func (j *journal) failure() error {
	if err := j.fail(nil); err != nil {
		return fault.Local.Errorf("--journal: %w; free some disk space, and run this again", err)
	}
	return nil
}
