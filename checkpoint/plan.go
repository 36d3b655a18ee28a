package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/patch"
)

const (
	maxPlanned  = 1 << 30 // bytes that a plan reads and writes, before and after together
	maxPathSize = 4096
	maxNameSize = 255
)

// The errors of ReadPatch and Apply wrap one of these, unless the disk itself failed.
var (
	ErrUnsafe   = errors.New("unsafe patch")
	ErrConflict = errors.New("the patch does not fit")
)

// Plan is a patch that has been checked and tried. It holds no file's content: Apply works that out again, one
// file at a time, so memory follows the patch and not the files.
type Plan struct {
	dir     string
	before  map[string]store.State // every path that the patch reads
	after   map[string]*version    // every path that it writes
	changes map[string]event.Change
}

// version says how to make a file.
type version struct {
	mode    uint32
	from    string // the path that it is made from, or ""; a new file's mode goes through the umask
	patch   *patch.File
	dropsCR bool   // from the old content
	addsCR  bool   // to the new
	target  string // of a link
}

// planner holds what reading a patch needs.
type planner struct {
	*Plan
	disk       *disk
	prefix     string
	attributes *gitdir.Attributes
	room       int // what is left of maxPlanned
}

// ReadPatch checks a patch, whose paths are relative to the repository's root, against dir. It
// distrusts the patch, and writes nothing. The plan uses data, which must stay as it is.
func ReadPatch(data []byte, dir string) (*Plan, error) {
	files, err := patch.Read(data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnsafe, err)
	}
	d, err := openDisk(dir)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	repo := gitdir.Find(dir)
	defer repo.Close()
	p := &planner{
		Plan: &Plan{dir, map[string]store.State{}, map[string]*version{}, map[string]event.Change{}},
		disk: d, prefix: repo.Prefix(dir), attributes: repo.Attributes(), room: maxPlanned,
	}
	for _, file := range files { // all paths first, so that tampering is never taken for a mere conflict
		if err := cmp.Or(p.checkPath(file.OldPath), p.checkPath(file.NewPath)); err != nil {
			return nil, err
		}
	}
	for i := range files {
		if err := p.add(&files[i]); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.after)) {
		if err := p.checkRoom(d, name); err != nil {
			return nil, err
		}
	}
	return p.Plan, nil
}

func refuse(kind error, name, reason string) error {
	return fmt.Errorf("%w: %q %s", kind, name, reason)
}

func (p *planner) checkPath(name string) error {
	inside, ok := strings.CutPrefix(name, p.prefix)
	isPlain := ok && inside != "." && filepath.IsLocal(inside) && filepath.Clean(inside) == inside
	tooLong := func(part string) bool { return len(part) > maxNameSize }
	switch {
	case name == "":
	case !isPlain || strings.Contains(name, "\x00"):
		return refuse(ErrUnsafe, name, "is not a plain path inside the workspace")
	case fspath.HasDotGit(name):
		return refuse(ErrUnsafe, name, "is under .git")
	case len(name) > maxPathSize || slices.ContainsFunc(strings.Split(name, "/"), tooLong):
		return refuse(ErrUnsafe, name[:maxNameSize], "is too long a path")
	}
	return nil
}

// claim checks a file that the patch changes or removes, and notes its state.
func (p *planner) claim(name string, mode uint32) (s store.State, err error) {
	if _, twice := p.before[name]; twice {
		return s, refuse(ErrUnsafe, name, "is changed twice")
	}
	if _, blocker, _ := p.disk.deepestFolder(name); blocker != "" {
		if e, _ := p.disk.lstat(blocker); e.IsLink() {
			return s, refuse(ErrUnsafe, name, "is beyond a link")
		}
	}
	e, err := p.disk.stat(name)
	switch {
	case err != nil:
		return s, err
	case e.IsLink() && mode&syscall.S_IFMT == syscall.S_IFREG:
		return s, refuse(ErrUnsafe, name, "is a link, where the patch expects a file")
	case !e.IsRegular() && !e.IsLink() || mode != 0 && mode&syscall.S_IFMT != e.Mode&syscall.S_IFMT:
		return s, refuse(ErrConflict, name, "is missing, or of another kind")
	case e.Size > maxPatched:
		return s, refuse(ErrUnsafe, name, fmt.Sprintf("is larger than %d MiB", maxPatched>>20))
	}
	s, err = p.disk.state(name)
	if s.Lost {
		_, err = p.disk.read(name, s) // says why it can't be read
	}
	p.before[name], p.room = s, p.room-int(s.Size)
	return s, err
}

