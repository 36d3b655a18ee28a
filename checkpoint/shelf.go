package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentrun/internal/fspath"
	"agentrun/internal/secret"
	"agentrun/internal/spelling"
	"agentrun/internal/xslices"
)

// whyTaken explains to the user why files were taken out, by the prefix of their folder's name.
var whyTaken = map[string]string{
	"":           "changes were undone",
	"trial-":     "files that changed while the task's own commands ran were put back",
	"protected-": "protected files that changed during a command were put back",
	"set-aside-": "edits that are not the run's were set aside while a check ran, " +
		"and put back unless the file was saved meanwhile",
	"overwritten-": "files were saved just as an edit replaced them",
	"earlier-":     "files changed, and it is not known who changed them",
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
	paths    []string // as they were in the workspace, sorted
	Withheld bool     // the folder is not under Shelf.Dir
	Prefix   string   // of the folder's name, which tells why they were taken out
}

// String is for a warning.
func (s Shelved) String() string {
	return fmt.Sprintf("%s; %s keeps what was in %s", whyTaken[s.Prefix], s.Folder, spelling.List(s.paths))
}

// Shelve passes on what Undo and Rollback have taken out of the workspace, also in a process that was
// killed, and says where it all is now. A link becomes a file that holds its target.
func (t *Tracker) Shelve(shelf Shelf) []Shelved { return shelf.Fill(t.kept) }

// Fill is Shelve for a run that has no Tracker open. kept is its Options.Kept.
func (s Shelf) Fill(kept string) []Shelved {
	taken := TakenDir(kept)
	batches, _ := os.ReadDir(taken)
	slices.SortStableFunc(batches, func(a, b fs.DirEntry) int { return len(a.Name()) - len(b.Name()) }) // by number
	if len(batches) == 0 {
		return nil
	}
	var targets []*destination // for each prefix a shared one, and after it a withheld one
	var stuck []Shelved
	for _, batch := range batches {
		prefix := cmp.Or(batch.Name()[:strings.LastIndexByte(batch.Name(), '-')+1], s.Prefix)
		i := slices.IndexFunc(targets, func(r *destination) bool { return r.prefix == prefix })
		if i < 0 {
			i = len(targets)
			shared := numbered{parent: s.Dir, prefix: prefix, perm: 0o755}
			withheld := numbered{parent: filepath.Join(kept, withheldDir), prefix: prefix, perm: 0o700}
			targets = append(targets, &destination{numbered: shared}, &destination{numbered: withheld, withheld: true})
		}
		dir := filepath.Join(taken, batch.Name())
		if left := s.putAll(dir, targets[i], targets[i+1]); len(left) > 0 {
			stuck = append(stuck, Shelved{Folder: dir, paths: left, Withheld: true, Prefix: prefix})
		}
	}
	var filled []Shelved
	for _, r := range targets {
		r.leave()
		for _, folder := range r.folders {
			folder.paths = xslices.SortedSet(folder.paths)
			filled = append(filled, folder)
		}
	}
	_, _ = os.Remove(taken), os.Remove(kept) // if they are empty
	return append(filled, stuck...)
}

// putAll empties a folder, and returns the files that had to stay in it.
func (s Shelf) putAll(dir string, shared, withheld *destination) (left []string) {
	d, err := openDisk(dir)
	if err != nil {
		return []string{"."}
	}
	defer removeEmptyTree(dir)
	defer d.Close()
	for _, name := range d.listFiles() {
		if s.put(d, name, shared, withheld) != nil {
			left = append(left, name)
		}
	}
	return left
}

// listFiles lists the files and links, and drops whatever else is not a folder.
func (d *disk) listFiles() (names []string) {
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
	return xslices.SortedSet(names)
}

func removeEmptyTree(dir string) {
	if d, err := openDisk(filepath.Dir(dir)); err == nil {
		_, _ = d.removeIfOnlyFolders(filepath.Base(dir)), d.Close()
	}
}

// put moves one file to the destination where it belongs.
func (s Shelf) put(from *disk, name string, shared, withheld *destination) error {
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
	if found != "" || masked != name || fspath.HasDotGit(name) || s.Private(name) {
		target = withheld
	}
	// A .git is renamed, so that git never takes a folder of the run for a repository.
	dest := strings.Trim(strings.ReplaceAll("/"+masked+"/", "/.git/", "/_git/"), "/")
	err = target.makeRoom(dest)
	switch {
	case err != nil:
	case found == "" && e.IsRegular():
		err = transfer(from, name, target.to, dest)
	default:
		err = copyAsFile(from, name, e.State, target.to, dest, s.Mask)
		if err == nil {
			err = from.Remove(name)
		}
	}
	if err == nil {
		target.note(name)
	}
	return err
}

// destination is a series of numbered folders, with a list of what each has got.
type destination struct {
	numbered
	withheld bool
	folders  []Shelved
}

// note lists a path in the present folder, or for all that a .git holds the .git alone.
func (r *destination) note(name string) {
	if before, _, inside := strings.Cut("/"+name, "/.git/"); inside {
		name = (before + "/.git")[1:]
	}
	if len(r.folders) == 0 || r.folders[len(r.folders)-1].Folder != r.to.Name() {
		r.folders = append(r.folders, Shelved{Folder: r.to.Name(), Withheld: r.withheld, Prefix: r.prefix})
	}
	last := &r.folders[len(r.folders)-1]
	last.paths = append(last.paths, name)
}
