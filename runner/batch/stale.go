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

// staleness says, for each of the items that passed, why its run is out of date; or "" if it isn't.
func (b *batch) staleness(ctx context.Context, passed []item) []string {
	reasons := make([]string, len(passed))
	heads := map[[2]string]func() (string, error){} // many items may share a repository
	var lookups errgroup.Group
	lookups.SetLimit(max(b.Jobs, 1))
	for i, it := range passed {
		t, err := b.bind(it)
		if err != nil {
			continue
		}
		if stored, err := readTask(b.folder.path(it.id)); err == nil && !sameTask(stored, t) {
			reasons[i] = "the task has changed"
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

// sameTask compares a task from a log, where secrets are masked, with the one at hand.
func sameTask(logged, current *task.Task) bool {
	return sameText(essenceOf(*logged), essenceOf(*current))
}

// essenceOf leaves out what has no bearing on a run's work: where its files lie on this machine, the
// token in a repository's address, and where it is published.
func essenceOf(t task.Task) string {
	dir, _ := json.Marshal(filepath.Dir(t.File) + "/")
	t.File, t.Sources, t.Publish = "", nil, nil
	t.Workspace.Path, t.Workspace.TokenEnv, t.Workspace.Repo = "", "", withoutCredentials(t.Workspace.Repo)
	data, _ := json.Marshal(t)
	return strings.ReplaceAll(string(data), strings.TrimSuffix(string(dir), `"`), `"`)
}

// withoutCredentials works on the text, since a mask in it makes the address one that can't be parsed.
func withoutCredentials(address string) string {
	scheme, rest, isURL := strings.Cut(address, "://")
	host, _, _ := strings.Cut(rest, "/")
	if !isURL {
		return address
	}
	return scheme + "://" + rest[strings.LastIndexByte(host, '@')+1:]
}
