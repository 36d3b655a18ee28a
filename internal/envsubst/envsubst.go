// Package envsubst fills ${NAME} in a header's value. Any other dollar sign is plain text.
package envsubst

import (
	"strings"
	"unicode"
)

// Expand replaces each ${NAME} by its value.
func Expand(s string, value func(name string) string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(s, "${")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		if name, after, closed := strings.Cut(rest, "}"); closed && IsName(name) {
			out.WriteString(value(name))
			s = after
		} else {
			out.WriteString("${")
			s = rest
		}
	}
}

// Names lists the variables that s names.
func Names(s string) []string {
	var names []string
	Expand(s, func(name string) string {
		names = append(names, name)
		return ""
	})
	return names
}

// IsName reports whether a shell would take name for a variable's.
func IsName(name string) bool {
	return name != "" && !unicode.IsDigit(rune(name[0])) && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r))
	})
}
