package script

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// An interpreter describes a common program that takes code on its command line. It is used to catch manifests
// that put a placeholder in code. The check is best effort, since it cannot know every program.
type interpreter struct {
	// codeLetters and codeFlags are the short and long options that introduce code, such as -c and --eval.
	codeLetters string
	codeFlags   []string
	// valued are the other options that take the next word as their value.
	valued []string
	// codeIsFirst is set where the first operand is code, unless -f names a file.
	codeIsFirst bool
}

func interpreterNamed(word string) *interpreter {
	switch strings.TrimRight(filepath.Base(word), "0123456789.") {
	case "sh", "bash", "dash", "zsh", "ksh", "fish":
		return &interpreter{codeLetters: "c", codeFlags: []string{"--command"}, valued: []string{"-o", "-O", "--rcfile", "--init-file"}}
	case "python":
		return &interpreter{codeLetters: "c", valued: []string{"-W", "-X"}}
	case "node":
		return &interpreter{codeLetters: "ep", codeFlags: []string{"--eval", "--print"}, valued: []string{"-r", "--require", "--import", "--input-type"}}
	case "perl", "ruby":
		return &interpreter{codeLetters: "eE", valued: []string{"-I", "-r"}}
	case "awk", "gawk", "mawk":
		return &interpreter{valued: []string{"-F", "-v", "-f"}, codeIsFirst: true}
	default:
		return nil
	}
}

// codeWords returns the indexes of the words that are code, as in sh -c SCRIPT and node --eval=SCRIPT.
func codeWords(argv []string) (code []int) {
	start := slices.IndexFunc(argv, func(word string) bool { return interpreterNamed(word) != nil })
	if start < 0 {
		return nil
	}
	in := interpreterNamed(argv[start])
	announced := in.codeIsFirst && !slices.Contains(argv, "-f")
	for i := start + 1; i < len(argv); i++ {
		word := argv[i]
		if !strings.HasPrefix(word, "-") {
			if announced {
				code = append(code, i)
			}
			break
		}
		if in.announcesCode(word) {
			announced, code = !strings.ContainsAny(word, "={"), append(code, i)
		}
		if in.takesValue(word) {
			i++
		}
	}
	return code
}

func (in *interpreter) announcesCode(option string) bool {
	name, _, _ := strings.Cut(option, "=")
	letters, _, _ := strings.Cut(name, "{")
	return slices.Contains(in.codeFlags, name) || !strings.HasPrefix(option, "--") && strings.ContainsAny(letters, in.codeLetters)
}

// takesValue reports whether an option takes the next word as its value. In a cluster such as -euo pipefail, the last letter decides.
func (in *interpreter) takesValue(option string) bool {
	return slices.Contains(in.valued, option) || !strings.HasPrefix(option, "--") && slices.Contains(in.valued, "-"+option[len(option)-1:])
}

func isMake(word string) bool {
	return slices.Contains([]string{"make", "gmake", "bmake"}, filepath.Base(word))
}

// refuseMakeSyntax rejects values that make would evaluate. Even after "--", make accepts a variable assignment
// in place of a target, and runs any $(shell ...) in it.
func refuseMakeSyntax(p pattern, words []string) error {
	for _, word := range words {
		if p[0].name != "" && (strings.Contains(word, "$") || p[0].literal == "" && strings.Contains(word, "=")) {
			return fmt.Errorf("argument %q cannot be %.40q, which make would evaluate", p[0].name, word)
		}
	}
	return nil
}
