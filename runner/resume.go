package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/secret"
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
	if runlog.Live(dir) {
		return Outcome{}, stillLive(dir)
	}
	stored, err := runlog.Load(dir)
	if err != nil {
		return Outcome{}, err
	}
	if how.From == "" && opts.Out != "" {
		return Outcome{}, &UsageError{Message: "a resumed run stays in its folder", Hint: "--out goes with --from, which makes a new run"}
	}
	if how.Message == "" && how.From == "" && complete(stored) {
		_ = runlog.CleanUp(stored.Started().RunID) // it may have been killed in its last instant
		return Outcome{Dir: dir, Result: stored.Result}, nil
	}
	t, workspace, err := storedTask(stored)
	if err != nil {
		return Outcome{}, err
	}
	if err := revealSecrets(t); err != nil {
		return Outcome{}, err
	}
	moved := opts.Workspace != ""
	if opts.Workspace = cmp.Or(opts.Workspace, workspace); !moved && t.Workspace.Repo != "" {
		opts.Workspace = "."
	}
	if opts.Org, err = storedOrg(stored, opts.Org); err != nil {
		return Outcome{}, err
	}
	hadAgent := t.Agent != nil
	if how.Adjust != nil {
		if err := how.Adjust(t); err != nil {
			return Outcome{}, err
		}
	}
	if hadAgent != (t.Agent != nil) {
		return Outcome{}, &UsageError{Message: "a model can't take over an agent's run, nor an agent a model's", Hint: "start a new run"}
	}
	if !how.UseModel {
		if opts.Replay, err = storedReplay(stored); err != nil {
			return Outcome{}, err
		}
	}
	p, err := newPlan(t, opts)
	if err != nil {
		return Outcome{}, err
	}

	r := &run{plan: p, opts: opts, id: stored.Started().RunID, dir: dir}
	resolved, _ := json.Marshal(t)
	resumed := &event.RunResumed{Model: p.modelID(), Task: resolved, Workspace: p.workspace, Scripted: p.scripted, Replay: opts.Replay}
	if opts.Org != nil {
		resumed.PolicyFile = opts.Org.File
	}
	log, events, err := r.reopen(ctx, stored, how.From, resumed)
	if err != nil {
		r.cleanUp()
		return Outcome{}, err
	}
	r.past = recall(events, how.Message)
	r.past.moved = moved
	return r.live(ctx, log, resumed), nil
}

// complete reports whether the run ended well, and nothing has happened to it since.
func complete(stored *runlog.Run) bool {
	_, finishedLast := stored.Events[len(stored.Events)-1].Data.(*event.Result)
	return finishedLast && stored.Result.ExitCode == 0 && exists(filepath.Join(stored.Dir, runlog.ResultFile)) && len(runlog.Waiting(stored.Dir)) == 0
}

