package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
)

// restore writes a file, link or folder: whole and checked against its hash, or not at all.
// With force it replaces whatever is in the way.
func (t *Tracker) restore(d *disk, name string, want store.State, force bool) error {
	attempt := func() error {
		if want.IsDir() {
			return errors.Join(d.makeFolder(name, force), d.Chmod(name, permissions(want.Mode)))
		}
		if now, _ := t.stateOf(d, name, want); now.ID == want.ID && now.IsRegular() && want.IsRegular() {
			return d.Chmod(name, permissions(want.Mode))
		}
		temp, err := t.stage(d, name, want)
		if err != nil {
			return err
		}
		err = d.install(temp, name, force)
		if err != nil {
			_ = d.Remove(temp)
		}
		return err
	}
	err := attempt()
	// A person's git stash or git clean may have taken the temporary file, or its folder.
	for retries := 3; retries > 0 && errors.Is(err, fs.ErrNotExist); retries-- {
		err = attempt()
	}
	if err != nil {
		return fmt.Errorf("put back %s: %w", name, err)
	}
	return nil
}

// stage writes a state's content under a temporary name. A large file never passes through memory.
func (t *Tracker) stage(d *disk, name string, want store.State) (temp string, err error) {
	source := t.large.find(want)
	if source == "" {
		data, err := t.content(name, want)
		if err != nil {
			return "", err
		}
		return d.stage(name, want.Mode, data)
	}
	if filepath.Ext(source) == linkSuffix {
		if temp, err := d.stageWith(name, func(temp string) error { return d.linkIn(source, temp) }); err == nil {
			return temp, d.Chmod(temp, permissions(want.Mode))
		}
	}
	content, err := os.Open(source)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return d.stageFile(name, want.Mode, true, func(file *os.File) error {
		hash := gitdir.NewObjectHash(plumbing.BlobObject, want.Size, false)
		if want.Lost {
			return copySparse(file, content, want.Size)
		}
		err := copySparse(file, io.TeeReader(content, hash), want.Size)
		if err == nil && plumbing.Hash(hash.Sum(nil)) != want.ID {
			err = errLost
		}
		return err
	})
}

// linkIn makes name a hard link to a file outside.
func (d *disk) linkIn(source, name string) error {
	folder, err := d.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Linkat(unix.AT_FDCWD, source, int(folder.Fd()), path.Base(name), 0)
}

// stateOf is d.state, which also recognises the known states in a file that was unreadable or too large to hash.
func (t *Tracker) stateOf(d *disk, name string, known ...store.State) (store.State, error) {
	e, _ := d.stat(name)
	stamped := stampedState(e)
	if slices.ContainsFunc(known, func(s store.State) bool { return s.ID == stamped.ID }) {
		return stamped, nil
	}
	now, err := d.state(name)
	if err != nil || now.Size <= maxCopied {
		return now, err
	}
	for _, s := range known {
		if s.Size != now.Size {
			continue
		}
		content, err := d.open(name, now)
		if err != nil {
			break
		}
		same := t.large.holds(content, s)
		_ = content.Close()
		if same {
			now.ID, now.Lost = s.ID, s.Lost
			break
		}
	}
	return now, nil
}

// removeSafely clears a path that should hold the expected content. It moves the file out first, and deletes it only
// if it then proves to be that content, and a copy exists. Anything else was saved just now, and is left for Shelve.
func (t *Tracker) removeSafely(taker *taker, name string, expected store.State) error {
	if !expected.Exists() {
		return taker.take(name)
	}
	if err := t.large.keep(expected); err != nil {
		return err
	}
	copied := t.hasCopy(name, expected)
	if e, _ := taker.from.stat(name); !copied && e.IsRegular() && expected.Size > maxPatched {
		return t.large.moveIn(taker.from, name, expected)
	}
	isSpare := func(d *disk) bool {
		now, _ := t.stateOf(d, name, expected)
		return copied && now.Exists() && now.ID == expected.ID
	}
	if err := taker.take(name); err != nil {
		if !isSpare(taker.from) {
			return err
		}
		// On a full disk it can't be moved out, but it may be deleted where it is.
		return taker.from.withWriteAccess(path.Dir(name), func() error { return taker.from.Remove(name) })
	}
	if taker.to != nil && isSpare(taker.to) {
		return taker.to.Remove(name)
	}
	return nil
}

