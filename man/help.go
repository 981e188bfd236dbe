// Package man turns the command tree into --help text and man pages. It also holds the pages that belong to no command: the
// guide for agents and mcpq-config(5). The help text of each command and flag is in package commands.
//
// A command's UsageText holds its examples, one per line. In a Description, indented lines are kept as they are, and the rest is wrapped.
package man

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// These are the headings of the flags that most commands share. A command's --help lists only the names of those flags.
const (
	ConnectionFlags = "Connection"
	LoginFlags      = "Login"
)

const (
	helpWidth = 80
	flagWidth = 28
)

// Flag holds the parts of a flag's documentation.
type Flag struct {
	Long, Short, Placeholder, Usage, Heading string
}

// Describe returns a flag's documentation. The flag's usage may begin with a placeholder in backquotes.
func Describe(flag cli.Flag) Flag {
	names := flag.Names()
	f := Flag{Long: "--" + names[0], Usage: flag.(cli.DocGenerationFlag).GetUsage(), Heading: flag.(cli.CategorizableFlag).GetCategory()}
	if len(names) > 1 {
		f.Short = "-" + names[1]
	}
	if rest, ok := strings.CutPrefix(f.Usage, "`"); ok {
		f.Placeholder, f.Usage, _ = strings.Cut(rest, "` ")
	}
	return f
}

func (f Flag) synopsis() string {
	return strings.TrimSpace(strings.TrimPrefix(f.Short+", "+f.Long, ", ") + " " + f.Placeholder)
}

// A group is the flags or commands under one heading.
type group[T any] struct {
	heading string
	members []T
}

func grouped[T any](all []T, headingOf func(T) string) (groups []group[T]) {
	for _, member := range all {
		i := slices.IndexFunc(groups, func(g group[T]) bool { return g.heading == headingOf(member) })
		if i < 0 {
			i, groups = len(groups), append(groups, group[T]{heading: headingOf(member)})
		}
		groups[i].members = append(groups[i].members, member)
	}
	return groups
}

func flagGroups(command *cli.Command) []group[Flag] {
	var flags []Flag
	for _, flag := range command.VisibleFlags() {
		flags = append(flags, Describe(flag))
	}
	return grouped(flags, func(f Flag) string { return cmp.Or(f.Heading, "Flags") })
}

func commandGroups(parent *cli.Command) []group[*cli.Command] {
	return grouped(parent.VisibleCommands(), func(c *cli.Command) string { return cmp.Or(c.Category, "Commands") })
}

// NameOf joins the names of the commands in path, which starts at the root.
func NameOf(path []*cli.Command, separator string) string {
	names := make([]string, len(path))
	for i, command := range path {
		names[i] = command.Name
	}
	return strings.Join(names, separator)
}

// Help returns the --help text of the last command in path, which starts at the root.
func Help(path []*cli.Command) string {
	command, name := path[len(path)-1], NameOf(path, " ")
	var help strings.Builder
	fmt.Fprintf(&help, "%s: %s\n\nExamples:\n  %s\n\nUsage:\n  %s\n", name, command.Usage,
		strings.ReplaceAll(command.UsageText, "\n", "\n  "), strings.TrimSpace(name+" "+command.ArgsUsage))
	if command.Description != "" {
		help.WriteString("\n")
		for line := range strings.SplitSeq(command.Description, "\n") {
			help.WriteString(fill(line, ""))
		}
	}
	for _, g := range commandGroups(command) {
		fmt.Fprintf(&help, "\n%s:\n", g.heading)
		for _, sub := range g.members {
			fmt.Fprintf(&help, "  %-12s %s\n", sub.Name, sub.Usage)
		}
	}
	for _, g := range flagGroups(command) {
		if g.heading == ConnectionFlags || g.heading == LoginFlags && command.Name != "login" {
			help.WriteString(summary(g))
		} else {
			help.WriteString("\n" + listing(g))
		}
	}
	return help.String()
}

// Overview returns a short form of the root's help that fits a screen of 24 lines. It lists the commands by name only.
func Overview(root *cli.Command, closing string) string {
	var help strings.Builder
	fmt.Fprintf(&help, "%s: %s\n\nExamples:\n  %s\n\nUsage: %s %s\n", root.Name, root.Usage,
		strings.ReplaceAll(root.UsageText, "\n", "\n  "), root.Name, root.ArgsUsage)
	for _, g := range commandGroups(root) {
		var names []string
		for _, command := range g.members {
			names = append(names, command.Name)
		}
		fmt.Fprintf(&help, "  %-14s %s\n", g.heading, strings.Join(names, ", "))
	}
	return help.String() + "\n" + closing
}

// FlagHelp returns the full help of a command's flags under one heading.
func FlagHelp(command *cli.Command, heading string) string {
	groups := flagGroups(command)
	return listing(groups[slices.IndexFunc(groups, func(g group[Flag]) bool { return g.heading == heading })])
}

func summary(g group[Flag]) string {
	const mostNamed = 20
	var names []string
	for _, f := range g.members {
		names = append(names, f.Long)
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed/2], "...")
	}
	return fmt.Sprintf("\n%s (see \"mcpq help %s\"):\n%s", g.heading, strings.ToLower(g.heading), fill(strings.Join(names, " "), "  "))
}

func listing(g group[Flag]) string {
	var text strings.Builder
	text.WriteString(g.heading + ":\n")
	indent := strings.Repeat(" ", flagWidth)
	for _, f := range g.members {
		head, usage := "  "+f.synopsis()+"  ", fill(f.Usage, indent)
		if len(head) <= flagWidth {
			text.WriteString(head + usage[len(head):])
		} else {
			text.WriteString(strings.TrimRight(head, " ") + "\n" + usage)
		}
	}
	return text.String()
}

// fill wraps a paragraph and indents each line. A paragraph that is already indented is left as it is.
func fill(paragraph, indent string) string {
	if strings.HasPrefix(paragraph, " ") {
		return paragraph + "\n"
	}
	var text strings.Builder
	line := indent
	for word := range strings.FieldsSeq(paragraph) {
		if len(line)+len(word) > helpWidth && line != indent {
			text.WriteString(strings.TrimRight(line, " ") + "\n")
			line = indent
		}
		line += word + " "
	}
	return text.String() + strings.TrimRight(line, " ") + "\n"
}
