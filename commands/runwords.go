package commands

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/arguments/args"
	"mcpq/internal/arguments/schema"
	"mcpq/internal/arguments/spelling"
	"mcpq/internal/base/fault"
	"mcpq/internal/wire/rawjson"
)

// This file classifies the words of a run command line. After TOOL, only the tool's schema can say which flags are the tool's
// and which are mcpq's.

// ownPrefix marks a flag as mcpq's own, even if the tool has an argument of the same name.
const ownPrefix = "--mcpq-"

// A runLine is a run command line that has been parsed as far as TOOL. The words after TOOL are in rest.
type runLine struct {
	// head has the flags before TOOL, and either SERVER or the command after "--".
	head    commandLine
	tool    string
	hasTool bool
	rest    []string
}

func splitRunLine(path []*cli.Command, words []string) (runLine, error) {
	s := scanner{commandLine: commandLine{path: path}, rest: words}
	if end := slices.Index(words, "--"); end >= 0 && !namesServerAndTool(path, words[:end]) {
		s.rest, s.tail = words[:end], append([]string{}, words[end+1:]...)
	}
	var l runLine
	for len(s.rest) > 0 && !l.hasTool {
		word := s.take()
		switch hasServer := s.positionals != nil || s.tail != nil || s.values(commandFlag) != nil; {
		case strings.HasPrefix(word, "-") && word != "-":
			s.anyFlag(strings.Replace(word, ownPrefix, "--", 1))
			if named := s.values(toolFlag); named != nil && hasServer {
				l.tool, l.hasTool = named[len(named)-1], true
			}
		case !hasServer:
			s.positionals = []string{word}
			if named := s.values(toolFlag); named != nil {
				l.tool, l.hasTool = named[len(named)-1], true
			}
		default:
			l.tool, l.hasTool = word, true
		}
	}
	if command := s.values(commandFlag); command != nil {
		s.tail = command
	}
	l.head, l.rest = s.commandLine, s.rest
	return l, s.err
}

// namesServerAndTool reports whether words already name both SERVER and TOOL. If so, a "--" that follows is a value for the
// tool, not the start of a server's command.
func namesServerAndTool(path []*cli.Command, words []string) bool {
	l, err := splitRunLine(path, words)
	return l.head.values(nameFlag) != nil || err == nil && l.hasTool && !strings.ContainsAny(l.tool, "=@")
}

// An ownFlag is one of mcpq's own flags that was given after TOOL, in the form --name=value.
type ownFlag struct {
	word string
	// mayBeTools is set if the tool might have an argument of the same name. mayBeValue is set if the word might be the value of
	// the preceding flag.
	mayBeTools, mayBeValue bool
}

func (f ownFlag) name() string {
	name, _, _ := strings.Cut(f.word, "=")
	return name
}

// runWords are the words after TOOL, split into mcpq's flags and the tool's arguments.
type runWords struct {
	own []ownFlag
	// arguments has the tool's flags, and the ARG words that have yet to be parsed, in order.
	arguments []runArgument
	// If the last word is a flag without its value, awaited is its key (for a tool's flag) or awaitedOwn is its definition (for mcpq's).
	awaited    string
	awaitedOwn cli.Flag
	mistake    error
	// unknown has the flags that neither the tool nor mcpq declares.
	unknown []string
}

type runArgument struct {
	args.Arg
	word string
}

// A wordClassifier classifies the words after TOOL. If tool is nil, it has no schema and guesses.
type wordClassifier struct {
	runWords
	scanner
	tool  rawjson.Value
	input schema.Schema
}

