package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/atomicfile"
	"agentrun/internal/fspath"
	"agentrun/sandbox/internal/hosts"
	"agentrun/sandbox/internal/proxy"
)

// Command is one thing to run.
type Command struct {
	Script  string   // for bash -c if there is one, else sh -c; or
	Argv    []string // a program and its arguments
	Dir     string   // by default the workspace
	Env     []string // NAME=VALUE, on top of everything else
	Network Network
	Hide    []string // absolute files or folders to hide from this command
	Write   []string // existing folders, without links, that this command may write too

	ReadOnlyWorkspace bool // for a server whose changes nobody would judge

	// Overlay is the upper folder of an overlay through which the command sees the workspace. Its
	// writes go there. Only bubblewrap can do that. The folder's parent must be for this use alone.
	Overlay       string
	HideOriginals bool // even under a backend that can't show their copies in their place

	Bare    bool // outside the sandbox, though still supervised
	HostEnv bool // with Bare: the runner's whole environment, less Config.Unset

	// Guard makes Start put back what changed in .git meanwhile, as Run always
	// does. It is for an agent, not for a server that lives while people commit.
	Guard bool
	// Keep is a folder that gets a new folder with whatever is taken out when protected files are put back.
	Keep string

	// FromModel marks the model's commands. They share one copy of git's state, where any
	// other guarded command starts from the user's. Their Result tells of background processes.
	FromModel bool

	// An *os.File is passed as it is. Stdout and Stderr may be the same writer.
	Stdin          io.Reader // nil is empty
	Stdout, Stderr io.Writer
}

// Result is how a command ended.
type Result struct {
	ExitCode int      // 128+n for signal n
	Blocked  []string // each host:port that the proxy refused
	Restored []string // protected paths that were changed and put back, relative to the workspace if in it

	LeftProcesses bool // with FromModel: some were running in the background, and were killed
}

// A Process is a started command.
type Process struct {
	stop   context.CancelFunc
	done   chan struct{}
	result Result
	err    error
}

// Wait returns once the command and all its descendants are gone. The error
// is the context's, or the sandbox's own failure; never the command's.
func (p *Process) Wait() (Result, error) {
	<-p.done
	return p.result, p.err
}

// Stop kills the command and its descendants, and waits for them.
func (p *Process) Stop() {
	p.stop()
	<-p.done
}

// Run starts the command and waits for it. When ctx ends it kills the command,
// and returns the Result so far with the context's error.
func (s *Sandbox) Run(ctx context.Context, cmd Command) (Result, error) {
	cmd.Guard = true
	for retried := false; ; retried = true {
		p, err := s.Start(ctx, cmd)
		if err != nil {
			return Result{}, err
		}
		res, err := p.Wait()
		// Set-up fails if a socket or a file to cover vanishes just then.
		if _, setup := errors.AsType[*setupError](err); !setup || retried || cmd.Stdin != nil {
			return res, err
		}
	}
}

// Start starts a command that lives until it exits, is stopped, or ctx ends.
func (s *Sandbox) Start(ctx context.Context, cmd Command) (*Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if cmd.FromModel && !cmd.Bare {
		s.excludeFromGit(ctx, cmd)
	}
	life, stop := context.WithCancel(ctx)
	p := &Process{stop: stop, done: make(chan struct{})}
	if !s.track(p, true) {
		stop()
		return nil, errors.New("the sandbox is closed")
	}
	j := &job{}
	finish := func(err error) {
		p.err = j.undo(err)
		p.result = j.result
		s.track(p, false)
		stop()
		close(p.done)
	}
	tree, err := s.launch(cmd, j)
	if err != nil {
		finish(err)
		return nil, p.err
	}
	go func() {
		cancelKill := context.AfterFunc(life, tree.Kill)
		code, left, err := tree.Wait()
		killed := !cancelKill()
		err = cmp.Or(err, j.streams.drain(life))
		if killed {
			code, err = exitKilled, ctx.Err()
		}
		j.result.ExitCode, j.result.LeftProcesses = code, left
		if left {
			s.killedBackground.Store(true)
		}
		finish(err)
	}()
	return p, nil
}

