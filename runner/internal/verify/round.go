package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/lazy"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
)

// round is one proof of one subject. Each of its steps either calls fail, or lets the patch pass.
type round struct {
	*Prover
	subject Subject
	verdict Verdict

	results   []result // of the visible checks, on the patch
	after     counts   // their tests
	recovered []result // the checks that pass now, and failed on the same subject before
	installed []string // the files that install rewrote before the checks
	leftOut   []string // what the run wrote, and the checks did not see
	overlaid  string   // the folder of a hidden check's files, if the results are its
	unkept    []string // ignored files that the run changed, and that were too large to keep
	shared    []string // ignored files that the run changed, and their hard links with them
}

func (p *Prover) newRound(subject Subject) *round {
	r := &round{Prover: p, subject: subject}
	r.verdict.Proof.Tests = event.TestCounts{Fixed: []string{}, Added: []string{}, Lost: []string{}}
	r.verdict.Proof.Notes = []string{}
	return r
}

// end logs how the round went.
func (r *round) end(ctx context.Context) Verdict {
	if r.verdict.Ending != nil {
		r.verdict.Proof.Refused = r.verdict.Ending.Code
		r.refusals = append(r.refusals, r.verdict.Ending.Code)
	}
	// The result keeps this. A pointer into the round would keep the checkout in memory, for each item of a batch.
	event.Emit(event.WithCall(ctx, "", event.PhaseChecks), new(r.verdict.Proof))
	return r.verdict
}

// fail refuses the patch. repair is for the model, and the ending's reason and hint for the task's author.
func (r *round) fail(repair string, ending *event.Ending) {
	r.verdict.Repair, r.verdict.Ending = repair, ending
}

// runChecks runs the visible checks on the patch.
func (r *round) runChecks(ctx context.Context) error {
	if r.inWorkspace(r.subject) {
		if err := r.warnOfIgnored(ctx); err != nil {
			return err
		}
	}
	disturbed, err := r.checkOnce(ctx)
	if err == nil && len(disturbed) > 0 {
		event.Warn(ctx, "someone changed %s while the checks ran, so they run again without that",
			spelling.List(disturbed))
		disturbed, err = r.checkOnce(ctx)
	}
	if err != nil {
		return err
	}
	if len(disturbed) > 0 {
		r.note("Someone changed %s while the checks ran, and they may have seen that.", spelling.List(disturbed))
	}
	r.after = testsOf(r.results)
	if failed := failures(r.results); len(failed) > 0 {
		r.countTests()
		return r.explainFailure(ctx, failed)
	}
	return nil
}

// checkOnce runs the checks. If they pass, it returns the files that someone else changed while they ran.
func (r *round) checkOnce(ctx context.Context) (disturbed []string, err error) {
	var editedBefore []string
	where := r.placeOf(r.subject, r.checkout.AsItIs)
	r.results, err = r.inSession(ctx, where, r.subject, func(s *session) ([]result, error) {
		r.rounds++
		editedBefore = r.checkout.Tracker.EditedByOthers()
		r.verdict.Proof.CheckedOn, r.leftOut, r.unkept = s.fork.CheckedOn, s.fork.LeftOut, s.fork.Unkept
		r.shared = s.fork.Shared
		return r.checkIn(ctx, s)
	})
	if err != nil || r.inWorkspace(r.subject) || r.task.Verify == "clean" || len(failures(r.results)) > 0 {
		return nil, err
	}
	// An overlay shows the workspace's later changes too, except at the paths that the fork has its own version of.
	if err := r.checkout.Workspace.Exclusively(ctx, func() error { return nil }); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(r.checkout.Tracker.EditedByOthers(), func(name string) bool {
		return slices.Contains(editedBefore, name) || r.inPatch(name)
	}), nil
}

