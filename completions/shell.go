package completions

import (
	"embed"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

//go:embed mcpq.bash mcpq.zsh mcpq.fish mcpq.powershell
var scripts embed.FS

// Shells returns the shells that there are scripts for.
func Shells() []string { return []string{"bash", "zsh", "fish", "powershell"} }

// ScriptFor returns the completion script for one of Shells. The script completes program, which is mcpq or the name of a launcher.
func ScriptFor(shell, program string) string {
	script, _ := scripts.ReadFile("mcpq." + shell)                // An unknown shell has no script.
	if !regexp.MustCompile(`^\w[\w.+-]*$`).MatchString(program) { // Any other name would need quoting, which differs in each shell.
		program = "mcpq"
	}
	return regexp.MustCompile(`(_mcpq|compdef|-c|-CommandName) mcpq\b`).ReplaceAllString(string(script), "$1 "+program)
}

// Request is a completion request from a shell's script.
type Request struct {
	// Words are the words before the current one, without "mcpq". Quotes have been removed from them and from Current.
	Words   []string
	Current string

	shell string
	// piece is the end of the current word, which is the only part that bash replaces. Bash adds no quoting, so quote records the
	// quote that is open at the cursor.
	piece string
	quote rune
}

// ParseRequest reads the arguments that a script passes: the shell's name,
// "=" and the current word, then the words before it. Bash splits words in its
// own way, so its script passes the piece to replace and the whole line instead.
func ParseRequest(args []string) (r Request, ok bool) {
	if len(args) < 2 || !strings.HasPrefix(args[1], "=") {
		return r, false
	}
	r = Request{shell: args[0], Current: args[1][1:], Words: args[2:]}
	if r.shell == "bash" {
		var words []string
		words, r.quote = splitLine(strings.Join(args[2:], " "))
		if len(words) < 2 {
			return r, false
		}
		r.piece, r.Words, r.Current = r.Current, words[1:len(words)-1], words[len(words)-1]
	}
	for i, word := range r.Words {
		if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(word, "~/") {
			r.Words[i] = home + word[1:]
		}
	}
	return r, true
}

// splitLine removes quotes as a POSIX shell does, and expands nothing. The last
// word is the one at the end of the line, perhaps empty or in an open quote.
func splitLine(line string) (words []string, quote rune) {
	var word strings.Builder
	started, escaped := false, false
	for _, r := range line {
		switch {
		case escaped:
			if escaped = false; quote == '"' && !strings.ContainsRune("\"\\$`", r) {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
		case r == '\\' && quote != '\'':
			started, escaped = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '\'' || r == '"'):
			started, quote = true, r
		case quote == 0 && unicode.IsSpace(r):
			if started {
				words, started = append(words, word.String()), false
				word.Reset()
			}
		default:
			started = true
			word.WriteRune(r)
		}
	}
	return append(words, word.String()), quote
}

// Reply returns an answer as the script expects it: a first line of "files" or
// "words", and then a line for each candidate, with a tab before its description.
func (r Request) Reply(answer Answer) string {
	if answer.Files {
		return "files\n"
	}
	var reply strings.Builder
	reply.WriteString("words\n")
	for _, c := range answer.Candidates {
		if c.Value == "" || !utf8.ValidString(c.Value) || strings.ContainsFunc(c.Value, isUnprintable) {
			continue
		}
		if r.shell == "bash" {
			reply.WriteString(r.piece + quoteForBash(c.Value[len(r.Current):], r.quote) + "\n")
		} else {
			fmt.Fprintf(&reply, "%s\t%.80s\n", c.Value, strings.Join(strings.FieldsFunc(c.Description, isUnprintable), " "))
		}
	}
	return reply.String()
}

func isUnprintable(r rune) bool { return !unicode.IsGraphic(r) }

// quoteForBash escapes text for insertion inside the given open quote, or outside quotes if quote is 0.
func quoteForBash(text string, quote rune) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case quote == '\'' && r == '\'':
			quoted.WriteString(`'\''`)
		case quote == '"' && r == '!':
			quoted.WriteString(`"\!"`)
		case quote == '"' && strings.ContainsRune("\"\\$`", r),
			quote == 0 && r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("@%+=:,./_-", r):
			quoted.WriteString(`\` + string(r))
		default:
			quoted.WriteRune(r)
		}
	}
	// Readline closes an open quote, unless the text seems to end with it.
	if quote != 0 && strings.HasSuffix(quoted.String(), string(quote)) {
		quoted.WriteRune(quote)
	}
	return quoted.String()
}
