package layer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"agentrun/internal/atomicfile"
	"agentrun/internal/fspath"
)

const journalFile = "journal.json"

// Swapped is a folder in which edits were made, with all that they displaced set aside.
type Swapped struct {
	aside string
	journal
}

// journal is written before anything moves, so that another process can undo as much as was done.
type journal struct {
	Dir   []byte // a name need not be UTF-8
	Ino   uint64
	Moves []swap
}

// swap is one step. What it displaced is in the aside folder, named by the step's number.
type swap struct {
	Path          []byte
	Before, After uint32 // the modes
	Through       bool   // a folder that stays one, so only its mode changes
	ModTime       int64  // of the file that was put there, by which it is recognised
	Ignored       bool
}

// Swap makes the edits in dir. It moves what is in their way into the new folder aside, so it destroys nothing.
// Call Undo, also after an error.
func Swap(dir, aside string, edits []Edit) (*Swapped, error) {
	s := &Swapped{aside: aside, journal: journal{Dir: []byte(dir), Ino: Lstat(dir).Ino}}
	now := time.Now().UnixNano()
	steps, err := plan(dir, edits, now)
	for _, st := range steps {
		if st.Held { // a file that was moved there has its old time, and make would not build it
			_ = touch(dir+"/"+st.Path, now)
		}
	}
	steps = slices.DeleteFunc(steps, func(st step) bool { return st.Held || st.through && st.Mode == st.was.Mode })
	if err != nil || len(steps) == 0 {
		return s, err
	}
	for _, st := range steps {
		s.Moves = append(s.Moves, swap{
			Path: []byte(st.Path), Before: st.was.Mode, After: st.Mode, Through: st.through,
			ModTime: st.ModTime, Ignored: st.Ignored,
		})
	}
	data, _ := json.Marshal(s.journal) // it holds only bytes and numbers
	err = errors.Join(os.MkdirAll(aside, 0o700), atomicfile.Write(filepath.Join(aside, journalFile), data, 0o600))
	if err != nil {
		s.Moves = nil
		return s, err
	}
	for i, st := range steps {
		at := dir + "/" + st.Path
		err := withWritableParent(at, func() error { return s.apply(i, st, at) })
		// Someone has just saved or deleted it. That stands, as it would have a moment later.
		overtaken := !st.Ignored && (errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist))
		if err != nil && !overtaken {
			return s, fmt.Errorf("%s: %w", st.Path, err)
		}
	}
	return s, nil
}

func (s *Swapped) displaced(i int) string { return filepath.Join(s.aside, strconv.Itoa(i)) }

// withdrawn is where the file that a step put in place goes when that is undone.
func (s *Swapped) withdrawn(i int) string { return s.displaced(i) + "-withdrawn" }

func (s *Swapped) apply(i int, st step, at string) error {
	if st.through {
		return chmod(at, st.Mode)
	}
	if st.was.Mode != 0 {
		if err := move(at, s.displaced(i)); err != nil {
			return err
		}
	}
	switch {
	case st.Absent():
		return nil
	case st.IsDir():
		return errors.Join(os.Mkdir(at, 0o700), chmod(at, st.Mode))
	}
	if st.Ignored || st.IsLink() {
		defer chown(at, st.was)
		if !st.IsLink() && s.linkWhole(i, st, at) {
			return nil
		}
		return st.create(at)
	}
	// The file appears whole and with its time, so that a save at this instant is not taken for it.
	temp := atomicfile.TempName(filepath.Dir(at))
	defer os.Remove(temp)
	if err := st.create(temp); err != nil {
		return err
	}
	chown(temp, st.was)
	if err := os.Link(temp, at); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Rename(temp, at) // the file system has no hard links
}

// linkWhole makes an ignored file appear whole and with its time, or after a kill it would pass for someone's save.
// It is built aside, since nothing clears a temporary file out of an ignored folder. That takes one file system.
func (s *Swapped) linkWhole(i int, st step, at string) bool {
	whole := s.displaced(i) + "-new"
	defer os.Remove(whole)
	return st.create(whole) == nil && os.Link(whole, at) == nil
}

// Displaced yields each watched file that is set aside: its name, and where its content lies.
func (s *Swapped) Displaced(yield func(name, content string) bool) {
	more := true
	for i, m := range s.Moves {
		if m.Ignored || !more {
			continue
		}
		_ = filepath.WalkDir(s.displaced(i), func(path string, entry fs.DirEntry, err error) error {
			if more && err == nil && entry.Type().IsRegular() {
				more = yield(string(m.Path)+path[len(s.displaced(i)):], path)
			}
			return nil
		})
	}
}

