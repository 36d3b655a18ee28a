package gitdir

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"unsafe"

	"agentrun/internal/fspath"
)

// The modes of index entries that are not plain files.
const (
	ModeSparseDir = 0o040000
	ModeGitlink   = 0o160000
)

const (
	flagAssumeValid  = 0x8000
	flagExtended     = 0x4000
	flagStage        = 0x3000
	flagNameLength   = 0x0fff
	flagSkipWorktree = 0x4000 << 16
	flagIntentToAdd  = 0x2000 << 16
	statSize         = 40
	maxPath          = 1 << 14
)

var errIndex = errors.New("malformed git index")

// Stat is what the index remembers of a file. Times are in nanoseconds.
type Stat struct {
	Ctime, Mtime        int64
	Ino, Size, UID, GID uint32
}

// Entry is one path of the index.
type Entry struct {
	Path string
	ID   string // raw bytes
	Stat
	Mode  uint32
	flags uint32
}

// Plain reports whether git compares the file with the entry's Stat. It doesn't for an entry that is unmerged,
// only intended to be added, assumed unchanged or outside a sparse checkout.
func (e *Entry) Plain() bool {
	return e.flags&(flagAssumeValid|flagStage|flagSkipWorktree|flagIntentToAdd) == 0
}

// HasBlob reports whether ID names the path's staged content.
func (e *Entry) HasBlob() bool {
	return e.flags&(flagStage|flagIntentToAdd) == 0 && e.Mode != ModeGitlink && e.Mode != ModeSparseDir
}

// SkipWorktree tells git not to miss the file.
func (e *Entry) SkipWorktree() { e.flags |= flagSkipWorktree }

// Index is the list of tracked paths, sorted.
type Index struct {
	Entries []Entry
	Written int64 // an entry from this time on may have changed without a trace in its Stat
}

func (x *Index) search(path string) int {
	return sort.Search(len(x.Entries), func(i int) bool { return x.Entries[i].Path >= path })
}

// Find returns the path's entry, or nil.
func (x *Index) Find(path string) *Entry {
	if i := x.search(path); i < len(x.Entries) && x.Entries[i].Path == path {
		return &x.Entries[i]
	}
	return nil
}

// Tracks reports whether the path is an entry, or lies in a folder that a sparse index has folded.
func (x *Index) Tracks(path string) bool {
	i := x.search(path)
	if i < len(x.Entries) && x.Entries[i].Path == path {
		return true
	}
	return i > 0 && x.Entries[i-1].Mode == ModeSparseDir && strings.HasPrefix(path, x.Entries[i-1].Path)
}

// Under returns the part of the index below prefix, which is empty or ends in a slash.
func (x *Index) Under(prefix string) Index {
	rest := x.Entries[x.search(prefix):]
	n := sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].Path, prefix) })
	return Index{Entries: rest[:n], Written: x.Written}
}

func (r *Repo) readIndex() *Index {
	if r.Dir == "" {
		return &Index{}
	}
	idSize := newHash(r.SHA256).Size()
	read := func(name string) (entries []Entry, link string, written int64, err error) {
		data, info, err := fspath.ReadRegular(filepath.Join(r.Dir, name), 0, math.MaxInt32)
		if errors.Is(err, fs.ErrInvalid) {
			err = errIndex
		}
		if err != nil {
			return nil, "", 0, err
		}
		// Entries point into data, which nothing changes from here on.
		entries, link, err = parseIndex(unsafe.String(unsafe.SliceData(data), len(data)), idSize)
		return entries, link, info.ModTime().UnixNano(), err
	}
	entries, link, written, err := read("index")
	if errors.Is(err, fs.ErrNotExist) { // nothing was ever added
		return &Index{}
	}
	if err == nil && len(link) >= idSize && strings.Trim(link[:idSize], "\x00") != "" {
		var shared []Entry
		shared, _, _, err = read("sharedindex." + hex.EncodeToString([]byte(link[:idSize])))
		if err == nil {
			entries, err = mergeSplit(shared, entries, link[idSize:])
		}
	}
	if err != nil {
		r.indexErr.Store(&err)
		return &Index{}
	}
	return &Index{Entries: entries, Written: written}
}

// TakeIndexError returns, once, why Index came out empty though there is one.
func (r *Repo) TakeIndexError() error {
	if err := r.indexErr.Swap(nil); err != nil {
		return *err
	}
	return nil
}

// SameEntries reports whether two index files stage the same content, whatever
// they have cached about the files' times and inodes.
func SameEntries(a, b []byte) bool {
	for _, idSize := range []int{sha1.Size, sha256.Size} {
		x, _, errA := parseIndex(string(a), idSize)
		y, _, errB := parseIndex(string(b), idSize)
		if errA == nil && errB == nil {
			return slices.EqualFunc(x, y, func(a, b Entry) bool {
				a.Stat = b.Stat
				return a == b
			})
		}
	}
	return false
}

// cursor reads big-endian fields. Past the end it yields zeros and sets bad.
type cursor struct {
	rest string
	bad  bool
}

func (c *cursor) take(n int) (s string) {
	if n < 0 || n > len(c.rest) {
		c.rest, c.bad = "", true
		return ""
	}
	s, c.rest = c.rest[:n], c.rest[n:]
	return s
}

