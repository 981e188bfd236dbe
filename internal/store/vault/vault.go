// Package vault stores the secrets of "mcpq secret", and gets their values when they are needed.
//
// A config entry that is resolved has a placeholder for each ${secret:NAME}. The value takes its place only
// when a server is started or sent a request. So a plan, a digest or a cache key never holds one, and a command that
// only joins a running server asks no password manager.
package vault

import (
	"context"
	"sync"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/wait"
	"mcpq/internal/system/home"
	"mcpq/internal/system/seal"
	"mcpq/internal/wire/secret"
)

// A Vault is one process's view of the secrets. It is safe for concurrent use.
type Vault struct {
	// Known learns of every value, and of the credentials that Mask is given.
	Known   *secret.Set
	keyring seal.Keyring
	// say tells the user what is being waited for.
	say func(string)

	// life ends the commands that are running, which running counts.
	life    context.Context //nolint:containedctx // A command outlives the request that first needed it.
	end     context.CancelFunc
	running sync.WaitGroup
	// terminal is held by the one command that may ask the user.
	terminal wait.Lock

	mu sync.Mutex
	// latest has the last reading of each source, by its id.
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

// Mask adds credentials to those that are known.
func (v *Vault) Mask(credentials ...string) { v.Known.Add(credentials...) }

// A placeholder is this, a digest that changes when the secret is set anew, "-" and its name. It may stand anywhere in a URL.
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

// Reveal returns the value for a placeholder at once.
func (v *Vault) Reveal(placeholder string) (string, error) {
	reading, err := v.Secret(placeholder).Read(v.life)
	return reading.Value, err
}

// A Source gives a value, once for each process unless it is renewed.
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
			return "", fault.Auth.Errorf("cannot get the secret %s from the keyring: %w; unlock that, or run: mcpq secret set %[1]s --store file", name, err)
		}
		return string(value), nil
	default:
		return r.Value, nil
	}
}

// Output returns the source of what a command prints. Its reader must Mask the credentials in that.
func (v *Vault) Output(c Command) Source {
	return Source{home.Name(append([]string{c.Line, c.Dir}, c.Env...)...), v, func() (string, error) { return v.run(c) }}
}

// Adopt takes the values that another process has read, by the ids of their sources.
func (v *Vault) Adopt(values map[string]string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for id, value := range values {
		v.latest[id] = wait.NewAttempt[string]()
		v.latest[id].Finish(value, nil)
	}
}

// A Reading is a value that a source has given.
type Reading struct {
	Source
	Value   string
	attempt *wait.Attempt[string]
}

// Read returns the latest value. It gets one if there is none, or if the last attempt has failed.
func (s Source) Read(ctx context.Context) (Reading, error) {
	return s.readUnless(ctx, func(latest *wait.Attempt[string]) bool { return latest.FailedBefore(-1) })
}

// Renew gets the value again, unless another holder of this reading already has, and reports whether it has changed.
func (r Reading) Renew(ctx context.Context) (bool, error) {
	next, err := r.readUnless(ctx, func(latest *wait.Attempt[string]) bool { return latest == r.attempt })
	return err == nil && next.Value != r.Value, err
}

// readUnless shares the latest attempt, unless that is stale.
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

// Discard has the next Read get another value, since this one is of no use.
func (r Reading) Discard() {
	r.vault.mu.Lock()
	defer r.vault.mu.Unlock()
	if r.vault.latest[r.ID] == r.attempt {
		delete(r.vault.latest, r.ID)
	}
}
