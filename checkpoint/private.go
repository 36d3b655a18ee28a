package checkpoint

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/checkpoint/internal/store"
)

const (
	blobHeader  = 20 + 8                   // id, size
	batchHeader = 4 + 4                    // length, checksum
	updateFixed = 20 + 4*8 + 4 + 1 + 1 + 4 // id; size, ctime, mtime, inode; mode; flags; lost; length of the path
)

var le = binary.LittleEndian

// private is the state that stays on this machine, in two files that only grow. "blobs" holds the content, up to
// maxPacked, that nothing else can restore. "journal" holds the view's updates.
// A record cut short by a kill is dropped.
type private struct {
	dir     string
	journal *os.File
	logged  int64 // the journal's length

	mu      sync.Mutex
	blobs   *os.File
	writer  *bufio.Writer
	end     int64 // the length of blobs
	offsets map[plumbing.Hash]int64
}

func (p *private) open(name string, flags int) (*os.File, error) {
	if flags&os.O_CREATE != 0 {
		if err := os.MkdirAll(p.dir, 0o700); err != nil {
			return nil, fmt.Errorf("make the folder for private state: %w", err)
		}
	} else if p.dir == "" {
		return nil, fs.ErrNotExist
	}
	return os.OpenFile(filepath.Join(p.dir, name), os.O_RDWR|flags, 0o600)
}

func (p *private) close() (err error) {
	for _, file := range []*os.File{p.journal, p.blobs} {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	p.journal, p.blobs = nil, nil
	return err
}

// openBlobs opens the file of blobs on first use, and notes where each begins.
func (p *private) openBlobs(flags int) error {
	if p.blobs != nil {
		return nil
	}
	file, err := p.open("blobs", flags)
	if err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekEnd)
	p.offsets, p.end = map[plumbing.Hash]int64{}, 0
	for header := make([]byte, blobHeader); err == nil && p.end+blobHeader <= size; {
		_, err = file.ReadAt(header, p.end)
		length := le.Uint64(header[20:])
		if length > uint64(size-p.end-blobHeader) {
			break
		}
		p.offsets[plumbing.Hash(header)] = p.end + blobHeader
		p.end += blobHeader + int64(length)
	}
	if err = errors.Join(err, file.Truncate(p.end)); err != nil {
		return errors.Join(err, file.Close())
	}
	p.blobs, p.writer = file, bufio.NewWriterSize(nil, 64<<10)
	return nil
}

func (p *private) save(id plumbing.Hash, size int64, content io.Reader) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.openBlobs(os.O_CREATE); err != nil || p.offsets[id] != 0 {
		return err
	}
	p.writer.Reset(io.NewOffsetWriter(p.blobs, p.end))
	_, _ = p.writer.Write(le.AppendUint64(id[:], uint64(size))) // Flush reports the error
	n, err := io.Copy(p.writer, content)
	if err == nil && n != size {
		err = errMoving
	}
	if err = errors.Join(err, p.writer.Flush()); err != nil {
		return errors.Join(fmt.Errorf("copy a file to %s: %w", p.dir, err), p.blobs.Truncate(p.end))
	}
	p.offsets[id] = p.end + blobHeader
	p.end += blobHeader + size
	return nil
}

func (p *private) has(id plumbing.Hash) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.openBlobs(0) == nil && p.offsets[id] != 0
}

func (p *private) load(s store.State) ([]byte, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.openBlobs(0) != nil || p.offsets[s.ID] == 0 || s.Size < 0 || s.Size > p.end {
		return nil, false
	}
	data := make([]byte, s.Size)
	_, err := p.blobs.ReadAt(data, p.offsets[s.ID])
	return data, err == nil && store.BlobID(data) == s.ID
}

func journalHeader(workspace uint64) []byte {
	return fmt.Appendf(nil, "agentrun journal 1 %x\n", workspace)
}

// restart begins an empty journal.
func (p *private) restart(workspace uint64) (err error) {
	if p.journal != nil {
		_ = p.journal.Close() // its content is about to go
	}
	p.journal, err = p.open("journal", os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	n, err := p.journal.Write(journalHeader(workspace))
	p.logged = int64(n)
	return err
}

// log adds one batch of updates to the journal.
func (p *private) log(from origin, updates []update) error {
	data := append(make([]byte, batchHeader, batchHeader+len(updates)*(updateFixed+48)), byte(from))
	for _, u := range updates {
		data = append(data, u.ID[:]...)
		for _, n := range [...]uint64{uint64(u.Size), uint64(u.ctime), uint64(u.mtime), u.ino} {
			data = le.AppendUint64(data, n)
		}
		var lost byte
		if u.Lost {
			lost = 1
		}
		data = append(le.AppendUint32(data, u.Mode), byte(u.flags), lost)
		data = append(le.AppendUint32(data, uint32(len(u.path))), u.path...)
	}
	le.PutUint32(data, uint32(len(data)-batchHeader))
	le.PutUint32(data[4:], crc32.ChecksumIEEE(data[batchHeader:]))
	_, err := p.journal.WriteAt(data, p.logged)
	if err == nil {
		p.logged += int64(len(data))
	}
	return err
}

// replay rebuilds the view. It returns nil if there is no journal of this workspace.
func (p *private) replay(workspace uint64) *view {
	if p.dir == "" {
		return nil
	}
	data, _ := os.ReadFile(filepath.Join(p.dir, "journal"))
	batches, ok := bytes.CutPrefix(data, journalHeader(workspace))
	if !ok {
		return nil
	}
	v, rest := parseJournal(batches)
	file, err := p.open("journal", 0)
	if err != nil {
		return nil
	}
	p.journal, p.logged = file, int64(len(data)-len(rest))
	if file.Truncate(p.logged) != nil {
		return nil
	}
	return v
}

// parseJournal returns nil if not even the baseline is whole.
func parseJournal(data []byte) (v *view, rest []byte) {
	for len(data) > batchHeader {
		length := int(le.Uint32(data))
		batch := data[batchHeader:]
		if length == 0 || length > len(batch) || crc32.ChecksumIEEE(batch[:length]) != le.Uint32(data[4:]) {
			break
		}
		if v == nil {
			v = newView()
		}
		v.apply(origin(batch[0]), parseUpdates(batch[1:length]))
		data = batch[length:]
	}
	return v, data
}

func parseUpdates(b []byte) (updates []update) {
	for len(b) >= updateFixed {
		end := min(updateFixed+int(le.Uint32(b[58:])), len(b))
		updates = append(updates, update{string(b[updateFixed:end]), entry{
			State: store.State{ID: plumbing.Hash(b), Size: int64(le.Uint64(b[20:])), Mode: le.Uint32(b[52:]), Lost: b[57] != 0},
			stamp: stamp{int64(le.Uint64(b[28:])), int64(le.Uint64(b[36:])), le.Uint64(b[44:])},
			flags: flags(b[56]),
		}})
		b = b[end:]
	}
	return updates
}
