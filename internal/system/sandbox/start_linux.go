//go:build amd64 || arm64

package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
)

// This file is the parent's side of the sandbox, which starts the helper.

// An order is the message that tells the helper what to run and what to allow.
type order struct {
	Path      string
	Argv, Env words
	Grants    []grant
	Net       bool
	// Version is the version of Landlock's ABI.
	Version int
}

// words is a list of strings whose JSON encoding preserves every byte, even in strings that are not valid UTF-8.
type words []string

func (w words) MarshalJSON() ([]byte, error) {
	exact := make([][]byte, len(w))
	for i, word := range w {
		exact[i] = []byte(word)
	}
	return json.Marshal(exact)
}

func (w *words) UnmarshalJSON(text []byte) error {
	var exact [][]byte
	err := json.Unmarshal(text, &exact)
	for _, word := range exact {
		*w = append(*w, string(word))
	}
	return err
}

// Start rewrites cmd to run the helper, calls start, and returns once the helper has execed the confined command. If start
// succeeded, the caller must wait for cmd and then call cleanUp, even if Start returns an error.
func (p *Policy) Start(cmd *exec.Cmd, start func() error) (cleanUp func(), err error) {
	version, _ := landlockVersion() // Check reports it.
	return p.startFor(version, cmd, start)
}

func (p *Policy) startFor(version int, cmd *exec.Cmd, start func() error) (cleanUp func(), err error) {
	if _, err := p.Check(); cmp.Or(err, cmd.Err) != nil {
		return nil, cmp.Or(err, cmd.Err)
	}
	temporary, err := os.MkdirTemp("", "mcpq-sandbox-")
	if err != nil {
		return nil, err
	}
	cleanUp = func() { _ = os.RemoveAll(temporary) } // The system clears its temporary folder in time.
	o, err := p.orderFor(cmd, temporary)
	if o.Version = version; err == nil {
		err = o.run(cmd, start)
	}
	return cleanUp, err
}

func (p *Policy) orderFor(cmd *exec.Cmd, temporary string) (o order, err error) {
	ownHome, err := homeFolder(p.Home)
	if err != nil {
		return o, err
	}
	if err := os.MkdirAll(ownHome, 0o700); err != nil {
		return o, home.Unwritable(err)
	}
	own, _ := ownFolders()             // Check has reported it.
	folder, _ := filepath.Abs(cmd.Dir) // Without a current folder, the command runs in its home.
	o = order{Path: cmd.Path, Argv: cmd.Args, Net: p.Net, Env: environment(cmd.Env, ownHome, temporary)}
	if !filepath.IsAbs(o.Path) {
		o.Path = filepath.Join(folder, o.Path)
	}
	r := rights{closed: slices.Concat(own, resolveAll(p.DenyRead)), readOnly: resolveAll(p.DenyWrite)}
	r.allowSystem()
	r.allowProgram(o.Path, cmd.Args[1:], folder, o.Env)
	r.allow(read, slices.Concat(p.Read, p.Programs)...)
	r.allow(write, p.Write...)
	o.Grants = append(r.grants, grant{ownHome, private}, grant{temporary, private})
	for _, path := range p.Sockets {
		o.Grants = append(o.Grants, grant{path, private})
	}
	if bundle := bundleOf(append([]string{folder, o.Path}, cmd.Args[1:]...)); bundle != "" {
		o.Grants = append(o.Grants, grant{bundle, read})
	}
	// Many programs fail if they cannot read their working folder. So a command that does not need the current folder starts in its private home.
	needsFolder := slices.ContainsFunc(cmd.Args, func(word string) bool {
		_, err := os.Stat(word)
		return err == nil && !filepath.IsAbs(word)
	})
	if cmd.Dir == "" && !needsFolder && !slices.ContainsFunc(resolveAll(slices.Concat(p.Read, p.Write)), func(path string) bool { return isWithin(path, folder) || isWithin(folder, path) }) {
		cmd.Dir = ownHome
	}
	return o, nil
}

// bundleOf returns the folder of the first unpacked bundle that one of the paths is in, or "".
func bundleOf(paths []string) string {
	state, _ := home.State() // Check has reported it.
	bundles := filepath.Join(state, "bundles") + "/"
	for _, path := range paths {
		if inside, isInside := strings.CutPrefix(filepath.Clean(path), bundles); isInside {
			name, _, _ := strings.Cut(inside, "/")
			return bundles + name
		}
	}
	return ""
}

// environment returns the command's environment, with the home and temporary folders set to its private ones. It sets
// PYTHONUSERBASE so that Python still finds the packages that the user has installed.
func environment(given []string, ownHome, temporary string) []string {
	env := []string{"PYTHONUSERBASE=" + filepath.Join(os.Getenv("HOME"), ".local")}
	env = append(env, slices.DeleteFunc(slices.Clone(given), func(pair string) bool { return strings.HasPrefix(pair, "XDG_") && slices.Contains(os.Environ(), pair) })...)
	env = append(env, "HOME="+ownHome, "TMPDIR="+temporary, "TMP="+temporary, "TEMP="+temporary)
	return (&exec.Cmd{Env: env}).Environ() // Environ keeps the last value of each name.
}

// run starts the helper and sends it the order. The helper's end of the socket closes when it execs the command, which signals success.
func (o order) run(cmd *exec.Cmd, start func() error) error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fault.Local.Wrap(err)
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "helper"), os.NewFile(uintptr(ends[1]), "helper")
	defer ours.Close()
	cmd.Path, cmd.Args, cmd.Env, cmd.ExtraFiles = "/proc/self/exe", []string{"mcpq", HelperCommand}, []string{}, []*os.File{theirs}
	err = start()
	if theirs.Close(); err != nil {
		return err
	}
	unsent := json.NewEncoder(ours).Encode(o)
	failure, err := io.ReadAll(ours)
	if len(failure) > 0 {
		err = errors.New(string(failure))
	}
	if err = cmp.Or(err, unsent); err != nil {
		return fault.Usage.Errorf("cannot start %q in the sandbox: %w", o.Argv[0], err)
	}
	return nil
}
