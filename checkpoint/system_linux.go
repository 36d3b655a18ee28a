package checkpoint

import (
	"os"

	"golang.org/x/sys/unix"
)

// identity tells a folder from another, even one made later under the same name and inode.
func identity(dir string) uint64 {
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_INO|unix.STATX_BTIME, &st) != nil {
		e, _ := statAt(unix.AT_FDCWD, dir)
		return e.ino
	}
	return st.Ino ^ uint64(st.Btime.Sec*1e9+int64(st.Btime.Nsec))
}

// cloneFile makes an empty file share the blocks of another, where the file system can.
func cloneFile(file, source *os.File) error {
	return unix.IoctlFileClone(int(file.Fd()), int(source.Fd()))
}

func renameNoReplace(fromDir int, from string, toDir int, to string) error {
	return unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_NOREPLACE)
}

func renameExchange(fromDir int, from string, toDir int, to string) error {
	// For a plain rename over a file, ext4 starts writing the new one, lest a power cut leave it empty. Here it doesn't.
	if file, err := openAt(fromDir, from); err == nil {
		_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
		_ = file.Close()
	}
	return unix.Renameat2(fromDir, from, toDir, to, unix.RENAME_EXCHANGE)
}
