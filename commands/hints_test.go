package commands

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"mcpq/output"
	"mcpq/test/rig"
)

// The libraries name settings as {Field}, and never as flags. Each such field must have a flag that exists.
func TestEverySettingThatALibraryNamesHasAFlag(t *testing.T) {
	flags, seen := proxyCommand(&env{streams: new(output.Streams)}).Flags, 0
	for _, folder := range []string{"auth", "mcpconn", "proxy", "internal/wire/frame"} {
		for _, path := range rig.Must(filepath.Glob(filepath.Join("..", folder, "*.go")))(t) {
			source := rig.Must(os.ReadFile(path))(t)
			if flag := regexp.MustCompile(`[ "]--[a-z]+`).Find(source); flag != nil {
				t.Errorf("%s names the flag %s", path, flag)
			}
			for _, match := range regexp.MustCompile(`[ "]\{([A-Z]\w+)\}`).FindAllSubmatch(source, -1) {
				if seen++; findFlag(flags, flagFor(string(match[1]))) == nil {
					t.Errorf("%s names %s, for which there is no flag", path, match[1])
				}
			}
		}
	}
	if seen == 0 {
		t.Error("no setting was found")
	}
}
