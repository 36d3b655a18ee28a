package layer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentrun/internal/fspath"
	"agentrun/internal/xslices"
)

// Upper is the upper folder of an overlay mount: what differs from the lower one.
type Upper struct {
	Dir, Lower string
}

// WriteUpper makes the folder dir, which shows lower with the edits when it is mounted over it.
func WriteUpper(dir, lower string, edits []Edit) (Upper, error) {
	steps, err := plan(lower, edits, time.Now().UnixNano())
	if err != nil {
		return Upper{}, err
	}
	top := Lstat(lower)
	steps = slices.Insert(steps, 0, step{Edit: Edit{Path: ".", Mode: top.Mode}, was: top, through: true})
	for _, s := range steps {
		at := filepath.Join(dir, s.Path)
		switch {
		case s.Absent():
			err = Edit{Mode: whiteout}.create(at)
		case s.IsDir():
			err = os.Mkdir(at, 0o700)
		default:
			err = s.create(at)
		}
		if err != nil {
			return Upper{}, fmt.Errorf("%s: %w", s.Path, err)
		}
		if s.was.Mode == 0 {
			s.was = top
		}
		chown(at, s.was)
	}
	for _, s := range slices.Backward(steps) { // last, since a folder may be read-only
		if s.IsDir() {
			err = errors.Join(err, chmod(filepath.Join(dir, s.Path), s.Mode))
		}
	}
	return Upper{Dir: dir, Lower: lower}, err
}

// Edit makes further edits, of files only, while the overlay is not mounted. It uses the folder aside meanwhile.
func (u Upper) Edit(aside string, edits []Edit) error {
	var inUpper []Edit
	for _, e := range edits {
		e.Held, e.Prune = false, false
		if e.Absent() && u.Locate(e.Path) == "" {
			continue
		}
		if e.Absent() && Lstat(u.Lower+"/"+e.Path).Mode != 0 {
			e.Mode = whiteout
		}
		inUpper = append(inUpper, e)
	}
	swapped, err := Swap(u.Dir, aside, inUpper)
	return errors.Join(err, swapped.Keep())
}

// A whiteout is how an upper folder says that a path is absent.
const whiteout = syscall.S_IFCHR

func isWhiteout(mode uint32) bool { return mode&syscall.S_IFMT == whiteout }

// isOpaque reports whether a folder of the upper one was removed and made anew, so that it hides the lower one's.
func isOpaque(dir string) bool {
	value := make([]byte, 1)
	n, err := unix.Lgetxattr(dir, "user.overlay.opaque", value)
	return err == nil && n == 1 && value[0] == 'y'
}

// Locate returns the file that the overlay shows at name, or "" if it shows none.
func (u Upper) Locate(name string) string {
	hidesLower, at := false, ""
	for part := range strings.SplitSeq(name, "/") {
		at = path.Join(at, part)
		switch mode := Lstat(u.Dir + "/" + at).Mode; {
		case mode == 0 && !hidesLower && Lstat(u.Lower+"/"+name).Mode != 0:
			return u.Lower + "/" + name
		case mode == 0, isWhiteout(mode), at != name && !isDir(mode):
			return ""
		case isDir(mode):
			hidesLower = hidesLower || isOpaque(u.Dir+"/"+at)
		}
	}
	return u.Dir + "/" + name
}

// Touched lists the paths at which the overlay may differ from the lower folder, with all that was removed
// below them. It leaves out what skip names.
func (u Upper) Touched(skip func(name string, dir bool) bool) []string {
	var names []string
	var walk func(root, name string)
	walk = func(root, name string) {
		entries, _ := os.ReadDir(filepath.Join(root, name))
		for _, entry := range entries {
			child := path.Join(name, entry.Name())
			wasDir := isDir(Lstat(u.Lower + "/" + child).Mode)
			if skip(child, entry.IsDir() || wasDir) {
				continue
			}
			names = append(names, child)
			if entry.IsDir() {
				walk(root, child)
			}
			if root == u.Dir && wasDir && (!entry.IsDir() || isOpaque(u.Dir+"/"+child)) {
				walk(u.Lower, child)
			}
		}
	}
	walk(u.Dir, "")
	return xslices.SortedSet(names)
}

// MoveDown makes real in the lower folder what was written through the overlay, at the paths that want names.
func (u Upper) MoveDown(want func(name string, dir bool) bool) error { return u.moveDown("", want) }

func (u Upper) moveDown(name string, want func(name string, dir bool) bool) error {
	entries, err := os.ReadDir(filepath.Join(u.Dir, name))
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	for _, entry := range entries {
		child := path.Join(name, entry.Name())
		from, to := u.Dir+"/"+child, u.Lower+"/"+child
		mode, was := Lstat(from).Mode, Lstat(to).Mode
		switch {
		case isDir(mode) && isDir(was) && (!isOpaque(from) || !want(child, true)):
			err = u.moveDown(child, want)
		case was != 0 && !want(child, isDir(was)): // a rule for folders doesn't cover a file of that name
		case isWhiteout(mode) || want(child, isDir(mode)):
			err = withWritableParent(to, func() error {
				if err := fspath.RemoveTree(to); err != nil || isWhiteout(mode) {
					return err
				}
				err := os.MkdirAll(filepath.Dir(to), 0o755)
				return errors.Join(err, withWritableParent(from, func() error { return move(from, to) }))
			})
		case isDir(mode) && was == 0:
			err = u.moveDown(child, want) // a new folder may hold wanted files
		}
		if err != nil {
			return err
		}
	}
	return err
}
