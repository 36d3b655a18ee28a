package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/secret"
)

// Nobody can tell who wrote a file during an action, so undoing one never deletes. It moves what it finds
// to a numbered folder under takenDir, from where Shelve passes it on.
const (
	takenDir    = "taken"
	withheldDir = "reverted"
)

// taker moves paths out of the workspace, into new numbered folders.
type taker struct {
	from   *disk
	parent string
	to     *disk // nil until the first path
}

// TakenDir is where Shelve looks. Whoever else takes files out of the workspace may put a folder of them there,
// named KIND-ANYTHING. "KIND-" then stands in for Shelf.Prefix.
func (t *Tracker) TakenDir() string { return filepath.Join(t.kept, takenDir) }

func (t *Tracker) newTaker(from *disk) *taker {
	return &taker{from: from, parent: t.TakenDir()}
}

// close leaves no folder behind that holds nothing.
func (k *taker) close() {
	if k.to != nil {
		_ = k.to.Close() // nothing is buffered
		removeEmptyTree(k.to.Name())
		_, _ = os.Remove(k.parent), os.Remove(filepath.Dir(k.parent))
		k.to = nil
	}
}

// take leaves nothing at the path, unless it fails.
func (k *taker) take(name string) error {
	e, err := k.from.stat(name)
	if err != nil || !e.Exists() {
		return err
	}
	if k.to != nil && !k.to.hasRoomFor(name) { // it was saved again meanwhile
		k.close()
	}
	if k.to == nil {
		k.to, err = newNumbered(k.parent, "", 0o700)
	}
	if err == nil {
		err = transfer(k.from, name, k.to, name)
	}
	if err != nil {
		return fmt.Errorf("%s was left as it is, since it could not be kept in %s: %w", name, k.parent, err)
	}
	return nil
}

// hasRoomFor reports whether a path is free, with nothing but folders above it.
func (d *disk) hasRoomFor(name string) bool {
	_, blocker, err := d.reach(name)
	e, _ := d.stat(name)
	return err == nil && blocker == "" && !e.Exists()
}

