// Package sandbox runs commands confined, and leaves none of their descendants
// behind. docs/sandbox.md states what each backend guarantees.
//
// A program that uses it must call Helper first thing in main.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/internal/xslices"
	"agentrun/sandbox/internal/guard"
	"agentrun/sandbox/internal/hosts"
)

// Config is what holds for all of a Sandbox's commands. Its paths are absolute.
type Config struct {
	Backend   string   // auto (or ""), bubblewrap, landlock, seatbelt or none
	Workspace string   // writable, except for every .git, of which commands get a copy
	Temp      string   // a folder to make for temporary files; by default a new one under TMPDIR
	Write     []string // further writable paths, made if missing
	ReadOnly  []string // never writable, though in the workspace
	Readable  []string // readable, though under /tmp or a hidden folder
	Hide      []string // unreadable, beside the credential stores

	Originals []Original // the folders that the workspace is a copy of

	Networks         []Network // every network setting that the task spells out
	HidesInWorkspace bool      // the task spells out read rules for files in the workspace
	BestEffort       bool      // list such a rule in NotEnforced if the backend can't enforce it

	Env   []string // NAME=VALUE, on top of the harmless variables
	Unset []string // variables that reach a command only through its own Command.Env
}

// Error says why commands can't run as the task asks.
type Error struct {
	Code   string // no_sandbox, not_enforceable or sandbox_failed
	Reason string
	Hint   string
}

var (
	codeNoSandbox      = reason.NoSandbox.Code
	codeNotEnforceable = reason.NotEnforceable.Code
	codeFailed         = reason.SandboxFailed.Code // the machine was too short of something to try a backend
)

func (e *Error) Error() string { return e.Reason }

// A Sandbox runs commands under one Config. It is safe for concurrent use.
type Sandbox struct {
	abilities // those of the backend

	cfg     Config
	backend backend
	notice  string
	root    string // holds the temp folder, and beside it the files that commands can't change
	shell   string

	survey func() *survey // deferred to the first confined command, which comes after setup
	nested []string       // git folders that the survey may have missed
	guard  guard.Guard
	ward   *Ward
	git    modelGit

	seedModules      sync.Mutex
	killedBackground atomic.Bool // a command has left processes behind

	mu      sync.Mutex
	gaps    []string
	closers []func()
	running map[*Process]bool // nil once closed
}

// New picks a backend and tries it. The error is an *Error if none works, or
// if it can't enforce a rule that the task spells out.
func New(ctx context.Context, cfg Config) (*Sandbox, error) {
	candidates, err := backendsFor(cfg.Backend)
	if err != nil {
		return nil, err
	}
	return open(ctx, cfg, candidates)
}

func open(ctx context.Context, cfg Config, candidates []backend) (*Sandbox, error) {
	if err := cfg.prepare(); err != nil {
		return nil, err
	}
	root, err := cfg.makeTemp()
	if err != nil {
		return nil, fmt.Errorf("cannot make the private temp folder (check TMPDIR): %w", err)
	}
	s := &Sandbox{cfg: cfg, root: resolve(root), shell: findShell(), running: map[*Process]bool{}}
	s.survey = sync.OnceValue(s.takeSurvey)
	err = errors.Join(os.Mkdir(s.TempDir(), 0o700), os.WriteFile(s.emptyFile(), nil, 0o400))
	if err == nil {
		err = s.choose(ctx, candidates)
	}
	if err == nil {
		err = s.checkRules()
	}
	if err == nil {
		err = s.linkPrograms()
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (c *Config) makeTemp() (string, error) {
	if c.Temp == "" {
		return os.MkdirTemp("", "agentrun-")
	}
	return c.Temp, os.Mkdir(c.Temp, 0o700)
}

// prepare makes the writable folders, and resolves the links in every path.
func (c *Config) prepare() error {
	for _, path := range slices.Concat([]string{c.Workspace}, c.Write, c.ReadOnly, c.Readable, c.Hide) {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("the sandbox needs absolute paths, not %q", path)
		}
	}
	if !fspath.IsDir(c.Workspace) {
		return fmt.Errorf("the workspace %s is not a folder", c.Workspace)
	}
	for _, network := range c.Networks {
		if _, err := hosts.ParseList(network.Hosts); err != nil {
			return fmt.Errorf("sandbox.network: %w", err)
		}
	}
	for _, path := range c.Write {
		if !exists(path) {
			if err := os.MkdirAll(path, 0o755); err != nil {
				return fmt.Errorf("sandbox.write: %w", err)
			}
		}
	}
	c.Workspace = resolve(c.Workspace)
	c.Write, c.ReadOnly = resolveAll(c.Write), resolveAll(c.ReadOnly)
	c.Readable, c.Hide = resolveAll(c.Readable), resolveAll(c.Hide)
	return nil
}

func findShell() string {
	if path, err := exec.LookPath("bash"); err == nil {
		return path
	}
	return "/bin/sh"
}

// Backend names the backend in use.
func (s *Sandbox) Backend() string { return s.backend.name() }

// Notice says why auto took a weaker backend, or is empty.
func (s *Sandbox) Notice() string { return s.notice }

// TempDir is the private temp folder. It has the same path inside and outside,
// and is kept between commands. Commands can plant links in it.
func (s *Sandbox) TempDir() string { return filepath.Join(s.root, "tmp") }

// SharesTmp reports whether commands also find the private temp folder at /tmp.
func (s *Sandbox) SharesTmp() bool { return s.canMount && !s.isWritable(systemTmp) }

func (s *Sandbox) emptyFile() string { return filepath.Join(s.root, "empty") }

// Exposes reports whether confined commands can write the path, even if it is ReadOnly.
func (s *Sandbox) Exposes(path string) bool { return s.confines && s.cannotProtect(path) }

// cannotProtect reports whether the backend can neither hide the path nor keep it read-only.
func (s *Sandbox) cannotProtect(path string) bool {
	return !s.confines || !s.canProtectSubpaths && s.isWritable(path)
}

// A Ward is an exposed folder that is put back after each command.
type Ward struct {
	Dir  string
	Busy []string // what the caller writes meanwhile: files, and folders whose content changes
	// Mend puts the busy files back, and returns those that a command had changed.
	Mend func() ([]string, error)
}

// Watch sets the one Ward. Call it before the first command.
func (s *Sandbox) Watch(ward Ward) { s.ward = &ward }

// NotEnforced lists what the backend can't guarantee. Commands can add to the
// list, so ask for it when the run ends.
func (s *Sandbox) NotEnforced() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string{}, s.gaps...)
}

func (s *Sandbox) recordGaps(gaps ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gaps = xslices.AppendNew(s.gaps, gaps...)
}

func (s *Sandbox) onClose(closer func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, closer)
}

// Close stops what still runs, and removes the private temp folder.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	running, closers := s.running, s.closers
	s.running, s.closers = nil, nil
	s.mu.Unlock()
	for p := range running {
		p.Stop()
	}
	for _, closer := range closers {
		closer()
	}
	return fspath.RemoveTree(s.root)
}
