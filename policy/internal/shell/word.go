package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Word is one argument, as far as it is known before the line runs.
type Word struct {
	Text string // without quotes, and with a Hole for each expansion and glob; ~ stays

	value   string // as a path: with ~, well-known variables and globs in place
	guessed bool   // value is likely, not sure
	splits  bool   // an expansion may make any number of words of it
	many    bool   // a glob or a range may make several words of its shape
	number  bool   // in a declaration: the value is a number
	array   bool   // in a declaration: the value is a list that has been walked
	written string
	node    *syntax.Word
}

func literalWord(text string) Word { return Word{Text: text, value: text, written: text} }

func unknownWord() Word { return Word{Text: hole, value: hole, written: hole} }

// Known reports whether the word has no holes.
func (w Word) Known() bool { return !strings.Contains(w.Text, hole) }

// MayVanish reports whether the word may turn out to be anything, or no argument at all.
func (w Word) MayVanish() bool { return w.splits && strings.Trim(w.Text, hole) == "" }

// single reports whether the word is sure to be exactly one argument.
func (w Word) single() bool { return !w.splits && !w.many }

// mayBe reports whether the word may turn out to be, or to hold, the argument.
func (w Word) mayBe(text string) bool {
	first, last := strings.Index(w.Text, hole), strings.LastIndex(w.Text, hole)
	if first < 0 {
		return w.Text == text
	}
	return w.splits || strings.HasPrefix(text, w.Text[:first]) && strings.HasSuffix(text, w.Text[last+1:])
}

func (w Word) mayBeOption() bool {
	return w.splits || strings.HasPrefix(w.Text, "-") || strings.HasPrefix(w.Text, hole)
}

// word resolves a word where bash expands no braces.
func (w *walker) word(node *syntax.Word) Word {
	if node == nil {
		return Word{}
	}
	return w.build(node, node.Parts, false)
}

func (w *walker) build(node *syntax.Word, parts []syntax.WordPart, fromBraces bool) Word {
	b := builder{walker: w, fromBraces: fromBraces}
	written := w.source(node)
	if w.spend(len(written) / 64) {
		b.parts(b.tilde(parts), unquoted)
	}
	word := b.finish()
	word.written, word.node = written, node
	if fromBraces && word.Known() {
		word.written = word.Text
	}
	return word
}

type quoting int

const (
	unquoted quoting = iota
	inDoubleQuotes
	inDocument
)

// A builder puts a Word together from its parts, and walks the commands in them.
type builder struct {
	*walker
	Word
	text, path strings.Builder
	bracket    int // 1 + the offset in text of the first unquoted [
	fromBraces bool
}

func (b *builder) finish() Word {
	b.Text, b.value = b.text.String(), b.path.String()
	if end := strings.LastIndexAny(b.Text, "]"+hole); b.bracket > 0 && end >= b.bracket {
		b.Text, b.many = b.Text[:b.bracket-1]+hole+b.Text[end+1:], true
	}
	return b.Word
}

func (b *builder) add(text, path string) {
	b.text.WriteString(text)
	b.path.WriteString(path)
}

func (b *builder) tilde(parts []syntax.WordPart) []syntax.WordPart {
	if len(parts) == 0 {
		return nil
	}
	lit, ok := parts[0].(*syntax.Lit)
	if !ok || !strings.HasPrefix(lit.Value, "~") {
		return parts
	}
	prefix, _, slash := strings.Cut(lit.Value, "/")
	switch {
	case !slash && len(parts) > 1 && !b.fromBraces:
		return parts
	case prefix == "~" && b.vars.placesChanged:
		b.add(hole, b.home)
		b.guessed = true
	case prefix == "~":
		b.add("~", b.home)
	case prefix == "~+":
		b.add(hole, ".")
	default:
		b.add(hole, hole)
	}
	return append([]syntax.WordPart{&syntax.Lit{Value: lit.Value[len(prefix):]}}, parts[1:]...)
}

