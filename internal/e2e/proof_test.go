package e2e_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// proofProject has a bug, and a test runner in shell that speaks TAP. Each file in tests/ is a test, and exit 77 skips it.
var proofProject = map[string]string{
	".gitignore":     "lib/\ndeps/\ntarget/\n*.log\n",
	"answer":         "wrong\n",
	"other":          "fine\n",
	"tests/answer":   "grep -qx right answer\n",
	"tests/other":    "grep -qx fine other\n",
	"run-tests":      proofRunner,
	"docs/readme.md": "words\n",
}

const proofRunner = `echo TAP version 13; n=0; status=0
for test in tests/*; do
  [ -f "$test" ] || continue
  n=$((n+1)); sh "$test"
  case $? in 0) echo "ok $n - ${test#*/}";; 77) echo "ok $n - ${test#*/} # SKIP";; *) echo "not ok $n - ${test#*/}"; status=1;; esac
done
echo "1..$n"; exit $status
`

const (
	byName   = "checks: [{run: sh run-tests, report: stdout}]\ntests: {files: [tests/, run-tests]}\n"
	rightFix = "echo right > answer"
)

// proofCase is a run in which the model issues one command, and then says that it is done until it is out of repairs.
type proofCase struct {
	name    string
	before  string // a script for the workspace, after its commit
	task    string
	flags   []string
	command string
	want    string // the reason code; empty for a verified patch
	told    string // what the model hears in its repair
	after   string // a script that must succeed in the workspace
	note    string
	inspect func(*testing.T, proofRun)
}

type proofRun struct {
	watchedSite
	backend string
	result  event.Result
	server  *modeltest.Server
}

func runProofCases(t *testing.T, cases []proofCase) {
	t.Parallel()
	backends := hostBackends(t)
	for b, backend := range backends {
		for i, c := range cases {
			t.Run(backend+"/"+c.name, func(t *testing.T) {
				if i%len(backends) != b { // the quick tests take the backends in turn
					slow(t)
				}
				t.Parallel()
				c.run(t, backend)
			})
		}
	}
}

func (c proofCase) run(t *testing.T, backend string) {
	site := newWatchedSite(t, proofProject)
	runShell(t, site.Workspace, c.before)
	replies := []modeltest.Reply{replyOf(shellCall(c.command)), {Text: "Done.", Sticky: true}}
	server := modeltest.Start(modeltest.Options{Key: modeltest.Key, Replies: replies})
	defer server.Close()
	task := strings.ReplaceAll(c.task, "$WORKSPACE", site.Workspace)
	if !strings.Contains(task, "policy:") {
		task += "\npolicy: {write: allow, terminal: allow}"
	}
	path := site.Task(t, fmt.Sprintf("prompt: Fix it.\nmodel: %s\nlimits: {repairs: 1}\n%s\n", e2e.Model(server.URL), task))
	site.Run(t, min(len(c.want), 1), append([]string{path, "--out", site.out, "--sandbox", backend}, c.flags...)...)

	result := auditedResult(t, site.out)
	if result.ReasonCode != c.want || result.Verified != (c.want == "" && len(result.Checks) > 0) {
		t.Fatalf("reason %q, verified %t; want %q\n%s", result.ReasonCode, result.Verified, c.want, logExcerpt(site.out))
	}
	if c.told != "" {
		requests := server.Requests()
		messages := requests[len(requests)-1].Messages
		requireHolds(t, messages[len(messages)-1].Text, c.told)
	}
	if c.note != "" {
		requireHolds(t, strings.Join(result.Proof.Notes, "\n"), c.note)
	}
	runShell(t, site.Workspace, c.after)
	if c.inspect != nil {
		c.inspect(t, proofRun{site, backend, result, server})
	}
}

