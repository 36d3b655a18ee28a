package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Intent is an action that has begun.
type Intent struct {
	Label     string
	Paths     []string // none: the whole tree
	Began     int64    // by the clock that stamps files, in nanoseconds
	Workspace uint64   // tells this workspace from another checkout
}

const (
	intentFormat    = "%s %d %x %q\n"
	heartbeatFormat = "pulse %019d\n"
)

// SetPending saves the intent with one write. A checksum tells if that was cut short.
func (s *Store) SetPending(in Intent) error {
	body := fmt.Appendf(nil, intentFormat, s.Head, in.Began, in.Workspace, in.Label)
	for _, path := range in.Paths {
		body = append(strconv.AppendQuote(body, path), '\n')
	}
	s.intent = fmt.Appendf(nil, "%08x\n%s\n", crc32.ChecksumIEEE(body), body)
	return s.writePending(fmt.Appendf(s.intent, heartbeatFormat, in.Began))
}

// ClearPending ends the action.
func (s *Store) ClearPending() error {
	s.intent = nil
	return s.writePending([]byte("finished"))
}

// MendPending writes the intent anew if something else has changed or replaced its file, and reports whether it had.
func (s *Store) MendPending() (changed bool, err error) {
	if s.intent == nil || s.pending == nil {
		return false, nil
	}
	path := filepath.Join(s.dir, "pending")
	ours, oursErr := s.pending.Stat()
	if found, err := os.Lstat(path); err == nil && oursErr == nil && os.SameFile(ours, found) {
		if data, _ := os.ReadFile(path); bytes.HasPrefix(data, s.intent) {
			return false, nil
		}
	}
	if err := errors.Join(s.pending.Close(), os.RemoveAll(path)); err != nil {
		return true, err
	}
	s.pending = nil
	return true, s.writePending(fmt.Appendf(slices.Clone(s.intent), heartbeatFormat, time.Now().UnixNano()))
}

func (s *Store) writePending(data []byte) (err error) {
	if s.pending == nil {
		s.pending, err = os.OpenFile(filepath.Join(s.dir, "pending"), os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
	}
	_, err = s.pending.WriteAt(data, 0)
	return err
}

// Heartbeat notes that the action is still under way. A lost heartbeat only makes its end look earlier.
func (s *Store) Heartbeat() {
	if s.pending != nil {
		_, _ = s.pending.WriteAt(fmt.Appendf(nil, heartbeatFormat, time.Now().UnixNano()), int64(len(s.intent)))
	}
}

// LastHeartbeat is when the action was last known to be under way. The file's own
// time is only a fallback, since copying the run folder renews it.
func (s *Store) LastHeartbeat() time.Time {
	path := filepath.Join(s.dir, "pending")
	data, _ := os.ReadFile(path)
	_, heartbeat, _ := strings.Cut(string(data), "\n\n")
	var nanoseconds int64
	if _, err := fmt.Sscanf(heartbeat, "pulse %d\n", &nanoseconds); err == nil {
		return time.Unix(0, nanoseconds)
	}
	info, err := os.Stat(path)
	if err != nil {
		return time.Now()
	}
	return info.ModTime()
}

// Pending returns the action that began after the last commit and never ended, or nil.
func (s *Store) Pending() *Intent {
	data, _ := os.ReadFile(filepath.Join(s.dir, "pending"))
	sum, body, _ := strings.Cut(string(data), "\n")
	body, _, _ = strings.Cut(body, "\n\n") // the rest is left from a longer intent
	if sum != fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(body+"\n"))) {
		return nil
	}
	var in Intent
	var after string
	lines := strings.Split(body, "\n")
	_, err := fmt.Sscanf(lines[0]+"\n", intentFormat, &after, &in.Began, &in.Workspace, &in.Label)
	if err != nil || after != s.Head.String() {
		return nil
	}
	for _, line := range lines[1:] {
		path, err := strconv.Unquote(line)
		if err != nil {
			return nil
		}
		in.Paths = append(in.Paths, path)
	}
	return &in
}

// maxUnindexed bounds the list that SetUnindexed keeps, so that the store doesn't grow with the tree.
const maxUnindexed = 1000

// Unindexed recalls which paths held something that neither the index nor the store can restore.
type Unindexed struct {
	Many   bool // too many to list
	ctimes map[uint32]uint32
}

// SetUnindexed saves checksums of those paths and of their change times.
func (s *Store) SetUnindexed(ctimes map[string]int64) error {
	data := []byte("*")
	if len(ctimes) <= maxUnindexed {
		data = nil
		for path, ctime := range ctimes {
			data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE([]byte(path)))
			data = binary.BigEndian.AppendUint32(data, uint32(ctime))
		}
	}
	return s.place(filepath.Join(s.dir, "unindexed"), data)
}

// Unindexed returns what SetUnindexed saved.
func (s *Store) Unindexed() Unindexed {
	data, _ := os.ReadFile(filepath.Join(s.dir, "unindexed"))
	ctimes := map[uint32]uint32{}
	for ; len(data) >= 8; data = data[8:] {
		ctimes[binary.BigEndian.Uint32(data)] = binary.BigEndian.Uint32(data[4:])
	}
	return Unindexed{len(data) > 0, ctimes}
}

// Lookup reports whether the path may be one of them, and whether it had this change time.
func (u Unindexed) Lookup(path string, ctime int64) (listed, same bool) {
	saved, ok := u.ctimes[crc32.ChecksumIEEE([]byte(path))]
	return ok || u.Many, ok && saved == uint32(ctime)
}