// reopen takes the workspace, then the log: the run's own, or a fork's. It
// returns the events to go on from. If it fails, the stored run is as it was.
func (r *run) reopen(ctx context.Context, stored *runlog.Run, from string, resumed *event.RunResumed) (*runlog.Log, []event.Event, error) {
	if from != "" {
		r.id, resumed.ForkedFrom = runlog.NewID(), r.id
	}
	if err := r.lock(); err != nil {
		return nil, nil, err
	}
	if from != "" {
		return r.fork(ctx, stored, from)
	}
	log, err := runlog.Continue(r.dir, r.mask)
	if errors.Is(err, runlog.ErrLive) {
		return nil, nil, stillLive(r.dir)
	} else if err != nil {
		return nil, nil, trouble("run_folder", err)
	}
	if err := os.Remove(filepath.Join(r.dir, runlog.ResultFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, trouble("run_folder", errors.Join(err, log.Close()))
	}
	_ = runlog.Register(r.id, r.dir, true) // it may have moved
	return log, stored.Events, nil
}

// fork starts a new run that shares the stored one's life up to a checkpoint.
func (r *run) fork(ctx context.Context, stored *runlog.Run, from string) (*runlog.Log, []event.Event, error) {
	events, err := eventsUpTo(stored.Events, from)
	if err != nil {
		return nil, nil, err
	}
	log, err := r.createFolder()
	if err != nil {
		return nil, nil, err
	}
	started := *stored.Started()
	started.RunID = r.id
	events[0].Data = &started
	for _, e := range events {
		if _, _, err = log.Append(e); err != nil {
			break
		}
	}
	if err == nil {
		err = checkpoint.Fork(filepath.Join(stored.Dir, runlog.CheckpointsDir), r.store(), from)
	}
	if outputs := filepath.Join(stored.Dir, runlog.OutputsDir); err == nil && exists(outputs) {
		err = os.CopyFS(filepath.Join(r.dir, runlog.OutputsDir), os.DirFS(outputs))
	}
	if earlier := recall(stored.Events, ""); err == nil && !r.isolated() && r.changesFiles() && earlier.knows(r.workspace) {
		// The workspace still holds what came after the fork. The stored run keeps it in its patch.
		_, err = rollBack(ctx, stored, r.task, r.workspace, from)
	}
	if err != nil {
		_ = errors.Join(log.Close(), os.RemoveAll(r.dir), runlog.Remove(r.id))
		return nil, nil, trouble("fork_failed", err)
	}
	return log, events, nil
}

// eventsUpTo cuts a log after the call that made the checkpoint, or for 0 before the first request.
func eventsUpTo(events []event.Event, id string) ([]event.Event, error) {
	at := slices.IndexFunc(events, func(e event.Event) bool {
		made, ok := e.Data.(*event.Checkpoint)
		_, baseline := e.Data.(*event.Baseline)
		return ok && made.ID == id || baseline && id == "0"
	})
	if at < 0 {
		return nil, &UsageError{Message: fmt.Sprintf("the run has no checkpoint %q", id), Hint: "agentrun show lists them"}
	}
	end := at + 1
	for i, e := range events[end:] {
		if _, later := e.Data.(*event.Checkpoint); later {
			break
		}
		_, answered := e.Data.(*event.ToolFinished)
		_, ran := e.Data.(*event.Command)
		if made := events[at]; id != "0" && (answered || ran) && e.Thread == made.Thread && e.CallID == made.CallID {
			end += i + 1
			break
		}
	}
	return slices.Clone(events[:end]), nil
}

// storedTask returns the task and the workspace of the run's latest part.
func storedTask(stored *runlog.Run) (*task.Task, string, error) {
	resolved, workspace := stored.Started().Task, stored.Started().Workspace
	for _, e := range stored.Events {
		if resumed, ok := e.Data.(*event.RunResumed); ok {
			resolved, workspace = resumed.Task, resumed.Workspace
		}
	}
	t := new(task.Task)
	if err := json.Unmarshal(resolved, t); err != nil {
		return nil, "", fmt.Errorf("read the task stored in %s: %w", stored.Dir, err)
	}
	return t, workspace, nil
}

// revealSecrets puts back the values that the log masked in what commands get.
func revealSecrets(t *task.Task) error {
	for _, values := range []map[string]string{t.Env, t.Vars} {
		for key, value := range values {
			for _, name := range t.Secrets {
				mask, _ := secret.New(secret.Secret{Name: name, Value: cmp.Or(os.Getenv(name), "not in the environment")})
				if mask.HasMask(value) && os.Getenv(name) == "" {
					return &UsageError{Message: "the stored task needs the secret " + name + ", which the log doesn't keep", Hint: "export " + name}
				}
				value = mask.Reveal(value)
			}
			values[key] = value
		}
	}
	return nil
}

// storedOrg reads the organisation's policy afresh. A run that had one never goes on without.
func storedOrg(stored *runlog.Run, given *task.Org) (*task.Org, error) {
	file := stored.Started().PolicyFile
	for _, e := range stored.Events {
		if resumed, ok := e.Data.(*event.RunResumed); ok {
			file = resumed.PolicyFile
		}
	}
	if given != nil || file == "" {
		return given, nil
	}
	if !exists(file) {
		return nil, &UsageError{Message: "the run was under the organisation's policy " + file + ", which is not here", Hint: "name it with --policy"}
	}
	return task.LoadOrg(file)
}

// storedReplay returns the run whose replies the latest part played, if any, so that going on starts no bill.
func storedReplay(stored *runlog.Run) (string, error) {
	dir := stored.Started().Replay
	for _, e := range stored.Events {
		if resumed, ok := e.Data.(*event.RunResumed); ok {
			dir = resumed.Replay
		}
	}
	if dir != "" && !exists(dir) {
		return "", &UsageError{Message: "the run played the replies of " + dir + ", which is not here", Hint: "let a model take over with --model"}
	}
	return dir, nil
}

func stillLive(dir string) error {
	return event.End(event.EnvironmentError, "run_is_live", "the run in %s is still going", dir).WithHint("send it a message with agentrun steer, or stop it first")
}
