// Package setup adds entries to mcpq's own config file and removes them, together with their stored secrets and unpacked
// bundles. It also moves entries between a host's file and mcpq's. Parsing and editing the files belongs in package config.
package setup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/published"
	"mcpq/internal/store/config"
	"mcpq/internal/store/vault"
	"mcpq/internal/system/home"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/secret"
)

// An Editor changes the entries of one file.
type Editor struct {
	Finder config.Finder
	Vault  *vault.Vault
}

// A Draft is an entry that is about to be added.
type Draft struct {
	Name   string
	Server config.Settings
	// Secrets are stored with the entry, and removed with it.
	Secrets []vault.Secret
	// Bundle, if set, is unpacked for the entry, and removed with it.
	Bundle *published.Bundle
	// MayReplace allows replacing an existing entry of the same name.
	MayReplace bool
	// Replaces is that entry, if there is one.
	Replaces *config.Entry
}

// owner returns the value for a secret's Owner field, which identifies the entry that the secret was created for.
func (e Editor) owner(entry string) string { return entry + " in " + e.ownFile() }

func (e Editor) ownFile() string {
	path, _ := filepath.Abs(e.Finder.OwnFile()) // Without a current folder, the file cannot be edited either.
	return path
}

// AddSecret adds a secret to the draft under an unused name, and returns the ${secret:NAME} reference to it.
func (d *Draft) AddSecret(label, value string) (reference string) {
	taken, _ := vault.List() // An unreadable secret is safe, since Set refuses to replace it.
	isTaken := func(name string) bool {
		return slices.ContainsFunc(taken, func(s vault.Info) bool { return s.Name == name }) ||
			slices.ContainsFunc(d.Secrets, func(s vault.Secret) bool { return s.Name == name })
	}
	stem := vault.NameFrom(fmt.Sprintf("%.60s.%.60s", d.Name, strings.ToLower(label)))
	name := stem
	for i := 2; isTaken(name); i++ {
		name = stem + "-" + strconv.Itoa(i)
	}
	d.Secrets = append(d.Secrets, vault.Secret{Name: name, Value: value})
	return config.SecretReference(name)
}

// HideHeaders replaces the credentials in the given headers of the draft with references to new secrets.
func (d *Draft) HideHeaders(headers []string) {
	for i, header := range d.Server.Headers {
		name, value, _ := strings.Cut(header, ": ")
		credentials := secret.InSetting(name, value)
		if !slices.Contains(headers, header) || strings.Contains(value, "${") || credentials == nil && !secret.LooksLikeKey(value) {
			continue
		}
		scheme := ""
		if first, rest, _ := strings.Cut(value, " "); slices.Contains(credentials, rest) {
			scheme, value = first+" ", rest
		}
		d.Server.Headers[i] = name + ": " + scheme + d.AddSecret(name, value)
	}
}

// bundlePrefix returns the path prefix of the folders in which this config file's bundles are unpacked.
func (e Editor) bundlePrefix() (string, error) {
	state, err := home.State()
	return filepath.Join(state, "bundles", home.Name(e.owner(""))[:6]+"-"), err
}

// BundleFolder returns where a bundle with a digest is unpacked for an entry.
func (e Editor) BundleFolder(entry, digest string) (string, error) {
	prefix, err := e.bundlePrefix()
	return fmt.Sprintf("%s%.40s-%.12s", prefix, config.PlainName(entry), digest), err
}

// Add adds the entry with its secrets and bundle, and returns the config file's path. If adding fails, it undoes its earlier steps.
func (e Editor) Add(ctx context.Context, d Draft) (path string, err error) {
	var undo []func() error
	if d.Bundle != nil {
		var isNew bool
		if isNew, err = d.Bundle.Unpack(ctx); isNew {
			undo = append(undo, func() error { return os.RemoveAll(d.Bundle.Folder) })
		}
	}
	for _, s := range d.Secrets {
		if s.Owner = e.owner(d.Name); err != nil {
			break
		}
		if _, err = e.Vault.Set(s); err == nil {
			undo = append(undo, func() error { return e.Vault.Remove(s.Name) })
		}
	}
	var old rawjson.Value
	if err == nil {
		path, old, err = e.Finder.Add(ctx, d.Name, d.Server, d.MayReplace)
	}
	if err == nil {
		return path, e.removeLeftovers(path, d.Name, old, true)
	}
	for _, step := range undo {
		err = errors.Join(err, step())
	}
	return "", err
}

// Remove removes the entry with its secrets and bundle, and returns the config file's path.
func (e Editor) Remove(ctx context.Context, name string) (string, error) {
	path, old, err := e.Finder.Remove(ctx, name)
	if err != nil {
		return "", err
	}
	return path, e.removeLeftovers(path, name, old, false)
}

// removeLeftovers deletes the secrets and the bundle of an entry that was removed or replaced, unless a remaining entry uses them.
// After a replacement, it keeps a bundle's folder that holds the server's data.
func (e Editor) removeLeftovers(path, name string, old rawjson.Value, isReplaced bool) error {
	if old == nil {
		return nil
	}
	others, err := config.Finder{Only: path}.All()
	if err != nil {
		return err
	}
	isInUse := func(text string) bool {
		return slices.ContainsFunc(others, func(other config.Entry) bool { return bytes.Contains(other.Raw(), []byte(text)) })
	}
	secrets, _ := vault.List() // An unreadable secret has no known owner, so it stays.
	for _, s := range secrets {
		reference := config.SecretReference(s.Name)
		wasInherited := strings.HasSuffix(s.Owner, e.owner("")) && bytes.Contains(old, []byte(reference))
		if (s.Owner == e.owner(name) || wasInherited) && !isInUse(reference) {
			err = errors.Join(err, e.Vault.Remove(s.Name))
		}
	}
	prefix, _ := e.bundlePrefix()                  // Without a state folder, there are no bundles.
	folders, _ := os.ReadDir(filepath.Dir(prefix)) // An unreadable folder counts as empty.
	for _, folder := range folders {
		switch name, bundle := folder.Name(), filepath.Join(filepath.Dir(prefix), folder.Name()); {
		case !strings.HasPrefix(name, filepath.Base(prefix)) || !bytes.Contains(old, []byte(name)) || isInUse(name):
		case isReplaced && published.HasData(bundle):
			e.Finder.Warn("the earlier version wrote files into " + bundle + ", which is kept; move what you need, and then delete it")
		default:
			err = errors.Join(err, os.RemoveAll(bundle))
		}
	}
	return err
}
