// Package secret finds and masks secret values in text, in the encodings that tools commonly print.
package secret

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"

	"agentrun/internal/plainjson"
)

// minLength is the shortest value that is masked: a shorter one would also match ordinary words.
const minLength = 8

// MaskStart is how every mask begins.
const MaskStart = "[secret:"

// Secret is a value, and the name that its mask shows.
type Secret struct{ Name, Value string }

func (s Secret) mask() string { return MaskStart + s.Name + "]" }

// Masker replaces secrets with [secret:NAME]. It is safe for concurrent use, and a nil Masker masks nothing.
type Masker struct {
	table  atomic.Pointer[table]
	ledger *Ledger
}

// A table is what a Masker looks for at one moment. It never changes.
type table struct {
	secrets  []Secret
	forms    []form
	starts   pairSet
	followed int // how many of the ledger's secrets it has
}

// New returns a masker for the secrets, and the names of those that are too short to mask safely.
// Empty values are left out silently.
func New(secrets ...Secret) (m *Masker, tooShort []string) {
	for _, s := range secrets {
		if s.Value != "" && !maskable(s.Value) && !slices.Contains(tooShort, s.Name) {
			tooShort = append(tooShort, s.Name)
		}
	}
	m = &Masker{}
	m.table.Store(new(table).with(secrets))
	return m, tooShort
}

func maskable(value string) bool { return len(strings.TrimSpace(value)) >= minLength }

// with returns a table that has these secrets too.
func (t *table) with(secrets []Secret) *table {
	next := *t
	next.secrets, next.forms = slices.Clip(t.secrets), slices.Clip(t.forms)
	for _, s := range secrets {
		if maskable(s.Value) && !slices.Contains(next.secrets, s) {
			next.secrets = append(next.secrets, s)
			next.forms = append(next.forms, formsOf(s)...)
		}
	}
	// A mask that happens to hold a secret's text stands for itself, so that masking twice changes nothing.
	for _, s := range next.secrets {
		own := form{text: s.mask(), mask: s.mask()}
		holds := func(f form) bool { return strings.Contains(own.text, f.text) }
		if !slices.Contains(next.forms, own) && slices.ContainsFunc(next.forms, holds) {
			next.forms = append(next.forms, own)
		}
	}
	for _, f := range next.forms[len(t.forms):] {
		next.starts.addStart(f)
	}
	return &next
}

// Follow has the masker also mask whatever the ledger holds, now or later. Call it before any other method.
func (m *Masker) Follow(ledger *Ledger) { m.ledger = ledger }

// current returns the table, brought up to date with the ledger.
func (m *Masker) current() *table {
	t := m.table.Load()
	if m.ledger == nil {
		return t
	}
	if all := m.ledger.All(); len(all) > t.followed {
		t = t.with(all[t.followed:])
		t.followed = len(all)
		m.table.Store(t) // should this replace a newer one, the next call catches up again
	}
	return t
}

// empty reports whether the masker has nothing to look for, and never will.
func (m *Masker) empty() bool { return m == nil || m.ledger == nil && len(m.current().forms) == 0 }

// String returns s with every secret masked.
func (m *Masker) String(s string) string {
	if m.empty() {
		return s
	}
	var out strings.Builder
	scan(m.current(), &cursor{}, s, true, func(plain string, f *form) {
		if f != nil {
			out.WriteString(plain)
			out.WriteString(f.mask)
		} else if out.Len() > 0 { // a text without secrets is not copied
			out.WriteString(plain)
		}
	})
	return cmp.Or(out.String(), s)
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
			out.WriteString(text[copied:start] + plainjson.String(masked))
			copied = end
		}
	}
	return out.String() + text[copied:] // a text without secrets is not copied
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
	shows := func(c Secret) bool { return strings.Contains(s, c.mask()) }
	return m != nil && slices.ContainsFunc(m.current().secrets, shows)
}

// MaxLen is the length of the longest text that one form of a secret can take up, without gaps such as colour codes.
func (m *Masker) MaxLen() int {
	if m.empty() {
		return 0
	}
	longest := 0
	for _, f := range m.current().forms {
		longest = max(longest, f.maxLen())
	}
	return longest
}

// Reveal turns masks back into values. A mask that stood for an encoded form comes back as the plain value.
func (m *Masker) Reveal(s string) string {
	if !m.HasMask(s) {
		return s
	}
	var pairs []string
	for _, c := range m.current().secrets {
		pairs = append(pairs, c.mask(), c.Value)
	}
	return strings.NewReplacer(pairs...).Replace(s)
}
