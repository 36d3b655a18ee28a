package verify

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"agentrun/internal/event"
	"agentrun/internal/layer"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/task"
)

// round is one proof of one subject. Each of its questions either sets the verdict's ending, or leaves it.
type round struct {
	*Prover
	subject Subject
	verdict Verdict

	results   []result       // of the visible checks, on the patch
	after     counts         // their tests
	recovered []task.Command // the checks that pass now, and failed on the same subject before
	leftOut   []string       // what the run wrote, and the checks did not see
	unkept    []string
}

func (r *round) fail(why reason.Reason, repair, format string, args ...any) {
	r.verdict.Ending, r.verdict.Repair = why.End(format, args...), repair
}

// hint tells the task's author what to do about the failure.
func (r *round) hint(text string) {
	r.verdict.Ending = r.verdict.Ending.WithHint("%s", text)
}

// check runs the visible checks on the patch.
func (r *round) check(ctx context.Context) error {
	if r.inWorkspace(r.subject) {
		if err := r.warnOfIgnored(ctx); err != nil {
			return err
		}
	}
	disturbed, err := r.checkOnce(ctx)
	if err == nil && len(disturbed) > 0 {
		event.Warn(ctx, "someone changed %s while the checks ran, so they run again without that", spelling.List(disturbed))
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

// checkOnce returns the files that someone else changed under checks that passed.
func (r *round) checkOnce(ctx context.Context) (disturbed []string, err error) {
	var editedBefore []string
	err = r.onPatch(ctx, r.subject, r.checkout.AsItIs, func(s *session) error {
		r.round++
		editedBefore = r.checkout.Tracker.EditedByOthers()
		r.verdict.Proof.CheckedOn, r.leftOut, r.unkept = s.fork.CheckedOn, s.fork.LeftOut, s.fork.Unkept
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

func (r *round) checkIn(ctx context.Context, s *session) error {
	r.recovered = nil
	broken, err := s.install(ctx)
	if err != nil {
		return err
	} else if broken != nil {
		r.results = []result{*broken}
		r.log(ctx, *broken, r.subject)
		return nil
	}
	var installed []string
	if len(r.task.Install) > 0 {
		if installed, err = s.fork.Altered(ctx); err != nil {
			return err
		}
	}
	r.results, err = s.runAll(ctx, r.visible, func(ran result) {
		if ran.passed && r.failedOn[attempt{ran.check.Run, r.subject.digest()}] {
			r.recovered = append(r.recovered, ran.check)
		}
		r.log(ctx, ran, r.subject)
	})
	if err != nil {
		return err
	}
	altered, err := s.fork.Altered(ctx)
	r.verdict.Altered = slices.DeleteFunc(altered, func(name string) bool { return slices.Contains(installed, name) })
	if len(r.verdict.Altered) > 0 {
		event.Warn(ctx, "the checks changed %s; that was undone, so they ran on files that differ from the patch", spelling.List(r.verdict.Altered))
	}
	return err
}

func (r *round) inPatch(name string) bool {
	_, found := slices.BinarySearchFunc(r.subject.Patch, name, func(e layer.Edit, name string) int { return strings.Compare(e.Path, name) })
	return found
}

// warnOfIgnored names what the checks see beside an empty patch.
func (r *round) warnOfIgnored(ctx context.Context) error {
	if r.task.Verify == "workspace" {
		return nil
	}
	written, err := r.checkout.IgnoredWrites(ctx)
	if err != nil {
		return err
	}
	if len(written) > 0 {
		event.Warn(ctx, "the patch is empty, so the checks run in the workspace, with the ignored files that the run wrote: %s", spelling.List(written))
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
var missesFile = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)No module named|Cannot find (module|package)|permission denied|operation not permitted`)
})

// explainFailure finds out whether the checks fail for want of something that the patch can't carry.
func (r *round) explainFailure(ctx context.Context, failed []result) error {
	r.verdict.Ending, r.verdict.Repair = checksFailed(failed), describeFailures(failed)
	if r.checkout.HidesOriginal() && missesFile().MatchString(outputsOf(failed)) {
		r.hint("the checks ran on a copy, and can't read its original; " +
			"if they need an editable install, let the task's install make it, or use bubblewrap")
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
		r.verdict.Repair += "\nThis ran on a fresh checkout with only your patch applied. Files that git ignores were not carried over."
	}
	if len(missing) == 0 {
		return nil
	}
	var asLeft []result
	err = r.checkout.Glance(ctx, func(f *checkout.Fork) (err error) {
		asLeft, err = r.newSession(f, r.subject).runAll(ctx, r.visible, func(ran result) { logCommand(ctx, event.PhaseAsLeft, ran) })
		return err
	})
	if err != nil || len(failures(asLeft)) > 0 {
		return err
	}
	repair := fmt.Sprintf("%s\n\nThe checks pass in your folder, but they run on the baseline plus your patch, and a patch can't carry "+
		"what you wrote to %s. Make the change in files that git doesn't ignore, or call give_up.", r.verdict.Repair, spelling.List(missing))
	r.fail(reason.NotInPatch, repair, "the checks pass only with changes that the patch can't carry: %s", spelling.List(missing))
	r.hint("if those are dependencies, let the task's install put them there; if they belong to the change, don't ignore them")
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

// checkAltered refuses checks that passed on other files than the patch has, unless they treat the baseline alike.
func (r *round) checkAltered(ctx context.Context) error {
	suspects := slices.DeleteFunc(slices.Clone(r.verdict.Altered), func(name string) bool {
		return !r.inPatch(name) && r.checkout.Workspace.Allows(r.checkout.Workspace.ChangeAction(name))
	})
	if len(suspects) == 0 || len(r.subject.Patch) == 0 || r.inWorkspace(r.subject) {
		return nil
	}
	var usual []string
	err := r.onFork(ctx, Subject{Output: r.subject.Output}, func(s *session) error {
		if _, err := s.compareAll(ctx, event.PhaseBefore, nil, r.visible); err != nil {
			return err
		}
		var err error
		usual, err = s.fork.Altered(ctx)
		return err
	})
	if err != nil {
		return err
	}
	suspects = slices.DeleteFunc(suspects, func(name string) bool { return slices.Contains(usual, name) })
	if len(suspects) == 0 {
		return nil
	}
	repair := fmt.Sprintf("The task is not done: the checks rewrite %s as they run, which they don't without your changes. "+
		"So they passed on other files than yours. If a check formats or generates a file, bring it into that state yourself. "+
		"If your code writes it, stop that.", spelling.List(suspects))
	r.fail(reason.AlteredByChecks, repair, "the checks passed only after they had rewritten %s", spelling.List(suspects))
	r.hint("a formatter or a generator belongs under finalize, whose changes join the patch")
	return nil
}

// repeat makes a check that has both failed and passed on this subject pass twice more.
func (r *round) repeat(ctx context.Context) error {
	if len(r.recovered) == 0 {
		return nil
	}
	var recovered []result
	for _, check := range r.recovered {
		recovered = append(recovered, result{check: check})
	}
	// The checks before it may build what it tests.
	last := r.recovered[len(r.recovered)-1]
	checks := r.visible[:1+slices.IndexFunc(r.visible, func(check task.Command) bool { return check.Run == last.Run })]
	for range 2 {
		var again []result
		err := r.onPatch(ctx, r.subject, r.checkout.AsItIs, func(s *session) (err error) {
			again, err = s.compareAll(ctx, event.PhaseAgain, nil, checks)
			return err
		})
		if err != nil {
			return err
		}
		if failed := failures(again); len(failed) > 0 {
			r.note("Flaky: %s both failed and passed on this patch.", names(failed))
			r.fail(reason.Flaky, "", "these checks are flaky: they both failed and passed on one patch: %s", names(failed))
			r.hint("make them reliable, or leave them out of the task")
			return nil
		}
	}
	if r.inWorkspace(r.subject) { // there the model may have mended it with a file that is not in the patch
		r.note("%s failed at first, and then passed three times in a row with the same patch.", names(recovered))
	} else {
		r.note("Flaky: %s failed on this patch at first, and then passed three times in a row.", names(recovered))
	}
	return nil
}