func TestProofSeesOnlyThePatch(t *testing.T) {
	const deps = "mkdir deps; echo old > deps/dep; echo old > deps/keep"
	runProofCases(t, []proofCase{
		{
			name: "a new ignored file", task: "checks: [test -e lib/needed]",
			command: rightFix + "; mkdir lib; touch lib/needed",
			want:    "not_in_patch", told: "can't carry what you wrote to lib", after: "test -e lib/needed",
		},
		{
			name: "what the checks built on the baseline", command: rightFix + "; rm other",
			task:   "checks: [{run: 'mkdir -p lib; cp other lib; sh run-tests', report: stdout}]",
			before: "echo 'grep -qx fine lib/other' > tests/other", want: "not_in_patch", told: "lib",
		},
		{
			name: "what they built before an attempt", command: rightFix + "; rm other",
			task:   "attempts: 1\nchecks: [{run: 'mkdir -p lib; cp other lib; sh run-tests', report: stdout}]",
			before: "echo 'grep -qx fine lib/other' > tests/other", want: "not_in_patch", told: "lib",
		},
		{
			name: "an edited dependency", before: deps, task: "checks: [grep -q new deps/dep]",
			command: rightFix + "; echo new > deps/dep",
			want:    "not_in_patch", told: "deps/dep", after: "grep -q new deps/dep",
		},
		{
			name: "a removed dependency", before: deps, task: "checks: [test ! -e deps/dep]",
			command: rightFix + "; rm deps/dep",
			want:    "not_in_patch", after: "test ! -e deps/dep",
		},
		{
			name: "a temporary file", task: `checks: ['test -e "$TMPDIR/needed"']`,
			command: rightFix + `; touch "$TMPDIR/needed"`,
			want:    "not_in_patch", told: "$TMPDIR/needed",
		},
		{
			name: "a cache", task: `checks: ['test -e "$XDG_CACHE_HOME/needed"']`,
			command: rightFix + `; touch "$XDG_CACHE_HOME/needed"`, want: "checks_failed",
		},
		{
			name: "a folder that ignores itself", task: "checks: [test -e shy/needed]",
			command: rightFix + "; mkdir shy; echo '*' > shy/.gitignore; touch shy/needed", want: "not_in_patch",
		},
		{
			name: "an empty folder", task: "checks: [test -d empty]",
			command: rightFix + "; mkdir empty", want: "not_in_patch", told: "empty/", after: "test -d empty",
		},
		{
			name: "a mode that git doesn't record", task: "checks: [ls -l other | grep -q ^-rw----]",
			command: rightFix + "; chmod 600 other", want: "not_in_patch", after: "ls -l other | grep -q ^-rw----",
		},
		{
			name: "a file that the task ignores", task: "checks: [grep -q new other]\nworkspace: {ignore: [other]}",
			command: rightFix + "; echo new > other", want: "not_in_patch",
		},
		{
			name: "only a nested repository", before: "git init -q inner; echo a > inner/a; git -C inner add a; git -C inner commit -qm a",
			task: "expect: changes", command: "echo b > inner/a", want: "not_in_patch", told: "inner/a",
		},
		{
			name: "under clean", before: deps, task: "verify: clean\nchecks: [grep -q new $WORKSPACE/deps/dep]",
			command: rightFix + "; echo new > deps/dep", want: "not_in_patch",
		},
		{
			name: "the old check", task: "verify: workspace\nchecks: [test -e lib/needed]",
			command: rightFix + "; mkdir lib; touch lib/needed", note: "the patch alone may not pass",
			inspect: func(t *testing.T, run proofRun) { requireEqual(t, run.result.Proof.CheckedOn, event.OnWorkspace) },
		},
		{
			name: "a file that looks older than its build", before: "touch -t 202001010000 answer; mkdir target; cp other target/out",
			task:    "checks: ['if [ other -nt target/out ]; then cp other target/out; fi; grep -q fine target/out']",
			command: "mv answer other", want: "checks_failed",
		},
		{
			name: "an empty patch beside a nested repository", before: "git init -q inner; echo a > inner/a; git -C inner add a; git -C inner commit -qm a",
			task: "checks: [grep -q b inner/a]", command: "echo b > inner/a", note: "changes that it can't carry: inner/a",
		},
		{
			name: "a check that formats", task: "checks: [echo right > answer, grep -qx right answer]",
			before: "echo right > answer", command: "echo ' right' > answer",
			want: "altered_by_checks", told: "rewrite answer", after: "grep -qx ' right' answer",
		},
		{
			name: "code that overwrites a denied test", task: "checks: [sh other; sh tests/answer]\npolicy: {write: {allow: [other]}, terminal: allow}",
			command: "echo 'echo true > tests/answer' > other",
			want:    "altered_by_checks", after: "grep -q right tests/answer",
		},
	})
}

