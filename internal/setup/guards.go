package setup

import (
	"slices"

	"mcpq/internal/store/config"
)

// This file keeps an entry's sandbox, rules and pin from being lost when the entry is replaced.

// Guards holds the settings that restrict an entry.
type Guards struct{ settings config.Settings }

// GuardsOf returns the guards of an entry, which may be nil. It fails if the entry cannot be read, since it may have some.
func GuardsOf(entry *config.Entry) (Guards, error) {
	if entry == nil {
		return Guards{}, nil
	}
	s, err := entry.Translate(func(config.Input) (string, error) { return "", nil })
	return Guards{s}, err
}

// Onto returns the settings with these guards in place of any that are like them. Only a command can have a sandbox.
func (g Guards) Onto(s config.Settings) config.Settings {
	if g.settings.Sandbox != nil && s.Command != nil {
		s.Sandbox = g.settings.Sandbox
	}
	s.Rules, s.Pins = slices.Concat(s.Rules, g.settings.Rules), slices.Concat(s.Pins, g.settings.Pins)
	return s
}

// In names the kinds of guard that the entry has, divided into those that the settings have too and those that they lack.
func (g Guards) In(s config.Settings) (kept, lost []string) {
	compare := func(kind string, had, has bool) {
		if had && has {
			kept = append(kept, kind)
		} else if had {
			lost = append(lost, kind)
		}
	}
	compare("sandbox", g.settings.Sandbox != nil, s.Sandbox != nil)
	compare("rules", len(g.settings.Rules) > 0, len(s.Rules) > 0)
	compare("pin", len(g.settings.Pins) > 0, len(s.Pins) > 0)
	return kept, lost
}
