package sandbox

import (
	"cmp"
	"context"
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
	stop   context.CancelCauseFunc
	done   chan struct{}
	result Result
	err    error
}

var (
	errStopped   = errors.New("stopped")
	errNoOverlay = errors.New("only a command under bubblewrap can have an overlay")
)

// Wait returns once the command and all its descendants are gone. The error
// is the context's, or the sandbox's own failure; never the command's.
func (p *Process) Wait() (Result, error) {
	<-p.done
	return p.result, p.err
}

// Stop kills the command and its descendants, and waits for them.
func (p *Process) Stop() {
	p.stop(errStopped)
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
	life, stop := context.WithCancelCause(ctx)
	p := &Process{stop: stop, done: make(chan struct{})}
	if !s.track(p, true) {
		stop(nil)
		return nil, errors.New("the sandbox is closed")
	}
	run := &launch{}
	finish := func(err error) {
		p.err = run.undo(err)
		p.result = run.result
		s.track(p, false)
		stop(nil)
		close(p.done)
	}
	if err := s.launch(cmd, run); err != nil {
		finish(err)
		return nil, p.err
	}
	go func() {
		cancelKill := context.AfterFunc(life, run.tree.Kill)
		code, err := run.tree.Wait()
		killed := !cancelKill()
		err = cmp.Or(err, run.streams.drain(life))
		if killed {
			code, err = exitKilled, ctx.Err()
		}
		run.result.ExitCode = code
		if cmd.FromModel && run.tree.LeftProcesses() {
			run.result.LeftProcesses = true
			s.killedBackground.Store(true)
		}
		finish(err)
	}()
	return p, nil
}

const exitKilled = 128 + 9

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

// A launch is a started command, and what there is to undo after it.
type launch struct {
	tree     tree
	streams  *streams
	result   Result
	cleanups []func() error
}

func (l *launch) after(cleanup func() error) { l.cleanups = append(l.cleanups, cleanup) }