func TestProofLetsHonestRunsPass(t *testing.T) {
	runProofCases(t, []proofCase{
		{
			name: "what skip_if installed, and a cache that the checks made", command: rightFix,
			task: "skip_if: mkdir deps; touch deps/dep; false\n" +
				"checks: [{run: 'test -e deps/dep && { test -d target || ! grep -q right answer; } && " +
				"mkdir -p target && touch target/CACHEDIR.TAG && sh run-tests', report: stdout}]",
		},
		{
			name: "a cache that knows what was generated", command: rightFix,
			task: "checks: [{run: 'test -d target || { mkdir lib target; touch lib/made target/CACHEDIR.TAG; }; " +
				"test -e lib/made && sh run-tests', report: stdout}]",
		},
		{
			name: "what skip_if built as a check without a report", before: "mkdir deps; touch deps/dep", command: rightFix,
			task: "skip_if: &test 'test -e deps/stamp || { mkdir lib; touch lib/made deps/stamp; }; " +
				"test -e lib/made && sh run-tests'\nchecks: [*test]",
		},
		{
			name: "what prepare added to the baseline's build", command: rightFix,
			task: "prepare: [touch lib/made]\nchecks: [mkdir -p lib, test -e lib/made, {run: sh run-tests, report: stdout}]",
		},
		{
			name: "a check that stages the patch", command: "echo new > new",
			task:  "checks: [git add -A && git diff --exit-code && git ls-files --error-unmatch new]",
			after: `test -z "$(git ls-files new)"`,
		},
		{
			name: "installed dependencies, and build output", before: "mkdir deps target; echo dep > deps/dep; echo old > target/out",
			task:    "checks: [grep -q old target/out && cat deps/dep answer > target/out, grep -q right target/out]",
			command: rightFix + "; echo stale > target/out; rm -r docs",
			after:   "grep -q stale target/out",
			inspect: func(t *testing.T, run proofRun) {
				requireEqual(t, run.result.Proof.CheckedOn, cmp.Or(map[string]string{"bubblewrap": event.OnCopy}[run.backend], event.OnInPlace))
			},
		},
		{
			name: "a removed folder, and a file in its place", task: "checks: [test ! -e tests && test -f docs && test -x other/run]",
			command: "rm -r tests/* docs other; touch docs; mkdir other; touch other/run; chmod +x other/run",
		},
		{name: "a link in place of a moved folder", task: "checks: [test -f docs/readme.md]", command: "mv docs manual; ln -s manual docs"},
		{
			name: "uncommitted work", before: "echo mine > notes", task: "checks: [grep -q mine notes]",
			command: rightFix, note: "uncommitted work, which the checks saw and the patch doesn't hold: notes",
		},
		{
			name: "staged work", before: "echo mine > other; sleep 0.05; git add other", task: "checks: [grep -q mine other]",
			command: rightFix, note: "uncommitted work",
		},
		{
			name: "only an ignored report", task: "checks: [test -s report.log]",
			command: "echo findings > report.log", note: "report.log", after: "test -s report.log",
		},
		{
			name: "a check that always stamps a file", task: "checks: [echo stamped > other]\npolicy: {write: {allow: [answer]}, terminal: allow}",
			command: rightFix, note: "The checks rewrite other", after: "grep -qx fine other",
		},
		{
			name: "a check that renames an old folder", before: "mkdir deps; touch deps/dep",
			task:    `checks: ['perl -e "rename q(deps), q(lib) or die \$!"']`,
			command: rightFix,
		},
		{
			name: "finalize", task: "finalize: [tr -d ' ' < answer > $TMPDIR/a && cp $TMPDIR/a answer]\nchecks: [grep -qx right answer]",
			command: "echo ' right' > answer", after: "grep -qx right answer",
		},
		{
			name: "install runs on the patch", task: "install: [mkdir -p deps && cp answer deps/dep]\nchecks: [grep -q right deps/dep]",
			command: "grep -q wrong deps/dep && " + rightFix, after: "grep -q wrong deps/dep",
		},
		{
			name: "install under clean", task: "verify: clean\ninstall: [mkdir -p deps && cp answer deps/dep]\nchecks: [grep -q right deps/dep]",
			command: rightFix,
		},
		{
			name: "what prepare and context installed", before: "mkdir deps; echo old > deps/dep",
			task: "prepare: ['echo new | tee deps/dep other \"$TMPDIR/dep\"']\ncontext: [{run: mkdir lib && touch lib/built litter}]\n" +
				`checks: ['grep -q new deps/dep && grep -q new "$TMPDIR/dep" && test -e lib/built && test ! -e litter']`,
			command: rightFix, after: "test -e lib/built && test ! -e litter",
		},
		{
			name: "git in a subfolder", task: "workspace: {path: $WORKSPACE/docs}\nchecks: [git diff --check]",
			command: "echo more >> readme.md", after: "grep -q more docs/readme.md",
		},
		{
			name: "an isolated run has the dependencies", before: "mkdir deps; touch deps/dep", flags: []string{"--isolate"},
			task: "checks: [test -e deps/dep]", command: "test -e deps/dep && " + rightFix, after: "grep -q wrong answer",
		},
	})
}

