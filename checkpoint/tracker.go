package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"agentrun/checkpoint/internal/store"
	"agentrun/checkpoint/internal/watch"
	"agentrun/internal/gitdir"
)

const (
	maxPatched = 32 << 20  // a larger file is in neither the patch nor the store
	maxCopied  = 256 << 20 // a larger file is not hashed, and copied only if that is affordable
	watchFrom  = 1000      // entries; a smaller tree is scanned faster than a watcher is closed
)

// Options say what a Tracker watches, and where it keeps things.
type Options struct {
	Dir      string   // the workspace: absolute, links resolved
	Store    string   // the run's checkpoints: a bare repository that can move to another machine
	Private  string   // a folder outside the run folder, for copies of dirty and untracked files
	Kept     string   // a folder like Private that outlives the run, for the only copies of things; or ""
	Ignore   []string // patterns of files to leave alone, tracked or not
	Exclude  []string // absolute folders that are never looked at
	ReadOnly bool     // nothing will change, so no baseline is taken

	Secret  func(folder string) bool // true for a name that must stay out of the store
	Uncover Uncover                  // nil if all that is ignored may go unseen
	Listing *Listing                 // of Dir or its original; what it has seen is not looked at again
}

// Tracker follows one run's changes to one workspace. It is safe for concurrent use, but the caller
// must keep actions apart: Begin, act, Changes, perhaps Undo and Changes again, Commit.
type Tracker struct {
	*scope
	store   *store.Store
	private *private
	large   *largeCopies
	kept    string // Options.Kept, or a stand-in within the private folder
	secret  func(folder string) bool

	mu         sync.Mutex
	history    *history
	view       *view             // nil until a baseline is taken
	action     *action           // nil between actions
	keptHidden map[[20]byte]bool // the content that KeepHidden has kept
	position   position          // what git had checked out when Switched last asked
	heartbeat  *time.Timer
	watcher    *watch.Watcher // nil while the tree is small
	notified   *pathSet       // where the watcher saw something since the last whole Begin
	fullScan   bool           // the next whole scan must look at everything
	reopened   bool           // a killed process may have left temporary files
	readOnly   bool
	listed     *Listing // answers in place of a scan, if set
	keepsHuge  bool     // files over maxCopied are worth copying, since the workspace is no throwaway copy
	unkept     []string // the conflicts of the last Rollback or Materialize that lacked a copy
}

// Start takes the baseline.
func Start(ctx context.Context, opts Options) (*Tracker, error) {
	repo := gitdir.Find(opts.Dir)
	base := store.Base{Commit: repo.Commit(), Prefix: repo.Prefix(opts.Dir), SHA256: repo.SHA256}
	checkpoints, err := store.Create(opts.Store, base)
	if err != nil {
		return nil, err
	}
	t := newTracker(opts, repo, checkpoints)
	if opts.Listing.serves(opts) {
		t.listed = opts.Listing
	}
	if !opts.ReadOnly {
		if err := t.takeBaseline(ctx, opts.Listing); err != nil {
			return nil, errors.Join(err, t.Close())
		}
	}
	return t, nil
}

// Reopen goes on from the store, however the last process ended. The workspace may be another checkout.
func Reopen(ctx context.Context, opts Options) (*Tracker, error) {
	checkpoints, history, err := readStoreFor(opts.Dir, opts.Store)
	if errors.Is(err, fs.ErrNotExist) {
		return Start(ctx, opts)
	} else if err != nil {
		return nil, err
	}
	t := newTracker(opts, repoOf(opts.Dir, checkpoints.Prefix), checkpoints)
	t.reopened, t.history = true, history
	if err := t.resume(ctx); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func newTracker(opts Options, repo *gitdir.Repo, checkpoints *store.Store) *Tracker {
	kept := cmp.Or(opts.Kept, filepath.Join(opts.Private, "kept"))
	exclude := append([]string{opts.Store, opts.Private, kept}, opts.Exclude...)
	scope := newScope(opts.Dir, repo, opts.Ignore, exclude)
	scope.uncover = opts.Uncover
	return &Tracker{
		scope: scope, store: checkpoints, private: &private{dir: opts.Private},
		history: historyOf(nil), notified: &pathSet{}, readOnly: opts.ReadOnly, secret: opts.Secret,
		kept: kept, keepsHuge: opts.Kept != "", large: newLargeCopies(opts.Private, kept),
		position: position{repo.Head(), repo.Commit()}, keptHidden: map[[20]byte]bool{},
	}
}

// Close releases every open file. It deletes nothing.
func (t *Tracker) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.heartbeat != nil {
		t.heartbeat.Stop()
		t.heartbeat = nil
	}
	if t.watcher != nil {
		t.watcher.Close()
	}
	t.close()
	return errors.Join(t.private.close(), t.store.Close())
}

// BaseCommit is the commit that was checked out when the run began, or "".
func (t *Tracker) BaseCommit() string { return t.store.Commit }

// Last is the latest checkpoint's id. The baseline is "0".
func (t *Tracker) Last() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strconv.Itoa(t.history.last)
}

// FullScan makes the next Changes of the whole tree look at every file. What notifications missed in
// earlier actions then shows as a change.
func (t *Tracker) FullScan() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fullScan = true
}

// needView takes a baseline if there is none.
func (t *Tracker) needView(ctx context.Context) error {
	if t.view != nil {
		return nil
	}
	if t.readOnly {
		return errors.New("the workspace was opened for reading only")
	}
	return t.takeBaseline(ctx, nil)
}

// takeBaseline makes the view. If original has made the workspace, the files that it copied must be untouched.
func (t *Tracker) takeBaseline(ctx context.Context, original *Listing) error {
	if len(t.top.Index().Under(t.top.above).Entries) >= watchFrom {
		t.watcher = watch.New(t.dir)
	}
	s := t.newScan(ctx, adopting)
	if original != nil && original.copiedTo == t.dir {
		s.copied = original
	}
	updates, err := s.run(everything())
	if err != nil {
		return err
	}
	if err := t.private.restart(identity(t.dir)); err != nil {
		return err
	}
	t.view = newView()
	t.view.sorted = []string{} // filled at once, since the updates are in order
	defer t.view.noteMissing(t.top)
	return t.record(fromBaseline, updates)
}

// record applies updates to the view, and meanwhile adds them to the journal from which Reopen rebuilds the view.
// It then drops the copies of large files that the updates have made needless.
func (t *Tracker) record(from origin, updates []update) error {
	if len(updates) == 0 && from != fromBaseline {
		return nil
	}
	logged := make(chan error)
	go func() { logged <- t.private.log(from, updates) }()
	supersedes := from != fromBaseline && slices.ContainsFunc(updates, func(u update) bool {
		old := t.view.at(u.path)
		return old.Size > maxPacked && old.ID != u.ID
	})
	t.view.apply(from, updates)
	if err := <-logged; err != nil || !supersedes {
		return err
	}
	t.large.dropSuperseded(t.view)
	return nil
}

// maybeChanged returns the paths that may differ from the view.
func (t *Tracker) maybeChanged() *pathSet {
	if t.watcher == nil || t.view == nil {
		return everything()
	}
	complete := t.watcher.Drain(func(path string) {
		if prefix, name := filepath.Split(path); name == ".gitignore" || name == ".git" {
			path = strings.TrimSuffix(prefix, "/") // the rules for all below may have changed
		}
		t.notified.add(path)
	})
	if !complete {
		t.notified = everything()
	}
	for path := range t.view.linked { // a write through another link notifies only that link's folder
		t.notified.add(path)
	}
	return t.notified
}
