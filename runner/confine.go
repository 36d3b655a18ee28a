package runner

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/policy"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
	"agentrun/sandbox"
)

// maxVarEnv is the size from which a variable reaches commands only as a file.
const maxVarEnv = 32 << 10

// ownCommands lists the author's commands that run in the sandbox.
func (p *plan) ownCommands() []task.Command {
	commands := slices.Concat(p.task.Prepare, p.task.Checks)
	if p.task.SkipIf != nil {
		commands = append(commands, *p.task.SkipIf)
	}
	for _, entry := range p.task.Context {
		if entry.Run != nil {
			commands = append(commands, *entry.Run)
		}
	}
	return commands
}

// confinesCommands reports whether anything runs in the sandbox.
func (p *plan) confinesCommands() bool {
	return p.offers("terminal") || len(p.ownCommands()) > 0 || len(p.task.LSP) > 0 || p.task.Agent != nil
}

// startsProcesses reports whether anything runs at all.
func (p *plan) startsProcesses() bool {
	return p.startsServers() || p.confinesCommands() || len(p.task.Setup) > 0
}

// startsServers reports whether an MCP server runs on this machine.
func (p *plan) startsServers() bool {
	for _, server := range p.task.MCP {
		if len(server.Command) > 0 {
			return true
		}
	}
	return false
}

// changesFiles reports whether the run needs the lock and checkpoints.
func (p *plan) changesFiles() bool { return p.startsProcesses() || p.judge.CanAllow(policy.Write) }

// newSandbox returns the sandbox for a workspace at root, or nil if the task starts no process.
func (r *run) newSandbox(ctx context.Context, root string, borrowed []string) (*sandbox.Sandbox, error) {
	if !r.startsProcesses() {
		return nil, nil
	}
	env, err := r.commandEnv()
	if err == nil { // a folder must exist to be shown, or hidden, inside
		err = errors.Join(os.MkdirAll(r.outputs.Dir, 0o755), os.MkdirAll(runlog.PrivateRoot(), 0o700))
	}
	if err != nil {
		return nil, trouble("sandbox_failed", err)
	}
	temp, err := runlog.TempDir(r.id)
	if err != nil {
		return nil, trouble("sandbox_failed", err)
	}
	private, _ := fspath.Real(runlog.PrivateRoot())
	cfg := sandbox.Config{
		Backend: r.task.Sandbox.Backend, BestEffort: r.task.Sandbox.BestEffort, Workspace: root, Temp: temp,
		Readable: append([]string{r.outputs.Dir, r.inputs()}, borrowed...),
		Hide:     []string{private}, Networks: []sandbox.Network{r.task.Sandbox.Network},
		Env: env, Unset: r.unset,
	}
	if !r.confinesCommands() {
		cfg.Backend = "none" // only supervision is needed
	}
	for _, path := range r.task.Sandbox.Write {
		cfg.Write = append(cfg.Write, absolute(root, path))
	}
	for _, path := range r.protectedPaths(root) {
		if _, err := os.Lstat(path); err == nil && slices.ContainsFunc(append(cfg.Write, root), func(dir string) bool { return fspath.Inside(dir, path) }) {
			cfg.ReadOnly = append(cfg.ReadOnly, path)
		}
	}
	for _, command := range r.ownCommands() {
		if command.Network != nil {
			cfg.Networks = append(cfg.Networks, *command.Network)
		}
	}
	if r.task.Agent != nil {
		cfg.Networks = append(cfg.Networks, r.task.Agent.Network)
	}
	outside, inWorkspace := r.deniedReads(root)
	cfg.Hide, cfg.HidesInWorkspace = append(cfg.Hide, outside...), inWorkspace
	if r.confinesCommands() {
		originals, err := r.hiddenOriginals(ctx, root)
		if err != nil {
			return nil, trouble("scan_failed", err)
		}
		cfg.Hide = append(cfg.Hide, originals...)
	}

	box, err := sandbox.New(ctx, cfg)
	if problem, ok := errors.AsType[*sandbox.Error](err); ok {
		return nil, &event.Ending{Status: event.EnvironmentError, Code: problem.Code, Reason: problem.Reason, Hint: problem.Hint}
	} else if err != nil {
		return nil, trouble("sandbox_failed", err)
	}
	return box, nil
}

