package target

import (
	"errors"
	"fmt"

	"mcpq/internal/store/config"
	"mcpq/internal/system/home"
	"mcpq/internal/system/sandbox"
)

// This file decides which servers run in a sandbox.

// confine gives a server that has a sandbox its clean environment and its home. An entry's home goes by its name and file, so that it outlasts an edit.
func (l *Leaf) confine(s config.Settings) {
	if l.Sandbox == nil || !l.startsProcesses() {
		return
	}
	policy, fixed := *l.Sandbox, anchored(l.Connection)
	name, identity := "command", digest([]any{fixed.Command, fixed.Alias, fixed.Dir})
	if len(s.Entries) > 0 {
		name, identity = s.Entries[0].Name, home.Name(s.Entries[0].Name, s.Entries[0].Path)
	}
	policy.Home = fmt.Sprintf("%.40s-%.12s", config.PlainName(name), identity)
	l.Sandbox, l.CleanEnv = &policy, true
}

// refuseSandbox fails for a server that was to be confined, and that mcpq does not start.
func (l *Leaf) refuseSandbox() error {
	switch {
	case l.Sandbox == nil, l.Alias != "" && l.Kind == KindDemo, l.Kind == KindReplay: // These run no program. An alias is checked where it is resolved.
		return nil
	case l.Kind == KindSession:
		return errors.New(`a session's server is running already, so it cannot be confined; give --sandbox to "mcpq session start"`)
	case l.Kind == KindURL && l.Command == nil:
		return errors.New("a server on the web does not run on this machine, so it cannot be confined; leave out the sandbox")
	case l.Kind == KindURL && !l.Sandbox.Net:
		return errors.New("this server is spoken to over HTTP, so its sandbox needs --allow-net")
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

// resolveMember puts a member in its group's sandbox, unless it has its own or runs no program here.
func (r Resolver) resolveMember(name string, groups *sandbox.Policy) (*Plan, error) {
	m, err := r.Resolve(Ref{Word: name})
	if err != nil || groups == nil || m.Sandbox != nil || m.Kind == KindURL && m.Command == nil {
		return m, err
	}
	r.Sandbox = groups
	return r.Resolve(Ref{Word: name})
}
