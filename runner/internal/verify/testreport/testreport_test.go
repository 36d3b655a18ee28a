package testreport

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"agentrun/internal/secret"
)

var update = flag.Bool("update", false, "rewrite the .want files")

// fixtures returns the reports in testdata whose names match one of the patterns.
func fixtures(t testing.TB, patterns ...string) map[string]string {
	t.Helper()
	reports := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join("testdata", pattern))
		if len(paths) == 0 {
			t.Fatalf("no fixture matches %s", pattern)
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			reports[filepath.Base(path)] = string(data)
		}
	}
	return reports
}

func allFixtures(t testing.TB) map[string]string {
	return fixtures(t, "*.txt", "*.xml", "*.tap", "*.json")
}

func read(input string) (Report, error) { return Parse([]byte(input), nil) }

// outcomes lists the tests as "ok NAME", "FAIL NAME" or "skip NAME".
func outcomes(report Report) []string {
	var lines []string
	for _, test := range report.Tests {
		lines = append(lines, map[Status]string{Passed: "ok ", Failed: "FAIL ", Skipped: "skip "}[test.Status]+test.Name)
	}
	return lines
}

func TestRealReports(t *testing.T) {
	for name, input := range allFixtures(t) {
		t.Run(name, func(t *testing.T) {
			report, err := read(input)
			var got strings.Builder
			for i, line := range outcomes(report) {
				fmt.Fprintln(&got, line)
				// The first lines show that the output is this test's.
				lines := slices.Collect(strings.Lines(report.Tests[i].Output))
				for _, line := range lines[:min(len(lines), 3)] {
					fmt.Fprintln(&got, strings.TrimRight("  | "+line, " \n"))
				}
			}
			for _, name := range slices.Sorted(maps.Keys(report.Gaps)) {
				fmt.Fprintln(&got, report.Gaps[name], name)
			}
			fmt.Fprintf(&got, "-- error: %v\n-- text\n%s", err, report.Text)
			path := filepath.Join("testdata", name+".want")
			if *update {
				if err := os.WriteFile(path, []byte(got.String()), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), got.String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFailuresOutsideTests(t *testing.T) {
	const jest = `{"numTotalTestSuites":1,"testResults":[{"name":"a.test.js","message":%q}]}`
	for input, want := range map[string]bool{
		`{"Action":"fail","Package":"p"}`: true,
		`{"Action":"skip","Package":"p"}`: false,

		fmt.Sprintf(jest, "SyntaxError"): true,
		fmt.Sprintf(jest, ""):            false,

		`<testsuite><testcase name="initializationError"><failure/></testcase></testsuite>`: true,
		`<testsuite><testcase name="initializationError"><skipped/></testcase></testsuite>`: false,

		"1..1\nnot ok 1 a.test.js":  true,
		"1..2\nok 1 a\nBail out!":   true,
		"1..1\nnot ok 1 a # TODO b": false,
	} {
		if report, err := read(input); err != nil || report.Broken != want {
			t.Errorf("%s: broken is %t, with the error %v", input, report.Broken, err)
		}
	}
}

func TestHowAReportWasSavedChangesNothing(t *testing.T) {
	eachLine := func(before, after string) func(string) string {
		return func(s string) string { return before + strings.ReplaceAll(s, "\n", after+"\n"+before) }
	}
	for how, change := range map[string]func(string) string{
		"CRLF":   eachLine("", "\r"),
		"colour": eachLine("\x1b[1;32m", "\x1b[0m"),
		"BOM":    func(s string) string { return "\ufeff" + s },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
		"Latin-1": func(s string) string { return strings.NewReplacer("é", "\xe9", "UTF-8", "ISO-8859-1").Replace(s) },
		"noise": func(s string) string {
			return "> test\nok then\n1..9\n{\"Action\":\"x\"}\n<b>\n" + s + "\nmake: done\n"
		},
		"another folder": func(s string) string { return strings.ReplaceAll(s, "/home/dev/calc", "/data/copy-81") },
	} {
		for name, input := range allFixtures(t) {
			want, wantErr := read(input)
			got, err := read(change(input))
			if diff := cmp.Diff(outcomes(want), outcomes(got)); diff != "" || (err == nil) != (wantErr == nil) {
				t.Errorf("%s with %s: %v\n%s", name, how, err, diff)
			}
		}
	}
}

func TestReportsInARowAreAllRead(t *testing.T) {
	reports := allFixtures(t)
	for firstName, first := range reports {
		a, err := read(first)
		if err != nil || firstName == "cargo-serial.txt" { // It stops in a test.
			continue
		}
		for secondName, second := range reports {
			b, wantErr := read(second)
			both, err := read(first + "\n" + second)
			diff := cmp.Diff(slices.Concat(outcomes(a), outcomes(b)), outcomes(both))
			if diff != "" || (err == nil) != (wantErr == nil) {
				t.Errorf("%s, then %s: %v\n%s", firstName, secondName, err, diff)
			}
		}
	}
}

// A report of one suite that is cut anywhere must not pass for a whole and green one.
func TestACutReportIsNeverGreen(t *testing.T) {
	for name, input := range fixtures(t, "go-repeat.txt", "gradle.xml", "pytest.xml", "node.tap", "vitest.json", "jest.json") {
		whole, _ := read(input)
		for size := 0; size < len(input); size += 1 + len(input)/150 {
			report, err := read(input[:size])
			stoppedInTest := slices.ContainsFunc(report.Tests, func(test Test) bool {
				return test.Status == Failed && strings.Contains(report.Text, "did not finish")
			})
			if err == nil && len(report.Tests) != len(whole.Tests) && !stoppedInTest {
				t.Errorf("%s, cut at %d, reads as %q", name, size, outcomes(report))
			}
		}
	}
}

func TestSmallReports(t *testing.T) {
	const goRun = `{"Action":"run","Package":"p","Test":"TestA"}` + "\n"
	for name, c := range map[string]struct {
		input string
		want  []string
	}{
		"go, killed in a test":   {goRun, []string{"FAIL p > TestA"}},
		"go, after an open line": {"downloading" + goRun, []string{"FAIL p > TestA"}},
		"go, a number that is the name's own": {
			`{"Action":"run","Package":"p","Test":"TestA/issue_#12"}`, []string{"FAIL p > TestA/issue_#12"},
		},
		"tap, killed in a test": {"TAP version 13\n# Subtest: a\n    ok 1 - b\n", []string{"ok a > b", "FAIL a"}},
		"tap, plan first":       {"1..3\nok\nok 2 b {\nnot ok 3 - c # todo\n", []string{"ok (unnamed)", "ok b {", "skip c"}},
		"tap, bailed out":       {"1..3\nok 1 a\nBail out! no database\n", []string{"ok a"}},
		"tap, nothing to run":   {"1..0 # SKIP no database\n", nil},
		"tap, a result in YAML": {
			"TAP version 14\nnot ok 1 a\n  ---\n  got: |\n    ok 2 b\n    ...\n  ...\n1..1\n", []string{"FAIL a"},
		},
		"libtest, no newline": {"running 1 test\ntest a ... hellook\n\ntest result: ok.\n", []string{"ok a"}},
		"xml, colours":        {`<testsuite name="s"><testcase name="&#27;[1ma&#x0;"/></testsuite>`, []string{"ok s > a"}},
		"xml, passed on a retry": {
			`<testsuite><testcase classname="C" name="a"><flakyFailure/></testcase></testsuite>`, []string{"ok C > a"},
		},
		"xml, not run": {`<testsuite><testcase name="a" status="notrun"/></testsuite>`, []string{"skip a"}},
		"xml, empty":   {`<testsuites/>`, nil},
	} {
		report, err := read(c.input)
		if got := outcomes(report); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestNamesAreStable(t *testing.T) {
	for name, want := range map[string]string{
		"test_a[/tmp/pytest-3/data]":                 "test_a[data]",
		"TestA//data/src/in.json":                    "TestA/in.json",
		"TestA/testdata/in.json":                     "TestA/testdata/in.json",
		"GET /api/users":                             "GET /api/users",
		"gets https://example.com/a/b.html":          "gets https://example.com/a/b.html",
		"TestA/http://127.0.0.1:41233":               "TestA/http://127.0.0.1:…",
		"TestA/0xc000012345":                         "TestA/0x…",
		"TestA/0xffffffffffffffff":                   "TestA/0xffffffffffffffff",
		"takes [I@1b6d3586":                          "takes [I@…",
		"id 123e4567-e89b-12d3-a456-426614174000 ok": "id … ok",
		"two\n  lines":                               "two lines",
	} {
		if got := new(scanner).stable(name); got != want {
			t.Errorf("stable(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	var deepTAP strings.Builder
	for depth := range 2 * maxDepth {
		deepTAP.WriteString(strings.Repeat(" ", depth) + "# Subtest: a\n")
	}
	for _, c := range []struct{ input, want string }{
		{"", "no test report"},
		{"ok  \texample.com/calc\t0.01s\nok 1 thing\n", "no test report"},
		{`<?xml version="1.0"?><coverage/>`, "no test report"},
		{"<testsuite>\n<testcase name='a'>", "XML is cut short at line 2"},
		{"<testsuite><testcase></testsuite>", "XML is malformed"},
		{"<!DOCTYPE a><testsuite><testcase name='&x;'/></testsuite>", "XML is malformed"},
		{strings.Repeat("<testsuite>", 2*maxDepth), "more than 100 deep"},
		{"TAP version 14\n" + deepTAP.String(), "more than 100 deep"},
		{"TAP version 13\nok 1\n", "no plan"},
		{"ok 1\nok 2\n1..1\n", "plans 1 tests and ends 2"},
		{"1..2\nok 1\n", "plans 2 tests and ends 1"},
		{`{"Action":"start","Package":"p"}`, "the package p has no result"},
		{`{"Action":"run","Package":7}`, "malformed"},
		{"running 2 tests\ntest a ... ok\n", "cargo test is cut short"},
		{"running 2 tests\n..\ntest result: ok.\n", "without --quiet"},
		{`{"numTotalTestSuites":1,"testResults":[`, "cut short"},
		{`{"numTotalTestSuites":1,"testResults":7}`, "malformed"},
		{strings.Repeat("x", MaxSize+1), "larger than 64 MiB"},
	} {
		_, err := read(c.input)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, ErrNoReport) != (c.want == "no test report") {
			t.Errorf("%.60q: got %v, want %q", c.input, err, c.want)
		}
	}
}

func TestALongFailureKeepsItsEndsAndWholeWords(t *testing.T) {
	const secret = "sk-0123456789abcdefghij"
	output := new(scanner).excerpt("first " + strings.Repeat(secret+" ", maxOutput) + "last")
	rest := strings.Fields(strings.ReplaceAll(output, secret, ""))
	if len(output) > maxOutput || !slices.Equal(rest, []string{"first", "[…]", "last"}) {
		t.Errorf("%d bytes, with %q", len(output), rest)
	}
}

func TestNoCutLeavesPartOfASecret(t *testing.T) {
	const part = "Zq81xLp0"
	// A name would lose the UUID, and the folders of the path.
	const value = part + " 123e4567-e89b-12d3-a456-426614174000 /tmp/" + part + "/" + part
	mask, _ := secret.New(secret.Secret{Name: "KEY", Value: value})
	for _, format := range []string{
		"1..1\nnot ok 1 %[1]s\n  %[1]s",
		"running 1 test\ntest %[1]s ... FAILED\n\nfailures:\n---- %[1]s stdout ----\n%[1]s\ntest result: FAILED",
		`<testsuite><testcase classname="/%[1]s" name="%[1]s"><failure>%[1]s</failure></testcase></testsuite>`,
		`{"numFailedTestSuites":1,"testResults":[{"assertionResults":[` +
			`{"title":"%[1]s","status":"failed","failureMessages":["%[1]s"]}]}]}`,
		`{"Action":"run","Package":"p","Test":"%[1]s"}` + "\n" + `{"Action":"output","Package":"p","Test":"%[1]s","Output":"%[1]s"}`,
		`{"Action":"run","Package":"%[1]s`,
	} {
		for _, before := range []int{35, maxName - 20, maxOutput/2 - 20} {
			text := strings.Repeat("x", before) + " " + value + " " + strings.Repeat("x ", maxOutput)
			report, err := Parse(fmt.Appendf(nil, format, text), mask)
			if shown := mask.String(fmt.Sprint(report, err)); strings.Contains(shown, part) || errors.Is(err, ErrNoReport) {
				t.Errorf("after %d bytes in %q: part of the secret is left, or %v", before, format, err)
			}
		}
	}
}

func BenchmarkRead(b *testing.B) {
	inputs := fixtures(b, "go.txt", "cargo.txt", "node.tap", "pytest.xml", "jest.txt")
	inputs["noise"] = "  some line that a test printed\n\n"
	for name, input := range inputs {
		input = strings.Repeat(input+"\n", 1+(1<<20)/len(input))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(input)))
			for b.Loop() {
				_, _ = read(input)
			}
		})
	}
}

func FuzzGoTest(f *testing.F)  { fuzz(f, "go*.txt") }
func FuzzLibtest(f *testing.F) { fuzz(f, "cargo*.txt") }
func FuzzTAP(f *testing.F)     { fuzz(f, "*.tap") }
func FuzzJUnit(f *testing.F)   { fuzz(f, "*.xml") }
func FuzzJest(f *testing.F)    { fuzz(f, "*.json", "jest.txt") }

func fuzz(f *testing.F, patterns ...string) {
	for _, input := range fixtures(f, patterns...) {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		report, _ := read(input)
		if !utf8.ValidString(report.Text) || strings.ContainsAny(report.Text, "\x1b\r") {
			t.Errorf("the text isn't plain: %q", report.Text)
		}
		for _, test := range report.Tests {
			switch {
			case test.Name == "" || len(test.Name) > maxName || strings.ContainsAny(test.Name, "\n\x1b"):
				t.Errorf("a test is named %q", test.Name)
			case !utf8.ValidString(test.Name + test.Output):
				t.Errorf("%+v isn't UTF-8", test)
			case len(test.Output) > maxOutput || test.Output != "" && test.Status != Failed:
				t.Errorf("%s has %d bytes of output", test.Name, len(test.Output))
			}
		}
	})
}
