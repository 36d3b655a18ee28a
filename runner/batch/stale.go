package batch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"agentrun/checkpoint"
	"agentrun/internal/gitremote"
	"agentrun/runner/task"
)

// maxLookup keeps a server that doesn't answer from holding up a batch that has nothing to run.
const maxLookup = time.Minute

// staleness returns, for each item that is done but out of date, the reason. The other items' are empty.
func (b *batch) staleness(ctx context.Context, items []item, states []standing) []string {
	reasons := make([]string, len(items))
	heads := map[[2]string]func() (string, error){} // many items may share a repository
	var lookups errgroup.Group
	lookups.SetLimit(b.Jobs)
	for i, it := range items {
		if states[i] != done {
			continue
		}
		t, _ := b.bind(it) // it has been bound before, or it would not be done
		reasons[i] = changeSince(b.folder.path(it.id), t)
		if reasons[i] != "" || it.entry != nil { // an entry's task names its commit
			continue
		}
		w := t.Workspace
		w.Path = cmp.Or(b.Run.Workspace, w.Path, ".")
		source := [2]string{cmp.Or(w.Repo, w.Path), w.Ref}
		if heads[source] == nil {
			heads[source] = sync.OnceValues(func() (string, error) { return headOf(ctx, w) })
		}
		head := heads[source]
		lookups.Go(func() error {
			was := resultOf(b.folder.path(it.id)).BaseCommit
			now, err := head()
			if err != nil && ctx.Err() == nil {
				b.Progress.Note(fmt.Sprintf("can't tell whether %s is stale: %v", it.id, err))
			} else if !strings.HasPrefix(was, now) {
				reasons[i] = fmt.Sprintf("its base has moved from %.7s to %.7s", cmp.Or(was, "nothing"), now)
			}
			return nil
		})
	}
	_ = lookups.Wait() // none fails
	return reasons
}

// changeSince says how t differs from the task that the run in dir began with, or returns "".
func changeSince(dir string, t *task.Task) string {
	started, err := readStart(dir)
	var stored task.Task
	if err != nil || json.Unmarshal(started.Task, &stored) != nil {
		return ""
	}
	// The release that logged no digest had another default for verify, and a new default is no change to the task.
	if started.TaskSHA256 == "" && stored.Verify == "workspace" && t.Verify == "auto" {
		stored.Verify = t.Verify
	}
	switch {
	case stored.ItemSHA256 != t.ItemSHA256:
		return "its item has changed"
	case !sameText(task.CanonicalJSON(stored), task.CanonicalJSON(*t)):
		return "the task has changed"
	}
	return ""
}

// headOf returns the commit, or the start of its id, at which a run would begin now.
func headOf(ctx context.Context, w task.Workspace) (string, error) {
	if w.Repo == "" {
		dir, err := filepath.Abs(w.Path)
		return checkpoint.Head(dir), err
	}
	ctx, cancel := context.WithTimeout(ctx, maxLookup)
	defer cancel()
	return checkpoint.Resolve(ctx, gitremote.WithToken(w.Repo, os.Getenv(w.RepoTokenEnv())), w.Ref)
}