// move takes one path from a state to another.
type move struct {
	store.Change
	want    store.State // After, with the permission bits that the path should get
	blocked bool        // the path holds something else, or the content is lost: a conflict
	done    bool        // the path holds After
	written bool        // and makeMoves put it there
}

// planMove looks at a path, and works out whether the change is still to be made, made already or blocked.
func (t *Tracker) planMove(d *disk, c store.Change) move {
	m := move{Change: c, want: c.After}
	now, err := t.stateOf(d, c.Path, c.Before, c.After)
	touchesGit := path.Base(c.Path) == ".git" && (now.Exists() || c.After.Exists())
	if touchesGit || runtime.GOOS != "linux" && fspath.HasDotGit(c.Path) {
		// A .git may hold commits by now, and a store that came from elsewhere could name the user's own.
		m.blocked = true
		return m
	}
	if now.IsDir() && !c.Before.IsDir() && !c.After.IsDir() {
		now = store.State{} // a folder's own files have their own moves
	}
	if now.Lost && c.Before.ID == c.After.ID && now.Mode == c.Before.Mode && now.Size == c.Before.Size {
		now.ID = c.Before.ID // the run only made it unreadable
	}
	if now.GitMode() == c.Before.GitMode() && c.Before.Mode == c.After.Mode {
		m.want.Mode = now.Mode // the run left the bits alone, so they may be someone else's
	}
	m.done = err == nil && now.Same(c.After) && (!now.Same(c.Before) || now.Mode == m.want.Mode)
	m.blocked = err != nil || !m.done && !now.Same(c.Before)
	return m
}

// makeMoves makes the moves that are neither blocked nor done, and returns the folder changes that it made.
// Files are removed, then folders; then files are written, then folders made. So each can take the other's place.
func (t *Tracker) makeMoves(
	ctx context.Context, d *disk, moves []move, folders []store.FolderChange,
) (made []store.FolderChange, err error) {
	defer func() { err = errors.Join(err, d.finish()) }()
	folders = slices.DeleteFunc(folders, func(f store.FolderChange) bool { return path.Base(f.Path) == ".git" })
	slices.SortFunc(folders, func(a, b store.FolderChange) int { return strings.Compare(a.Path, b.Path) })
	modes := map[string]uint32{}
	for _, f := range folders {
		modes[f.Path] = f.After
	}
	d.folderMode = func(path string) uint32 { return modes[path] }
	if t.reopened {
		t.sweep(d, moves)
	}
	taker := t.newTaker(d, "")
	defer taker.close()

	each := func(removals bool) error {
		for i := range moves {
			m := &moves[i]
			if m.blocked || m.done || m.After.Exists() == removals {
				continue
			}
			d.takeAway = func(name string) error { return t.removeSafely(taker, name, m.Before) }
			err := ctx.Err()
			switch {
			case err != nil:
			case !removals:
				err = t.restore(d, m.Path, m.want, false)
			case !m.Before.IsDir():
				err = d.clear(m.Path)
			case !d.removeEmpty(m.Path):
				err = errInTheWay
			}
			m.blocked = errors.Is(err, errLost) || errors.Is(err, errInTheWay)
			if err != nil && !m.blocked {
				return err
			}
			if errors.Is(err, errLost) {
				t.unkept = append(t.unkept, m.Path)
			}
			m.done, m.written = err == nil, err == nil
		}
		return nil
	}
	if err := each(true); err != nil {
		return nil, err
	}
	for _, f := range slices.Backward(folders) {
		if now, _ := d.stat(f.Path); f.After == 0 && (!now.IsDir() || d.removeEmpty(f.Path)) {
			made = append(made, f)
		}
	}
	if err := each(false); err != nil {
		return made, err
	}
	for _, f := range folders {
		if f.After == 0 || d.makeFolder(f.Path, false) != nil {
			continue
		}
		if now, _ := d.stat(f.Path); now.Mode == f.Before || d.modes[f.Path] == f.Before {
			d.modes[f.Path] = f.After
		}
		made = append(made, f)
	}
	return made, nil
}

// sweep removes the temporary files that a killed restore of these paths left.
func (t *Tracker) sweep(d *disk, moves []move) {
	swept := map[string]bool{}
	for _, m := range moves {
		folder, _, _ := d.deepestFolder(m.Path)
		if swept[folder] {
			continue
		}
		swept[folder] = true
		names, _ := d.names(folder)
		for _, base := range names {
			if name := path.Join(folder, base); isTemporary(base) && !t.Tracked(name) {
				_ = d.Remove(name) // if it stays, no scan reports it
			}
		}
	}
}
