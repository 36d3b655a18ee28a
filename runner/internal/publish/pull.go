package publish

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/gitremote"
	"agentrun/internal/reason"
	"agentrun/internal/xslices"
	"agentrun/runner/internal/publish/forge"
	"agentrun/runner/report"
	"agentrun/runner/task"
)

// pullStep is one try at bringing the branch and its pull request up to date.
type pullStep struct {
	step
	settings *task.PullRequest
	scratch  string // a temporary folder, while the patch is submitted

	// How things stand.
	refs  *gitremote.Listing
	base  string
	pulls []forge.Pull // the branch's, the newest first
	open  *forge.Pull
	mark  marker // the open one's
	tip   tip
}

func (s step) pullRequest(ctx context.Context) error {
	s.out.Branch = s.branch()
	return (&pullStep{step: s, settings: s.Task.Publish.PullRequest}).update(ctx)
}

func (s *pullStep) update(ctx context.Context) error {
	if !s.run.Passed() && (!s.AllowFailed || len(s.run.Patch) == 0) {
		// An earlier run's pull request stays, so it is named. If the forge can't say, the run's failure is the news.
		pulls, _ := s.forge.Pulls(ctx, s.out.Branch)
		if at := slices.IndexFunc(pulls, isOpen); at >= 0 {
			s.show(pulls[at])
		}
		return s.skipFailed()
	}
	if err := s.readState(ctx); err != nil {
		return err
	}
	if s.mark.Closes != "" && s.settings.Closes != "" && s.mark.Closes != s.settings.Closes {
		return reason.BranchTaken.End(
			"the branch %s has an open pull request for issue %.20s, and this run is for issue %s",
			s.out.Branch, s.mark.Closes, s.settings.Closes).
			WithHint("give each issue a branch of its own, with a variable in pull_request.branch")
	}
	if len(s.run.Patch) == 0 {
		return s.withdraw(ctx)
	}
	return s.submit(ctx)
}

// readState finds out how the branch and its pull requests stand.
func (s *pullStep) readState(ctx context.Context) (err error) {
	branch := s.out.Branch
	s.refs, err = s.remote.List(ctx)
	if err != nil {
		return err
	}
	s.base = cmp.Or(s.settings.Base, s.refs.DefaultBranch())
	ref := strings.TrimPrefix(s.Task.Workspace.Ref, "refs/heads/")
	if s.settings.Base == "" && !s.refs.Tip(ref).IsZero() {
		s.base = ref
	}
	switch {
	case s.refs.Tip(s.base).IsZero():
		return reason.NoBase.End("%s has no branch %q", s.at.Project, s.base).
			WithHint("name the branch to merge into in pull_request.base")
	case branch == s.base || branch == s.refs.DefaultBranch():
		return reason.BranchTaken.End("%s is the base or the default branch, which publish never pushes", branch).
			WithHint("name another in pull_request.branch")
	}
	s.pulls, err = s.forge.Pulls(ctx, branch)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(s.pulls, isOpen); at >= 0 {
		s.open = &s.pulls[at]
		s.mark = pullMarker(*s.open)
		s.show(*s.open)
	} else if len(s.pulls) > 0 {
		s.show(s.pulls[0])
	}
	s.tip, err = readTip(ctx, s.refs, branch)
	return err
}

func isOpen(pull forge.Pull) bool { return pull.State == forge.Open }

// show makes pull the one that the outcome names.
func (s *pullStep) show(pull forge.Pull) {
	s.out.URL, s.out.Number, s.out.State = pull.URL, pull.Number, string(pull.State)
}

// baseCommit returns the run's base_commit, if it is on the base branch. Any other would bring its own
// history into the pull request, which no policy has judged.
func (s *pullStep) baseCommit(ctx context.Context) (plumbing.Hash, error) {
	claimed := s.run.Result.BaseCommit
	if !plumbing.IsHash(claimed) {
		return plumbing.ZeroHash, badRun("its base_commit is %.70q", claimed).
			WithHint("a pull request needs a run in a repository that has a commit, and names commits by SHA-1")
	}
	commit := plumbing.NewHash(claimed)
	onBase, err := s.contains(ctx, s.refs.Tip(s.base), commit)
	if err == nil && !onBase {
		err = reason.WrongBase.End("the run began at commit %.12s, which is not on the branch %s of %s",
			commit, s.base, s.at.Project).
			WithHint("push that commit, or name its branch in pull_request.base, or run the task again on %s", s.base)
	}
	return commit, err
}

