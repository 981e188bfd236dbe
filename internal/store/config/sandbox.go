package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mcpq/internal/base/suggest"
	"mcpq/internal/system/sandbox"
	"mcpq/internal/wire/rawjson"
)

// This file reads an entry's sandbox settings, in mcpq's format and in VS Code's. Unknown settings are errors, since ignoring
// one could give the server more access than was intended.

// sandbox returns nil for a server that is not confined.
func (e Entry) sandbox(x *expander, isStarted bool) *sandbox.Policy {
	given, enabled := e.raw.Get("sandbox"), e.raw.Get("sandboxEnabled")
	for _, key := range e.raw.Names() {
		if key != "sandbox" && key != "sandboxEnabled" && (e.Host == own || e.named) && suggest.Nearest(strings.ToLower(key), []string{"sandbox", "sandboxenabled"}) != "" {
			x.fail(fmt.Errorf(`it has the key %q; did you mean "sandbox"?`, key))
		}
	}
	switch {
	case enabled.Present() && enabled.Kind() != rawjson.Boolean:
		x.fail(fmt.Errorf(`"sandboxEnabled" must be true or false, not %s`, enabled.Kind()))
	case given.Present() && given.Kind() != rawjson.Object && given.Kind() != rawjson.Boolean:
		x.fail(fmt.Errorf(`"sandbox" must be an object, not %s`, given.Kind()))
	case enabled.True() && !isStarted: // VS Code confines only the servers that it starts.
	case enabled.True():
		return e.readSandbox(x, given, true)
	case enabled.Present() && e.Host != own, !given.Present(), string(given) == "false":
	case e.Host == vsCode && (given.Get("filesystem") != nil || given.Get("network") != nil): // VS Code needs "sandboxEnabled".
	default:
		return e.readSandbox(x, given, false)
	}
	return nil
}

func (e Entry) readSandbox(x *expander, given rawjson.Value, isVSCodes bool) *sandbox.Policy {
	var keys struct {
		Read, Write, DenyRead, DenyWrite []string
		Net                              bool
		Filesystem                       struct{ AllowWrite, DenyRead, DenyWrite []string }
		Network                          struct{ AllowedDomains, DeniedDomains []string }
	}
	if given.Kind() == rawjson.Object {
		decoder := json.NewDecoder(bytes.NewReader(given))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&keys); err != nil {
			x.fail(fmt.Errorf(`"sandbox" takes "read" and "write" with lists of paths, and "net": %w`, err))
		}
	}
	shared := e.settings()["sandbox"]
	paths := func(lists ...[]string) (all []string) {
		for _, written := range slices.Concat(lists...) {
			if written == "" || strings.ContainsAny(written, "*?") {
				x.fail(fmt.Errorf("the sandbox cannot enforce the path %q; name a folder or a file", written))
			}
			all = append(all, x.path(rawjson.Quote(regexp.MustCompile(`^~(/|$)`).ReplaceAllString(written, "$${userHome}$1"))))
		}
		return all
	}
	p := &sandbox.Policy{
		Read: paths(keys.Read), Write: paths(keys.Write, keys.Filesystem.AllowWrite), Net: keys.Net || slices.Contains(keys.Network.AllowedDomains, "*"),
		DenyRead:  paths(keys.DenyRead, keys.Filesystem.DenyRead, shared.Get("filesystem", "denyRead").Strings()),
		DenyWrite: paths(keys.DenyWrite, keys.Filesystem.DenyWrite, shared.Get("filesystem", "denyWrite").Strings()),
	}
	hasDeniedDomains := len(keys.Network.DeniedDomains)+len(shared.Get("network", "deniedDomains").Strings()) > 0
	if p.Net && hasDeniedDomains || !p.Net && len(keys.Network.AllowedDomains) > 0 {
		x.fail(errors.New(`its sandbox has a list of domains, which mcpq cannot enforce; it can allow the whole network, with "allowedDomains": ["*"], or none of it`))
	}
	if isVSCodes && e.project != "" { // VS Code lets a server read everything that is not denied. mcpq allows just the project.
		p.Read = append(p.Read, e.project)
	}
	return p
}
