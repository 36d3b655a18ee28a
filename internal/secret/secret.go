// Package secret finds and masks secret values in text, in the encodings that tools commonly print.
package secret

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// minLength is the shortest value that is masked: a shorter one would also match ordinary words.
const minLength = 8

// Secret is a value, and the name that its mask shows.
type Secret struct{ Name, Value string }

func (s Secret) mask() string { return "[secret:" + s.Name + "]" }

// Masker replaces secrets with [secret:NAME]. It is safe for concurrent use, and a nil Masker masks nothing.
type Masker struct {
	secrets []Secret
	forms   []form
	starts  pairSet
}

// New returns a masker for the secrets, and the names of those that are too short to mask safely.
// Empty values are left out silently.
func New(secrets ...Secret) (m *Masker, tooShort []string) {
	m = &Masker{}
	for _, s := range secrets {
		switch {
		case s.Value == "" || slices.Contains(m.secrets, s):
		case len(strings.TrimSpace(s.Value)) < minLength:
			if !slices.Contains(tooShort, s.Name) {
				tooShort = append(tooShort, s.Name)
			}
		default:
			m.secrets = append(m.secrets, s)
			m.forms = append(m.forms, formsOf(s)...)
		}
	}
	// A mask that happens to hold a secret's text stands for itself, so that masking twice changes nothing.
	for _, s := range m.secrets {
		mask := s.mask()
		if slices.ContainsFunc(m.forms, func(f form) bool { return strings.Contains(mask, f.text) }) {
			m.forms = append(m.forms, form{text: mask, mask: mask})
		}
	}
	for _, f := range m.forms {
		m.starts.addStart(f)
	}
	return m, tooShort
}

func (m *Masker) empty() bool { return m == nil || len(m.forms) == 0 }

// String returns s with every secret masked.
func (m *Masker) String(s string) string {
	if m.empty() {
		return s
	}
	var out strings.Builder
	masked := false
	scan(m, &cursor{}, s, true, func(plain string, f *form) {
		if f == nil && !masked {
			return
		}
		masked = true
		out.WriteString(plain)
		if f != nil {
			out.WriteString(f.mask)
		}
	})
	if !masked {
		return s
	}
	return out.String()
}

// JSON masks each string of a JSON text as a reader would decode it, so that no escape disguises a secret.
// Valid JSON stays valid, and a string that holds no secret keeps its spelling.
func (m *Masker) JSON(text string) string {
	if m.empty() {
		return text
	}
	var out strings.Builder
	copied := 0
	for start, end := nextString(text, 0); end > 0; start, end = nextString(text, end) {
		value := text[start+1 : end-1]
		if strings.Contains(value, `\`) && json.Unmarshal([]byte(text[start:end]), &value) != nil {
			continue
		}
		if masked := m.String(value); masked != value {
			out.WriteString(text[copied:start] + `"` + jsonText(masked, false) + `"`)
			copied = end
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// nextString finds the first JSON string from the offset on, with its quotes. end is 0 if there is none.
func nextString(text string, from int) (start, end int) {
	quote := strings.IndexByte(text[from:], '"')
	for end = from + quote + 1; quote >= 0 && end < len(text); end++ {
		switch text[end] {
		case '\\':
			end++
		case '"':
			return from + quote, end + 1
		}
	}
	return 0, 0
}

// HasMask reports whether s holds one of this masker's masks.
func (m *Masker) HasMask(s string) bool {
	return m != nil && slices.ContainsFunc(m.secrets, func(c Secret) bool { return strings.Contains(s, c.mask()) })
}

// MaxLen is the length of the longest text that one form of a secret can take up, without gaps such as colour codes.
func (m *Masker) MaxLen() int {
	if m.empty() {
		return 0
	}
	return slices.MaxFunc(m.forms, func(a, b form) int { return cmp.Compare(a.maxLen(), b.maxLen()) }).maxLen()
}

// Reveal turns masks back into values. A mask that stood for an encoded form comes back as the plain value.
func (m *Masker) Reveal(s string) string {
	if !m.HasMask(s) {
		return s
	}
	var pairs []string
	for _, c := range m.secrets {
		pairs = append(pairs, c.mask(), c.Value)
	}
	return strings.NewReplacer(pairs...).Replace(s)
}
