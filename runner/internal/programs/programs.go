// Package programs tells which programs a line of shell can't succeed without.
//
// When in doubt it leaves a program out, because a run is refused if a listed one is missing.
package programs

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// inert commands belong to the shell, and neither install a program nor change where one is sought.
	inert = strings.Fields(
		": cd pushd popd pwd echo printf true false set shopt umask ulimit read trap wait kill shift unset")
	// probes may be there to ask whether a program exists.
	probes = strings.Fields("command which type hash test [")
	// opaque commands can change what any later name means, or end the line early.
	opaque = strings.Fields("source . eval alias exit return")
	// wrappers run the program that follows so many operands.
	wrappers = map[string]int{"env": 0, "exec": 0, "nice": 0, "nohup": 0, "xargs": 0, "timeout": 1}
)

// Needed returns, in order, the programs that the line is sure to run.
// A relative path is from the folder in which the line starts.
func Needed(line string) []string {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil // the shell will say what is wrong
	}
	f := finder{moves: runs(file, func(name string) bool { return name == "cd" || name == "pushd" })}
	f.statements(file.Stmts)
	return f.found
}

// IsRelative reports whether a program is named by a relative path, and so is not sought on the PATH.
func IsRelative(program string) bool { return strings.Contains(program, "/") && !path.IsAbs(program) }

type finder struct {
	found     []string
	functions []string
	moves     bool // the line changes its folder
	uncertain bool // what runs from here on can't be told
}

func (f *finder) statements(list []*syntax.Stmt) {
	optional := len(list) > 1 && ignoresFailures(list[len(list)-1])
	for _, stmt := range list {
		if optional {
			f.skip(stmt)
		} else {
			f.statement(stmt)
		}
	}
}

// ignoresFailures reports whether a last statement is there to ignore the failures before it, as in "dmesg; true".
func ignoresFailures(stmt *syntax.Stmt) bool {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return false
	}
	name := call.Args[0].Lit()
	return name == "true" || name == ":" || name == "exit" && len(call.Args) == 2 && call.Args[1].Lit() == "0"
}

func (f *finder) statement(stmt *syntax.Stmt) {
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		f.call(cmd)
	case *syntax.Subshell:
		f.statements(cmd.Stmts)
	case *syntax.Block:
		f.statements(cmd.Stmts)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			f.statement(cmd.Stmt)
		}
	case *syntax.FuncDecl:
		f.functions = append(f.functions, cmd.Name.Value)
		f.uncertain = f.uncertain || mayChangeLookup(cmd)
	case *syntax.BinaryCmd:
		switch {
		case cmd.Op == syntax.OrStmt && onlyFails(cmd.Y):
			f.statement(cmd.X)
		case cmd.Op == syntax.OrStmt:
			f.skip(cmd)
		case cmd.Op == syntax.AndStmt && isProbe(cmd.X):
			f.statement(cmd.X)
			f.skip(cmd.Y)
		default:
			f.statement(cmd.X)
			f.statement(cmd.Y)
		}
	default:
		f.skip(cmd)
	}
}

// skip passes over a part that needn't run or succeed. It may be there to install what follows.
func (f *finder) skip(node syntax.Node) {
	mayInstall := runs(node, func(name string) bool { return !slices.Contains(inert, name) })
	f.uncertain = f.uncertain || mayChangeLookup(node) || mayInstall
}

func (f *finder) call(call *syntax.CallExpr) {
	syntax.Walk(call, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			f.statements(node.Stmts)
			return false
		case *syntax.ParamExp: // a default is worked out only if it is needed
			return false
		}
		return true
	})
	f.uncertain = f.uncertain || mayChangeLookup(call)
	for args := call.Args; len(args) > 0 && !f.uncertain; {
		name := args[0].Lit()
		switch {
		case name == "", strings.ContainsAny(name, `\*?{~=`), name[0] == '-', f.moves && IsRelative(name):
			return
		case slices.Contains(inert, name), slices.Contains(probes, name), slices.Contains(f.functions, name):
			return
		case name != "exec":
			f.found = append(f.found, name)
		}
		operands, wraps := wrappers[name]
		if !wraps {
			return
		}
		args = args[1:]
		if len(args) > 0 && strings.HasPrefix(args[0].Lit(), "-") {
			return // an option may take a value
		}
		args = args[min(operands, len(args)):]
		for name == "env" && len(args) > 0 && strings.Contains(args[0].Lit(), "=") {
			args = args[1:]
		}
	}
}

// onlyFails reports whether the right side of an || only reports the failure.
func onlyFails(stmt *syntax.Stmt) bool {
	fails := false
	other := walkCalls(stmt, func(call *syntax.CallExpr) bool {
		name := call.Args[0].Lit()
		fails = name == "false" || name == "exit" && (len(call.Args) == 1 || call.Args[1].Lit() != "0")
		return !fails && !slices.Contains(inert, name)
	})
	return fails && !other
}

func isProbe(stmt *syntax.Stmt) bool {
	_, isTest := stmt.Cmd.(*syntax.TestClause)
	return isTest || runs(stmt, func(name string) bool { return slices.Contains(probes, name) })
}

// mayChangeLookup reports whether the node may change PATH, or runs an opaque command.
func mayChangeLookup(node syntax.Node) bool {
	for part := range syntax.Preorder(node) {
		if lit, ok := part.(*syntax.Lit); ok && (lit.Value == "PATH" || strings.HasPrefix(lit.Value, "PATH=")) {
			return true
		}
	}
	return runs(node, func(name string) bool { return slices.Contains(opaque, name) })
}

func runs(node syntax.Node, match func(name string) bool) bool {
	return walkCalls(node, func(call *syntax.CallExpr) bool { return match(call.Args[0].Lit()) })
}

// walkCalls reports whether match holds for any command in the node.
func walkCalls(node syntax.Node, match func(*syntax.CallExpr) bool) bool {
	for part := range syntax.Preorder(node) {
		if call, ok := part.(*syntax.CallExpr); ok && len(call.Args) > 0 && match(call) {
			return true
		}
	}
	return false
}
