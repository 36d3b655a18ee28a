package diskspace

import (
	"os"

	"golang.org/x/sys/unix"
)

const reserved = 1 << 20

// Hold reserves room on dir's disk.
func Hold(dir string) Reserve {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return Reserve{}
	}
	if unix.Fallocate(fd, 0, 0, reserved) != nil {
		_ = unix.Close(fd)
		return Reserve{}
	}
	return Reserve{os.NewFile(uintptr(fd), dir)}
}
