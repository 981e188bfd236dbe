package man

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// revised is the date shown on the pages. It is fixed, so that builds are reproducible.
const revised = "2026-12-26"

//go:embed config.txt
var configText string

// Page is a man page.
type Page struct{ File, Text string }

// Pages returns a page for each command and one for the config format. The root's comes first.
func Pages(root *cli.Command, version string) []Page {
	var pages []Page
	var visit func(path []*cli.Command)
	visit = func(path []*cli.Command) {
		pages = append(pages, commandPage(path, version))
		for _, sub := range path[len(path)-1].VisibleCommands() {
			visit(append(slices.Clip(path), sub))
		}
	}
	visit([]*cli.Command{root})
	return append(pages, configPage(version))
}

func commandPage(path []*cli.Command, version string) Page {
	command, name := path[len(path)-1], NameOf(path, "-")
	r := newRoff(name, 1, command.Usage, version)
	r.section("SYNOPSIS")
	r.raw(strings.TrimSpace(`\fB` + escape(NameOf(path, " ")) + `\fR ` + escape(command.ArgsUsage)))
	if command.Description != "" {
		r.section("DESCRIPTION")
		r.prose(command.Description)
	}
	r.section("EXAMPLES")
	r.literal(strings.Split(command.UsageText, "\n"))
	r.commands(command, name)
	r.options(command)
	r.section("EXIT STATUS")
	r.terms(exitCodes())
	r.section("ENVIRONMENT")
	r.terms(environment())
	r.section("SEE ALSO")
	if len(path) > 1 {
		r.raw(".BR mcpq (1),")
	}
	r.raw(`.BR mcpq\-config (5)`)
	return Page{name + ".1", r.String()}
}

// configPage builds mcpq-config(5) from config.txt. Two blank lines separate its sections, and the first line of each is the heading.
func configPage(version string) Page {
	r := newRoff("mcpq-config", 5, "the files that give MCP servers their names", version)
	for section := range strings.SplitSeq(strings.TrimSpace(configText), "\n\n\n") {
		heading, body, _ := strings.Cut(section, "\n")
		r.section(heading)
		r.prose(body)
	}
	r.section("SEE ALSO")
	r.raw(".BR mcpq (1),", `.BR mcpq\-config (1)`)
	return Page{"mcpq-config.5", r.String()}
}

func (r *roff) commands(parent *cli.Command, name string) {
	if len(parent.VisibleCommands()) > 0 {
		r.section("COMMANDS")
	}
	for _, sub := range parent.VisibleCommands() {
		r.terms([][2]string{{fmt.Sprintf("%s-%s(1)", name, sub.Name), sub.Usage}})
	}
}

func (r *roff) options(command *cli.Command) {
	groups := flagGroups(command)
	if len(groups) > 0 {
		r.section("OPTIONS")
	}
	for _, g := range groups {
		r.raw(".SS " + g.heading)
		if g.heading == LoginFlags && command.Name != "login" {
			r.raw("As in", `.BR mcpq\-login (1).`)
			continue
		}
		for _, f := range g.members {
			r.terms([][2]string{{f.synopsis(), f.Usage}})
		}
	}
}

func exitCodes() [][2]string {
	return [][2]string{
		{"0", "Success."},
		{"1", "The tool or task reported failure, the last output under -e was false or null, or a batch line or status check failed."},
		{"2", "The command line, arguments, config or filter is invalid. No tool was called."},
		{"3", "The connection failed or was lost, or the server violated the protocol or exceeded a limit."},
		{"4", "A login is needed, or access was denied."},
		{"5", "The server answered with a JSON-RPC error."},
		{"6", "The server needs input that was not given."},
		{"7", "Timed out."},
		{"8", "The call succeeded, but the filter failed or the output could not be written."},
		{"130, 143, 141", "Interrupted, terminated, or stdout was closed."},
	}
}

func environment() [][2]string {
	return [][2]string{
		{"MCPQ_CONFIG", "Use only this config file."},
		{"MCPQ_HOME", "A single folder for config, state and cache, instead of the platform's default folders."},
		{"MCPQ_TIMEOUT", "The default for --timeout, except on bridges and sessions."},
		{"MCPQ_MAX_OUTPUT", "The default for --max-output."},
		{"MCPQ_REGISTRY", "The address of the registry for config add --from registry:NAME."},
		{"MCPQ_CLIENT_SECRET", "The secret of the OAuth client."},
		{"MCPQ_PROXY_TOKEN", "The bearer token that mcpq proxy requires from its clients."},
		{"BROWSER", "The command that opens a web page, such as a login page."},
		{"HTTPS_PROXY, HTTP_PROXY, ALL_PROXY, NO_PROXY", "The HTTP proxy to use for servers and logins."},
		{"NO_COLOR", "If set, there is no colour."},
	}
}
