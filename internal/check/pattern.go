package check

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// This file checks regular expressions against ECMAScript's syntax with the u flag, which is stricter than most other dialects.

// patternFault describes the first syntax error in a pattern, or returns "". It does not check the names of Unicode properties or of groups.
func patternFault(pattern string) string {
	r := patternReader{rest: pattern}
	for r.rest != "" && r.fault == "" {
		r.readTerm()
	}
	if len(r.open) > 0 {
		r.fail("a group is not closed")
	}
	if r.highestReference > r.groups {
		r.fail("it refers to a group that it does not have")
	}
	if r.fault == "" {
		return ""
	}
	return fmt.Sprintf("in the pattern %.100q, %s", pattern, r.fault)
}

type patternReader struct {
	rest, fault string
	// open is the stack of unclosed groups. Each entry says whether a quantifier may follow that group.
	open                     []bool
	mayRepeat                bool
	groups, highestReference int
}

func (r *patternReader) fail(fault string) { r.fault = cmp.Or(r.fault, fault) }

func (r *patternReader) next() rune {
	c, size := utf8.DecodeRuneInString(r.rest)
	r.rest = r.rest[size:]
	return c
}

// skip consumes the first of the prefixes that matches, and reports whether any did.
func (r *patternReader) skip(prefixes ...string) bool {
	for _, prefix := range prefixes {
		if rest, found := strings.CutPrefix(r.rest, prefix); found {
			r.rest = rest
			return true
		}
	}
	return false
}

// enclosed consumes the delimiters open and end, and returns the text between them.
func (r *patternReader) enclosed(open, end string) (inside string) {
	inside, rest, isClosed := strings.Cut(strings.TrimPrefix(r.rest, open), end)
	if !strings.HasPrefix(r.rest, open) || !isClosed || inside == "" {
		r.fail(fmt.Sprintf("something between %s and %s is missing", open, end))
	}
	r.rest = rest
	return inside
}

func (r *patternReader) readTerm() {
	mayRepeat := true
	switch c := r.next(); c {
	case '^', '$', '|':
		mayRepeat = false
	case '(':
		r.openGroup()
		mayRepeat = false
	case ')':
		if len(r.open) == 0 {
			r.fail(") needs a backslash")
			return
		}
		mayRepeat, r.open = r.open[len(r.open)-1], r.open[:len(r.open)-1]
	case '*', '+', '?', '{':
		r.readQuantifier(c)
		mayRepeat = false
	case '[':
		r.readClass()
	case ']', '}':
		r.fail(string(c) + " needs a backslash")
	case '\\':
		if mayRepeat = !r.skip("b", "B"); mayRepeat {
			r.readAtomEscape()
		}
	}
	r.mayRepeat = mayRepeat
}

func (r *patternReader) openGroup() {
	isLookaround := r.skip("?=", "?!", "?<=", "?<!")
	switch r.open = append(r.open, !isLookaround); {
	case isLookaround, r.skip("?:"):
	case strings.HasPrefix(r.rest, "?<"):
		r.enclosed("?<", ">")
		r.groups++
	case strings.HasPrefix(r.rest, "?"):
		r.fail("a group cannot have flags, or an unknown prefix after (?")
	default:
		r.groups++
	}
}

func (r *patternReader) readQuantifier(c rune) {
	if c == '{' {
		least, most, _ := strings.Cut(r.enclosed("", "}"), ",")
		low, _ := strconv.ParseFloat(least, 64) // A count that is not a number is rejected below.
		if high, err := strconv.ParseFloat(most, 64); least == "" || strings.Trim(least+most, "0123456789") != "" || err == nil && high < low {
			r.fail("{ needs a backslash, or must start a count such as {2,5} with the smaller number first")
		}
	}
	if r.skip("?"); !r.mayRepeat {
		r.fail(string(c) + " has nothing to repeat")
	}
}

func (r *patternReader) readAtomEscape() {
	switch digits := r.rest[:len(r.rest)-len(strings.TrimLeft(r.rest, "0123456789"))]; {
	case digits != "" && digits[0] != '0':
		n, _ := strconv.Atoi(digits) // On overflow, Atoi returns the largest int.
		r.rest, r.highestReference = r.rest[len(digits):], max(r.highestReference, n)
	case r.skip("k"):
		r.enclosed("<", ">")
		r.highestReference = max(r.highestReference, 1)
	default:
		r.readEscape()
	}
}

// anyOfASet stands for a class escape such as \d, which cannot start or end a range.
const anyOfASet = -1

// readEscape reads an escape after its backslash, and returns the character that it stands for, or anyOfASet.
func (r *patternReader) readEscape() rune {
	switch c := r.next(); {
	case strings.ContainsRune("dDsSwW", c):
		return anyOfASet
	case c == 'p', c == 'P':
		r.enclosed("{", "}")
		return anyOfASet
	case strings.ContainsRune(`^$\.*+?()[]{}|/`, c):
		return c
	case strings.ContainsRune("tnvfr", c):
		return '\t' + rune(strings.IndexRune("tnvfr", c))
	case c == '0' && strings.IndexAny(r.rest, "0123456789") != 0:
		return 0
	case c == 'c' && strings.IndexFunc(r.rest, func(c rune) bool { return c < utf8.RuneSelf && unicode.IsLetter(c) }) == 0:
		return r.next() % 32
	case c == 'x':
		return r.readHex(2)
	case c == 'u':
		return r.readCodePoint()
	default:
		r.fail(fmt.Sprintf(`\%c is not a valid escape`, c))
		return c
	}
}

func (r *patternReader) readCodePoint() rune {
	if strings.HasPrefix(r.rest, "{") {
		return r.parseHex(r.enclosed("{", "}"))
	}
	c := r.readHex(4)
	if 0xd800 <= c && c < 0xdc00 && strings.HasPrefix(strings.ToLower(r.rest[:min(len(r.rest), 3)]), `\ud`) && r.skip(`\u`) {
		return utf16.DecodeRune(c, r.readHex(4))
	}
	return c
}

func (r *patternReader) readHex(length int) rune {
	if len(r.rest) < length {
		return r.parseHex("")
	}
	digits := r.rest[:length]
	r.rest = r.rest[length:]
	return r.parseHex(digits)
}

func (r *patternReader) parseHex(digits string) rune {
	c, err := strconv.ParseUint(digits, 16, 31)
	if err != nil || c > unicode.MaxRune {
		r.fail("an escape lacks its hexadecimal digits")
	}
	return rune(c)
}

func (r *patternReader) readClass() {
	for r.skip("^"); r.fault == "" && !r.skip("]"); {
		low := r.readClassAtom()
		if !strings.HasPrefix(r.rest, "-]") && r.skip("-") {
			if high := r.readClassAtom(); low == anyOfASet || high < low {
				r.fail("a range needs two single characters, in order; put a literal - last in the class")
			}
		}
	}
}

func (r *patternReader) readClassAtom() rune {
	switch {
	case r.rest == "":
		r.fail("a [ is not closed")
		return 0
	case r.skip(`\-`):
		return '-'
	case r.skip(`\b`):
		return '\b'
	case r.skip(`\`):
		return r.readEscape()
	default:
		return r.next()
	}
}
