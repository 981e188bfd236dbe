// Package sandbox starts a command with restricted access to files and the network. If it cannot enforce that, it does not start the command.
//
// The command is started through a helper, which is another instance of this program. The helper confines itself with Landlock
// and a seccomp filter, and then execs the command. It receives the command's arguments and environment through a socket, so
// that a variable such as LD_PRELOAD cannot take effect before the confinement does.
package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
)

// HelperCommand is the subcommand for which this program must call RunHelper.
const HelperCommand = "__confine"

// A Policy says what a command may do, besides reading the system and its own program. It is plain data.
type Policy struct {
	Read  []string `json:"read,omitzero"`
	Write []string `json:"write,omitzero"`
	Net   bool     `json:"net,omitzero"`
	// DenyRead and DenyWrite take paths out of what is allowed otherwise.
	DenyRead  []string `json:"denyRead,omitzero"`
	DenyWrite []string `json:"denyWrite,omitzero"`
	// Programs and Sockets are paths that mcpq adds itself: programs that the command may run, and sockets that it may connect to.
	Programs, Sockets []string `json:"-"`
	// Home names the command's private home folder, which lasts between runs.
	Home string `json:"home,omitzero"`
}

// Over merges two policies, combining what they allow and what they deny. Either may be nil.
func (p *Policy) Over(base *Policy) *Policy {
	if p == nil || base == nil {
		return cmp.Or(p, base)
	}
	return &Policy{
		Read: slices.Concat(base.Read, p.Read), Write: slices.Concat(base.Write, p.Write), Net: base.Net || p.Net,
		DenyRead: slices.Concat(base.DenyRead, p.DenyRead), DenyWrite: slices.Concat(base.DenyWrite, p.DenyWrite),
	}
}

// IsWithin reports whether p allows nothing that limit does not. A nil policy allows everything.
func (p *Policy) IsWithin(limit *Policy) bool {
	if p == nil || limit == nil {
		return limit == nil
	}
	hasAll := func(list, wanted []string) bool {
		return !slices.ContainsFunc(wanted, func(path string) bool { return !slices.Contains(list, path) })
	}
	return (limit.Net || !p.Net) && hasAll(slices.Concat(limit.Read, limit.Write), p.Read) && hasAll(limit.Write, p.Write) &&
		hasAll(p.DenyRead, limit.DenyRead) && hasAll(p.DenyWrite, limit.DenyWrite)
}

func homeFolder(name string) (string, error) {
	state, err := home.State()
	return filepath.Join(state, "sandboxes", name), err
}

// RenameHome changes the name of a private home folder. It does nothing if there is no such folder, or if the new name is in use.
func RenameHome(from, to string) error {
	old, err := homeFolder(from)
	if err == nil {
		err = os.Rename(old, filepath.Join(filepath.Dir(old), to))
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Hint returns advice to add to the error of a confined command, which may have failed for lack of a permission.
func (p *Policy) Hint() string {
	if p.Net {
		return "it ran in a sandbox; if it needs more files, add --allow-read PATH or --allow-write PATH"
	}
	return "it ran in a sandbox; if it needs more, add --allow-read PATH, --allow-write PATH or --allow-net"
}

// Check fails if this system cannot enforce the policy. Otherwise it returns warnings where the access will be narrower than the user may expect.
func (p *Policy) Check() (warnings []string, err error) {
	if _, err := landlockVersion(); err != nil {
		return nil, fault.Usage.Errorf("the sandbox cannot be enforced, so the server is not started: %w. Without the sandbox, you can confine the server by putting "+
			`"srt" (Anthropic's sandbox-runtime) or "docker run -i --rm IMAGE" in front of its command`, err)
	}
	own, err := ownFolders()
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Concat(p.Read, p.Write) {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			return nil, fault.Usage.Errorf("the sandbox cannot allow %s: %w; create it first", path, errors.Unwrap(err))
		}
		if slices.ContainsFunc(own, func(folder string) bool { return isWithin(resolved, folder) }) {
			return nil, fault.Usage.Errorf("the sandbox cannot allow %s, since mcpq keeps its own files there", path)
		}
		for _, denied := range slices.Concat(own, resolveAll(p.DenyRead), resolveAll(p.DenyWrite)) {
			if slices.Contains(p.Write, path) && isWithin(denied, resolved) {
				warnings = append(warnings, fmt.Sprintf("the server cannot make new files directly in %s, since it contains the protected path %s; allow a subfolder instead", path, denied))
				break
			}
		}
	}
	return warnings, nil
}

// ownFolders returns the folders with mcpq's entries, logins, secrets and saved results. No policy can grant access to them.
func ownFolders() ([]string, error) {
	config, configErr := home.Config()
	state, stateErr := home.State()
	cache, cacheErr := home.Cache()
	return resolveAll([]string{config, state, cache}), cmp.Or(configErr, stateErr, cacheErr)
}

func isWithin(path, folder string) bool {
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}

// resolveAll follows the links in as much of each path as exists.
func resolveAll(paths []string) (resolved []string) {
	for _, path := range paths {
		rest := ""
		whole, err := filepath.EvalSymlinks(path)
		for ; err != nil && path != filepath.Dir(path); whole, err = filepath.EvalSymlinks(path) {
			path, rest = filepath.Dir(path), filepath.Join(filepath.Base(path), rest)
		}
		resolved = append(resolved, filepath.Join(whole, rest))
	}
	return resolved
}
