package layer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// MaxKeptFile is the size of the largest file whose content a Snapshot keeps.
const MaxKeptFile = 64 << 20

// Source says what a Snapshot looks at, and where it keeps it.
type Source struct {
	Dir     string   // absolute, with links resolved
	Exclude []string // absolute folders that are passed over
	Store   string
}

// Snapshot is the state of some trees of a folder at one moment. The files'
// content is kept in one pack, which is many times faster than a copy of each.
type Snapshot struct {
	Source
	records map[string]record
	pack    *os.File
}

// record is one path of a Snapshot.
type record struct {
	found
	offset int64 // of its content in the pack, or notKept
	unsure bool  // the Stat proves nothing, so the content has to be compared
}

const notKept = -1

// Take records the trees at roots, which are relative to the folder. It keeps at most budget bytes
// of content, the smallest files first. What Trim left in the store is recorded as it was then.
func Take(ctx context.Context, source Source, roots []string, budget int64) (*Snapshot, error) {
	began := time.Now()
	found, err := source.walk(ctx, roots, nil)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Source: source, records: make(map[string]record, len(found))}
	if err := os.MkdirAll(s.Store, 0o700); err != nil {
		return nil, err
	}
	s.pack, err = os.OpenFile(filepath.Join(s.Store, packFile), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	records, end := place(found, budget)
	err = s.fill(ctx, records)
	for _, r := range records {
		r.unsure = r.offset != notKept && Recent(r.Ctime, began)
		s.records[r.name] = r
	}
	err = cmp.Or(err, s.mergeTrimmed(end), s.saveManifest())
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// place gives an offset in the pack to each file that fits the budget, and returns the pack's size.
func place(files []found, budget int64) (records []record, end int64) {
	var sizes []int64
	for _, f := range files {
		if !isDir(f.Mode) && f.Size <= MaxKeptFile {
			sizes = append(sizes, f.Size)
		}
	}
	slices.Sort(sizes)
	largest, total := int64(-1), int64(0)
	for _, size := range sizes {
		total += size
		if total <= budget {
			largest = size
		}
	}
	records = make([]record, len(files))
	for i, f := range files {
		records[i] = record{found: f, offset: notKept}
		if (isRegular(f.Mode) || isLink(f.Mode)) && f.Size <= largest && end+f.Size <= budget {
			records[i].offset = end
			end += f.Size
		}
	}
	return records, end
}

// fill writes the pack. A file that can't be read whole loses its offset.
func (s *Snapshot) fill(ctx context.Context, records []record) error {
	top, err := os.Open(s.Dir)
	if err != nil {
		return err
	}
	defer top.Close()
	fd := int(top.Fd())
	group := newGroup()
	for chunk := range slices.Chunk(records, 512) {
		group.Go(func() error { return s.fillChunk(ctx, fd, chunk) })
	}
	return group.Wait()
}

// fillChunk writes the content of records that lie side by side in the pack.
func (s *Snapshot) fillChunk(ctx context.Context, dir int, records []record) error {
	first := slices.IndexFunc(records, func(r record) bool { return r.offset != notKept })
	if first < 0 {
		return ctx.Err()
	}
	out := bufio.NewWriterSize(io.NewOffsetWriter(s.pack, records[first].offset), 256<<10)
	var content []byte
	for i, r := range records {
		if r.offset == notKept || r.Size == 0 || ctx.Err() != nil {
			continue
		}
		content = slices.Grow(content[:0], int(r.Size))[:r.Size]
		if n, err := ReadAt(dir, r.name, r.Mode, content); err != nil || n < len(content) {
			records[i].offset = notKept
		}
		_, _ = out.Write(content) // Flush reports the error
	}
	return cmp.Or(out.Flush(), ctx.Err())
}

// Close releases the Snapshot. It deletes nothing.
func (s *Snapshot) Close() error { return s.pack.Close() }

// RootOf returns the Snapshot's root that name lies in, or else name itself.
func (s *Snapshot) RootOf(name string) string {
	root := name
	for ; name != "."; name = path.Dir(name) {
		if _, ok := s.records[name]; ok {
			root = name
		}
	}
	return root
}

// Covers reports whether name is one of the Snapshot's roots, or lies in one.
func (s *Snapshot) Covers(name string) bool {
	_, ok := s.records[s.RootOf(name)]
	return ok
}

// FoldersAbove returns the folders that lead to the Snapshot's trees.
func (s *Snapshot) FoldersAbove() map[string]bool {
	above := map[string]bool{}
	for name := range s.records {
		dir := path.Dir(name)
		if _, within := s.records[dir]; within {
			continue
		}
		for ; dir != "." && !above[dir]; dir = path.Dir(dir) {
			above[dir] = true
		}
	}
	return above
}

// Forget treats the tree at name as if it had not been there.
func (s *Snapshot) Forget(name string) {
	maps.DeleteFunc(s.records, func(other string, _ record) bool { return strings.HasPrefix(other, name+"/") })
	delete(s.records, name)
}

// Difference is how the trees have changed since a Snapshot.
type Difference struct {
	Edits  []Edit   // they lead back to it; sorted
	Unkept []string // changed files whose content it lacks; the edits remove them
	Shared []string // files that were written in place, and have other hard links

	now map[string]Stat
}

// Diff compares the Snapshot's trees, and the further ones at roots, with what is there now.
func (s *Snapshot) Diff(ctx context.Context, roots []string) (Difference, error) {
	// A folder that is new is removed whole, so there is no need to look inside.
	return s.diff(ctx, roots, func(f found) bool { return isDir(f.Mode) && isDir(s.records[f.name].Mode) })
}

// diff enters only the folders that enter names, if it is given.
func (s *Snapshot) diff(ctx context.Context, roots []string, enter func(found) bool) (Difference, error) {
	for name := range s.records {
		if _, below := s.records[path.Dir(name)]; !below {
			roots = append(roots, name)
		}
	}
	found, err := s.walk(ctx, roots, func(f found) bool {
		s.reopen(f)
		return enter == nil || enter(f)
	})
	if err != nil {
		return Difference{}, err
	}
	d := Difference{now: make(map[string]Stat, len(found))}
	for _, f := range found {
		d.now[f.name] = f.Stat
		if _, known := s.records[f.name]; !known {
			d.Edits = append(d.Edits, Edit{Path: f.name, Ignored: true})
		}
	}
	for name, r := range s.records {
		now := d.now[name]
		if isDir(r.Mode) && now.Mode == r.Mode || now == r.Stat && !r.unsure {
			continue
		}
		edit := s.edit(r)
		looksSame := now.Mode == r.Mode && now.Mtime == r.Mtime
		switch {
		case r.unsure && looksSame && !edit.Absent() && edit.HeldAt(s.Dir+"/"+name):
			continue
		case edit.Absent() && (isRegular(r.Mode) || isLink(r.Mode)):
			d.Unkept = append(d.Unkept, name)
		}
		if now.Ino == r.Ino && now.Mtime != r.Mtime && hasOtherLinks(s.Dir+"/"+name) {
			d.Shared = append(d.Shared, name)
		}
		d.Edits = append(d.Edits, edit)
	}
	slices.SortFunc(d.Edits, func(a, b Edit) int { return strings.Compare(a.Path, b.Path) })
	slices.Sort(d.Unkept)
	slices.Sort(d.Shared)
	return d, nil
}

func hasOtherLinks(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) == nil && isRegular(uint32(stat.Mode)) && stat.Nlink > 1 //nolint:unconvert // macOS
}

// reopen lets the owner into a folder that has been closed since the Snapshot. A check can open a file by name in a
// folder that can't be listed, so what was added there has to be found.
func (s *Snapshot) reopen(f found) {
	const listAndSearch = 0o500
	if !isDir(f.Mode) || f.Mode&listAndSearch == listAndSearch {
		return
	}
	if was := s.records[f.name].Mode; isDir(was) && was&listAndSearch == listAndSearch {
		_ = chmod(s.Dir+"/"+f.name, f.Mode|listAndSearch) // it fails for another user's, which no command has closed
	}
}

// edit brings the record back, with its time: a build tool would take a new time for a new file.
func (s *Snapshot) edit(r record) Edit {
	e := Edit{Path: r.name, Ignored: true}
	if isDir(r.Mode) || r.offset != notKept {
		e.Mode, e.ModTime = r.Mode, r.Mtime
		e.Open = func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(s.pack, r.offset, r.Size)), nil
		}
	}
	return e
}
