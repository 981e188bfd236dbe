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

// A journal is JSON Lines. The first names the run. Each other lists the run's servers, or says
// of one line of the input that it has started, or how it has ended. Version 1 lists no servers.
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
	// Place is the same in the records of one line. Each run numbers its lines on from the last run's.
	Place  int64  `json:"place,omitzero"`
	Digest string `json:"digest,omitzero"`
	State  string `json:"state,omitzero"`
	// One that has ended has a Result, the server's Error, or the Failure of a task.
	Result  rawjson.Value `json:"result,omitzero"`
	Error   rawjson.Value `json:"error,omitzero"`
	Failure string        `json:"failure,omitzero"`
	// Servers stands alone. It has a digest of each real server, by its name.
	Servers map[string]string `json:"servers,omitzero"`
}

// A journal is safe for concurrent use once it is open, except for earlier.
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

// lockPathOf is another file on Windows, where a lock keeps even its holder's other handles from writing.
func lockPathOf(path string) string {
	if runtime.GOOS == "windows" {
		return path + ".lock"
	}
	return path
}

func (j *journal) close() {
	_ = j.file.Sync()  // If the ends of the last lines are lost, those lines count as unknown, which is safe.
	_ = j.file.Close() // Each write has been checked.
	_ = j.lock.Close() // At worst, the lock ends with this process.
}

func (j *journal) load(run string, maxRecord int) (err error) {
	head := append(rawjson.NewObject().With("version", rawjson.Int(journalVersion)).WithText("kind", journalKind).WithText("run", run), '\n')
	in := bufio.NewReader(io.NewSectionReader(j.file, 0, math.MaxInt64))
	first, _ := in.ReadSlice('\n') // Whatever is not a whole line is not the head.
	switch given := rawjson.Value(bytes.TrimSpace(first)); {
	case len(first) < len(head) && bytes.HasPrefix(head, first): // It is new, or a full disk has cut its head short.
		_ = j.file.Chmod(0o600) // Some file systems have no permissions.
		_, err = j.file.Write(head[len(first):])
		outfile.SyncName(j.path)
		return err
	case !given.Get("kind").Is(journalKind) || first[len(first)-1] != '\n':
		return errors.New("it is not a journal, and has been left as it is; name another file")
	case given.Get("version").Float() > journalVersion:
		return fmt.Errorf("it has format version %s, and this mcpq reads up to %d; upgrade mcpq", given.Get("version"), journalVersion)
	case !given.Get("run").Is(run):
		return errors.New("it is of a run with another server, tool or ARGs; name another file")
	default:
		return j.loadRecords(in, int64(len(first)), maxRecord)
	}
}

// loadRecords drops a last line that was cut short. If that was a start, the call had yet to be sent.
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
			return os.Truncate(j.path, offset) // Windows cannot do that through a handle that appends.
		case err != nil:
			return err
		case !j.loadRecord(line, offset):
			return fmt.Errorf("its line %d is damaged; without that, a call could be made twice", number)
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

// bind refuses a journal of which a server has changed or gone. A group may have gained members.
func (j *journal) bind(servers map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(j.servers)) {
		if servers[name] != j.servers[name] && j.earlier.left > 0 {
			return fault.Usage.Errorf("--journal %s: it is of a run in which %s was another server; name another file", j.path, name)
		}
	}
	if maps.Equal(servers, j.servers) {
		return nil
	}
	_, _ = j.write(record{Servers: servers}) // The next line reports it.
	return j.failure()
}

// recall gives a line the outcome that it has had.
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

// begin must have succeeded before the line is sent. It returns once the record is on the disk. Lines that begin together share one sync.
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
		_, _ = j.write(j.recordOf(line, unsent)) // Without it, the line counts as unknown, which is safe.
		return j.fail(err)
	}
	j.synced = count
	return nil
}

// finish leaves a line as started unless the server has answered it, or cannot have run it.
func (j *journal) finish(line *Line, secrets *secret.Set) {
	r := j.recordOf(line, ended)
	switch kind := client.KindOf(line.Err); {
	case line.Err == nil:
		r.Result = line.Result.OneLine()
	case !mcpconn.MayHaveRun(line.Err):
		r.State = unsent
	case kind == fault.RPC:
		r.Error = secrets.RedactJSON(jsonrpc.EncodeError(line.Err)).OneLine()
	case kind == fault.Failed:
		r.Failure = secrets.Redact(line.Err.Error())
	default:
		return
	}
	_, _ = j.write(r) // The batch stops, and reports it.
}

// write returns how many records there are now. It takes nothing more after a failure, which may have left half a line.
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
		return fault.Local.Errorf("--journal: %w; make room, and run this again", err)
	}
	return nil
}
