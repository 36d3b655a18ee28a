package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
)

// attempted is an attempt that has stopped.
type attempted struct {
	number int
	result event.Result
	checks []event.Check // of its last round
	failed []event.Check // of any round
}

func (a attempted) won() bool { return a.result.Status == event.Succeeded }

func (a attempted) denied() bool { return a.result.Status == event.Denied }

// cutShort reports whether what stopped the attempt stops the whole run, and leaves the attempt to be resumed.
func (a attempted) cutShort() bool {
	switch a.result.Status {
	case event.Cancelled, event.Interrupted, event.EnvironmentError, event.Denied:
		return true
	case event.Limit:
		shared := []string{reason.MaxTime.Code, reason.MaxTokens.Code, reason.MaxCost.Code, reason.MaxBatchCost.Code}
		return slices.Contains(shared, a.result.ReasonCode)
	}
	return false
}

func (a attempted) ending() *event.Ending {
	return &event.Ending{Status: a.result.Status, Code: a.result.ReasonCode, Reason: a.result.Reason, Hint: a.result.Hint}
}

// makeAttempts is converse for a task with attempts. Each is a run of its own on a copy of the
// checkout. The patch that is taken is then proved here, as any other would be.
func (r *run) makeAttempts(ctx context.Context, opening []event.UserMessage) error {
	for _, message := range opening {
		if message.Kind == event.Prompt {
			event.Emit(ctx, &message)
			r.past.Prompt = message
		}
	}
	done, err := r.runAttempts(ctx)
	if len(done) == 0 {
		return cmp.Or(err, ctx.Err())
	}
	best := r.choose(done)
	// Even a run that is out of time leaves its best patch.
	if err := cmp.Or(r.adopt(context.WithoutCancel(ctx), best, done), err); err != nil {
		return err
	}
	if i := slices.IndexFunc(done, attempted.denied); i >= 0 && best.won() { // it was under way when the other passed
		return done[i].ending()
	}
	if !best.won() {
		ctx := event.WithCall(ctx, "", event.PhaseChecks)
		for _, check := range best.checks {
			event.Emit(ctx, &check)
		}
		if best.result.Proof != nil {
			event.Emit(ctx, best.result.Proof)
		}
		if i := slices.IndexFunc(done, attempted.cutShort); i >= 0 {
			return done[i].ending()
		}
		ending := best.ending()
		ending.Reason = fmt.Sprintf("none of %s passed; in the nearest, number %d, %s",
			spelling.Count(len(done), "attempt"), best.number, ending.Reason)
		if ending.Status == event.Limit {
			ending.Hint = "" // it speaks of resuming that attempt, which is over
		}
		return ending
	}
	if err := r.recallFailures(best, done); err != nil {
		return err
	}
	verdict, err := r.check(ctx)
	if err != nil {
		return err
	}
	return r.conclude(ctx, verdict)
}

// recallFailures tells the proof which checks failed on the winner's patch in any attempt, since those are flaky.
func (r *run) recallFailures(winner attempted, all []attempted) error {
	subject, err := r.subject()
	if err != nil {
		return err
	}
	for _, a := range all {
		for _, failed := range a.failed {
			if slices.ContainsFunc(winner.checks, func(check event.Check) bool { return check.Subject == failed.Subject }) {
				r.prover.RecallFailure(failed.Command, subject)
			}
		}
	}
	return nil
}

// choose returns the winner, or else the nearest miss.
func (r *run) choose(done []attempted) attempted {
	// Two may pass side by side. If a resume took the other, the hidden checks could choose among them.
	for _, earlier := range r.past.Tally.Result.Attempts {
		i := slices.IndexFunc(done, func(a attempted) bool { return a.number == earlier.Number })
		if i >= 0 && earlier.Chosen && done[i].won() {
			return done[i]
		}
	}
	if i := slices.IndexFunc(done, attempted.won); i >= 0 {
		return done[i]
	}
	return slices.MaxFunc(done, func(a, b attempted) int {
		return cmp.Or(slices.Compare(nearness(a), nearness(b)), a.number-b.number)
	})
}

// nearness orders the attempts that failed: the further one got, the greater.
func nearness(a attempted) []int {
	passed, fixed := 0, 0
	for _, check := range a.result.Checks {
		if check.Passed {
			passed++
		}
	}
	if proof := a.result.Proof; proof != nil {
		fixed = len(proof.Tests.Fixed) - len(proof.Tests.Lost)
	}
	return []int{min(len(a.result.Changes), 1), min(len(a.result.Checks), 1), fixed, passed}
}

