// Package flock locks files and folders. The kernel drops the locks of a process that dies.
package flock

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// Take locks the file in a mode such as LOCK_EX, and reports whether it could.
// It waits a moment, since a process that only looks, or is dying, holds a lock briefly.
func Take(file *os.File, mode int) bool {
	for range 20 {
		if Try(file, mode) {
			return true
		}
		time.Sleep(10 * time.Millisecond)
	}
	return false
}

// Await locks the file for this process alone, however long that takes.
func Await(file *os.File) {
	for err := error(syscall.EINTR); errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	}
}

// Try is Take without the wait. It counts a file system without locks as unlocked.
func Try(file *os.File, mode int) bool {
	return !errors.Is(syscall.Flock(int(file.Fd()), mode|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// Release unlocks and closes the file. Closing is not enough: a child between fork and exec shares the descriptor.
func Release(file *os.File) error {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	return file.Close()
}
