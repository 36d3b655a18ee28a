package textfile

import (
	"bytes"
	"sort"
	"strconv"
	"strings"

	"agentrun/internal/lazy"
)

// Past this size, parsing a file again to find an error's exact line takes too long.
const maxSearchBytes = 256 << 10

// explain gives a syntax error its true line and, for the usual slips, the fix.
func explain(data []byte, err error) *Error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	number := 1
	if rest, ok := strings.CutPrefix(message, "line "); ok {
		digits, cause, _ := strings.Cut(rest, ": ")
		if n, err := strconv.Atoi(digits); err == nil {
			number, message = n, cause
		}
	}
	if strings.Contains(message, "exceeded max depth") {
		return tooDeep(number)
	}
	lines := bytes.SplitAfter(data, []byte("\n"))
	if len(data) <= maxSearchBytes && !strings.Contains(message, "end of stream") {
		number = firstFailingLine(lines, err)
	}
	number = min(number, len(lines))
	fault := &Error{Line: number, Message: "invalid YAML: " + message}
	fault.diagnose(message, string(lines[number-1]))
	// These read as ordinary text, so the parser may only fail some lines later.
	for i := number; i > max(0, number-3); i-- {
		line := strings.TrimLeft(string(lines[i-1]), " \t")
		switch {
		case strings.HasPrefix(line, "\u00a0"), strings.Contains(line, ":\u00a0"):
			const message = "this line has a no-break space where YAML needs a space"
			fault = &Error{Line: i, Message: message, Hint: "type its spaces again"}
		case strings.HasPrefix(line, "//"):
			fault = &Error{Line: i, Message: "// doesn't start a comment", Hint: "use #, or remove the line"}
		}
	}
	return fault
}

// firstFailingLine finds the shortest start of the file that fails in the same
// way. The parser itself names the start of the enclosing block, or no line.
func firstFailingLine(lines [][]byte, want error) int {
	return 1 + sort.Search(len(lines)-1, func(i int) bool {
		_, err := parse(bytes.Join(lines[:i+1], nil))
		return err != nil && err.Error() == want.Error()
	})
}

func (e *Error) diagnose(cause, line string) {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	says := func(words string) bool { return strings.Contains(cause, words) }
	switch alias := aliasValue().FindStringSubmatch(line); {
	case strings.Contains(indent, "\t"):
		e.Message, e.Hint = "a tab indents this line", "YAML is indented with spaces"
	case alias != nil && (says("alphabetic or numeric") || says("unknown anchor")):
		e.Message = "YAML reads " + alias[1] + " as an alias, and no anchor has that name"
		e.Hint = "put a pattern in quotes: " + strconv.Quote(alias[1])
	case placeholderValue().MatchString(line):
		e.Message, e.Hint = "YAML reads a value that starts with {{ as a mapping", `put it in quotes: "{{ vars.NAME }}"`
	case strings.HasPrefix(line[len(indent):], "```"):
		e.Message, e.Hint = "this line is a Markdown code fence", "remove it, and the one at the end"
	case says("mapping values are not allowed"):
		e.Hint = `check this line's indentation, and put text that holds ": " in quotes`
	case says("unknown escape"), says("hexdecimal"):
		e.Hint = "use single quotes around text that holds a backslash"
	case says("end of stream"):
		e.Hint = "a quote is never closed"
	case says("cannot start any token"):
		e.Hint = "put a value that starts with @, ` or % in quotes"
	case says("expected ',' or"), says("expected node content"):
		e.Hint = "close every [ and {, and inside them put text that holds any of , [ ] { } ? in quotes"
	case says("expected key"), says("'-' indicator"), says("expected ':'"), says("sequence entries"):
		e.Hint = "check this line's indentation and quotes"
	}
}

// valueStart is what stands before an unquoted value.
const valueStart = `(?:^|[-:[,]) *`

var (
	aliasValue       = lazy.Regexp(valueStart + `(\*[^ ,\]}\n]*)`)
	placeholderValue = lazy.Regexp(valueStart + `\{\{`)
)
