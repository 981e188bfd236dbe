package config

// This file has the keys that only mcpq's own format has.

import (
	"fmt"
	"slices"
	"time"

	"mcpq/internal/base/units"
	"mcpq/internal/wire/rawjson"
)

// A ToolRule is what one entry says of its server's tools. Allow and Deny are globs.
type ToolRule struct {
	Allow, Deny []string
	ReadOnly    bool
}

// AsList returns the rule alone, or nothing if it lets every tool through.
func (r ToolRule) AsList() []ToolRule {
	if len(r.Allow)+len(r.Deny) == 0 && !r.ReadOnly {
		return nil
	}
	return []ToolRule{r}
}

// readOwnKeys refuses a value of the wrong type, since passing over it would offer tools that were meant to be hidden.
func (e Entry) readOwnKeys(s *Server, x *expander) (err error) {
	if e.Host != own && !e.named {
		return nil
	}
	var rule ToolRule
	for key, value := range e.raw.Members() {
		switch {
		case !value.Present():
		case key.Is("allowTools"):
			if rule.Allow, err = globs(value); rule.Allow == nil {
				rule.Allow = []string{""} // An empty list allows no tool, and none has an empty name.
			}
		case key.Is("denyTools"):
			rule.Deny, err = globs(value)
		case key.Is("readOnly"):
			rule.ReadOnly, err = value.True(), expectKind(value, rawjson.Boolean)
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
	s.Tools = rule.AsList()
	return nil
}

func expectKind(value rawjson.Value, kind rawjson.Kind) error {
	if value.Kind() != kind {
		return fmt.Errorf("expected %s, not %s", kind, value.Kind())
	}
	return nil
}

// globs takes one string for a list of one.
func globs(value rawjson.Value) ([]string, error) {
	if value.Kind() == rawjson.String {
		value = rawjson.ArrayOf(value)
	}
	isOther := func(element rawjson.Value) bool { return element.Kind() != rawjson.String }
	if value.Kind() != rawjson.Array || slices.ContainsFunc(slices.Collect(value.Elements()), isOther) {
		return nil, fmt.Errorf(`expected an array of globs, such as ["read_*"]`)
	}
	return value.Strings(), nil
}

func (s Server) encodeOwnKeys(entry rawjson.Value) rawjson.Value {
	for _, rule := range s.Tools {
		if rule.Allow != nil {
			entry = entry.With("allowTools", rawjson.Of(rule.Allow))
		}
		if rule.Deny != nil {
			entry = entry.With("denyTools", rawjson.Of(rule.Deny))
		}
		if rule.ReadOnly {
			entry = entry.With("readOnly", rawjson.Bool(true))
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