func (l runLine) classify(tool rawjson.Value) runWords {
	s := wordClassifier{scanner: scanner{commandLine: commandLine{path: l.head.path}, rest: l.rest}, tool: tool, input: schema.New(tool.Get("inputSchema"))}
	for mayBeValue := false; len(s.rest) > 0; {
		word := s.take()
		name, value, hasValue := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		isLong, isUnknown := strings.HasPrefix(word, "--"), false
		switch {
		case !strings.HasPrefix(word, "-") || word == "-":
			s.arguments = append(s.arguments, runArgument{word: word})
		case isLong && !strings.HasPrefix(word, ownPrefix) && s.takeToolsFlag(name, value, hasValue):
		case !isLong || strings.HasPrefix(word, ownPrefix) || name == "help" || name != "" && findFlag(s.command().Flags, "--"+name) != nil:
			s.takeOwnFlag(word, ownFlag{mayBeTools: tool == nil && isLong && !strings.HasPrefix(word, ownPrefix), mayBeValue: mayBeValue})
			isUnknown = tool == nil && isLong && !strings.HasPrefix(word, ownPrefix) && strings.HasSuffix(cmp.Or(s.lastOwn(), "="), "=true")
		default:
			isUnknown = s.takeUnknownFlag(name, value, hasValue)
		}
		mayBeValue = isUnknown && !hasValue && tool == nil
	}
	s.mistake, s.awaitedOwn = s.err, s.unfinished
	return s.runWords
}

func (s *wordClassifier) lastOwn() string { return cmp.Or(s.flags[max(len(s.flags)-1, 0):]...) }

func (s *wordClassifier) takeOwnFlag(word string, doubts ownFlag) {
	before := len(s.flags)
	s.anyFlag(strings.Replace(word, ownPrefix, "--", 1))
	for _, doubts.word = range s.flags[before:] {
		s.own = append(s.own, doubts)
	}
}

// takeToolsFlag consumes a flag as one of the tool's arguments. It returns false if the tool declares no such argument.
func (s *wordClassifier) takeToolsFlag(name, value string, hasValue bool) bool {
	key, err := spelling.Key(name, s.input)
	if positive, isNegated := strings.CutPrefix(name, "no-"); key == "" && isNegated && !hasValue {
		if key, err = spelling.Key(positive, s.input); !s.schemaAt(key).Allows(rawjson.Boolean) {
			return false
		}
		value, hasValue = "false", true
	}
	if s.fail(fault.Usage.Wrap(err)); key == "" {
		return false
	}
	switch isSwitch := spelling.IsSwitch(s.schemaAt(key)); {
	case hasValue:
	case isSwitch && (len(s.rest) == 0 || s.rest[0] != "true" && s.rest[0] != "false"):
		value = "true"
	case len(s.rest) == 0:
		s.awaited = key
		s.fail(fault.Usage.Errorf("--%s needs a value", name))
	default:
		value = s.take()
	}
	arg := args.Arg{Key: key, Text: value}
	if strings.HasPrefix(name, "no-") && value == "false" && s.schemaAt(key).Allows(rawjson.Boolean) {
		arg.Value = rawjson.Bool(false)
	}
	s.arguments = append(s.arguments, runArgument{Arg: arg})
	return true
}

func (s *wordClassifier) schemaAt(key string) schema.Schema {
	located, _ := args.Locate(key, s.input) // A key that is nested too deeply is reported when the arguments are built.
	return located.Schema
}

// takeUnknownFlag consumes a flag that nobody declares. The next word is its value, unless that word looks like a flag. The
// result is true if the flag got no value.
func (s *wordClassifier) takeUnknownFlag(name, value string, hasValue bool) (isBare bool) {
	if isBare = !hasValue && (len(s.rest) == 0 || regexp.MustCompile(`^-\D`).MatchString(s.rest[0])); isBare {
		value = "true"
	} else if !hasValue {
		value = s.take()
	}
	s.unknown, s.arguments = append(s.unknown, name), append(s.arguments, runArgument{Arg: args.Arg{Key: name, Text: value}})
	return isBare
}

// with returns the command line before TOOL, plus those of mcpq's flags after TOOL that isWanted accepts.
func (l runLine) with(words runWords, isWanted func(ownFlag) bool) commandLine {
	line := l.head
	line.flags = slices.Clone(line.flags)
	for _, flag := range words.own {
		if isWanted(flag) {
			line.flags = append(line.flags, flag.word)
		}
	}
	return line
}

func isAny(ownFlag) bool { return true }

func isCertain(f ownFlag) bool { return !f.mayBeTools && !f.mayBeValue }