// runAttempts starts attempts in order until one wins, one is cut short, or none is left. It
// returns those that have stopped, in the order in which they did, with those of earlier parts first.
func (r *run) runAttempts(ctx context.Context) (done []attempted, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limits := r.Task.Limits
	pool := r.opts.Pool.Share(limits.Tokens, limits.CostUSD)
	var waiting []int
	for number := 1; number <= r.Task.Attempts.Total(); number++ {
		earlier, started := r.loadAttempt(number)
		pool.ChargeShare(earlier.result.Usage)
		if started {
			r.logAttempt(ctx, earlier)
		}
		if started && !earlier.cutShort() {
			done = append(done, earlier)
		} else {
			waiting = append(waiting, number)
		}
	}

	type report struct {
		attempted
		err error
	}
	reports := make(chan report)
	over := slices.ContainsFunc(done, attempted.won)
	for number := 1; number <= r.Task.Attempts.Total() && r.past.HasBaseline; number++ {
		if over || !slices.Contains(waiting, number) { // it won't go on, and a kill may have left its copy
			_ = statedir.CleanUp(statedir.AttemptID(r.id, number)) // runs prune gets whatever is left
		}
	}
	for running := 0; ; running-- {
		for ; !over && ctx.Err() == nil && len(waiting) > 0 && running < max(r.Task.Attempts.Parallel, 1); running++ {
			number, prompt := waiting[0], withEarlierFailures(r.past.Prompt, done)
			waiting = waiting[1:]
			go func() {
				a, err := r.runAttempt(ctx, number, prompt, pool)
				reports <- report{a, err}
			}()
		}
		if running == 0 {
			return done, err
		}
		stopped := <-reports
		if stopped.err != nil {
			err, over = cmp.Or(err, stopped.err), true
			continue
		}
		r.logAttempt(ctx, stopped.attempted)
		done = append(done, stopped.attempted)
		over = over || stopped.won() || stopped.cutShort()
		if stopped.won() {
			stop(reason.Outrun.End("attempt %d passed first", stopped.number))
		} else if stopped.denied() {
			stop(reason.Cancelled.End("attempt %d met a denial, and on_deny is fail", stopped.number))
		}
	}
}

func (r *run) logAttempt(ctx context.Context, a attempted) {
	logged := event.Attempt{
		Number: a.number, Model: a.result.Model, Status: a.result.Status, ReasonCode: a.result.ReasonCode,
		Steps: a.result.Steps, Usage: a.result.Usage,
	}
	known := slices.ContainsFunc(r.journal.snapshot().Result.Attempts, func(other event.Attempt) bool {
		return other.Number == logged.Number && other.Status == logged.Status && other.Steps == logged.Steps
	})
	if !known {
		event.Emit(ctx, &logged)
	}
}

// withEarlierFailures tells a new attempt, briefly, what not to repeat.
func withEarlierFailures(prompt event.UserMessage, earlier []attempted) event.UserMessage {
	const mostTold, outputSize = 3, 1200
	if len(earlier) == 0 {
		return prompt
	}
	var text strings.Builder
	text.WriteString("Earlier attempts at this task failed. Their changes are gone, and you start afresh.")
	for _, a := range earlier[max(0, len(earlier)-mostTold):] {
		var paths []string
		for _, change := range a.result.Changes {
			paths = append(paths, change.Path)
		}
		fmt.Fprintf(&text, "\n\nAttempt %d changed %s. It ended so: %.400s", a.number,
			cmp.Or(spelling.List(paths), "nothing"), a.result.Reason)
		if i := slices.IndexFunc(a.checks, func(check event.Check) bool { return !check.Passed }); i >= 0 {
			output := a.checks[i].Output
			fmt.Fprintf(&text, "\n$ %s\n%s", a.checks[i].Command,
				strings.ToValidUTF8(output[max(0, len(output)-outputSize):], ""))
		}
	}
	prompt.Attached = strings.TrimSpace(prompt.Attached + "\n\n" + text.String())
	return prompt
}

// adopt brings an attempt's patch into the run's own checkout, where it is judged and saved like any other change.
func (r *run) adopt(ctx context.Context, a attempted, all []attempted) error {
	chosen := event.AttemptChosen{Number: a.number, Message: a.result.Message, Output: a.result.Output}
	for _, other := range all { // a reviewer should also know what a loser tried
		chosen.Denials = append(chosen.Denials, other.result.Denials...)
	}
	event.Emit(ctx, &chosen)
	for _, change := range a.result.Unpatched {
		event.Warn(ctx, "attempt %d's change to %s is not in its patch: %s", a.number, change.Path, change.Reason)
	}
	dir := runlog.AttemptDir(r.dir, a.number)
	patch, err := runlog.ReadPart(dir, runlog.PatchFile, maxPatch)
	if err != nil {
		return reason.RunFolder.Wrap(err)
	}
	_, err = r.checkout.Workspace.Watch(ctx, func() error {
		plan, err := checkpoint.ReadPatch(patch, r.checkout.Root)
		if err != nil {
			return err
		}
		return plan.Apply()
	})
	if errors.Is(err, checkpoint.ErrConflict) {
		return reason.Conflict.End("someone has changed the workspace meanwhile: %v", err).
			WithHint("undo those edits and resume the run, or take the patch in %s", dir)
	} else if err != nil {
		return reason.ApplyFailed.Wrap(err)
	}
	return nil
}
