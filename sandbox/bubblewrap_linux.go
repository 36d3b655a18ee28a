package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentrun/sandbox/internal/confine"
)

// bubblewrap gives each command its own mount, PID, IPC and network namespaces.
// It uses only options that version 0.8 has.
type bubblewrap struct {
	path     string
	sockets  socketFinder
	watchdog *watchdog
	spares   spares
}

// The descriptors that bwrap gets, after listenFD.
const (
	optionsFD = listenFD + 1 + iota
	filterFD
	statusFD
	leftoversFD
	gateFD
)

// leftoversScript runs its arguments, and then writes to leftoversFD if the PID namespace holds
// any other process for longer than supervise.Grace. From outside that can't be seen in time:
// the namespace ends with the command.
const leftoversScript = `exec 8>&2 2>/dev/null
(exec "$@" 2>&8 7>&- 8>&-)
status=$?
for try in 1 2 3 4 5 6 7 8 9 10; do
	kill -0 -1 || exit $status
	command -p sleep 0.02
done
echo >&7
exit $status`

func (*bubblewrap) name() string { return nameBubblewrap }

func (*bubblewrap) abilities() abilities {
	return abilities{
		confines: true, canProtectSubpaths: true, canMount: true,
		listsHosts: true, lowestPort: 1024, ownLoopback: true, ownSockets: true,
	}
}

func (b *bubblewrap) probe(ctx context.Context, s *Sandbox) *Error {
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return &Error{codeNoSandbox, "bubblewrap is not installed", "install the package bubblewrap"}
	}
	b.path = resolve(path)
	if s.isWritable(b.path) {
		const hint = "install the package bubblewrap outside the workspace and sandbox.write"
		return &Error{codeNoSandbox, "commands could replace " + b.path, hint}
	}
	if b.watchdog == nil { // a probe may be made again
		b.watchdog, err = startWatchdog()
		if err != nil {
			return &Error{codeNoSandbox, fmt.Sprintf("bubblewrap needs a shell (%v)", err), "install /bin/sh"}
		}
		s.onClose(b.spares.close)
		s.onClose(b.watchdog.stop)
	}
	options := append(isolation(false, false), "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
	if err := b.try(ctx, options); err != nil {
		return &Error{
			codeNoSandbox, fmt.Sprintf("bubblewrap does not work here (%v)", err),
			"bubblewrap needs user namespaces, which a stock container forbids, and Ubuntu allows after: " +
				"sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0",
		}
	}
	return nil
}

// try runs an empty script with the options, and returns bwrap's complaint.
func (b *bubblewrap) try(ctx context.Context, options []string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	files, err := optionFiles(options)
	if err != nil {
		return err
	}
	defer closeFiles(files...)
	// With a pipe, Run would wait until the kernel has taken the namespaces down.
	complaint, err := memoryFile(nil)
	if err != nil {
		return err
	}
	defer closeFiles(complaint)
	cmd := exec.CommandContext(ctx, b.path, "--args", strconv.Itoa(optionsFD), "/bin/sh", "-c", "")
	cmd.Env, cmd.Stderr = []string{}, complaint
	cmd.ExtraFiles, cmd.SysProcAttr = append([]*os.File{nil}, files...), b.watchdog.group()
	runtime.LockOSThread() // --die-with-parent watches this thread
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != nil {
		text, _ := io.ReadAll(io.NewSectionReader(complaint, 0, 4096))
		line, _, _ := strings.Cut(string(text), "\n")
		return errors.New(cmp.Or(line, err.Error()))
	}
	return nil
}

func isolation(openNetwork, anyOwner bool) []string {
	options := []string{
		"--die-with-parent", "--new-session", "--unshare-pid", "--unshare-ipc",
		"--cap-drop", "ALL", "--seccomp", strconv.Itoa(filterFD),
	}
	if !openNetwork {
		options = append(options, "--unshare-net")
	}
	if anyOwner {
		options = append(options, "--cap-add", "CAP_DAC_OVERRIDE")
	}
	return options
}

