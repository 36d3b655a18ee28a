package checkpoint

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/atomicfile"
)

var errInTheWay = errors.New("something else is in the way")

// disk reads and writes single paths under a folder, and never through a link.
type disk struct {
	*os.Root
	folderMode func(path string) uint32 // for a folder that must be made; 0 is the default
	modes      map[string]uint32        // what finish sets on folders
	takeAway   func(path string) error  // if set, it stands in for every deletion and overwriting
}

func openDisk(dir string) (*disk, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &disk{Root: root, folderMode: func(string) uint32 { return 0 }, modes: map[string]uint32{}}, nil
}

func permissions(mode uint32) fs.FileMode {
	perm := fs.FileMode(mode & 0o777)
	for bit, flag := range map[uint32]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if mode&bit != 0 {
			perm |= flag
		}
	}
	return perm
}

// lstat returns an entry with no ID. It follows links among the parents.
func (d *disk) lstat(name string) (e entry, err error) {
	info, err := d.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return e, nil
	} else if err != nil {
		return e, err
	}
	return entryOf(info), nil
}

// entryOf has no ctime, for which each system has another field.
func entryOf(info fs.FileInfo) entry {
	st := info.Sys().(*syscall.Stat_t)
	mode := uint32(st.Mode) //nolint:unconvert // 16 bits on macOS
	return newEntry(mode, st.Size, stamp{mtime: info.ModTime().UnixNano(), ino: st.Ino}, st.Nlink > 1)
}

// deepestFolder returns the innermost real folder above a path, and the file or link that blocks the way on, if any.
func (d *disk) deepestFolder(name string) (folder, blocker string, err error) {
	folder = "."
	for parent := range parents(name) {
		e, err := d.lstat(parent)
		if err != nil || !e.Exists() {
			return folder, "", err
		} else if !e.IsDir() {
			return folder, parent, nil
		}
		folder = parent
	}
	return folder, "", nil
}

// stat is lstat, except that a path behind a link counts as absent.
func (d *disk) stat(name string) (entry, error) {
	if folder, _, err := d.deepestFolder(name); err != nil || folder != path.Dir(name) {
		return entry{}, err
	}
	return d.lstat(name)
}

func (d *disk) open(name string, s store.State) (io.ReadCloser, error) {
	if s.IsLink() {
		target, err := d.Readlink(name)
		return readerOf([]byte(target)), err
	}
	return d.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (d *disk) read(name string, s store.State) ([]byte, error) {
	file, err := d.open(name, s)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, s.Size)
	_, err = io.ReadFull(file, data)
	return data, err
}

// readChecked is read that fails if the content is no longer that of the state.
func (d *disk) readChecked(name string, s store.State) ([]byte, error) {
	data, err := d.read(name, s)
	if err == nil && store.BlobID(data) != s.ID {
		err = errMoving
	}
	return data, err
}

// state returns what a path holds now.
func (d *disk) state(name string) (store.State, error) {
	e, err := d.stat(name)
	if err != nil || !e.IsRegular() && !e.IsLink() {
		return e.State, err
	}
	if e.Size <= maxCopied {
		if content, err := d.open(name, e.State); err == nil {
			defer content.Close()
			e.ID, err = hashOf(content, e.Size)
			if err == nil {
				return e.State, nil
			}
		}
	}
	return stampedState(e), nil
}

// withWriteAccess runs change. If the folder's mode forbids it, it lets the owner in until finish, and tries again.
func (d *disk) withWriteAccess(folder string, change func() error) error {
	err := change()
	e, _ := d.lstat(folder)
	if errors.Is(err, fs.ErrPermission) && e.IsDir() && d.Chmod(folder, permissions(e.Mode|0o700)) == nil {
		if d.modes[folder] == 0 {
			d.modes[folder] = e.Mode
		}
		return change()
	}
	return err
}

// finish gives folders their final modes. That comes last, since a mode may forbid writing in the folder.
func (d *disk) finish() (err error) {
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(d.modes))) {
		if e, _ := d.stat(folder); e.IsDir() {
			err = errors.Join(err, d.Chmod(folder, permissions(d.modes[folder])))
		}
	}
	return err
}

// clear removes whatever is at a path.
func (d *disk) clear(name string) error {
	if d.takeAway != nil {
		return d.takeAway(name)
	}
	e, err := d.stat(name)
	if err != nil || !e.Exists() {
		return err
	}
	if e.IsDir() {
		_ = d.walk(name, func(name string, info fs.FileInfo) error {
			if info.IsDir() {
				_ = d.Chmod(name, 0o700) // RemoveAll reports what stays closed
			}
			return nil
		})
	}
	return d.withWriteAccess(path.Dir(name), func() error { return d.RemoveAll(name) })
}

// names lists a folder. fs.ReadDir would refuse a path that is not UTF-8.
func (d *disk) names(folder string) ([]string, error) {
	file, err := d.Open(folder)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(-1)
}

// walk visits a path and all below it.
func (d *disk) walk(name string, visit func(name string, info fs.FileInfo) error) error {
	info, err := d.Lstat(name)
	if err != nil {
		return err
	}
	if err := visit(name, info); err != nil || !info.IsDir() {
		return err
	}
	children, err := d.names(name)
	for _, child := range children {
		if err := d.walk(name+"/"+child, visit); err != nil {
			return err
		}
	}
	return err
}

