package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

// A write through a memory map shows only as IN_CLOSE_WRITE.
const events = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE |
	unix.IN_MOVE | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW

// Watcher reads inotify's queue on demand. It runs no goroutine.
type Watcher struct {
	fd     int // -1 if there is none
	root   string
	buffer []byte

	mu      sync.Mutex
	folders map[int32]string
	failed  bool // some folder is not watched
}

// New returns a watcher for folders under root.
func New(root string) *Watcher {
	fd, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK) // without one, Drain is never complete
	return &Watcher{fd: fd, root: root, buffer: make([]byte, 32<<10), folders: map[int32]string{}}
}

// Add watches the open folder at prefix, which is empty or ends in a slash. It is safe for concurrent use.
func (w *Watcher) Add(folder int, prefix string) {
	if w.fd < 0 {
		return
	}
	id, err := unix.InotifyAddWatch(w.fd, w.root+"/"+prefix, events)
	ok := err == nil && isLocal(folder)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.folders[int32(id)], w.failed = prefix, w.failed || !ok
}

// isLocal reports whether every change to the folder goes through this kernel.
func isLocal(folder int) bool {
	const zfs = 0x2fc12fc1
	var fs unix.Statfs_t
	if unix.Fstatfs(folder, &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfs:
		return true
	}
	return false
}

// Drain reports each path at or below which something happened. complete is false if events were lost.
// A Watcher that would go on losing them closes itself, and is never complete again.
func (w *Watcher) Drain(changed func(path string)) (complete bool) {
	complete = true
	for {
		n, err := unix.Read(w.fd, w.buffer)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.EAGAIN) && !w.failed:
			return complete
		case err != nil:
			w.Close()
			return false
		}
		for data := w.buffer[:n]; len(data) > 0; {
			order := binary.NativeEndian
			id, mask := int32(order.Uint32(data)), order.Uint32(data[4:])
			end := unix.SizeofInotifyEvent + order.Uint32(data[12:])
			name := bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00")
			data = data[end:]
			prefix, known := w.folders[id]
			switch {
			case mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0:
				complete = false
			case mask&unix.IN_IGNORED != 0:
				delete(w.folders, id)
			case known && len(name) > 0:
				changed(prefix + string(name))
			}
		}
	}
}

// Close stops watching. The kernel takes some milliseconds over it.
func (w *Watcher) Close() {
	_ = unix.Close(w.fd)
	w.fd = -1
}