// optionFiles returns the files for optionsFD and filterFD. Options go in a
// file so that ps doesn't show the command's variables.
func optionFiles(options []string) ([]*os.File, error) {
	list, listErr := memoryFile([]byte(strings.Join(options, "\x00") + "\x00"))
	filter, filterErr := memoryFile(confine.Limits{Internet: true, Unix: true}.Program())
	if err := cmp.Or(listErr, filterErr); err != nil {
		closeFiles(list, filter)
		return nil, err
	}
	return []*os.File{list, filter}, nil
}

// memoryFile returns a file without a name that holds the content.
func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("bwrap", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "bwrap")
	if _, err := file.WriteAt(content, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (b *bubblewrap) options(j *job) ([]string, error) {
	mounting, err := mountOptions(j.view, b.sockets.find(), j.open)
	if err != nil {
		return nil, err
	}
	options := append(isolation(j.open, isRootInOthersFolder(j.view.workspace)), mounting...)
	options = append(options, "--chdir", j.dir)
	// Not as bwrap's own environment, where LD_PRELOAD would take effect outside the sandbox.
	for _, name := range slices.Sorted(maps.Keys(j.env)) {
		options = append(options, "--setenv", name, j.env[name])
	}
	return options, nil
}

func (b *bubblewrap) expect(j *job) {
	b.spares.drop()
	options, err := b.options(j)
	if err == nil {
		b.spares.begin(b, options, j.view.scratch)
	}
}

func (b *bubblewrap) start(j *job) (tree, error) {
	options, err := b.options(j)
	if err != nil {
		return nil, &setupError{err.Error()}
	}
	t, err := b.spares.start(b, j, options)
	if err != nil {
		return nil, &setupError{err.Error()}
	}
	return t, nil
}

// launch starts bwrap. Given a gate, bwrap sets the sandbox up and then waits until it can read from that.
func (b *bubblewrap) launch(j *job, options []string, gate *os.File) (_ *bwrapTree, err error) {
	files, err := optionFiles(options)
	if err != nil {
		return nil, err
	}
	t := &bwrapTree{init: -1, exited: make(chan struct{})}
	t.diagnose = func() error { return b.try(context.Background(), options) }
	var handover, status, leftovers *os.File // bwrap's ends
	defer func() {
		closeFiles(files[0], files[1], handover, status, leftovers)
		if err != nil {
			closeFiles(t.status, t.leftovers)
		}
	}()
	t.status, status, err = os.Pipe()
	if err == nil && j.findsLeftovers {
		t.leftovers, leftovers, err = os.Pipe()
	}
	if err == nil && j.proxy != nil {
		handover, t.listening, err = receiveListeners(j)
	}
	if err != nil {
		return nil, err
	}

	args := []string{"bwrap", "--json-status-fd", strconv.Itoa(statusFD), "--args", strconv.Itoa(optionsFD)}
	argv := append([]string{j.path}, j.argv[1:]...)
	if gate != nil {
		args = append(args, "--block-fd", strconv.Itoa(gateFD))
	} else if j.findsLeftovers {
		argv = append([]string{"/bin/sh", "-c", leftoversScript, "sh"}, argv...)
	}
	if j.proxy != nil {
		argv = append([]string{executable(), helperFlag, helperListen, j.ownAddresses()}, argv...)
	}
	stdio := j.streams.child
	t.cmd = &exec.Cmd{
		Path: b.path, Args: slices.Concat(args, []string{"--"}, argv), Env: []string{}, Dir: "/",
		Stdin: stdio[0], Stdout: stdio[1], Stderr: stdio[2],
		ExtraFiles:  []*os.File{handover, files[0], files[1], status, leftovers, gate},
		SysProcAttr: b.watchdog.group(),
	}
	if j.view.overlay != "" {
		if err := underOverlay(t.cmd, j.view.workspace, j.view.overlay); err != nil {
			return nil, err
		}
	}
	if err := t.run(); err != nil {
		return nil, err
	}
	closeFiles(status) // so that findInit sees the end if bwrap fails
	t.findInit(b.watchdog)
	return t, nil
}

// A bwrapTree is bwrap and its PID namespace, which dies with its init process.
type bwrapTree struct {
	cmd       *exec.Cmd
	exited    chan struct{}
	status    *os.File
	reports   *json.Decoder
	leftovers *os.File // a byte on it says that there were some
	init      int      // a pidfd, or -1
	listening func() error
	diagnose  func() error
	forget    func() // takes init off the watchdog's list

	mu     sync.Mutex // guards init against Kill
	killed bool
}

type bwrapReport struct {
	Init     int  `json:"child-pid"`
	ExitCode *int `json:"exit-code"` // only if the command was started
}

func (t *bwrapTree) run() error {
	started := make(chan error)
	go func() {
		// "Parent" in --die-with-parent is this thread, so it must outlast bwrap.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := t.cmd.Start()
		started <- err
		if err == nil {
			_ = t.cmd.Wait() // the reports tell a failed set-up from an exit code
			close(t.exited)
		}
	}()
	return <-started
}

func (t *bwrapTree) findInit(w *watchdog) {
	t.reports = json.NewDecoder(t.status)
	var report bwrapReport
	if t.reports.Decode(&report) == nil && report.Init > 0 {
		t.forget = w.watch(report.Init)
		if fd, err := unix.PidfdOpen(report.Init, 0); err == nil {
			t.init = fd
		}
	}
}

func (t *bwrapTree) Kill() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.killed = true
	if t.init < 0 || unix.PidfdSendSignal(t.init, unix.SIGKILL, nil, 0) != nil {
		_ = t.cmd.Process.Kill()
	}
}