// hiddenOriginals returns what read denies in the folders that root is a copy of.
func (r *run) hiddenOriginals(ctx context.Context, root string) (paths []string, err error) {
	if root != r.root {
		if paths, err = r.ws.Hidden(ctx); err != nil {
			return nil, err
		}
	}
	if !r.isolated() || r.task.Workspace.Repo != "" {
		return paths, nil
	}
	original := &run{plan: r.plan, opts: r.opts, id: r.id, dir: r.dir, root: r.workspace}
	defer original.cleanUp()
	if err := original.observeOnly(ctx); err != nil {
		return nil, err
	}
	more, err := original.ws.Hidden(ctx)
	return append(paths, more...), err
}

// deniedReads returns the paths outside the workspace that read.deny spells
// out, and whether any rule may close a file inside it.
func (p *plan) deniedReads(root string) (outside []string, inWorkspace bool) {
	patterns := p.judge.ReadDeny()
	// With no pattern to match, only a default can deny this.
	unnamed := policy.Action{Kind: policy.Read, Path: &policy.Path{Name: "\x01"}}
	inWorkspace = !p.judge.Decide(unnamed).Allowed
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "!") {
			continue
		}
		// To gitignore, /etc/x is etc/x in the workspace. It is an absolute path too, if its first part exists there alone.
		path := absolute("", pattern)
		top, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
		if !filepath.IsAbs(path) || !fspath.Exists("/"+top) {
			inWorkspace = true
			continue
		}
		inWorkspace = inWorkspace || fspath.Exists(filepath.Join(root, top)) || fspath.Inside(root, path)
		matches, _ := doublestar.FilepathGlob(strings.TrimSuffix(path, "/**"), doublestar.WithNoFollow())
		for _, match := range matches {
			if match, _ = fspath.Real(match); !fspath.Inside(match, root) {
				outside = append(outside, match)
			}
		}
	}
	return outside, inWorkspace
}

// absolute resolves ~ and a path relative to root.
func absolute(root, path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		root, _ = os.UserHomeDir()
		path = rest
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(root, path)
}

// inputs is the folder of the files that commands may read but not change.
func (r *run) inputs() string {
	dir, _ := fspath.Real(filepath.Join(runlog.WorkDir(r.id), "inputs"))
	return dir
}

// commandEnv returns the task's part of each command's environment. Variables
// travel only this way, so a value can never become shell.
func (r *run) commandEnv() ([]string, error) {
	if err := os.MkdirAll(r.inputs(), 0o700); err != nil {
		return nil, err
	}
	env := passed(r.task.PassEnv, r.task.Env, r.unset)
	for _, name := range slices.Sorted(maps.Keys(r.task.Vars)) {
		value, variable := r.task.Vars[name], task.VarEnv(name)
		file := filepath.Join(r.inputs(), variable)
		if err := os.WriteFile(file, []byte(value), 0o600); err != nil {
			return nil, err
		}
		env = append(env, variable+"_FILE="+file)
		if len(value) < maxVarEnv && !strings.ContainsRune(value, 0) {
			env = append(env, variable+"="+value)
		}
	}
	return env, nil
}

// passed returns NAME=VALUE for the runner's variables that are named and set, then for the given ones.
func passed(names []string, given map[string]string, never []string) []string {
	var env []string
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok && !slices.Contains(never, name) {
			env = append(env, name+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		env = append(env, name+"="+given[name])
	}
	return env
}

func (r *run) sandboxReport() event.Sandbox {
	if !r.confinesCommands() {
		return event.Sandbox{Backend: "unused", NotEnforced: []string{}}
	}
	gaps := append([]string{}, r.box.NotEnforced()...)
	if r.task.Agent != nil {
		gaps = append(gaps, agentGaps()...)
	}
	return event.Sandbox{Backend: r.box.Backend(), NotEnforced: gaps}
}
