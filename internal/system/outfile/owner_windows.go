package outfile

import (
	"io/fs"
	"os"

	"github.com/gofrs/flock"
)

// takeOwner does nothing, since on Windows a file inherits its permissions from its folder.
func takeOwner(*os.File, fs.FileInfo) bool { return true }

// lockFor locks a file beside the one that is edited, since Windows cannot lock a folder.
func lockFor(path string) *flock.Flock { return flock.New(path + ".mcpq.lock") }