func (s *pullStep) contains(ctx context.Context, head, commit plumbing.Hash) (bool, error) {
	if head == commit {
		return true, nil
	}
	return s.forge.Contains(ctx, head.String(), commit.String())
}

// skipSuperseded skips the run if the open pull request comes from one on a later commit of the base branch.
func (s *pullStep) skipSuperseded(ctx context.Context, base plumbing.Hash) error {
	if s.open == nil || !s.tip.ours || base == s.refs.Tip(s.base) || base == s.tip.parent {
		return nil
	}
	if later, err := s.contains(ctx, s.tip.parent, base); !later || err != nil {
		return err
	}
	if onBase, err := s.contains(ctx, s.refs.Tip(s.base), s.tip.parent); !onBase || err != nil {
		return err
	}
	return skip("the pull request holds a run on a later commit")
}

// submit pushes the patch, and opens or updates its pull request.
func (s *pullStep) submit(ctx context.Context) error {
	base, err := s.baseCommit(ctx)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "agentrun-publish-")
	if err != nil {
		return reason.PublishFailed.Wrap(err)
	}
	defer os.RemoveAll(scratch)
	s.scratch, _ = fspath.Real(scratch)
	proposed, err := s.propose(ctx, base)
	if err != nil {
		return err
	}
	if err := s.checkSecrets(proposed); err != nil {
		return err
	}
	s.run.Result.Changes = proposed.changes // what was judged, and not what the run says
	want := marker{Change: changeID(s.run.Patch), Closes: s.settings.Closes}
	want.Commit = digest(base.String(), proposed.tree.String())
	verdict := fmt.Sprint(s.run.Passed(), s.run.Result.Verified)
	want.Content = digest(want.Commit, s.title(), s.base, want.Closes, verdict)
	if err := s.skipHandled(ctx, want, proposed); err != nil {
		return err
	}
	if err := s.push(ctx, proposed, want); err != nil {
		return err
	}
	return s.syncPull(ctx, want)
}

// checkSecrets refuses a patch that holds a token, which the run's own job may not have known and so not kept out.
func (s *pullStep) checkSecrets(proposed *proposal) error {
	texts := []io.Reader{bytes.NewReader(s.run.Patch)}
	for _, blob := range proposed.objects.Blobs { // in the patch, a binary file is compressed
		content, _ := blob.Reader() // memory can't fail
		texts = append(texts, content)
	}
	if secret, _ := s.mask.Find(io.MultiReader(texts...)); secret != "" {
		return reason.Denied.End("the patch is refused: it holds the value of %s", secret)
	}
	return nil
}

// skipHandled skips a patch that needs no pull request, because people or a later run have dealt with it.
func (s *pullStep) skipHandled(ctx context.Context, want marker, proposed *proposal) error {
	base := proposed.parent
	if err := s.skipSuperseded(ctx, base); err != nil || s.mark.Change == want.Change {
		return err
	}
	for i, pull := range s.pulls {
		mark := pullMarker(pull)
		if i == 0 && mark.Change == "" && s.holds(proposed) { // a person has replaced its description
			mark = want
		}
		if isOpen(pull) || mark.Change != want.Change || mark.Withdrawn && pull.State == forge.Closed {
			continue
		}
		if pull.State == forge.Closed {
			s.show(pull)
			return skip("a person closed the pull request for this patch")
		}
		// If the run began after the merge, the change has been undone since and is needed again.
		if plumbing.IsHash(pull.MergeCommit) {
			if again, err := s.contains(ctx, base, plumbing.NewHash(pull.MergeCommit)); again || err != nil {
				return err
			}
		}
		s.show(pull)
		return skip("this patch is merged")
	}
	return nil
}