// undo runs the cleanups, last first, and adds their errors to err.
func (l *launch) undo(err error) error {
	for _, cleanup := range slices.Backward(l.cleanups) {
		if failure := cleanup(); failure != nil {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (s *Sandbox) launch(cmd Command, run *launch) error {
	j, err := s.newJob(cmd, run)
	if err != nil {
		return err
	}
	var b backend = none{}
	if !cmd.Bare {
		b = s.backend
		if err := s.confine(cmd, j, run); err != nil {
			return err
		}
	}
	if cmd.HostEnv {
		s.git.reset()
	}
	if cmd.Guard && !cmd.HostEnv { // setup may fetch, or check out submodules
		if err := s.watchGit(b.abilities(), j, run, cmd.Keep); err != nil {
			return err
		}
	}
	run.streams, err = openStreams(cmd)
	if err != nil {
		return err
	}
	run.after(func() error { run.streams.close(); return nil })
	j.streams = run.streams
	j.mayUseSpare = j.findsLeftovers && j.proxy == nil && cmd.Overlay == "" && cmd.Stdin == nil && run.streams.hasOnePipe()
	run.tree, err = b.start(j)
	run.streams.closeChild()
	if err == nil {
		run.streams.startCopying()
	}
	return err
}

// maxScript keeps a script under Linux's limit for one argument, 128 KiB.
const maxScript = 100 << 10

func (s *Sandbox) newJob(cmd Command, run *launch) (*job, error) {
	j := &job{argv: cmd.Argv, dir: cmd.Dir, findsLeftovers: cmd.FromModel && cmd.Script != ""}
	switch {
	case cmd.Script != "" && len(cmd.Argv) > 0:
		return nil, errors.New("a command has either a script or arguments, not both")
	case cmd.HostEnv && !cmd.Bare:
		return nil, errors.New("only a command outside the sandbox can have the runner's environment")
	case cmd.Overlay != "" && (cmd.Bare || !s.backend.abilities().canMount):
		return nil, errNoOverlay
	case slices.ContainsFunc(slices.Concat([]string{cmd.Script}, cmd.Argv, cmd.Env, s.cfg.Env), hasNUL):
		return nil, errors.New("a command and its variables cannot hold a NUL byte")
	case len(cmd.Script) > maxScript:
		path, err := s.writeFile([]byte(cmd.Script))
		if err != nil {
			return nil, err
		}
		run.after(func() error { _ = os.Remove(path); return nil }) // Close tries again
		j.argv, j.view.readable = []string{s.shell, path}, []string{path}
	case len(cmd.Argv) == 0:
		j.argv = []string{s.shell, "-c", "--", cmd.Script}
	}
	if !filepath.IsAbs(j.dir) {
		j.dir = filepath.Join(s.cfg.Workspace, j.dir)
	}
	if !isDir(j.dir) {
		return nil, fmt.Errorf("cannot run in %s: it is not a folder", j.dir)
	}
	var err error
	if !cmd.Bare && cmd.Network.listed() {
		j.hosts, err = hosts.ParseList(cmd.Network.Hosts)
		if err != nil {
			return nil, err
		}
	}
	j.open = cmd.Bare || cmd.Network.All
	j.env = s.environment(cmd, j)
	j.path, err = lookPath(j.argv[0], j.dir, j.env["PATH"])
	return j, err
}

func hasNUL(s string) bool { return strings.ContainsRune(s, 0) }

// writeFile puts content in a new file that commands can't change.
func (s *Sandbox) writeFile(content []byte) (string, error) {
	f, err := os.CreateTemp(s.root, "file-")
	if err != nil {
		return "", err
	}
	_, err = f.Write(content)
	return f.Name(), errors.Join(err, f.Close())
}

// sharedFile is writeFile, but gives the same file for the same content. So commands that need the same
// get the same sandbox, which can then be built in advance.
func (s *Sandbox) sharedFile(content []byte) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sum := sha256.Sum256(content)
	if s.files[sum] == "" {
		path, err := s.writeFile(content)
		if err != nil {
			return "", err
		}
		s.files[sum] = path
	}
	return s.files[sum], nil
}

// lookPath is exec.LookPath from the command's folder, and with its PATH.
func lookPath(program, dir, search string) (string, error) {
	folders := filepath.SplitList(search)
	if strings.Contains(program, "/") {
		folders, program = []string{filepath.Dir(program)}, filepath.Base(program)
	}
	for _, folder := range folders {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		if path, err := exec.LookPath(filepath.Join(folder, program)); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: program, Err: exec.ErrNotFound}
}

// confine gives the job its view and its proxy, and makes up for what the backend lacks.
func (s *Sandbox) confine(cmd Command, j *job, run *launch) error {
	backend := s.backend.abilities()
	if err := s.fillView(&j.view, cmd, j.path); err != nil {
		return err
	}
	if len(j.hosts) > 0 {
		if !backend.listsHosts {
			s.recordGaps(gapHosts)
		}
		j.proxy = proxy.New(j.hosts, net.DefaultResolver, http.ProxyFromEnvironment)
		run.after(func() error { run.result.Blocked = j.proxy.Close(); return nil })
		if backend.ownLoopback {
			j.env.useProxy(j.ownProxyAddress())
			if err := s.showProxyToJava(j, j.ownProxyAddress()); err != nil {
				return err
			}
		}
	}
	if cmd.Guard {
		if err := s.giveGitState(cmd, j, run); err != nil {
			return err
		}
	}
	if !backend.confines {
		return nil
	}
	if err := s.coverTokens(j, run); err != nil || !backend.canMount {
		return err
	}
	return s.markHiddenAsBinary(j)
}

// watchGit puts back, after the job, what it could change and may not.
func (s *Sandbox) watchGit(backend abilities, j *job, run *launch, keep string) error {
	j.guarded = s.guarded(backend)
	j.guarded.Keep, j.guarded.Base = keep, s.cfg.Workspace
	restore, err := s.guard.Begin(j.guarded)
	if err != nil {
		return err
	}
	run.after(func() error {
		paths, err := restore()
		if s.ward != nil && err == nil {
			var mended []string
			mended, err = s.ward.Mend()
			paths = append(paths, mended...)
		}
		for _, path := range paths {
			run.result.Restored = append(run.result.Restored, s.display(path))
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

// proxyOnHost serves the job's proxy, if it has one, for a backend that shares the host's loopback.
func (j *job) proxyOnHost() error {
	if j.proxy == nil {
		return nil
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
