package target

// This file builds the command with which another program starts mcpq's bridge to a server.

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

// A Flag is a flag of serve-stdio. A boolean flag has a nil Value.
type Flag struct {
	Name   string
	Value  *string
	IsPath bool
}

// A Bridge is a command that offers a server on stdio. It works from any folder and needs almost no environment variables.
type Bridge struct {
	// FlagsEnd is the index in Argv at which more flags can be inserted.
	FlagsEnd int
	// Name is the suggested name for the host's entry.
	Name      string
	Argv, Env []string

	vault config.Vault
	// names and destinations identify the servers that the bridge offers.
	names, destinations []string
	// allowlists are the rules that limit which of them it may offer.
	allowlists [][]string
	// entries are the config entries that define those servers.
	entries []config.Entry
	// maxName is a group's limit on the length of names, and zero for any other server. startsPrograms is set if the
	// bridge may look up programs on PATH.
	maxName        int
	startsPrograms bool
	// problems say why the server may not start.
	problems []string
	// sources maps each entry's name to its config file.
	sources map[string]string
}

// BridgeTo returns the bridge command for a server. It fails if the command would contain a credential.
func (r Resolver) BridgeTo(ref Ref, flags []Flag) (*Bridge, error) {
	if holdsSecret(ref.Word) || holdsSecret(ref.Command...) || slices.ContainsFunc(flags, Flag.holdsSecret) {
		return nil, fault.Usage.Errorf(`the server or its flags may contain a secret, which would be copied into another file; name the server with "mcpq config add", and use that name`)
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
	b.noteProblems(entry, flags)
	b.noteServers(r, ref)
	return b, nil
}

func holdsSecret(words ...string) bool { return secret.Words(words...) != strings.Join(words, " ") }

func (f Flag) holdsSecret() bool {
	switch {
	case f.Value == nil || f.IsPath:
		return false
	case f.Name == "--header": // Any header may be a credential, unless it comes from a variable.
		return !strings.Contains(*f.Value, "${") || holdsSecret(*f.Value)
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
			path, _ := filepath.Abs(*flag.Value) // This fails only without a working directory, where the file was not found either.
			b.Argv = append(b.Argv, path)
		case flag.Value != nil:
			b.Argv = append(b.Argv, *flag.Value)
		}
	}
	if b.FlagsEnd = len(b.Argv); entry.Command != nil {
		b.Argv = append(append(b.Argv, "--"), entry.Command...)
	}
}

// ownPath returns the path of the mcpq executable. It prefers a link on PATH, because a package manager keeps that link
// pointing at the newest version.
func ownPath() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fault.Local.Errorf("cannot find mcpq's own path: %w", err)
	}
	linked, _ := exec.LookPath("mcpq") // If mcpq is not on PATH, the Stat below fails.
	theirs, theirErr := os.Stat(linked)
	if ours, err := os.Stat(self); err == nil && theirErr == nil && filepath.IsAbs(linked) && os.SameFile(ours, theirs) {
		return linked, nil
	}
	return self, nil
}

// folderVariables returns the variables that are set to relocate the files that mcpq uses. They go into the host's entry, because some hosts
// pass only a few variables on to their servers.
func folderVariables() (env []string) {
	for _, name := range []string{"MCPQ_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME",
		"OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"} {
		if path, err := filepath.Abs(os.Getenv(name)); os.Getenv(name) != "" && err == nil {
			env = append(env, name+"="+path)
		}
	}
	return env
}

// noteServers records which servers the bridge offers. It ignores a server that cannot be resolved, since the result is used only for advice.
func (b *Bridge) noteServers(r Resolver, ref Ref) {
	r.Vault = b.vault
	s, err := r.Resolve(ref)
	if b.startsPrograms = true; err != nil {
		return
	}
	members := []*Plan{s}
	if s.IsGroup() {
		planner, _ := NewPlanner(s, r.Vault, func(string) {}, nil) // Resolver.Entry has already validated the group.
		s = planner.Current()
		members, b.maxName = s.Members, cmp.Or(s.MaxName, group.DefaultMaxName)
		for _, rule := range s.Rules {
			b.AllowOnly(rule.AllowServers)
		}
	}
	b.startsPrograms = s.IsGroup() || s.startsProcesses() || s.Secrets != nil || s.HeaderCommand.Line != ""
	r, _ = r.WithSnapshot() // The files have just been read.
	for _, leaf := range s.Leaves() {
		whole, _ := r.lookUp(leaf.Word, nil) // The name has just been resolved without error.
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

// destination identifies a server by what it runs or connects to, and by the variables and headers that may select an account.
func destination(s config.Connection) string {
	s = inOrder(s)
	return digest([]any{s.URL, s.Alias, s.Command, s.Env, s.Headers})
}

// AllowOnly notes that the bridge offers only these members of its group. A nil list allows all.
func (b *Bridge) AllowOnly(members []string) {
	if members != nil {
		b.allowlists = append(b.allowlists, members)
	}
}

func (b *Bridge) leavesOut(member string) bool {
	return slices.ContainsFunc(b.allowlists, func(allowed []string) bool { return !slices.Contains(allowed, member) })
}

// Source returns the config file that defines the named entry.
func (b *Bridge) Source(name string) string { return b.sources[name] }

// Duplicates compares a host's entries with the bridge's servers. It returns the names of the entries that are the same server as one of those, and
// the names of the entries that only share a name with one.
func (b *Bridge) Duplicates(entries []config.Entry) (same, namesakes []string) {
	for _, entry := range entries {
		s, _ := entry.Resolve(b.vault) // An entry that cannot be resolved may still match by name.
		switch isNamed := slices.Contains(b.names, entry.Name); {
		case config.Bridged(s.Command) != nil && slices.Equal(s.Command[:min(len(s.Command), b.FlagsEnd)], b.Argv[:b.FlagsEnd]), entry.Disabled(), entry.Shadowed, b.leavesOut(entry.Name):
		case slices.Contains(b.destinations, destination(s.Connection)), isNamed && b.sources[entry.Name] == entry.Path,
			slices.ContainsFunc(b.entries, func(used config.Entry) bool { return used.Name == entry.Name && used.Path == entry.Path }):
			same = append(same, entry.Name)
		case isNamed:
			namesakes = append(namesakes, entry.Name)
		}
	}
	return same, namesakes
}
