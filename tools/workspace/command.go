package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"agentrun/internal/diskspace"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/internal/spool"
	"agentrun/policy"
	"agentrun/sandbox"
)

// timedOutCode is the exit code of a command that ran out of time, as with timeout(1).
const timedOutCode = 124

const backgroundNote = "What this command left running in the background was stopped. " +
	"To use a server, start it and call it in one command: server & sleep 2; client"

// Command is a shell command line.
type Command struct {
	Line    string
	Dir     string        // the workspace, if empty
	Timeout time.Duration // Config.CommandTime, if 0
	Env     []string
	Network *sandbox.Network // Config.Network, if nil

	Tee io.Writer // also gets the output, raw and unmasked

	// For a command that sees the workspace in another state:
	HideOriginals bool     // as in sandbox.Command
	Hide          []string // further absolute paths to hide

	fromModel bool
	lacks     func(path string) bool // as Overlay.Lacks
}

// Outcome is a finished command.
type Outcome struct {
	Effects
	ExitCode   int
	TimedOut   bool
	Timeout    time.Duration
	Output     string // masked and cut
	OutputFile string

	result sandbox.Result
}

// Text is the outcome as a model reads it. It always tells the exit status.
func (o Outcome) Text() string {
	var text strings.Builder
	if o.Output != "" {
		text.WriteString(strings.TrimSuffix(o.Output, "\n") + "\n")
	}
	switch {
	case o.TimedOut:
		fmt.Fprintf(&text, "[killed: no end after %s]", o.Timeout)
	case o.Output == "":
		fmt.Fprintf(&text, "[exit status %d, no output]", o.ExitCode)
	default:
		fmt.Fprintf(&text, "[exit status %d]", o.ExitCode)
	}
	for _, note := range o.Notes {
		text.WriteString("\n" + note)
	}
	return text.String()
}

// Shell runs a command of the model's. The policy judges the line, then its effects.
func (w *Workspace) Shell(ctx context.Context, cmd Command) (Outcome, error) {
	decision, err := w.permitCommand(ctx, &cmd)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := w.change(ctx, cmd, decision.Unsandboxed)
	if err != nil {
		return outcome, err
	}
	for _, note := range []string{w.reportDiscarded(ctx, cmd.Line, outcome.Changes), w.NewFilesNote(outcome.Changes)} {
		if note != "" {
			outcome.Notes = append(outcome.Notes, note)
		}
	}
	return outcome, nil
}

// permitCommand fills in the command's folder and timeout, and judges it.
func (w *Workspace) permitCommand(ctx context.Context, cmd *Command) (policy.Decision, error) {
	dir, err := w.resolve(cmp.Or(cmd.Dir, "."), false)
	if err != nil {
		return policy.Decision{}, err
	}
	if !dir.Dir || !dir.inside() && dir.Zone != policy.Scratch {
		return policy.Decision{}, fmt.Errorf("%s is not a folder in the workspace: leave out cd to run at its root", cmd.Dir)
	}
	cmd.Dir, cmd.fromModel = dir.abs, true
	if cmd.Timeout <= 0 || cmd.Timeout > w.cfg.CommandTime {
		cmd.Timeout = w.cfg.CommandTime
	}
	action := w.CommandAction(cmd.Line, cmd.Dir)
	decision := w.cfg.Policy.Decide(action)
	if decision.Allowed && w.Masker().HasMask(cmd.Line) {
		decision = maskDenial(cmd.Line)
	}
	return decision, record(ctx, action, decision)
}

// Prepare runs a command of the task's author. The policy judges only its effects.
func (w *Workspace) Prepare(ctx context.Context, cmd Command) (Outcome, error) {
	return w.change(ctx, cmd, false)
}

func (w *Workspace) change(ctx context.Context, cmd Command, bare bool) (outcome Outcome, err error) {
	effects, err := w.runAction(ctx, commandLabel, keepAllowed, func() (err error) {
		outcome, err = w.run(ctx, cmd, sandbox.Command{Bare: bare})
		if err == nil && lostStash(outcome.result) {
			outcome.Notes = append(outcome.Notes, lostStashNote)
			return errUndo
		}
		return err
	})
	outcome.Changes, outcome.Notes = effects.Changes, append(outcome.Notes, effects.Notes...)
	if len(effects.refused) > 0 && slices.Contains(outcome.Notes, stashNote) {
		outcome.Notes = append(outcome.Notes, putBackNote)
	}
	return outcome, err
}

// Setup runs a command of the task's author outside the sandbox, with the
// runner's environment. It needs no Tracker, since it comes before the baseline.
func (cfg Config) Setup(ctx context.Context, cmd Command) (Outcome, error) {
	cmd.Env = slices.Concat(cfg.SetupEnv, cmd.Env)
	return cfg.run(ctx, cmd, sandbox.Command{Bare: true, HostEnv: true})
}

