package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// redirects walks a statement's redirections, and returns the text that they put on its stdin, if any.
func (w *walker) redirects(redirects []*syntax.Redirect) (input *Word) {
	for _, r := range redirects {
		op, text := r.Op.String(), w.between(r.Pos(), r.Word.End())
		if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
			w.assign(text, strings.Trim(r.N.Value, "{}"), unknownWord(), true)
		}
		var given *Word
		switch op {
		case "<<", "<<-":
			given = new(w.hereDocument(r))
		case "<<<":
			given = new(w.word(r.Word))
		case "<&", ">&":
			w.duplicate(text, r)
		default:
			w.open(text, w.words(r.Word), op == "<" || op == "<>", op != "<")
		}
		if r.N == nil && op[0] == '<' || r.N != nil && strings.Trim(r.N.Value, "0") == "" {
			input, w.piped = given, op == "<" && isProcess(r.Word)
		}
	}
	return input
}

func isProcess(word *syntax.Word) bool {
	if word == nil || len(word.Parts) != 1 {
		return false
	}
	_, ok := word.Parts[0].(*syntax.ProcSubst)
	return ok
}

func (w *walker) duplicate(text string, r *syntax.Redirect) {
	target := w.word(r.Word)
	switch {
	case isNumber(r.Word) || isDigits(strings.TrimSuffix(target.Text, "-")):
	case !target.Known() || strings.ContainsAny(target.Text, "$`<>'\"\\~{*?["):
		w.unresolved(text, "a word that bash expands twice")
	case r.Op == syntax.DplOut:
		w.open(text, []Word{target}, false, true)
	}
}

func (w *walker) open(text string, targets []Word, read, write bool) {
	if len(targets) == 1 && isProcess(targets[0].node) {
		return
	}
	sure := len(targets) == 1
	for _, target := range targets {
		if target.many || strings.Contains(target.value, hole) {
			sure = false
			continue
		}
		paths, all := w.locate(target.value)
		sure = sure && all && !target.guessed
		for _, abs := range paths {
			r := Redirect{Text: forDisplay(text), Path: abs, OneOfSeveral: len(paths) > 1}
			if read {
				w.line.Redirects = append(w.line.Redirects, r)
			}
			r.Write = true
			if write {
				w.line.Redirects = append(w.line.Redirects, r)
			}
		}
	}
	if !sure {
		w.line.Unresolved = append(w.line.Unresolved,
			Unresolved{Text: forDisplay(text), Reason: "a file that is only known at run time", Redirect: true})
	}
}

func (w *walker) hereDocument(r *syntax.Redirect) Word {
	const reason = "a here-document whose end is unclear"
	head, written := w.between(r.Pos(), r.Word.End()), w.source(r.Word)
	if strings.ContainsAny(strings.TrimPrefix(written, `\`), "$`\n\\") || len(r.Word.Parts) > 1 {
		w.unresolved(head, reason)
	}
	if r.Hdoc == nil {
		return Word{}
	}
	body := w.source(r.Hdoc)
	var text Word
	if strings.ContainsAny(written, `'"\`) {
		text.Text = r.Hdoc.Lit()
	} else {
		b := builder{walker: w}
		b.parts(r.Hdoc.Parts, inDocument)
		text, body = b.finish(), strings.ReplaceAll(body, "\\\n", "")
	}
	// Bash finds the last line before it looks at what the others hold; the parser does both at once.
	delimiter := strings.NewReplacer(`'`, "", `"`, "", `\`, "").Replace(written)
	for line := range strings.Lines(body) {
		if r.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		rest, ok := strings.CutPrefix(line, delimiter)
		if ok && (rest == "\n" || w.depth > 1 && strings.Contains(rest, ")")) {
			w.unresolved(head, reason)
			break
		}
	}
	return text
}
