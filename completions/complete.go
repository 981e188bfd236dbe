// Package completions completes mcpq's command line in bash, zsh, fish and PowerShell. It holds the shells' scripts, and works
// out the candidates for a position. It does not connect to servers: package commands supplies their data through a Source.
//
// The scripts only pass words to mcpq and show its reply. None of them evaluates the reply.
package completions

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/schema"
	"mcpq/internal/store/config"
	"mcpq/internal/wire/mcp"
	"mcpq/internal/wire/rawjson"
	"mcpq/man"
)

// Candidate is one way of finishing a word.
type Candidate struct{ Value, Description string }

// Answer is the candidates for a word, or a request that the shell offer file names.
type Answer struct {
	Candidates []Candidate
	Files      bool
}

// Position is where on a command line the cursor is.
type Position struct {
	Command     *cli.Command
	Positionals []string
	// Flag, if set, is the flag whose value Word is.
	Flag cli.Flag
	Word string
	// Event is the value of watch's --event flag. If it is set, the words after SERVER are ARGs, not URIs.
	Event string
	// ArgumentsAreFlags is set for run, where tools are written as subcommands and their arguments as flags. Key is then the argument whose
	// value is being completed, if any.
	ArgumentsAreFlags bool
	Key               string
	// Root, if set, builds the whole tree of commands, which only help needs.
	Root func() *cli.Command
}

// Source supplies servers and what they offer. Its methods return nothing on failure.
type Source interface {
	Servers() []Candidate
	Sessions() []Candidate
	Secrets() []Candidate
	Items(server string, list mcp.List) []rawjson.Value
	// Arguments returns the schema of a tool's or a prompt's arguments.
	Arguments(list mcp.List, item rawjson.Value) schema.Schema
	// Values returns the answer to completion/complete.
	Values(server string, params rawjson.Value) []rawjson.Value
}

// Complete returns the ways of finishing the word.
func Complete(at Position, source Source) Answer {
	answer := at.complete(source)
	answer.Candidates = slices.DeleteFunc(answer.Candidates, func(c Candidate) bool { return !strings.HasPrefix(c.Value, at.Word) })
	return answer
}

func (at Position) complete(source Source) Answer {
	switch {
	case at.Flag != nil && man.Describe(at.Flag).Placeholder == "SERVER":
		return at.servers(source)
	case at.Flag != nil && man.Describe(at.Flag).Placeholder == "EVENT" && at.Positionals != nil:
		return Answer{Candidates: at.items(source, mcp.Events())}
	case at.Flag != nil:
		return flagValues(at.Flag, "", at.Word)
	case at.ArgumentsAreFlags && len(at.Positionals) > 0:
		return at.spelled(source)
	case strings.HasPrefix(at.Word, "-"):
		return at.flags()
	case at.Command.Subcommands != nil:
		return Answer{Candidates: commands(at.Command, at.Word)}
	case at.Command.Name == "help" && at.Root != nil:
		return Answer{Candidates: at.topics()}
	case at.Event != "" && len(at.Positionals) > 0:
		at.Positionals = slices.Concat(at.Positionals[:1], []string{at.Event}, at.Positionals[1:])
		return Answer{Candidates: at.argument(source)}
	default:
		return at.positional(source)
	}
}

func (at Position) positional(source Source) Answer {
	switch role := at.role(); role {
	case "SERVER":
		return at.servers(source)
	case "HOST":
		return Answer{Candidates: plain("", config.HostWords())}
	case "SESSION":
		return Answer{Candidates: source.Sessions()}
	case "SECRET":
		return Answer{Candidates: source.Secrets()}
	case "TOOL":
		return Answer{Candidates: at.items(source, mcp.Tools())}
	case "PROMPT":
		return Answer{Candidates: at.items(source, mcp.Prompts())}
	case "URI":
		return Answer{Candidates: at.items(source, mcp.Resources(), mcp.Templates())}
	case "NAME|URI":
		return Answer{Candidates: at.skills(source)}
	case "METHOD":
		return Answer{Candidates: plain("", methods())}
	case "ARG":
		return Answer{Candidates: at.argument(source)}
	default:
		return placeholderValues(role, "", at.Word)
	}
}

// role returns the placeholder in the command's synopsis, such as SERVER, that corresponds to the cursor's position.
func (at Position) role() string {
	roles := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(at.Command.ArgsUsage))
	if i := len(at.Positionals); i < len(roles) {
		return strings.TrimSuffix(roles[i], "...")
	}
	if n := len(roles); n > 0 && strings.HasSuffix(roles[n-1], "...") {
		return strings.TrimSuffix(roles[n-1], "...")
	}
	return ""
}