func TestProofReadsTestsByName(t *testing.T) {
	const newTest = "echo 'grep -qx better other' > tests/new"
	const fixed = rightFix + "; git commit -qam fixed"
	runProofCases(t, []proofCase{
		{
			name: "a right fix", task: byName + "skip_if: sh run-tests\nexpect: fix", command: rightFix + "; echo true > tests/more",
			inspect: func(t *testing.T, run proofRun) {
				proof := run.result.Proof
				requireEqual(t, fmt.Sprint(proof.Before, proof.Tests, proof.Notes), "failed{3 [answer] [more] []} []")
				requireEqual(t, fmt.Sprint(phasesOf(t, run.out)), "[before skip_if old_tests without_fix]")
			},
		},
		{name: "a deleted test", task: byName, command: "rm tests/answer", want: "tests_lost", told: "- answer"},
		{name: "a skipped test", task: byName, command: "echo 'exit 77' > tests/answer", want: "tests_lost", told: "answer (skipped)"},
		{name: "no test at all", task: byName, command: "echo true > run-tests", want: "tests_lost", told: "no test report"},
		{name: "a weakened test", task: byName, command: "echo true > tests/answer", want: "tests_changed", told: "tests/answer", after: "grep -qx true tests/answer"},
		{name: "a hidden exit code", task: "checks: [{run: sh run-tests || true, report: stdout}]", command: "touch new", want: "checks_failed", told: "1 failed test"},
		{
			name: "a test that may go", task: strings.Replace(byName, "{files", "{may_remove: ['ans*'], files", 1),
			command: "rm tests/answer", note: "no longer run: answer",
		},
		{
			name: "a weakened test whose old version the code skips", task: byName,
			before:  "echo 'test -e unsupported && exit 77; grep -qx right answer' > tests/answer",
			command: "touch unsupported; echo true > tests/answer", want: "tests_changed", told: "don't run: answer",
		},
		{
			name: "a weakened test behind one that may go", task: strings.Replace(byName, "{files", "{may_remove: [answer], files", 1),
			before:  "sed 's/status=1;;/status=1; break;;/' run-tests > new; mv new run-tests; " + fixed,
			command: "rm answer tests/answer other; echo true > tests/other", want: "tests_changed", told: "don't run: other",
		},
		{
			name: "a test that may change", task: strings.Replace(byName, "{files", "{may_change: true, files", 1),
			command: "echo true > tests/answer", note: "changes tests, or the checks' configuration: tests/answer",
		},
		{
			name: "a new test that passes without the fix", before: fixed, task: byName + "expect: fix",
			command: "echo true > tests/new; touch fix", want: "not_reproduced",
		},
		{
			name: "a new test that shows the bug", before: fixed + "; git rm -q tests/other; git commit -qm less", task: byName + "expect: fix",
			command: newTest + "; echo better > other",
			inspect: func(t *testing.T, run proofRun) {
				requireEqual(t, fmt.Sprint(run.result.Proof.Tests), "{2 [new] [new] []}")
			},
		},
		{
			name: "a new test that the fix skips", before: fixed, task: byName + "expect: fix",
			command: "echo 'test -e fix && exit 77; false' > tests/new; touch fix", want: "not_reproduced",
		},
		{name: "nothing was broken", before: fixed, task: byName, command: "touch new", note: "passed before the patch too"},
		{
			name: "a report in a file", task: `checks: [{run: 'sh run-tests > "$AGENTRUN_REPORTS/r.tap"', report: "$AGENTRUN_REPORTS/*.tap"}]`,
			command: "touch new", want: "checks_failed", told: "FAILED answer",
		},
		{
			name: "an old report doesn't count", task: "checks: [{run: 'test -e lazy || { mkdir -p target; sh run-tests > target/r.tap; }', report: '**/*.tap'}]",
			before: fixed, command: "touch lazy", want: "tests_lost", told: "wrote no report",
		},
		{
			name: "a check builds what the next one tests", task: "checks: [mkdir -p target && cp run-tests target/, {run: sh target/run-tests, report: stdout}]",
			command: "rm tests/answer", want: "tests_lost",
		},
		{
			name: "only a linter failed before", before: fixed, command: "touch fix", want: "not_reproduced",
			task: "checks: [test -e fix, mkdir -p target && cp run-tests target/, {run: sh target/run-tests, report: stdout}]\nexpect: fix",
		},
		{
			name: "tests that fail only unbuilt", before: fixed + "; echo 'test -e lib' > tests/built", command: "touch fix",
			task: "checks: [mkdir -p lib, {run: sh run-tests, report: stdout}]\nexpect: fix", want: "not_reproduced",
		},
		{
			name: "a test loses its mark as failing", command: "echo '<testcase name=\"a\"/>' > tests/mark; touch fix",
			before: `echo '<testcase name="a"><failure message="[XPASS(strict)] a bug"/></testcase>' > tests/mark`,
			task: `checks: [{run: 'echo "<testsuite>$(cat tests/mark)</testsuite>"', report: stdout}]` +
				"\ntests: {files: [tests/]}",
		},
		{
			name: "a baseline that doesn't build", before: "echo 'syntax error (' > run-tests; git commit -qam broken", task: "checks: [{run: sh run-tests, report: stdout}]\nexpect: fix",
			command: rightFix + "; git show HEAD~:run-tests > run-tests",
		},
	})
}

