// Package setup adds entries to mcpq's own config file and removes them, together with what was stored for them.
package setup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/store/vault"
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
	Server config.Server
	// Secrets are stored with the entry, and removed with it.
	Secrets []vault.Secret
}

// owner is how a secret says which entry it was made for.
func (e Editor) owner(entry string) string {
	path, _ := filepath.Abs(e.Finder.OwnFile()) // Without a current folder, the file cannot be edited either.
	return entry + " in " + path
}

// AddSecret returns the reference to a new secret of the entry. Its name is one that no other secret has.
func (d *Draft) AddSecret(label, value string) (reference string) {
	taken, _ := vault.List() // Set refuses to replace one that cannot be read.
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

// HideHeaders moves the credentials in some of the entry's headers to the secret store.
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

// Add returns the path of the file. If it fails, it leaves nothing behind.
func (e Editor) Add(ctx context.Context, d Draft) (path string, err error) {
	for _, s := range d.Secrets {
		s.Owner = e.owner(d.Name)
		if _, err = e.Vault.Set(s); err != nil {
			return "", err
		}
		defer func() {
			if err != nil {
				err = errors.Join(err, e.Vault.Remove(s.Name))
			}
		}()
	}
	return e.Finder.Add(ctx, d.Name, d.Server)
}

// Remove returns the path of the file. It also deletes the secrets that were made for the entry, unless another has come to use them.
func (e Editor) Remove(ctx context.Context, name string) (path string, err error) {
	if path, err = e.Finder.Remove(ctx, name); err != nil {
		return "", err
	}
	secrets, _ := vault.List() // One that cannot be read is not known to be the entry's.
	secrets = slices.DeleteFunc(secrets, func(s vault.Info) bool { return s.Owner != e.owner(name) })
	if len(secrets) == 0 {
		return path, nil
	}
	others, err := config.Finder{Only: path}.All()
	for _, s := range secrets {
		if err == nil && !slices.ContainsFunc(others, func(other config.Entry) bool { return other.RefersToSecret(s.Name) }) {
			err = e.Vault.Remove(s.Name)
		}
	}
	return path, err
}
