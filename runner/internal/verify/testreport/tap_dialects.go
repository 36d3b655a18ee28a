package testreport

import (
	"slices"
	"strings"

	"agentrun/internal/lazy"
)

// What node, vitest, mocha, ava and tape add to TAP.

var (
	scriptExtension = lazy.Regexp(`\.[cm]?[jt]sx?$`)
	// These are reported as failed tests: vitest's file, mocha's hook, and ava's hook, crash or empty file.
	tapStandIn = lazy.Regexp(`^\S*\.(test|spec)\.[cm]?[jt]sx?$|"(before|after) (all|each)" hook|` +
		`(^|› )(before|after)\S* hook( for |$)|^\w*Error( \[\w+\])?: |` +
		` exited with a non-zero exit code|^No tests found in `)
	tapeAssertion = lazy.Regexp(`^(not )?ok \d+ [^-]`)
)

// standsIn reports whether a failure is that of a file or hook. Once it is fixed, tests take its place.
func standsIn(name string, details tapDetails) bool {
	return details.has("exitCode:") || tapStandIn().MatchString(name)
}

// tapeTest follows tape, whose points are assertions, and whose tests are the comments above them.
// Only the tests are compared, since an assertion may be named for the error that it found.
type tapeTest struct {
	name  string
	index int // of its Test in the top level, or -1 before its first assertion
}

// record makes an assertion part of the test. One failure fails it, and it is skipped only if all are.
func (t *tapeTest) record(s *scanner, level *tapLevel, status Status, output string) {
	if t.index < 0 {
		t.index = len(level.tests)
		level.tests = append(level.tests, Test{Name: t.name, Status: Skipped})
	}
	test := &level.tests[t.index]
	switch {
	case status == Failed:
		test.Status, test.Output = Failed, s.excerpt(test.Output+"\n"+output)
	case test.Status == Skipped:
		test.Status = status
	}
}

// tapDetails are the lines below a test's own, without their margin.
type tapDetails []string

func (d tapDetails) has(prefix string) bool {
	return slices.ContainsFunc(d, func(line string) bool { return strings.HasPrefix(line, prefix) })
}

// String leaves out node's bookkeeping, and the frames of its own code.
func (d tapDetails) String() string {
	var b strings.Builder
	for _, line := range d {
		key, _, _ := strings.Cut(line, ": ")
		if !slices.Contains([]string{"duration_ms", "type", "failureType"}, key) && !strings.Contains(line, " (node:") {
			b.WriteString("  " + line + "\n")
		}
	}
	return b.String()
}

func (s *scanner) tapName(description string) string {
	name := tapUnescaper.Replace(description)
	if strings.HasPrefix(name, "/") && scriptExtension().MatchString(name) {
		return s.stableFile(name)
	}
	return s.stable(name)
}
