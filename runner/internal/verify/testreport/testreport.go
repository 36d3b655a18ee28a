// Package testreport reads which tests ran, and how each ended, from what a
// test runner wrote. Each format has a file here, and docs/test-reports.md
// describes them.
package testreport

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/secret"
)

// Status is how a test ended.
type Status int

// A test that started and never ended has Failed. One that is expected to fail is Skipped.
const (
	Passed Status = iota
	Failed
	Skipped
)

// Test is one run of one test.
type Test struct {
	// Name is the same from run to run and from folder to folder. Several tests may share one.
	Name   string
	Status Status
	// Output is a failure's text. The middle of a long one is left out.
	Output string
}

// Gap is why no test ran in a package, file or class.
type Gap string

// These are stored in run folders.
const (
	Unloaded Gap = "unloaded" // it failed to build or load
	Exited   Gap = "exited"   // it exited with 0 before its first test
	Bypassed Gap = "bypassed" // it was skipped as a whole, or the runner found nothing to run in it
)

// Report is what one command, or one file, says about its tests.
type Report struct {
	// Tests leaves out code that failed to build or load, which would seem to be a lost test once it is fixed.
	Tests []Test
	// Gaps is keyed by how the names of the missing tests would begin.
	Gaps map[string]Gap
	// Broken says that a package, file, class or hook failed, whether or not a test did.
	Broken bool
	// Text is a command's output as a person wants to read it: failures, build errors and totals, without
	// what passing tests printed. Of XML it holds only the failures to load, so it is usually empty.
	Text string
}

// MaxSize is the most bytes that Parse accepts.
const MaxSize = 64 << 20

const (
	maxTests = 1_000_000
	maxDepth = 100 // of suites within suites
)

// ErrNoReport means that the input holds none of the formats.
var ErrNoReport = errors.New("no test report")

var (
	errTooMany = fmt.Errorf("the test report has more than %d tests: split the check in several", maxTests)
	errTooDeep = fmt.Errorf("the test report nests suites more than %d deep", maxDepth)
)

// Parse finds the reports in data, which may hold several, in any of the formats,
// among other output. With an error it still returns what it could read, which
// is fit to be shown but not to be compared.
//
// Part of a secret can't be recognised, so mask is applied to each text before that is cut or rewritten.
// It is not applied to data, where a secret that is also a number or a keyword would spoil the syntax.
// The caller must still mask the report's Text, and the error.
func Parse(data []byte, mask *secret.Masker) (Report, error) {
	if len(data) > MaxSize {
		return Report{}, fmt.Errorf("the test report is larger than %d MiB: "+
			"make the tests print less, or split the check in several", MaxSize>>20)
	}
	s := &scanner{rest: plain(decode(data)), mask: mask, gaps: map[string]Gap{}}
	err := s.scan()
	if len(s.tests) > maxTests {
		return Report{}, errTooMany
	}
	return Report{Tests: s.tests, Gaps: s.gaps, Broken: s.broken, Text: tidy(s.text.String())}, err
}

// A format reads its own parts of the input, and leaves the rest to the others.
type format interface {
	// read consumes a part if one starts at the scanner's next line, and reports whether it did.
	read(s *scanner) bool
}

// scanner is the input that remains, and the report so far.
type scanner struct {
	rest   string
	mask   *secret.Masker
	tests  []Test
	gaps   map[string]Gap
	broken bool
	text   strings.Builder
	found  bool  // some format has recognised a report
	err    error // the first fault in one
}

func (s *scanner) scan() error {
	goTest := &goTest{running: map[string]*goPackage{}}
	formats := []format{goTest, &libtest{}, newTAP(s.rest), &junit{}, &jest{}}
	for s.more() {
		if !slices.ContainsFunc(formats, func(f format) bool { return f.read(s) }) {
			s.print(s.next())
		}
	}
	goTest.finish(s)
	if !s.found {
		return fmt.Errorf("%w: found no JUnit XML, TAP, go test -json, cargo test or jest --json", ErrNoReport)
	}
	return s.err
}

func (s *scanner) more() bool { return s.rest != "" && len(s.tests) <= maxTests }

// peek returns the next line, without its end.
func (s *scanner) peek() string {
	line, _, _ := strings.Cut(s.rest, "\n")
	return line
}

// next consumes the line that peek returns.
func (s *scanner) next() string {
	var line string
	line, s.rest, _ = strings.Cut(s.rest, "\n")
	return line
}

// print adds a line to the report's Text.
func (s *scanner) print(line string) {
	s.text.WriteString(line)
	s.text.WriteByte('\n')
}

// add records a test, and returns its index.
func (s *scanner) add(name string, status Status, output string) int {
	test := Test{Name: cmp.Or(name, unnamed), Status: status}
	if status == Failed {
		test.Output = s.excerpt(output)
	}
	s.tests = append(s.tests, test)
	return len(s.tests) - 1
}

// fail records a fault in the report, unless there is an earlier one.
func (s *scanner) fail(err error) { s.err = cmp.Or(s.err, err) }

// abort records a fault after which nothing more can be read.
func (s *scanner) abort(err error) {
	s.fail(err)
	s.rest = ""
}