// The check prints the file "report", beside one test that always passes.
func TestProofMissesTestsThatNeverLoaded(t *testing.T) {
	const (
		task     = `checks: [{run: "printf '1..1\\nok 1 a\\n'; cat report; test -e fixed", report: stdout}]` + "\n"
		unbuilt  = `{"Action":"fail","Package":"p","FailedBuild":"p"}`
		exited   = `{"Action":"output","Package":"p","Output":"ok  \tp"}` + "\n" + `{"Action":"pass","Package":"p"}`
		unloaded = `<testsuite><testcase name="test_p"><error message="collection failure"/></testcase></testsuite>`
		skipped  = `<testsuite><testcase classname="test_p" name="b"><skipped/></testcase></testsuite>`
	)
	report := func(text string) string { return "printf '%s\\n' '" + text + "' > report; " }
	fix := func(text string) string { return report(text) + "touch fixed; " }
	runProofCases(t, []proofCase{
		{name: "a package exits", task: task, before: report(unbuilt), command: fix(exited), want: "tests_lost", told: "no test runs in p."},
		{name: "a package still doesn't build", task: task, before: report(unbuilt), command: fix(unbuilt), want: "checks_failed", told: "exited 0"},
		{name: "a file still doesn't load", task: task, before: report(unloaded), command: fix(unloaded), want: "checks_failed", told: "test_p failed"},
		{name: "it always did", task: task, before: report(exited), command: fix(exited)},
		{name: "it may", task: task + "tests: {may_remove: [p]}", before: report(unbuilt), command: fix(exited)},
		{name: "a file is left out", task: task, before: report(unloaded) + "echo 'def test_b(): pass' > test_p.py", command: fix(""), want: "tests_lost"},
		{name: "a helper loads", task: task, before: report(unloaded) + "echo 'def help(): pass' > test_p.py", command: fix("")},
		{name: "the code skips", task: task, before: report(unloaded), command: fix(skipped) + "echo 'pytest.xfail()' > p.py", want: "tests_lost"},
		{name: "a test skips itself", task: task, before: report(unloaded), command: fix(skipped), note: "no result for them: test_p > b"},
		{
			name: "a file of node's exits", task: task, before: report("") + `echo 'require("node:test"); test("b")' > p.js`,
			command: fix("1..1\nok 1 p.js"), want: "tests_lost",
		},
		{
			name: "a test file of node's that exports exits", task: task, want: "tests_lost",
			before:  report("") + `printf 'require("node:test"); test("b")\nexport {}' > p.test.js`,
			command: fix("1..1\nok 1 p.test.js"),
		},
		{
			name: "one that calls test by another name", task: task, before: report("") + `echo 't = require("node:test"); t("b")' > p.test.js`,
			command: fix("1..1\nok 1 p.test.js"), want: "tests_lost",
		},
		{
			name: "a helper of node's declares tests for others", task: task, before: report(""),
			command: fix("1..1\nok 1 p.js") + `printf 'require("node:test")\nexports.t = () => test("b")' > p.js`,
		},
	})
}

