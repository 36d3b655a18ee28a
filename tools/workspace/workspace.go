// Package workspace is the tools' only door to files and processes. It
// resolves what an action names, asks the policy, acts under one lock and a
// checkpoint, and judges the effects.
//
// An error is the model's to read, unless it is an *event.Ending or the context's.
package workspace

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"agentrun/checkpoint"
	"agentrun/internal/diskspace"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/secret"
	"agentrun/internal/spool"
	"agentrun/policy"
	"agentrun/sandbox"
)

// Config is what a Workspace stands on. Its paths are absolute, with links resolved.
type Config struct {
	Root    string
	Policy  *policy.Policy
	Tracker *checkpoint.Tracker
	Outputs *spool.Store

	Sandbox     *sandbox.Sandbox // nil if the task runs no commands
	Network     sandbox.Network  // for commands that name none
	CommandTime time.Duration
	SetupEnv    []string // NAME=VALUE, for Setup alone

	Original  string   // if Root is in a copy of the user's repository, that repository's root
	Protected []string // files and folders that nothing may write
	Concealed []string // files and folders that nothing may read or write
	Spared    []string // folders within those that are not concealed after all
	Reverted  string   // the folder that keeps what was undone; "" in a copy that nobody else writes
}

// Workspace is safe for concurrent use.
type Workspace struct {
	cfg     Config
	root    *os.Root
	home    string
	repo    string            // the root of the repository that holds it
	firm    *policy.Policy    // the organisation's rules and the guards, which hold in all of the repository
	reserve diskspace.Reserve // for putting files back after a command has filled the disk

	acting   sync.Mutex  // held through each action that can change files, by all threads
	rootMode fs.FileMode // the root's mode when that action began
	seen     seenFiles

	commandExpected bool // guarded by acting

	mu       sync.Mutex
	changed  map[string]latestChange
	revision int
	hidden   hiddenCache
}

// latestChange is the latest change to a path.
type latestChange struct {
	event.Change
	revision int
}

// Open returns the workspace at cfg.Root.
func Open(cfg Config) (*Workspace, error) {
	root, err := os.OpenRoot(cfg.Root)
	if err != nil {
		return nil, err
	}
	home, _ := os.UserHomeDir()
	if resolved, err := filepath.EvalSymlinks(home); err == nil {
		home = resolved
	}
	w := &Workspace{cfg: cfg, root: root, home: home, changed: map[string]latestChange{}}
	w.seen.files, w.hidden.ignored = map[threadFile]seenFile{}, map[string][]string{}
	w.repo, w.firm = cfg.repoRoot(), cfg.Policy.Firm()
	w.hidden.around = sync.OnceValue(w.hiddenAround)
	if cfg.Sandbox != nil {
		w.reserve = diskspace.Hold(cfg.Root)
	}
	return w, nil
}

// Close releases the workspace, but not the parts that it was given.
func (w *Workspace) Close() error {
	w.reserve.Release()
	return w.root.Close()
}

// Root returns the workspace's absolute path.
func (w *Workspace) Root() string { return w.cfg.Root }

// Masker is for tools that cut text: they must mask it first.
func (w *Workspace) Masker() *secret.Masker { return w.cfg.Outputs.Mask }

// The denials that rest on facts which only the workspace has.
const (
	secretRule     = "builtin: secret"
	hardLinkRule   = "builtin: hard link"
	rootRule       = "builtin: the workspace itself"
	disclosureRule = "builtin: private file"
	closedRule     = "builtin: unreadable path"
)

func denial(rule, subject, why string) policy.Decision {
	return policy.Decision{Rule: rule, Subject: subject, Message: "denied by " + rule + ": " + why}
}

// Denied is the error for an action that the policy refused.
type Denied struct {
	Decision policy.Decision
}

func (d *Denied) Error() string { return d.Decision.Message }

// Permit judges the action and logs the decision.
func (w *Workspace) Permit(ctx context.Context, action policy.Action) (policy.Decision, error) {
	decision := w.cfg.Policy.Decide(action)
	return decision, record(ctx, action, decision)
}

// Allows judges the action without logging it.
func (w *Workspace) Allows(action policy.Action) bool { return w.cfg.Policy.Decide(action).Allowed }

// record logs a decision, and returns it as an error if it is a denial.
func record(ctx context.Context, action policy.Action, decision policy.Decision) error {
	event.Emit(ctx, permission(action, decision))
	if !decision.Allowed {
		return &Denied{decision}
	}
	return nil
}

func permission(action policy.Action, decision policy.Decision) *event.Permission {
	p := &event.Permission{
		Kind: string(action.Kind), Subject: decision.Subject, Allowed: decision.Allowed, Rule: decision.Rule,
	}
	// Replay can't judge again what the policy never judged.
	if !slices.Contains([]string{secretRule, hardLinkRule, rootRule, disclosureRule, closedRule}, decision.Rule) {
		p.Action, _ = json.Marshal(action)
	}
	return p
}

// environmentError makes err end the run, unless it is nil or only says that ctx is over.
func environmentError(ctx context.Context, why reason.Reason, err error) error {
	if err == nil || ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return err
	}
	return why.Wrap(err)
}
