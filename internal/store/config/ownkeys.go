package config

// This file has the keys that only mcpq's own format has.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mcpq/internal/base/units"
	"mcpq/internal/policy"
	"mcpq/internal/wire/rawjson"
)

// readOwnKeys reads the entry's rule and mcpq's other keys into s. A value of the wrong type is an error, since ignoring it
// could expose tools that were meant to be hidden.
func (e Entry) readOwnKeys(s *Settings, x *expander) (err error) {
	if e.Host != own && !e.named {
		return nil
	}
	rule, err := policy.Parse(e.raw, append(hostsToolKeys(), "pin")...)
	if err != nil {
		return err
	}
	for key, value := range e.raw.Members() {
		switch {
		case !value.Present():
		case key.Is("pin"):
			s.Pins, err = []string{x.path(value)}, expectKind(value, rawjson.String)
		case key.Is("prefix"):
			s.Prefix, err = new(x.text(value)), expectKind(value, rawjson.String)
		case key.Is("keep"):
			s.Keep = new(time.Duration)
			*s.Keep, err = units.ParseDuration(x.text(value))
		case key.Is("maxName"):
			s.MaxName, err = int(value.Float()), expectKind(value, rawjson.Number)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	s.Rules = rule.AsRules()
	return nil
}

// hasIdleRules reports whether the entry has a rule in mcpq's spelling, in a file from which mcpq reads no rules.
func (e Entry) hasIdleRules() bool {
	hasKey := func(f policy.Field) bool { return e.raw.Get(f.Key) != nil }
	return e.Host != own && !e.named && (e.raw.Get(policy.ReadOnlyKey).True() || slices.ContainsFunc(new(policy.Rule).Fields(), hasKey))
}

func expectKind(value rawjson.Value, kind rawjson.Kind) error {
	if value.Kind() != kind {
		return fmt.Errorf("expected %s, not %s", kind, value.Kind())
	}
	return nil
}

func (s Settings) encodeOwnKeys(entry rawjson.Value) rawjson.Value {
	for _, rule := range s.Rules {
		for key, value := range rawjson.Of(rule).Members() {
			if earlier := entry.Get(key.Text()).Strings(); strings.HasPrefix(key.Text(), "deny") { // Denials add up.
				value = rawjson.Of(append(earlier, slices.DeleteFunc(value.Strings(), func(glob string) bool { return slices.Contains(earlier, glob) })...))
			}
			entry = entry.With(key.Text(), value)
		}
	}
	for _, path := range s.Pins {
		entry = entry.WithText("pin", path)
	}
	if s.Prefix != nil {
		entry = entry.WithText("prefix", *s.Prefix)
	}
	if s.Keep != nil {
		entry = entry.WithText("keep", units.FormatDuration(*s.Keep))
	}
	if s.MaxName != 0 {
		entry = entry.With("maxName", rawjson.Int(int64(s.MaxName)))
	}
	return entry
}
