package verify

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentrun/runner/internal/verify/testreport"
)

// counts says how often each name occurs, since several tests may share one.
type counts struct {
	Passed  map[string]int `json:"passed_tests"`
	Failed  map[string]int `json:"failed_tests"`
	Skipped map[string]int `json:"skipped_tests"`
}

func tally(tests []testreport.Test) counts {
	c := counts{Passed: map[string]int{}, Failed: map[string]int{}, Skipped: map[string]int{}}
	for _, test := range tests {
		switch test.Status {
		case testreport.Skipped:
			c.Skipped[test.Name]++
		case testreport.Passed:
			c.Passed[test.Name]++
		default:
			c.Failed[test.Name]++
		}
	}
	return c
}

func testsOf(results []result) counts {
	var all []testreport.Test
	for _, r := range results {
		all = append(all, r.tests...)
	}
	return tally(all)
}

// ran counts the tests that passed or failed.
func (c counts) ran() map[string]int {
	ran := map[string]int{}
	maps.Copy(ran, c.Passed)
	for name, times := range c.Failed {
		ran[name] += times
	}
	return ran
}

func (c counts) total() (n int) {
	for _, times := range c.ran() {
		n += times
	}
	return n
}

// moreIn returns the names that occur more often in a than in b, sorted.
func moreIn(a, b map[string]int) []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(a)), func(name string) bool { return a[name] <= b[name] })
	return append([]string{}, names...)
}

// fixedBetween returns the tests that fail before, and pass after.
func fixedBetween(before, after counts) []string {
	return slices.DeleteFunc(moreIn(before.Failed, after.Failed), func(name string) bool {
		return after.Passed[name] <= before.Passed[name]
	})
}

// lostBetween returns the tests that ran before and don't after: those that must not go, and those that may.
func lostBetween(before, after counts, mayRemove namePatterns) (lost, allowed []string) {
	for _, name := range moreIn(before.ran(), after.ran()) {
		if mayRemove.match(name) {
			allowed = append(allowed, name)
		} else {
			lost = append(lost, name)
		}
	}
	return lost, allowed
}

// namePatterns match tests' names. In a pattern * is any text. It may leave out the package or
// suites before a name, and it covers the subtests and parameters after one.
type namePatterns []*regexp.Regexp

func compileNames(patterns []string) (compiled namePatterns) {
	for _, pattern := range patterns {
		text := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
		compiled = append(compiled, regexp.MustCompile(`(?s)(^| > |::|\.)`+text+`($| > |[/\[(])`))
	}
	return compiled
}

func (p namePatterns) match(name string) bool {
	return slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) })
}

func union(a, b []string) []string {
	all := append(append([]string{}, a...), b...)
	slices.Sort(all)
	return slices.Compact(all)
}
