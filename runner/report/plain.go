// Package report turns a run's events into what people read: progress, the
// summary, the pages of show, and GitHub's outputs. Nearly all the text comes
// from a model or a tool, so each format passes it through one function that escapes it.
package report

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Plain makes untrusted text safe for a terminal or a CI log: no control
// characters but tab and newline, and nothing that reads as a workflow command.
func Plain(s string) string { return defuse(printable(s)) }

// printable drops escape sequences, and replaces the characters that move the
// cursor or reorder text.
func printable(s string) string {
	var b strings.Builder
	b.Grow(len(s))
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == '\x1b':
			size = escapeLen(s)
		case r == '\r' && strings.HasPrefix(s[1:], "\n"):
		case r == '\r', r == '\u2028', r == '\u2029':
			b.WriteByte('\n')
		case r != '\n' && r != '\t' && isUnsafeRune(r):
			b.WriteRune(utf8.RuneError)
		default:
			b.WriteRune(r)
		}
		s = s[size:]
	}
	return b.String()
}

func isUnsafeRune(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, r)
}

// escapeLen measures the escape sequence that s starts with. Of an unknown or
// unfinished one it counts only the escape character, so that no text is lost.
func escapeLen(s string) int {
	switch {
	case strings.HasPrefix(s, "\x1b["):
		rest := strings.TrimLeft(s[2:], "0123456789:;<=>?")
		if rest != "" && rest[0] >= '@' && rest[0] <= '~' {
			return len(s) - len(rest) + 1
		}
	case strings.HasPrefix(s, "\x1b]"):
		end := 2 + strings.IndexAny(s[2:], "\a\x1b\n")
		if s[end] == '\a' {
			return end + 1
		}
		if strings.HasPrefix(s[end:], "\x1b\\") {
			return end + 2
		}
	}
	return 1
}

// defuse splits "::" at the start of a line, and "##[" anywhere, with a space.
// An invisible character wouldn't do, and mustn't hide a command either: the
// Actions runner compares by culture, which may skip such characters.
func defuse(s string) string {
	if !strings.ContainsAny(s, ":#") {
		return s
	}
	var b strings.Builder
	blank, leadingColon, hashes := true, false, 0
	for _, r := range s {
		if r == ':' && leadingColon || r == '[' && hashes >= 2 {
			b.WriteByte(' ')
		}
		b.WriteRune(r)
		if isZeroWidth(r) {
			continue
		}
		leadingColon = blank && r == ':'
		blank = r == '\n' || r == '\r' || blank && unicode.IsSpace(r)
		hashes++
		if r != '#' {
			hashes = 0
		}
	}
	return b.String()
}

// isZeroWidth reports whether r takes no room of its own.
func isZeroWidth(r rune) bool {
	if r < 0x300 && r != '\u00ad' {
		return unicode.IsControl(r) && !unicode.IsSpace(r)
	}
	return unicode.In(r, unicode.Cf, unicode.Mn, unicode.Me, unicode.Other_Default_Ignorable_Code_Point)
}

// JSONLine returns the same JSON value, spelled so that it can't act as a
// workflow command or a terminal escape. It returns line itself if that is safe.
func JSONLine(line []byte) []byte {
	var out []byte
	copied, hashes := 0, 0
	for i := 0; i < len(line); {
		r, size := utf8.DecodeRune(line[i:])
		// Outside a string JSON has neither, so an escape is always valid here.
		if r == '[' && hashes >= 2 || r >= 0x7f && r <= 0x9f {
			out = fmt.Appendf(append(out, line[copied:i]...), `\u%04x`, r)
			copied = i + size
		}
		if r == '#' {
			hashes++
		} else if hashes > 0 && !isZeroWidth(r) {
			hashes = 0
		}
		i += size
	}
	if out == nil {
		return line
	}
	return append(out, line[copied:]...)
}

// Verbatim prints an answer, ending in a newline, where the Actions runner may
// read it. A pipe to a script looks just like the pipe to the runner, so the
// stop-commands tokens appear only when nothing else is safe: not for a file,
// not for text that holds no command, and not for JSON, which can be respelled.
func Verbatim(w io.Writer, text string) error {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	switch {
	case isRegularFile(w) || !holdsCommand(text):
	case json.Valid([]byte(text)):
		text = string(JSONLine([]byte(text)))
	default:
		token := rand.Text()
		text = fmt.Sprintf("::stop-commands::%s\n%s::%s::\n", token, text, token)
	}
	_, err := io.WriteString(w, text)
	return err
}

func holdsCommand(s string) bool {
	valid := strings.ToValidUTF8(s, "\uFFFD")
	return defuse(valid) != valid
}

func isRegularFile(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}
