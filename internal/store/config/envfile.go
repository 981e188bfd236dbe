package config

import (
	"cmp"
	"regexp"
	"strings"
)

// parseEnvFile reads a .env file. A quoted value may have # in it, and may run over several lines.
func parseEnvFile(text string) (env []string) {
	assignment := regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=(?:[ \t]*"((?:[^"\\]|\\.)*)"|[ \t]*'([^']*)'|(.*))`)
	comment := regexp.MustCompile(`[ \t]#.*`)
	for _, match := range assignment.FindAllStringSubmatch(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), -1) {
		doubleQuoted := strings.NewReplacer(`\n`, "\n", `\"`, `"`).Replace(match[2])
		bare := comment.ReplaceAllString(match[4], "")
		env = append(env, match[1]+"="+cmp.Or(doubleQuoted, match[3], strings.TrimSpace(bare)))
	}
	return env
}
