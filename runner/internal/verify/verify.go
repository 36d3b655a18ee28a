// Package verify proves a patch: a checkout, the patch and the task's checks go in, and a verdict comes out.
//
// The checks run on forks of the checkout. The first has the baseline and the patch. If they pass
// there, further forks ask whether they pass for the right reason.
package verify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"agentrun/internal/event"
	"agentrun/internal/layer"
	"agentrun/internal/reason"
	"agentrun/runner/internal/checklist"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/task"
	"agentrun/tools/workspace"
)

// Prover proves the patches of one run. It is not safe for concurrent use, except for Failing.
type Prover struct {
	task       *task.Task
	checkout   *checkout.Checkout
	runDir     string
	visible    []task.Command
	onBaseline []task.Command // none if no visible check has a report
	mayRemove  namePatterns

	inTestFiles, inUsualTestFiles func(file string) bool

	rounds   int      // how many have begun
	refusals []string // the reason code of each round that failed
	failedOn map[checkKey]bool
	before   *baseline // nil until it is known
}

// checkKey names one check on one subject: its command line, and the subject's digest.
type checkKey struct {
	command, subject string
}

func baselineKey(check task.Command) checkKey { return checkKey{check.Run, Subject{}.digest()} }

// New returns the Prover of the run in runDir, whose earlier parts logged the events.
func New(t *task.Task, c *checkout.Checkout, runDir string, past []event.Event) *Prover {
	p := &Prover{
		task: t, checkout: c, runDir: runDir, failedOn: map[checkKey]bool{},
		visible: checklist.Visible(t.Checks), onBaseline: checklist.OnBaseline(t.Checks),
		mayRemove:   compileNames(t.Tests.MayRemove),
		inTestFiles: matching(t.Tests.Files), inUsualTestFiles: matching(usualTestFiles),
	}
	for _, e := range past {
		switch data := e.Data.(type) {
		case *event.Check:
			p.rounds = data.Round
			p.remember(*data)
		case *event.Proof:
			if data.Refused != "" {
				p.refusals = append(p.refusals, data.Refused)
			}
		}
	}
	return p
}

// checksUpTo returns the visible checks from the first to last, since the earlier ones may build what it tests.
func (p *Prover) checksUpTo(last task.Command) []task.Command {
	return p.visible[:1+slices.IndexFunc(p.visible, func(check task.Command) bool { return check.Run == last.Run })]
}

func (p *Prover) remember(check event.Check) {
	if !check.Passed {
		p.failedOn[checkKey{check.Command, check.Subject}] = true
	}
}

// RecallFailure notes that a check has failed on the subject in another run.
func (p *Prover) RecallFailure(command string, subject Subject) {
	p.failedOn[checkKey{command, subject.digest()}] = true
}

// Subject is what a round proves.
type Subject struct {
	Patch  []layer.Edit // sorted by path
	Output []byte       // the result that the model submitted, if it has
	// IsBaseline says that nothing has changed, so that the checks needn't run a second time to be compared.
	IsBaseline bool
}

// edit returns the patch's edit of a file, or the zero Edit if it has none.
func (s Subject) edit(name string) layer.Edit {
	byPath := func(e layer.Edit, name string) int { return cmp.Compare(e.Path, name) }
	if i, found := slices.BinarySearchFunc(s.Patch, name, byPath); found {
		return s.Patch[i]
	}
	return layer.Edit{}
}

