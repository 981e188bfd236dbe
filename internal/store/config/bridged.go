package config

// This file recognises the entries that run mcpq's own stdio bridge.

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpq/internal/wire/rawjson"
)

// BridgeCommand is the command with which a host starts mcpq.
const BridgeCommand = "serve-stdio"

// Bridged returns the arguments that follow "mcpq serve-stdio" in argv, or nil if argv does not run the bridge. It also looks
// inside a shell's command string.
func Bridged(argv []string) []string {
	i := slices.Index(argv, BridgeCommand)
	if i < 0 {
		argv = strings.FieldsFunc(strings.Join(argv, " "), func(r rune) bool { return strings.ContainsRune(` "';`, r) })
		i = slices.Index(argv, BridgeCommand)
	}
	if i < 1 || !isMcpq(argv[i-1]) {
		return nil
	}
	return argv[i+1:]
}

func isMcpq(program string) bool {
	if strings.HasPrefix(strings.ToLower(filepath.Base(program)), own) {
		return true
	}
	self, err := os.Executable()
	return err == nil && program == self
}

func (e Entry) bridged() []string {
	if !bytes.Contains(e.raw, []byte(BridgeCommand)) {
		return nil
	}
	return Bridged(displayed(e.words()))
}

func displayed(values []rawjson.Value) (words []string) {
	for _, value := range values {
		words = append(words, value.Display())
	}
	return words
}

// bridgesItsOwnName reports whether the entry runs "mcpq serve-stdio NAME" with its own name, as "config install" writes it. If
// the name resolved to this entry, mcpq would start itself in an endless loop.
func (e Entry) bridgesItsOwnName() bool {
	words := e.bridged()
	looksElsewhere := func(word string) bool { return strings.HasPrefix(word, "--config") }
	if len(words) == 0 || words[0] != e.Name || slices.ContainsFunc(words, looksElsewhere) {
		return false
	}
	env := e.raw.Get("env").Or(e.raw.Get("environment"))
	return env.Get("MCPQ_CONFIG") == nil && (env.Get("MCPQ_HOME") == nil || env.Get("MCPQ_HOME").Is(os.Getenv("MCPQ_HOME")))
}
