package verify

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/layer"
	"agentrun/internal/lazy"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/verify/testreport"
)

var (
	declaresTest = lazy.Regexp(`def test|(^|[^.\w])(test|it|describe)(\.\w+)*\(`)
	exports      = lazy.Regexp(`(?m)^(export\s|(module\.)?exports\b)`)
	namedAsTest  = lazy.Regexp(`[._-](test|spec)\.\w+$`)
	// How code skips whichever test calls it, under pytest and JUnit.
	skipsCaller = lazy.Regexp(`pytest\.(skip|xfail|importorskip)\(|from pytest import|SkipTest\b|` +
		`org\.junit\.[\w.]*Assum|TestAbortedException`)
)

func (p *Prover) gapsOf(results []result) map[string]testreport.Gap {
	gaps := map[string]testreport.Gap{}
	for _, ran := range results {
		for name, gap := range ran.gaps {
			gaps[p.checkout.Outputs().Clean(name)] = gap
		}
	}
	return gaps
}

// checkGaps refuses the loss of tests that the baseline never named, as when their file didn't load there.
func (r *round) checkGaps(context.Context) error {
	if r.before == nil {
		return nil
	}
	gaps := r.gapsOf(r.results)
	lost, skipped := r.evaded(r.before, gaps)
	lost = union(lost, slices.DeleteFunc(r.vanished(gaps), r.mayRemove.match))
	if len(lost) == 0 {
		if len(skipped) > 0 {
			r.note("These are skipped or run no test, and the baseline has no result for them: %s.", spelling.List(skipped))
		}
		return nil
	}
	r.verdict.Proof.Tests.Lost = lost
	names := spelling.List(lost)
	repair := "The task is not done: the checks pass, but no test runs in " + names + ". " +
		"Don't remove or skip tests, or exit before they run: make them pass, or call give_up."
	r.fail(repair, reason.TestsLost.End("the checks pass, but no test runs in %s", names).
		WithHint("if that is as it should be, list the names under tests.may_remove"))
	return nil
}

// evaded returns what the patch has kept from running by an exit or a skip, and all that is newly skipped.
func (r *round) evaded(before *baseline, gaps map[string]testreport.Gap) (lost, skipped []string) {
	newly := func(gap testreport.Gap) []string {
		return slices.DeleteFunc(slices.Collect(maps.Keys(gaps)), func(name string) bool {
			return gaps[name] != gap || before.Gaps[name] == gap
		})
	}
	lost = union(newly(testreport.Exited), r.exitedUnderNode(moreIn(r.after.ran(), before.ran())))
	// A report doesn't say whether a test skipped itself, as it always did, or the code under test skipped it.
	skipped = union(moreIn(r.after.Skipped, before.Skipped), newly(testreport.Bypassed))
	skipped = slices.DeleteFunc(skipped, r.mayRemove.match)
	if len(skipped) > 0 && r.codeGainsSkip() {
		lost = union(lost, skipped)
	}
	return slices.DeleteFunc(lost, r.mayRemove.match), skipped
}

// hiddenProblem says why a hidden check that exited 0 shows nothing of the patch.
// It is empty if its tests ran, or if it failed.
func (p *Prover) hiddenProblem(subject Subject, ran result) string {
	if !ran.passed {
		return ""
	}
	r := &round{Prover: p, subject: subject, results: []result{ran}, after: tally(ran.tests), overlaid: ran.check.Files}
	if lost, _ := r.evaded(cmp.Or(p.before, &baseline{}), p.gapsOf(r.results)); len(lost) > 0 {
		return "no test runs in " + spelling.List(lost)
	}
	return ran.reportProblem()
}

// vanished returns the packages and files that didn't load on the baseline, and that no report mentions now.
func (r *round) vanished(gaps map[string]testreport.Gap) (names []string) {
	tests := slices.AppendSeq(slices.Collect(maps.Keys(r.after.ran())), maps.Keys(r.after.Skipped))
	for name, gap := range r.before.Gaps {
		within := func(test string) bool {
			rest, ok := strings.CutPrefix(test, name)
			return ok && (strings.HasPrefix(rest, " > ") || strings.HasPrefix(rest, "."))
		}
		if gap != testreport.Unloaded || gaps[name] != "" || slices.ContainsFunc(tests, within) {
			continue
		}
		// A runner also loads helpers, which hold no test. pytest names a file as a module.
		source := r.sourceOf(name) + r.sourceOf(strings.ReplaceAll(name, ".", "/")+".py")
		if source == "" || declaresTest().MatchString(source) {
			names = append(names, name)
		}
	}
	return names
}

// exitedUnderNode returns the files that exited before their tests ran. node --test lists each as one passed test.
func (r *round) exitedUnderNode(added []string) []string {
	return slices.DeleteFunc(added, func(name string) bool {
		source := r.sourceOf(name)
		// A helper that exports something declares tests for the files that load it.
		isTest := namedAsTest().MatchString(name) || declaresTest().MatchString(source) && !exports().MatchString(source)
		return !isTest || !strings.Contains(source, "node:test")
	})
}

// codeGainsSkip reports whether the patch adds a way to skip tests to a file that is no test.
func (r *round) codeGainsSkip() bool {
	skips := func(e layer.Edit) int { return len(skipsCaller().FindAllString(textOf(e), -1)) }
	return slices.ContainsFunc(r.subject.Patch, func(e layer.Edit) bool {
		return !r.isTest(e.Path) && skips(e) > skips(r.checkout.Tracker.BaselineEdit(e.Path))
	})
}

// sourceOf returns a hidden check's text of a file, or else the baseline's, or else the patch's.
// It is empty if the name is no file's.
func (r *round) sourceOf(name string) string {
	if !filepath.IsLocal(name) {
		return ""
	}
	var file layer.Edit
	if r.overlaid != "" {
		file = layer.FileEdit(name, filepath.Join(r.overlaid, name))
	}
	if file.Absent() {
		file = r.checkout.Tracker.BaselineEdit(name)
	}
	if file.Absent() {
		file = r.subject.edit(name)
	}
	return textOf(file)
}

func textOf(e layer.Edit) string {
	if !isFile(e) {
		return ""
	}
	content, _ := contentOf(e) // what can't be read is no evidence
	return string(content)
}
