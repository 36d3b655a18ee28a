package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/policy"
	"agentrun/runner/internal/inbox"
	"agentrun/runner/internal/resume"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// Resumption says how a run goes on.
type Resumption struct {
	Message string // a follow-up
	From    string // a checkpoint to fork at, into a new run
	// UseModel lets the task's model take over a run that was replayed.
	UseModel bool
	// Adjust may change the stored task, to raise a limit or to swap the model.
	Adjust func(*task.Task) error
}

// Resume continues the run in dir. Its errors are as Run's.
func Resume(ctx context.Context, dir string, how Resumption, opts Options) (Outcome, error) {
	stored, err := loadStopped(dir)
	if err != nil {
		return Outcome{}, err
	}
	switch {
	case stored.Started().CheckOnly:
		return Outcome{}, usageError(dir+" is from agentrun check, so no model can go on with it",
			"check again; if it was killed, agentrun rollback first")
	case stored.Started().Attempt > 0:
		return Outcome{}, usageError(dir+" is one attempt of a run", "resume the run, whose folder is two levels up")
	case how.From == "" && opts.Out != "":
		return Outcome{}, usageError("a resumed run stays in its folder", "--out goes with --from, which makes a new run")
	case how.Message == "" && how.From == "" && isComplete(stored.Run):
		_ = statedir.CleanUp(stored.Started().RunID) // it may have been killed in its last instant
		return Outcome{Dir: dir, Result: stored.Result}, nil
	}
	t, err := stored.revealedTask()
	if err != nil {
		return Outcome{}, err
	}
	moved := opts.Workspace != ""
	if !moved && t.Workspace.Repo == "" { // a run that clones has no workspace to go back to
		opts.Workspace = stored.workspace
	}
	if opts.Org, err = stored.org(opts.Org); err != nil {
		return Outcome{}, err
	}
	if err := checkAttempts(t, opts, how); err != nil {
		return Outcome{}, err
	}
	hadAgent := t.Agent != nil
	if how.Adjust != nil {
		if err := how.Adjust(t); err != nil {
			return Outcome{}, err
		}
	}
	if hadAgent != (t.Agent != nil) {
		return Outcome{}, usageError("a model can't take over an agent's run, nor an agent a model's", "start a new run")
	}
	if !how.UseModel && stored.replay != "" { // a replay must not turn into a paid run unasked
		opts.Replay = stored.replay
		if !fspath.Exists(stored.replay) {
			return Outcome{}, usageError("the run played the replies of "+stored.replay+", which is not here",
				"let a model take over with --model")
		}
	}
	p, err := newPlan(t, opts)
	if err != nil {
		return Outcome{}, err
	}
	if how.From != "0" { // a fork from the baseline keeps none of them
		if err := p.judgeEarlierChanges(stored); err != nil {
			return Outcome{}, err
		}
	}
	resolved, err := p.storedTask(t)
	if err != nil {
		return Outcome{}, err
	}

	r := &run{plan: p, opts: opts, id: stored.Started().RunID, dir: dir, moved: moved}
	resumed := &event.RunResumed{
		Model: p.modelID(), Task: resolved, TaskSHA256: p.digest(t),
		Workspace: p.Workspace, Scripted: p.scripted, Replay: opts.Replay, PolicyFile: opts.policyFile(),
	}
	if how.From != "" {
		r.id, resumed.ForkedFrom = runlog.NewID(), r.id
	}
	log, events, err := r.reopen(ctx, stored, how.From)
	if err != nil {
		r.cleanUp()
		return Outcome{}, err
	}
	r.past = resume.Recall(events, how.Message)
	return r.runToEnd(ctx, log, resumed), nil
}

// judgeEarlierChanges refuses to go on from changes that the policy has come to deny, since exit 0 would vouch for them.
func (p *plan) judgeEarlierChanges(stored *storedRun) error {
	// A run without a store has no changes, and a damaged one is reported when it is opened.
	summary, _ := checkpoint.PatchOf(stored.store(), io.Discard)
	decide := p.ByName(policy.Write)
	for _, change := range summary.Changes {
		for _, name := range []string{change.Path, cmp.Or(change.From, change.Path)} {
			if decision := decide(name); !decision.Allowed {
				return reason.Denied.End("the run has changed %q, which %s now denies", name, decision.Rule).
					WithHint("roll that change back first, or start again")
			}
		}
	}
	return nil
}

// isComplete reports whether the run ended well, and nothing has happened to it since.
func isComplete(stored *runlog.Run) bool {
	_, finishedLast := stored.Events[len(stored.Events)-1].Data.(*event.Result)
	return finishedLast && stored.Result.ExitCode == 0 && fspath.Exists(filepath.Join(stored.Dir, runlog.ResultFile)) &&
		len(inbox.Waiting(stored.Dir)) == 0
}

// reopen locks the workspace, and then opens the log: the run's own, or a fork's. It
// returns the events to go on from. If it fails, the stored run is as it was.
func (r *run) reopen(ctx context.Context, stored *storedRun, from string) (*runlog.Log, []event.Event, error) {
	if err := r.lock(); err != nil {
		return nil, nil, err
	}
	if from != "" {
		return r.fork(ctx, stored, from)
	}
	log, err := r.continueLog()
	if errors.Is(err, runlog.ErrLive) {
		return nil, nil, errStillLive(r.dir)
	} else if err != nil {
		return nil, nil, reason.RunFolder.Wrap(err)
	}
	_ = runlog.Register(r.id, r.dir, true) // it may have moved
	return log, stored.Events, nil
}

// continueLog opens the log for another part of the run, which then has no result until that ends.
func (r *run) continueLog() (*runlog.Log, error) {
	log, err := runlog.Continue(r.dir, r.Mask)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(filepath.Join(r.dir, runlog.ResultFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

func errStillLive(dir string) error {
	return reason.RunIsLive.End("the run in %s is still going", dir).
		WithHint("send it a message with agentrun steer, or stop it first")
}
