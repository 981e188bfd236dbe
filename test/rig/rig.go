// Package rig builds and runs the programs that tests and benchmarks need.
package rig

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"mcpq/internal/base/wait"
	"mcpq/internal/system/child"
)

// Timeout bounds every wait. It is reached only when something is broken.
const Timeout = 60 * time.Second

// Root returns the root of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

// Rig is a temporary folder with programs and a home, and the processes started from it. It is safe for concurrent use.
type Rig struct {
	Dir string
	Env []string

	mu        sync.Mutex
	processes []*Process
}

// New builds packages, by the name that each is to have. The caller must Close the Rig.
func New(packages map[string]string) (*Rig, error) {
	dir, err := os.MkdirTemp("", "mcpq-rig-")
	if err != nil {
		return nil, err
	}
	r := &Rig{Dir: dir}
	for name, path := range packages {
		build := exec.Command("go", "build", "-o", r.Bin(name), path)
		// Under make, this is the build that users get.
		build.Dir, build.Env = Root(), append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS="+os.Getenv("GOFLAGS")+" "+os.Getenv("BUILD_FLAGS"))
		if out, err := build.CombinedOutput(); err != nil {
			r.Close()
			return nil, fmt.Errorf("building %s: %w\n%s", path, err, out)
		}
	}
	node := filepath.Join(Root(), "test", "node")
	r.Env = append(HomeIn(dir),
		"PATH="+strings.Join([]string{r.Bin(""), filepath.Join(node, "node_modules", ".bin"), os.Getenv("PATH")}, string(os.PathListSeparator)),
		fmt.Sprintf("NODE_OPTIONS=--require %q", filepath.Join(node, "loopback.cjs")))
	return r, os.MkdirAll(filepath.Join(dir, "home"), 0o700)
}

// HomeIn returns the variables that keep a program out of the user's own home.
func HomeIn(dir string) []string {
	home, windows := filepath.Join(dir, "home"), []string{"LOCALAPPDATA="}
	if runtime.GOOS == "windows" {
		windows = []string{"USERPROFILE=" + home, "APPDATA=" + home + `\AppData\Roaming`, "LOCALAPPDATA=" + home + `\AppData\Local`}
	}
	return append(windows,
		"HOME="+home, "MCPQ_HOME=", "MCPQ_CONFIG=", "CODEX_HOME=", "CLAUDE_CONFIG_DIR=",
		"GEMINI_CLI_HOME=", "COPILOT_HOME=", "CLINE_DIR=", "CLINE_DATA_DIR=", "CLINE_MCP_SETTINGS_PATH=", "KIRO_HOME=", "MCPORTER_CONFIG=",
		"XDG_CONFIG_HOME=", "XDG_STATE_HOME=", "XDG_CACHE_HOME=", "XDG_DATA_HOME=", "NO_PROXY=*", "no_proxy=*",
		"DBUS_SESSION_BUS_ADDRESS=unix:path="+filepath.Join(dir, "no-bus"),
	)
}

// Bin returns the path of a program that was built.
func (r *Rig) Bin(name string) string { return filepath.Join(r.Dir, "bin", name) }

// Close stops every process, and removes the folder.
func (r *Rig) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.processes {
		p.Stop()
	}
	_ = os.RemoveAll(r.Dir)
}

// Output runs a command to its end, and returns its stdout and stderr together.
func (r *Rig) Output(ctx context.Context, argv ...string) (string, error) {
	var out bytes.Buffer
	err := child.Run(ctx, child.Spec{Argv: viaEnv(argv), Env: r.Env, Dir: r.Dir, Stdout: &out, Stderr: &out})
	return out.String(), err
}

// viaEnv has a command looked up in its own PATH, not in this process's.
func viaEnv(argv []string) []string { return append([]string{"env"}, argv...) }

// Process is a server that was started.
type Process struct {
	*child.Process
	stdout *bufio.Reader
	Stderr child.Stderr
}

// Start starts a command, which may begin with NAME=VALUE words.
func (r *Rig) Start(argv ...string) (*Process, error) {
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childOut.Close()
	p := &Process{stdout: bufio.NewReader(stdout)}
	p.Process, err = child.Start(child.Spec{Argv: viaEnv(argv), Env: r.Env, Dir: r.Dir, Stdout: childOut, Stderr: &p.Stderr})
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.processes = append(r.processes, p)
	return p, nil
}

// Stop stops the process and its group.
func (p *Process) Stop() { p.Process.Stop(0) }

// Serve starts a command that prints its URL when it is ready.
func (r *Rig) Serve(argv ...string) (url string, p *Process, err error) {
	if p, err = r.Start(argv...); err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	line, err := wait.Do(ctx, func() (string, error) { return p.stdout.ReadString('\n') })
	if err != nil {
		return "", nil, fmt.Errorf("%s printed no URL: %w\n%s", argv[0], err, p.Stderr.Tail())
	}
	go p.discardOutput()
	return strings.TrimSpace(line), p, nil
}

// Listen starts a command that listens on the port that it is given in place of {port}.
func (r *Rig) Listen(argv ...string) (address string, p *Process, err error) {
	port, err := FreePort()
	if err != nil {
		return "", nil, err
	}
	words := make([]string, len(argv))
	for i, word := range argv {
		words[i] = strings.ReplaceAll(word, "{port}", port)
	}
	if p, err = r.Start(words...); err != nil {
		return "", nil, err
	}
	go p.discardOutput()
	address = "127.0.0.1:" + port
	if !Eventually(func() bool { return IsListening(address) }) {
		return "", nil, fmt.Errorf("%v does not listen:\n%s", argv, p.Stderr.Tail())
	}
	return address, p, nil
}

func (p *Process) discardOutput() { _, _ = io.Copy(io.Discard, p.stdout) }

// FreePort returns a loopback port on which nothing listens. It is below those
// that the system hands out, so it stays free while a server restarts.
func FreePort() (port string, err error) {
	const first, count, tries = 12000, 20000, 100
	for range tries {
		port = strconv.Itoa(first + rand.IntN(count))
		var listener net.Listener
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, listener.Close()
		}
	}
	return "", err
}

// IsListening reports whether an address accepts connections.
func IsListening(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

// Eventually polls a condition that nothing signals, and reports whether it came to hold.
func Eventually(condition func() bool) bool {
	for deadline := time.Now().Add(Timeout); !condition(); <-time.After(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
