package layer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A Copier copies trees. Where an earlier copy still has a file or a whole folder exactly as this one needs it,
// the Copier moves that over instead. The zero Copier has no earlier copy, and records nothing for a later one.
//
// It knows what is unchanged by digests. A digest covers a path, the stat of its source, the stat of its copy,
// and for a folder the digests of its entries. Every change to a file's content or metadata, or to a folder's
// list of entries, gives it a new ctime, which no program can set back. So a digest never becomes wrong:
// after a change, it only stops matching.
type Copier struct {
	Earlier string // the root of an earlier copy, which nothing else may be using; or ""
	Known   []byte // the Digests of the Copier that made it
	Salt    string // goes into every digest, so that those made under another Salt match nothing

	// RecordFrom is the number of paths from which recording digests pays. With 0, none are recorded.
	RecordFrom int
	// Digests describe what this Copier has copied.
	Digests []byte

	known map[digest]bool
	paths int // copied so far
}

type digest [16]byte

// Item is one path to copy.
type Item struct {
	Path  string // relative, with slashes
	IsDir bool

	// A Copier sets these. Source is zero if the copy may differ from it, and Copy if there is none.
	Source, Copy Stat

	reused  bool // it was moved from the earlier copy, with all below it
	implied bool // a folder that is not among the items, but holds some
	entries []*Item
	digest  digest
}

// A CopyFunc makes the copy of one file or link. It is called concurrently.
type CopyFunc func(file *Item, from, to string) error

// copying is one call of a Copier.
type copying struct {
	*Copier
	src, dst string
	exact    bool // folders keep their modes and times
	began    time.Time
	files    []*Item // those that have to be created
}

// CopyItems makes the items in the folder dst. It makes the folders itself, and calls create for each file or link that
// it can't take from the earlier copy. A folder must come before its entries, and those in the same order each time.
func CopyItems(ctx context.Context, c *Copier, src, dst string, items []Item, create CopyFunc) error {
	return (&copying{Copier: c, src: src, dst: dst}).run(ctx, items, create)
}

// CopyExactly copies items from List with their modes and times. It leaves out the files that can't be read.
func CopyExactly(ctx context.Context, c *Copier, src, dst string, items []Item) error {
	job := &copying{Copier: c, src: src, dst: dst, exact: true}
	return job.run(ctx, items, func(_ *Item, from, to string) error {
		return Copy(from, to, func(path string) bool { return !IsReadable(path) })
	})
}

// List returns the tree at name in dir, without what skip names by its absolute path, and the size of its files.
// It stops early once that exceeds the limit.
func List(ctx context.Context, dir, name string, limit int64, skip func(path string) bool) ([]Item, int64, error) {
	unwanted := func(f found) bool {
		path := dir + "/" + f.name
		canCopy := isRegular(f.Mode) || isLink(f.Mode) || isDir(f.Mode) && IsReadable(path)
		return !canCopy || skip(path)
	}
	var size atomic.Int64
	all, err := Source{Dir: dir}.walk(ctx, []string{name}, func(f found) bool {
		if isRegular(f.Mode) {
			size.Add(f.Size)
		}
		return isDir(f.Mode) && size.Load() <= limit && !unwanted(f)
	})
	slices.SortFunc(all, func(a, b found) int { return strings.Compare(a.name, b.name) })
	items := make([]Item, 0, len(all))
	for _, f := range all {
		if !unwanted(f) {
			items = append(items, Item{Path: f.name, IsDir: isDir(f.Mode), Source: f.Stat})
		}
	}
	return items, size.Load(), err
}

