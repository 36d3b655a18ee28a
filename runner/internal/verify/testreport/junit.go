package testreport

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"agentrun/internal/lazy"
)

// junit reads JUnit XML, in the dialects of Maven, Gradle, pytest, vitest, node and others.
type junit struct {
	suites []string       // the names of those that are open
	byName map[string]int // the index of the latest test of each name
}

type junitCase struct {
	Name     string         `xml:"name,attr"`
	Class    string         `xml:"classname,attr"`
	Status   string         `xml:"status,attr"`
	Failures []junitOutcome `xml:"failure"`
	Errors   []junitOutcome `xml:"error"`
	Skips    []junitOutcome `xml:"skipped"`
}

type junitOutcome struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

var (
	junitStart = lazy.Regexp(`^[ \t]*(<\?[^>]*>\s*|<!--(?s:.*?)-->\s*|<!DOCTYPE[^>]*>\s*)*<testsuites?[\s/>]`)
	// Gradle numbers a test's parameters, so a new one in the middle would rename the rest.
	junitIndex = lazy.Regexp(`^\[\d+\] `)
)

// Runners report under these names a class or package that failed outside its tests.
var junitStandIns = []string{
	"", "initializationError", "executionError", "classMethod", "failed to execute tests",
	"[build failed]", "[setup failed]", "TestMain",
}

func (j *junit) read(s *scanner) bool {
	head := s.rest[:min(len(s.rest), 4<<10)]
	if !hasPrefix(strings.TrimLeft(head, " \t"), "<?", "<!", "<testsuite") || !strings.Contains(head, "<testsuite") ||
		!junitStart().MatchString(head) {
		return false
	}
	s.found = true
	decoder := xml.NewDecoder(strings.NewReader(s.rest))
	// Whatever the declaration says, decode has made the text UTF-8.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	j.suites, j.byName = nil, map[string]int{}
	err := j.readDocument(s, decoder)
	syntax, malformed := errors.AsType[*xml.SyntaxError](err)
	switch {
	case err == nil:
		s.rest = s.rest[decoder.InputOffset():]
	case malformed && strings.HasPrefix(syntax.Msg, "unexpected EOF"):
		s.abort(fmt.Errorf("the JUnit XML is cut short at line %d", syntax.Line))
	case errors.Is(err, errTooDeep):
		s.abort(err)
	default:
		s.abort(fmt.Errorf("the JUnit XML is malformed: %w", err))
	}
	return true
}

func (j *junit) readDocument(s *scanner, decoder *xml.Decoder) error {
	for depth := 0; len(s.tests) <= maxTests; {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if token.Name.Local == "testcase" {
				var c junitCase
				if err := decoder.DecodeElement(&c, &token); err != nil {
					return err
				}
				j.add(s, c)
				continue
			}
			depth++
			if depth > maxDepth {
				return errTooDeep
			}
			if token.Name.Local == "testsuite" {
				j.suites = append(j.suites, s.stableFile(attribute(token, "name")))
			}
		case xml.EndElement:
			if token.Name.Local == "testsuite" {
				j.suites = j.suites[:len(j.suites)-1]
			}
			depth--
			if depth == 0 {
				return nil
			}
		}
	}
	return nil
}

func (j *junit) add(s *scanner, c junitCase) {
	own := s.stable(junitIndex().ReplaceAllString(c.Name, ""))
	name := qualify(s.stableFile(c.Class), own)
	if c.Class == "" || c.Class == "test" { // Node gives every test that class.
		name = qualify(slices.Concat(j.suites, []string{own})...)
	}
	status, output := c.outcome()
	if j.standsIn(c, status) {
		holder := cmp.Or(s.stableFile(c.Class), own)
		if status == Skipped {
			s.gaps[holder] = Bypassed
		} else if len(c.Errors) > 0 && c.Errors[0].Message == "collection failure" {
			s.gaps[holder] = Unloaded
		}
		if status == Failed {
			s.broken = true
			s.print(name + " failed outside its tests:\n" + s.excerpt(output) + "\n")
		}
		return
	}
	// When a test fails and so does its teardown, pytest lists it twice.
	earlier, repeated := j.byName[name]
	if repeated && len(c.Errors) > 0 && strings.HasPrefix(c.Errors[0].Message, "failed on teardown") {
		test := &s.tests[earlier]
		test.Status, test.Output = Failed, s.excerpt(test.Output+"\n\n"+output)
		return
	}
	j.byName[name] = s.add(name, status, output)
}

// standsIn reports whether c is a file or class whose tests didn't run, listed as if it were a test.
func (j *junit) standsIn(c junitCase, status Status) bool {
	if status == Passed {
		return c.Name == ""
	}
	for _, outcome := range slices.Concat(c.Errors, c.Failures, c.Skips) {
		if outcome.Message == "collection failure" || outcome.Message == "collection skipped" || // pytest
			outcome.Type == "testCodeFailure" && strings.Contains(outcome.Text, "exitCode: ") { // node
			return true
		}
	}
	return slices.Contains(junitStandIns, c.Name) || c.Name == c.Class && slices.Contains(j.suites, c.Name)
}

func (c junitCase) outcome() (Status, string) {
	failures := slices.Concat(c.Failures, c.Errors)
	switch {
	case len(c.Skips) > 0 && (len(failures) == 0 || c.Skips[0].Type == "todo"):
		return Skipped, ""
	case slices.Contains([]string{"notrun", "disabled", "skipped"}, c.Status): // GoogleTest and CTest
		return Skipped, ""
	case len(failures) == 0:
		return Passed, ""
	}
	var output strings.Builder
	for _, failure := range failures {
		output.WriteString(cmp.Or(strings.TrimSpace(failure.Text), failure.Message, failure.Type) + "\n\n")
	}
	return Failed, output.String()
}

func attribute(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}
