package child

import (
	"errors"
	"strings"
)

// batchCommandLine returns the cmd.exe command line that runs a Windows batch file. It quotes the arguments so that cmd.exe
// interprets none of them as its own syntax.
func batchCommandLine(path string, args []string) (string, error) {
	var line strings.Builder
	for _, word := range append([]string{path}, args...) {
		if strings.ContainsAny(word, "\r\n\x00") {
			return "", errors.New("a batch file cannot be given an argument with a line break")
		}
		line.WriteString(" " + quoteForBatch(word))
	}
	return `cmd.exe /e:on /v:off /d /s /c "` + line.String()[1:] + `"`, nil
}

// quoteForBatch doubles quotes, so that cmd.exe never leaves the quoted string.
// Percent signs are expanded even there; following each with an empty slice of
// %cd% stops two of them from enclosing a name.
func quoteForBatch(word string) string {
	var quoted strings.Builder
	backslashes := 0
	for _, r := range word + `"` {
		switch r {
		case '"':
			quoted.WriteString(strings.Repeat(`\`, backslashes) + `""`)
		case '%':
			quoted.WriteString("%%cd:~,%")
		default:
			quoted.WriteRune(r)
		}
		if backslashes++; r != '\\' {
			backslashes = 0
		}
	}
	return `"` + strings.TrimSuffix(quoted.String(), `"`)
}