func (r *round) checkIn(ctx context.Context, s *session) (results []result, err error) {
	r.recovered = nil
	broken, err := s.install(ctx)
	if err != nil {
		return nil, err
	} else if broken != nil {
		r.log(ctx, broken[0], r.subject.digest())
		return broken, nil
	}
	if len(r.task.Install) > 0 {
		r.installed, err = s.fork.Altered(ctx)
		if err != nil {
			return nil, err
		}
	}
	// An install may update a lock file, but the patch's install script must not rewrite the tests.
	r.installed = slices.DeleteFunc(r.installed, func(name string) bool { return r.inTestFiles(name) && !r.inPatch(name) })
	for _, check := range r.visible {
		ran, err := s.run(ctx, check)
		if err != nil {
			return nil, err
		}
		results = append(results, ran)
		if ran.passed && r.failedOn[checkKey{check.Run, r.subject.digest()}] {
			r.recovered = append(r.recovered, ran)
		}
		r.log(ctx, ran, r.subject.digest())
	}
	altered, err := s.fork.Altered(ctx)
	r.verdict.Altered = slices.DeleteFunc(altered, func(name string) bool { return slices.Contains(r.installed, name) })
	if len(r.verdict.Altered) > 0 {
		event.Warn(ctx, "the checks changed %s; that was undone, so they ran on files that differ from the patch",
			spelling.List(r.verdict.Altered))
	}
	return results, err
}

func (r *round) inPatch(name string) bool { return r.subject.edit(name).Path != "" }

// warnOfIgnored tells of the files that the checks will see although the patch is empty.
func (r *round) warnOfIgnored(ctx context.Context) error {
	if r.task.Verify == "workspace" {
		return nil
	}
	written, err := r.checkout.IgnoredWrites(ctx)
	if err != nil {
		return err
	}
	if len(written) > 0 {
		event.Warn(ctx, "the patch is empty, so the checks run in the workspace, "+
			"with the ignored files that the run wrote: %s", spelling.List(written))
		r.note("The patch is empty, and the checks saw ignored files that the run wrote: %s.", spelling.List(written))
	}
	unpatched, err := r.unpatched()
	if len(unpatched) > 0 {
		r.note("The patch is empty, and the checks saw changes that it can't carry: %s.", spelling.List(unpatched))
	}
	return err
}

// unpatched lists the run's changes to watched paths that no patch can carry.
func (r *round) unpatched() (paths []string, err error) {
	summary, err := r.checkout.Tracker.Summary()
	if err != nil {
		return nil, err
	}
	for _, change := range summary.Unpatched {
		paths = append(paths, change.Path)
	}
	return append(paths, r.checkout.Tracker.EmptyFolders()...), nil
}

func checksFailed(failed []result) *event.Ending {
	return reason.ChecksFailed.End("checks fail: %s", names(failed))
}

// missesFile recognises the output of a check that may have looked in a hidden folder.
var missesFile = lazy.Regexp(
	`(?i)No module named|Cannot find (module|package)|permission denied|operation not permitted`)

// explainFailure finds out whether the checks fail for want of something that the patch can't carry.
func (r *round) explainFailure(ctx context.Context, failed []result) error {
	r.fail(describeFailures(failed), checksFailed(failed))
	if r.checkout.HidesOriginal() && missesFile().MatchString(outputsOf(failed)) {
		r.verdict.Ending.Hint = "the checks ran on a copy, and can't read its original; " +
			"if they need an editable install, keep $PYTHONPATH for them, let the task's install make it, or use bubblewrap"
	}
	if r.inWorkspace(r.subject) {
		return nil
	}
	unpatched, err := r.unpatched()
	if err != nil {
		return err
	}
	missing := slices.Concat(r.leftOut, unpatched)
	if r.task.Verify == "clean" {
		r.verdict.Repair += "\nThis ran on a fresh checkout with only your patch applied. " +
			"Files that git ignores were not carried over."
	}
	if len(missing) == 0 {
		return nil
	}
	asLeft, err := r.glance(ctx, r.subject, event.PhaseAsLeft)
	if err != nil || len(failures(asLeft)) > 0 {
		return err
	}
	paths := spelling.List(missing)
	repair := r.verdict.Repair + "\n\nThe checks pass in your folder, but they run on the baseline plus your patch, " +
		"and a patch can't carry what you wrote to " + paths + ". " +
		"Make the change in files that git doesn't ignore, or call give_up."
	r.fail(repair, reason.NotInPatch.End("the checks pass only with changes that the patch can't carry: %s", paths).
		WithHint("if those are dependencies, let the task's install put them there; "+
			"if they belong to the change, don't ignore them"))
	return nil
}