func (c *cursor) uint(size int) (n uint32) {
	for _, b := range []byte(c.take(size)) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (c *cursor) time() int64 { return int64(c.uint(4))*1e9 + int64(c.uint(4)) }

// offset reads git's variable-length number.
func (c *cursor) offset() int {
	b := c.uint(1)
	n := int(b & 0x7f)
	for b&0x80 != 0 && n < maxPath {
		b = c.uint(1)
		n = (n+1)<<7 | int(b&0x7f)
	}
	return n
}

// parseIndex reads versions 2 to 4. It returns the body of the split index extension too.
func parseIndex(data string, idSize int) (entries []Entry, link string, err error) {
	c := &cursor{rest: data}
	magic, version, count := c.take(4), c.uint(4), int(c.uint(4))
	if magic != "DIRC" || version < 2 || version > 4 || count > len(data)/(statSize+idSize) {
		return nil, "", errIndex
	}
	entries = make([]Entry, count)
	previous := ""
	for i := range entries {
		e, start := &entries[i], len(c.rest)
		e.Ctime, e.Mtime = c.time(), c.time()
		c.take(4) // the device
		e.Ino, e.Mode, e.UID, e.GID, e.Size = c.uint(4), c.uint(4), c.uint(4), c.uint(4), c.uint(4)
		e.ID, e.flags = c.take(idSize), c.uint(2)&^flagNameLength
		if e.flags&flagExtended != 0 {
			e.flags = e.flags&^flagExtended | c.uint(2)<<16
		}
		if version == 4 {
			keep := len(previous) - c.offset()
			if keep < 0 || keep > maxPath {
				return nil, "", errIndex
			}
			e.Path = previous[:keep] + c.take(strings.IndexByte(c.rest, 0))
			c.take(1)
		} else {
			e.Path = c.take(strings.IndexByte(c.rest, 0))
			c.take(8 - (start-len(c.rest))%8)
		}
		previous = e.Path
	}
	for len(c.rest) > idSize {
		if name, body := c.take(4), c.take(int(c.uint(4))); name == "link" {
			link = body
		}
	}
	if c.bad || len(c.rest) != idSize {
		return nil, "", errIndex
	}
	return entries, link, nil
}

// mergeSplit applies a split index's deletions, replacements and additions to the shared entries.
func mergeSplit(shared, own []Entry, bitmaps string) ([]Entry, error) {
	c := &cursor{rest: bitmaps}
	var deleted, replaced []int
	if bitmaps != "" {
		deleted, replaced = c.bitmap(len(shared)), c.bitmap(len(shared))
	}
	if c.bad || len(replaced) > len(own) {
		return nil, errIndex
	}
	for i, at := range replaced {
		own[i].Path = shared[at].Path
		shared[at] = own[i]
	}
	for _, at := range deleted {
		shared[at].Path = ""
	}
	merged := slices.DeleteFunc(append(shared, own[len(replaced):]...), func(e Entry) bool { return e.Path == "" })
	slices.SortStableFunc(merged, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return merged, nil
}

// bitmap reads the set bits, all below limit, of an EWAH-compressed bitmap.
func (c *cursor) bitmap(limit int) (set []int) {
	c.take(4)
	at, literals := 0, uint64(0)
	add := func(bit int) {
		c.bad = c.bad || bit >= limit
		if !c.bad {
			set = append(set, bit)
		}
	}
	for words := c.uint(4); words > 0 && !c.bad; words-- {
		word := uint64(c.uint(4))<<32 | uint64(c.uint(4))
		if literals > 0 {
			for bit := range 64 {
				if word>>bit&1 != 0 {
					add(at + bit)
				}
			}
			at, literals = at+64, literals-1
			continue
		}
		run := int(word>>1&math.MaxUint32) * 64
		for bit := 0; word&1 != 0 && bit < run && !c.bad; bit++ {
			add(at + bit)
		}
		at, literals = min(at+run, limit), word>>33
	}
	c.take(4)
	return set
}

// encodeIndex writes version 3, which every git reads.
func encodeIndex(entries []Entry, useSHA256 bool) []byte {
	be := binary.BigEndian
	const usualEntry = 112 // bytes
	data := append(make([]byte, 0, len(entries)*usualEntry), "DIRC\x00\x00\x00\x03"...)
	data = be.AppendUint32(data, uint32(len(entries)))
	sparse := false
	for _, e := range entries {
		start := len(data)
		for _, n := range [...]uint32{
			uint32(e.Ctime / 1e9), uint32(e.Ctime % 1e9), uint32(e.Mtime / 1e9), uint32(e.Mtime % 1e9),
			0, e.Ino, e.Mode, e.UID, e.GID, e.Size,
		} {
			data = be.AppendUint32(data, n)
		}
		data = append(data, e.ID...)
		flags := uint16(e.flags) | uint16(min(len(e.Path), flagNameLength))
		if extended := uint16(e.flags >> 16); extended != 0 {
			data = be.AppendUint16(be.AppendUint16(data, flags|flagExtended), extended)
		} else {
			data = be.AppendUint16(data, flags)
		}
		data = append(data, e.Path...)
		data = append(data, make([]byte, 8-(len(data)-start)%8)...)
		sparse = sparse || e.Mode == ModeSparseDir
	}
	if sparse {
		data = append(data, "sdir\x00\x00\x00\x00"...)
	}
	sum := newHash(useSHA256)
	sum.Write(data)
	return sum.Sum(data)
}
