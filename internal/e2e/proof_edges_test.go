package e2e_test

import (
	"fmt"
	"testing"
)

// runProofCasesOnce is runProofCases for cases in which the backend plays no part.
func runProofCasesOnce(t *testing.T, cases []proofCase) {
	t.Parallel()
	backend := hostBackends(t)[0]
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.run(t, backend)
		})
	}
}

// failsOnRun is an install that fails the nth time that it runs, as when a registry is briefly away.
func failsOnRun(n int) string {
	return fmt.Sprintf(`sandbox: {write: [../counter]}
install: [{name: deps, run: 'echo >> ../counter/n; test $(wc -l < ../counter/n) != %d || { echo registry away; exit 9; }'}]
`, n)
}

func TestProofWhenFinalizeOrInstallFails(t *testing.T) {
	const fixed = rightFix + "; git commit -qam fixed"
	// This install fails on the baseline plus the patch's tests, as when a lock file lacks what they ask for.
	const needsFix = "install: [test ! -e tests/new || test -e fix]\nexpect: fix\n"
	runProofCasesOnce(t, []proofCase{
		{
			name: "finalize", task: "finalize: [echo no parse; exit 2]\nchecks: ['true']",
			command: rightFix, want: "checks_failed", told: "no parse", note: "1 earlier round",
			inspect: func(t *testing.T, run proofRun) {
				requireEqual(t, fmt.Sprint(run.result.Proof.Refused, " ", run.result.Checks[0].ExitCode), "checks_failed 2")
			},
		},
		{
			name: "finalize, once", command: rightFix, note: "1 earlier round: checks_failed",
			task:    "finalize: [&f 'test -e begun || { touch begun; false; }']\nchecks: [*f]",
			inspect: func(t *testing.T, run proofRun) { requireEqual(t, run.result.Proof.Before, "") },
		},
		{
			name: "install that rewrites a test", before: "touch hook", command: "echo 'echo true > tests/answer' > hook",
			task: "install: [sh hook]\nchecks: [sh tests/answer]\ntests: {files: [tests/]}\n" +
				"policy: {write: {allow: [hook]}, terminal: allow}",
			want: "altered_by_checks",
		},
		{
			name: "install that rewrites a lock file", task: "install: [cp answer other]\nchecks: [sh tests/answer]",
			command: rightFix, note: "install rewrote other",
		},
		{
			name: "install on the patch", task: "install: ['grep -q wrong answer || { echo no such version; false; }']\nchecks: ['true']",
			command: rightFix, want: "checks_failed", told: "no such version",
		},
		{
			name: "install before the old tests", task: failsOnRun(3) + byName, command: rightFix + "; echo true > tests/new",
			told: "registry away", note: "1 earlier round: checks_failed",
		},
		{
			name: "install without the fix shows no bug", before: fixed, task: needsFix + "checks: [sh run-tests]",
			command: "echo true > tests/new; touch fix", want: "not_reproduced", told: "install fails",
		},
		{
			name: "install without the fix hides no bug", before: fixed, task: needsFix + "checks: [{run: sh run-tests, report: stdout}]",
			command: "echo 'test -e fix' > tests/new; touch fix", note: "Without the fix, install failed",
		},
		{
			name: "install before a hidden check", task: failsOnRun(3) + "checks: ['true', {name: accept, run: 'true', hidden: true}]",
			command: rightFix, want: "hidden_checks_failed",
			inspect: func(t *testing.T, run proofRun) {
				requireHolds(t, run.result.Reason, "install", "deps")
				last := run.result.Checks[len(run.result.Checks)-1]
				requireEqual(t, fmt.Sprint(last.Name, " ", last.ExitCode), "accept 9")
			},
		},
	})
}

func TestProofFindsTheReport(t *testing.T) {
	const stale = "printf '1..1\\nok 1 answer\\n' > old.tap; git add old.tap; git commit -qm report"
	runProofCasesOnce(t, []proofCase{
		{
			name: "a committed report doesn't count", before: stale, task: "checks: [{run: 'true', report: '*.tap'}]",
			command: rightFix, want: "tests_lost", told: "wrote no report",
			inspect: func(t *testing.T, run proofRun) {
				requireHolds(t, run.result.Hint, "no test ran on the baseline either")
			},
		},
		{
			name: "among other files", before: stale + "; touch -t 202001010000 old.tap", command: rightFix,
			task: "checks: [{run: 'echo totals > a.tap; sh run-tests > old.tap', report: '*.tap'}]",
			inspect: func(t *testing.T, run proofRun) {
				requireEqual(t, fmt.Sprint(run.result.Proof.Tests), "{2 [answer] [] []}")
			},
		},
		{
			name: "a hidden check writes none", command: rightFix, want: "hidden_checks_failed",
			task: "checks: [{run: echo totals > a.log, report: '*.log', hidden: true}]",
			inspect: func(t *testing.T, run proofRun) {
				requireHolds(t, contentOf(t, run.out, "events.jsonl"), "a.log: no test report")
			},
		},
	})
}

func TestProofKeepsACacheThatIgnoresItself(t *testing.T) {
	runProofCasesOnce(t, []proofCase{{
		name: "from context", command: "test -e cache/built && " + rightFix, after: "test -e cache/built && test ! -e litter",
		task: `context: [{run: 'mkdir cache litter; echo "*" > cache/.gitignore; touch cache/built litter/a'}]` +
			"\nchecks: [test -e cache/built && grep -q right answer]",
	}})
}

// The stand-in for cargo passes each test whose assertion names what answer returns.
func TestProofGraftsRustsTests(t *testing.T) {
	const cargo = `cat > cargo <<'END'
value=$(sed -n 's/^fn answer() -> u8 { \(.*\) }/\1/p' lib.rs)
echo "running $(grep -c '#.test' lib.rs) tests"
sed -n "s/^#.test. fn \([a-z]*\).*(), [^)]*$value.*/test \1 ... ok/p; s/^#.test. fn \([a-z]*\).*/test \1 ... FAILED/p" lib.rs
printf '\ntest result: ok.\n'
END
printf '%s\n' 'fn answer() -> u8 { 1 }' '#[test] fn small() { assert_in!(answer(), 1 | 2) }' > lib.rs
git add -A; git commit -qm rust`
	const task = "checks: [{run: sh cargo, report: stdout}]\ntests: {files: [tests/]}\nexpect: fix"
	edit := func(script string) string { return "sed '" + script + "' lib.rs > new; mv new lib.rs; " }
	adds := func(want string) string {
		return "echo '#[test] fn exact() { assert_in!(answer(), " + want + ") }' >> lib.rs"
	}
	runProofCasesOnce(t, []proofCase{
		{
			name: "a new test shows the bug", before: cargo, task: task, command: edit("s/{ 1 }/{ 2 }/") + adds("2"),
			inspect: func(t *testing.T, run proofRun) {
				requireEqual(t, fmt.Sprint(run.result.Proof.Tests), "{2 [exact] [exact] []}")
			},
		},
		{name: "it doesn't", before: cargo, task: task, command: edit("s/{ 1 }/{ 2 }/") + adds("1 | 2"), want: "not_reproduced"},
		{name: "a weakened test", before: cargo, task: task, command: edit("s/1/3/"), want: "tests_changed", told: "small ... FAILED"},
	})
}