// run hides the unreadable files from a command, apart from those that it would lack anyway, and runs it.
func (w *Workspace) run(ctx context.Context, cmd Command, confined sandbox.Command) (Outcome, error) {
	hidden, err := w.Hidden(ctx)
	if err != nil {
		return Outcome{}, environmentError(ctx, reason.ScanFailed, err)
	}
	if cmd.lacks != nil { // to hide a file is to show an empty one
		hidden = slices.DeleteFunc(hidden, cmd.lacks)
	}
	confined.Hide, confined.HideOriginals = slices.Concat(hidden, cmd.Hide), cmd.HideOriginals
	confined.FromModel, confined.Keep = cmd.fromModel, w.cfg.Tracker.TakenDir()
	outcome, err := w.cfg.run(ctx, cmd, confined)
	if confined.Bare { // it may have checked out a branch, as its author meant it to
		w.cfg.Tracker.AcceptHead()
	}
	outcome.Notes = append(outcome.Notes, w.report(ctx, outcome.result, "sandbox.network")...)
	if outcome.result.LeftProcesses {
		outcome.Notes = append(outcome.Notes, backgroundNote)
	}
	if cmd.fromModel && w.cfg.Sandbox.Stashed() {
		outcome.Notes = append(outcome.Notes, stashNote)
	}
	return outcome, err
}

// expectCommand has the sandbox of the model's next command built while an edit is saved, and while the model
// thinks. Models try what they have changed. That sandbox covers none of the edited paths: if one were deleted just
// then, bubblewrap would make an empty file to mount on.
func (w *Workspace) expectCommand(ctx context.Context, edited []string) {
	if w.cfg.Sandbox == nil || !w.cfg.Policy.CanAllow(policy.Terminal) {
		return
	}
	w.commandExpected = true
	hidden, err := w.Hidden(ctx)
	for _, name := range edited {
		dir := filepath.Join(w.cfg.Root, name)
		hidden = slices.DeleteFunc(hidden, func(path string) bool { return fspath.Inside(dir, path) })
	}
	if err == nil {
		w.cfg.Sandbox.Expect(sandbox.Command{Hide: hidden, Network: w.cfg.Network})
	}
}

// report logs what the sandbox refused or put back, and words it for the model.
// networkKey is the task's key that lists the hosts.
func (w *Workspace) report(ctx context.Context, result sandbox.Result, networkKey string) []string {
	var effects Effects
	for _, host := range result.Blocked {
		event.Emit(ctx, &event.Permission{Kind: "network", Subject: host, Rule: networkKey})
	}
	if len(result.Blocked) > 0 {
		effects.Notes = append(effects.Notes, "Blocked by "+networkKey+": "+strings.Join(result.Blocked, ", "))
	}
	for _, name := range result.Restored {
		if p, err := w.resolve(name, true); err == nil {
			decision := w.cfg.Policy.Decide(p.action(policy.Write))
			decision.Allowed = false
			reverted(ctx, p.action(policy.Write), decision, &effects)
		}
	}
	return effects.Notes
}

// run fills in the rest of confined, and runs it.
func (cfg Config) run(ctx context.Context, cmd Command, confined sandbox.Command) (Outcome, error) {
	if cfg.Sandbox == nil {
		return Outcome{}, errors.New("this task runs no commands")
	}
	outcome := Outcome{Timeout: cmp.Or(cmd.Timeout, cfg.CommandTime)}
	limited, cancel := context.WithTimeout(ctx, outcome.Timeout)
	defer cancel()

	output := cfg.Outputs.New()
	confined.Script, confined.Dir, confined.Env = cmd.Line, cmp.Or(cmd.Dir, cfg.Root), cmd.Env
	confined.Network = *cmp.Or(cmd.Network, &cfg.Network)
	// Codes go before the masker, which must have the last word on the text.
	plain := spool.Plain(output)
	confined.Stdout = plain
	if cmd.Tee != nil {
		confined.Stdout = io.MultiWriter(plain, cmd.Tee)
	}
	confined.Stderr = confined.Stdout
	result, err := cfg.Sandbox.Run(limited, confined)
	_ = plain.Close() // a Spool's writes never fail
	text, saveErr := output.Close()
	outcome.result, outcome.ExitCode, outcome.Output, outcome.OutputFile = result, result.ExitCode, text.Text, text.File

	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		outcome.TimedOut, outcome.ExitCode = true, timedOutCode
	case err != nil:
		return outcome, environmentError(ctx, reason.SandboxFailed, err)
	case (result.ExitCode != 0 || cmd.fromModel) && len(result.Blocked) == 0:
		if hint := cfg.Sandbox.Explain(confined, result, text.Text); hint != "" {
			outcome.Notes = append(outcome.Notes, hint)
		}
	}
	return outcome, environmentError(ctx, reason.OutputFailed, cmp.Or(saveErr, cfg.outOfSpace(outcome)))
}

// outOfSpace finds out whether a command met a full disk. Its exit status
// needn't show that, and it may have deleted what filled the disk.
func (cfg Config) outOfSpace(outcome Outcome) error {
	const full, nearlyFull = 64 << 10, 64 << 20
	complained := outcome.ExitCode != 0 && strings.Contains(strings.ToLower(outcome.Output), syscall.ENOSPC.Error())
	switch temp := cfg.Sandbox.TempDir(); {
	case diskspace.Below(cfg.Root, full), complained && diskspace.Below(cfg.Root, nearlyFull):
		return fmt.Errorf("a command in %s: %w", cfg.Root, syscall.ENOSPC)
	case complained && diskspace.Below(temp, nearlyFull):
		return fmt.Errorf("a command's files in %s: %w", temp, syscall.ENOSPC)
	}
	return nil
}
