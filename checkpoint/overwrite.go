package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"

	"agentrun/internal/atomicfile"
)

// Begin makes sure of a copy of what an action's paths hold, but someone may save one of them a moment later. Looking
// at a file and then replacing it would lose a save in between. So the file first leaves its path in one atomic step,
// and is looked at afterwards. If it was saved since Begin, it is kept for Shelve.

// Rename moves a path over another during the open action, and keeps what someone has just saved there.
func (t *Tracker) Rename(from, to string) error {
	return t.overwrite(to, func(d *disk, taker *taker) error {
		if taker == nil {
			return d.Rename(from, to)
		}
		exchanged, err := renameOrExchange(d, from, to)
		if err != nil { // Not every file system has those calls. A plain rename repeats any other error.
			return t.dispose(taker, to, to, func() error { return d.Rename(from, to) })
		}
		if !exchanged {
			return nil
		}
		if old, _ := d.stat(from); old.IsDir() { // someone has just made it
			return errors.Join(syscall.EISDIR, across(d, from, d, to, renameExchange))
		}
		return t.dispose(taker, from, to, func() error { return d.Remove(from) })
	})
}

// renameOrExchange moves a path to another, and reports whether something was there, which is then at from.
func renameOrExchange(d *disk, from, to string) (exchanged bool, err error) {
	for {
		err = across(d, from, d, to, renameNoReplace)
		if !errors.Is(err, fs.ErrExist) {
			return false, err
		}
		err = across(d, from, d, to, renameExchange)
		if !errors.Is(err, fs.ErrNotExist) { // or else it has just gone
			return err == nil, err
		}
	}
}

// Remove deletes a file, link or folder during the open action, and keeps what someone has just saved there.
func (t *Tracker) Remove(ctx context.Context, name string) error {
	return t.overwrite(name, func(d *disk, taker *taker) error {
		now, _ := d.stat(name)
		switch {
		case now.IsDir() && taker != nil && t.view.at(name).isFolder():
			return t.removeFolder(ctx, taker, name)
		case now.IsDir() || taker == nil:
			return d.RemoveAll(name)
		}
		at := atomicfile.TempName(path.Dir(name))
		if d.Rename(name, at) != nil { // a full disk may have no room for the longer name
			at = name
		}
		return t.dispose(taker, at, name, func() error { return d.RemoveAll(at) })
	})
}

// overwrite calls change under the lock. The taker is nil if nothing at the path could need keeping.
func (t *Tracker) overwrite(name string, change func(*disk, *taker) error) error {
	ignored := t.Ignored(name, false)
	t.mu.Lock()
	defer t.mu.Unlock()
	d, err := openDisk(t.dir)
	if err != nil {
		return err
	}
	defer d.Close()
	if t.action == nil || t.action.overwritten[name] || ignored && !t.view.at(name).isFolder() {
		return change(d, nil)
	}
	t.action.overwritten[name] = true
	taker := t.newTaker(d, "overwritten-")
	defer taker.close()
	return change(d, taker)
}

// dispose calls destroy, which ends the file that is now at the path at. That file was at name, and is kept under
// that name if it differs from what Begin saw there.
func (t *Tracker) dispose(taker *taker, at, name string, destroy func() error) error {
	if e, _ := taker.from.stat(at); !e.IsRegular() {
		return destroy()
	}
	// An open file outlives its name, and so catches a write at the very moment of its end.
	file, err := taker.from.OpenFile(at, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return destroy()
	}
	defer file.Close()
	saved := func() bool {
		info, err := file.Stat()
		return err == nil && info.Mode().IsRegular() && !entryOf(info).unwrittenSince(t.view.at(name))
	}
	// A save that has begun may go on, so a link is better than a copy.
	if saved() && taker.makeRoom(name) == nil && across(taker.from, at, taker.to, name, hardLink) == nil {
		return destroy()
	}
	if err := destroy(); err != nil || !saved() {
		return err
	}
	return taker.write(name, file)
}

func hardLink(fromDir int, from string, toDir int, to string) error {
	return unix.Linkat(fromDir, from, toDir, to, 0)
}

func (t *Tracker) removeFolder(ctx context.Context, taker *taker, folder string) error {
	defer taker.from.finish() //nolint:errcheck // a folder that stays open shows as a change
	if err := t.removeTreeSafely(taker, folder); err != nil {
		return err
	}
	if now, _ := taker.from.stat(folder); !now.Exists() {
		return nil // whatever appears from here on is someone else's
	}
	if err := t.takeLateSaves(ctx, taker, folder); err != nil {
		return err
	}
	return taker.from.RemoveAll(folder)
}

// removeTreeSafely removes a folder's watched files one by one, each only once it has proved unchanged, and then
// the folders that are empty. Looking first and removing afterwards would lose a save in between.
func (t *Tracker) removeTreeSafely(taker *taker, folder string) (err error) {
	for name, e := range t.view.in(folder + "/") {
		switch path := folder + "/" + name; {
		case e.isFolder():
			err = errors.Join(err, t.removeTreeSafely(taker, path))
		case e.isFile() && !t.action.overwritten[path]:
			err = errors.Join(err, t.removeSafely(taker, path, e.State))
		}
	}
	taker.from.removeEmpty(folder)
	return err
}

// takeLateSaves moves out the files below a folder that differ from Begin.
func (t *Tracker) takeLateSaves(ctx context.Context, taker *taker, folder string) error {
	updates, err := t.newScan(ctx, comparing).run(setOf([]string{folder}))
	for _, u := range updates {
		if u.isFile() && u.ID != t.view.at(u.path).ID && !t.action.overwritten[u.path] {
			err = errors.Join(err, taker.take(u.path))
		}
	}
	return err
}
