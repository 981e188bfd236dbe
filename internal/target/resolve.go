package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/store/config"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/rawjson"
)

const maxAliases = 8

// A Resolver looks servers up, and applies the same overrides to each.
type Resolver struct {
	// ConfigFile, if set, is the only config file to read.
	ConfigFile string
	Overrides
	// LoggingIn lets $MCPQ_CLIENT_SECRET be used although no client is named.
	LoggingIn bool
	// Vault provides secrets, and records the credentials found during resolution so that they are redacted.
	Vault config.Vault
	Warn  func(string)

	// snapshot, if set, is used in place of the files.
	snapshot *snapshot
}

// Finder returns the finder of the resolver's config files.
func (r Resolver) Finder() config.Finder { return config.Finder{Only: r.ConfigFile, Warn: r.Warn} }

// Resolve returns the server that a reference stands for, with its variables expanded.
func (r Resolver) Resolve(ref Ref) (*Plan, error) {
	entry, err := config.Settings{Connection: config.Connection{Command: ref.Command}}, error(nil)
	if ref.Word != "" {
		if entry, err = r.lookUp(ref.Word, nil); err != nil {
			return nil, err
		}
	}
	given, err := r.expanded(r.Vault)
	if err != nil {
		return nil, err
	}
	whole := overlay(given, entry)
	p := &Plan{Leaf: newLeaf(ref.Word, whole.Connection), Terms: whole.Terms}
	// Watch the config for a group or an entry. Skip that for an entry resolved from a snapshot: such a command visits
	// many servers, and uses each only briefly.
	if isEntry := IsName(ref.Word) && ref.Word != entry.Alias && (entry.URL == "" || entry.URL != unnamed(ref.Word).URL); p.IsGroup() || isEntry && r.snapshot == nil {
		p.Source = &Source{ConfigFile: r.ConfigFile, Given: given}
	}
	p.Network, p.MaxMessage = r.Network, cmp.Or(p.MaxMessage, frame.DefaultLimit)
	if err := p.readLogin(r.Login, r.LoggingIn); err != nil {
		return nil, err
	}
	p.confine(whole)
	if err := r.withhold(&p.Leaf, whole); err != nil {
		return nil, err
	}
	p.MaskCredentials(r.Vault)
	for _, caveat := range append(whole.Caveats, p.caveats()...) {
		r.Warn(caveat)
	}
	return p, fault.Usage.Wrap(p.check())
}

// Entry returns the config entry that is equivalent to a reference and the overrides. Variables are not expanded.
func (r Resolver) Entry(ref Ref) (config.Settings, error) {
	entry, err := r.asWritten()
	switch {
	case err != nil:
		return entry, err
	case ref.Word == "":
		entry.Command = ref.Command
	case unnamed(ref.Word).URL != "":
		entry.URL = unnamed(ref.Word).URL
	default:
		entry.Alias = ref.Word
		err = r.checkAlias(ref.Word)
	}
	if login := rawjson.Of(r.Login); login.Names() != nil {
		entry.OAuth = login
	}
	if err == nil {
		p := &Plan{Leaf: newLeaf(ref.Word, entry.Connection), Terms: entry.Terms}
		if err = fault.Usage.Wrap(p.check()); !IsName(ref.Word) { // A name may refer to any kind of server, so it gets no caveats.
			for _, caveat := range p.caveats() {
				r.Warn(caveat)
			}
		}
	}
	entry.Connection = anchored(entry.Connection)
	return entry, err
}

// EntryOver is like Entry, but applies the overrides to existing, unexpanded settings instead of to a reference.
func (r Resolver) EntryOver(base config.Settings) (config.Settings, error) {
	given, err := r.asWritten()
	if err != nil {
		return base, err
	}
	given.OAuth = rawjson.Of(r.Login)
	entry := overlay(given, base)
	p := &Plan{Leaf: newLeaf("the server", entry.Connection), Terms: entry.Terms}
	if strings.Contains(p.URL, "${") { // The URL cannot be checked until its variables are expanded.
		p.Secrets = []string{"${"}
	}
	if entry.Caveats = append(entry.Caveats, p.caveats()...); !entry.CleanEnv {
		entry.Connection = anchored(entry.Connection)
	}
	return entry, fault.Usage.Wrap(p.check())
}

// checkAlias returns an error if a word, or a member of the group that it names, is unknown.
func (r Resolver) checkAlias(word string) error {
	entry, err := r.lookUp(word, nil)
	if p := (&Plan{Leaf: newLeaf(word, entry.Connection), Source: &Source{ConfigFile: r.ConfigFile}}); err == nil && p.IsGroup() {
		_, err = NewPlanner(p, r.Vault, r.Warn, nil)
	}
	return err
}

// LeadsThrough reports whether word refers to the named entry, directly or through aliases.
func (r Resolver) LeadsThrough(word, name string) bool {
	r.Vault = lockedVault{r.Vault}
	whole, _ := r.lookUp(word, nil) // Resolver.Entry reports the error of an unusable entry.
	return !isBuiltIn(name) && slices.ContainsFunc(whole.Entries, func(e config.Entry) bool { return e.Name == name })
}

func (r Resolver) find(word string) (*config.Entry, error) {
	if r.snapshot != nil {
		return r.snapshot.usable[word], nil
	}
	finder := r.Finder()
	if isBuiltIn(word) { // Warnings about config files are unlikely to concern a built-in word.
		finder.Warn = func(string) {}
	}
	return finder.Find(word)
}

// lookUp follows a word through config entries, which may be aliases of each other.
func (r Resolver) lookUp(word string, seen []string) (config.Settings, error) {
	switch {
	case !IsName(word), isBuiltIn(word) && slices.Contains(seen, word):
		return unnamed(word), nil
	case len(seen) > maxAliases:
		return config.Settings{}, fault.Usage.Errorf("server %q goes through more than %d aliases; check the config for a loop", seen[0], maxAliases)
	}
	entry, err := r.find(word)
	switch {
	case err != nil:
		return config.Settings{}, err
	case entry == nil && isBuiltIn(word):
		return unnamed(word), nil
	case entry == nil:
		return config.Settings{}, r.unknownServer(word)
	}
	s, err := entry.Resolve(r.Vault)
	if err != nil || s.Alias == "" {
		return s, err
	}
	aliased, err := r.lookUp(s.Alias, append(seen, word))
	s.Alias = ""
	return overlay(s, aliased), err
}

func (r Resolver) unknownServer(word string) error {
	r.Warn = func(string) {}
	r, _ = r.WithSnapshot() // The files have just been read, and any failure was reported.
	names := []string{Demo}
	for _, entry := range r.snapshot.entries {
		switch {
		case entry.Name != word:
			names = append(names, entry.Name)
		case entry.Untrusted:
			return fault.Usage.Errorf(`server %q is in %s, which is new or has changed; review it with "mcpq config trust"`, word, entry.Path)
		case !entry.Disabled():
			return fault.Usage.Errorf(`server %q in %s only refers to another server of the same name, which was not found; see "mcpq list"`, word, entry.Path)
		default:
			return fault.Usage.Errorf("server %q is disabled in %s", word, entry.Path)
		}
	}
	hint := `; see "mcpq list", give a URL, or put a command after "--"`
	if nearest := suggest.Nearest(word, names); nearest != "" {
		hint = fmt.Sprintf("; did you mean %q?", nearest)
	}
	shown, _, _ := strings.Cut(word, "?") // The word may be a mistyped URL with a credential in its query.
	return fault.Usage.Errorf("unknown server %q%s", shown, hint)
}