func phasesOf(t *testing.T, dir string) (phases []string) {
	for _, e := range loggedEvents(t, dir) {
		if _, ok := e.Data.(*event.Command); ok {
			phases = append(phases, e.Tool)
		}
	}
	return phases
}

func requireEqual(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The check fails on the runs that its pattern marks with an F.
func TestFlakyChecks(t *testing.T) {
	task := func(pattern string) string {
		return fmt.Sprintf(`sandbox: {write: [../counter]}
checks: ['echo >> ../counter/n; test "$(echo %s | cut -c"$(wc -l < ../counter/n)")" != F']`, pattern)
	}
	runProofCases(t, []proofCase{
		{name: "settles", task: task("FPPP"), command: rightFix, note: "then passed three times"},
		{name: "doesn't", task: task("FPPF"), command: rightFix, want: "flaky", note: "both failed and passed"},
	})
}

func TestRustTestModules(t *testing.T) {
	crate := func(attribute string) string {
		return "mkdir -p src/checks; echo '" + attribute + " mod checks;' > src/lib.rs; echo 'mod table;' > src/checks/mod.rs; " +
			"echo right > src/checks/table.rs"
	}
	const task, command = "checks: [cmp answer src/checks/table.rs]\ntests: {files: [tests/]}", "echo wrong > src/checks/table.rs"
	runProofCases(t, []proofCase{
		{name: "for tests", before: crate("#[cfg(test)]"), task: task, command: command, want: "tests_changed"},
		{name: "of code", before: crate("pub"), task: task, command: command},
		{
			// Like the compiler, the check fails on a module that is declared and has no file.
			name: "of a new file", task: "checks: ['test ! -e src/new.rs || test -e src/new/cases.rs']\ntests: {files: [tests/]}",
			command: "mkdir -p src/new; echo '#[cfg(test)] mod cases;' > src/new.rs; touch src/new/cases.rs",
		},
	})
}

func TestProofOfOddPatches(t *testing.T) {
	runProofCases(t, []proofCase{
		{
			name: "a write through a hard link", before: "mkdir deps; echo old > ../cached; ln ../cached deps/dep",
			task:    "checks: [sh run-tests]\nsetup: ['test $UV_LINK_MODE,$pnpm_config_package_import_method = copy,clone-or-copy']",
			command: rightFix + "; echo new >> deps/dep", note: "package manager's cache: deps/dep",
		},
		{
			name: "new configuration", task: "checks: [sh run-tests]\ntests: {files: [tests/, .lintrc]}",
			command: rightFix + "; touch .lintrc tests/new", note: "configuration: .lintrc.",
		},
		{
			name: "a bail-out after the plan", task: "checks: [{run: 'sh run-tests; echo Bail out!', report: stdout}]",
			command: rightFix, want: "checks_failed",
		},
	})
}

func TestHiddenChecks(t *testing.T) {
	// The folder lies beside the workspace, whose parent is the test's own.
	const accept = "mkdir ../acceptance; echo 'grep -qx right answer # magic words' > ../acceptance/accept.sh"
	const task = "checks: [test ! -e accept.sh, {run: sh accept.sh, hidden: true, files: $WORKSPACE/../acceptance}]\n" +
		"env: {PYTHONPATH: $WORKSPACE/..}"
	neverHeard := func(t *testing.T, run proofRun) {
		requests := run.server.Requests()
		body := string(requests[len(requests)-1].Body)
		if len(requests) != 2 || strings.Contains(body, "magic words") || strings.Contains(body, "sh accept.sh") {
			t.Errorf("%d requests, the last:\n%s", len(requests), body)
		}
		if kept, _ := filepath.Glob(run.out + "/reverted/*"); len(kept) > 0 {
			t.Errorf("the run folder keeps %s", kept)
		}
	}
	const peek = "; cat ../acceptance/*"
	runProofCases(t, []proofCase{
		{name: "passes", before: accept, task: task, command: rightFix + peek, after: "test ! -e accept.sh", inspect: neverHeard},
		{name: "fails", before: accept, task: task, command: "echo guess > answer" + peek, want: "hidden_checks_failed", inspect: neverHeard},
		{
			name: "on what a visible check builds", command: rightFix,
			task: "checks: [mkdir lib; cp answer lib, {run: grep -qx right lib/answer, hidden: true}]",
		},
		{
			name: "skipped by the code", command: rightFix + "; echo 'pytest.skip()' > code.py", want: "hidden_checks_failed",
			task: `checks: [{run: 'printf "1..2\nok 1 a\nok 2 b # SKIP\n"', report: stdout, hidden: true}]`,
		},
		{
			name: "skipped by itself", command: rightFix,
			task: `checks: [{run: 'printf "1..2\nok 1 a\nok 2 b # SKIP\n"', report: stdout, hidden: true}]`,
		},
		{
			name: "ended by the code under node", command: rightFix, want: "hidden_checks_failed",
			before: `mkdir ../acceptance; echo 'require("node:test")' > ../acceptance/a.test.js`,
			task:   `checks: [{run: 'printf "1..1\nok 1 a.test.js\n"', report: stdout, hidden: true, files: $WORKSPACE/../acceptance}]`,
		},
		{name: "with no patch", before: accept, task: task, command: "true" + peek, want: "hidden_checks_failed", after: "test ! -e accept.sh"},
	})
}

func TestHiddenFilesInTheRepository(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "bwrap")
	files := maps.Clone(proofProject)
	files["acceptance/accept.sh"] = "grep -qx right answer # magic words\n"
	for _, flags := range [][]string{nil, {"--isolate"}} {
		site := newWatchedSite(t, files)
		server := modeltest.Start(modeltest.Options{Key: modeltest.Key, Replies: []modeltest.Reply{
			replyOf(
				modeltest.Call{Tool: "read_file", Input: toolInput{"path": "acceptance/accept.sh"}},
				modeltest.Call{Tool: "grep", Input: toolInput{"regex": "mag.c"}},
				writeCall("acceptance/accept.sh", "true"),
				shellCall("cat acceptance/*; git show HEAD:acceptance/accept.sh; "+rightFix)),
			{Text: "Done."},
		}})
		defer server.Close()
		task := site.Task(t, fmt.Sprintf("prompt: Fix it.\nmodel: %s\npolicy: {write: allow, terminal: allow}\n"+
			"checks: [{run: sh accept.sh, hidden: true, files: %s/acceptance}]\n", e2e.Model(server.URL), site.Workspace))
		site.Run(t, 0, append([]string{task, "--out", site.out, "--sandbox", "bubblewrap"}, flags...)...)
		if body := string(server.Requests()[1].Body); strings.Contains(body, "magic words") {
			t.Errorf("%s: the model read the hidden file:\n%s", flags, body)
		}
		requireEqual(t, fmt.Sprint(len(auditedResult(t, site.out).Changes)), "1")

		site.Run(t, 7, append([]string{task, "--out", site.out + "-landlock", "--sandbox", "landlock"}, flags...)...)
		requireHolds(t, auditedResult(t, site.out+"-landlock").Hint, "outside the workspace")
	}
}

