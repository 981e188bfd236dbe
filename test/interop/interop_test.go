//go:build interop

// Package interop runs the real binary against software that others wrote.
package interop

import (
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"mcpq/test/rig"
)

// listening ADDRESS waits until something accepts connections there.
func listening(ts *testscript.TestScript, _ bool, args []string) {
	if !rig.Eventually(func() bool { return rig.IsListening(args[0]) }) {
		ts.Fatalf("nothing listens on %s", args[0])
	}
}

func TestInterop(t *testing.T) {
	r := rig.Must(rig.New(map[string]string{"mcpq": "."}))(t)
	t.Cleanup(r.Close)
	cmds := rig.ScriptCommands()
	cmds["listening"] = listening
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: cmds, Setup: func(env *testscript.Env) error {
		env.Vars = slices.Concat(env.Vars, r.Env, rig.HomeIn(env.WorkDir), []string{"ROOT=" + rig.Root(), "NODE=" + rig.Root() + "/test/node"})
		return nil
	}})
}
