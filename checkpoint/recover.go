package checkpoint

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/gitdir"
	"agentrun/internal/layer"
)

// resume rebuilds the view from the journal, and the open action from the store. If there is neither,
// the baseline is taken only when it is needed, which for a rollback is never.
func (t *Tracker) resume(ctx context.Context) error {
	workspace := identity(t.dir)
	t.view = t.private.replay(workspace)
	if t.view != nil {
		t.view.noteMissing(t.top)
	}
	intent := t.store.Pending()
	if intent == nil {
		return nil
	}
	t.action = newAction(*intent)
	t.action.elsewhere = intent.Workspace != workspace
	if t.action.elsewhere {
		return t.keepLeftBehind(ctx)
	} else if t.view != nil {
		return t.adoptLateEdits(ctx)
	}
	// The journal is gone, so the view at Begin must be worked out from the present.
	updates, err := t.newScan(ctx, adopting).run(everything())
	if err != nil {
		return err
	}
	t.view = newView()
	t.view.apply(fromBaseline, updates)
	updates = append(updates, t.rewind(t.store.Unindexed())...)
	if err := t.private.restart(workspace); err != nil {
		return err
	}
	t.view = newView()
	if err := t.record(fromBaseline, updates); err != nil {
		return err
	}
	return t.adoptLateEdits(ctx)
}

// rewind returns the updates that take a view of the present back to the open action's Begin. It is
// for when the journal is gone, and goes by the store and the index.
func (t *Tracker) rewind(unindexed store.Unindexed) (updates []update) {
	paths := map[string]bool{}
	for path, e := range t.view.all() {
		if e.isFile() || e.is(isDotGit) {
			paths[path] = true
		}
	}
	for path := range t.history.paths {
		paths[path] = true
	}
	for _, e := range t.top.Index().Under(t.top.above).Entries {
		if path := e.Path[len(t.top.above):]; e.Plain() && e.HasBlob() && !t.ignore.Match(path, false) {
			paths[path] = true
		}
	}
	touched := setOf(t.action.Paths)
	was := map[string]store.State{}
	rules := gitdir.NewRules("") // the .gitignore files that the action changed, as they were before
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		now := t.view.at(path)
		if state, changed := t.stateAtBegin(path, now, unindexed); changed && touched.has(path) && !now.is(isIgnored) {
			was[path] = state
			if prefix, name := filepath.Split(path); name == ".gitignore" && state.Exists() {
				text, err := t.content(path, state)
				if err != nil {
					text = []byte("*")
				}
				rules = rules.Below(prefix, string(text), nil)
			}
		}
	}
	occupied := map[string]bool{} // the folders that held a file at Begin
	for path := range paths {
		if state, changed := was[path]; state.Exists() || !changed && t.view.at(path).Exists() {
			for parent := range parents(path) {
				occupied[parent] = true
			}
		}
	}
	for path, state := range was {
		e := entry{State: state, flags: isUnsure}
		if !state.Exists() && rules.Match(path, false) {
			e = entry{State: t.view.at(path).State, flags: isIgnored}
		}
		updates = append(updates, update{path, e})
		for parent := range parents(path) {
			switch now := t.view.at(parent); {
			case occupied[parent] && !now.isFolder():
				updates = append(updates, update{parent, entry{State: store.State{Mode: syscall.S_IFDIR | 0o755}}})
			case !occupied[parent] && !e.Exists() && !was[parent].Exists() && !rules.Match(parent, true):
				updates = append(updates, update{parent, entry{}})
			}
		}
	}
	// Folders go last: where a file has replaced one, the folder must win over that file's removal.
	slices.SortStableFunc(updates, func(a, b update) int {
		return cmp.Compare(a.Mode&syscall.S_IFDIR, b.Mode&syscall.S_IFDIR)
	})
	return updates
}

// stateAtBegin works out what a path held when the open action began.
func (t *Tracker) stateAtBegin(path string, now entry, unindexed store.Unindexed) (was store.State, changed bool) {
	if now.is(isDotGit) {
		return was, false // there is no telling, and the user's own must never be taken for the action's
	}
	if now.isFolder() {
		now = entry{}
	}
	predates := now.Exists() && now.ctime < t.action.Began-int64(layer.FineTick)
	in, _ := t.sourceOf(path)
	staged := in.entry(path)
	listed, same := unindexed.Lookup(path, now.ctime)
	switch trail := t.history.paths[path]; {
	case same || listed && predates || listed && !now.Exists() && unindexed.Many:
		return was, false
	case listed: // it was dirty or untracked, and its copy went with the private folder
		was = store.State{Mode: cmp.Or(now.Mode, syscall.S_IFREG|0o644), Lost: true}
	case trail != nil:
		was = trail.last
	case staged != nil && predates:
		return was, false
	case staged != nil && in.Keeps(staged):
		was = store.State{Mode: staged.Mode, ID: plumbing.Hash([]byte(staged.ID)), Size: int64(len(in.Staged(staged)))}
		if was.IsLink() {
			was.Mode = linkMode
		} else if was.GitMode() == now.GitMode() {
			was.Mode = now.Mode
		}
	}
	return was, was != now.State
}

// adoptLateEdits counts a file as someone else's work if it was written well after the open action's last heartbeat.
func (t *Tracker) adoptLateEdits(ctx context.Context) error {
	death := max(t.action.Began, t.store.LastHeartbeat().UnixNano()) + int64(heartbeatGrace)
	if time.Now().UnixNano() < death {
		return nil
	}
	updates, err := t.compare(ctx)
	if err != nil {
		return err
	}
	var late []string
	for _, u := range updates {
		if u.isFile() && u.ctime > death {
			late = append(late, u.path)
		}
	}
	if len(late) == 0 {
		return nil
	}
	if err := t.keepEarlier(late); err != nil {
		return err
	}
	return t.adopt(ctx, late, &pathSet{})
}
