package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mcpq/auth"
	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/store/config"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/frame"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

const maxAliases = 8

// A Resolver looks servers up, and applies the same overrides to each.
type Resolver struct {
	// ConfigFile, if set, is the one file to use.
	ConfigFile string
	Overrides
	// LoggingIn lets $MCPQ_CLIENT_SECRET be used although no client is named.
	LoggingIn bool
	// Secrets learns of the credentials that are met.
	Secrets *secret.Set
	Warn    func(string)

	// snapshot, if set, is used in place of the files.
	snapshot *snapshot
}

// Overrides are what the user sets on top of a server's entry.
type Overrides struct {
	config.Server
	HeaderFiles []string
	Login       auth.Settings
	Network     Network
}

// Finder returns the finder of the resolver's config files.
func (r Resolver) Finder() config.Finder { return config.Finder{Only: r.ConfigFile, Warn: r.Warn} }

// Resolve returns the server that a reference stands for, with its variables expanded.
func (r Resolver) Resolve(ref Ref) (*Plan, error) {
	entry, err := config.Server{Connection: config.Connection{Command: ref.Command}}, error(nil)
	if ref.Word != "" {
		if entry, err = r.lookUp(ref.Word, nil); err != nil {
			return nil, err
		}
	}
	given, err := r.withHeaders(func(value string) (string, error) { return config.Expand(value, r.Secrets) })
	if err != nil {
		return nil, err
	}
	whole := overlay(given, entry)
	p := &Plan{Leaf: newLeaf(ref.Word, whole.Connection), Terms: whole.Terms}
	// Where a command goes through many servers, each is used for only a moment.
	if isEntry := IsName(ref.Word) && ref.Word != entry.Alias && ref.Word != entry.URL; p.IsGroup() || isEntry && r.snapshot == nil {
		p.Source = &Source{ConfigFile: r.ConfigFile, Given: given}
	}
	p.Network, p.MaxMessage = r.Network, cmp.Or(p.MaxMessage, frame.DefaultLimit)
	if err := p.readLogin(r.Login, r.LoggingIn); err != nil {
		return nil, err
	}
	p.registerSecrets(r.Secrets)
	for _, caveat := range whole.Caveats {
		r.Warn(caveat)
	}
	return p, fault.Usage.Wrap(p.check())
}

// Entry returns what a config file would say for a reference and the overrides. Variables stay as they are.
func (r Resolver) Entry(ref Ref) (config.Server, error) {
	entry, err := r.withHeaders(func(value string) (string, error) { return value, nil })
	switch {
	case err != nil:
		return entry, err
	case ref.Word == "":
		entry.Command = ref.Command
	case unnamed(ref.Word).URL != "":
		entry.URL = ref.Word
	default:
		entry.Alias = ref.Word
		err = r.checkAlias(ref.Word)
	}
	if login := rawjson.Of(r.Login); login.Names() != nil {
		entry.OAuth = login
	}
	if err == nil {
		err = fault.Usage.Wrap((&Plan{Leaf: newLeaf("", entry.Connection), Terms: entry.Terms}).check())
	}
	entry.Connection = anchored(entry.Connection)
	return entry, err
}

// checkAlias fails if a word, or a member of its group, stands for nothing.
func (r Resolver) checkAlias(word string) error {
	entry, err := r.lookUp(word, nil)
	if p := (&Plan{Leaf: newLeaf(word, entry.Connection), Source: &Source{ConfigFile: r.ConfigFile}}); err == nil && p.IsGroup() {
		_, err = NewPlanner(p, r.Secrets, r.Warn, nil)
	}
	return err
}

func (r Resolver) find(word string) (*config.Entry, error) {
	if r.snapshot != nil {
		return r.snapshot.usable[word], nil
	}
	finder := r.Finder()
	if isBuiltIn(word) { // Most likely no file has anything to do with it.
		finder.Warn = func(string) {}
	}
	return finder.Find(word)
}

