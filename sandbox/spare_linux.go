package sandbox

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"agentrun/internal/xslices"

	"golang.org/x/sys/unix"
)

// Setting up a sandbox takes longer than most commands do, and the model's commands mostly need the same one.
// So while one runs, bubblewrap builds a spare with the same options, and stops just before it would start a program.
// Sandbox.Expect has one built before the first command.
//
//   - Nothing runs in a spare, and it serves one command, so no command can reach another.
//   - The running command can't lead the spare's mounts astray. It has the same mounts, which pin those paths.
//   - A spare is used only if a new sandbox would be the same: its options are, each path that they name is still
//     the same file, and nothing has been mounted on the host.

// spares holds the spare sandbox of one backend.
type spares struct {
	mu      sync.Mutex
	options []string      // those of the last command
	next    func() *spare // waits until the spare is started; it or its result may be nil
	closed  bool
}

// A spare is a sandbox that waits for its command.
type spare struct {
	options []string
	tree    *bwrapTree
	streams *streams
	script  *os.File // what its shell reads once the gate opens
	gate    *os.File // closing it lets bubblewrap go on

	paths      []string // what its mounts depend on
	identities []identity
	mountTable int // a descriptor that is signalled when the host's mounts change
}

// start runs the job in the spare, or else in a new sandbox. From the second job with the same options on, it
// also begins a new spare.
func (s *spares) start(b *bubblewrap, j *job, options []string) (*bwrapTree, error) {
	s.mu.Lock()
	next, repeated := s.next, j.mayUseSpare && slices.Equal(options, s.options)
	s.next, s.options = nil, options
	s.mu.Unlock()
	if repeated {
		s.begin(b, options, j.view.scratch)
	}
	if next != nil {
		waiting := next()
		if j.mayUseSpare && waiting.isCurrent() && slices.Equal(options, waiting.options) && waiting.run(j) == nil {
			return waiting.tree, nil
		}
		waiting.discard()
	}
	return b.launch(j, options, nil)
}

// begin starts to build a spare, unless there is one.
func (s *spares) begin(b *bubblewrap, options []string, scratch string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil && !s.closed {
		s.next = sync.OnceValue(func() *spare { return newSpare(b, options, scratch) })
		go s.next()
	}
}

// drop returns once the spare is gone, and can make no more mount points.
func (s *spares) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		s.next().discard()
	}
	s.next = nil
}

func (s *spares) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.drop()
}

// newSpare returns nil if it fails. The command then gets a sandbox of its own, and any error from there.
func newSpare(b *bubblewrap, options []string, scratch string) *spare {
	mountTable, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	s := &spare{options: options, mountTable: mountTable, paths: mountedPaths(options, scratch), streams: &streams{}}
	s.identities = identify(s.paths)
	blocked, gate, gateErr := os.Pipe()
	defer closeFiles(blocked)
	script, scriptErr := memoryFile(nil)
	s.gate, s.script = gate, script
	output, outputErr := s.streams.pipe(nil)
	defer s.streams.closeChild()
	if errors.Join(gateErr, scriptErr, outputErr) == nil {
		s.streams.child = [3]*os.File{script, output, output}
		shell := &job{path: "/bin/sh", argv: []string{"sh"}, streams: s.streams, findsLeftovers: true}
		s.tree, _ = b.launch(shell, options, blocked)
	}
	if s.tree == nil {
		s.discard()
		return nil
	}
	return s
}

// isCurrent reports whether the spare is alive, and shows what a new sandbox with its options would.
func (s *spare) isCurrent() bool {
	if s == nil {
		return false
	}
	select {
	case <-s.tree.exited:
		return false
	default:
	}
	// A later mount would be writable in the spare.
	changes, err := unix.Poll([]unix.PollFd{{Fd: int32(s.mountTable), Events: unix.POLLPRI}}, 0)
	// When a file is replaced, the mount that covered it goes.
	return err == nil && changes == 0 && slices.Equal(s.identities, identify(s.paths))
}

// run hands the job to the spare.
func (s *spare) run(j *job) error {
	words := append([]string{j.path}, j.argv[1:]...)
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	script := fmt.Appendf(nil, "set -- %s\n{\n%s\n} <>/dev/null\n", strings.Join(words, " "), leftoversScript)
	if _, err := s.script.WriteAt(script, 0); err != nil {
		return err
	}
	j.streams.adoptOutput(s.streams)
	_, _ = s.gate.Write([]byte{0}) // a process that is being started may share the descriptor, and delay its closing
	s.closeFiles()
	return nil
}

func (s *spare) discard() {
	if s == nil {
		return
	}
	if s.tree != nil {
		s.tree.Kill()
		_, _, _ = s.tree.Wait()
	}
	s.streams.close()
	s.closeFiles()
}

func (s *spare) closeFiles() {
	closeFiles(s.gate, s.script)
	_ = unix.Close(s.mountTable)
}

// mountedPaths returns the sources and targets of the mounts among the options. A target under /tmp lies in
// the scratch folder, if there is one.
func mountedPaths(options []string, scratch string) (paths []string) {
	for i, option := range options {
		switch option {
		case "--bind", "--ro-bind":
			paths = append(paths, options[i+1], options[i+2])
		case "--tmpfs":
			paths = append(paths, options[i+1])
		}
		if option == "--chdir" { // only variables follow
			break
		}
	}
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path, systemTmp+"/"); ok && scratch != "" {
			top, _, _ := strings.Cut(rest, "/")
			paths = append(paths, filepath.Join(scratch, top))
		}
	}
	return xslices.SortedSet(paths)
}

// identity tells a file from one that has taken its place, even with the same inode number. It is zero for none.
type identity struct {
	major, minor uint32
	inode        uint64
	since        unix.StatxTimestamp
}

func identify(paths []string) []identity {
	identities := make([]identity, len(paths))
	for i, path := range paths {
		var st unix.Statx_t
		err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &st)
		switch {
		case errors.Is(err, unix.ENOENT):
		case err != nil:
			identities[i].inode = rand.Uint64() // unknown, so it equals nothing
		case st.Mode&unix.S_IFMT == unix.S_IFDIR && st.Mask&unix.STATX_BTIME != 0:
			identities[i] = identity{st.Dev_major, st.Dev_minor, st.Ino, st.Btime}
		default: // a file can be unlinked and linked again, which only its ctime shows
			identities[i] = identity{st.Dev_major, st.Dev_minor, st.Ino, st.Ctime}
		}
	}
	return identities
}
