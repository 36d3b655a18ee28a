package batch

import (
	"cmp"
	"context"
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

// standings is standingOf for each item. For those that are done, it also looks whether their base has moved.
func (b *batch) standings(ctx context.Context, items []item) (states []standing, changes []string) {
	states, changes = make([]standing, len(items)), make([]string, len(items))
	heads := map[[2]string]func() (string, error){} // many items may share a repository
	var lookups errgroup.Group
	lookups.SetLimit(b.Jobs)
	for i, it := range items {
		t, err := b.bind(it)
		if err == nil {
			states[i], changes[i] = standingOf(b.folder.path(it.id), it, t)
		}
		if states[i] != done || changes[i] != "" || it.evaluated() { // an evaluated task names its commit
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
				changes[i] = fmt.Sprintf("its base has moved from %.7s to %.7s", cmp.Or(was, "nothing"), now)
			}
			return nil
		})
	}
	_ = lookups.Wait() // none fails
	return states, changes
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
