package testreport

import (
	"fmt"
	"path"
	"strings"

	"agentrun/internal/lazy"
)

// libtest reads what cargo test prints: cargo's own lines, and a run of Rust's test harness for each target.
type libtest struct {
	target string // which cargo last said that it runs
}

var (
	cargoTarget   = lazy.Regexp(`^ +(?:Running (?:.* \()?(.*?)(?:-[0-9a-f]{16})?\)?|Doc-tests (\S+))$`)
	cargoProgress = lazy.Regexp(`^ +(Compiling|Downloading|Downloaded|Finished|Fresh|Blocking) `)
	cargoFailure  = lazy.Regexp(`error: (test failed|doctest failed|could not compile)`)
	libtestStart  = lazy.Regexp(`^running (\d+) tests?$`)
	libtestCase   = lazy.Regexp(`^test (.+?) \.\.\.(?: (.*))?$`)
	libtestResult = lazy.Regexp(`^(?:(ok|bench:.*)|(FAILED)(?: \(.*\))?|ignored(?:, .*)?)(?: <[\d.]+s>)?$`)
	libtestOutput = lazy.Regexp(`^---- (.+) stdout ----$`)
	libtestMode   = lazy.Regexp(` - (should panic|compile fail|compile)$`)
	docTestLine   = lazy.Regexp(` ?\(line \d+\)`)
)

func (l *libtest) read(s *scanner) bool {
	line := s.peek()
	switch {
	case !hasPrefix(line, "running ", " ", "error: "):
		return false
	case libtestStart().MatchString(line):
		s.found = true
		run := libtestRun{target: l.target, running: -1, failed: map[string]int{}}
		run.read(s)
		l.target = ""
	case cargoTarget().MatchString(line):
		match := cargoTarget().FindStringSubmatch(s.next())
		l.target = s.stable(path.Base(match[1] + match[2]))
		s.print(line)
	case cargoProgress().MatchString(line):
		s.next()
	case strings.HasPrefix(line, "error: could not compile `"):
		s.found = true
		s.print(s.next())
	default:
		return false
	}
	return true
}

// libtestRun is one run of the harness, from "running 3 tests" to "test result".
type libtestRun struct {
	target  string
	running int             // the index of a test whose result is still to come, or -1
	failed  map[string]int  // the indexes of the tests that may have failed, by the name that heads their output
	output  strings.Builder // of the running test
}

func (r *libtestRun) read(s *scanner) {
	heading := s.next()
	first := len(s.tests)
	for s.more() {
		line := s.peek()
		switch {
		case r.running < 0 && (line == "failures:" || line == "successes:"):
			r.readOutputs(s)
		case r.running < 0 && strings.HasPrefix(line, "test result: "):
			if len(s.tests) == first && heading != "running 0 tests" {
				s.fail(fmt.Errorf("cargo test names none of its tests after %q: run it without --quiet", heading))
			}
			s.print(s.next())
			return
		case cargoFailure().MatchString(line):
			// The harness crashed, and cargo goes on to say how.
			r.abandon(s)
			s.print(s.next())
			return
		case libtestStart().MatchString(line), cargoTarget().MatchString(line):
			r.cutShort(s, heading)
			return
		default:
			r.readLine(s, s.next())
		}
	}
	r.cutShort(s, heading)
}

// readLine takes a test's name, its result, or both. On one thread, the test's own output may part the two.
func (r *libtestRun) readLine(s *scanner, line string) {
	match := libtestCase().FindStringSubmatch(line)
	if match != nil {
		r.abandon(s)
		// The mode stays in the name: a test that now only has to panic, or to compile, is another test.
		name := docTestLine().ReplaceAllString(match[1], "")
		r.running = s.add(qualify(r.target, s.stable(name)), Failed, "")
		r.failed[libtestMode().ReplaceAllString(match[1], "")] = r.running
		line = match[2]
	}
	if r.running < 0 {
		s.print(line)
		return
	}
	result := libtestResult().FindStringSubmatch(line)
	switch {
	case result == nil && strings.HasSuffix(line, "ok") && r.resultFollows(s):
		s.tests[r.running].Status = Passed // It printed something, and no newline.
	case result == nil && strings.HasSuffix(line, "FAILED") && r.resultFollows(s), result != nil && result[2] != "":
		r.output.WriteString(strings.TrimSuffix(line, "FAILED"))
		r.fail(s, "FAILED")
	case result == nil:
		r.output.WriteString(line + "\n")
		return
	case result[1] != "":
		s.tests[r.running].Status = Passed
	default:
		s.tests[r.running].Status = Skipped
	}
	r.running = -1
	r.output.Reset()
}

// resultFollows reports whether the harness itself prints the next line, so that the test must have ended.
func (r *libtestRun) resultFollows(s *scanner) bool {
	return libtestCase().MatchString(s.peek()) ||
		strings.HasPrefix(s.rest, "\ntest result: ") || strings.HasPrefix(s.rest, "\nfailures:\n")
}

func (r *libtestRun) fail(s *scanner, how string) {
	test := &s.tests[r.running]
	test.Output = s.excerpt(r.output.String())
	s.print("test " + test.Name + " ... " + how)
	if test.Output != "" {
		s.print(r.output.String())
	}
}

// abandon leaves the running test, if there is one, as failed.
func (r *libtestRun) abandon(s *scanner) {
	if r.running >= 0 {
		r.fail(s, "did not finish")
	}
	r.running = -1
	r.output.Reset()
}

// cutShort ends a run that stopped with no word from cargo, as when the code exits with 0.
func (r *libtestRun) cutShort(s *scanner, heading string) {
	if r.running < 0 {
		s.fail(fmt.Errorf("the output of cargo test is cut short: %q has no result, "+
			"as when the code under test exits", qualify(r.target, heading)))
	}
	r.abandon(s)
}

// readOutputs reads the captured output of the tests, in which nothing counts as a result.
func (r *libtestRun) readOutputs(s *scanner) {
	var output strings.Builder
	index, failures := -1, false
	flush := func() {
		if index >= 0 && s.tests[index].Status == Failed {
			s.tests[index].Output = s.excerpt(output.String())
		}
		index = -1
		output.Reset()
	}
	for s.more() && !strings.HasPrefix(s.rest, "test result: ") && !strings.HasPrefix(s.rest, "error: test failed") {
		line := s.next()
		match := libtestOutput().FindStringSubmatch(line)
		switch {
		case line == "failures:" || line == "successes:":
			flush()
			failures = line == "failures:"
		case match != nil:
			flush()
			if i, ok := r.failed[match[1]]; ok {
				index = i
			}
		default:
			output.WriteString(line + "\n")
		}
		if failures {
			s.print(line)
		}
	}
	flush()
}
