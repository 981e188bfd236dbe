package commands

import (
	"cmp"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"mcpq/internal/system/sandbox"
	"mcpq/man"
)

// sandboxFlags returns the flags of the sandbox. Any one of them turns it on.
func (o *connectOptions) sandboxFlags() []cli.Flag {
	policy := func() *sandbox.Policy {
		o.Sandbox = cmp.Or(o.Sandbox, new(sandbox.Policy))
		return o.Sandbox
	}
	paths := func(name, usage string, into func() *[]string) cli.Flag {
		return checkedList(new([]string), name, usage, func(value string) error {
			if value == "" { // An empty path would grant access to the current folder.
				return errEmpty
			}
			path, err := filepath.Abs(value)
			*into() = append(*into(), path)
			return err
		})
	}
	return group(man.ConnectionFlags,
		trigger("sandbox", "run a stdio server or a manifest's commands in a sandbox, with no access to your files or the network", func() { policy() }),
		paths("allow-read", "`PATH` use the sandbox, and let the server read this path", func() *[]string { return &policy().Read }),
		paths("allow-write", "`PATH` use the sandbox, and let the server read and write this path", func() *[]string { return &policy().Write }),
		trigger("allow-net", "use the sandbox, and let the server use the network", func() { policy().Net = true }),
	)
}
