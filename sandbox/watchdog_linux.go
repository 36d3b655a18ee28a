package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// A watchdog kills the sandboxes that are still being set up when the runner
// dies, since bwrap's --die-with-parent takes hold only after that. Until then
// they are in its process group, or on its list. It is a shell because that
// starts several times faster than the helper.
type watchdog struct {
	shell *exec.Cmd
	list  *os.File

	mu    sync.Mutex
	inits []int
}

func startWatchdog() (*watchdog, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeFiles(r)
	shell := exec.Command("/bin/sh", "-c", `while read -r line; do pids=$line; done; kill -s KILL $pids 0`)
	shell.Env, shell.Dir, shell.Stdin, shell.SysProcAttr = []string{}, "/", r, &syscall.SysProcAttr{Setpgid: true}
	if err := shell.Start(); err != nil {
		closeFiles(w)
		return nil, err
	}
	return &watchdog{shell: shell, list: w}, nil
}

// group makes a new process join the watchdog's group.
func (w *watchdog) group() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pgid: w.shell.Process.Pid, Pdeathsig: syscall.SIGKILL}
}

// watch lists a namespace's init, which is about to leave the group, until forget is called.
func (w *watchdog) watch(init int) (forget func()) {
	update := func(change func()) {
		w.mu.Lock()
		defer w.mu.Unlock()
		change()
		_, _ = fmt.Fprintln(w.list, strings.Trim(fmt.Sprint(w.inits), "[]")) // fails only if someone killed it
	}
	update(func() { w.inits = append(w.inits, init) })
	return func() {
		update(func() { w.inits = slices.DeleteFunc(w.inits, func(pid int) bool { return pid == init }) })
	}
}

func (w *watchdog) stop() {
	_ = syscall.Kill(-w.shell.Process.Pid, syscall.SIGKILL)
	_ = w.shell.Wait()
	closeFiles(w.list)
}
