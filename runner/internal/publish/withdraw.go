package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/internal/event"
	"agentrun/runner/internal/publish/forge"
)

// withdraw closes the open pull request of a task that has found nothing to do, and deletes its branch.
func (s *pullStep) withdraw(ctx context.Context) error {
	switch {
	case len(s.run.Result.Unpatched) > 0:
		return skip("the patch carries none of the run's changes")
	case s.open == nil:
		return s.finishWithdrawal(ctx)
	case s.run.Result.Proof != nil && s.run.Result.Proof.Before == event.BeforeFailed:
		return skip("the patch is empty, but the checks fail on the base, so it stays open")
	case s.tip.foreign():
		return skip("there is nothing to do, but the branch has someone else's commits, so it stays open")
	case slices.Contains(s.run.Result.Uncommitted, event.AnyStaged):
		return skip("there is nothing to do, but the run began with staged changes, so it stays open")
	}
	// After a run in place, the next one finds the fix in the folder, though the base branch still lacks it.
	if uncommitted := s.run.Result.Uncommitted; len(uncommitted) > 0 {
		diff, err := s.forge.Diff(ctx, s.open.Number)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(uncommitted, diff.Changes) {
			return skip("there is nothing to do, but the run began with uncommitted changes " +
				"to the pull request's files, so it stays open")
		}
	}
	base, err := s.baseCommit(ctx)
	if err != nil {
		return err
	}
	if err := s.skipSuperseded(ctx, base); err != nil {
		return err
	}
	return s.write(closed, func() error {
		pull, mark := *s.open, s.mark
		pull.State, mark.Withdrawn, mark.Content = forge.Closed, true, ""
		_, earlier := cutMarker(pull.Body)
		pull.Body = mark.on(fmt.Sprintf("**Closed: a later run, on %.12s, found nothing to do.**\n\n%s", base, earlier))
		if err := s.forge.EditPull(ctx, pull); err != nil {
			return err
		}
		s.show(pull)
		return s.deleteBranch(ctx)
	})
}

// finishWithdrawal finishes a withdrawal that was cut off before the branch was deleted.
func (s *pullStep) finishWithdrawal(ctx context.Context) error {
	if s.out.Action != closed { // it is closed if an earlier try did that, and lost the reply
		s.out.Action, s.out.Reason = skipped, "there is nothing to do"
	}
	if len(s.pulls) == 0 || s.pulls[0].State != forge.Closed || !pullMarker(s.pulls[0]).Withdrawn || s.DryRun {
		return nil
	}
	return s.deleteBranch(ctx)
}

// deleteBranch reports a refusal without failing, since the pull request is closed all the same.
func (s *pullStep) deleteBranch(ctx context.Context) error {
	if !s.tip.ours {
		return nil
	}
	err := s.remote.Push(ctx, s.out.Branch, s.tip.id, plumbing.ZeroHash, nil)
	if _, transient := forge.Transient(err); err != nil && !transient && ctx.Err() == nil {
		s.out.Reason = s.mask.String("its branch could not be deleted: " + err.Error())
		return nil
	}
	return err
}