func (s Subject) digest() string {
	hash := sha256.New()
	for _, edit := range s.Patch {
		fmt.Fprintf(hash, "%q %o %s\n", edit.Path, edit.Mode, edit.ID)
	}
	hash.Write(s.Output)
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// Verdict is how a round went.
type Verdict struct {
	Ending  *event.Ending // how the run ends unless it is repaired; nil if the patch is proved
	Repair  string        // what to tell the model; empty if it is proved, or gets no further try
	Altered []string      // the files that the checks changed
	Proof   event.Proof
}

// Prove runs one round of the visible checks, and logs it.
func (p *Prover) Prove(ctx context.Context, subject Subject) (Verdict, error) {
	r := p.newRound(subject)
	// A patch reaches a step only if it has passed those before it.
	for _, step := range []func(context.Context) error{
		r.runChecks, r.compareWithBaseline, r.checkAltered, r.checkLost,
		r.checkOldTests, r.checkGaps, r.checkReproduced, r.checkFlaky,
	} {
		if err := step(ctx); err != nil {
			return Verdict{}, err
		}
		if r.verdict.Ending != nil {
			break
		}
	}
	r.addNotes()
	return r.end(ctx), nil
}

// ProveHidden runs the hidden checks on a patch that Prove has passed. If one fails, the error is the ending.
func (p *Prover) ProveHidden(ctx context.Context, subject Subject) error {
	var failed []result
	rest := slices.DeleteFunc(slices.Clone(p.task.Checks), func(check task.Command) bool { return !check.Hidden })
	for len(rest) > 0 {
		// A suite's checks were a task's visible ones, where one may build what the next tests. So they share a fork.
		together := 1
		for p.task.Evaluated() && together < len(rest) && rest[together].Files == rest[0].Files {
			together++
		}
		results, err := p.runHidden(ctx, subject, rest[:together])
		if err != nil {
			return err
		}
		if broken := results[0]; broken.isInstall {
			ending := reason.HiddenChecksFailed.End("the hidden check %s did not run, since install failed before it: %s",
				rest[0].Name, broken.check.Name)
			broken.check, broken.output = rest[0], "install failed:\n"+broken.output
			p.log(ctx, broken, subject.digest())
			if len(failed) > 0 {
				break // a check that ran and failed says more
			}
			return ending.WithHint("install passed on this patch before, so it may be unreliable")
		}
		rest = rest[together:]
		for _, ran := range results {
			if problem := p.hiddenProblem(subject, ran); problem != "" {
				ran.passed, ran.output = false, ran.output+"\n"+problem
			}
			p.log(ctx, ran, subject.digest())
			if !ran.passed {
				failed = append(failed, ran)
			}
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return reason.HiddenChecksFailed.End(
		"the patch passes the checks that the model knew of, and fails these hidden ones: %s", names(failed))
}

// runHidden runs, on one fork, hidden checks that have the same files. A failed install is the only result.
func (p *Prover) runHidden(ctx context.Context, subject Subject, checks []task.Command) ([]result, error) {
	return p.inSession(ctx, p.placeOf(subject, p.checkout.Glance), subject, func(s *session) ([]result, error) {
		if broken, err := s.install(ctx); err != nil || broken != nil {
			return broken, err
		}
		// The visible checks may build what the hidden ones test. A suite's own checks do that themselves.
		if !p.inWorkspace(subject) && !p.task.Evaluated() {
			if _, err := s.runAll(ctx, p.visible, ""); err != nil {
				return nil, err
			}
		}
		if err := s.withoutOwnTests(); err != nil {
			return nil, err
		}
		if err := s.addHiddenFiles(checks[0].Files); err != nil {
			return nil, err
		}
		return s.runAll(ctx, checks, "")
	})
}

// Failing runs the visible checks on the work as it stands, and describes their failures for the model.
// The text is empty if they pass. This doesn't count as a round: nothing is logged, and nothing proved.
func (p *Prover) Failing(ctx context.Context, subject Subject) (string, error) {
	results, err := p.glance(event.WithSink(ctx, func(event.Event) {}), subject, "")
	return describeFailures(failures(results)), err
}

// FailFinalize logs a finalize command that failed as a round of its own: a formatter fails on code that doesn't parse.
func (p *Prover) FailFinalize(ctx context.Context, command task.Command, outcome workspace.Outcome) Verdict {
	p.rounds++
	failed := []result{{check: command, outcome: outcome, output: outcome.Text()}}
	p.log(ctx, failed[0], "") // it may also be a check, which has not failed on any patch, nor on the baseline
	r := p.newRound(Subject{})
	r.verdict.Proof.CheckedOn = event.OnWorkspace
	r.fail(describeFailures(failed), checksFailed(failed))
	r.noteRefusals()
	return r.end(ctx)
}

// log records a check of the present round, on the subject that has the digest.
func (p *Prover) log(ctx context.Context, ran result, digest string) {
	check := event.Check{
		Name: ran.check.Name, Command: ran.check.Run, Hidden: ran.check.Hidden,
		Round: p.rounds, Subject: digest,
		Passed: ran.passed, ExitCode: ran.outcome.ExitCode, Output: ran.output, DurationMS: ran.took.Milliseconds(),
	}
	event.Emit(event.WithCall(ctx, "", event.PhaseChecks), &check)
	p.remember(check)
}

// A place shows the workspace in some state, for as long as use runs.
type place func(ctx context.Context, use func(*checkout.Fork) error) error

// withPatch is the baseline plus the patch.
func (p *Prover) withPatch(patch []layer.Edit) place {
	return func(ctx context.Context, use func(*checkout.Fork) error) error {
		return p.checkout.Fork(ctx, patch, use)
	}
}

// inWorkspace reports whether the subject is checked in the folder as the model left it.
func (p *Prover) inWorkspace(subject Subject) bool {
	return p.task.Verify == "workspace" || p.task.Verify != "clean" && len(subject.Patch) == 0
}

// placeOf is where the task's verify says that the subject is checked.
func (p *Prover) placeOf(subject Subject, workspace place) place {
	if p.inWorkspace(subject) {
		return workspace
	}
	return p.withPatch(subject.Patch)
}

// glance runs the visible checks on the work as it stands.
func (p *Prover) glance(ctx context.Context, subject Subject, phase string) ([]result, error) {
	return p.inSession(ctx, p.checkout.Glance, subject, func(s *session) ([]result, error) {
		return s.runAll(ctx, p.visible, phase)
	})
}
