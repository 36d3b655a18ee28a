package shell

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An outcome is where the shell may be after a command that succeeded, and after one that failed.
type outcome struct{ ok, failed folders }

func (o outcome) either() folders { return o.ok.with(o.failed) }

func (w *walker) stay() outcome { return outcome{w.dirs, w.dirs} }

// A function is a name that the line defines, perhaps more than once.
type function struct {
	bodies  []functionBody
	certain bool // it is defined whatever happens, so a call can't reach a program of that name
	running bool
}

type functionBody struct {
	stmt *syntax.Stmt
	src  string
}

func (w *walker) list(stmts []*syntax.Stmt) outcome {
	result := w.stay()
	w.nested(func() {
		for _, stmt := range stmts {
			result = w.statement(stmt)
			w.dirs = result.either()
			if decl, ok := stmt.Cmd.(*syntax.FuncDecl); ok && decl.Name != nil && w.depth == 1 && !stmt.Background {
				if f := w.functions[decl.Name.Value]; f != nil {
					f.certain = true
				}
			}
		}
	})
	return result
}

// subshell runs visit where a cd has no effect on what follows.
func (w *walker) subshell(visit func()) {
	dirs, entered, piped := w.dirs, w.entered, w.piped
	visit()
	w.dirs, w.entered, w.piped = dirs, entered, piped
}

func (w *walker) statement(stmt *syntax.Stmt) (result outcome) {
	if stmt == nil || !w.spend(0) {
		return w.stay()
	}
	endDefinition(stmt)
	before, entered, piped := w.dirs, w.entered, w.piped
	input := w.redirects(stmt.Redirs)
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		result = w.simple(call, input)
	} else {
		result = w.compound(stmt.Cmd)
	}
	w.piped = piped
	if len(stmt.Redirs) > 0 {
		result.failed = result.failed.with(before)
	}
	switch {
	case stmt.Background:
		w.entered = entered
		return outcome{before, before}
	case stmt.Negated:
		return outcome{result.failed, result.ok}
	}
	return result
}

func (w *walker) compound(command syntax.Command) outcome {
	switch c := command.(type) {
	case nil:
	case *syntax.BinaryCmd:
		return w.binary(c)
	case *syntax.Block:
		return w.list(c.Stmts)
	case *syntax.Subshell:
		w.subshell(func() { w.list(c.Stmts) })
	case *syntax.IfClause:
		w.conditional(c)
	case *syntax.CaseClause:
		w.cases(c)
	case *syntax.WhileClause:
		w.loop(func() { w.list(c.Cond); w.list(c.Do) })
	case *syntax.ForClause:
		w.loopHead(c)
		w.loop(func() { w.list(c.Do) })
	case *syntax.FuncDecl:
		w.define(c)
	case *syntax.TimeClause:
		return w.statement(c.Stmt)
	case *syntax.CoprocClause:
		w.unresolved(w.source(c), "a coprocess")
		w.subshell(func() { w.statement(c.Stmt) })
	case *syntax.DeclClause:
		w.declaration(c)
	case *syntax.TestClause:
		w.condition(c.X)
	case *syntax.ArithmCmd:
		w.arithmetic(c.X)
	case *syntax.LetClause:
		for _, expr := range c.Exprs {
			w.arithmetic(expr)
		}
		// To bash, let is a plain command, and these characters end it.
		if strings.ContainsAny(w.source(c), "|&<>(#\n") {
			w.unresolved(w.source(c), "let with shell operators")
		}
	default:
		w.unresolved(w.source(c), fmt.Sprintf("unknown syntax %T", c))
	}
	return w.stay()
}

