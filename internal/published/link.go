package published

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/wire/rawjson"
	"mcpq/internal/wire/weburl"
)

// This file decodes the install links of Cursor and VS Code.

// IsInstallLink reports whether text is a link that installs a server in Cursor or VS Code.
func IsInstallLink(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	switch host := strings.TrimPrefix(strings.ToLower(u.Hostname()), "www."); {
	case u.Scheme == "cursor", u.Scheme == "vscode", u.Scheme == "vscode-insiders":
		return true
	case host == "cursor.com":
		return strings.HasSuffix(u.Path, "/install-mcp")
	default:
		return (host == "vscode.dev" || host == "insiders.vscode.dev") && strings.HasPrefix(u.Path, "/redirect")
	}
}

func (r *Reader) fromLink(link string) (config.Settings, error) {
	entry, err := decodeLink(link)
	if err != nil {
		return config.Settings{}, fmt.Errorf("the install link cannot be decoded, perhaps because it is cut short: %w", err)
	}
	return r.fromSnippet("the install link", entry)
}

func decodeLink(link string) (rawjson.Value, error) {
	u, err := url.Parse(strings.ReplaceAll(link, "&amp;", "&"))
	if err != nil {
		return nil, weburl.Cause(err)
	}
	query := u.Query()
	text := query.Get("config")
	switch {
	case query.Has("url") && text == "" && u.Scheme == "https": // The page only redirects to the editor's own link.
		return decodeLink(query.Get("url"))
	case text == "":
		text, err = url.PathUnescape(u.RawQuery)
	case !strings.HasPrefix(text, "{"):
		var decoded []byte
		decoded, err = base64.RawStdEncoding.DecodeString(strings.NewReplacer(" ", "+", "-", "+", "_", "/", "=", "").Replace(text))
		if text = string(decoded); err == nil && strings.HasPrefix(text, "%7B") { // Some pages escape the JSON before they encode it.
			text, err = url.PathUnescape(text)
		}
	}
	if err != nil {
		return nil, err
	}
	entry, err := rawjson.Parse([]byte(text))
	if err != nil || !query.Has("inputs") {
		return entry, err
	}
	inputs, err := rawjson.Parse([]byte(query.Get("inputs")))
	return entry.With("inputs", inputs), err
}
