package secret

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"mcpq/internal/wire/rawjson"
)

// This file says what counts as a credential.

// IsCredential reports whether the name of a header, variable, flag or parameter says that its value is a credential.
// GITHUB_TOKEN and --apiKey do. MAX_TOKENS, GIT_AUTHOR and --token-file do not.
func IsCredential(name string) bool {
	const (
		wholes = " auth authorization bearer jwt keys pass pat pw pwd sig signature "
		// A name that begins with a word in switches is an on/off setting. One that ends with a word in descriptions only
		// describes a credential.
		switches     = " allow disable enable max no require skip use "
		descriptions = " command count dir directory disabled enabled endpoint env file header host length limit method mode name path " +
			"port provider required size sock timeout ttl type uri url user username var "
	)
	endings := [...]string{"token", "secret", "secrets", "key", "password", "passwd", "passphrase", "credential", "credentials", "cookie"}
	words := wordsOf(name)
	isIn := func(list, word string) bool { return strings.Contains(list, " "+word+" ") }
	if len(words) == 0 || name == "PWD" || isIn(switches, words[0]) || isIn(descriptions, words[len(words)-1]) {
		return false
	}
	for _, word := range words {
		for _, ending := range endings {
			if strings.HasSuffix(word, ending) {
				return true
			}
		}
	}
	return slices.ContainsFunc(words, func(word string) bool { return isIn(wholes, word) })
}

// wordsOf splits a name in snake, kebab or camel case.
func wordsOf(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if !unicode.IsLetter(r) {
			r = ' '
		} else if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.Fields(spaced.String())
}

// LooksLikeKey reports whether a value has a long run of mixed letters and digits, which suggests a generated key. It is
// for values whose name gives no hint.
func LooksLikeKey(value string) bool {
	const shortestRun = 8
	isMixed := func(run string) bool {
		return len(run) >= shortestRun && strings.ContainsFunc(run, unicode.IsDigit) && strings.ContainsFunc(run, unicode.IsLetter)
	}
	return !strings.ContainsAny(value, " :") && slices.ContainsFunc(strings.FieldsFunc(value, func(r rune) bool { return !isWordPart(r) }), isMixed)
}

// InSetting returns the credentials in the value of a header or a variable.
func InSetting(name, value string) []string {
	value = strings.TrimSpace(value)
	first, rest, _ := strings.Cut(value, " ")
	switch {
	case isScheme(value), value == "":
		return nil
	case isScheme(first), rest != "" && strings.HasSuffix(strings.ToLower(name), "authorization"):
		return append(InText(rest), strings.TrimSpace(rest))
	case IsCredential(name):
		return slices.Concat(InText(value), inObject(value), []string{value})
	default:
		return append(InText(value), inObject(value)...)
	}
}

// inObject returns the credentials among the members of a JSON object. Some servers take their headers in that form.
func inObject(text string) (found []string) {
	if !strings.HasPrefix(text, "{") {
		return nil
	}
	object, _ := rawjson.Parse([]byte(text)) // Other text has no members.
	for name, value := range object.Members() {
		found = append(found, InSetting(name.Text(), value.Text())...)
	}
	return found
}

// SpelledOut returns the credentials that are written in full among those of an unexpanded setting. A reference to a
// variable is not one, but its default is, as in ${TOKEN:-default}.
func SpelledOut(credentials []string) (found []string) {
	for _, value := range credentials {
		if strings.Contains(value, "${") {
			_, value, _ = strings.Cut(value, ":-")
			value, _, _ = strings.Cut(value, "}")
		}
		if value != "" && !strings.Contains(value, "${") {
			found = append(found, value)
		}
	}
	return found
}

// InShellCommand returns the keys that are written in a line for a shell. It skips the words that the shell expands.
func InShellCommand(line string) []string {
	words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(` "'`, r) })
	return slices.DeleteFunc(InWords(words), func(value string) bool { return strings.ContainsAny(value, "$`") || !LooksLikeKey(value) })
}

func isScheme(word string) bool {
	return slices.Contains([]string{"bearer", "basic"}, strings.ToLower(word))
}

// InText returns the passwords in a text's URLs, and the credentials among its parameters, as in a query or a connection string.
func InText(text string) (found []string) {
	for _, rest := range strings.Split(text, "://")[1:] {
		if end := strings.IndexAny(rest, "/?# "); end >= 0 {
			rest = rest[:end]
		}
		if at := strings.LastIndexByte(rest, '@'); at >= 0 {
			found = append(found, inUserinfo(rest[:at])...)
		}
	}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("?&; ", r) }) {
		if name, value, _ := strings.Cut(pair, "="); value != "" && !strings.Contains(name, "/") && IsCredential(name) {
			decoded, _ := url.QueryUnescape(value) // If decoding fails, the raw value is still returned.
			found = append(found, value, decoded)
		}
	}
	return found
}

func inUserinfo(userinfo string) []string {
	user, password, _ := strings.Cut(userinfo, ":")
	if password == "" && LooksLikeKey(user) {
		password = user
	}
	if password == "" {
		return nil
	}
	plain, _ := url.PathUnescape(password) // If decoding fails, the raw value is still returned.
	whole, _ := url.PathUnescape(userinfo)
	return []string{password, plain, base64.StdEncoding.EncodeToString([]byte(whole))}
}

// InWords returns the credentials in the words of a command: in URLs, in NAME=VALUE and "Name: value", and after flags. It also recognizes a
// header that a host has split into several words.
func InWords(words []string) (found []string) {
	isAwaited, previous := false, ""
	for _, word := range words {
		name, value, isPair := cutPair(word)
		switch isHeader := previous == "-H" || previous == "--header"; {
		case isAwaited && isScheme(word):
		case isAwaited && !strings.HasPrefix(word, "-"):
			found, isAwaited = append(found, word), false
		case isPair && (value == "" || isScheme(value)):
			isAwaited = word[len(name)] == ':' && (isHeader || IsCredential(name))
		case isPair:
			found, isAwaited = slices.Concat(found, InSetting(name, value), inValue(value)), false
		case strings.Contains(word, " "): // It may be a shell's command line.
			found, isAwaited = append(found, InWords(strings.Fields(word))...), false
		default:
			found, isAwaited = append(found, InText(word)...), strings.HasPrefix(word, "-") && IsCredential(word)
		}
		previous = word
	}
	return found
}

// inValue looks into the value of a flag, as in --header=Name:value. InSetting looks into JSON.
func inValue(value string) []string {
	if name, inner, isPair := cutPair(value); isPair && value[0] != '{' {
		return InSetting(name, inner)
	}
	return nil
}

// cutPair splits NAME=VALUE and "Name: value". A URL is neither, and nor is ${kind:NAME}.
func cutPair(word string) (name, value string, isPair bool) {
	i := strings.IndexAny(word, "=: /")
	if i < 1 || word[i] == ' ' || word[i] == '/' || strings.Contains(word[:i], "${") || strings.HasPrefix(word[i:], "://") {
		return "", "", false
	}
	return word[:i], strings.TrimSpace(word[i+1:]), true
}
