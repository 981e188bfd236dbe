// Package setting lets a library's errors point to a setting without knowing
// what the program that uses it calls that setting.
package setting

import "strings"

// A Namer returns a program's name for a field of some options, such as its flag.
// A nil Namer leaves the field its own name.
type Namer func(field string) string

// In fills in each {Field} of a message. The message must be a constant, so
// that text from a server is never taken for a field.
func (n Namer) In(message string) string {
	var named strings.Builder
	for {
		before, rest, found := strings.Cut(message, "{")
		field, after, _ := strings.Cut(rest, "}")
		if named.WriteString(before); !found {
			return named.String()
		}
		if n != nil {
			field = n(field)
		}
		named.WriteString(field)
		message = after
	}
}
