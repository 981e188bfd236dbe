package commands

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
	"mcpq/internal/base/suggest"
	"mcpq/internal/target"
	"mcpq/man"
	"mcpq/output"
)

// commandLine is a parsed command line. mcpq has its own parser because it accepts flags anywhere before "--", while urfave/cli
// stops parsing flags at the first positional argument.
type commandLine struct {
	path        []*cli.Command // The command and its parents, root first.
	flags       []string       // Each is --name=value.
	positionals []string
	tail        []string // The words after "--", or nil if there is no "--".
	// unfinished is a flag at the very end that lacks its value.
	unfinished cli.Flag
}

func (l commandLine) command() *cli.Command { return l.path[len(l.path)-1] }

func (l commandLine) name() string { return man.NameOf(l.path, " ") }

func (l commandLine) has(toggle string) bool { return slices.Contains(l.flags, "--"+toggle+"=true") }

// values returns every value that was given to a flag, in order.
func (l commandLine) values(flag string) (values []string) {
	for _, word := range l.flags {
		if value, found := strings.CutPrefix(word, "--"+flag+"="); found {
			values = append(values, value)
		}
	}
	return values
}

// needs returns a usage error if flag is given without other.
func (l commandLine) needs(flag, other string) error {
	if l.values(flag) != nil && l.values(other) == nil {
		return fault.Usage.Errorf("--%s needs --%s", flag, other)
	}
	return nil
}

func (l commandLine) asksForToolHelp() bool {
	return l.command().Name == "run" && l.positionals != nil || (l.command().Name == "call" || l.command().Name == "prompt") && (len(l.positionals) > 1 || len(l.positionals) == 1 && l.tail != nil)
}

func (l commandLine) usageErrorf(format string, args ...any) error {
	return fault.Usage.Errorf(format+"\nusage: %s %s", append(args, l.name(), l.command().ArgsUsage)...)
}

// scan parses a command line. It continues after an error, and returns what it could parse with the first error.
func scan(root *cli.Command, words []string) (commandLine, error) {
	s := scanner{commandLine: commandLine{path: []*cli.Command{root}}, rest: words}
	for len(s.rest) > 0 {
		word := s.take()
		switch command := s.command(); {
		case command.SkipFlagParsing:
			s.positionals = append(s.positionals, word)
		case word == "--":
			s.tail, s.rest = append([]string{}, s.rest...), nil
		case strings.HasPrefix(word, "-") && word != "-":
			s.anyFlag(word)
		case command.Subcommands != nil && s.positionals == nil:
			s.subcommand(word)
		default:
			s.positionals = append(s.positionals, word)
		}
	}
	for _, given := range s.spellings { // A flag that came before its command could not be checked until now.
		if findFlag(s.command().Flags, given) == nil && given != "--help" && given != "-h" {
			s.fail(s.unknownFlag(given, ""))
		}
	}
	return s.commandLine, s.err
}

type scanner struct {
	commandLine
	rest, spellings []string
	err             error
}

func (s *scanner) fail(err error) { s.err = cmp.Or(s.err, err) }

func (s *scanner) take() (word string) {
	word, s.rest = s.rest[0], s.rest[1:]
	return word
}

func (s *scanner) subcommand(word string) {
	if next := s.command().Command(word); next != nil {
		s.path = append(s.path, next)
		return
	}
	var names []string
	for _, command := range s.command().VisibleCommands() {
		names = append(names, command.Name)
	}
	s.positionals = []string{word}
	s.fail(fault.Usage.Errorf("unknown command %q%s", word, cmp.Or(s.commandMeant(word), suggest.Hint(word, names), `; see "mcpq --help"`)))
}

// commandMeant returns a hint if word is a command name that other MCP clients use.
func (s *scanner) commandMeant(word string) string {
	switch {
	case len(s.path) > 1:
		return ""
	case word == "tools":
		return `; "mcpq list SERVER" shows a server's tools`
	case word == "resources", word == "prompts", word == "templates":
		return `; run "mcpq list SERVER ` + word + `"`
	case word == "servers":
		return `; "mcpq list" shows them`
	case word == "describe", word == "info", word == "inspect", word == "schema":
		return `; "mcpq call SERVER TOOL --help" describes a tool, and "mcpq status SERVER" a server`
	default:
		return ""
	}
}

func (s *scanner) anyFlag(word string) {
	if strings.HasPrefix(word, "--") {
		s.flag(strings.Cut(word, "="))
	} else {
		s.shortFlags(word[1:])
	}
}

// shortFlags reads -ve as -v -e, and -qFILTER as -q FILTER.
func (s *scanner) shortFlags(letters string) {
	for i, letter := range letters {
		spelling := "-" + string(letter)
		flag := lookUp(s.command(), spelling)
		if value := letters[i+1:]; flag != nil && takesValue(flag) {
			s.flag(spelling, value, value != "")
			return
		}
		s.flag(spelling, "", false)
	}
}

func (s *scanner) flag(spelling, value string, hasValue bool) {
	s.spellings = append(s.spellings, spelling)
	flag := lookUp(s.command(), spelling)
	switch {
	case spelling == "--help" || spelling == "-h":
		s.flags = append(s.flags, "--help=true")
		return
	case flag == nil:
		if !hasValue && len(s.rest) > 0 && !strings.HasPrefix(s.rest[0], "-") {
			value = s.rest[0]
		}
		s.fail(s.unknownFlag(spelling, value))
		return
	case !takesValue(flag):
		on, err := strconv.ParseBool(cmp.Or(value, "true"))
		if value = strconv.FormatBool(on); err != nil {
			s.fail(fault.Usage.Errorf("%s takes no value", spelling))
		}
	case !hasValue && len(s.rest) == 0:
		s.unfinished = flag
		s.fail(fault.Usage.Errorf("%s needs a value", spelling))
		return
	case !hasValue:
		value = s.take()
	}
	long, _ := namesOf(flag)
	if !takesValue(flag) { // The last occurrence decides, as in --json --json=false.
		s.flags = slices.DeleteFunc(s.flags, func(word string) bool { return strings.HasPrefix(word, "--"+long+"=") })
	}
	s.flags = append(s.flags, "--"+long+"="+value)
}

