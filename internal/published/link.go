package published

import (
	"net/url"
	"strings"
)

// IsInstallLink reports a link that has Cursor or VS Code add a server.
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
