package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/git-pkgs/gitignore"

	"agentrun/internal/atomicfile"
	"agentrun/internal/diskspace"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/reason"
	"agentrun/policy"
)

// Edit gathers changes to files. Each is judged as it is added, and none is
// made until all are known.
type Edit struct {
	w     *Workspace
	ctx   context.Context // an Edit lives only inside Workspace.Edit
	read  map[string]bool
	paths []string // those in the workspace, for the checkpoint
	steps []func() error
	seen  map[string]seenFile

	deletesHidden bool // it deletes something that commands may not read
}

func (w *Workspace) newEdit(ctx context.Context) *Edit {
	return &Edit{w: w, ctx: ctx, read: map[string]bool{}, seen: map[string]seenFile{}}
}

// Edit makes the changes that plan asks for, all of them or none, as one checkpoint.
func (w *Workspace) Edit(ctx context.Context, plan func(*Edit) error) ([]event.Change, error) {
	w.acting.Lock()
	defer w.acting.Unlock()
	e := w.newEdit(ctx)
	if err := plan(e); err != nil {
		return nil, err
	}
	changes, err := e.commit()
	if err != nil {
		return nil, err
	}
	for name, s := range e.seen { // or the model's next write would find the file changed
		w.seen.note(threadFileOf(ctx, name), s)
	}
	return changes, nil
}

// commit applies the changes, as an action if any lies in the workspace.
func (e *Edit) commit() ([]event.Change, error) {
	w, ctx := e.w, e.ctx
	if len(e.paths) == 0 { // the tracker would take that for the whole tree
		return nil, e.apply()
	}
	if !w.commandExpected || e.deletesHidden {
		w.expectCommand(ctx, e.paths)
	}
	if err := w.beginAction(ctx, editLabel, e.paths...); err != nil {
		return nil, err
	}
	failure := e.apply()
	mode := keepAllOrNone
	if failure != nil {
		mode = keepNone
	}
	effects, err := w.finishAction(ctx, mode)
	switch {
	case err != nil:
		return nil, err
	case diskspace.Exhausted(failure):
		return nil, reason.DiskFull.Wrap(failure)
	case failure != nil:
		return nil, fmt.Errorf("nothing was changed: %w", failure)
	case len(effects.refused) > 0:
		return nil, &Denied{effects.refused[0]}
	}
	return effects.Changes, nil
}

