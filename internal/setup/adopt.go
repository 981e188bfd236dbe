package setup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"mcpq/internal/store/config"
	"mcpq/internal/system/home"
	"mcpq/internal/target"
	"mcpq/internal/wire/rawjson"
)

// This file moves a host's entries to mcpq's own config file, and back. An entry is always added to one file before it is
// removed from the other, so it is not lost if the process is killed at any point.

// An Adoption tracks the entries that were moved out of one host's file when one mcpq entry was installed there.
type Adoption struct {
	editor Editor
	// path is the file that records each entry in both forms: the host's original and mcpq's translation.
	path string
	// hostFile is the file that the entries come from.
	hostFile string
	entries  map[string]adopted
	// leaving lists the entries that RemoveFrom will remove from the host's file.
	leaving []string
}

type adopted struct {
	Original rawjson.Value `json:"original"`
	Moved    rawjson.Value `json:"moved"`
	// Source is the text of Original in the host's file, with its comments.
	Source string `json:"source,omitzero"`
}

// Adoption loads the record of the entries adopted so far for the installed entry.
func (e Editor) Adoption(file *config.HostFile, installed string) (*Adoption, error) {
	state, err := home.State()
	if err != nil {
		return nil, err
	}
	a := &Adoption{editor: e, hostFile: file.Path, path: filepath.Join(state, "adopted", home.Name(file.Path, installed)+".json"), entries: map[string]adopted{}}
	record, err := home.Load(a.path)
	if record != nil && err == nil {
		err = record.Get("entries").Decode(&a.entries)
		a.editor.Finder.Only = record.Get("file").Text()
	}
	return a, err
}

// Translate converts an entry to the form for mcpq's own file. An error says why the entry must stay in the host's file. The
// source argument is the file in which the entry's name currently resolves.
func (a *Adoption) Translate(file *config.HostFile, entry config.Entry, source string) (config.Settings, error) {
	s, err := entry.Translate(func(input config.Input) (string, error) {
		return "", fmt.Errorf("its host asks for the input %q", input.ID)
	})
	switch own := a.editor.Finder.OwnEntry(entry.Name); {
	case err != nil:
		return s, err
	case !bytes.Equal(file.Written(entry.Name), entry.Raw()):
		return s, errors.New("it is configured for one project only")
	case len(entry.Raw().Get("env_vars").Strings()) > 0:
		return s, errors.New(`its host passes it variables by "env_vars", which the installed entry would not get`)
	case entry.IsOffInAProject():
		return s, errors.New("it is switched off for some projects")
	case s.Caveats != nil:
		return s, errors.New(s.Caveats[0])
	case own != nil && !rawjson.Equal(own, s.Encode()):
		return s, fmt.Errorf("%s has another entry of that name", a.editor.Finder.OwnFile())
	case own == nil && source != file.Path && !a.editor.hasTwin(entry.Name, s):
		return s, fmt.Errorf("the group already has a different server of that name, from %s", source)
	default:
		return s, nil
	}
}

// hasTwin reports whether name already resolves to an entry with the same settings as s.
func (e Editor) hasTwin(name string, s config.Settings) bool {
	twin, _ := e.Finder.Find(name) // An unreadable entry counts as different.
	if twin == nil {
		return false
	}
	translated, err := twin.Translate(func(config.Input) (string, error) { return "", errors.New("it is not known") })
	return err == nil && rawjson.Equal(translated.Encode(), s.Encode())
}

// Copy records an entry as adopted, and adds it to mcpq's file. RemoveFrom later removes it from the host's file.
func (a *Adoption) Copy(ctx context.Context, file *config.HostFile, entry config.Entry, s config.Settings) error {
	a.entries[entry.Name] = adopted{entry.Raw(), s.Encode(), file.Source(entry.Name)}
	if err := home.Save(a.path, rawjson.NewObject().WithText("file", a.editor.ownFile()).With("entries", rawjson.Of(a.entries))); err != nil {
		return err
	}
	if a.editor.Finder.OwnEntry(entry.Name) == nil {
		if err := target.MovePrivateHome(entry.Name, a.hostFile, a.editor.ownFile()); err != nil {
			return err
		}
		if _, err := a.editor.Add(ctx, Draft{Name: entry.Name, Server: s}); err != nil {
			return err
		}
	}
	a.leaving = append(a.leaving, entry.Name)
	return nil
}

// RemoveFrom removes the copied entries from the host's file, and returns their names. It skips those that have changed there since Copy.
func (a *Adoption) RemoveFrom(file *config.HostFile) (removed []string, _ error) {
	for _, name := range a.leaving {
		if !rawjson.Equal(file.Written(name), a.entries[name].Original) {
			continue
		}
		if err := file.Remove(name); err != nil {
			return nil, err
		}
		removed = append(removed, name)
	}
	return removed, nil
}

// RestoreTo puts the adopted entries back in the host's file, and returns their names. It skips an entry that the host's file
// already has, or that the user has removed from mcpq's file.
func (a *Adoption) RestoreTo(file *config.HostFile) (restored []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(a.entries)) {
		if file.Written(name) != nil || a.editor.Finder.OwnEntry(name) == nil {
			continue
		}
		if err := file.Restore(name, a.entries[name].Original, a.entries[name].Source); err != nil {
			return nil, err
		}
		restored = append(restored, name)
	}
	return restored, nil
}

// End removes mcpq's copies of the restored entries, and the adoption record. Call it after RestoreTo, once the host's file is
// saved. A copy stays if another host has given up the same entry. So do those that the user has edited, and End returns their names.
func (a *Adoption) End(ctx context.Context, restored []string) (kept []string, _ error) {
	for _, name := range restored {
		if !rawjson.Equal(a.editor.Finder.OwnEntry(name), a.entries[name].Moved) {
			kept = append(kept, name)
		} else if err := a.release(ctx, name); err != nil {
			return nil, err
		}
	}
	if err := os.Remove(a.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return kept, nil
}

// release removes mcpq's copy of an entry, unless another adoption has it too.
func (a *Adoption) release(ctx context.Context, name string) error {
	folder := filepath.Dir(a.path)
	records, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, file := range records {
		if file.Name() == filepath.Base(a.path) || filepath.Ext(file.Name()) != ".json" {
			continue
		}
		other, err := home.Load(filepath.Join(folder, file.Name()))
		if err != nil || other.Get("file").Is(a.editor.ownFile()) && other.Get("entries", name) != nil {
			return err
		}
	}
	if _, err := a.editor.Remove(ctx, name); err != nil {
		return err
	}
	return target.MovePrivateHome(name, a.editor.ownFile(), a.hostFile)
}
