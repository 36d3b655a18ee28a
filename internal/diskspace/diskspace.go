// Package diskspace tells when a disk is full, and holds some room back for that moment.
package diskspace

import (
	"errors"
	"os"
	"syscall"
)

// Exhausted reports whether err comes of a full disk or a quota.
func Exhausted(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Below reports whether dir's disk has fewer bytes left, or no room for another file.
func Below(dir string, bytes uint64) bool {
	const readOnly = 1 // ST_RDONLY and MNT_RDONLY
	var stat syscall.Statfs_t
	if syscall.Statfs(dir, &stat) != nil || stat.Blocks == 0 || stat.Flags&readOnly != 0 {
		return false
	}
	free := stat.Bavail
	if os.Geteuid() == 0 {
		free = stat.Bfree
	}
	return free*uint64(stat.Bsize) < bytes || stat.Files > 0 && stat.Ffree == 0
}

// A Reserve is a file without a name, so nobody sees it and a kill frees it.
// It is empty where that can't be had.
type Reserve struct {
	file *os.File
}

// Release gives the room back, and reports whether there was any.
func (r *Reserve) Release() bool {
	file := r.file
	r.file = nil
	if file == nil {
		return false
	}
	// Closing is not enough while a child between fork and exec shares the descriptor.
	return errors.Join(file.Truncate(0), file.Close()) == nil
}