func (t *bwrapTree) Wait() (exitCode int, leftProcesses bool, err error) {
	defer closeFiles(t.status, t.leftovers)
	<-t.exited
	killed := t.endNamespace()
	if t.forget != nil {
		t.forget()
	}
	var report bwrapReport
	for report.ExitCode == nil && t.reports.Decode(&report) == nil {
	}
	if t.leftovers != nil && !killed {
		_ = t.leftovers.SetReadDeadline(time.Now().Add(time.Second)) // a stuck process may hold the pipe
		n, _ := t.leftovers.Read(make([]byte, 1))
		leftProcesses = n > 0
	}
	if t.listening != nil {
		err = t.listening()
	}
	switch status, _ := t.cmd.ProcessState.Sys().(syscall.WaitStatus); {
	case killed:
		return exitKilled, false, nil
	case status.Signaled():
		return 0, false, fmt.Errorf("bubblewrap was ended by a signal: %v", status.Signal())
	case report.ExitCode == nil:
		// Its complaint went to the command's output. Ask again.
		err = cmp.Or(t.diagnose(), errors.New("bubblewrap could not start the program"))
	}
	if err != nil {
		return 0, false, &setupError{err.Error()}
	}
	return *report.ExitCode, leftProcesses, nil
}

// endNamespace waits for init, which the kernel lets end only after all the
// others. bwrap itself returns as soon as the first process has.
func (t *bwrapTree) endNamespace() (killed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.init >= 0 {
		_ = unix.PidfdSendSignal(t.init, unix.SIGKILL, nil, 0)
		const patienceMillis = 2000 // a process can be stuck in the kernel
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = unix.Poll([]unix.PollFd{{Fd: int32(t.init), Events: unix.POLLIN}}, patienceMillis)
		}
		// It is ours to reap if the runner is a container's first process.
		_ = unix.Waitid(unix.P_PIDFD, t.init, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG, nil)
		_ = unix.Close(t.init)
		t.init = -1
	}
	return t.killed
}
