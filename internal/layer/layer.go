// Package layer shows a folder in another state than it is in, at a cost that
// follows the difference and not the folder's size.
//
// The difference is a list of edits. WriteUpper makes them the upper folder of
// an overlay mount. Swap makes them in the folder itself, and can undo that
// even after a kill. A Snapshot finds the edits that lead back to an earlier state.
package layer

import (
	"cmp"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"agentrun/internal/xslices"
)

// Edit says what one path is to hold. Of two edits of one path, the later holds.
type Edit struct {
	Path string // relative to the folder, with slashes
	// Mode is the type and permission bits, as stat has them. With 0 the path is
	// absent, and so is all below it that no other edit brings back.
	Mode    uint32
	Open    func() (io.ReadCloser, error) // a file's content, or a link's target
	ModTime int64                         // in Unix nanoseconds; 0 is the present

	ID      string // tells contents apart, where that is known
	Held    bool   // the path holds this already
	Prune   bool   // remove the folders that this removal empties, as git apply does
	Ignored bool   // no checkpoint covers the path
}

// Absent reports whether the edit removes its path.
func (e Edit) Absent() bool { return e.Mode == 0 }

// IsDir reports whether the edit makes its path a folder.
func (e Edit) IsDir() bool { return isDir(e.Mode) }

// IsLink reports whether the edit makes its path a symbolic link.
func (e Edit) IsLink() bool { return isLink(e.Mode) }

// Elsewhere returns the edits for another folder than the one that they were made for, where none is Held.
func Elsewhere(edits []Edit) []Edit {
	edits = slices.Clone(edits)
	for i := range edits {
		edits[i].Held = false
	}
	return edits
}

// Paths returns the path of each edit.
func Paths(edits []Edit) []string {
	return xslices.Map(edits, func(edit Edit) string { return edit.Path })
}

func isDir(mode uint32) bool     { return mode&syscall.S_IFMT == syscall.S_IFDIR }
func isLink(mode uint32) bool    { return mode&syscall.S_IFMT == syscall.S_IFLNK }
func isRegular(mode uint32) bool { return mode&syscall.S_IFMT == syscall.S_IFREG }

const defaultDirMode = syscall.S_IFDIR | 0o755

// A step is an edit that fits the folder as it is: its parents are folders once the steps before it are made.
type step struct {
	Edit
	was     Stat // what the path holds now
	through bool // the path is a folder, and stays one
}

// node is a path in the tree of edits.
type node struct {
	edit     *Edit
	children map[string]*node
	ignored  bool // every edit at or below it is of an ignored path
}

// plan returns the steps that make the edits in dir, parents first. Those with no time of their own get now.
func plan(dir string, edits []Edit, now int64) ([]step, error) {
	top := &node{}
	for i := range edits {
		n := top
		for name := range strings.SplitSeq(edits[i].Path, "/") {
			n = n.child(name)
			n.ignored = n.ignored && edits[i].Ignored
		}
		n.edit = &edits[i]
		if !n.edit.Absent() && !n.edit.IsDir() {
			n.children = nil
		}
	}
	p := planner{dir: dir}
	_, _, err := p.children(top, "", true, false)
	for i := range p.steps {
		p.steps[i].ModTime = cmp.Or(p.steps[i].ModTime, now)
	}
	return p.steps, err
}

func (n *node) child(name string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	if n.children[name] == nil {
		n.children[name] = &node{ignored: true}
	}
	return n.children[name]
}

// fillsFolder reports whether an edit puts something below the node.
func (n *node) fillsFolder() bool {
	for _, child := range n.children {
		if child.edit != nil && !child.edit.Absent() || child.fillsFolder() {
			return true
		}
	}
	return false
}

// prunes reports whether a removal at or below the node takes emptied folders along.
func (n *node) prunes() bool {
	return n.edit != nil && n.edit.Prune || slices.ContainsFunc(slices.Collect(maps.Values(n.children)), (*node).prunes)
}

type planner struct {
	dir   string
	steps []step
}

// visit plans one path, and reports whether anything is left at it. onDisk says that its
// parent is a real folder that stays, and cleared that a removal above covers it.
func (p *planner) visit(n *node, name string, onDisk, cleared bool) (left bool, err error) {
	s := step{Edit: Edit{Path: name, Ignored: n.ignored}}
	if onDisk {
		s.was = Lstat(p.dir + "/" + name)
	}
	if n.edit != nil {
		s.Edit = *n.edit
		s.Held = s.Held && onDisk
		cleared = cleared || s.Absent()
	}
	remove := func() (bool, error) {
		if s.was.Mode != 0 {
			p.steps = append(p.steps, step{Edit: Edit{Path: name, Ignored: s.Ignored}, was: s.was})
		}
		return false, nil
	}
	switch needsFolder := s.IsDir() || n.fillsFolder(); {
	case !needsFolder && !s.Absent():
		p.steps = append(p.steps, s)
		return true, nil
	case !needsFolder && cleared:
		return remove()
	case !needsFolder && !isDir(s.was.Mode):
		return s.was.Mode != 0, nil // there is nothing below it to remove
	}

	s.through, s.Held = isDir(s.was.Mode), false
	switch {
	case s.IsDir():
	case s.through:
		s.Mode = s.was.Mode
	default:
		s.Mode = defaultDirMode
	}
	start := len(p.steps)
	p.steps = append(p.steps, s)
	filled, pruned, err := p.children(n, name, s.through, cleared)
	if pruned && !filled && err == nil {
		p.steps = p.steps[:start]
		return remove()
	}
	return true, err
}

// children plans what lies in a folder. It reports whether anything is left in
// it, and whether a removal in it asks for the folder to go if nothing is.
func (p *planner) children(n *node, name string, onDisk, cleared bool) (filled, pruned bool, err error) {
	for _, child := range slices.Sorted(maps.Keys(n.children)) {
		left, err := p.visit(n.children[child], path.Join(name, child), onDisk, cleared)
		if err != nil {
			return false, false, err
		}
		filled = filled || left
		pruned = pruned || !left && n.children[child].prunes()
	}
	if !onDisk || !cleared && (filled || !pruned) {
		return filled, pruned, nil
	}
	entries, err := os.ReadDir(p.dir + "/" + name)
	for _, entry := range entries {
		if n.children[entry.Name()] == nil {
			left, _ := p.visit(&node{ignored: true}, path.Join(name, entry.Name()), true, cleared)
			filled = filled || left
		}
	}
	return filled, pruned, err
}
