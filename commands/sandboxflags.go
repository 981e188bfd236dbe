package commands

import (
	"cmp"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"mcpq/internal/base/fault"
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
		&cli.BoolFlag{Name: "allow-net", Usage: "use the sandbox, and let the server use the network", Destination: new(bool), Action: func(_ *cli.Context, isOn bool) error {
			if !isOn {
				return fault.Usage.Errorf(`--allow-net=false cannot take the network from an entry; leave the flag out, and remove any "net" with "mcpq config edit"`)
			}
			policy().Net = true
			return nil
		}},
	)
}
