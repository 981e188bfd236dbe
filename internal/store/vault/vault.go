// Package vault stores the secrets of "mcpq secret", and fetches their values when they are needed.
//
// A resolved config entry has a placeholder for each ${secret:NAME}. The value replaces the placeholder only when a server is
// started or sent a request. So plans, digests and cache keys never contain a value, and a command that only joins a running
// server never queries a password manager.
package vault

import (
	"context"
	"maps"
	"sync"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/home"
	"mcpq/internal/system/seal"
	"mcpq/internal/wire/secret"
)

// A Vault is one process's view of the secrets. It is safe for concurrent use.
type Vault struct {
	// Known collects the values to redact: every secret that is read, and the credentials passed to Mask.
	Known   *secret.Set
	keyring seal.Keyring
	// say prints a message about what mcpq is waiting for.
	say func(string)

	// life is cancelled by Close, which stops the running commands. running counts the reads in progress.
	life    context.Context //nolint:containedctx // A command outlives the request that first needed it.
	end     context.CancelFunc
	running sync.WaitGroup
	// terminal is a lock that lets only one command at a time prompt the user.
	terminal wait.Lock

	mu sync.Mutex
	// latest caches the most recent read of each source, by source ID.
	latest map[string]*wait.Attempt[string]
}

// New returns a Vault, which reads nothing until it is used. The caller must Close it.
func New(known *secret.Set, say func(string)) *Vault {
	life, end := context.WithCancel(context.Background())
	return &Vault{
		Known: known, keyring: seal.Keyring{Say: say}, say: say,
		life: life, end: end, terminal: wait.NewLock(), latest: map[string]*wait.Attempt[string]{},
	}
}

// Close stops the commands that are still running.
func (v *Vault) Close() {
	v.mu.Lock()
	v.end()
	v.mu.Unlock()
	v.running.Wait()
}

// Mask adds credentials to the values to redact.
func (v *Vault) Mask(credentials ...string) { v.Known.Add(credentials...) }

// A placeholder consists of placeholderStart, a digest that changes when the secret is set again, "-" and the secret's name.
// Its characters are valid in any part of a URL.
const (
	placeholderStart = "mcpq-secret-"
	digestLength     = 12
)

// Placeholder returns the text that stands for a secret until its value is needed.
func (v *Vault) Placeholder(name string) (string, error) {
	_, r, err := load(name)
	if err != nil {
		return "", err
	}
	return placeholderStart + home.Name(r.Name, r.ID)[:digestLength] + "-" + name, nil
}

// NameOf returns the name of a placeholder's secret.
func NameOf(placeholder string) string { return placeholder[len(placeholderStart)+digestLength+1:] }

// Reveal fetches the value of a placeholder's secret.
func (v *Vault) Reveal(placeholder string) (string, error) {
	reading, err := v.Secret(placeholder).Read(v.life)
	return reading.Value, err
}

// A Source produces a value, such as a secret or a command's output. The value is fetched once per process, unless it is renewed.
type Source struct {
	// ID is the same in every process.
	ID    string
	vault *Vault
	get   func() (string, error)
}

// Secret returns the source of a placeholder's value.
func (v *Vault) Secret(placeholder string) Source {
	return Source{placeholder, v, func() (string, error) {
		value, err := v.valueOf(NameOf(placeholder))
		v.Known.Add(append(secret.InSetting("", value), value)...)
		return value, err
	}}
}

func (v *Vault) valueOf(name string) (string, error) {
	path, r, err := load(name)
	switch {
	case err != nil:
		return "", err
	case r.Command != "":
		return v.run(Command{Line: r.Command, Label: "the command of the secret " + name})
	case r.Sealed != nil:
		value, err := v.keyring.Open(path, r.Sealed)
		if err != nil {
			return "", fault.Auth.Errorf("cannot get the secret %s from the keyring: %w; unlock the keyring, or run: mcpq secret set %[1]s --store file", name, err)
		}
		return string(value), nil
	default:
		return r.Value, nil
	}
}

// Output returns a source for a command's output. The caller must pass any credentials in the output to Mask.
func (v *Vault) Output(c Command) Source {
	return Source{home.Name(append([]string{c.Line, c.Dir}, c.Env...)...), v, func() (string, error) { return v.run(c) }}
}

// Adopt caches values that another process has read, keyed by source ID.
func (v *Vault) Adopt(values map[string]string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for id, value := range values {
		v.latest[id] = wait.NewAttempt[string]()
		v.latest[id].Finish(value, nil)
	}
}

// Forget drops every cached value, so that each is fetched again when it is next needed. The returned function brings them back.
func (v *Vault) Forget() (restore func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	old := maps.Clone(v.latest)
	clear(v.latest)
	return func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		maps.Copy(v.latest, old)
	}
}

// A Reading is a value that was read from a Source.
type Reading struct {
	Source
	Value   string
	attempt *wait.Attempt[string]
}

// Read returns the cached value. It fetches the value if there is none, or if the last attempt failed.
func (s Source) Read(ctx context.Context) (Reading, error) {
	return s.readUnless(ctx, func(latest *wait.Attempt[string]) bool { return latest.FailedLongerAgoThan(-1) })
}

// Renew fetches the value again and reports whether it changed. If another holder of this Reading has renewed it already, Renew uses that result.
func (r Reading) Renew(ctx context.Context) (bool, error) {
	next, err := r.readUnless(ctx, func(latest *wait.Attempt[string]) bool { return latest == r.attempt })
	return err == nil && next.Value != r.Value, err
}

// readUnless returns the result of the latest attempt. It starts a new attempt if there is none, or if isStale reports true.
func (s Source) readUnless(ctx context.Context, isStale func(*wait.Attempt[string]) bool) (Reading, error) {
	v := s.vault
	v.mu.Lock()
	attempt := v.latest[s.ID]
	if (attempt == nil || isStale(attempt)) && v.life.Err() == nil {
		attempt = wait.NewAttempt[string]()
		v.latest[s.ID] = attempt
		v.running.Go(func() { attempt.Finish(s.get()) })
	}
	v.mu.Unlock()
	if attempt == nil {
		return Reading{}, context.Cause(v.life)
	}
	value, err := attempt.Wait(ctx)
	return Reading{s, value, attempt}, err
}

// Discard drops an unusable value from the cache, so that the next Read fetches a new one.
func (r Reading) Discard() {
	r.vault.mu.Lock()
	defer r.vault.mu.Unlock()
	if r.vault.latest[r.ID] == r.attempt {
		delete(r.vault.latest, r.ID)
	}
}
