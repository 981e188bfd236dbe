package secret

import (
	"net/url"
	"slices"
	"strings"
)

// URL returns u for display, without the parts where credentials are put.
func URL(u *url.URL) string {
	shown := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
	if u.RawQuery != "" {
		return shown.String() + "?..."
	}
	return shown.String()
}

// Words joins the words of a command for display, with any literal credentials hidden. References such as ${NAME} are shown.
func Words(words ...string) string {
	const gap = "..."
	found := SpelledOut(InWords(words))
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) })
	shown := slices.Clone(words)
	for i, word := range words {
		if u, err := url.Parse(word); err == nil && u.Host != "" && (u.User != nil || u.RawQuery != "") {
			shown[i] = URL(u)
			continue
		}
		for _, value := range found {
			shown[i] = maskWord(shown[i], value, gap)
		}
	}
	return strings.Join(shown, " ")
}
