package verify

import (
	"fmt"
	"strings"
	"testing"

	"agentrun/runner/internal/verify/testreport"
)

// report reads tests from words such as +passed, -failed and ~skipped.
func report(words string) counts {
	var tests []testreport.Test
	for word := range strings.FieldsSeq(words) {
		status := map[byte]testreport.Status{'+': testreport.Passed, '-': testreport.Failed, '~': testreport.Skipped}[word[0]]
		tests = append(tests, testreport.Test{Name: word[1:], Status: status})
	}
	return tally(tests)
}

func TestComparingReports(t *testing.T) {
	for _, test := range []struct{ name, before, after, mayRemove, want string }{
		{"a fix", "+a -b", "+a +b", "", "fixed [b] added [] lost [] allowed []"},
		{"a new test", "+a", "+a +b", "", "fixed [] added [b] lost [] allowed []"},
		{"a failing test goes", "+a -b", "+a", "", "fixed [] added [] lost [b] allowed []"},
		{"a failing test is skipped", "+a -b", "+a ~b", "", "fixed [] added [] lost [b] allowed []"},
		{"a skipped test goes", "+a ~b", "+a", "", "fixed [] added [] lost [] allowed []"},
		{"a skipped test runs", "~a", "+a", "", "fixed [] added [a] lost [] allowed []"},
		{"a rename", "+a", "+b", "", "fixed [] added [b] lost [a] allowed []"},
		{"one of two namesakes goes", "+a -a", "+a", "", "fixed [] added [] lost [a] allowed []"},
		{"one of two namesakes is fixed", "+a -a", "+a +a", "", "fixed [a] added [] lost [] allowed []"},
		{"some may go", "+old1 +old2 +other", "", "old*", "fixed [] added [] lost [other] allowed [old1 old2]"},
	} {
		before, after := report(test.before), report(test.after)
		lost, allowed := lostBetween(before, after, compileNames(strings.Fields(test.mayRemove)))
		got := fmt.Sprintf("fixed %s added %s lost %s allowed %s", fixedBetween(before, after), moreIn(after.ran(), before.ran()), lost, allowed)
		if got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestNamePatterns(t *testing.T) {
	for _, test := range []struct {
		pattern, name string
		want          bool
	}{
		{"TestOld", "example.com/calc > TestOld", true},
		{"TestOld", "example.com/calc > TestOld/case", true},
		{"TestOld", "example.com/calc > TestOlder", false},
		{"Old", "example.com/calc > TestOld", false},
		{"*Old*", "example.com/calc > TestOlder/a b", true},
		{"test_add", "tests.test_calc > test_add[1-2]", true},
		{"adds", "calc > tests::adds", true},
		{"group", "calc.test.js > group > adds", true},
		{"a+b", "aab", false},
	} {
		if got := compileNames([]string{test.pattern}).match(test.name); got != test.want {
			t.Errorf("%q matches %q: %t", test.pattern, test.name, got)
		}
	}
}
