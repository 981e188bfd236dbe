// Command mcpq is curl and jq for the Model Context Protocol.
package main

import (
	"os"

	"mcpq/commands"
)

func main() {
	os.Exit(commands.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
