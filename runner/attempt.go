package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/agent"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/runner/internal/resume"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// loadAttempt reads how an attempt stands. One that was killed has the status interrupted.
func (r *run) loadAttempt(number int) (a attempted, started bool) {
	stored, err := runlog.Load(runlog.AttemptDir(r.dir, number))
	if err != nil {
		return attempted{number: number}, false
	}
	a = attempted{number: number, result: stored.Result}
	for _, e := range stored.Events {
		if check, ok := e.Data.(*event.Check); ok {
			earlierRound := func(other event.Check) bool { return other.Round != check.Round }
			a.checks = append(slices.DeleteFunc(a.checks, earlierRound), *check)
			if !check.Passed {
				a.failed = append(a.failed, *check)
			}
		}
	}
	if !fspath.Exists(filepath.Join(stored.Dir, runlog.ResultFile)) {
		a.result.Status = event.Interrupted
	}
	return a, true
}

// runAttempt begins an attempt, or goes on with one that was cut short.
func (r *run) runAttempt(
	ctx context.Context, number int, prompt event.UserMessage, pool *agent.Pool,
) (attempted, error) {
	child, err := r.newAttempt(number, prompt, pool)
	if err != nil {
		return attempted{}, reason.AttemptFailed.Wrap(err)
	}
	log, first, err := child.openAttemptLog(number)
	if err != nil {
		return attempted{}, reason.RunFolder.Wrap(fmt.Errorf("attempt %d: %w", number, err))
	}
	outcome := child.runToEnd(ctx, log, first)
	a, _ := r.loadAttempt(number)
	a.result = outcome.Result // which is known even if the disk was too full for it
	return a, nil
}

func (r *run) newAttempt(number int, prompt event.UserMessage, pool *agent.Pool) (*run, error) {
	changed, err := r.checkout.Changed()
	if err != nil {
		return nil, err
	}
	p := &plan{Rules: r.Rules}
	p.Task = attemptTask(r.Task, number, len(changed) > 0)
	p.Exclude = append([]string{r.dir}, r.Exclude...)
	label := fmt.Sprint("attempt ", number)
	opts := Options{
		Version: r.opts.Version, Driver: r.opts.Driver, Debug: r.opts.Debug, Pool: pool,
		Observe: func(e event.Event, _ []byte) { r.journal.relay(label, e) },
	}
	if r.opts.Replay != "" {
		opts.Replay = runlog.AttemptDir(r.opts.Replay, number)
	}
	if err := p.openModels(opts); err != nil {
		return nil, err
	}
	p.warnings = nil // the run has given them
	return &run{
		plan: p, opts: opts, id: statedir.AttemptID(r.id, number), dir: runlog.AttemptDir(r.dir, number),
		parent: r, prompt: prompt,
	}, nil
}

// attemptTask leaves out what the run has done already, and gives the attempt its model.
func attemptTask(t *task.Task, number int, prepared bool) *task.Task {
	own := *t
	own.Attempts, own.Prepare, own.SkipIf, own.Context = task.Attempts{}, nil, nil, nil
	own.Workspace.Isolate = true
	if ladder := t.Attempts.Models; len(ladder) > 0 {
		own.Model = ladder[number-1]
	}
	if prepared && own.Expect == "changes" { // the run's patch has some, whatever the attempt adds
		own.Expect = "any"
	}
	if prepared && own.Verify == "clean" { // its baseline has what prepare wrote, on which setup must never run
		own.Verify = "auto"
	}
	return &own
}

func (r *run) openAttemptLog(number int) (*runlog.Log, event.Data, error) {
	resolved, _ := json.Marshal(r.Task)
	events, err := runlog.Read(r.dir)
	if err == nil {
		r.past = resume.Recall(events, "")
		log, err := r.continueLog()
		return log, &event.RunResumed{Model: r.modelID(), Task: resolved, Workspace: r.Workspace, Scripted: r.scripted}, err
	}
	// A kill may have left a folder with an empty log. Any other is refused, since it is not empty.
	if info, err := os.Stat(filepath.Join(r.dir, runlog.EventsFile)); err == nil && info.Size() == 0 {
		_ = os.RemoveAll(r.dir)
	}
	log, err := runlog.Create(r.dir, r.Mask)
	if err == nil {
		r.takeOutputs()
	}
	return log, &event.RunStarted{
		RunID: r.id, Agentrun: r.opts.Version, Name: r.Task.Name, Model: r.modelID(), Task: resolved,
		Workspace: r.Workspace, Isolated: true, Scripted: r.scripted, Attempt: number,
	}, err
}

// takeOutputs gives a new attempt the whole text of the outputs that its prompt has cut, where its tools may read.
func (r *run) takeOutputs() {
	from, to := r.parent.outputs.Dir, filepath.Join(r.dir, runlog.OutputsDir)
	_ = os.CopyFS(to, os.DirFS(from)) // a file that is missing is a tool's error, which the model can work around
	r.prompt.Attached = strings.ReplaceAll(r.prompt.Attached, from, to)
}

// checkAttempts refuses the ways to start or continue a run that its attempts rule out.
func checkAttempts(t *task.Task, opts Options, how Resumption) error {
	switch {
	case t.Attempts.Total() == 0:
		return nil
	case opts.Conversation != nil:
		return usageError("a task with attempts can't be served: each attempt is a conversation of its own",
			"remove attempts")
	case how.Message != "" || how.From != "":
		return usageError("a run with attempts has no one conversation to go on with",
			"resume it without --message and --from, or start a new run on its patch")
	}
	return nil
}