// commands completes a command's name. It omits a command if a shorter one that is a prefix of it also matches, so that "cal"
// completes to "call" at once instead of also offering "caller".
func commands(parent *cli.Command, typed string) (candidates []Candidate) {
	all := parent.VisibleCommands()
	for _, command := range all {
		isAhead := func(other *cli.Command) bool {
			return other != command && strings.HasPrefix(command.Name, other.Name) && strings.HasPrefix(other.Name, typed)
		}
		if typed == "" || !slices.ContainsFunc(all, isAhead) {
			candidates = append(candidates, Candidate{command.Name, command.Usage})
		}
	}
	return candidates
}

// topics completes the arguments of "mcpq help".
func (at Position) topics() []Candidate {
	parent := at.Root()
	for _, name := range at.Positionals {
		if parent = parent.Command(name); parent == nil {
			return nil
		}
	}
	candidates := commands(parent, at.Word)
	if len(at.Positionals) == 0 {
		candidates = append(candidates, Candidate{"connection", "the flags for connecting to a server"}, Candidate{"agents", "a one-page guide for coding agents"})
	}
	return candidates
}

func (at Position) flags() Answer {
	name, value, hasValue := strings.Cut(at.Word, "=")
	answer := Answer{Candidates: []Candidate{{"--help", "describe the command"}}}
	for _, flag := range at.Command.VisibleFlags() {
		long := "--" + flag.Names()[0]
		if hasValue && long == name {
			return flagValues(flag, name+"=", value)
		}
		answer.Candidates = append(answer.Candidates, Candidate{long, man.Describe(flag).Usage})
	}
	return answer
}

func flagValues(flag cli.Flag, prefix, typed string) Answer {
	return placeholderValues(man.Describe(flag).Placeholder, prefix, typed)
}

func placeholderValues(placeholder, prefix, typed string) Answer {
	switch isPath := placeholder == "FILE" || placeholder == "DIR" || placeholder == "PATH"; {
	case isPath && prefix == "":
		return Answer{Files: true}
	case isPath:
		return Answer{Candidates: paths(prefix, typed)}
	case strings.Contains(placeholder, "|"):
		return Answer{Candidates: plain(prefix, strings.Split(placeholder, "|"))}
	default:
		return Answer{}
	}
}

func plain(prefix string, values []string) []Candidate {
	candidates := make([]Candidate, len(values))
	for i, value := range values {
		candidates[i].Value = prefix + value
	}
	return candidates
}

// paths completes a path that follows a prefix in the same word, as in key@PATH. Shells differ in how they do this, so mcpq
// lists the files itself.
func paths(prefix, typed string) (candidates []Candidate) {
	dir, start := filepath.Split(typed)
	entries, _ := os.ReadDir(dir + ".") // A folder that cannot be read has no candidates.
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			name += "/"
		}
		if name[0] != '.' || start != "" {
			candidates = append(candidates, Candidate{Value: prefix + dir + name})
		}
	}
	return candidates
}

func (at Position) servers(source Source) Answer {
	const script = "script:"
	for _, prefix := range []string{script, "replay:"} {
		if path, ok := strings.CutPrefix(at.Word, prefix); ok {
			return Answer{Candidates: paths(prefix, path)}
		}
	}
	if strings.HasPrefix(at.Word, group) {
		return Answer{Candidates: members(at.Word, source.Servers())}
	}
	return Answer{Candidates: append(source.Servers(), Candidate{script, "the commands in a manifest"}, Candidate{group, "many servers as one"})}
}

const group = "group:"

// members completes the last name in a word such as group:a,b.
func members(word string, servers []Candidate) (candidates []Candidate) {
	start := word[:max(strings.LastIndexByte(word, ',')+1, len(group))]
	given := strings.Split(start[len(group):], ",")
	for _, server := range servers {
		if strings.HasPrefix(server.Value, group) {
			candidates = append(candidates, server)
		} else if !slices.Contains(given, server.Value) {
			candidates = append(candidates, Candidate{start + server.Value, server.Description})
		}
	}
	return append(candidates, Candidate{group + "all", "every entry"})
}

func (at Position) items(source Source, lists ...mcp.List) (candidates []Candidate) {
	for _, list := range lists {
		for _, item := range source.Items(at.Positionals[0], list) {
			candidates = append(candidates, Candidate{item.Get(list.Key).Text(), item.Get("description").Text()})
		}
	}
	return candidates
}

func (at Position) skills(source Source) (candidates []Candidate) {
	for _, entry := range source.Items(at.Positionals[0], mcp.Skills()) {
		candidates = append(candidates, Candidate{entry.Get("frontmatter", "name").Text(), entry.Get("frontmatter", "description").Text()})
	}
	return candidates
}

func methods() []string {
	all := []string{mcp.Discover, mcp.Ping, mcp.CallTool, mcp.ReadResource, mcp.GetPrompt, mcp.Complete, mcp.GetTask}
	for _, list := range mcp.EveryList() {
		all = append(all, list.Method)
	}
	return all
}
