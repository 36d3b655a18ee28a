package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxLength   = 128 << 10 // also the most that Linux passes as one argument
	maxDepth    = 64
	maxBrackets = 1000    // open at once, quoted or not: this spares the parser
	maxWork     = 200_000 // statements and words visited, with long texts counting for more

	tooLong    = "command line over 128 KiB"
	tooDeep    = "command line nested over 64 deep"
	tooComplex = "command line too complex to judge"

	// The parser takes a carriage return for white space. To bash it is a letter, so it is parsed as one.
	carriageReturn = "\uE000"
)

// A walker visits every part of a line that can run, whether or not it will.
type walker struct {
	line        Line
	home        string // a hole, if it is unknown
	work, depth int

	src     string // the script being walked
	dialect syntax.LangVariant
	piped   bool // stdin is a pipe

	dirs    folders // where the shell may be now
	entered folders // where cd has led within the enclosing loop or function
	visited folders // where the shell may ever have been

	vars      variables
	functions map[string]*function
}

// Parse works out what the line may do if bash starts it in dir.
func Parse(text, dir, home string) Line {
	switch {
	case len(text) > maxLength:
		return Line{Refusal: tooLong}
	case strings.Contains(text, hole):
		return Line{Refusal: "NUL byte in the command line"}
	}
	text = strings.ReplaceAll(text, "\r", carriageReturn)
	w := walk(text, dir, home, false)
	if slices.ContainsFunc(placeVariables, w.vars.changed) { // then ~ and cd were read wrongly, so walk again
		w = walk(text, dir, home, true)
	}
	return w.line
}

func walk(text, dir, home string, placesChanged bool) *walker {
	start := folders{strings.TrimSuffix(dir, "/") + "/"}
	w := &walker{home: cmp.Or(home, hole), dirs: start, visited: start, functions: map[string]*function{}}
	w.vars = newVariables(placesChanged)
	w.script(text, syntax.LangBash)
	w.checkVariables()
	return w
}

// script walks a text as shell code, in the current shell.
func (w *walker) script(src string, dialect syntax.LangVariant) {
	if !w.spend(len(src) / 8) {
		return
	}
	if openBrackets(src) > maxBrackets || strings.Count(src, "((") > maxBrackets {
		w.line.Refusal = tooDeep
		return
	}
	outerSrc, outerDialect := w.src, w.dialect
	defer func() { w.src, w.dialect = outerSrc, outerDialect }()
	w.src, w.dialect = src, dialect
	stmts, err := w.parse()
	if err != nil {
		w.unresolved(src, "syntax error at "+err.Error())
	}
	w.list(stmts)
	if err != nil && len(stmts) > 0 {
		w.findRemovals(w.src[min(int(stmts[len(stmts)-1].End().Offset()), len(w.src)):])
	} else if err != nil {
		w.findRemovals(w.src)
	}
}

// findRemovals looks for an rm in text that the parser gave up on. Bash may accept it, and the
// built-in rule on rm holds even where everything is allowed.
func (w *walker) findRemovals(rest string) {
	for piece := range strings.FieldsFuncSeq(rest, func(r rune) bool { return strings.ContainsRune(";&|()\n", r) }) {
		if strings.Contains(piece, "rm ") && len(piece) < len(w.src) {
			w.nested(func() { w.script(piece, w.dialect) })
		}
	}
}

func openBrackets(src string) (most int) {
	open := 0
	for i := range len(src) {
		switch src[i] {
		case '(', '{':
			open++
			most = max(most, open)
		case ')', '}':
			open = max(open-1, 0)
		}
	}
	return most
}

// parse returns the statements before the first error too, since bash runs them.
func (w *walker) parse() (stmts []*syntax.Stmt, err error) {
	if strings.Contains(w.src, "\\\n") {
		w.endComments()
	}
	for stmt, stmtErr := range syntax.NewParser(syntax.Variant(w.dialect)).StmtsSeq(strings.NewReader(w.src)) {
		if stmtErr != nil {
			err = stmtErr
		} else if stmt != nil && err == nil {
			stmts = append(stmts, stmt)
		}
	}
	return stmts, err
}

// endComments blanks each backslash that ends a comment. The parser would join the next line
// to the command before the comment, where bash starts a new command.
func (w *walker) endComments() {
	parser := syntax.NewParser(syntax.Variant(w.dialect), syntax.KeepComments(true))
	for strings.Contains(w.src, "#") && w.spend(len(w.src)/8) {
		file, _ := parser.Parse(strings.NewReader(w.src), "")
		first := len(w.src)
		syntax.Walk(file, func(node syntax.Node) bool {
			if c, ok := node.(*syntax.Comment); ok && int(c.Hash.Offset()) < first {
				if rest, _, _ := strings.Cut(w.src[c.Hash.Offset():], "\n"); strings.HasSuffix(rest, `\`) {
					first = int(c.Hash.Offset()) + len(rest) - 1
				}
			}
			return true
		})
		if first == len(w.src) {
			return
		}
		w.src = w.src[:first] + " " + w.src[first+1:]
	}
}

// spend counts work, and reports whether the walk may go on.
func (w *walker) spend(work int) bool {
	w.work += work + 1
	if w.work > maxWork && w.line.Refusal == "" {
		w.line.Refusal = tooComplex
	}
	return w.line.Refusal == ""
}

// nested runs visit one level deeper.
func (w *walker) nested(visit func()) {
	if w.depth >= maxDepth {
		w.line.Refusal = tooDeep
	}
	if w.spend(0) {
		w.depth++
		visit()
		w.depth--
	}
}

func (w *walker) unresolved(text, reason string) {
	w.line.Unresolved = append(w.line.Unresolved, Unresolved{Text: forDisplay(text), Reason: reason})
}

// source returns a node as it is written.
func (w *walker) source(node syntax.Node) string { return w.between(node.Pos(), node.End()) }

func (w *walker) between(from, to syntax.Pos) string {
	end := min(int(to.Offset()), len(w.src))
	return w.src[min(int(from.Offset()), end):end]
}

// forDisplay turns the walker's stand-ins for carriage returns and holes into what a person can read.
func forDisplay(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, carriageReturn, "\r"), hole, "…")
}