func (b *builder) parts(parts []syntax.WordPart, q quoting) {
	for i, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			b.literal(p.Value, q)
			// The parser leaves a $ alone that bash joins to what follows a line continuation.
			if i+1 < len(parts) && endsInDollar(p.Value) {
				b.unresolved(p.Value, reasonUnclear)
			}
		case *syntax.SglQuoted:
			text := p.Value
			if p.Dollar {
				text = strings.ReplaceAll(decodeANSI(text), "\r", carriageReturn)
			}
			b.add(text, text)
		case *syntax.DblQuoted:
			b.parts(p.Parts, inDoubleQuotes)
		case *syntax.ParamExp:
			b.parameter(p, q)
		case *syntax.CmdSubst:
			b.substitution(p, q)
		case *syntax.ProcSubst:
			b.subshell(func() { b.piped = p.Op == syntax.CmdOut; b.list(p.Stmts) })
			b.add("/dev/fd/"+hole, hole)
		case *syntax.ArithmExp:
			b.arithmetic(p.X)
			b.add(hole, hole)
		case *syntax.BraceExp: // a range; lists are expanded before
			b.add(hole, hole)
			b.many = true
		case *syntax.ExtGlob:
			if strings.ContainsAny(p.Pattern.Value, "$`<>'\"\\") {
				b.unresolved(b.source(p), "an extended glob with expansions")
			}
			b.add(hole, hole)
			b.many = true
		default:
			b.unresolved(b.source(p), "unknown syntax")
			b.add(hole, hole)
		}
	}
}

const reasonUnclear = "a $ or backquote whose meaning is unclear"

func endsInDollar(text string) bool {
	before, ok := strings.CutSuffix(text, "$")
	return ok && (len(before)-len(strings.TrimRight(before, `\`)))%2 == 0
}

// escapes reports whether a backslash before the character quotes it.
func (q quoting) escapes(c byte) bool {
	return q == unquoted || strings.IndexByte("$`\\\n", c) >= 0 || q == inDoubleQuotes && c == '"'
}

// startsExpansion reports whether bash may expand a $ that stands before the text.
func startsExpansion(text string) bool {
	return strings.ContainsAny(text[:1], "({[") || strings.HasPrefix(text, "\\\n") || syntax.ValidName(text[:1])
}

func (b *builder) literal(text string, q quoting) {
	for i := 0; i < len(text); i++ {
		c, rest := text[i:i+1], text[i+1:]
		switch {
		case c == `\` && rest != "" && q.escapes(rest[0]):
			i++
			if rest[0] != '\n' {
				b.add(rest[:1], rest[:1])
			}
		case c == "`" || c == "$" && rest != "" && startsExpansion(rest):
			b.unresolved(text, reasonUnclear)
			b.add(hole, hole)
		case q == unquoted && (c == "*" || c == "?"):
			b.add(hole, c)
			b.many = true
		default:
			b.add(c, c)
			if q == unquoted && c == "[" && b.bracket == 0 {
				b.bracket = b.text.Len()
			}
		}
	}
}

func (b *builder) substitution(p *syntax.CmdSubst, q quoting) {
	b.subshell(func() {
		switch {
		case p.Backquotes:
			b.backquotes(p, q)
		case p.TempFile || p.ReplyVar:
			b.unresolved(b.source(p), "a substitution in the current shell")
			fallthrough
		default:
			b.list(p.Stmts)
		}
	})
	b.splits = b.splits || q == unquoted
	if code := strings.Trim(b.source(p), "$()` "); code == "pwd" && b.path.Len() == 0 {
		b.add(hole, ".")
	} else {
		b.add(hole, hole)
	}
}

// backquotes walks the code as bash does: it finds the end and drops the escapes first, and parses afterwards.
func (w *walker) backquotes(p *syntax.CmdSubst, q quoting) {
	written := w.source(p)
	var code strings.Builder
	i := 1
	for ; i < len(written) && written[i] != '`'; i++ {
		if written[i] == '\\' && i+1 < len(written) {
			i++
			if !strings.ContainsAny(written[i:i+1], "$`\\") && (q != inDoubleQuotes || written[i] != '"') {
				code.WriteByte('\\')
			}
		}
		code.WriteByte(written[i])
	}
	if i != len(written)-1 || written[0] != '`' {
		w.unresolved(written, "backquotes whose end is unclear")
	}
	w.script(code.String(), w.dialect)
}
