package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/policy"
	"agentrun/runner/internal/statedir"
	"agentrun/sandbox"
	"agentrun/tools/workspace"
)

// confine probes the sandbox, before any token is spent.
func (c *Checkout) confine(ctx context.Context) error {
	if err := c.openSandbox(ctx); err != nil || c.Sandbox == nil {
		return err
	}
	if notice := c.Sandbox.Notice(); notice != "" {
		event.Warn(ctx, "%s", notice)
	}
	c.warnOfConcealedHistory(ctx)
	if c.spec.ProtectRunDir == nil {
		return nil
	}
	if err := c.spec.ProtectRunDir(c.Sandbox); err != nil {
		return reason.RunFolder.Wrap(fmt.Errorf("protect the run folder: %w", err)).
			WithHint("give --out a folder outside the workspace")
	}
	return nil
}

// openSandbox makes the sandbox, unless the task starts no process.
func (c *Checkout) openSandbox(ctx context.Context) error {
	if !c.spec.StartsProcesses() {
		return nil
	}
	cfg, err := c.sandboxConfig(ctx)
	if err != nil {
		return reason.SandboxFailed.Wrap(err)
	}
	box, err := sandbox.New(ctx, cfg)
	if problem, ok := errors.AsType[*sandbox.Error](err); ok {
		inWorkspace := func(dir string) bool { return fspath.Inside(c.Root, dir) }
		if slices.ContainsFunc(c.spec.hiddenCheckFolders(c.Root), inWorkspace) {
			problem.Hint = "a hidden check's files need that too, unless they lie outside the workspace; " + problem.Hint
		}
		return &event.Ending{
			Status: event.EnvironmentError, Code: problem.Code, Reason: problem.Reason, Hint: problem.Hint,
		}
	} else if err != nil {
		return reason.SandboxFailed.Wrap(err)
	}
	c.Sandbox = box
	c.onClose(func() { _ = box.Close() })
	return nil
}

func (c *Checkout) sandboxConfig(ctx context.Context) (sandbox.Config, error) {
	s, t := c.spec, c.spec.Task
	env, err := c.commandEnv()
	if err != nil {
		return sandbox.Config{}, err
	}
	// A folder must exist to be shown, or hidden, inside.
	if err := errors.Join(os.MkdirAll(s.Outputs.Dir, 0o755), os.MkdirAll(statedir.PrivateRoot(), 0o700)); err != nil {
		return sandbox.Config{}, err
	}
	temp, own, err := s.newTemp()
	if err != nil {
		return sandbox.Config{}, err
	}
	private, _ := fspath.Real(statedir.PrivateRoot())
	outside, inWorkspace := s.deniedReads(c.Root)
	cfg := sandbox.Config{
		Backend: t.Sandbox.Backend, BestEffort: t.Sandbox.BestEffort, Workspace: c.Root, Temp: temp,
		Readable: slices.Concat([]string{s.Outputs.Dir, c.Inputs()}, c.borrowed, own),
		Hide:     append([]string{private}, outside...), HidesInWorkspace: inWorkspace,
		Networks: s.networks(), Env: env, Unset: s.Unset,
	}
	cfg.Write = c.WritePaths()
	writable := append([]string{c.Root}, cfg.Write...)
	for _, path := range s.protectedPaths(c.Root) {
		if fspath.Exists(path) && fspath.InsideAny(writable, path) {
			cfg.ReadOnly = append(cfg.ReadOnly, path)
		}
	}
	for _, repo := range []string{checkpoint.RepoRoot(c.Root), c.original()} {
		cfg.ReadOnly = append(cfg.ReadOnly, workspace.ReadOnlyAround(s.Policy, repo, c.Root, cfg.Write)...)
	}
	if !s.ConfinesCommands() {
		cfg.Backend = "none" // only supervision is needed
		return cfg, nil
	}
	if err := c.findOriginals(ctx); err != nil {
		return cfg, reason.ScanFailed.Wrap(err)
	}
	for _, o := range c.originals {
		cfg.Hide, cfg.Originals = append(cfg.Hide, o.hidden...), append(cfg.Originals, o.Original)
	}
	for _, path := range s.concealed(c.Root) {
		cfg.Hide = append(cfg.Hide, path)
		cfg.HidesInWorkspace = cfg.HidesInWorkspace || fspath.Inside(c.Root, path)
	}
	return cfg, nil
}

// networks lists every network setting that the task spells out.
func (r Rules) networks() []sandbox.Network {
	networks := []sandbox.Network{r.Task.Sandbox.Network}
	for _, command := range r.ownCommands() {
		if command.Network != nil {
			networks = append(networks, *command.Network)
		}
	}
	if r.Task.Agent != nil {
		networks = append(networks, r.Task.Agent.Network)
	}
	return networks
}

// deniedReads returns the paths outside the workspace that read.deny spells
// out, and whether any rule may close a file inside it.
func (r Rules) deniedReads(root string) (outside []string, inWorkspace bool) {
	patterns := r.Policy.ReadDeny()
	// With no pattern to match, only a default can deny this.
	unnamed := policy.Action{Kind: policy.Read, Path: &policy.Path{Name: "\x01"}}
	inWorkspace = !r.Policy.Decide(unnamed).Allowed
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "!") {
			continue
		}
		// To gitignore, /etc/x is etc/x in the workspace. It also counts as an absolute path if /etc exists.
		path := filepath.Clean(fspath.ExpandHome(pattern))
		top, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
		if !filepath.IsAbs(path) || !fspath.Exists("/"+top) {
			inWorkspace = true
			continue
		}
		inWorkspace = inWorkspace || fspath.Exists(filepath.Join(root, top)) || fspath.Inside(root, path)
		matches, _ := doublestar.FilepathGlob(strings.TrimSuffix(path, "/**"), doublestar.WithNoFollow())
		for _, match := range matches {
			match, _ = fspath.Real(match)
			if !fspath.Inside(match, root) {
				outside = append(outside, match)
			}
		}
	}
	return outside, inWorkspace
}

// SandboxReport says what confines the checkout's commands. They can meet further gaps, so ask again at the end.
func (c *Checkout) SandboxReport() event.Sandbox {
	if !c.spec.ConfinesCommands() {
		return event.Sandbox{Backend: "unused", NotEnforced: []string{}}
	}
	gaps := c.Sandbox.NotEnforced()
	if c.spec.Task.Agent != nil {
		gaps = append(gaps, agentGaps...)
	}
	return event.Sandbox{Backend: c.Sandbox.Backend(), NotEnforced: gaps}
}

// agentGaps lists what no backend can guarantee of an agent that runs its own loop.
var agentGaps = []string{
	"the agent's tokens and cost are unknown unless it reports them, and can't be limited",
	"the agent can run commands, and reach agent.network, without asking the policy or announcing it",
	"the agent and the commands that it starts itself can read the variables of agent.pass_env",
	"a forbidden change by the agent stays in the workspace until its turn ends",
}

// WritePaths returns the task's sandbox.write, as absolute paths.
func (c *Checkout) WritePaths() (paths []string) {
	for _, path := range c.spec.Task.Sandbox.Write {
		paths = append(paths, fspath.From(c.Root, fspath.ExpandHome(path)))
	}
	return paths
}
