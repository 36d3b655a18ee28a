package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/verify/testreport"
)

// usualTestFiles stand in for tests.files when a task expects a fix and names none.
var usualTestFiles = []string{
	"*_test.*", "test_*", "*.test.*", "*.spec.*", "test/", "tests/", "__tests__/", "testdata/", "conftest.py",
}

// matching returns a test of whether one of the gitignore patterns matches a file.
func matching(patterns []string) func(file string) bool {
	rules := gitdir.NewRules(strings.Join(patterns, "\n"))
	return func(file string) bool { return rules.Match(file, false) }
}

// isTest reports whether a file holds only tests.
func (r *round) isTest(file string) bool {
	return r.inTestFiles(file) || r.task.Tests.Files == nil && r.inUsualTestFiles(file) || r.isTestModule(file)
}

// testEdits splits the patch's changes to tests from those to code. oldTests gives the patched code the
// baseline's version of its tests, and newTests gives the baseline's code the patch's version.
func (r *round) testEdits() (oldTests, newTests []layer.Edit) {
	for _, patched := range r.subject.Patch {
		if r.isTest(patched.Path) {
			oldTests, newTests = append(oldTests, r.checkout.Tracker.BaselineEdit(patched.Path)), append(newTests, patched)
		} else if strings.HasSuffix(patched.Path, ".rs") {
			old := r.checkout.Tracker.BaselineEdit(patched.Path)
			oldTests, newTests = append(oldTests, graftTests(patched, old)...), append(newTests, graftTests(old, patched)...)
		}
	}
	if len(r.task.Tests.Files) == 0 { // only a task that names its tests holds a patch to the old ones
		return nil, newTests
	}
	return oldTests, newTests
}

// withoutOwnTests takes an evaluated patch's tests out of the fork.
// They could clash with the suite's, or turn those off.
func (s *session) withoutOwnTests() error {
	var undo []layer.Edit
	for _, edit := range s.subject.Patch {
		if s.task.Evaluated() && s.inTestFiles(edit.Path) {
			undo = append(undo, s.checkout.Tracker.BaselineEdit(edit.Path))
		}
	}
	if len(undo) == 0 {
		return nil
	}
	return s.fork.Edit(undo)
}

// compareWithBaseline finds the tests that the patch fixes and adds. It goes by what RunBaseline found, before or
// after a resume, and otherwise runs the checks on a fork. r.before stays nil if no check has a report.
func (r *round) compareWithBaseline(ctx context.Context) error {
	switch {
	case len(r.onBaseline) == 0:
		return nil
	case r.subject.IsBaseline:
		r.before = r.newBaseline(r.results)
	case r.before == nil:
		r.TakeBaseline(r.runDir)
	}
	if r.before == nil || r.before.early && r.before.total() == 0 {
		if err := r.runBaseline(ctx, r.withPatch(nil)); err != nil {
			return err
		}
	}
	r.countTests()
	return nil
}

func (r *round) countTests() {
	tests := &r.verdict.Proof.Tests
	tests.Ran = r.after.total()
	if r.before != nil && tests.Ran > 0 {
		tests.Fixed, tests.Added = fixedBetween(r.before.counts, r.after), moreIn(r.after.ran(), r.before.ran())
	}
}

// checkLost refuses checks that pass because tests no longer run.
func (r *round) checkLost(context.Context) error {
	if r.before == nil {
		return nil
	}
	lost, allowed := lostBetween(r.before.counts, r.after, r.mayRemove)
	r.verdict.Proof.Tests.Lost = union(lost, nil) // never nil, which JSON would show as null
	if len(allowed) > 0 {
		r.note("As tests.may_remove allows, these tests no longer run: %s.", spelling.List(allowed))
	}
	for _, ran := range r.results {
		if problem := ran.reportProblem(); problem != "" {
			repair := "The task is not done: this check exits 0, but " + problem + ". The tests must run and pass.\n"
			r.fail(repair+outputsOf([]result{ran}), reason.TestsLost.End("%s passed, but %s", ran.check.Name, problem))
			if r.before.total() == 0 {
				r.verdict.Ending.Hint = "no test ran on the baseline either: agentrun check shows what the check prints"
			}
			return nil
		}
	}
	r.failIfLost(lost)
	return nil
}

