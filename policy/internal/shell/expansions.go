package shell

import (
	"slices"
	"strings"

	"agentrun/internal/xslices"

	"mvdan.cc/sh/v3/syntax"
)

func (b *builder) parameter(p *syntax.ParamExp, q quoting) {
	written := b.source(p)
	if p.Param == nil {
		b.unresolved(written, "unknown syntax")
		b.add(hole, hole)
		return
	}
	name, all := p.Param.Value, isWholeArray(p.Index)
	if p.Excl && p.Names == 0 && (!all || p.Exp != nil || p.Slice != nil || p.Repl != nil) {
		b.unresolved(written, "an indirect variable")
	}
	if !all {
		b.arithmetic(p.Index)
	}
	if p.Slice != nil {
		b.arithmetic(p.Slice.Offset)
		b.arithmetic(p.Slice.Length)
	}
	if p.Repl != nil {
		b.operand(p.Repl.Orig)
		b.operand(p.Repl.With)
	}
	plain := !p.Excl && !p.Length && p.Index == nil && p.Slice == nil && p.Repl == nil
	if p.Exp != nil {
		operand, op := b.operand(p.Exp.Word), strings.TrimPrefix(p.Exp.Op.String(), ":")
		b.splits = b.splits || strings.Contains(operand.written, "@")
		switch {
		case op == "=":
			b.assign(written, name, unknownWord(), false)
			b.vars.arrays[name] = b.vars.arrays[name] || p.Index != nil
		case op == "@" && (operand.Text == "P" || !operand.Known()):
			b.unresolved(written, "a variable expanded as a prompt")
		}
		plain = plain && (op == "?" || op == "-" || op == "=")
	}
	b.splits = b.splits || q == unquoted || !p.Length && (name == "@" || all || p.Names != 0)
	value := hole
	if plain && (!b.fromBraces || !p.Short || q != unquoted) {
		value = b.likelyValue(name)
	}
	b.add(hole, value)
}

func (b *builder) likelyValue(name string) string {
	if value, ok := b.vars.likely[name]; ok && b.spend(len(value)/64) {
		b.guessed = true
		return value
	}
	b.guessed = b.guessed || b.vars.placesChanged
	switch {
	case name == "HOME":
		return b.home
	case name == "PWD" && b.path.Len() == 0:
		return "."
	case name == "TMPDIR" && b.path.Len() == 0:
		return tempFolder
	}
	return hole
}

// operand walks a word within ${…}, where single quotes may be plain text and process substitutions go unparsed.
func (w *walker) operand(node *syntax.Word) Word {
	word := w.word(node)
	if node != nil && slices.ContainsFunc(node.Parts, hidesCode) {
		w.unresolved(word.written, "quotes or a process within ${…}")
	}
	return word
}

func hidesCode(part syntax.WordPart) bool {
	switch p := part.(type) {
	case *syntax.SglQuoted:
		return strings.ContainsAny(p.Value, "$`}\"") || p.Dollar && strings.ContainsAny(decodeANSI(p.Value), "$`}\"'"+hole)
	case *syntax.Lit:
		return strings.Contains(p.Value, "<(") || strings.Contains(p.Value, ">(") || strings.Contains(p.Value, "'")
	}
	return false
}

func isWholeArray(index syntax.ArithmExpr) bool {
	word, ok := index.(*syntax.Word)
	return ok && (word.Lit() == "@" || word.Lit() == "*")
}

// arithmetic walks an expression. Bash evaluates each operand's text as arithmetic again, and
// runs the command in a text such as a[$(…)], so every operand has to be a number.
func (w *walker) arithmetic(expr syntax.ArithmExpr) {
	if !w.spend(0) {
		return
	}
	switch e := expr.(type) {
	case nil:
	case *syntax.ParenArithm:
		w.arithmetic(e.X)
	case *syntax.UnaryArithm:
		if e.Op == syntax.Inc || e.Op == syntax.Dec {
			w.assignNumber(e.X)
		}
		w.arithmetic(e.X)
	case *syntax.BinaryArithm:
		if op := e.Op.String(); strings.HasSuffix(op, "=") && !slices.Contains([]string{"==", "!=", "<=", ">="}, op) {
			w.assignNumber(e.X)
		}
		w.arithmetic(e.X)
		w.arithmetic(e.Y)
	case *syntax.Word:
		w.word(e)
		if name := e.Lit(); syntax.ValidName(name) {
			w.vars.numberUses = append(w.vars.numberUses, use{name, name})
		} else if !isConstant(name) {
			w.requireNumber(e, reasonArithmetic)
		}
	default:
		w.unresolved(w.source(e), reasonArithmetic)
	}
}

