//go:build unix

package outfile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAReplacedFileKeepsItsOwnerModeAndLinks(t *testing.T) {
	const nobody = 65534
	path := filepath.Join(t.TempDir(), "file")
	if err := cmp.Or(os.WriteFile(path, []byte("a long first text"), 0o600), os.Chmod(path, 0o640)); err != nil {
		t.Fatal(err)
	}
	_ = os.Chown(path, nobody, nobody) // Only root can, and for others the mode is still tested.
	describe := func() string {
		info, _ := os.Stat(path) // It is there.
		return fmt.Sprint(info.Mode(), info.Sys().(*syscall.Stat_t).Uid, info.Sys().(*syscall.Stat_t).Gid)
	}
	want := describe()
	if err := Write(path, 0o666, []byte("a second text")); err != nil || describe() != want {
		t.Errorf("got %s, %v; want %s", describe(), err, want)
	}
	err := cmp.Or(os.Link(path, path+"2"), Write(path, 0o666, []byte("third")))
	if text, _ := os.ReadFile(path + "2"); err != nil || string(text) != "third" {
		t.Errorf("the hard link has %q, %v", text, err)
	}
}
