package testreport

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"agentrun/internal/lazy"
)

// tap reads the Test Anything Protocol, versions 12 to 14. A subtest is indented, and comes either
// before its parent's line (node --test) or between braces after it (vitest).
type tap struct {
	// afterLastPlan is how much input follows the last plan. With no plan ahead, "ok 1" is any program's line.
	afterLastPlan int
	seen          bool
}

var (
	tapVersion   = lazy.Regexp(`^TAP version \d+$`)
	tapPlan      = lazy.Regexp(`^1\.\.(\d{1,9})\s*(#.*)?$`)
	tapPoint     = lazy.Regexp(`^(not )?ok(?:$| +(?:\d+(?: +|$))?(?:- +|-$)?(.*))`)
	tapFirst     = lazy.Regexp(`^(1\.\.\d+\n(#.*\n){0,50}|(not )?ok 1\b|# Subtest: )`)
	tapDirective = lazy.Regexp(`(?i)(?:^|\s)#\s*(skip|todo|time=).*$`)
	tapTotal     = lazy.Regexp(`^# (tests|pass|fail) +\d+$`)
	tapUnescaper = strings.NewReplacer(`\#`, "#", `\\`, `\`)
)

func newTAP(input string) *tap {
	for end := len(input); ; {
		end = strings.LastIndex(input[:end], "\n1..")
		if end < 0 {
			return &tap{afterLastPlan: len(input)}
		}
		line, _, _ := strings.Cut(input[end+1:], "\n")
		if tapPlan().MatchString(line) {
			return &tap{afterLastPlan: len(input) - end - 1}
		}
	}
}

func (t *tap) read(s *scanner) bool {
	if !t.starts(s) {
		s.broken = s.broken || t.seen && strings.HasPrefix(s.rest, "Bail out!") // it may follow a complete plan
		return false
	}
	s.found, t.seen = true, true
	stream := tapStream{s: s, plan: -1, levels: []*tapLevel{{}}}
	stream.read()
	return true
}

func (t *tap) starts(s *scanner) bool {
	line := s.peek()
	if !hasPrefix(line, "TAP ", "1..", "ok", "not ok", "# Subtest") {
		return false
	}
	if tapPlan().MatchString(line) {
		next, _, _ := strings.Cut(s.rest[len(tapFirst().FindString(s.rest)):], "\n")
		return tapPoint().MatchString(strings.TrimSpace(next)) || strings.HasPrefix(line, "1..0 #")
	}
	return tapVersion().MatchString(line) || len(s.rest) > t.afterLastPlan && tapFirst().MatchString(line)
}

// tapStream is one producer's output, up to the end of its plan.
type tapStream struct {
	s      *scanner
	plan   int // how many tests the top level announced, or -1
	points int // how many it has had
	levels []*tapLevel
	count  int             // of tests at every level
	notes  strings.Builder // comments since the last test, which is how node passes on what code prints

	standIns  int  // how many points were no tests, which ava leaves out of its plan
	versioned bool // it began with "TAP version"
	tape      tapeTest
}

// tapLevel holds the tests at one indentation, until their parent gives them its name.
type tapLevel struct {
	indent  int
	tests   []Test
	started string // a subtest that was announced and has not ended
	group   string // the name before an open brace
}

func (t *tapStream) read() {
	t.versioned = tapVersion().MatchString(t.s.peek())
	if t.versioned {
		t.s.next()
	}
	bailed := false
	for t.s.more() && !bailed && !t.complete() && !tapVersion().MatchString(t.s.peek()) {
		switch {
		case len(t.levels) > maxDepth:
			t.s.abort(errTooDeep)
			return
		case t.count > maxTests:
			t.s.abort(errTooMany)
			return
		}
		bailed = t.readLine(t.s.next())
	}
	t.s.text.WriteString(t.notes.String())
	stoppedInTest := slices.ContainsFunc(t.levels, func(l *tapLevel) bool { return l.started != "" })
	switch {
	case bailed || stoppedInTest:
	case t.plan < 0:
		t.s.fail(errors.New("the TAP report is cut short: it has no plan, such as 1..5"))
	case t.points < t.plan || t.points > t.plan+t.standIns || t.levels[0].group != "":
		t.s.fail(fmt.Errorf("the TAP report is malformed or cut short: it plans %d tests and ends %d", t.plan, t.points))
	}
	t.finish()
}

func (t *tapStream) complete() bool {
	return t.plan >= 0 && t.points >= t.plan && t.levels[0].group == ""
}

func (t *tapStream) inGroup(indent int) bool {
	return slices.ContainsFunc(t.levels, func(l *tapLevel) bool { return l.indent == indent && l.group != "" })
}

// readLine reports whether the line ends the stream early.
func (t *tapStream) readLine(raw string) (bailed bool) {
	line := strings.TrimSpace(raw)
	indent := indentOf(raw)
	switch {
	case tapPoint().MatchString(line):
		t.readPoint(indent, tapPoint().FindStringSubmatch(line))
	case tapPlan().MatchString(line):
		if indent == 0 {
			t.plan, _ = strconv.Atoi(tapPlan().FindStringSubmatch(line)[1]) // It has at most nine digits.
		}
	case strings.HasPrefix(line, "# Subtest: "):
		t.enter(indent).started = t.s.tapName(strings.TrimPrefix(line, "# Subtest: "))
	case line == "}" && t.inGroup(indent):
		children := t.leave(indent)
		level := t.enter(indent)
		level.adopt(level.group, children)
		level.group = ""
	case strings.HasPrefix(line, "Bail out!"):
		t.notes.WriteString(line + "\n")
		t.s.broken = true
		return true
	case tapTotal().MatchString(line):
		t.s.print(line)
	default:
		comment, isComment := strings.CutPrefix(raw, "# ")
		t.notes.WriteString(comment + "\n")
		if isComment && t.versioned && t.plan < 0 {
			t.tape = tapeTest{name: qualify(t.s.stable(comment)), index: -1}
		}
	}
	return false
}

func (t *tapStream) readPoint(indent int, match []string) {
	if indent == 0 {
		t.points++
	}
	t.count++
	isAssertion := t.tape.name != "" && indent == 0 && tapeAssertion().MatchString(match[0])
	description := match[2]
	// A name may end in a brace too, so subtests must follow it.
	opens := strings.HasSuffix(description, " {") &&
		(!t.s.more() || indentOf(t.s.rest) > indent && tapPlanOrPoint(t.s.peek()))
	if opens {
		description = strings.TrimSuffix(description, " {")
	}
	status := Passed
	if match[1] != "" {
		status = Failed
	}
	directive := tapDirective().FindStringSubmatch(description)
	if directive != nil {
		description = strings.TrimSuffix(description, directive[0])
		if !strings.EqualFold(directive[1], "time=") {
			status = Skipped
		}
	}
	t.s.broken = t.s.broken || status == Failed // this may be a suite or a hook, and no test
	details := t.readDetails(indent, opens)
	name := cmp.Or(t.s.tapName(description), unnamed)
	children := t.leave(indent)
	level := t.enter(indent)
	level.started = ""
	level.adopt(name, children)
	if status == Failed && !details.has("failureType: 'subtestsFailed'") && !opens {
		t.s.text.WriteString(t.notes.String())
		t.s.print("not ok - " + qualify(append(t.parents(), name)...))
		t.s.print(details.String())
	}
	t.notes.Reset()
	switch {
	case opens:
		level.group = name
	case details.has("type: 'suite'"):
	case isAssertion:
		t.tape.record(t.s, level, status, name+"\n"+details.String())
	case status == Failed && indent == 0 && standsIn(name, details):
		t.standIns++
	case status == Failed:
		level.tests = append(level.tests, Test{Name: name, Status: status, Output: t.s.excerpt(details.String())})
	default:
		level.tests = append(level.tests, Test{Name: name, Status: status})
	}
}

// readDetails consumes the YAML block, or the indented text, that follows a test's line.
func (t *tapStream) readDetails(indent int, opens bool) tapDetails {
	var details tapDetails
	inYAML := strings.TrimSpace(t.s.peek()) == "---"
	margin := indentOf(t.s.rest)
	if inYAML {
		t.s.next()
	}
	for t.s.more() {
		raw := t.s.peek()
		line := strings.TrimSpace(raw)
		if inYAML && line == "..." && indentOf(raw) == margin {
			t.s.next()
			break
		}
		if line != "" && indentOf(raw) <= indent && (!inYAML || margin > indent) ||
			!inYAML && (opens || tapPlanOrPoint(line) || strings.HasPrefix(line, "# Subtest")) {
			break
		}
		t.s.next()
		details = append(details, raw[min(margin, indentOf(raw)):])
	}
	return details
}

// enter returns the level at an indentation, and opens it if it is deeper than the rest.
func (t *tapStream) enter(indent int) *tapLevel {
	for _, level := range t.levels {
		if level.indent >= indent {
			return level
		}
	}
	t.levels = append(t.levels, &tapLevel{indent: indent})
	return t.levels[len(t.levels)-1]
}

// leave closes the levels below an indentation, and returns their tests.
func (t *tapStream) leave(indent int) []Test {
	var tests []Test
	for t.levels[len(t.levels)-1].indent > indent {
		level := t.levels[len(t.levels)-1]
		t.levels = t.levels[:len(t.levels)-1]
		level.adopt(cmp.Or(level.started, level.group), tests)
		if level.started != "" {
			level.tests = append(level.tests, Test{Name: level.started, Status: Failed})
			t.s.print("not ok - " + level.started + " (did not finish)")
		}
		tests = level.tests
	}
	return tests
}

func (t *tapStream) finish() {
	t.levels = slices.Insert(t.levels, 0, &tapLevel{indent: -1})
	t.s.tests = append(t.s.tests, t.leave(-1)...)
}

// parents names the suites that are open.
func (t *tapStream) parents() []string {
	var names []string
	for _, level := range t.levels {
		names = append(names, cmp.Or(level.started, level.group))
	}
	return names
}

func (l *tapLevel) adopt(parent string, children []Test) {
	for _, child := range children {
		child.Name = qualify(parent, child.Name)
		l.tests = append(l.tests, child)
	}
}

func tapPlanOrPoint(line string) bool {
	line = strings.TrimSpace(line)
	return tapPlan().MatchString(line) || tapPoint().MatchString(line)
}

func indentOf(text string) int { return len(text) - len(strings.TrimLeft(text, " \t")) }
