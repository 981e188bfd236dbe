package auth

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/robustio"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/setting"
	"mcpq/internal/system/home"
	"mcpq/internal/system/seal"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

var errUnreadable = errors.New("the stored login cannot be read")

// store keeps one server's login under one profile, and the registrations.
type store struct {
	keyring                   seal.Keyring
	server, resource, profile string
	secrets                   *secret.Set
	names                     setting.Namer
	// machine is set if the settings name a client that logs in without a person.
	machine *machine
}

// A machine is a client that logs in whenever it needs to. It must not take the place of another login unless the user asks for that.
type machine struct {
	Settings
	isAsked atomic.Bool
}

// slotBeside returns the key of the machine's own slot.
func (s store) slotBeside() string {
	return strings.Join([]string{s.server, s.resource, string(s.machine.Grant), s.machine.ClientID}, " ")
}

// A record is the whole of a file. It has either Data or Sealed.
type record struct {
	About  string        `json:"about"`
	Data   rawjson.Value `json:"data,omitzero"`
	Sealed []byte        `json:"sealed,omitzero"`
}

func (s store) path(folder, about, extension string) (string, error) {
	dir, err := home.State()
	return filepath.Join(dir, folder, home.Name(strings.TrimSuffix(about, "/"), s.profile)+extension), err
}

// lock takes one of a login's two locks. "store" guards the file, and is held
// briefly. "login" is held for as long as a person takes.
func (s store) lock(ctx context.Context, which string, waiting func()) (unlock func(), err error) {
	path, err := s.path("logins", s.server, "."+which+".lock")
	if err != nil {
		return nil, err
	}
	return home.Lock(ctx, path, waiting)
}

// slot returns the key under which the login is stored. A machine has a slot of its own if someone else has the usual one.
func (s store) slot() string {
	usual := s.usualSlot()
	if s.machine == nil || s.machine.isAsked.Load() {
		return usual
	}
	first, _ := load[login](s, "logins", usual) // Loading the slot that is chosen reports any failure.
	_, own, _ := s.read("logins", s.slotBeside())
	if first == nil && own == nil || first != nil && s.machine.admits(first) {
		return usual
	}
	return s.slotBeside()
}

// usualSlot is normally the server's identifier. The resource is appended if the server already has a login for another
// resource, because some servers have one resource for each tenant.
func (s store) usualSlot() string {
	if s.resource == "" {
		return s.server
	}
	apart := s.server + " " + s.resource
	_, existing, _ := s.read("logins", apart) // Loading the slot that is chosen reports any failure.
	first, _ := load[login](s, "logins", s.server)
	if existing != nil || first != nil && first.Settings.Resource != "" && first.Settings.Resource != s.resource {
		return apart
	}
	return s.server
}

func (s store) loadLogin() (*login, error) {
	l, err := load[login](s, "logins", s.slot())
	if l != nil {
		s.secrets.Add(l.Client.Secret, l.Settings.ClientSecret)
		s.secrets.AddTokens(l.AccessToken, l.RefreshToken)
	}
	return l, err
}

// A stamp identifies the state of a login's files, in all possible slots. It changes whenever one of them does.
type stamp struct {
	isTaken bool
	files   [3]textfile.Stamp
}

// stamper returns a function that computes the login's current stamp. The paths are computed once, because every request calls the function.
func (s store) stamper() func() stamp {
	var paths []string
	slots := slices.Compact([]string{s.server, strings.TrimSpace(s.server + " " + s.resource)})
	if s.machine != nil {
		slots = append(slots, s.slotBeside())
	}
	for _, slot := range slots {
		path, _ := s.path("logins", slot, ".json") // With no home there is no file.
		paths = append(paths, path)
	}
	return func() stamp {
		now := stamp{isTaken: true}
		for i, path := range paths {
			now.files[i] = textfile.StampOf(path)
		}
		return now
	}
}

func (s store) saveLogin(l *login) error { return s.save("logins", s.slot(), l, l.Settings.Store) }
func (s store) removeLogin() error       { return s.remove("logins", s.slot()) }

// loadRegistration returns the stored registration, or nil. An unreadable one counts as missing, because registering again is harmless.
func (s store) loadRegistration(issuer string) *registration {
	r, _ := load[registration](s, "clients", issuer)
	if r != nil {
		s.secrets.Add(r.Client.Secret)
	}
	return r
}

func (s store) saveRegistration(issuer string, r *registration, where string) error {
	return s.save("clients", issuer, r, where)
}

func (s store) forgetRegistration(issuer string) { _ = s.remove("clients", issuer) } // If this fails, the next refusal retries it.

func (s store) read(folder, about string) (path string, r *record, err error) {
	path, err = s.path(folder, about, ".json")
	if err != nil {
		return "", nil, nil //nolint:nilerr // With no home there are no logins; saving one says so.
	}
	document, err := home.Load(path)
	if document == nil || err != nil {
		return path, nil, err
	}
	r = new(record)
	return path, r, unreadable(path, document.Decode(r))
}

func unreadable(path string, err error) error {
	if err == nil {
		return nil
	}
	return fault.Auth.Errorf("%w (%s: %w); unlock the keyring if it is there, or log out and in again", errUnreadable, path, err)
}

func load[T any](s store, folder, about string) (*T, error) {
	path, r, err := s.read(folder, about)
	if r == nil || err != nil {
		return nil, err
	}
	if r.Sealed != nil {
		r.Data, err = s.keyring.Open(path, r.Sealed)
	}
	value := new(T)
	if err == nil {
		err = r.Data.Decode(value)
	}
	if err != nil {
		return nil, unreadable(path, err)
	}
	return value, nil
}

func (s store) save(folder, about string, value any, where string) error {
	if _, _, err := s.read(folder, about); err != nil && !errors.Is(err, errUnreadable) {
		return err // Do not overwrite a file that a newer mcpq wrote.
	}
	path, err := s.path(folder, about, ".json")
	if err != nil {
		return err
	}
	r := record{About: about, Data: rawjson.Of(value)}
	if where == StoreKeyring {
		if r.Sealed, err = s.keyring.Seal(path, r.Data); err != nil {
			return fault.Auth.Errorf(s.names.In("cannot use the keyring: %w; try {Store} file"), err)
		}
		r.Data = nil
	}
	return home.Save(path, rawjson.Of(r))
}

func (s store) remove(folder, about string) error {
	path, r, err := s.read(folder, about)
	if r == nil {
		return err
	}
	if r.Sealed != nil {
		defer s.keyring.Forget(path)
	}
	return robustio.RemoveAll(path) // Windows does not remove a file while it is being read.
}
