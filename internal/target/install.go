package target

// This file says how another program is to start mcpq's bridge to a server.

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/servers/group"
	"mcpq/internal/store/config"
	"mcpq/internal/wire/secret"
)

// A Flag is one of serve-stdio. A toggle has no Value.
type Flag struct {
	Name   string
	Value  *string
	IsPath bool
}

// A Bridge is a command that offers a server on stdio, from any folder and with hardly any environment.
type Bridge struct {
	// FlagsEnd is where in Argv more flags can go.
	FlagsEnd int
	// Name is what suits its entry.
	Name      string
	Argv, Env []string

	vault config.Vault
	// names and destinations are those of the servers that it offers.
	names, destinations []string
	// entries are those that its servers are made of.
	entries []config.Entry
	// maxName is that of a group, and zero for any other server. StartsPrograms is set if any are looked for on PATH.
	maxName        int
	startsPrograms bool
	// sources has the file that each name comes from.
	sources map[string]string
}

// BridgeTo refuses whatever would put a credential in the command.
func (r Resolver) BridgeTo(ref Ref, flags []Flag) (*Bridge, error) {
	if holdsSecret(ref.Word) || holdsSecret(ref.Command...) || slices.ContainsFunc(flags, Flag.holdsSecret) {
		return nil, fault.Usage.Errorf(`that could copy a secret into another file; name the server with "mcpq config add", and use that name`)
	}
	entry, err := r.Entry(ref)
	if err != nil {
		return nil, err
	}
	self, err := ownPath()
	if err != nil {
		return nil, err
	}
	b := &Bridge{Name: "mcpq", Argv: []string{self, config.BridgeCommand}, Env: folderVariables(), vault: lockedVault{r.Vault}}
	if IsName(ref.Word) && !strings.HasPrefix(ref.Word, GroupPrefix) {
		b.Name = ref.Word
	}
	if r.ConfigFile != "" {
		flags = append(flags, Flag{"--config", &r.ConfigFile, true})
	}
	if entry.Dir != "" && r.Dir == "" { // The command names a file in this folder.
		flags = append(flags, Flag{"--cwd", &entry.Dir, true})
	}
	b.addWords(entry, flags)
	b.noteServers(r, ref)
	return b, nil
}

func holdsSecret(words ...string) bool { return secret.Words(words...) != strings.Join(words, " ") }

func (f Flag) holdsSecret() bool {
	switch {
	case f.Value == nil || f.IsPath:
		return false
	case f.Name == "--header": // Any header may be a credential, unless it comes from a variable.
		return !strings.Contains(*f.Value, "${")
	default:
		return holdsSecret(*f.Value)
	}
}

func (b *Bridge) addWords(entry config.Settings, flags []Flag) {
	if entry.Command == nil {
		b.Argv = append(b.Argv, entry.URL+entry.Alias)
	}
	for _, flag := range flags {
		switch b.Argv = append(b.Argv, flag.Name); {
		case flag.IsPath:
			path, _ := filepath.Abs(*flag.Value) // Without a current folder, it would not have been found.
			b.Argv = append(b.Argv, path)
		case flag.Value != nil:
			b.Argv = append(b.Argv, *flag.Value)
		}
	}
	if b.FlagsEnd = len(b.Argv); entry.Command != nil {
		b.Argv = append(append(b.Argv, "--"), entry.Command...)
	}
}

// ownPath prefers a link on PATH, which a package manager keeps pointing at the newest version.
func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fault.Local.Errorf("cannot find mcpq's own path: %w", err)
	}
	linked, _ := exec.LookPath("mcpq") // If there is none, looking at it fails.
	theirs, theirErr := os.Stat(linked)
	if ours, err := os.Stat(self); err == nil && theirErr == nil && filepath.IsAbs(linked) && os.SameFile(ours, theirs) {
		return linked, nil
	}
	return self, nil
}

// folderVariables are those that have moved mcpq's files. Some hosts pass on only a few variables of their own choice.
func folderVariables() (env []string) {
	for _, name := range []string{"MCPQ_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME",
		"OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"} {
		if path, err := filepath.Abs(os.Getenv(name)); os.Getenv(name) != "" && err == nil {
			env = append(env, name+"="+path)
		}
	}
	return env
}

// noteServers passes over what cannot be resolved now, since it only serves advice.
func (b *Bridge) noteServers(r Resolver, ref Ref) {
	r.Vault = b.vault
	s, err := r.Resolve(ref)
	if b.startsPrograms = true; err != nil {
		return
	}
	members := []*Plan{s}
	if s.IsGroup() {
		planner, _ := NewPlanner(s, r.Vault, func(string) {}, nil) // Entry has found no fault in it.
		s = planner.Current()
		members, b.maxName = s.Members, cmp.Or(s.MaxName, group.DefaultMaxName)
	}
	b.startsPrograms = s.IsGroup() || s.startsProcesses() || s.Secrets != nil || s.HeaderCommand.Line != ""
	r, _ = r.WithSnapshot() // The files have just been read.
	for _, leaf := range s.Leaves() {
		whole, _ := r.lookUp(leaf.Word, nil) // It has just been resolved.
		b.entries = append(b.entries, whole.Entries...)
	}
	b.sources = map[string]string{}
	for name, entry := range r.snapshot.usable {
		b.sources[name] = entry.Path
	}
	for _, m := range members {
		if b.names = append(b.names, m.Word); m.Failure == nil {
			b.destinations = append(b.destinations, destination(m.Connection))
		}
	}
}

// destination is what the server runs or where it is, whatever else its entry says.
func destination(s config.Connection) string {
	return strings.Join(append([]string{s.URL, s.Alias}, s.Command...), "\x00")
}

// Source returns the file that has the entry for which a name stands.
func (b *Bridge) Source(name string) string { return b.sources[name] }

// Repeats returns the names of a host's entries whose servers the bridge offers too, and of those that only share a name with one.
func (b *Bridge) Repeats(entries []config.Entry) (same, namesakes []string) {
	for _, entry := range entries {
		s, _ := entry.Resolve(b.vault) // One that cannot be resolved may still go by its name.
		switch isNamed := slices.Contains(b.names, entry.Name); {
		case config.Bridged(s.Command) != nil && slices.Equal(s.Command[:min(len(s.Command), b.FlagsEnd)], b.Argv[:b.FlagsEnd]), entry.Disabled(), entry.Shadowed:
		case slices.Contains(b.destinations, destination(s.Connection)), isNamed && b.sources[entry.Name] == entry.Path:
			same = append(same, entry.Name)
		case isNamed:
			namesakes = append(namesakes, entry.Name)
		}
	}
	return same, namesakes
}
