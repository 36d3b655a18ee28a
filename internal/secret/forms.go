package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"agentrun/internal/plainjson"
	"agentrun/internal/xslices"
)

// A form is one spelling of a secret.
type form struct {
	text    string
	name    string // empty for a mask that stands for itself
	mask    string
	wrapped bool // a line break may stand between any two characters
}

func (f form) maxLen() int {
	if f.wrapped {
		return len(f.text) * len("x\r\n")
	}
	return len(f.text)
}

func formsOf(s Secret) []form {
	var forms []form
	add := func(wrapped bool, texts ...string) {
		for _, text := range texts {
			forms = xslices.AppendNew(forms, form{text: text, name: s.Name, mask: s.mask(), wrapped: wrapped})
		}
	}
	// Shells trim a value's last newline, and terminals turn its inner ones into CRLF.
	trimmed := strings.TrimSpace(s.Value)
	unix := strings.ReplaceAll(trimmed, "\r\n", "\n")
	for _, value := range slices.Compact([]string{s.Value, trimmed, unix, strings.ReplaceAll(unix, "\n", "\r\n")}) {
		add(false, value)
		add(false, jsonForms(value)...)
		add(false, urlForms(value)...)
		add(true, base64Forms(value)...)
	}
	add(false, keyLines(trimmed)...)
	return forms
}

// keyLines returns the encoded stretches of a value of several lines, such as a private key. Tools
// print those apart: numbered, indented, or joined by spaces. Lines of plain words are left out, since
// innocent files hold them too.
func keyLines(value string) []string {
	const shortest = 20
	value = strings.ReplaceAll(value, `\n`, "\n") // JSON may hold a key
	if !strings.Contains(value, "\n") {
		return nil
	}
	stretches := strings.FieldsFunc(value, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("+/=", r)
	})
	return slices.DeleteFunc(stretches, func(text string) bool {
		return len(text) < shortest || text == strings.ToLower(text) && strings.Trim(text, "0123456789abcdef") != ""
	})
}

// base64Forms returns the value's own encoding, and for each of the three places that it can have
// in a longer text, the characters that depend on the value alone.
func base64Forms(value string) []string {
	var texts []string
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := enc.EncodeToString([]byte(value))
		texts = append(texts, whole, strings.TrimRight(whole, "="))
		for offset := range 3 {
			text := enc.EncodeToString(append(make([]byte, offset), value...))
			texts = append(texts, text[(offset*8+5)/6:(offset+len(value))*8/6])
		}
	}
	return texts
}

// jsonForms covers encoders that do and don't escape HTML, non-ASCII characters and slashes.
func jsonForms(value string) []string {
	var texts []string
	forHTML, _ := json.Marshal(value) // a string always encodes
	for _, quoted := range []string{plainjson.String(value), string(forHTML)} {
		text := quoted[1 : len(quoted)-1]
		for _, t := range []string{text, escapeNonASCII(text)} {
			texts = append(texts, t, strings.ReplaceAll(t, "/", `\/`))
		}
	}
	return texts
}

func escapeNonASCII(s string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		if unit < utf8.RuneSelf {
			out = append(out, byte(unit))
		} else {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return string(out)
}

// urlForms covers queries, paths, passwords, Python's quote and JavaScript's encodeURIComponent.
func urlForms(value string) []string {
	query := url.QueryEscape(value)
	strict := strings.ReplaceAll(query, "+", "%20")
	component := strict
	for _, c := range "!'()*" {
		component = strings.ReplaceAll(component, fmt.Sprintf("%%%02X", c), string(c))
	}
	texts := []string{
		query, strict, component, strings.ReplaceAll(strict, "%2F", "/"),
		url.PathEscape(value), url.User(value).String(),
	}
	for _, text := range texts {
		texts = append(texts, lowerEscapes(text))
	}
	return texts
}

func lowerEscapes(escaped string) string {
	parts := strings.Split(escaped, "%")
	for i, part := range parts[1:] {
		parts[i+1] = strings.ToLower(part[:2]) + part[2:]
	}
	return strings.Join(parts, "%")
}
