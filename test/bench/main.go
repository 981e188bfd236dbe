//go:build linux

// Command bench measures mcpq beside its peers, and prints Markdown tables.
// Arguments, if any, choose among: calls, real, large, bridges, parallel, scripts, pages, sandbox, batches, scale, groups, callers.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"mcpq/test/rig"
)

type bench struct {
	*rig.Rig
	url string // of the trivial server
	// servers is a config file with the members of a large group, or empty for trivial ones.
	servers string
}

func main() {
	servers := flag.String("servers", "", "a config file with the members of a large group")
	flag.Parse()
	if err := run(*servers, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

// failure carries an error out of the measurements, which have no use for one.
type failure struct{ error }

func (failure) Helper()           {}
func (failure) Fatal(args ...any) { panic(failure{fmt.Errorf("%s", fmt.Sprint(args...))}) }

func must[T any](value T, err error) T { return rig.Must(value, err)(failure{}) }

func run(servers string, chosen []string) (err error) {
	r, err := rig.New(map[string]string{"mcpq": ".", "trivial": "./test/bench/trivial", "relay": "./test/bench/relay", "peer": "./test/peer/cmd"})
	if err != nil {
		return err
	}
	defer r.Close()
	address, _, err := r.Listen("trivial", "-http", "127.0.0.1:{port}")
	if err != nil {
		return err
	}
	defer func() {
		if stopped := recover(); stopped != nil {
			err = fmt.Errorf("%v", stopped)
		}
	}()
	b := bench{r, "http://" + address + "/mcp", servers}
	for _, part := range []struct {
		name string
		run  func()
	}{
		{"calls", b.calls}, {"real", b.real}, {"large", b.large}, {"scripts", b.scripts}, {"pages", b.pages}, {"sandbox", b.sandbox}, {"batches", b.batches},
		{"bridges", b.bridges}, {"parallel", b.parallel}, {"scale", b.scale}, {"groups", b.groups}, {"callers", b.callers},
	} {
		if len(chosen) == 0 || slices.Contains(chosen, part.name) {
			part.run()
		}
	}
	return nil
}

func table(title string, columns ...string) {
	fmt.Printf("\n%s\n\n| %s |\n|%s\n", title, strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

func ms(d time.Duration) string {
	if d >= 100*time.Millisecond {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.3g ms", float64(d.Microseconds())/1000)
}

func mib(kib int64) string { return fmt.Sprintf("%.0f MiB", float64(kib)/1024) }

func median[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[len(values)/2]
}

// find returns the path of a program that was built, of an npm peer, or of one on PATH.
func (b bench) find(name string) (string, bool) {
	for _, path := range []string{b.Bin(name), filepath.Join(rig.Root(), "test", "bench", "peers", "node_modules", ".bin", name), name} {
		if found, err := exec.LookPath(path); err == nil {
			return found, true
		}
	}
	return "", false
}

func (b bench) command(argv ...string) *exec.Cmd {
	path, _ := b.find(argv[0])
	cmd := exec.Command(path, argv[1:]...)
	cmd.Dir, cmd.Env = b.Dir, append(os.Environ(), b.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// start returns how to stop a command's whole group, which is also done if it takes too long.
func start(cmd *exec.Cmd) (stop func()) {
	must(0, cmd.Start())
	kill := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	overdue := time.AfterFunc(3*time.Minute, kill)
	return func() {
		overdue.Stop()
		_ = cmd.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(5*time.Second, kill).Stop()
		_ = cmd.Wait()
		kill()
	}
}

// peak returns the most memory, in KiB, that a running process has had.
func peak(pid int) (kib int64) {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM:")
	must(fmt.Sscan(rest, &kib))
	return kib
}
