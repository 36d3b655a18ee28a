package shell

import (
	"path"
	"strings"
)

// removals notes the operands of an rm, if it may be recursive.
func (w *walker) removals(c call) {
	var operands []Word
	recursive, options := false, true
	for _, arg := range c.args[1:] {
		switch {
		case options && arg.value == "--":
			options = false
		case options && strings.HasPrefix(arg.value, "--"):
			recursive = recursive || strings.HasPrefix(arg.value, "--r") || !arg.Known()
		case options && strings.HasPrefix(arg.value, "-"):
			recursive = recursive || strings.ContainsAny(arg.value, "rR"+hole)
		default:
			recursive = recursive || options && arg.splits && arg.value == hole
			operands = append(operands, arg)
		}
	}
	if !recursive {
		return
	}
	text := c.text()
	for _, operand := range operands {
		if operand.value == "" || strings.Contains(operand.value, hole) {
			continue
		}
		dir, pattern := splitOperand(operand)
		paths, _ := w.locate(dir)
		for _, abs := range paths {
			removal := Removal{Text: text, Dir: abs, Pattern: pattern, OneOfSeveral: len(paths) > 1}
			w.line.Removals = append(w.line.Removals, removal)
		}
	}
}

// splitOperand cuts an operand where rm stops following symlinks, or where its first glob begins.
func splitOperand(operand Word) (dir, pattern string) {
	name := operand.value
	if i := strings.IndexAny(name, "*?["); operand.many && i >= 0 {
		dir, _ = path.Split(name[:i])
		pattern = path.Clean(name[len(dir):])
		if pattern == "." || strings.HasPrefix(pattern, "..") {
			return dir + pattern, ""
		}
		return dir, pattern
	}
	dir, base := path.Split(name)
	if base == "." || base == ".." || strings.HasPrefix(name, tempFolder) {
		return name, ""
	}
	for _, special := range []string{`\`, "*", "?", "["} {
		base = strings.ReplaceAll(base, special, `\`+special)
	}
	return dir, base
}
