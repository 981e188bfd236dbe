package target

import (
	"errors"
	"fmt"

	"mcpq/internal/store/config"
	"mcpq/internal/system/home"
	"mcpq/internal/system/sandbox"
)

// This file decides which servers run in a sandbox.

// confine gives a sandboxed server a clean environment and a home folder of its own. For a config entry, the home folder's name comes from the
// entry's name and file, so editing the entry does not change it.
func (l *Leaf) confine(s config.Settings) {
	if l.Sandbox == nil || !l.startsProcesses() {
		return
	}
	policy, fixed := *l.Sandbox, anchored(l.Connection)
	if policy.Home = fmt.Sprintf("command-%.12s", digest([]any{fixed.Command, fixed.Alias, fixed.Dir})); len(s.Entries) > 0 {
		policy.Home = privateHome(s.Entries[0].Name, s.Entries[0].Path)
	}
	l.Sandbox, l.CleanEnv = &policy, true
}

func privateHome(entry, file string) string {
	return fmt.Sprintf("%.40s-%.12s", config.PlainName(entry), home.Name(entry, file))
}

// MovePrivateHome lets an entry keep its sandbox's home folder when it moves from one config file to another.
func MovePrivateHome(entry, from, to string) error {
	return sandbox.RenameHome(privateHome(entry, from), privateHome(entry, to))
}

// refuseSandbox returns an error if a sandbox was requested for a server that cannot run in it.
func (l *Leaf) refuseSandbox() error {
	switch {
	case l.Sandbox == nil, l.Alias != "" && l.Kind == KindDemo, l.Kind == KindReplay: // Demo and replay run no program. An alias is checked once resolved.
		return nil
	case l.Kind == KindSession:
		return errors.New(`a session's server is running already, so it cannot be confined; give --sandbox to "mcpq session start"`)
	case l.Kind == KindURL && l.Command == nil:
		return errors.New("a server on the web does not run on this machine, so it cannot be confined; leave out the sandbox")
	case l.Kind == KindURL && !l.Sandbox.Net:
		return errors.New("this server is reached over HTTP, so its sandbox needs --allow-net")
	default:
		return nil
	}
}

// checkSandbox fails before anything is started if this system cannot enforce the server's sandbox.
func (l *Leaf) checkSandbox(warn func(string)) error {
	if l.Sandbox == nil || !l.startsProcesses() {
		return nil
	}
	warnings, err := l.Sandbox.Check()
	for _, line := range warnings {
		warn(line)
	}
	return err
}

// resolveMember resolves a group member and puts it in the group's sandbox, unless the member has its own sandbox or is a remote server.
func (r Resolver) resolveMember(name string, groups *sandbox.Policy) (*Plan, error) {
	m, err := r.Resolve(Ref{Word: name})
	if err != nil || groups == nil || m.Sandbox != nil || m.Kind == KindURL && m.Command == nil {
		return m, err
	}
	r.Sandbox = groups
	return r.Resolve(Ref{Word: name})
}