func (e *Edit) apply() error {
	for _, step := range e.steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (e *Edit) add(step func() error, touched ...resolvedPath) {
	e.steps = append(e.steps, step)
	for _, p := range touched {
		if p.inside() {
			e.paths = append(e.paths, p.Name)
		}
	}
}

func (e *Edit) permitWrite(p resolvedPath) error {
	_, err := e.w.Permit(e.ctx, p.action(policy.Write))
	return err
}

// target resolves the path of a file that is to change, and judges that unless Read has done so.
func (e *Edit) target(path string) (resolvedPath, error) {
	p, err := e.w.resolve(path, false)
	if err != nil || e.read[p.Name] {
		return p, err
	}
	return p, e.permitWrite(p)
}

// Read returns a file that is about to be changed.
func (e *Edit) Read(path string) ([]byte, error) {
	p, err := e.target(path)
	if err != nil {
		return nil, err
	}
	if err := e.w.permitRead(e.ctx, p); err != nil {
		return nil, err
	}
	content, _, err := e.w.readWhole(p)
	if err == nil {
		e.read[p.Name] = true
	}
	return content, err
}

// Write creates or replaces a file.
func (e *Edit) Write(path string, content []byte) error {
	return e.Replace(path, func(Existing) ([]byte, error) { return content, nil })
}

// Existing is the file that a write replaces. It is empty if there is none, or if the model may not read it.
type Existing struct {
	Found   bool
	Content []byte
	Unread  []Lines // if the model has read only a part
}

// Replace is Write for content that depends on what is there.
func (e *Edit) Replace(path string, compose func(Existing) ([]byte, error)) error {
	p, err := e.target(path)
	if err != nil {
		return err
	}
	old, info, err := e.w.readWhole(p)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	unread, stale := e.w.seen.recall(threadFileOf(e.ctx, p.Name), old, info)
	if stale && !e.read[p.Name] {
		return fmt.Errorf("%s has changed since you read it, so it was not overwritten: read it again first", p.Name)
	}
	var existing Existing
	if _, readable := e.w.Readable(path); readable && info != nil {
		existing = Existing{Found: true, Content: old, Unread: unread}
	}
	content, err := compose(existing)
	if err != nil {
		return err
	}
	if mask := e.w.Masker(); mask.HasMask(string(content)) && !mask.HasMask(string(old)) {
		return record(e.ctx, p.action(policy.Write), maskDenial(p.Name))
	}

	if !e.read[p.Name] {
		unread = nil // the model wrote every line
	}
	if !stale { // an edit shows the model only its own part of what changed
		e.seen[p.Name] = seenFile{sum: sha256.Sum256(content), unread: unread, order: e.w.seen.clock.Add(1)}
	}
	if info == nil || !bytes.Equal(old, content) {
		e.add(func() error { return describeError(p, e.w.save(p, content, info)) }, p)
	}
	return nil
}

// save goes through a temporary file, so that a full disk or a crash leaves
// the old content, and nothing is written through a hard link.
func (w *Workspace) save(p resolvedPath, content []byte, old fs.FileInfo) error {
	files, dir := w.files(p), filepath.Dir(p.Name)
	if err := files.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	temp := atomicfile.TempName(dir)
	file, err := files.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old != nil {
		if stat, ok := old.Sys().(*syscall.Stat_t); ok {
			_ = file.Chown(int(stat.Uid), int(stat.Gid)) // matters, and works, only for root
		}
		err = file.Chmod(old.Mode())
	}
	if err == nil {
		_, err = file.Write(content)
	}
	err = errors.Join(err, file.Close())
	if err == nil && p.inside() {
		err = w.cfg.Tracker.Rename(temp, p.Name)
	} else if err == nil {
		err = files.Rename(temp, p.Name)
	}
	if err != nil {
		_ = files.RemoveAll(temp)
	}
	return err
}

// Delete removes a file, a link, or a folder with all that it holds.
func (e *Edit) Delete(path string) error {
	p, err := e.w.resolve(path, true)
	if err != nil {
		return err
	}
	err = e.each(p, func(member resolvedPath) error {
		e.deletesHidden = e.deletesHidden || !e.w.Allows(member.action(policy.Read))
		return e.permitWrite(member)
	})
	if err != nil {
		return err
	}
	e.add(func() error {
		if p.inside() {
			return describeError(p, e.w.cfg.Tracker.Remove(e.ctx, p.Name))
		}
		return describeError(p, e.w.files(p).RemoveAll(p.Name))
	}, p)
	return nil
}

// Move renames a file, a link or a folder. It never overwrites.
func (e *Edit) Move(source, destination string) error {
	from, err := e.w.resolve(source, true)
	if err != nil {
		return err
	}
	to, err := e.w.resolve(destination, true)
	if err != nil {
		return err
	}
	err = e.each(from, func(member resolvedPath) error {
		// A new name could be readable where the old one isn't.
		if err := e.w.permitRead(e.ctx, member); err != nil {
			return err
		}
		if err := e.permitWrite(member); err != nil {
			return err
		}
		moved := e.w.locate(filepath.Join(to.abs, strings.TrimPrefix(member.abs, from.abs)), member.Dir)
		if err := e.permitWrite(moved); err != nil {
			return err
		}
		return e.permitContent(from, member, moved)
	})
	if err != nil {
		return err
	}
	if fspath.Exists(to.abs) {
		return fmt.Errorf("%s already exists: give the full new path, or delete what is there first", to.Name)
	}
	if fspath.Inside(from.abs, to.abs) {
		return fmt.Errorf("%s can't be moved into itself", from.Name)
	}
	e.add(func() error {
		if err := e.w.files(to).MkdirAll(filepath.Dir(to.Name), 0o777); err != nil {
			return describeError(to, err)
		}
		if from.inside() && to.inside() {
			return e.w.cfg.Tracker.Rename(from.Name, to.Name)
		}
		return os.Rename(from.abs, to.abs)
	}, from, to)
	return nil
}

// permitContent refuses beforehand to move a secret into the patch. Afterwards, an ignored source couldn't be put back.
func (e *Edit) permitContent(top, from, to resolvedPath) error {
	info, err := os.Lstat(from.abs)
	if err != nil || !info.Mode().IsRegular() || !to.inside() || e.w.cfg.Tracker.Ignored(to.Name, to.Dir) {
		return nil
	}
	file, err := os.OpenFile(from.abs, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil // the move reports any fault that matters
	}
	defer file.Close()
	if secret, _ := e.w.Masker().Find(file); secret != "" && !ignoredWithin(top.abs, from.abs) {
		return record(e.ctx, to.action(policy.Write), secretDenial(from.Name, secret))
	}
	return nil
}

// ignoredWithin reports whether the .gitignore files in a folder, which move with it, ignore a file in it.
func ignoredWithin(folder, file string) bool {
	name, _ := fspath.Rel(folder, file)
	rules, dir := gitignore.New(""), ""
	for part := range strings.SplitSeq(name, "/") {
		rules.AddPatterns([]byte(gitdir.ReadRules(filepath.Join(folder, dir, ".gitignore"))), dir)
		dir = filepath.Join(dir, part)
	}
	return rules.MatchPath(name, false)
}

// each calls judge for p, or if that is a folder for every file and empty folder in it.
func (e *Edit) each(p resolvedPath, judge func(member resolvedPath) error) error {
	holdsRoot := fspath.Inside(p.abs, e.w.cfg.Root)
	if holdsRoot || e.w.cfg.Sandbox != nil && p.abs == e.w.cfg.Sandbox.TempDir() {
		return record(e.ctx, p.action(policy.Write), denial(rootRule, p.Name, "name the files or folders inside it instead"))
	}
	// Don't walk, or tell of, what lies in a place that is closed as a whole.
	if !p.Dir || p.Zone != policy.Inside && !e.w.Allows(p.action(policy.Write)) {
		if err := judge(p); err != nil {
			return err
		}
		_, err := e.w.files(p).Lstat(p.Name)
		return describeError(p, err)
	}
	entries, err := os.ReadDir(p.abs)
	if err != nil {
		return describeError(p, err)
	}
	if len(entries) == 0 {
		return judge(p)
	}
	for _, entry := range entries {
		if err := e.each(e.w.locate(filepath.Join(p.abs, entry.Name()), entry.IsDir()), judge); err != nil {
			return err
		}
	}
	return nil
}