func (w *walker) binary(c *syntax.BinaryCmd) outcome {
	if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
		w.subshell(func() { w.statement(c.X) })
		w.subshell(func() { w.piped = true; w.statement(c.Y) })
		return w.stay()
	}
	left := w.statement(c.X)
	if c.Op == syntax.AndStmt {
		w.dirs = left.ok
		right := w.statement(c.Y)
		return outcome{right.ok, right.failed.with(left.failed)}
	}
	w.dirs = left.failed
	right := w.statement(c.Y)
	return outcome{right.ok.with(left.ok), right.failed}
}

func (w *walker) conditional(c *syntax.IfClause) {
	var after folders
	for ; c != nil; c = c.Else {
		condition := outcome{ok: w.dirs}
		if len(c.Cond) > 0 {
			condition = w.list(c.Cond)
		}
		w.dirs = condition.ok
		after = after.with(w.list(c.Then).either())
		w.dirs = condition.failed
	}
	w.dirs = w.dirs.with(after)
}

func (w *walker) cases(c *syntax.CaseClause) {
	w.word(c.Word)
	for _, item := range c.Items {
		for _, pattern := range item.Patterns {
			w.word(pattern)
		}
		before := w.dirs
		w.dirs = before.with(w.list(item.Stmts).either())
	}
}

// anywhereIn walks code that may be left at any point, and reports whether it changes the folder.
func (w *walker) anywhereIn(visit func()) (moves bool) {
	before, outer := w.dirs, w.entered
	w.entered = nil
	visit()
	moves = len(w.entered) > 0
	w.dirs, w.entered = before.with(w.entered), outer.with(w.entered)
	return moves
}

// loop walks a body a second time if the first changed what the next round starts with.
func (w *walker) loop(body func()) {
	functions := len(w.functions)
	moves := w.anywhereIn(body)
	if !moves && len(w.functions) > functions {
		moves = w.anywhereIn(body)
	}
	if moves {
		w.dirs = w.dirs.with(folders{unknownFolder})
		w.anywhereIn(body)
	}
}

func (w *walker) loopHead(c *syntax.ForClause) {
	switch head := c.Loop.(type) {
	case *syntax.WordIter:
		numbers := len(head.Items) > 0 && !c.Select
		for _, item := range head.Items {
			w.words(item)
			numbers = numbers && (isNumber(item) || isNumberRange(item.Lit()))
		}
		w.assign("for "+head.Name.Value, head.Name.Value, unknownWord(), numbers)
	case *syntax.CStyleLoop:
		w.arithmetic(head.Init)
		w.arithmetic(head.Cond)
		w.arithmetic(head.Post)
	}
}

// endDefinition mends "f() { …; } | next", where the parser takes the whole chain for the function's body.
func endDefinition(stmt *syntax.Stmt) {
	decl, ok := stmt.Cmd.(*syntax.FuncDecl)
	if !ok || decl.Body == nil {
		return
	}
	if chain, ok := decl.Body.Cmd.(*syntax.BinaryCmd); ok {
		decl.Body, chain.X = chain.X, &syntax.Stmt{Position: stmt.Position, Cmd: decl}
		stmt.Cmd = chain
	}
}

func (w *walker) define(c *syntax.FuncDecl) {
	if c.Name == nil {
		w.unresolved(w.source(c), "a function with no name")
		return
	}
	name := c.Name.Value
	if isReserved(name) {
		w.unresolved(name+"()", "a function that replaces a built-in or a wrapper")
	}
	if w.functions[name] == nil {
		w.functions[name] = &function{}
	}
	f := w.functions[name]
	f.bodies = append(f.bodies, functionBody{c.Body, w.src})
	w.subshell(func() { w.nested(func() { w.statement(c.Body) }) })
}

// callFunction walks a function again, since its paths are relative to where it is called.
func (w *walker) callFunction(f *function) {
	if f.running {
		w.dirs = w.dirs.with(folders{unknownFolder})
		return
	}
	src := w.src
	f.running = true
	for _, body := range f.bodies {
		w.src = body.src
		w.anywhereIn(func() { w.nested(func() { w.statement(body.stmt) }) })
	}
	w.src, f.running = src, false
}
