// Package card builds and validates server cards. A server card is a public document that describes a server and gives its address.
package card

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
)

// A card has this media type, and is found at this path below the server's own URL.
const (
	MediaType = "application/mcp-server-card+json"
	Path      = "/server-card"
)

const (
	schema = "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json"

	maxName, maxVersion, maxPhrase = 200, 255, 100
)

// Of builds a card from a server's serverInfo. host is the host name at which the server is reached.
func Of(info rawjson.Value, host string) rawjson.Value {
	name := cmp.Or(info.Get("name").Text(), "server")
	card := rawjson.NewObject().WithText("name", qualified(name, host)).
		WithText("version", cut(cmp.Or(info.Get("version").Text(), "0"), maxVersion)).
		WithText("description", cut(cmp.Or(info.Get("description").Text(), info.Get("title").Text(), name), maxPhrase))
	if title := info.Get("title").Text(); title != "" {
		card = card.WithText("title", cut(title, maxPhrase))
	}
	return card.With("websiteUrl", info.Get("websiteUrl").Or(nil)).With("icons", info.Get("icons").Or(nil))
}

// qualified puts the host's name, reversed, in front of a name that has no namespace.
func qualified(name, host string) string {
	if isName(name) {
		return name
	}
	if _, err := netip.ParseAddr(host); err == nil { // An IP address cannot be a namespace.
		host = ""
	}
	labels := strings.Split(sanitize(host, ".-"), ".")
	slices.Reverse(labels)
	return cut(cut(cmp.Or(strings.Join(labels, "."), "localhost"), maxName/2)+"/"+sanitize(name, "._-"), maxName)
}

func isName(name string) bool {
	space, own, _ := strings.Cut(name, "/")
	return space != "" && own != "" && len(name) <= maxName && sanitize(space, ".-") == space && sanitize(own, "._-") == own
}

// sanitize replaces with a hyphen every character that is not an ASCII letter, a digit or in marks.
func sanitize(text, marks string) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) || strings.ContainsRune(marks, r) {
			return r
		}
		return '-'
	}, text)
}

func cut(text string, most int) string {
	runes := []rune(text)
	return string(runes[:min(len(runes), most)])
}

// At adds "$schema" and a remote with the given URL to a card that lacks them.
func At(card rawjson.Value, url string) rawjson.Value {
	remote := rawjson.NewObject().WithText("type", "streamable-http").WithText("url", url).With("supportedProtocolVersions", rawjson.Of(mcp.Versions()))
	return card.WithDefault("$schema", rawjson.Quote(schema)).WithDefault("remotes", rawjson.ArrayOf(remote))
}

// Check returns an error for the first required field of a card that is missing or invalid.
func Check(card rawjson.Value) error {
	if !isName(card.Get("name").Text()) {
		return errors.New(`it needs a "name" such as "com.example/crm"`)
	}
	for _, field := range []struct {
		name string
		most int
	}{{"version", maxVersion}, {"description", maxPhrase}} {
		if text := card.Get(field.name).Text(); text == "" || cut(text, field.most) != text {
			return fmt.Errorf("it needs a %q of up to %d characters", field.name, field.most)
		}
	}
	return nil
}
