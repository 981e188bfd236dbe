// Package browse opens a page in the user's browser.
package browse

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"

	"mcpq/internal/system/child"

	"github.com/pkg/browser"
)

// silence discards the browser's output, which would otherwise corrupt mcpq's own output on stdout.
var silence = sync.OnceFunc(func() { browser.Stdout, browser.Stderr = io.Discard, io.Discard })

// Open opens an http or https URL with $BROWSER, or else the system's browser.
// It may not return until the browser exits.
func Open(url string) error {
	command := os.Getenv("BROWSER")
	if strings.TrimSpace(command) == "" {
		silence()
		return browser.OpenURL(url)
	}
	if _, err := exec.LookPath(command); err == nil {
		return exec.Command(command, url).Run()
	}
	if runtime.GOOS == "windows" {
		words := child.WithWord(command, url)
		return exec.Command(words[0], words[1:]...).Run()
	}
	// The user's command is shell code. The URL never is: it arrives as $1.
	script := strings.NewReplacer(`'%s'`, `"$1"`, `"%s"`, `"$1"`, `%s`, `"$1"`).Replace(command)
	if script == command {
		script += ` "$1"`
	}
	return exec.Command("sh", "-c", script, "sh", url).Run()
}