// prune removes the empty folders above a path, up to one that is to be kept.
func (d *disk) prune(name string, keep func(folder string) bool) {
	for folder := path.Dir(name); folder != "." && !keep(folder) && d.removeEmpty(folder); {
		folder = path.Dir(folder)
	}
}

// removeIfOnlyFolders removes a folder that holds nothing but folders.
func (d *disk) removeIfOnlyFolders(name string) error {
	err := d.walk(name, func(_ string, info fs.FileInfo) error {
		if !info.IsDir() {
			return errInTheWay
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.clear(name)
}

// removeEmpty removes a folder if it is one, and empty.
func (d *disk) removeEmpty(name string) bool {
	e, _ := d.stat(name)
	return e.IsDir() && d.withWriteAccess(path.Dir(name), func() error { return d.Remove(name) }) == nil
}

// makeFolder makes a folder and those above it. With force it replaces a file that is in the way.
func (d *disk) makeFolder(name string, force bool) error {
	for folder := range parents(name + "/") {
		e, err := d.lstat(folder)
		switch {
		case err == nil && e.IsDir():
			continue
		case e.Exists() && force:
			err = d.clear(folder)
		case e.Exists():
			err = errInTheWay
		}
		if err == nil {
			err = d.withWriteAccess(path.Dir(folder), func() error { return d.Mkdir(folder, 0o777) })
		}
		if err != nil {
			return err
		}
		d.inheritOwner(folder, path.Dir(folder))
		if mode := d.folderMode(folder); mode != 0 {
			d.modes[folder] = mode
		}
	}
	return nil
}

// inheritOwner gives a path the owner of the first model that exists, lest a run as root take files from the user.
func (d *disk) inheritOwner(name string, models ...string) {
	if os.Geteuid() != 0 {
		return
	}
	for _, model := range models {
		if info, err := d.Lstat(model); err == nil {
			st := info.Sys().(*syscall.Stat_t)
			_ = d.Lchown(name, int(st.Uid), int(st.Gid)) // some file systems have no owners
			return
		}
	}
}

// stage writes the content under a temporary name, as near to its path as folders exist.
func (d *disk) stage(name string, mode uint32, data []byte) (temp string, err error) {
	if (store.State{Mode: mode}).IsLink() {
		return d.stageWith(name, func(temp string) error {
			defer d.inheritOwner(temp, name, path.Dir(temp))
			return d.Symlink(string(data), temp)
		})
	}
	return d.stageFile(name, mode, true, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}

// stageFile is stage for a regular file whose content fill writes. Unless exact, the umask applies to the mode.
func (d *disk) stageFile(name string, mode uint32, exact bool, fill func(*os.File) error) (temp string, err error) {
	temp, err = d.stageWith(name, func(temp string) error {
		file, err := d.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(mode&0o777))
		if err != nil {
			return err
		}
		d.inheritOwner(temp, name, path.Dir(temp))
		return errors.Join(fill(file), file.Close())
	})
	if err == nil && exact {
		if err = d.Chmod(temp, permissions(mode)); err != nil {
			_ = d.Remove(temp)
		}
	}
	return temp, err
}

func (d *disk) stageWith(name string, create func(temp string) error) (temp string, err error) {
	folder, _, err := d.deepestFolder(name)
	if err != nil {
		return "", err
	}
	temp = atomicfile.TempName(folder)
	if err := d.withWriteAccess(folder, func() error { return create(temp) }); err != nil {
		_ = d.Remove(temp)
		return "", err
	}
	return temp, nil
}

// install renames a staged file into place. With force it replaces anything; without, no folder that holds files.
func (d *disk) install(temp, name string, force bool) error {
	err := d.makeFolder(path.Dir(name), force)
	if e, _ := d.lstat(name); err == nil && e.IsDir() {
		if force {
			err = d.clear(name)
		} else {
			err = d.removeIfOnlyFolders(name)
		}
	}
	if err == nil {
		err = d.withWriteAccess(path.Dir(name), func() error { return d.replace(temp, name) })
	}
	return err
}

// replace renames temp to name. With takeAway it overwrites nothing, not even a file that is saved at that moment.
func (d *disk) replace(temp, name string) error {
	for d.takeAway != nil {
		if err := d.takeAway(name); err != nil {
			return err
		}
		if err := d.Link(temp, name); err == nil {
			return d.Remove(temp)
		} else if !errors.Is(err, fs.ErrExist) {
			break // the file system has no hard links
		}
	}
	return d.Rename(temp, name)
}

// move renames from to a path that is free.
func (d *disk) move(from, to string) error {
	if e, _ := d.stat(to); e.Exists() {
		return errInTheWay
	}
	if err := d.makeFolder(path.Dir(to), true); err != nil {
		return err
	}
	return d.Rename(from, to)
}

// hasRoomFor reports whether a path is free, with nothing but folders above it.
func (d *disk) hasRoomFor(name string) bool {
	_, blocker, err := d.deepestFolder(name)
	e, _ := d.stat(name)
	return err == nil && blocker == "" && !e.Exists()
}
