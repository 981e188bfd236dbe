package vault

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpq/internal/base/fault"
	"mcpq/internal/system/home"
	"mcpq/internal/system/seal"
	"mcpq/internal/system/textfile"
	"mcpq/internal/wire/rawjson"
)

// This file keeps each secret in a file of its own.

const (
	// MaxValue bounds a secret, and what a command may print.
	MaxValue = 1 << 20
	maxName  = 128
)

// The kinds of secret, which say where the value comes from.
const (
	KindFile    = "file"
	KindKeyring = "keyring"
	KindCommand = "command"
)

// A record is the contents of a secret's file. It has one of Command, Value and Sealed.
type record struct {
	Name string `json:"name"`
	// ID changes whenever the secret is set to something else.
	ID      string `json:"id"`
	Command string `json:"command,omitzero"`
	Value   string `json:"value,omitzero"`
	Sealed  []byte `json:"sealed,omitzero"`
	// Owner is the config entry for which mcpq created the secret. Removing that entry removes the secret.
	Owner string `json:"owner,omitzero"`
}

// Info describes a secret, without its value.
type Info struct {
	Name  string `json:"name"`
	Kind  string `json:"kind"`
	Owner string `json:"-"`
}

// A Secret is what Set stores. It has either a Value or a Command.
type Secret struct {
	Name, Value, Command, Owner string
	// Where is KindFile or KindKeyring. If it is empty, the keyring is used where there is one.
	Where string
}

// CheckName fails for a name that is not valid in ${secret:NAME}.
func CheckName(name string) error {
	if name == "" || len(name) > maxName || NameFrom(name) != name {
		return fault.Usage.Errorf(`a secret's name has up to %d letters, digits, ".", "_" and "-"`, maxName) // Omit name: it may be the value.
	}
	return nil
}

// NameFrom turns text into a valid secret name, by replacing invalid characters and truncating it.
func NameFrom(text string) string {
	name := strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, text)
	return name[:min(len(name), maxName)]
}

// ValueOf converts typed, piped or printed text into a secret's value. It removes one trailing line ending, and rejects empty or binary data.
func ValueOf(text []byte) (string, error) {
	value, hadNewline := strings.CutSuffix(string(textfile.Decode(text)), "\n")
	if hadNewline {
		value = strings.TrimSuffix(value, "\r")
	}
	switch {
	case value == "":
		return "", errors.New("the value is empty")
	case !utf8.ValidString(value) || strings.Contains(value, "\x00"):
		return "", errors.New("the value is not text; encode it, for example with base64")
	default:
		return value, nil
	}
}

func pathOf(name string) (string, error) {
	dir, err := home.State()
	return filepath.Join(dir, "secrets", home.Name(name)+".json"), err
}

// readRecord returns nil if there is no such file.
func readRecord(path string) (*record, error) {
	document, err := home.Load(path)
	if document == nil || err != nil {
		return nil, err
	}
	r := new(record)
	if err := document.Decode(r); err != nil || r.Name == "" {
		return nil, fault.Usage.Errorf("%s is damaged; delete it, and set the secret again", path)
	}
	return r, nil
}

// ErrNotSet is wrapped by the error for a secret that does not exist.
var ErrNotSet = errors.New("is not set")

func load(name string) (path string, r *record, err error) {
	if err = CheckName(name); err == nil {
		path, err = pathOf(name)
	}
	if err == nil {
		r, err = readRecord(path)
	}
	if r == nil && err == nil {
		err = fault.Usage.Errorf("the secret %s %w; run: mcpq secret set %[1]s", name, ErrNotSet)
	}
	return path, r, err
}

// Set stores a secret, replacing any secret of the same name, and returns its kind.
func (v *Vault) Set(s Secret) (kind string, err error) {
	path, old, err := load(s.Name)
	if err != nil && !errors.Is(err, ErrNotSet) {
		return "", err
	}
	r := record{Name: s.Name, ID: rand.Text(), Value: s.Value, Owner: s.Owner}
	switch {
	case s.Command != "":
		r.ID, r.Command = home.Name(s.Command), s.Command
	case s.Where != KindFile:
		r.Sealed, err = v.keyring.Seal(path, []byte(s.Value))
		if err == nil {
			r.Value = ""
		} else if s.Where == KindKeyring || errors.Is(err, seal.ErrNoAnswer) {
			return "", fault.Auth.Errorf("cannot use the keyring: %w; unlock it, or use: mcpq secret set %s --store file", err, s.Name)
		}
	}
	if err := home.Save(path, rawjson.Of(r)); err != nil {
		return "", err
	}
	if old != nil && old.Sealed != nil && r.Sealed == nil {
		v.keyring.Forget(path)
	}
	return r.kind(), nil
}

func (r *record) kind() string {
	switch {
	case r.Command != "":
		return KindCommand
	case r.Sealed != nil:
		return KindKeyring
	default:
		return KindFile
	}
}

// Remove deletes a secret.
func (v *Vault) Remove(name string) error {
	path, r, err := load(name)
	if errors.Is(err, ErrNotSet) {
		return fault.Usage.Errorf(`there is no secret %s; see "mcpq secret list"`, name)
	}
	if err != nil {
		return err
	}
	if r.Sealed != nil {
		defer v.keyring.Forget(path)
	}
	return home.Unwritable(os.Remove(path))
}

// List describes the secrets, sorted by name. If some cannot be read, it returns the others along with the error.
func List() (all []Info, failure error) {
	path, err := pathOf("")
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(filepath.Dir(path))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".json" {
			continue
		}
		r, err := readRecord(filepath.Join(filepath.Dir(path), file.Name()))
		if failure = cmp.Or(failure, err); r != nil {
			all = append(all, Info{r.Name, r.kind(), r.Owner})
		}
	}
	slices.SortFunc(all, func(a, b Info) int { return cmp.Compare(a.Name, b.Name) })
	return all, failure
}
