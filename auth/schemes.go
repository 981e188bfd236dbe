package auth

import (
	"regexp"
	"strings"
)

// A scheme is one challenge of WWW-Authenticate. Its name and those of its params are in lower case.
type scheme struct {
	name   string
	params map[string]string
}

// parseSchemes parses WWW-Authenticate as in RFC 9110: a word that is not followed by "=" begins a
// challenge. It also accepts unquoted URLs, and parameters separated only by a space.
func parseSchemes(headers []string) (schemes []scheme) {
	item := regexp.MustCompile(`([^\s,="]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?`)
	for _, match := range item.FindAllStringSubmatch(strings.Join(headers, ","), -1) {
		if name := strings.ToLower(match[1]); match[2] == "" {
			schemes = append(schemes, scheme{name, map[string]string{}})
		} else if schemes != nil {
			schemes[len(schemes)-1].params[name] = regexp.MustCompile(`\\(.)`).ReplaceAllString(match[3], "$1") + match[4]
		}
	}
	return schemes
}
