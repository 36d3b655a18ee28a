package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"agentrun/checkpoint/internal/gitdir"
	"agentrun/checkpoint/internal/patch"
	"agentrun/checkpoint/internal/store"
	"agentrun/internal/event"
)

const (
	maxPlanned  = 1 << 30 // bytes that a plan holds, before and after together
	maxPathSize = 4096
	maxNameSize = 255
)

// The errors of ReadPatch and Apply wrap one of these, unless the disk itself failed.
var (
	ErrUnsafe   = errors.New("unsafe patch")
	ErrConflict = errors.New("the patch does not fit")
)

// Plan is a patch that has been checked and applied in memory.
type Plan struct {
	dir           string
	before, after map[string]version // every path that the patch reads, and writes
	changes       map[string]event.Change
}

// version is a file in memory.
type version struct {
	mode  uint32
	exact bool // or else the umask applies
	data  []byte
}

// planner holds what reading a patch needs.
type planner struct {
	*Plan
	disk       *disk
	prefix     string
	attributes *gitdir.Attributes
	room       int
}

// ReadPatch checks a patch, whose paths are relative to the repository's root, against dir. It
// distrusts the patch, and writes nothing.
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
		Plan: &Plan{dir, map[string]version{}, map[string]version{}, map[string]event.Change{}},
		disk: d, prefix: repo.Prefix(dir), attributes: repo.Attributes(), room: maxPlanned,
	}
	for _, file := range files { // all paths first, so that tampering is never taken for a mere conflict
		if err := cmp.Or(p.checkPath(file.OldPath), p.checkPath(file.NewPath)); err != nil {
			return nil, err
		}
	}
	for _, file := range files {
		if err := p.add(file); err != nil {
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
	switch {
	case name == "":
	case !ok || inside == "." || !filepath.IsLocal(inside) || filepath.Clean(inside) != inside || strings.Contains(name, "\x00"):
		return refuse(ErrUnsafe, name, "is not a plain path inside the workspace")
	case hasDotGit(name):
		return refuse(ErrUnsafe, name, "is under .git")
	case len(name) > maxPathSize || slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return len(part) > maxNameSize }):
		return refuse(ErrUnsafe, name[:maxNameSize], "is too long a path")
	}
	return nil
}

// take reads a file that the patch changes or removes.
func (p *planner) take(name string, mode uint32) (version, error) {
	if _, twice := p.before[name]; twice {
		return version{}, refuse(ErrUnsafe, name, "is changed twice")
	}
	if _, blocker, _ := p.disk.reach(name); blocker != "" {
		if e, _ := p.disk.lstat(blocker); e.IsLink() {
			return version{}, refuse(ErrUnsafe, name, "is beyond a link")
		}
	}
	e, err := p.disk.stat(name)
	switch {
	case err != nil:
		return version{}, err
	case e.IsLink() && mode&syscall.S_IFMT == syscall.S_IFREG:
		return version{}, refuse(ErrUnsafe, name, "is a link, where the patch expects a file")
	case !e.IsRegular() && !e.IsLink() || mode != 0 && mode&syscall.S_IFMT != e.Mode&syscall.S_IFMT:
		return version{}, refuse(ErrConflict, name, "is missing, or of another kind")
	case e.Size > maxPatched:
		return version{}, refuse(ErrUnsafe, name, fmt.Sprintf("is larger than %d MiB", maxPatched>>20))
	}
	data, err := p.disk.read(name, e.State)
	p.before[name], p.room = version{e.Mode, true, data}, p.room-len(data)
	return p.before[name], err
}

func (p *planner) add(file patch.File) (err error) {
	from, to := strings.TrimPrefix(file.OldPath, p.prefix), strings.TrimPrefix(file.NewPath, p.prefix)
	name := cmp.Or(to, from)
	var old version
	if from != "" {
		if old, err = p.take(from, file.OldMode); err != nil {
			return err
		}
	}
	result := version{mode: withMode(old.mode, file.NewMode), exact: old.exact}
	if file.NewMode != 0 && result.mode&syscall.S_IFMT != file.NewMode&syscall.S_IFMT {
		return refuse(ErrUnsafe, name, "changes its kind in place")
	}
	isLink := store.State{Mode: result.mode}.IsLink()
	conversion, _ := p.attributes.Conversion(p.prefix + name)
	if isLink || from != "" && file.ExpectsCRLF(old.data) && (gitdir.HasCRLF(old.data) || from != name || !conversion.CRLF) {
		conversion = gitdir.Conversion{}
	}
	before := conversion.ToGit(old.data)
	after, err := file.Apply(before, min(maxPatched, p.room))
	if errors.Is(err, patch.ErrMisfit) {
		return fmt.Errorf("%w: %q: %w", ErrConflict, name, err)
	} else if err != nil {
		return fmt.Errorf("%w: %q: %w", ErrUnsafe, name, err)
	}
	p.note(from, to, before, after)
	if to == "" {
		return nil
	}
	conversion.CRLF = conversion.CRLF || len(before) < len(old.data)
	result.data = conversion.ToWorktree(after)
	_, base := split(to)
	if _, twice := p.after[to]; twice {
		return refuse(ErrUnsafe, to, "is written twice")
	} else if isLink && (len(after) == 0 || len(after) >= maxPathSize || slices.Contains(after, 0) || strings.EqualFold(base, ".gitmodules")) {
		return refuse(ErrUnsafe, to, "can't be such a link")
	}
	p.after[to], p.room = result, p.room-len(result.data)
	return nil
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
func (p *planner) note(from, to string, before, after []byte) {
	c := event.Change{Path: cmp.Or(to, from), Status: "modified"}
	countLines(&c, before, after)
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
		if c.Status = "modified"; c.From != "" {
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
	return slices.SortedFunc(maps.Values(p.changes), func(a, b event.Change) int { return strings.Compare(a.Path, b.Path) })
}
