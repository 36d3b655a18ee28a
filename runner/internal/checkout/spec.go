package checkout

import (
	"path/filepath"
	"slices"
	"strings"

	"agentrun/checkpoint"
	"agentrun/internal/fspath"
	"agentrun/internal/secret"
	"agentrun/internal/spool"
	"agentrun/policy"
	"agentrun/runner/internal/resume"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
	"agentrun/sandbox"
)

// Rules are what a task and its organisation settle before a run starts.
type Rules struct {
	Task      *task.Task // within the organisation's rules
	Policy    *policy.Policy
	Workspace string   // the folder that the user named; for workspace.repo, the current one
	Protected []string // the files that define the run
	Links     []string // the links through which they were named
	Exclude   []string // further folders that are no part of the workspace, such as a batch's

	Mask        *secret.Masker
	Unset       []string // the variables that hold a model's key
	Credentials []string // the files that do
	SignedOut   []string // NAME=VALUE for setup and MCP servers, so that a cloud's SDK doesn't find those files
}

// Spec says which checkout to open, and for which run.
type Spec struct {
	Rules
	RunID   string
	RunDir  string
	Outputs *spool.Store

	Past     resume.Past
	Moved    bool // the run goes on in a workspace that the user has named anew
	Attended bool // a person may have edited the files since the run's last part

	// From, for an attempt, is the checkout to copy. That is set up and prepared already.
	From *Checkout
	// LeaveNoTrace undoes even what the commands after install write to ignored files.
	LeaveNoTrace bool

	// ProtectRunDir, if set, is called once the sandbox works, before any command runs.
	ProtectRunDir func(*sandbox.Sandbox) error
}

// Isolated reports whether a run works on a copy.
func (r Rules) Isolated() bool { return r.Task.Workspace.Isolate || r.Task.Workspace.Repo != "" }

// Offers reports whether the model gets the built-in tool.
func (r Rules) Offers(tool string) bool { return r.Task.Offers(tool, r.Policy) }

// ByName returns a judge of files that goes by their names alone, for when no workspace is open.
func (r Rules) ByName(kind policy.Kind) func(name string) policy.Decision {
	prefix := ""
	if r.Task.Workspace.Repo == "" {
		prefix, _ = filepath.Rel(checkpoint.RepoRoot(r.Workspace), r.Workspace)
	}
	return func(name string) policy.Decision {
		return r.Policy.Decide(policy.Action{Kind: kind, Path: &policy.Path{Name: name, InRepo: filepath.Join(prefix, name)}})
	}
}

// ConfinesCommands reports whether anything runs in the sandbox.
func (r Rules) ConfinesCommands() bool {
	return r.Offers("terminal") || len(r.ownCommands()) > 0 || len(r.Task.LSP) > 0 || r.Task.Agent != nil
}

// StartsProcesses reports whether anything runs at all.
func (r Rules) StartsProcesses() bool {
	return r.StartsServers() || r.ConfinesCommands() || len(r.Task.Setup) > 0
}

// StartsServers reports whether an MCP server runs on this machine.
func (r Rules) StartsServers() bool {
	for _, server := range r.Task.MCP {
		if len(server.Command) > 0 {
			return true
		}
	}
	return false
}

// ChangesFiles reports whether a run needs the lock and checkpoints.
func (r Rules) ChangesFiles() bool { return r.StartsProcesses() || r.Policy.CanAllow(policy.Write) }

// ownCommands lists the author's commands that run in the sandbox.
func (r Rules) ownCommands() []task.Command {
	commands := slices.Concat(r.Task.Install, r.Task.Prepare, r.Task.Finalize, r.Task.Checks)
	if r.Task.SkipIf != nil {
		commands = append(commands, *r.Task.SkipIf)
	}
	for _, entry := range r.Task.Context {
		if entry.Run != nil {
			commands = append(commands, *entry.Run)
		}
	}
	return commands
}

// Excluded lists agentrun's own folders and the given ones, which may lie in root but are no part of it.
func Excluded(root string, dirs ...string) []string {
	state, _ := fspath.Real(filepath.Dir(statedir.Runs()))
	return slices.DeleteFunc(append([]string{state}, dirs...), func(dir string) bool {
		return dir == "" || fspath.Inside(dir, root)
	})
}

func (s Spec) excluded(root string) []string {
	return Excluded(root, append([]string{s.RunDir}, s.Exclude...)...)
}

// protectedPaths lists the files and folders that nothing may write.
func (s Spec) protectedPaths(root string) []string {
	return append(s.withCopies(s.Protected, root), s.excluded(root)...)
}

// withCopies adds each path's twin in the copy at root, through which the original could be read or changed.
func (r Rules) withCopies(originals []string, root string) []string {
	paths := slices.Clone(originals)
	if len(paths) == 0 || root == r.Workspace || r.Task.Workspace.Repo != "" {
		return paths
	}
	// A copy is of the whole repository, so it may hold a path that lies beside the workspace.
	top := checkpoint.RepoRoot(r.Workspace)
	copyTop := strings.TrimSuffix(root, strings.TrimPrefix(r.Workspace, top))
	for _, path := range originals {
		if rel, ok := fspath.Rel(top, path); ok {
			paths = append(paths, filepath.Join(copyTop, rel))
		}
	}
	return paths
}

func (s Spec) store() string { return filepath.Join(s.RunDir, runlog.CheckpointsDir) }

// WorkedIn reports whether a run has worked in this very folder, and not only at its path.
func WorkedIn(past resume.Past, dir string) bool {
	return fspath.Exists(dir) && slices.Contains(past.Folders, folderID(dir))
}