func (r *round) failIfLost(lost []string) {
	if len(lost) == 0 {
		return
	}
	r.verdict.Proof.Tests.Lost = union(r.verdict.Proof.Tests.Lost, lost)
	lines := []string{"The task is not done: the checks pass, but these tests ran before your change and no longer do. " +
		"Don't remove, rename or skip a test: make it pass, or call give_up. " +
		"If cases are named by their position, add new ones after the old."}
	const most = 30
	for _, name := range lost[:min(len(lost), most)] {
		if r.after.Skipped[name] > 0 {
			name += " (skipped)"
		}
		lines = append(lines, "- "+name)
	}
	if len(lost) > most {
		lines = append(lines, fmt.Sprintf("… and %d more", len(lost)-most))
	}
	repair := strings.Join(lines, "\n")
	r.fail(repair, reason.TestsLost.End("tests that ran on the baseline are absent or skipped: %s", spelling.List(lost)).
		WithHint("list those that may go under tests.may_remove"))
}

// checkOldTests makes the patched code pass the tests as they were, if the patch changes them.
func (r *round) checkOldTests(ctx context.Context) error {
	old, _ := r.testEdits()
	if len(old) == 0 || r.task.Tests.MayChange {
		return nil
	}
	results, err := r.inSession(ctx, r.withPatch(r.subject.Patch), r.subject, func(s *session) ([]result, error) {
		return s.installAndRun(ctx, event.PhaseOldTests, old, r.visible)
	})
	if err != nil {
		return err
	}
	if len(results) > 0 && results[0].isInstall { // it ran before the old files were put there, so they are not why
		r.fail(describeFailures(results), checksFailed(results))
		return nil
	}
	onlyAdds := !slices.ContainsFunc(old, func(e layer.Edit) bool { return !e.Absent() })
	failed := slices.DeleteFunc(failures(results), func(ran result) bool {
		tests := tally(ran.tests)
		if len(tests.Failed) > 0 {
			return !slices.ContainsFunc(ran.tests, r.failsAsOldTest)
		}
		// A project's first tests have no old version to fail, though its runner complains that it found none.
		return onlyAdds && ran.check.Report != "" && tests.total() == 0 && r.before.total() == 0
	})
	files := spelling.List(layer.Paths(old))
	if len(failed) == 0 {
		// A baseline that didn't build, or crashed, has not named all of its tests.
		lost, _ := lostBetween(testsOf(results), r.after, r.mayRemove)
		r.failIfLost(lost)
		if len(lost) == 0 {
			r.failIfOldTestsDidNotRun(files, testsOf(results))
		}
		return nil
	}
	repair := "The task is not done: the checks pass only with your changes to " + files + ". " +
		"With those files as they were, they fail. You may add tests, but your code must also pass the old ones. " +
		"Fix the code, or call give_up.\n" + outputsOf(failed)
	const format = "the patch changes %s, and with the baseline's version these checks fail: %s"
	r.fail(repair, reason.TestsChanged.End(format, files, names(failed)).WithHint(mayChangeHint))
	return nil
}

// failsAsOldTest reports a failure that counts: not that of a test which may go, nor pytest's complaint
// that a test passes which was marked as failing.
func (r *round) failsAsOldTest(test testreport.Test) bool {
	passes := strings.HasPrefix(test.Output, "[XPASS(strict)]")
	return test.Status == testreport.Failed && !r.mayRemove.match(test.Name) && !passes
}

const mayChangeHint = "if the task is meant to change what the tests expect, set tests.may_change"