// holds reports whether the branch is the proposed commit already.
func (s *pullStep) holds(proposed *proposal) bool {
	return s.tip.ours && s.tip.parent == proposed.parent && s.tip.tree == proposed.tree
}

func (s *pullStep) push(ctx context.Context, proposed *proposal, want marker) error {
	switch {
	case s.holds(proposed):
		return nil
	case s.tip.foreign() && s.mark.Commit == want.Commit: // someone has added to the commit of this very patch
		return nil
	case s.tip.foreign():
		if err := s.checkMerged(ctx); err != nil {
			return err
		}
	}
	if err := s.checkUnmoved(ctx, proposed); err != nil {
		return err
	}
	return s.write(createdOrUpdated(s.open != nil), func() error {
		commit, err := proposed.commit(s.title(), time.Now())
		if err != nil {
			return reason.PublishFailed.Wrap(err)
		}
		return s.remote.Push(ctx, s.out.Branch, s.tip.id, commit, proposed.objects)
	})
}

// checkMerged lets a branch with other people's commits be used again only once the base has them all.
func (s *pullStep) checkMerged(ctx context.Context) error {
	if s.open == nil && len(s.pulls) > 0 && s.pulls[0].State == forge.Merged {
		if merged, err := s.contains(ctx, s.refs.Tip(s.base), s.tip.id); merged || err != nil {
			return err
		}
	}
	return reason.BranchModified.End("the branch %s of %s has someone else's commits, and is left as it is",
		s.out.Branch, s.at.Project).
		WithHint("delete the branch once they are merged or no longer wanted, or name another in pull_request.branch")
}

// syncPull opens the pull request or brings its text up to date. The marker records the labels and
// reviewers once they have been added. They are not added again, so one that a person takes off stays off.
func (s *pullStep) syncPull(ctx context.Context, want marker) error {
	if len(s.settings.Labels)+len(s.settings.Reviewers) > 0 {
		want.Extras = digest(digest(s.settings.Labels...), digest(s.settings.Reviewers...))
	}
	if s.open != nil && s.mark == want {
		return nil
	}
	if s.open == nil {
		s.show(forge.Pull{})
	}
	return s.write(createdOrUpdated(s.open != nil), func() error {
		if s.mark.Extras != want.Extras {
			early := want
			early.Extras = s.mark.Extras
			if err := s.save(ctx, early); err != nil {
				return err
			}
			if err := s.addExtras(ctx); err != nil {
				return err
			}
		}
		return s.save(ctx, want)
	})
}

// save opens or edits the pull request, unless it has the marker already.
func (s *pullStep) save(ctx context.Context, mark marker) error {
	if s.open != nil && s.mark == mark {
		return nil
	}
	return s.post(mark, s.body, func(body string) (err error) {
		pull := forge.Pull{Branch: s.out.Branch, Draft: s.settings.Draft || !s.run.Passed()}
		if s.open != nil {
			pull = *s.open // whether it is still a draft is for people to say
		}
		pull.Base, pull.Title, pull.Body = s.base, s.title(), body
		if s.open == nil {
			pull, err = s.forge.OpenPull(ctx, pull)
		} else {
			err = s.forge.EditPull(ctx, pull)
		}
		if err == nil {
			s.open, s.mark = &pull, mark
			s.show(pull)
		}
		return err
	})
}

func (s *pullStep) body(limit int) string {
	result := s.run.Result
	if result.Status == event.Skipped { // only the model was: prepare made the patch
		result.Status = event.Succeeded
	}
	body := report.Post(result, s.run.Events, s.run.Patch, limit)
	if s.settings.Closes != "" {
		body += "\nCloses #" + s.settings.Closes + "\n"
	}
	return body
}

func (s *pullStep) addExtras(ctx context.Context) error {
	if labels := s.settings.Labels; len(labels) > 0 {
		if err := s.forge.AddLabels(ctx, forge.Thread{Number: s.open.Number, Pull: true}, labels); err != nil {
			return err
		}
	}
	reviewers := xslices.Map(s.settings.Reviewers, func(name string) string { return strings.TrimPrefix(name, "@") })
	if len(reviewers) == 0 {
		return nil
	}
	return s.forge.AddReviewers(ctx, s.open.Number, reviewers)
}
