package config

import (
	"regexp"
	"slices"
	"strings"
)

// Example reports whether a value is only an example from a README, such as <your-key> or "Bearer YOUR_TOKEN". A variable in
// another host's syntax, such as $TOKEN, counts too. The scheme is the "Bearer " before it, if there is one.
func Example(value string) (scheme string, isExample bool) {
	parts := regexp.MustCompile(`(?i)^(bearer |token )?(<[^<>]+>|\[your[^\]]*\]|[\w-]*(your[ _-][\w -]+|[_-]here)|(?-i:\$[A-Z_]+|\{env:\w+\}))$`).FindStringSubmatch(value)
	if parts == nil {
		return "", false
	}
	return parts[1], true
}

// Examples returns the names of the variables and headers whose values are only examples.
func (c Connection) Examples() (names []string) {
	for _, pair := range slices.Concat(c.Env, c.Headers) {
		if i := strings.IndexAny(pair, "=:"); i > 0 && isExample(strings.TrimSpace(pair[i+1:])) {
			names = append(names, pair[:i])
		}
	}
	return names
}

func isExample(value string) bool {
	_, found := Example(value)
	return found
}
