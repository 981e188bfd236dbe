package config

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
)

// ProjectFiles returns the current project's files that have servers, and a .env file if some server would get its variables.
func (f Finder) ProjectFiles() []*File {
	var files, dotEnvs []*File
	for file, err := range (Finder{Warn: f.Warn}).files() {
		if err != nil || file.Servers().Names() == nil {
			continue
		}
		if file.project != "" {
			files = append(files, file)
		}
		if hostNamed(file.Host).readsDotEnv {
			dotEnvs, _ = file.dotEnvs() // A read error is reported when the server is used.
		}
	}
	if len(dotEnvs) > 0 && dotEnvs[0].project != "" {
		files = append(files, dotEnvs[0])
	}
	return files
}

// Shown returns the part of a project's file that the user reviews before trusting it.
func (f *File) Shown() rawjson.Value {
	if f.variables != nil {
		return f.variableNames()
	}
	return f.Servers()
}

// Servers returns the parts of a project's file that trust covers: its servers and inputs, or the variables of a .env file.
func (f *File) Servers() rawjson.Value {
	if f.variables != nil {
		return rawjson.Of(f.variables)
	}
	servers := f.sections[len(f.sections)-1]
	if inputs := f.document.Get("inputs"); inputs != nil && servers.Names() != nil {
		return rawjson.NewObject().With("servers", servers).With("inputs", inputs).Compact()
	}
	return servers.Compact()
}

func (f *File) digest() string {
	sum := sha256.Sum256(f.Servers())
	return hex.EncodeToString(sum[:])
}

func (f *File) trustPath() (string, error) {
	dir, err := home.State()
	return filepath.Join(dir, "trust", home.Name(f.Path)+".json"), err
}

func (f *File) loadTrust() (path string, record rawjson.Value, err error) {
	if path, err = f.trustPath(); err == nil {
		record, err = home.Load(path)
	}
	return path, record, err
}

func (f *File) isTrusted() bool {
	_, record, err := f.loadTrust()
	return err == nil && record.Get("sha256").Is(f.digest())
}

// Trust marks the file's current servers as trusted. Any later change to them needs trust again.
func (f *File) Trust() error {
	path, _, err := f.loadTrust()
	if err != nil {
		return err
	}
	return home.Save(path, rawjson.NewObject().WithText("path", f.Path).WithText("sha256", f.digest()))
}

// Distrust undoes Trust.
func (f *File) Distrust() error {
	path, _, err := f.loadTrust()
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
