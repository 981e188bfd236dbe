// Package seal encrypts a file's contents with a key that is stored in the OS keyring.
//
// The keyring holds only the key, not the data. That keeps writes atomic, and keeps keyring entries within the size limit of Windows.
package seal

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/zalando/go-keyring"

	"mcpq/internal/base/units"
	"mcpq/internal/base/wait"
)

const (
	service = "mcpq"
	// The timeout is longer at a terminal, where a person may be typing a password.
	defaultTimeout  = 10 * time.Second
	terminalTimeout = 2 * time.Minute
	// quietTime is how long the keyring may take before the user is told.
	quietTime = time.Second
)

// ErrNoAnswer means that the keyring exists but timed out, because it is locked or stuck.
var ErrNoAnswer = errors.New("the keyring did not answer")

// A Keyring accesses the OS keyring with a timeout, since the keyring may be waiting for a person to unlock it. Timeout, if
// set, overrides the default timeout. The zero value is ready to use.
type Keyring struct {
	Timeout time.Duration
	// Say, if set, prints a message when the keyring is slow to answer.
	Say func(string)
}

// Seal encrypts the contents for the file at path. It makes that file's key if there is none.
func (k Keyring) Seal(path string, plain []byte) ([]byte, error) {
	aead, err := k.cipher(func() (string, error) {
		key, err := keyring.Get(service, path)
		if errors.Is(err, keyring.ErrNotFound) {
			key = rand.Text() + rand.Text()
			err = keyring.Set(service, path, key)
		}
		return key, err
	})
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, plain, nil), nil
}

// Open undoes Seal.
func (k Keyring) Open(path string, sealed []byte) ([]byte, error) {
	aead, err := k.cipher(func() (string, error) { return keyring.Get(service, path) })
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nil, sealed, nil)
}

// Forget deletes the key of a file that has been removed.
func (k Keyring) Forget(path string) {
	_, _ = k.ask(func() (string, error) { return "", keyring.Delete(service, path) }) // A leftover key is harmless.
}

func (k Keyring) cipher(getKey func() (string, error)) (cipher.AEAD, error) {
	key, err := k.ask(getKey)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(key))
	block, err := aes.NewCipher(sum[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// ask runs a call to the keyring library with a timeout, because the library has none.
func (k Keyring) ask(call func() (string, error)) (string, error) {
	timeout := cmp.Or(k.Timeout, defaultTimeout)
	if k.Timeout == 0 && isatty.IsTerminal(os.Stderr.Fd()) {
		timeout = terminalTimeout
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout, fmt.Errorf("%w within %s", ErrNoAnswer, units.FormatDuration(timeout)))
	defer cancel()
	if k.Say != nil {
		defer time.AfterFunc(quietTime, func() { k.Say("mcpq: waiting for the keyring, which may need to be unlocked") }).Stop()
	}
	return wait.Do(ctx, call)
}