// Keep lets the edits stand, and deletes what they displaced.
func (s *Swapped) Keep() error {
	// Without the journal, what is left of a half-removed folder is not taken for something to put back.
	_ = os.Remove(filepath.Join(s.aside, journalFile))
	return fspath.RemoveTree(s.aside)
}

// Undo puts back what was set aside. It leaves a file that someone has written since, unless it
// is ignored; for such a file it calls stranded with the path, and with where its earlier content lies.
func (s *Swapped) Undo(stranded func(name, content string) error) error {
	return s.undo(true, stranded)
}

// Recover is Undo for a process that was killed. Time has passed, so it also leaves alone the ignored files
// that someone has written since.
func Recover(aside string, stranded func(name, content string) error) error {
	j, err := readJournal(aside)
	if errors.Is(err, fs.ErrNotExist) {
		return fspath.RemoveTree(aside)
	} else if err != nil {
		return err
	}
	s := &Swapped{aside: aside, journal: j}
	return s.undo(false, stranded)
}

// SwappedDir returns the folder whose files are set aside in aside, or "" if there is none.
func SwappedDir(aside string) string {
	j, _ := readJournal(aside)
	return string(j.Dir)
}

func readJournal(aside string) (j journal, err error) {
	file := filepath.Join(aside, journalFile)
	data, err := os.ReadFile(file)
	if err != nil {
		return j, err
	}
	if err := json.Unmarshal(data, &j); err != nil {
		return j, fmt.Errorf("%s: %w", file, err)
	}
	return j, nil
}

func (s *Swapped) undo(overwriteIgnored bool, stranded func(name, content string) error) (err error) {
	dir := string(s.Dir)
	sameDir := Lstat(dir).Ino == s.Ino
	for i, m := range slices.Backward(s.Moves) {
		at := filepath.Join(dir, string(m.Path))
		overwrite := overwriteIgnored && m.Ignored
		// A command may have put a link in place of a folder on the way.
		if sameDir && fspath.HasNoLinks(filepath.Dir(at)) {
			err = errors.Join(err, withWritableParent(at, func() error { return s.revert(i, m, at, overwrite) }))
		}
		if Lstat(s.displaced(i)).Mode != 0 && !overwrite {
			err = errors.Join(err, stranded(string(m.Path), s.displaced(i)))
		}
	}
	for i, m := range s.Moves { // someone may have written one in the instant before it was withdrawn
		if st := Lstat(s.withdrawn(i)); st.Mode != 0 && !sameTime(st.Mtime, m.ModTime) && stranded != nil {
			err = errors.Join(err, stranded(string(m.Path), s.withdrawn(i)))
		}
	}
	if err != nil {
		return fmt.Errorf("put back the files that are set aside in %s: %w", s.aside, err)
	}
	return s.Keep()
}

func (s *Swapped) revert(i int, m swap, at string, overwrite bool) error {
	now := Lstat(at)
	switch {
	case m.Through && isDir(now.Mode):
		return chmod(at, m.Before)
	case m.Through, m.Before != 0 && Lstat(s.displaced(i)).Mode == 0:
		return nil // the step was never made, or is undone already
	case overwrite:
		if err := fspath.RemoveTree(at); err != nil {
			return err
		}
	case isDir(m.After) && isDir(now.Mode), m.After != 0 && sameTime(now.Mtime, m.ModTime):
		if isDir(now.Mode) || os.Rename(at, s.withdrawn(i)) != nil {
			_ = os.Remove(at) // a folder stays if someone has put something in it
		}
	}
	if m.Before == 0 || Lstat(at).Mode != 0 {
		return nil
	}
	err := os.Link(s.displaced(i), at) // unlike a rename, this replaces no file that is saved just now
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case err == nil:
		err = os.Remove(s.displaced(i))
	default:
		err = move(s.displaced(i), at)
	}
	if err != nil || m.Ignored {
		return err
	}
	// Whatever was built meanwhile, from other content, must look older than this.
	return touch(at, time.Now().UnixNano())
}

// sameTime allows for a file system that keeps only whole seconds of the time that was set.
func sameTime(found, set int64) bool { return found == set || found == set-set%1e9 }
