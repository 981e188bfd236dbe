//go:build amd64 || arm64

package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file lists the paths that a command may use. Landlock has only allow rules. So to deny a path inside an allowed folder,
// the code allows each of the folder's other entries instead of the folder.

// An access is what may be done at a path, and below it.
type access int

const (
	// list shows the names in a folder, and no file's contents.
	list access = iota
	read
	write
	// private also allows Unix sockets there.
	private
)

type grant struct {
	Path   string
	Access access
}

type rights struct {
	// closed lists the paths that may not be accessed at all, and readOnly those that may not be written. Their symlinks are resolved.
	closed, readOnly []string
	grants           []grant
}

func (r *rights) allowSystem() {
	r.allow(read, strings.Fields("/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /snap /nix/store /gnu/store /home/linuxbrew /proc /sys /etc/resolv.conf")...)
	r.allow(write, strings.Fields("/dev/null /dev/zero /dev/full /dev/random /dev/urandom")...)
	for _, name := range strings.Fields("SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE") {
		if path := os.Getenv(name); filepath.IsAbs(path) { // These come from the user's environment, never from an entry.
			r.allow(read, path)
		}
	}
}

// allow grants an access to paths, after resolving their symlinks. It skips paths that do not exist.
func (r *rights) allow(a access, paths ...string) {
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			r.allowResolved(a, resolved)
		}
	}
}

func (r *rights) allowResolved(a access, path string) {
	isAround := func(other string) bool { return isWithin(other, path) }
	isInside := func(other string) bool { return isWithin(path, other) }
	switch {
	case slices.ContainsFunc(r.closed, isInside):
	case a == write && slices.ContainsFunc(r.readOnly, isInside):
		r.allowResolved(read, path)
	case a != list && slices.ContainsFunc(r.closed, isAround), a == write && slices.ContainsFunc(r.readOnly, isAround):
		r.allowEntries(a, path, func(fs.DirEntry) bool { return true })
	default:
		r.grants = append(r.grants, grant{path, a})
	}
}

// allowEntries grants an access to the current entries of folder that isWanted accepts. It skips symlinks, since the command
// may have created them in an earlier run.
func (r *rights) allowEntries(a access, folder string, isWanted func(fs.DirEntry) bool) {
	entries, _ := os.ReadDir(folder) // What cannot be listed stays closed.
	r.allowResolved(list, folder)
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 && isWanted(entry) {
			r.allowResolved(a, filepath.Join(folder, entry.Name()))
		}
	}
}
