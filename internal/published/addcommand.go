package published

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mcpq/internal/store/config"
	"mcpq/internal/wire/rawjson"
)

// This file parses a "claude mcp add", "codex mcp add" or "gemini mcp add" command line.

func isAddCommand(line string) bool {
	return regexp.MustCompile(`^([$%>] +)?(claude|codex|gemini) +mcp +add(-json)?\s`).MatchString(line)
}

func (r *Reader) fromAddCommand(origin, text string) (config.Settings, error) {
	words, err := shellWords(text)
	if err != nil {
		return config.Settings{}, fmt.Errorf("%s: %w", origin, err)
	}
	start := slices.Index(words, "mcp")
	c := addCommand{entry: rawjson.NewObject(), isCodex: words[start-1] == "codex"}
	words = words[start+1:]
	if err := c.parse(words[1:]); err != nil {
		return config.Settings{}, fmt.Errorf("%s: %w", origin, err)
	}
	rest := c.operands[min(len(c.operands), 1):] // The first operand is the entry's name.
	isURL := len(rest) > 0 && (c.isRemote || isWebAddress(rest[0]))
	switch hasURL := c.entry.Get("url") != nil; {
	case isURL && len(rest) > 1, hasURL && len(rest) > 0, !isURL && len(rest) > 0 && c.entry.Get("headers") != nil:
		return config.Settings{}, fmt.Errorf(`%s: the line has words that do not fit its kind of server; put "--" before a command, or leave out what follows a URL`, origin)
	case hasURL:
	case len(rest) == 0:
		return config.Settings{}, fmt.Errorf("%s: the line names no command and no URL", origin)
	case words[0] == "add-json":
		return r.fromSnippet(origin, []byte(rest[0]))
	case isURL:
		c.entry = c.entry.WithText("url", rest[0])
	default:
		c.entry = c.entry.With("command", rawjson.Of(rest))
	}
	return r.fromSnippet(origin, c.entry)
}

func isWebAddress(word string) bool {
	return strings.HasPrefix(word, "https://") || strings.HasPrefix(word, "http://")
}

type addCommand struct {
	entry    rawjson.Value
	operands []string
	isRemote bool
	// isCodex is set for Codex, which gives the command every word after it.
	isCodex bool
}

func (c *addCommand) parse(words []string) error {
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		flag, value, hasValue := strings.Cut(word, "=")
		takesValue := slices.Contains(strings.Fields("-s --scope -t --transport -e --env -H --header --url --bearer-token-env-var --client-id --callback-port"), flag)
		switch {
		case word == "--":
			c.operands = append(c.operands, words...)
			return nil
		case c.isCodex && len(c.operands) > 1 && !isWebAddress(c.operands[1]):
			c.operands = slices.Concat(c.operands, []string{word}, words)
			return nil
		case !takesValue && strings.HasPrefix(word, "-") && len(c.operands) < 2:
			return fmt.Errorf("mcpq does not know the flag %s; take it out of the line", flag)
		case !takesValue:
			c.operands = append(c.operands, word)
			continue
		case !hasValue && len(words) == 0:
			return fmt.Errorf("%s has no value", flag)
		case !hasValue:
			value, words = words[0], words[1:]
		}
		c.set(flag, value)
		// Claude Code's --env and --header take all the pairs that follow them.
		pair := map[string]string{"-e": `^\w+=`, "--env": `^\w+=`, "-H": `^[\w-]+: `, "--header": `^[\w-]+: `}[flag]
		for pair != "" && len(words) > 0 && regexp.MustCompile(pair).MatchString(words[0]) {
			c.set(flag, words[0])
			words = words[1:]
		}
	}
	return nil
}

func (c *addCommand) set(flag, value string) {
	switch flag {
	case "-t", "--transport":
		c.isRemote = value != "stdio"
	case "-e", "--env":
		name, text, isPair := strings.Cut(value, "=")
		if !isPair {
			text = "${" + name + "}"
		}
		c.entry = c.entry.WithPath(rawjson.Quote(text), "env", name)
	case "-H", "--header":
		name, text, _ := strings.Cut(value, ":")
		c.entry = c.entry.WithPath(rawjson.Quote(strings.TrimSpace(text)), "headers", strings.TrimSpace(name))
	case "--url":
		c.entry = c.entry.WithText("url", value)
	case "--bearer-token-env-var":
		c.entry = c.entry.WithText("bearer_token_env_var", value)
	case "--client-id":
		c.entry = c.entry.WithPath(rawjson.Quote(value), "oauth", "clientId")
	case "--callback-port":
		c.entry = c.entry.WithPath(rawjson.Quote(value), "oauth", "callbackPort")
	}
}

// shellWords splits one command into words as a shell would, but rewrites each variable as ${NAME} instead of expanding it.
// It refuses command substitutions, pipes and lists of commands.
func shellWords(text string) (words []string, err error) {
	const piece = `'[^']*'|"(?:[^"\\]|\\(?s:.))*"|\\(?s:.)|[^\s'"\\]+`
	pieces := regexp.MustCompile(piece)
	text = strings.ReplaceAll(text, "\\\n", "")
	hasEnded := false
	for _, word := range regexp.MustCompile(`#.*|\n|(?:`+piece+`)+|\S`).FindAllString(text, -1) {
		switch {
		case word[0] == '#':
		case word == "\n":
			hasEnded = words != nil
		case hasEnded:
			return nil, errors.New("there is more than one command; give only the one that adds the server")
		case !pieces.MatchString(word):
			return nil, errors.New("a quote is not closed")
		case regexp.MustCompile(`^[^'"]*<[^'">]*$`).MatchString(word):
			return nil, errors.New("the line has a <placeholder> with a space in it; replace that, or put quotes around it")
		default:
			word = regexp.MustCompile(`^(\w+=)?~(/|$)`).ReplaceAllString(word, "${1}$${userHome}$2")
			words = append(words, pieces.ReplaceAllStringFunc(word, func(piece string) string {
				text, isPlain := unquoted(piece)
				if !isPlain {
					err = errors.New("the line has a command substitution, a pipe or a list, which mcpq does not run; write the value itself, or ${VAR}")
				}
				return text
			}))
		}
	}
	return words, err
}

func unquoted(piece string) (text string, isPlain bool) {
	switch piece[0] {
	case '\'':
		return piece[1 : len(piece)-1], true
	case '\\':
		return piece[1:], true
	case '"':
		piece, isPlain = piece[1:len(piece)-1], true
	default:
		isPlain = !strings.ContainsAny(piece, "|&;")
	}
	text = regexp.MustCompile("\\\\[$\"\\\\`]|\\$[A-Za-z_]\\w*|\\$\\(|`").ReplaceAllStringFunc(piece, func(match string) string {
		if match[0] == '\\' {
			return match[1:]
		}
		isPlain = isPlain && match != "$(" && match != "`"
		return "${" + match[1:] + "}"
	})
	return text, isPlain
}
