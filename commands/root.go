package commands

import (
	"slices"

	"mcpq/man"

	"github.com/urfave/cli/v2"
)

func bareRoot() *cli.Command {
	return &cli.Command{
		Name: "mcpq", Usage: "curl and jq for the Model Context Protocol", ArgsUsage: "COMMAND [ARG...]",
		UsageText: `mcpq list demo
mcpq call demo echo message=hello
mcpq call https://example.com/mcp search query=cats -q 'data.items[].id'
mcpq call read_graph -- npx -y @modelcontextprotocol/server-memory`,
		Description: `SERVER is any of:

  https://host/mcp     a server at a URL
  -- COMMAND [WORD...] a stdio server to start; omit SERVER and put this last
  NAME                 an entry in a config file; "mcpq list" shows them
  demo                 the built-in demo server
  @NAME                a background session
  script:FILE          a manifest, which turns shell commands into tools
  replay:FILE          a recording made with --record
  group:A,B            several servers combined; group:all is every entry`,
		Flags: []cli.Flag{toggle(new(bool), "version", "print the version")},
	}
}

// usage returns the --help text of the last command in path. For the root it returns a short overview; "mcpq help" prints the full text.
func usage(path []*cli.Command) string {
	if len(path) > 1 {
		return man.Help(path)
	}
	return man.Overview(path[0], `A SERVER is a URL, a name from "mcpq list", demo, or "-- COMMAND" at the end.

  mcpq COMMAND --help   a command's usage and flags
  mcpq help             what each command does, and every kind of SERVER
  mcpq help agents      a one-page guide for coding agents
`)
}

type commandEntry struct {
	heading, name string
	build         func(*env) *cli.Command
}

func commandTable() []commandEntry {
	const use, script, test, setUp, bridge, shell = "Use a server", "Script", "Test", "Set up", "Bridge", "Shell"
	return []commandEntry{
		{use, "call", callCommand},
		{use, "run", runCommand},
		{use, "list", listCommand},
		{use, "search", searchCommand},
		{use, "read", readCommand},
		{use, "prompt", promptCommand},
		{use, "skill", skillCommand},
		{use, "request", requestCommand},
		{script, "batch", batchCommand},
		{script, "show", showCommand},
		{script, "watch", watchCommand},
		{script, "task", taskCommand},
		{script, "session", sessionCommand},
		{script, "ask", askCommand},
		{test, "check", checkCommand},
		{test, "snapshot", snapshotCommand},
		{test, "diff", diffCommand},
		{setUp, "status", statusCommand},
		{setUp, "config", configCommand},
		{setUp, "export", exportCommand},
		{setUp, "secret", secretCommand},
		{setUp, "login", loginCommand},
		{setUp, "logout", logoutCommand},
		{setUp, "token", tokenCommand},
		{bridge, "serve-stdio", serveStdioCommand},
		{bridge, "proxy", proxyCommand},
		{bridge, "caller", callerCommand},
		{shell, "completion", completionCommand},
		{shell, "man", manCommand},
		{shell, "help", helpCommand},
		{shell, completeName, completeCommand},
		{shell, fillName, fillCommand},
	}
}

// rootCommand returns the command tree. If the first word names a command, only that command is built, because building every
// command's flags would take a tenth of the time of a whole call.
func rootCommand(e *env, words []string) *cli.Command {
	root, entries := bareRoot(), commandTable()
	if i := slices.IndexFunc(entries, func(c commandEntry) bool { return len(words) > 0 && c.name == words[0] }); i >= 0 {
		entries = entries[i : i+1]
	}
	for _, entry := range entries {
		command := entry.build(e)
		command.Name, command.Category = entry.name, entry.heading
		root.Subcommands = append(root.Subcommands, command)
	}
	return root
}