// Expect says that a command of the model's like this one is likely to come, so that its sandbox can be built
// meanwhile, in place of any that is being built. It runs nothing, and leaves any error for that command to meet.
func (s *Sandbox) Expect(cmd Command) {
	b, buildsAhead := s.backend.(interface{ expect(*job) })
	if !buildsAhead || cmd.Network.listed() {
		return
	}
	cmd.Script, cmd.Guard, cmd.FromModel = "true", true, true
	j := &job{}
	if s.describe(cmd, j) == nil && s.confine(cmd, j) == nil {
		b.expect(j)
	}
	_ = j.undo(nil)
}

const exitKilled = 128 + 9

// track keeps the list of processes for Close to stop. It returns whether p is on it, which it never is after Close.
func (s *Sandbox) track(p *Process, running bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running && s.running != nil {
		s.running[p] = true
		return true
	}
	delete(s.running, p)
	return false
}

// launch fills in the job, and starts it. The job must be undone even if that fails.
func (s *Sandbox) launch(cmd Command, j *job) (tree, error) {
	err := s.describe(cmd, j)
	var b backend = none{}
	if err == nil && !cmd.Bare {
		b, err = s.backend, s.confine(cmd, j)
	}
	if err != nil {
		return nil, err
	}
	if cmd.HostEnv { // setup may fetch, or check out submodules
		s.git.reset()
	} else if cmd.Guard {
		if err := s.guardFiles(cmd, j); err != nil {
			return nil, err
		}
	}
	j.streams = &streams{}
	j.after(func() error { j.streams.close(); return nil })
	defer j.streams.closeChild()
	if err := j.streams.open(cmd); err != nil {
		return nil, err
	}
	j.mayUseSpare = j.findsLeftovers && j.proxy == nil && cmd.Overlay == "" && cmd.Stdin == nil &&
		j.streams.hasOnePipe()
	started, err := b.start(j)
	if err == nil {
		j.streams.startCopying()
	}
	return started, err
}

// maxScript keeps a script under Linux's limit for one argument, 128 KiB.
const maxScript = 100 << 10

// describe checks the command, and gives the job its program, its folder, its network and its variables.
func (s *Sandbox) describe(cmd Command, j *job) (err error) {
	j.argv, j.dir, j.findsLeftovers = cmd.Argv, s.dirOf(cmd), cmd.FromModel && cmd.Script != ""
	switch {
	case cmd.Script != "" && len(cmd.Argv) > 0:
		return errors.New("a command has either a script or arguments, not both")
	case cmd.HostEnv && !cmd.Bare:
		return errors.New("only a command outside the sandbox can have the runner's environment")
	case cmd.Overlay != "" && (cmd.Bare || !s.canMount):
		return errors.New("only a command under bubblewrap can have an overlay")
	case slices.ContainsFunc(slices.Concat([]string{cmd.Script}, cmd.Argv, cmd.Env, s.cfg.Env), hasNUL):
		return errors.New("a command and its variables cannot hold a NUL byte")
	case !fspath.IsDir(j.dir):
		return fmt.Errorf("cannot run in %s: it is not a folder", j.dir)
	case len(cmd.Script) > maxScript:
		path := filepath.Join(s.root, "script-"+rand.Text())
		j.after(func() error { _ = os.Remove(path); return nil }) // Close tries again
		j.argv, j.view.readable = []string{s.shell, path}, []string{path}
		err = atomicfile.Write(path, []byte(cmd.Script), 0o600)
	case len(cmd.Argv) == 0:
		j.argv = []string{s.shell, "-c", "--", cmd.Script}
	}
	if err == nil && !cmd.Bare && cmd.Network.listed() {
		j.hosts, err = hosts.ParseList(cmd.Network.Hosts)
	}
	if err != nil {
		return err
	}
	j.open = cmd.Bare || cmd.Network.All
	j.env = s.environment(cmd, j)
	j.path, err = lookPath(j.argv[0], j.dir, j.env["PATH"])
	return err
}