// failIfOldTestsDidNotRun refuses a patch whose code was not put to all of the old tests: it may make one
// skip, or the runner may have stopped at the failure of one that may go.
func (r *round) failIfOldTestsDidNotRun(files string, old counts) {
	if r.before == nil {
		return
	}
	missing, _ := lostBetween(r.before.counts, old, r.mayRemove)
	if len(missing) == 0 {
		return
	}
	tests := spelling.List(missing)
	repair := "The task is not done: you changed " + files + ". With those files as they were, " +
		"these tests don't run: " + tests + ". Your code must also pass the old tests. Fix the code, or call give_up."
	const format = "the patch changes %s, and with the baseline's version these tests don't run: %s"
	r.fail(repair, reason.TestsChanged.End(format, files, tests).WithHint(mayChangeHint))
}

// checkReproduced makes sure, for a task that expects a fix, that a test fails without it.
func (r *round) checkReproduced(ctx context.Context) error {
	if r.task.Expect != "fix" {
		return nil
	}
	reproduced, broken, err := r.failsWithoutFix(ctx)
	if err != nil || reproduced {
		return err
	}
	if broken != nil {
		repair := "The task is not done: no test was seen to show the bug, because install fails " +
			"with your tests alone, without your other changes. Write a test that needs none of those " +
			"to be installed, or call give_up.\n" + outputsOf(broken)
		const format = "expect is fix, and no test was seen to fail without the fix, where install fails: %s"
		r.fail(repair, reason.NotReproduced.End(format, names(broken)).
			WithHint("give the check a report; if install builds the tests, move that to a check"))
		return nil
	}
	repair := "The task is not done: no test shows the bug. " +
		"The checks pass with your tests alone, without your other changes. " +
		"Add a test that fails without your fix and passes with it, or call give_up."
	if r.task.Tests.Files != nil {
		repair += " These count as test files: " + strings.Join(r.task.Tests.Files, " ")
	}
	r.fail(repair, reason.NotReproduced.End("expect is fix, and no test fails without the fix"))
	return nil
}

// failsWithoutFix reports whether a test shows the bug. broken is the install that fails without the fix, if one does.
func (r *round) failsWithoutFix(ctx context.Context) (reproduced bool, broken []result, err error) {
	_, tests := r.testEdits()
	if len(tests) == 0 && r.before != nil {
		return r.before.CheckFailed && !r.allDisabled(r.before.Failed), nil, nil
	}
	unfixed := Subject{Patch: tests, Output: r.subject.Output}
	results, err := r.inSession(ctx, r.withPatch(tests), unfixed, func(s *session) (_ []result, err error) {
		broken, err = s.install(ctx)
		if err != nil {
			return nil, err
		}
		return s.runAll(ctx, r.visible, event.PhaseWithoutFix)
	})
	if err != nil {
		return false, nil, err
	}
	proved := &r.verdict.Proof.Tests
	proved.Fixed = union(proved.Fixed, fixedBetween(testsOf(results), r.after))
	if broken != nil {
		// A check may now fail for want of what install provides, so only a test that ran is evidence.
		r.note("Without the fix, install failed, which may have changed how the tests did there: %s.", names(broken))
		failed := testsOf(results).Failed
		return len(failed) > 0 && !r.allDisabled(failed), broken, nil
	}
	// A linter that fails has shown no bug. A test that doesn't build without the fix has.
	isLinter := func(ran result) bool { return r.before != nil && hasNoReport(ran.check) }
	failed := slices.DeleteFunc(failures(results), isLinter)
	if len(failed) > 0 && len(testsOf(failed).Failed) == 0 && r.before != nil {
		r.note("Without the fix the new tests don't build or load, so it was not seen that they fail on the bug itself.")
	}
	if len(tests) == 0 && len(failed) > 0 {
		r.verdict.Proof.Before = event.BeforeFailed
	}
	return len(failed) > 0 && !r.allDisabled(testsOf(failed).Failed), nil, nil
}

// allDisabled reports whether the patch skips every one of the failed tests, or removes it under tests.may_remove.
// Any other name that is gone may be that of a file which didn't load without the fix, and so does show the bug.
func (r *round) allDisabled(failed map[string]int) bool {
	for name := range failed {
		if r.after.Passed[name] > 0 || r.after.Skipped[name] == 0 && !r.mayRemove.match(name) {
			return false
		}
	}
	return len(failed) > 0
}
