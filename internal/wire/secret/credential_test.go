package secret

import (
	"strings"
	"testing"
)

func TestNamesOfCredentials(t *testing.T) {
	for want, names := range map[bool]string{
		true: "GITHUB_TOKEN Authorization Proxy-Authorization X-Api-Key apiKey --apikey PGPASSWORD DB_PASS MYSQL_PWD AWS_SECRET_ACCESS_KEY " +
			"AWS_ACCESS_KEY_ID Cookie sig client_secret GH_PAT X-Auth TOKEN_2 clientSecret",
		false: "MAX_TOKENS GIT_AUTHOR_NAME AUTHOR --token-file SSH_AUTH_SOCK PWD KEYBOARD AUTH_MODE --no-auth STAGE BYPASS DESIGN TOKEN_URL KEYCLOAK_REALM",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsCredential(name) != want {
				t.Errorf("IsCredential(%q) is not %v", name, want)
			}
		}
	}
}

func TestWordsAreShownWithoutCredentials(t *testing.T) {
	for words, want := range map[string]string{
		"srv|--api-key|k1|--port|80":                      "srv --api-key ... --port 80",
		"srv|--api-key=k1|--token|--verbose":              "srv --api-key=... --token --verbose",
		"srv|postgres://u:pw@db/x":                        "srv postgres://db/x",
		"srv|--db=postgres://u:p%40w@db/x?password=other": "srv --db=postgres://u:...@db/x?password=...",
		"srv|-e|API_KEY=two words|Server=db;Password=pw":  "srv -e API_KEY=... Server=db;Password=...",
		"sh|-c|exec srv --secret k1 now":                  "sh -c exec srv --secret ... now",
		"mcpq|--header|Authorization:|Bearer|k1|next":     "mcpq --header Authorization: Bearer ... next",
		"mcpq|--header|X-Acme:|k1":                        "mcpq --header X-Acme: ...",
		"mcpq|--header=Authorization:Bearer k1":           "mcpq --header=Authorization:Bearer ...",
		"mcpq|-H|Authorization: Bearer ${TOKEN}":          "mcpq -H Authorization: Bearer ${TOKEN}",
		"mcpq|-H|Authorization: Bearer ${TOKEN:-k1}":      "mcpq -H Authorization: Bearer ${TOKEN:-...}",
		"mcpq|--env|K=${secret:k}|API_KEY=${K:-}":         "mcpq --env K=${secret:k} API_KEY=${K:-}",
		`srv|HEADERS={"Authorization": "Bearer k1"}`:      `srv HEADERS={"Authorization": "Bearer ..."}`,
		"srv|--token-file|t.txt|--max-tokens|100|a:b":     "srv --token-file t.txt --max-tokens 100 a:b",
	} {
		if got := Words(strings.Split(words, "|")...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestKeysInShellCommands(t *testing.T) {
	for line, want := range map[string]string{
		`echo "Authorization: Bearer sk-live-abcdef123456"`:  "sk-live-abcdef123456",
		`echo "Authorization: Bearer $(pass show crm2024x)"`: "",
		`printf 'X-Api-Key: %s' "$KEY"`:                      "",
	} {
		if got := strings.Join(InShellCommand(line), " "); got != want {
			t.Errorf("%s has the keys %q", line, got)
		}
	}
}
