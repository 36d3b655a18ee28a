package gitdir

import (
	"bufio"
	"compress/flate"
	"encoding/binary"
	"io"
	"math"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"sync"
	"syscall"
)

const (
	packIndexMagic = "\xfftOc\x00\x00\x00\x02"
	packIndexNames = len(packIndexMagic) + 256*4
	sha1Size       = 20

	packedBlob, packedOffsetDelta, packedNamedDelta = 3, 6, 7
)

// packs looks up sizes in parallel. go-git does it under a lock, slower than reading the files would be.
type packs struct {
	mu     sync.RWMutex
	opened sync.Once
	all    []pack
}

type pack struct {
	index   []byte // mapped
	content io.ReaderAt
}

type sizeReader struct {
	packed   *bufio.Reader
	inflated io.Reader
}

var sizeReaders = sync.Pool{New: func() any { return &sizeReader{bufio.NewReaderSize(nil, 512), flate.NewReader(nil)} }}

// PackedSize returns the size of a blob that is in a pack, or -1.
func (r *Repo) PackedSize(id string) int64 {
	r.packs.mu.RLock()
	defer r.packs.mu.RUnlock()
	r.packs.opened.Do(func() {
		for _, dir := range r.ObjectDirs() {
			entries, _ := os.ReadDir(filepath.Join(dir, "pack"))
			for _, e := range entries {
				if name, ok := strings.CutSuffix(e.Name(), ".idx"); ok && e.Type().IsRegular() {
					r.packs.open(filepath.Join(dir, "pack", name))
				}
			}
		}
	})
	for _, p := range r.packs.all {
		if size := p.size(id); size >= 0 {
			return size
		}
	}
	return -1
}

// open passes over a pack that it can't read: its blobs' sizes are then unknown.
func (p *packs) open(base string) {
	file, err := os.Open(base + ".idx")
	if err != nil {
		return
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	index, err := syscall.Mmap(int(file.Fd()), 0, int(size), syscall.PROT_READ, syscall.MAP_PRIVATE)
	if err != nil {
		return
	}
	content, err := os.Open(base + ".pack")
	if err != nil {
		_ = syscall.Munmap(index)
		return
	}
	p.all = append(p.all, pack{index, content})
}

func (p *packs) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pack := range p.all {
		_, _ = syscall.Munmap(pack.index), pack.content.(io.Closer).Close() // only read
	}
	p.all = nil
}

// offset returns where an object starts in the pack. It knows none past the first 2 GiB.
func (p pack) offset(id string) (int64, bool) {
	if len(p.index) < packIndexNames || string(p.index[:len(packIndexMagic)]) != packIndexMagic {
		return 0, false
	}
	count, names := int(binary.BigEndian.Uint32(p.index[packIndexNames-4:])), p.index[packIndexNames:]
	if len(names) < count*(sha1Size+4+4) {
		return 0, false
	}
	i := sort.Search(count, func(i int) bool { return string(names[i*sha1Size:][:sha1Size]) >= id })
	if i == count || string(names[i*sha1Size:][:sha1Size]) != id {
		return 0, false
	}
	offset := binary.BigEndian.Uint32(names[count*(sha1Size+4)+i*4:])
	return int64(offset), offset <= math.MaxInt32
}

func (p pack) size(id string) int64 {
	offset, ok := p.offset(id)
	if !ok {
		return -1
	}
	r := sizeReaders.Get().(*sizeReader)
	defer sizeReaders.Put(r)
	r.packed.Reset(io.NewSectionReader(p.content, offset, math.MaxInt32))
	// The header is a varint whose first byte gives three of its bits to the type.
	header, err := binary.ReadUvarint(r.packed)
	if err != nil {
		return -1
	}
	switch header >> 4 & 7 {
	case packedBlob:
		return int64(header>>7<<4 | header&0xf)
	case packedOffsetDelta:
		_, err = binary.ReadUvarint(r.packed) // another encoding, which ends the same way
	case packedNamedDelta:
		_, err = r.packed.Discard(sha1Size)
	default:
		return -1
	}
	// After zlib's two bytes, a delta begins with the sizes of its base and of its result.
	if _, skipErr := r.packed.Discard(2); err != nil || skipErr != nil || r.inflated.(flate.Resetter).Reset(r.packed, nil) != nil {
		return -1
	}
	var start [2 * binary.MaxVarintLen64]byte
	n, _ := io.ReadFull(r.inflated, start[:]) // a delta may be shorter
	_, used := binary.Uvarint(start[:n])
	size, more := binary.Uvarint(start[max(used, 0):n])
	if used <= 0 || more <= 0 || size > math.MaxInt64 {
		return -1
	}
	return int64(size)
}