func describeFailures(failed []result) string {
	if len(failed) == 0 {
		return ""
	}
	return "The task is not done: these checks fail. Find the cause and fix it, or call give_up.\n" + outputsOf(failed)
}

func outputsOf(results []result) string {
	var text strings.Builder
	for _, r := range results {
		fmt.Fprintf(&text, "\n$ %s\n%s\n", r.check.Run, r.output)
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// checkAltered refuses a patch if the checks rewrote one of its files, or one that the policy protects, and so
// passed on other content than the patch has. A file that they also rewrite on the baseline doesn't count.
func (r *round) checkAltered(ctx context.Context) error {
	suspects := slices.DeleteFunc(slices.Clone(r.verdict.Altered), func(name string) bool {
		return !r.inPatch(name) && r.checkout.Workspace.Allows(r.checkout.Workspace.ChangeAction(name))
	})
	if len(suspects) == 0 || len(r.subject.Patch) == 0 || r.inWorkspace(r.subject) {
		return nil
	}
	var usual []string
	_, err := r.inSession(ctx, r.withPatch(nil), Subject{Output: r.subject.Output}, func(s *session) ([]result, error) {
		results, err := s.installAndRun(ctx, event.PhaseBefore, nil, r.visible)
		if err == nil {
			usual, err = s.fork.Altered(ctx)
		}
		return results, err
	})
	if err != nil {
		return err
	}
	suspects = slices.DeleteFunc(suspects, func(name string) bool { return slices.Contains(usual, name) })
	if len(suspects) == 0 {
		return nil
	}
	paths := spelling.List(suspects)
	repair := "The task is not done: the checks rewrite " + paths + " as they run, " +
		"which they don't without your changes. So they passed on other files than yours. " +
		"If a check formats or generates a file, bring it into that state yourself. If your code writes it, stop that."
	r.fail(repair, reason.AlteredByChecks.End("the checks passed only after they had rewritten %s", paths).
		WithHint("a formatter or a generator belongs under finalize, whose changes join the patch"))
	return nil
}

// checkFlaky requires a check that has both failed and passed on this subject to pass twice more.
func (r *round) checkFlaky(ctx context.Context) error {
	if len(r.recovered) == 0 {
		return nil
	}
	checks := r.checksUpTo(r.recovered[len(r.recovered)-1].check)
	where := r.placeOf(r.subject, r.checkout.AsItIs)
	for range 2 {
		again, err := r.inSession(ctx, where, r.subject, func(s *session) ([]result, error) {
			return s.installAndRun(ctx, event.PhaseAgain, nil, checks)
		})
		if err != nil {
			return err
		}
		if failed := failures(again); len(failed) > 0 {
			r.note("Flaky: %s both failed and passed on this patch.", names(failed))
			const format = "these checks are flaky: they both failed and passed on one patch: %s"
			r.fail("", reason.Flaky.End(format, names(failed)).
				WithHint("make them reliable, or leave them out of the task"))
			return nil
		}
	}
	if r.inWorkspace(r.subject) { // there the model may have mended it with a file that is not in the patch
		r.note("%s failed at first, and then passed three times in a row with the same patch.", names(r.recovered))
	} else {
		r.note("Flaky: %s failed on this patch at first, and then passed three times in a row.", names(r.recovered))
	}
	return nil
}