func (s *scanner) unknownFlag(spelling, value string) error {
	var names []string
	for _, flag := range s.command().VisibleFlags() {
		names = append(names, flag.Names()[0])
	}
	hint, name := `; see "`+s.name()+` --help"`, strings.TrimLeft(spelling, "-")
	nearest := suggest.Nearest(name, names)
	if nearest != "" {
		hint = "; did you mean --" + nearest + "?"
	}
	if strings.Contains(s.command().ArgsUsage, "[ARG...]") && len(s.path) > 1 && s.positionals != nil && len(name) > 1 {
		// A login flag is unlikely to be what was meant.
		if nearest != "" && man.Describe(findFlag(s.command().Flags, "--"+nearest)).Heading == man.LoginFlags {
			hint = ""
		}
		hint += "\nif it is an argument for the server, write " + output.ShellWords(name+"="+cmp.Or(value, "true"))
	}
	return fault.Usage.Errorf("unknown flag %s%s", spelling, hint)
}

// lookUp finds a flag in a command or any of its subcommands, because a flag may come before the subcommand's name.
func lookUp(command *cli.Command, spelling string) cli.Flag {
	flag := findFlag(command.Flags, spelling)
	for _, sub := range command.Subcommands {
		if flag == nil {
			flag = lookUp(sub, spelling)
		}
	}
	return flag
}

func findFlag(flags []cli.Flag, spelling string) cli.Flag {
	name := strings.TrimPrefix(spelling[1:], "-")
	if isLong := strings.HasPrefix(spelling, "--"); isLong == (len(name) == 1) {
		return nil
	}
	for _, flag := range flags {
		if long, short := namesOf(flag); long == name || slices.Contains(short, name) {
			return flag
		}
	}
	return nil
}

// namesOf is a faster flag.Names, which runs a regular expression on each name.
func namesOf(flag cli.Flag) (long string, short []string) {
	switch flag := flag.(type) {
	case *cli.BoolFlag:
		return flag.Name, flag.Aliases
	case *cli.StringFlag:
		return flag.Name, flag.Aliases
	default:
		return flag.(*cli.StringSliceFlag).Name, flag.(*cli.StringSliceFlag).Aliases
	}
}

func takesValue(flag cli.Flag) bool {
	_, isToggle := flag.(*cli.BoolFlag)
	return !isToggle
}

func isRepeatable(flag cli.Flag) bool {
	_, isList := flag.(*cli.StringSliceFlag)
	return isList
}

// apply sets the command's options from the flags, in the order in which the command defines them.
//
// It avoids cli.App, whose help uses text/template. Using that package makes the linker keep every exported method of every
// type, which adds two megabytes.
func (l commandLine) apply() (err error) {
	for _, flag := range l.command().Flags {
		name, _ := namesOf(flag)
		values := l.values(name)
		if values == nil {
			if err := applyEnvironment(flag); err != nil {
				return err
			}
			continue
		}
		switch last := values[len(values)-1]; flag := flag.(type) {
		case *cli.BoolFlag:
			if *flag.Destination = last == "true"; flag.Action != nil {
				err = flag.Action(nil, *flag.Destination)
			}
		case *cli.StringFlag:
			err = flag.Action(nil, last)
		case *cli.StringSliceFlag:
			err = flag.Action(nil, values)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// splitServer returns the server and the remaining words, whose number it checks. The server is the command after "--" if there
// is one, and otherwise the first word.
func (l commandLine) splitServer(words []string, atLeast, atMost int) (ref target.Ref, rest []string, err error) {
	switch tail := l.tail; {
	case tail != nil && len(tail) == 0:
		return ref, nil, l.usageErrorf(`a command must follow "--"`)
	case tail != nil:
		ref.Command, rest = tail, words
	case len(words) == 0 || words[0] == "":
		return ref, nil, l.usageErrorf("SERVER is missing")
	default:
		ref.Word, rest = words[0], words[1:]
	}
	return ref, rest, l.expect(rest, atLeast, atMost)
}

// servers returns the servers named by words and by any command after "--". If there are none, it returns the result of usual.
func (l commandLine) servers(words []string, usual func() ([]target.Ref, error)) (refs []target.Ref, err error) {
	for _, word := range words {
		if word == "" {
			return nil, l.usageErrorf("SERVER is empty")
		}
		refs = append(refs, target.Ref{Word: word})
	}
	switch {
	case l.tail != nil:
		command, _, err := l.splitServer(nil, 0, 0)
		return append(refs, command), err
	case refs == nil:
		return usual()
	default:
		return refs, nil
	}
}

// anyNumber, passed as atMost, means that there is no upper limit.
const anyNumber = -1

func (l commandLine) expect(words []string, atLeast, atMost int) error {
	switch {
	case len(words) < atLeast:
		return l.usageErrorf("too few arguments")
	case atMost != anyNumber && len(words) > atMost:
		return l.usageErrorf("unexpected argument %q", words[atMost])
	default:
		return nil
	}
}