// newNumbered makes the first folder of the form parent/prefixN that is not there yet.
func newNumbered(parent, prefix string, perm fs.FileMode) (*disk, error) {
	if err := os.MkdirAll(parent, perm); err != nil {
		return nil, err
	}
	for n := 1; ; n++ {
		dir := filepath.Join(parent, prefix+strconv.Itoa(n))
		if err := os.Mkdir(dir, perm); err == nil {
			return openDisk(dir)
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
}

// transfer moves a file, link or folder. It renames if it can, which also catches a write that is under way.
func transfer(from *disk, name string, to *disk, dest string) error {
	e, err := from.lstat(name)
	if err != nil || !e.Exists() {
		return err
	}
	if err := to.MkdirAll(path.Dir(dest), 0o777); err != nil {
		return err
	}
	if e.IsDir() {
		_ = from.Chmod(name, 0o700) // a closed folder can't be moved; the rename reports it
	}
	// A file with other names is copied, or it would go on changing with them.
	if !e.is(isLinked) {
		err := from.unlocked(path.Dir(name), func() error { return renameAcross(from, name, to, dest) })
		if !errors.Is(err, unix.EXDEV) {
			return err
		}
	}
	switch {
	case e.IsDir():
		children, err := from.names(name)
		for _, child := range children {
			err = errors.Join(err, transfer(from, name+"/"+child, to, dest+"/"+child))
		}
		if err != nil {
			return err
		}
	case e.IsRegular() || e.IsLink():
		if err := copySettled(from, name, to, dest); err != nil {
			return err
		}
	}
	return from.unlocked(path.Dir(name), func() error { return from.Remove(name) })
}

func renameAcross(from *disk, name string, to *disk, dest string) error {
	source, err := from.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := to.Open(path.Dir(dest))
	if err != nil {
		return err
	}
	defer target.Close()
	return unix.Renameat(int(source.Fd()), path.Base(name), int(target.Fd()), path.Base(dest))
}

// copySettled copies a file again for as long as it changes meanwhile.
func copySettled(from *disk, name string, to *disk, dest string) error {
	const attempts = 10
	for range attempts {
		before, err := from.lstat(name)
		if err == nil && before.IsRegular() && before.Mode&0o400 == 0 {
			err = from.Chmod(name, permissions(before.Mode|0o400))
		}
		if err == nil {
			err = copyAsFile(from, name, before.State, to, dest, nil)
		}
		if err != nil {
			return err
		}
		if after, err := from.lstat(name); err != nil || after.stamp == before.stamp && after.Size == before.Size {
			return err
		}
	}
	return errMoving
}

// copyAsFile writes a file's content, or a link's target, to a regular file. The mask may be nil.
func copyAsFile(from *disk, name string, s store.State, to *disk, dest string, mask *secret.Masker) error {
	content, err := from.open(name, s)
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := to.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, shelvedMode(s))
	if err != nil {
		return err
	}
	if mask == nil {
		_, err = io.Copy(file, content)
	} else {
		masked := mask.Writer(file)
		_, err = io.Copy(masked, content)
		err = errors.Join(err, masked.Close())
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = to.Remove(dest) // half a copy must not pass for a whole one
	}
	return err
}

func shelvedMode(s store.State) fs.FileMode {
	if s.GitMode() == 0o100755 {
		return 0o755
	}
	return 0o644
}

// Shelf says where Shelve puts files.
type Shelf struct {
	Dir    string // gets a new folder, named Prefix and a number
	Prefix string

	// A run folder gets uploaded. So a file stays on this machine, under Options.Kept, if it holds one of
	// Mask's secrets, is Private, or is part of a .git.
	Mask    *secret.Masker
	Private func(path string) bool
}

// Shelved is a folder with files that were taken out of the workspace.
type Shelved struct {
	Folder   string
	Paths    []string // as they were in the workspace, sorted
	Withheld bool     // the folder is not under Shelf.Dir
}

// Shelve passes on what Undo and Rollback have taken out of the workspace, also in a process that was
// killed, and says where it all is now. A link becomes a file that holds its target.
func (t *Tracker) Shelve(shelf Shelf) []Shelved {
	taken := t.TakenDir()
	batches, _ := os.ReadDir(taken)
	slices.SortStableFunc(batches, func(a, b fs.DirEntry) int { return len(a.Name()) - len(b.Name()) }) // by number
	if len(batches) == 0 {
		return nil
	}
	var racks []*rack // shared and withheld, for each prefix
	var stuck []Shelved
	for _, batch := range batches {
		prefix := cmp.Or(batch.Name()[:strings.IndexByte(batch.Name(), '-')+1], shelf.Prefix)
		i := slices.IndexFunc(racks, func(r *rack) bool { return r.prefix == prefix })
		if i < 0 {
			i = len(racks)
			racks = append(racks, &rack{parent: shelf.Dir, prefix: prefix, perm: 0o755},
				&rack{parent: filepath.Join(t.kept, withheldDir), prefix: prefix, perm: 0o700, withheld: true})
		}
		dir := filepath.Join(taken, batch.Name())
		if left := shelf.putAll(dir, racks[i], racks[i+1]); len(left) > 0 {
			stuck = append(stuck, Shelved{Folder: dir, Paths: left, Withheld: true})
		}
	}
	var filled []Shelved
	for _, r := range racks {
		filled = append(filled, r.finish()...)
	}
	_, _ = os.Remove(taken), os.Remove(t.kept) // if they are empty
	return append(filled, stuck...)
}

// putAll empties a folder, and returns the files that had to stay in it.
func (s Shelf) putAll(dir string, shared, withheld *rack) (left []string) {
	d, err := openDisk(dir)
	if err != nil {
		return []string{"."}
	}
	defer removeEmptyTree(dir)
	defer d.Close()
	for _, name := range d.everyFile() {
		if s.put(d, name, shared, withheld) != nil {
			left = append(left, name)
		}
	}
	return left
}

// everyFile lists the files and links, and drops whatever else is not a folder.
func (d *disk) everyFile() (names []string) {
	_ = d.walk(".", func(name string, info fs.FileInfo) error {
		switch typeOf(info.Mode()) {
		case syscall.S_IFDIR:
			_ = d.Chmod(name, 0o700) // what stays closed stays where it is
		case syscall.S_IFIFO:
			_ = d.Remove(name)
		default:
			names = append(names, path.Clean(name))
		}
		return nil
	})
	return sortedSet(names)
}

func removeEmptyTree(dir string) {
	if d, err := openDisk(filepath.Dir(dir)); err == nil {
		_, _ = d.removeHollow(filepath.Base(dir)), d.Close()
	}
}

// put moves one file to the rack where it belongs.
func (s Shelf) put(from *disk, name string, shared, withheld *rack) error {
	e, err := from.lstat(name)
	if err == nil && e.IsRegular() && !e.is(isLinked) {
		err = from.Chmod(name, shelvedMode(e.State))
	}
	if err != nil {
		return err
	}
	content, err := from.open(name, e.State)
	if err != nil {
		return err
	}
	found, err := s.Mask.Find(content)
	if err = errors.Join(err, content.Close()); err != nil {
		return err
	}
	target, masked := shared, s.Mask.String(name)
	if found != "" || masked != name || hasDotGit(name) || s.Private(name) {
		target = withheld
	}
	// No folder of a run may pass for a repository.
	dest := strings.Trim(strings.ReplaceAll("/"+masked+"/", "/.git/", "/_git/"), "/")
	to, err := target.roomFor(dest)
	switch {
	case err != nil:
	case found == "" && e.IsRegular():
		err = transfer(from, name, to, dest)
	default:
		if err = copyAsFile(from, name, e.State, to, dest, s.Mask); err == nil {
			err = from.Remove(name)
		}
	}
	if err == nil {
		target.note(name)
	}
	return err
}

// rack fills a numbered folder, and begins another when a path comes a second time.
type rack struct {
	parent, prefix string
	perm           fs.FileMode
	withheld       bool

	open    *disk
	folders []Shelved
}

func (r *rack) roomFor(name string) (*disk, error) {
	if r.open == nil || !r.open.hasRoomFor(name) {
		next, err := newNumbered(r.parent, r.prefix, r.perm)
		if err != nil {
			return nil, err
		}
		r.close()
		r.open, r.folders = next, append(r.folders, Shelved{Folder: next.Name(), Withheld: r.withheld})
	}
	return r.open, r.open.MkdirAll(path.Dir(name), 0o777)
}

// note lists a path, or for all that a .git holds the .git alone.
func (r *rack) note(name string) {
	if before, _, inside := strings.Cut("/"+name, "/.git/"); inside {
		name = (before + "/.git")[1:]
	}
	last := &r.folders[len(r.folders)-1]
	last.Paths = append(last.Paths, name)
}

func (r *rack) close() {
	if r.open != nil {
		_ = r.open.Close()
	}
}

func (r *rack) finish() (filled []Shelved) {
	r.close()
	for _, folder := range r.folders {
		if len(folder.Paths) == 0 {
			removeEmptyTree(folder.Folder)
			continue
		}
		folder.Paths = sortedSet(folder.Paths)
		filled = append(filled, folder)
	}
	return filled
}
