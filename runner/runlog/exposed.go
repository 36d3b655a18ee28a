package runlog

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"agentrun/internal/atomicfile"
)

// This file serves a run whose folder its own commands can write.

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
	if err := RemoveTree(path); err != nil {
		return true, err
	}
	fresh, err := open(filepath.Dir(path), os.O_CREATE|os.O_EXCL, l.mask)
	if err != nil {
		return true, err
	}
	fresh.MakeRoom() // the first reserve is still held
	_ = unlock(l.file)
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

// MoveInboxOut makes the inbox a link to a folder that commands can't write, so that none can steer the run.
func MoveInboxOut(dir, id string) error {
	inbox := filepath.Join(dir, inboxDir)
	if err := moveMessages(dir, WorkDir(id)); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(inbox), os.Symlink(filepath.Join(WorkDir(id), inboxDir), inbox))
}

// MoveInboxBack undoes MoveInboxOut, if that was done.
func MoveInboxBack(dir, id string) error {
	inbox := filepath.Join(dir, inboxDir)
	if info, err := os.Lstat(inbox); err != nil || info.IsDir() {
		return nil
	}
	if err := os.Remove(inbox); err != nil || len(Waiting(WorkDir(id))) == 0 {
		return err
	}
	return moveMessages(WorkDir(id), dir)
}

// moveMessages copies before it deletes, since the two may be on different file systems.
func moveMessages(from, to string) error {
	if err := os.MkdirAll(filepath.Join(to, inboxDir), 0o700); err != nil {
		return err
	}
	for _, path := range Waiting(from) {
		message, err := os.ReadFile(path)
		if err == nil {
			err = atomicfile.Write(filepath.Join(to, inboxDir, filepath.Base(path)), message, 0o600)
		}
		if err != nil {
			return err
		}
		_ = os.Remove(path) // at worst it is delivered twice
	}
	return nil
}
