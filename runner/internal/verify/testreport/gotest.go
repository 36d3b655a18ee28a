package testreport

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentrun/internal/lazy"
)

// goTest reads the events of go test -json. Packages run side by side, so it takes one line at a time.
type goTest struct {
	running map[string]*goPackage
}

type goEvent struct {
	Action, Package, Test, Output, FailedBuild string
}

type goPackage struct {
	tests  []*goCase
	byName map[string]*goCase // the latest of each name, as -count repeats them
	output strings.Builder    // what it printed outside any test
}

type goCase struct {
	name    string // as go test has it
	stable  string // without the number that tells namesakes apart
	status  Status
	ended   bool
	heading string // its --- FAIL line
	output  strings.Builder
}

var (
	goEventStart = lazy.Regexp(`\{"(Time":"[^"]*","Action|Action|ImportPath":"[^"]*","Action)":"`)
	goCounter    = lazy.Regexp(`#\d\d+$`)
)

func (g *goTest) read(s *scanner) bool {
	line := s.peek()
	if !strings.Contains(line, `{"`) {
		return false
	}
	at := goEventStart().FindStringIndex(line)
	if at == nil {
		if s.found && strings.HasPrefix(line, `{"Time":"`) && line == s.rest && !json.Valid([]byte(line)) {
			s.fail(fmt.Errorf("the output of go test -json is cut short in the line %.80q", s.mask.String(line)))
		}
		return false
	}
	var event goEvent
	err := json.Unmarshal([]byte(line[at[0]:]), &event)
	isBuild := strings.HasPrefix(event.Action, "build-")
	if err == nil && event.Package == "" && !isBuild || err != nil && at[0] > 0 {
		return false // It is some other program's JSON.
	}
	s.next()
	s.found = true
	if at[0] > 0 {
		s.print(line[:at[0]]) // Another stream left its line open.
	}
	switch {
	case err != nil:
		s.fail(fmt.Errorf("the output of go test -json is malformed or cut short in the line %.80q: %w",
			s.mask.String(line), err))
	case isBuild:
		s.text.WriteString(event.Output)
	default:
		g.handle(s, event)
	}
	return true
}

func (g *goTest) handle(s *scanner, event goEvent) {
	pkg := g.running[event.Package]
	if pkg == nil {
		pkg = &goPackage{byName: map[string]*goCase{}}
		g.running[event.Package] = pkg
	}
	status, ends := map[string]Status{"pass": Passed, "fail": Failed, "skip": Skipped}[event.Action]
	test := pkg.byName[event.Test]
	switch {
	case event.Test == "" && ends:
		pkg.report(s, event.Package, status)
		if gap := pkg.gap(event); gap != "" {
			s.gaps[s.stable(event.Package)] = gap
		}
		delete(g.running, event.Package)
	case event.Test != "" && event.Action == "run":
		pkg.start(event.Test)
	case test == nil:
		pkg.output.WriteString(event.Output)
	case ends:
		test.status, test.ended = status, true
	default:
		test.write(event.Output)
	}
}

// finish reports the packages that never ended.
func (g *goTest) finish(s *scanner) {
	for _, name := range slices.Sorted(maps.Keys(g.running)) {
		pkg := g.running[name]
		if !slices.ContainsFunc(pkg.tests, func(test *goCase) bool { return !test.ended && !test.isBenchmark() }) {
			s.fail(fmt.Errorf("the output of go test -json is cut short: the package %.200s has no result", s.stable(name)))
		}
		pkg.report(s, name, Failed)
	}
}

// start adds a test. Go numbers subtests that share a name in the order that they start, which a map
// makes random, so that number is dropped.
func (p *goPackage) start(name string) {
	test := &goCase{name: name, stable: name, status: Failed}
	first := goCounter().ReplaceAllString(name, "")
	slash := strings.LastIndexByte(name, '/')
	switch {
	case first != name && p.byName[first] != nil:
		test.stable = p.byName[first].stable
	case slash > 0 && p.byName[name[:slash]] != nil:
		test.stable = p.byName[name[:slash]].stable + name[slash:]
	}
	p.tests = append(p.tests, test)
	p.byName[name] = test
}

func (p *goPackage) report(s *scanner, name string, status Status) {
	s.broken = s.broken || status == Failed
	qualifier := s.stable(name)
	for _, test := range p.tests {
		// A benchmark has an ending only when it fails, so it can't be compared by name.
		if !test.isBenchmark() {
			s.add(qualify(qualifier, s.stable(test.stable)), test.status, test.output.String())
		}
		if test.status != Failed || !test.ended && status != Failed && test.isBenchmark() {
			continue
		}
		if test.heading == "" {
			test.heading = "--- FAIL: " + test.name + " (did not finish)\n"
		}
		s.text.WriteString(test.heading)
		if test.output.Len() > 0 {
			s.print(strings.TrimSuffix(test.output.String(), "\n"))
		}
	}
	for line := range strings.Lines(p.output.String()) {
		if status == Failed && line != "FAIL\n" || strings.HasPrefix(line, "ok  \t") {
			s.print(strings.TrimSuffix(line, "\n"))
		}
	}
}

// gap says why a package that has test files ran no test, given its last event.
func (p *goPackage) gap(end goEvent) Gap {
	output := p.output.String()
	switch {
	case len(p.tests) > 0:
		return ""
	case strings.HasSuffix(end.FailedBuild, end.Package+".test]"): // any other failure may be of a package without tests
		return Unloaded
	case end.Action != "pass" || !strings.Contains(output, "ok  \t"):
		return ""
	case strings.Contains(output, "no tests to run"):
		return Bypassed
	}
	return Exited
}

func (c *goCase) isBenchmark() bool { return strings.HasPrefix(c.name, "Benchmark") }

// write keeps a piece of the test's output, unless that only marks its progress.
func (c *goCase) write(output string) {
	marker, rest, _ := strings.Cut(strings.TrimLeft(output, " "), " ")
	switch {
	case marker == "===" && strings.Contains(rest, c.name):
	case marker == "---" && strings.HasPrefix(rest, "FAIL: "+c.name):
		c.heading = output
	default:
		c.output.WriteString(output)
	}
}