func (c *copying) run(ctx context.Context, items []Item, create CopyFunc) error {
	c.began, c.paths = time.Now(), c.paths+len(items)
	records := c.RecordFrom > 0 && c.paths >= c.RecordFrom && len(items) > 0
	top := linkItems(items)
	c.loadKnown()
	group := newGroup()
	c.survey(ctx, group, top, c.Earlier != "")
	_ = group.Wait() // what can't be looked at is copied
	// Every folder is made before any link is, so that no file is written through a link.
	if err := c.place(top); err != nil {
		return err
	}
	for chunk := range slices.Chunk(c.files, 256) {
		group.Go(func() error {
			for _, file := range chunk {
				if err := ctx.Err(); err != nil {
					return err
				}
				from := c.src + "/" + file.Path
				if err := create(file, from, c.dst+"/"+file.Path); err != nil {
					return fmt.Errorf("copy %s: %w", file.Path, err)
				}
				if Lstat(from) != file.Source { // it has changed meanwhile
					file.Source = Stat{}
				}
				c.restat(file)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := c.finishFolders(top); err != nil || !records {
		return errors.Join(err, ctx.Err())
	}
	if c.awaitTick() {
		c.record(top)
	}
	return ctx.Err()
}

// awaitTick waits until the file system's clock has moved on, since a change within the same tick would leave
// a file's ctime as it is. It gives up on a coarse clock.
func (c *copying) awaitTick() bool {
	clock := func() int64 {
		_ = touch(c.dst, time.Now().UnixNano()) // this sets the ctime; if it fails, the clock seems to stand still
		return Lstat(c.dst).Ctime
	}
	for filled, began := clock(), time.Now(); clock() <= filled; time.Sleep(time.Millisecond) {
		if time.Since(began) > FineTick {
			return false
		}
	}
	return true
}

func newGroup() *errgroup.Group {
	group := &errgroup.Group{}
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	return group
}

// linkItems links each item to its folder, and returns the folder at the top.
func linkItems(items []Item) *Item {
	folders := map[string]*Item{".": {Path: ".", IsDir: true, implied: true}}
	var add func(item *Item)
	add = func(item *Item) {
		if item.IsDir {
			folders[item.Path] = item
		}
		dir, _ := path.Split(item.Path) // cheaper than path.Dir
		dir = cmp.Or(strings.TrimSuffix(dir, "/"), ".")
		if folders[dir] == nil {
			add(&Item{Path: dir, IsDir: true, implied: true})
		}
		folders[dir].entries = append(folders[dir].entries, item)
	}
	for i := range items {
		add(&items[i])
	}
	return folders["."]
}

func (c *Copier) loadKnown() {
	if c.known != nil {
		return
	}
	const size = len(digest{})
	c.known = make(map[digest]bool, len(c.Known)/size)
	for rest := c.Known; len(rest) >= size; rest = rest[size:] {
		c.known[digest(rest)] = true
	}
}

// survey gets the stats of all that is below a folder: in the source, and in the earlier copy if that has the folder.
func (c *copying) survey(ctx context.Context, group *errgroup.Group, folder *Item, inEarlier bool) {
	if !c.exact { // List has got them already
		statEntries(c.src, folder, func(item *Item, st Stat) { item.Source = st })
	}
	if inEarlier {
		statEntries(c.Earlier, folder, func(item *Item, st Stat) { item.Copy = st })
	}
	for _, item := range folder.entries {
		if !item.IsDir {
			if item.Copy.Mode != 0 {
				c.digestOf(item) // here, where it is done in parallel
			}
			continue
		}
		// A link in place of the folder is not followed.
		descend := func() error { c.survey(ctx, group, item, isDir(item.Copy.Mode)); return nil }
		if ctx.Err() == nil && !group.TryGo(descend) {
			_ = descend()
		}
	}
}

func statEntries(root string, folder *Item, set func(*Item, Stat)) {
	fd, err := OpenAt(unix.AT_FDCWD, root+"/"+folder.Path, unix.O_DIRECTORY)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	for _, item := range folder.entries {
		set(item, lstatAt(fd, path.Base(item.Path)))
	}
}

func (c *copying) digestOf(item *Item) digest {
	if item.digest != (digest{}) {
		return item.digest
	}
	data := make([]byte, 0, 512)
	data = append(append(append(data, c.Salt...), item.Path...), 0)
	if c.exact {
		data[len(data)-1] = 1
	}
	for _, st := range [...]Stat{item.Source, item.Copy} {
		for _, n := range st.numbers() {
			data = binary.AppendVarint(data, n)
		}
	}
	for _, entry := range item.entries {
		d := c.digestOf(entry)
		data = append(data, d[:]...)
	}
	sum := sha256.Sum256(data)
	item.digest = digest(sum[:])
	return item.digest
}

// place moves what is unchanged below a folder, makes the other folders, and lists the other files.
func (c *copying) place(folder *Item) error {
	for _, item := range folder.entries {
		to := c.dst + "/" + item.Path
		switch {
		case item.Copy.Mode != 0 && c.known[c.digestOf(item)] && os.Rename(c.Earlier+"/"+item.Path, to) == nil:
			item.reused = true
			c.restat(item) // a move gives it a new ctime
		case item.IsDir:
			if err := os.Mkdir(to, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
			if err := c.place(item); err != nil {
				return err
			}
		default:
			c.files = append(c.files, item)
		}
	}
	return nil
}

func (c *copying) restat(item *Item) { item.Copy, item.digest = Lstat(c.dst+"/"+item.Path), digest{} }

// finishFolders gives the new folders their modes and times, now that they are filled.
func (c *copying) finishFolders(folder *Item) error {
	for _, item := range folder.entries {
		if !item.IsDir || item.reused {
			continue
		}
		err := c.finishFolders(item)
		if c.exact && !item.implied {
			to := c.dst + "/" + item.Path
			err = errors.Join(err, chmod(to, item.Source.Mode), touch(to, item.Source.Mtime))
		}
		if err != nil {
			return err
		}
		c.restat(item)
	}
	return nil
}

// record adds the digests of the item and of all below it. It leaves out whatever could change unnoticed,
// and the folders that hold such a thing, and reports whether it left out nothing.
func (c *copying) record(item *Item) (whole bool) {
	whole = !item.implied && item.Source.Mode != 0 && !Recent(item.Source.Ctime, c.began) && item.Copy.Mode != 0
	for _, entry := range item.entries {
		whole = c.record(entry) && whole
	}
	if whole {
		d := c.digestOf(item)
		c.Digests = append(c.Digests, d[:]...)
	}
	return whole
}

// StampsEveryWrite reports whether the file system of dir notes the time of a write through a memory mapping.
// tmpfs doesn't, so there a Copier can't tell that a file is unchanged.
func StampsEveryWrite(dir string) bool {
	file, err := os.CreateTemp(dir, "probe-")
	if err != nil {
		return false
	}
	defer os.Remove(file.Name())
	defer file.Close()
	const longAgo = int64(time.Second)
	if _, err := file.WriteString("a"); err != nil || touch(file.Name(), longAgo) != nil {
		return false
	}
	page, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return false
	}
	if page[0] == 'a' { // a page that was read first can be written without a further fault
		page[0] = 'b'
	}
	return unix.Munmap(page) == nil && Lstat(file.Name()).Mtime > longAgo
}
