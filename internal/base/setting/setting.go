// Package setting lets a library's error messages name an option the way the calling program does, for example by its flag.
package setting

import "strings"

// A Namer maps the name of a field in an options struct to the program's name for it, such as a flag. A nil Namer keeps the field's name.
type Namer func(field string) string

// In replaces each {Field} in message with the program's name for that field. The message must be a constant, so that text from
// a server is never mistaken for a field.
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
