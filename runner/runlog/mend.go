package runlog

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"agentrun/internal/fspath"
	"agentrun/runner/internal/flock"
)

// Some sandboxes can't keep commands from writing the run folder. The log then repairs itself from a copy in memory.

// Remember keeps a copy of the log from now on, for Mend.
func (l *Log) Remember() error {
	content, err := os.ReadFile(l.file.Name())
	l.copy = bytes.NewBuffer(content)
	return err
}

// Mend writes the log anew if someone else has changed, replaced or removed it.
func (l *Log) Mend() (changed bool, err error) {
	if l.intact() {
		return false, nil
	}
	path := l.file.Name()
	if err := fspath.RemoveTree(path); err != nil {
		return true, err
	}
	fresh, err := open(filepath.Dir(path), os.O_CREATE|os.O_EXCL, l.mask)
	if err != nil {
		return true, err
	}
	fresh.MakeRoom() // the first reserve is still held
	_ = flock.Release(l.file)
	l.file = fresh.file
	_, err = l.file.Write(l.copy.Bytes())
	return true, err
}

func (l *Log) intact() bool {
	file, err := os.OpenFile(l.file.Name(), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	found, _ := file.Stat()
	own, _ := l.file.Stat()
	content, _ := io.ReadAll(io.LimitReader(file, l.length+1))
	return os.SameFile(found, own) && bytes.Equal(content, l.copy.Bytes())
}