func hasNUL(s string) bool { return strings.ContainsRune(s, 0) }

func (s *Sandbox) dirOf(cmd Command) string {
	if filepath.IsAbs(cmd.Dir) {
		return cmd.Dir
	}
	return filepath.Join(s.cfg.Workspace, cmd.Dir)
}

// sharedFile returns a file with the content that commands can't change. The same content gives the same file,
// so commands that need the same get the same sandbox, which can then be built in advance.
func (s *Sandbox) sharedFile(content []byte) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := filepath.Join(s.root, fmt.Sprintf("file-%x", sha256.Sum256(content)))
	if exists(path) {
		return path, nil
	}
	return path, atomicfile.Write(path, content, 0o600)
}

// lookPath is exec.LookPath from the command's folder, and with its PATH.
func lookPath(program, dir, search string) (string, error) {
	folders := filepath.SplitList(search)
	if strings.Contains(program, "/") {
		folders, program = []string{filepath.Dir(program)}, filepath.Base(program)
	}
	for _, folder := range folders {
		if path, err := exec.LookPath(filepath.Join(fspath.From(dir, folder), program)); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: program, Err: exec.ErrNotFound}
}

// confine gives the job its view and its proxy, and makes up for what the backend lacks.
func (s *Sandbox) confine(cmd Command, j *job) error {
	if err := s.fillView(&j.view, cmd, j.path); err != nil {
		return err
	}
	if len(j.hosts) > 0 {
		if err := s.giveProxy(j); err != nil {
			return err
		}
	}
	if cmd.Guard {
		if err := s.giveGitState(cmd, j); err != nil {
			return fmt.Errorf("cannot copy git's state for commands: %w", err)
		}
	}
	if !s.confines {
		return nil
	}
	if err := s.coverTokens(j); err != nil || !s.canMount {
		return err
	}
	return s.markHiddenAsBinary(j)
}

// guardFiles puts back, after the job, what it could change and may not.
func (s *Sandbox) guardFiles(cmd Command, j *job) error {
	j.guarded = s.guarded(cmd)
	restore, err := s.guard.Begin(j.guarded)
	if err != nil {
		return err
	}
	j.after(func() error {
		paths, err := restore()
		if s.ward != nil && err == nil {
			var mended []string
			mended, err = s.ward.Mend()
			paths = append(paths, mended...)
		}
		for _, path := range paths {
			j.result.Restored = append(j.result.Restored, s.display(path))
		}
		return err
	})
	return nil
}

// ownProxyAddress is where the proxy listens in a network namespace: on a free port
// above those that the kernel hands out, where no test is likely to listen.
func (j *job) ownProxyAddress() string {
	port := uint16(61080)
	for slices.Contains(j.hosts.LocalPorts(), port) {
		port++
	}
	return fmt.Sprint("127.0.0.1:", port)
}

// giveProxy makes the proxy to the job's hosts. Where commands share the host's loopback, it listens there.
func (s *Sandbox) giveProxy(j *job) error {
	if !s.listsHosts {
		s.recordGaps(gapHosts)
	}
	j.proxy = proxy.New(j.hosts, net.DefaultResolver, http.ProxyFromEnvironment)
	j.after(func() error { j.result.Blocked = j.proxy.Close(); return nil })
	if s.ownLoopback {
		j.env.useProxy(j.ownProxyAddress())
		return s.showProxyToJava(j, j.ownProxyAddress())
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return &setupError{err.Error()}
	}
	j.proxy.Serve(l)
	j.ports = append(j.hosts.LocalPorts(), uint16(l.Addr().(*net.TCPAddr).Port))
	j.env.useProxy(l.Addr().String())
	j.env.addJavaProperties(javaProxyProperties(l.Addr().String())...)
	return nil
}
