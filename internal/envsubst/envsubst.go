// Package envsubst fills ${NAME} in a header's value. Any other dollar sign is plain text.
package envsubst

import (
	"strings"

	"agentrun/internal/lazy"
)

var reference = lazy.Regexp(`\$\{[A-Za-z_]\w*\}`)

// Expand replaces each ${NAME} by its value.
func Expand(s string, value func(name string) string) string {
	return reference().ReplaceAllStringFunc(s, func(match string) string { return value(strings.Trim(match, "${}")) })
}

// Names lists the variables that s names.
func Names(s string) []string {
	names := reference().FindAllString(s, -1)
	for i, match := range names {
		names[i] = strings.Trim(match, "${}")
	}
	return names
}
