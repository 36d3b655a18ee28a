package testreport

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"agentrun/internal/lazy"
)

// jest reads what jest --json prints. Vitest's json reporter has the same shape.
type jest struct {
	printed bool // jest's own account came first, on stderr, so the failures needn't be repeated
}

type jestReport struct {
	TestResults []struct {
		Name, Message    string
		AssertionResults []jestCase
	}
}

type jestCase struct {
	AncestorTitles, FailureMessages []string
	Title, Status                   string
	Failing                         bool // test.failing: it passes by failing
}

var jestStart = lazy.Regexp(`^\{\s*"num(Failed|Total)TestSuites":`)

func (j *jest) read(s *scanner) bool {
	if strings.HasPrefix(s.rest, "Test Suites: ") {
		j.printed = true
	}
	if !strings.HasPrefix(s.rest, "{") || !jestStart().MatchString(s.rest[:min(len(s.rest), 100)]) {
		return false
	}
	s.found = true
	var report jestReport
	decoder := json.NewDecoder(strings.NewReader(s.rest))
	err := decoder.Decode(&report)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		s.abort(errors.New("the JSON of jest or vitest is cut short"))
	case err != nil:
		s.abort(fmt.Errorf("the JSON of jest or vitest is malformed: %w", err))
	default:
		s.rest = s.rest[decoder.InputOffset():]
		j.add(s, report)
	}
	j.printed = false
	return true
}

func (j *jest) add(s *scanner, report jestReport) {
	for _, file := range report.TestResults {
		fileName := s.stableFile(file.Name)
		s.broken = s.broken || file.Message != ""
		if len(file.AssertionResults) == 0 && file.Message != "" {
			s.gaps[fileName] = Unloaded
		}
		var failures strings.Builder
		for _, c := range file.AssertionResults {
			parts := []string{fileName}
			for _, title := range c.AncestorTitles {
				parts = append(parts, s.stable(title))
			}
			name := qualify(append(parts, s.stable(c.Title))...)
			test := s.tests[s.add(name, c.status(), strings.Join(c.FailureMessages, "\n\n"))]
			if test.Status == Failed {
				failures.WriteString(test.Name + "\n" + test.Output + "\n\n")
			}
		}
		// Jest's message covers the file's failed tests. Vitest has one only for the file itself.
		account := cmp.Or(file.Message, failures.String())
		if !j.printed && account != "" {
			s.print("FAIL " + fileName + "\n" + account + "\n")
		}
	}
}

func (c jestCase) status() Status {
	switch {
	case c.Status == "failed":
		return Failed
	case c.Status == "passed" && !c.Failing:
		return Passed
	}
	return Skipped
}
