package rusttests

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Modules nested deeper than this are left as they are.
const maxDepth = 32

// wholeFile is the key of the attribute that makes all of a file test code.
const wholeFile = "#![cfg(test)]"

// item is a declaration. The heads and texts of a file's items, in order, are the file.
type item struct {
	identity
	head string // the space, comments and attributes before it
	text string
	// The text of a mod, impl or trait is its opening, its children and a closing brace.
	opening  string
	children []item
}

// identity pairs an item with its other version.
type identity struct {
	key  string // such as "fn add"
	test bool
}

// parse splits source into items. It knows only as much Rust as that takes, and accepts any text.
func parse(source string, depth int) []item {
	// The module's own doc comment belongs to no declaration.
	end := 0
	for at := 0; at < len(source) && isTrivia(source[at:]); {
		next := at + tokenLen(source[at:])
		if strings.HasPrefix(source[at:], "//!") {
			end = next
		}
		at = next
	}
	items := []item{{identity: identity{key: "//!"}, head: source[:end]}}
	for source = source[end:]; source != ""; {
		next := parseItem(source, depth)
		items = append(items, next)
		source = source[len(next.head)+len(next.text):]
	}
	return items
}

func parseItem(source string, depth int) item {
	var it item
	at := 0
	for at < len(source) && (isTrivia(source[at:]) || strings.HasPrefix(source[at:], "#[")) {
		size := tokenLen(source[at:])
		if source[at] == '#' {
			size = 1 + groupLen(source[at+1:])
			it.test = it.test || isTestAttribute(source[at:at+size])
		}
		at += size
	}
	it.head, source = source[:at], source[at:]
	if strings.HasPrefix(source, "#![") {
		it.text = source[:2+groupLen(source[2:])]
		it.key = strings.Join(strings.Fields(it.text), "")
		return it
	}

	var words []string // the tokens before its body or its value
	named, brace := false, -1
	for at = 0; at < len(source); {
		size := tokenLen(source[at:])
		if strings.IndexByte("([{", source[at]) >= 0 {
			size = groupLen(source[at:])
		}
		token := source[at : at+size]
		at += size
		// After the braces of a value or of a use there is more, up to the semicolon.
		if token[0] == '{' && (!named || slices.Contains(words, "fn") || slices.Contains(words, "impl")) {
			brace = at - size
			break
		}
		if token == ";" {
			break
		}
		if !named && !isTrivia(token) {
			words = append(words, token)
		}
		named = named || token == "=" || token == "use"
	}
	it.text = source[:at]
	it.key = keyOf(words, it.text)
	holdsItems := slices.ContainsFunc(words, func(w string) bool { return w == "mod" || w == "impl" || w == "trait" })
	if holdsItems && !slices.Contains(words, "fn") && brace >= 0 && strings.HasSuffix(it.text, "}") && depth < maxDepth {
		it.opening, it.children = it.text[:brace+1], parse(it.text[brace+1:at-1], depth+1)
	}
	return it
}

// keyOf is an item's kind and name, which outlast a change to its signature. An item without a name has its words.
func keyOf(words []string, text string) string {
	for i, word := range words {
		if word == "use" {
			return strings.Join(strings.Fields(text), " ")
		}
		if i+1 < len(words) && slices.Contains([]string{"fn", "mod", "struct", "enum", "trait", "type"}, word) {
			return word + " " + words[i+1]
		}
	}
	return strings.Join(words, " ")
}

func isTestAttribute(attribute string) bool {
	text := strings.Join(strings.Fields(attribute), "")
	name, _, _ := strings.Cut(strings.Trim(text, "#[]"), "(")
	return name == "test" || name == "rstest" || name == "test_case" || strings.HasSuffix(name, "::test") ||
		text == "#[cfg(test)]" || strings.HasPrefix(text, "#[cfg(all(test,")
}

func isTrivia(s string) bool {
	return strings.IndexByte(" \t\r\n", s[0]) >= 0 || strings.HasPrefix(s, "//") || strings.HasPrefix(s, "/*") ||
		strings.HasPrefix(s, "\ufeff")
}

// groupLen measures from an opening bracket to the one that closes it.
func groupLen(s string) int {
	for at, depth := 0, 0; at < len(s); at += tokenLen(s[at:]) {
		switch s[at] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		if depth == 0 {
			return at + 1
		}
	}
	return len(s)
}

// tokenLen measures the comment, literal, word or single character that s starts with.
func tokenLen(s string) int {
	word := len(s) - len(strings.TrimLeftFunc(s, func(r rune) bool {
		return r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
	}))
	_, size := utf8.DecodeRuneInString(s)
	switch {
	case strings.HasPrefix(s, "//"):
		return through(s, 2, "\n")
	case strings.HasPrefix(s, "/*"):
		return blockCommentLen(s)
	case s[0] == '"', strings.HasPrefix(s, `'\`):
		return quotedLen(s)
	case s[0] == '\'':
		// This is a character, or else the start of a lifetime.
		_, size = utf8.DecodeRuneInString(s[1:])
		if strings.HasPrefix(s[1+size:], "'") {
			return size + 2
		}
		return 1
	case slices.Contains([]string{"r", "br", "cr"}, s[:word]):
		rest := strings.TrimLeft(s[word:], "#")
		if strings.HasPrefix(rest, `"`) {
			return through(s, len(s)-len(rest)+1, `"`+s[word:len(s)-len(rest)])
		}
	}
	return max(word, size)
}

// through measures to the end of the first closer at or after start.
func through(s string, start int, closer string) int {
	at := strings.Index(s[start:], closer)
	if at < 0 {
		return len(s)
	}
	return start + at + len(closer)
}

func quotedLen(s string) int {
	for at := 1; at < len(s); at++ {
		switch s[at] {
		case '\\':
			at++
		case s[0]:
			return at + 1
		}
	}
	return len(s)
}

func blockCommentLen(s string) int {
	for at, depth := 0, 0; at+1 < len(s); at++ {
		switch s[at : at+2] {
		case "/*":
			depth++
			at++
		case "*/":
			depth--
			at++
		}
		if depth == 0 {
			return at + 1
		}
	}
	return len(s)
}