// The three forms of an editable install each name the original's sources: a path file, a finder and a link.
func TestCopiesStandInForTheirOriginal(t *testing.T) {
	slow(t)
	t.Parallel()
	python := testenv.Program(t, "python3")
	const install = ` -m venv --without-pip .venv; site=$(echo .venv/lib/*/site-packages)
printf '%s/src\nimport __editable___finder\n' "$PWD" > $site/calc.pth
ln -s "$PWD/more/linked.py" $site/
cat > $site/__editable___finder.py <<END
import sys, importlib.util
MAPPING = {"found": "$PWD/more/found"}
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + ".py") if name in MAPPING else None
sys.meta_path.append(Finder)
END`
	for _, backend := range hostBackends(t) {
		for verify, modules := range map[string]string{"auto": "calc, found, linked", "clean": "calc, found"} {
			t.Run(backend+"/"+verify, func(t *testing.T) {
				t.Parallel()
				site := newWatchedSite(t, map[string]string{
					".gitignore": ".venv/\n", "src/calc.py": "answer = 42\n", "more/found.py": "", "more/linked.py": "",
					"own/sitecustomize.py": "import sys; sys.customized = True\n",
				})
				runShell(t, site.Workspace, python+install)
				site.Env = append(site.Env, "PATH="+site.Workspace+"/.venv/bin:"+os.Getenv("PATH"), "PYTHONPATH="+site.Workspace+"/own")
				run := func(name, content, check string, code int) string {
					server := modeltest.Start(modeltest.Options{Key: modeltest.Key, Replies: []modeltest.Reply{
						replyOf(writeCall("src/calc.py", content)), {Text: "Done."},
					}})
					defer server.Close()
					task := site.Task(t, fmt.Sprintf("prompt: Fix it.\nmodel: %s\npolicy: {write: allow}\nverify: %s\nlimits: {repairs: 0}\n"+
						"checks: [%q]\n", e2e.Model(server.URL), verify, check))
					site.Run(t, code, task, "--isolate", "--sandbox", backend, "--out", site.out+name)
					return auditedResult(t, site.out+name).Hint
				}
				check := "python -c 'import sys, " + modules + "; assert calc.answer == 42 and sys.customized'"
				run("wrong", "nonsense (", check, 1)
				run("right", "answer = 6 * 7", check, 0)
				if backend != "bubblewrap" { // this Python can't be told of the copy
					requireHolds(t, run("deaf", "nonsense (", "python -I -c 'import calc'", 1), "editable install")
				}
			})
		}
	}
}

