//go:build unix

package child

// Shell returns the argv that runs a user's command line in the shell.
func Shell(line string) []string { return []string{"sh", "-c", line} }

// WithWord returns the argv that runs a user's command line with one extra argument, which is never interpreted as shell code.
func WithWord(line, word string) []string { return append(Shell(line+` "$1"`), "sh", word) }
