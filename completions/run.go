package completions

import (
	"slices"
	"strings"

	"mcpq/internal/arguments/spelling"
	"mcpq/internal/wire/mcp"
)

// This file completes the words of run, and of a launcher, that follow SERVER.

func (at Position) spelled(source Source) Answer {
	switch isFlag := strings.HasPrefix(at.Word, "-"); {
	case len(at.Positionals) == 1 && isFlag:
		return at.flags()
	case len(at.Positionals) == 1:
		tools := at.items(source, mcp.Tools())
		var names []string
		for _, tool := range tools {
			names = append(names, tool.Value)
		}
		for i, name := range spelling.Of(names) {
			if strings.HasPrefix(name, at.Word) { // Otherwise keep the server's spelling, which the user may be typing.
				tools[i].Value = name
			}
		}
		return Answer{Candidates: tools}
	case at.Key != "":
		return Answer{Candidates: at.valuesOf(source, at.Key, "")}
	case isFlag || at.Word == "":
		return at.toolsFlags(source)
	default:
		return Answer{Candidates: at.argument(source)}
	}
}

// valuesOf returns the candidates for an argument's value, each with prefix in front.
func (at Position) valuesOf(source Source, key, prefix string) []Candidate {
	at.Word = key + "=" + strings.TrimPrefix(at.Word, prefix)
	candidates := at.argument(source)
	for i := range candidates {
		candidates[i].Value = prefix + strings.TrimPrefix(candidates[i].Value, key+"=")
	}
	return candidates
}

// toolsFlags completes the tool's flags. It offers mcpq's own flags only if none of the tool's matches.
func (at Position) toolsFlags(source Source) (answer Answer) {
	input, _ := at.input(source)
	if flag, _, hasValue := strings.Cut(at.Word, "="); hasValue {
		if key, _ := spelling.Key(strings.TrimPrefix(flag, "--"), input); key != "" { // An ambiguous flag gets the choices of its first match.
			return Answer{Candidates: at.valuesOf(source, key, flag+"=")}
		}
	}
	for _, line := range input.Outline() {
		flags := []string{spelling.Flag(line.Name, input)}
		if spelling.IsSwitch(line.Schema) && strings.HasPrefix(at.Word, "--n") {
			flags = append(flags, "--no-"+flags[0][2:])
		}
		for _, flag := range flags {
			if strings.HasPrefix(flag, at.Word) {
				answer.Candidates = append(answer.Candidates, Candidate{flag, line.Keyword("description").Text()})
			}
		}
	}
	if answer.Candidates == nil && at.Word != "" {
		return at.flags()
	}
	return answer
}

// Within rewrites a completion request that was sent to a launcher, as if the user had typed words in place of the launcher's name.
func Within(words, request []string) []string {
	if len(request) < 2 {
		return request
	}
	if request[0] != "bash" {
		return slices.Concat(request[:2], words, request[2:])
	}
	line := "mcpq"
	for _, word := range words {
		line += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	_, typed, _ := strings.Cut(strings.TrimLeft(strings.Join(request[2:], " "), " "), " ")
	return []string{request[0], request[1], line + " " + typed}
}