// lookUp follows a word through config entries, which may be aliases of each other.
func (r Resolver) lookUp(word string, seen []string) (config.Server, error) {
	switch {
	case !IsName(word), isBuiltIn(word) && slices.Contains(seen, word):
		return unnamed(word), nil
	case len(seen) > maxAliases:
		return config.Server{}, fault.Usage.Errorf("server %q is an alias of an alias, more than %d times over", seen[0], maxAliases)
	}
	entry, err := r.find(word)
	switch {
	case err != nil:
		return config.Server{}, err
	case entry == nil && isBuiltIn(word):
		return unnamed(word), nil
	case entry == nil:
		return config.Server{}, r.unknownServer(word)
	}
	s, err := entry.Resolve(r.Secrets)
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
			return fault.Usage.Errorf(`server %q in %s only leads to another of that name, which is not known here; see "mcpq list"`, word, entry.Path)
		default:
			return fault.Usage.Errorf("server %q is disabled in %s", word, entry.Path)
		}
	}
	hint := `; see "mcpq list", give a URL, or put a command after "--"`
	if nearest := suggest.Nearest(word, names); nearest != "" {
		hint = fmt.Sprintf("; did you mean %q?", nearest)
	}
	shown, _, _ := strings.Cut(word, "?") // It may be a mistyped URL, with a key.
	return fault.Usage.Errorf("unknown server %q%s", shown, hint)
}

// overlay returns base with what top sets in its place, or added to it.
func overlay(top, base config.Server) config.Server {
	base.Env, base.Headers = slices.Concat(base.Env, top.Env), slices.Concat(withoutHeaders(base.Headers, top.Headers), top.Headers)
	base.Dir, base.Transport, base.Protocol = cmp.Or(top.Dir, base.Dir), cmp.Or(top.Transport, base.Transport), cmp.Or(top.Protocol, base.Protocol)
	base.CACert, base.Cert, base.CertKey = cmp.Or(top.CACert, base.CACert), cmp.Or(top.Cert, base.Cert), cmp.Or(top.CertKey, base.CertKey)
	base.ConnectTimeout = cmp.Or(top.ConnectTimeout, base.ConnectTimeout)
	base.MaxMessage, base.AllowHTTP = cmp.Or(top.MaxMessage, base.MaxMessage), top.AllowHTTP || base.AllowHTTP
	base.Terms, base.Caveats = top.Over(base.Terms), slices.Concat(base.Caveats, top.Caveats)
	for name, value := range top.OAuth.Members() {
		base.OAuth = base.OAuth.With(name.Text(), value)
	}
	return base
}

func withoutHeaders(headers, replacements []string) []string {
	nameOf := func(header string) string { return strings.ToLower(header[:strings.Index(header, ":")]) }
	return slices.DeleteFunc(slices.Clone(headers), func(header string) bool {
		return slices.ContainsFunc(replacements, func(other string) bool { return nameOf(other) == nameOf(header) })
	})
}

// withHeaders returns the overrides with the header files read, and each header as "Name: value".
func (o Overrides) withHeaders(expand func(string) (string, error)) (config.Server, error) {
	var lines []string
	for _, path := range o.HeaderFiles {
		more, err := textfile.ReadLines(path)
		if err != nil {
			return o.Server, fault.Usage.Errorf("--header-file: %w", err)
		}
		lines = append(lines, more...)
	}
	given := o.Server
	given.Headers = nil
	for _, line := range append(lines, o.Headers...) {
		name, value, ok := strings.Cut(line, ":")
		if name = strings.TrimSpace(name); !ok || !mcp.IsToken(name) {
			return given, fault.Usage.Errorf("a header is not of the form 'Name: value'") // Showing it might show a secret.
		}
		value, err := expand(value)
		if err != nil {
			return given, fault.Usage.Errorf("header %s: %w", name, err)
		}
		given.Headers = append(given.Headers, name+": "+strings.TrimSpace(value))
	}
	return given, nil
}