func (p *planner) add(file *patch.File) (err error) {
	from, to := strings.TrimPrefix(file.OldPath, p.prefix), strings.TrimPrefix(file.NewPath, p.prefix)
	var old store.State
	if from != "" {
		old, err = p.claim(from, file.OldMode)
		if err != nil {
			return err
		}
	}
	v := &version{mode: withMode(old.Mode, file.NewMode), from: from, patch: file}
	if file.NewMode != 0 && v.mode&syscall.S_IFMT != file.NewMode&syscall.S_IFMT {
		return refuse(ErrUnsafe, cmp.Or(to, from), "changes its kind in place")
	}
	if err := p.try(v, to); err != nil || to == "" {
		return err
	}
	_, base := filepath.Split(to)
	if _, twice := p.after[to]; twice {
		return refuse(ErrUnsafe, to, "is written twice")
	}
	if v.isLink() && (v.target == "" || strings.Contains(v.target, "\x00") || strings.EqualFold(base, ".gitmodules")) {
		return refuse(ErrUnsafe, to, "can't be such a link")
	}
	p.after[to] = v
	return nil
}

func (v *version) isLink() bool { return store.State{Mode: v.mode}.IsLink() }

// try applies one file's patch, and keeps of the result only what Apply must know beforehand.
func (p *planner) try(v *version, to string) error {
	name := cmp.Or(to, v.from)
	conversion, err := p.conversion(v, name)
	if err != nil {
		return err
	}
	var stats gitdir.TextStats
	var target strings.Builder
	out, limit := io.Discard, min(maxPatched, p.room)
	if v.isLink() {
		out, limit = &target, min(limit, maxPathSize-1)
	} else if conversion.CRLF {
		out = &stats
	}
	var result patch.Applied
	err = p.withOld(p.disk, v, func(old *patch.Source) (err error) {
		result, err = v.patch.Apply(out, old, limit)
		if errors.Is(err, patch.ErrMisfit) {
			return fmt.Errorf("%w: %q: %w", ErrConflict, name, err)
		} else if err != nil {
			return fmt.Errorf("%w: %q: %w", ErrUnsafe, name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	v.addsCR, v.target = conversion.AddsCR(&stats), target.String()
	p.room -= result.Size
	p.note(v.from, to, result)
	return nil
}

// conversion settles the line endings: whether the patch is for the old content less its CRs, and how the
// new content is checked out.
func (p *planner) conversion(v *version, name string) (c gitdir.Conversion, err error) {
	c, _ = p.attributes.Conversion(p.prefix + name)
	if !c.Text || v.isLink() {
		return gitdir.Conversion{}, nil
	} else if v.from == "" {
		return c, nil
	}
	err = p.withOld(p.disk, v, func(old *patch.Source) error {
		var stats gitdir.TextStats
		err := old.Copy(&stats)
		if v.patch.ExpectsCRLF(old) && (stats.HasCRLF() || v.from != name || !c.CRLF) {
			c = gitdir.Conversion{}
		}
		v.dropsCR = c.DropsCR(&stats)
		c.CRLF = c.CRLF || v.dropsCR
		return err
	})
	return c, err
}

// write works out a version's content, as git stores it.
func (p *Plan) write(w io.Writer, d *disk, v *version) error {
	return p.withOld(d, v, func(old *patch.Source) error {
		_, err := v.patch.Apply(w, old, maxPatched)
		return err
	})
}

// withOld calls use with the content that a version's patch applies to.
func (p *Plan) withOld(d *disk, v *version, use func(*patch.Source) error) error {
	was := p.before[v.from]
	if v.from == "" {
		return use(patch.SourceOf(nil))
	}
	if was.IsLink() || v.dropsCR {
		data, err := d.read(v.from, was)
		if err != nil {
			return err
		}
		return use(patch.SourceOf(gitdir.Conversion{Text: v.dropsCR}.ToGit(data)))
	}
	file, err := d.OpenFile(v.from, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	old := patch.NewSource(file, int(was.Size))
	err = use(old)
	return cmp.Or(old.Err(), err)
}

// withMode applies a patch's mode, keeping the permission bits that git doesn't record.
func withMode(old, patched uint32) uint32 {
	switch {
	case patched == 0 || old&syscall.S_IFMT == syscall.S_IFLNK:
		return old
	case old == 0 && patched&0o100 != 0 || patched == syscall.S_IFLNK:
		return patched | 0o777
	case old == 0:
		return patched | 0o666
	case patched&0o100 != 0:
		return old | 0o100 | old&0o044>>2
	}
	return old &^ 0o111
}

// note records a change. A deletion and an addition of one path are a change of its kind.
func (p *planner) note(from, to string, result patch.Applied) {
	c := event.Change{Path: cmp.Or(to, from), Status: "modified"}
	c.Added, c.Deleted, c.Binary = result.Added, result.Deleted, result.Binary
	switch {
	case from == "":
		c.Status = "added"
	case to == "":
		c.Status = "deleted"
	case from != to:
		c.Status, c.From = "renamed", from
	}
	if other, ok := p.changes[c.Path]; ok {
		c.From = cmp.Or(c.From, other.From)
		c.Added, c.Deleted, c.Binary = c.Added+other.Added, c.Deleted+other.Deleted, c.Binary || other.Binary
		c.Status = "modified"
		if c.From != "" {
			c.Status = "renamed"
		}
	}
	p.changes[c.Path] = c
}

// checkRoom makes sure that a path can be written once the patch has removed what it removes.
func (p *Plan) checkRoom(d *disk, name string) error {
	for parent := range parents(name) {
		e, err := d.stat(parent)
		if written, ok := p.after[parent]; ok {
			e.Mode = written.mode
		} else if _, removed := p.before[parent]; removed {
			continue
		}
		switch {
		case err != nil:
			return err
		case e.IsLink():
			return refuse(ErrUnsafe, name, "is beyond a link")
		case e.Exists() && !e.IsDir():
			return refuse(ErrConflict, name, "is below a file")
		}
	}
	if e, err := d.stat(name); err != nil || !e.Exists() {
		return err
	}
	return d.walk(name, func(found string, e fs.FileInfo) error {
		if _, removed := p.before[found]; !removed && !e.IsDir() {
			return refuse(ErrConflict, name, "exists already")
		}
		return nil
	})
}

// Changes lists what Apply would do, with paths relative to the folder.
func (p *Plan) Changes() []event.Change {
	byPath := func(a, b event.Change) int { return strings.Compare(a.Path, b.Path) }
	return slices.SortedFunc(maps.Values(p.changes), byPath)
}

// Leaves says what the plan leaves at a name: a file, a link with its target, or fs.ModeDir for a folder or nothing.
// touched is false if the name stays as it is.
func (p *Plan) Leaves(name string) (kind fs.FileMode, target string, touched bool) {
	written, ok := p.after[name]
	switch {
	case ok && written.isLink():
		return fs.ModeSymlink, written.target, true
	case ok:
		return 0, "", true
	}
	for parent := range parents(name) {
		if _, removed := p.before[parent]; removed { // what a link there led to is gone with it
			return fs.ModeDir, "", true
		}
	}
	_, removed := p.before[name]
	return fs.ModeDir, "", removed
}