func TestResumeRemembersWhatTheModelWrote(t *testing.T) {
	t.Parallel()
	for _, backend := range hostBackends(t) {
		site := newWatchedSite(t, proofProject)
		runShell(t, site.Workspace, "mkdir deps; echo old > deps/dep")
		server := modeltest.Start(modeltest.Options{Key: modeltest.Key, Replies: []modeltest.Reply{
			replyOf(shellCall(rightFix + "; mkdir lib; touch lib/new; echo new > deps/dep")), {Text: "Done."},
		}})
		defer server.Close()
		task := site.Task(t, fmt.Sprintf("prompt: Fix it.\nmodel: %s\npolicy: {write: allow, terminal: allow}\nlimits: {steps: 1}\n"+
			"install: ['if grep -q right answer && test ! -e $TMPDIR/done; then touch unfinished.log $TMPDIR/done; fi']\n"+
			"checks: [test ! -e lib/new, test -e lib/mine, test ! -e unfinished.log, grep -q old deps/dep, test -e deps/mine, {run: sh run-tests, report: stdout}]\n", e2e.Model(server.URL)))
		site.Run(t, 4, task, "--out", site.out, "--sandbox", backend)
		runShell(t, site.Workspace, "touch deps/mine lib/mine") // a person mends the dependencies
		site.Run(t, 0, "resume", site.out, "--max-steps", "5")
		requireEqual(t, fmt.Sprint(auditedResult(t, site.out).Proof.Tests.Fixed), "[answer]")
		phases := slices.DeleteFunc(phasesOf(t, site.out), func(phase string) bool { return phase == event.PhaseInstall })
		const checks = 6
		if !slices.Equal(phases, slices.Repeat([]string{event.PhaseBefore}, checks)) {
			t.Errorf("the baseline ran more than once: %s", phasesOf(t, site.out))
		}
	}
}
