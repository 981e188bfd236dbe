//go:build amd64 || arm64

package sandbox

import (
	"crypto/rand"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mcpq/internal/system/home"

	"golang.org/x/sys/unix"
)

// TestMain is also the helper, and a command that says whether it can connect to a socket and can make a pair of them.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case HelperCommand:
		log.Fatal(RunHelper())
	case "probe":
		_, dialErr := net.Dial("unix", os.Args[1])
		_, streamErr := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		_, datagramErr := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		_, socketErr := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		fmt.Print(dialErr == nil, socketErr == nil, streamErr == nil, datagramErr == nil)
	default:
		m.Run()
	}
}

func TestTheFilterClosesUnixSocketsWhereLandlockCannot(t *testing.T) {
	t.Setenv("MCPQ_HOME", t.TempDir())
	p := &Policy{Home: "probe"}
	if _, err := p.Check(); err != nil && os.Getenv("MCPQ_TEST_ALL") == "" {
		t.Skip(err)
	}
	path := "@" + rand.Text()
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if got, err := exec.Command(os.Args[0], path, "probe").Output(); string(got) != "true true true true" {
		t.Fatalf("outside the sandbox: %s, %v", got, err)
	}
	var out strings.Builder
	cmd := exec.Command(os.Args[0], path, "probe")
	cmd.Stdout = &out
	cleanUp, err := p.startFor(scopingVersion, cmd, cmd.Start)
	if err != nil {
		t.Fatal(err)
	}
	defer cleanUp()
	if err := cmd.Wait(); err != nil || out.String() != "false false true false" {
		t.Errorf("inside: %s, %v", &out, err)
	}
}

func TestAProgramsOwnFilesAreFound(t *testing.T) {
	t.Setenv("MCPQ_HOME", t.TempDir())
	state, _ := home.State()
	bundle := filepath.Join(state, "bundles", "one")
	if got := bundleOf([]string{"/elsewhere", bundle + "/../../secrets", bundle + "/server/main.py"}); got != bundle {
		t.Errorf("the bundle is %q", got)
	}
	if got := scriptIn("python3", []string{"-u", "-W", "ignore", "main.py", "data.txt"}); got != "main.py" {
		t.Errorf("the script is %q", got)
	}
}
