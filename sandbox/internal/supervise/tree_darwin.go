package supervise

import (
	"os"

	"golang.org/x/sys/unix"
)

// Protect does nothing: macOS has no /proc, and forbids tracing by default.
func Protect() error { return nil }

// macOS gives every orphan to launchd.
func adoptOrphans() error { return nil }

// killGroup searches first, since the links to parents are lost as they die.
func killGroup(group int) {
	killDescendants()
	_ = unix.Kill(-group, unix.SIGKILL)
}

// childrenByParent counts the orphans in the helper's session as its children.
func childrenByParent() map[int][]int {
	children, self := map[int][]int{}, os.Getpid()
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range processes {
		pid, parent := int(processes[i].Proc.P_pid), int(processes[i].Eproc.Ppid)
		if session, err := unix.Getsid(pid); err == nil && session == self && pid != 0 {
			parent = self
		}
		if pid != self {
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}