const reasonArithmetic = "arithmetic on text that may hold a command"

func (w *walker) assignNumber(target syntax.ArithmExpr) {
	name := ""
	if word, ok := target.(*syntax.Word); ok {
		name = word.Lit()
		if p, ok := word.Parts[0].(*syntax.ParamExp); ok && len(word.Parts) == 1 && !p.Dollar.IsValid() && p.Param != nil {
			name = p.Param.Value
			w.vars.arrays[name] = true
		}
	}
	w.assign(w.source(target)+"=…", name, unknownWord(), true)
}

func (w *walker) requireNumber(node *syntax.Word, reason string) {
	var names []string
	if node == nil {
		w.unresolved(hole, reason)
	} else if !numberParts(node.Parts, &names) {
		w.unresolved(w.source(node), reason)
	}
	for _, name := range names {
		w.vars.numberUses = append(w.vars.numberUses, use{name, w.source(node)})
	}
}

// isNumber reports whether a word is a number whatever the variables hold.
func isNumber(node *syntax.Word) bool {
	var names []string
	return node != nil && numberParts(node.Parts, &names) && len(names) == 0
}

// numberParts reports whether the parts make a number, provided that the variables which it appends do.
func numberParts(parts []syntax.WordPart, names *[]string) bool {
	return !slices.ContainsFunc(parts, func(part syntax.WordPart) bool {
		switch p := part.(type) {
		case *syntax.Lit:
			return !isDigits(strings.TrimPrefix(p.Value, "-"))
		case *syntax.SglQuoted:
			return !isDigits(p.Value)
		case *syntax.DblQuoted:
			return !numberParts(p.Parts, names)
		case *syntax.ArithmExp:
			return false
		case *syntax.CmdSubst:
			return len(p.Stmts) != 1 || !printsNumber(p.Stmts[0])
		case *syntax.ParamExp:
			if p.Param == nil || p.Excl || p.Repl != nil {
				return true
			}
			if !p.Length && !strings.ContainsAny(p.Param.Value, "?#$!") {
				*names = append(*names, p.Param.Value)
			}
			return p.Exp != nil && (p.Exp.Word == nil || !numberParts(p.Exp.Word.Parts, names))
		}
		return true
	})
}

// printsNumber knows the few commands that scripts count with.
func printsNumber(stmt *syntax.Stmt) bool {
	if slices.ContainsFunc(stmt.Redirs, func(r *syntax.Redirect) bool { return r.Op != syntax.RdrIn }) {
		return false
	}
	switch c := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		return c.Op == syntax.Pipe && printsNumber(c.Y)
	case *syntax.CallExpr:
		words := xslices.Map(c.Args, (*syntax.Word).Lit)
		if len(words) > 1 && words[0] == "seq" {
			return !slices.ContainsFunc(words[1:], func(word string) bool { return word == "" || !isDigits(word) })
		}
		counters := []string{"wc -l", "wc -c", "wc -w", "wc -m", "date +%s", "date +%s%N", "nproc", "id -u"}
		return slices.Contains(counters, strings.Join(words, " "))
	}
	return false
}

func isDigits(text string) bool { return strings.Trim(text, "0123456789") == "" }

// isConstant reports whether text is a number in any of bash's bases, such as 0xff or 2#101.
func isConstant(text string) bool {
	return text != "" && isDigits(text[:1]) && syntax.ValidName("_"+strings.Replace(text, "#", "", 1))
}

func isNumberRange(text string) bool {
	return strings.HasPrefix(text, "{") && strings.Trim(text, "{}.,0123456789") == ""
}

// condition walks the inside of [[ … ]].
func (w *walker) condition(expr syntax.TestExpr) {
	switch e := expr.(type) {
	case *syntax.Word:
		w.word(e)
	case *syntax.ParenTest:
		w.condition(e.X)
	case *syntax.UnaryTest:
		if word, ok := e.X.(*syntax.Word); ok && e.Op == syntax.TsVarSet {
			w.checkName(w.source(e), w.word(word).Text)
		} else {
			w.condition(e.X)
		}
	case *syntax.BinaryTest:
		numeric := slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, e.Op.String())
		for _, side := range []syntax.TestExpr{e.X, e.Y} {
			word, ok := side.(*syntax.Word)
			switch {
			case ok && numeric:
				w.arithmetic(word)
			case ok:
				w.word(word)
				if slices.ContainsFunc(word.Parts, func(p syntax.WordPart) bool { return !isQuoted(p) && hidesCode(p) }) {
					w.unresolved(w.source(word), "a process within a pattern")
				}
			default:
				w.condition(side)
			}
		}
	}
}
