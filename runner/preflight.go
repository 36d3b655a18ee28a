package runner

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/runner/internal/programs"
	"agentrun/runner/task"
)

// step is the commands that the task lists under one key, such as checks.
type step struct {
	phase    string
	commands []task.Command
}

// remainingSteps lists the commands that come after skip_if.
func (r *run) remainingSteps() []step {
	var context []task.Command
	for _, entry := range r.Task.Context {
		if entry.Run != nil && !r.past.Prompted {
			context = append(context, *entry.Run)
		}
	}
	return []step{
		{event.PhaseContext, context}, {event.PhaseFinalize, r.Task.Finalize}, {event.PhaseChecks, r.Task.Checks},
	}
}

// requirePrograms ends the run if a command needs a program that isn't there, and that nothing in the run can bring.
func (r *run) requirePrograms(ctx context.Context, steps ...step) error {
	type use struct {
		program, phase, command string
		first                   bool // no other program runs before it
	}
	var doubtful []use
	first := true
	for _, s := range steps {
		for _, command := range s.commands {
			for _, program := range programs.Needed(command.Run) {
				leads := first && strings.HasPrefix(strings.TrimSpace(command.Run), program)
				if r.isWorthSeeking(program, s.phase, leads) {
					doubtful = append(doubtful, use{program, s.phase, command.Name, leads})
				}
			}
			first = false
		}
	}
	if len(doubtful) == 0 {
		return nil
	}

	// Only the commands' own shell knows its builtins, its PATH and what the sandbox hides.
	script := []string{`echo "path:$PATH"`}
	for _, u := range doubtful {
		quoted, _ := syntax.Quote(u.program, syntax.LangPOSIX) // what can't be quoted is not reported
		script = append(script, "command -v "+quoted+" >/dev/null || echo missing:"+quoted)
	}
	outcome, err := r.checkout.Workspace.Probe(ctx, strings.Join(script, "\n"))
	if err != nil {
		return err
	}
	lines := strings.Split(outcome.Output, "\n")
	var folders []string
	for _, line := range lines {
		if path, ok := strings.CutPrefix(line, "path:"); ok {
			folders = filepath.SplitList(path)
		}
	}
	for _, u := range doubtful {
		if !slices.Contains(lines, "missing:"+u.program) {
			continue
		}
		if programs.IsRelative(u.program) {
			return reason.ProgramMissing.End("the %s command %q runs %s, which is missing or not executable",
				u.phase, u.command, u.program).WithHint("git ignores it, so no patch can bring it: make it in setup or install")
		}
		places := []string{u.program}
		if !filepath.IsAbs(u.program) {
			places = nil
			for _, folder := range folders {
				places = append(places, filepath.Join(folder, u.program))
			}
		}
		if slices.ContainsFunc(places, func(place string) bool { return r.mayAppear(place, u.phase, u.first) }) {
			event.Warn(ctx, "%s, which the %s command %q runs, is not on the PATH yet", u.program, u.phase, u.command)
			continue
		}
		ending := reason.ProgramMissing.End("the %s command %q runs %s, which is not on the PATH",
			u.phase, u.command, u.program)
		if found, err := exec.LookPath(u.program); err == nil {
			return ending.WithHint("commands don't find %s: the sandbox hides its folder, or the task's env sets another PATH",
				found)
		}
		return ending.WithHint("install it before the run or in setup, or put its folder in env.PATH")
	}
	return nil
}

// isWorthSeeking spares most runs the start of a shell. No sandbox hides the system's programs, and one in
// the workspace may be the model's to write, unless it is ignored and the task needs a patch.
func (r *run) isWorthSeeking(program, phase string, first bool) bool {
	if programs.IsRelative(program) {
		place := filepath.Join(r.checkout.Root, program)
		mustPass := phase != event.PhaseSkipIf && phase != event.PhaseContext
		return mustPass && r.expectsChange() && r.checkout.Workspace.Ignored(place) && !r.mayAppear(place, phase, first)
	}
	_, ownPath := r.Task.Env["PATH"]
	found, err := exec.LookPath(program)
	return ownPath || err != nil || !fspath.InsideAny([]string{"/usr", "/bin", "/sbin", "/opt"}, found)
}

// mayAppear reports whether the patch or another command could put a program at the place.
func (r *run) mayAppear(place, phase string, first bool) bool {
	ws := r.checkout.Workspace
	if !filepath.IsAbs(place) {
		return true // it depends on the command's folder
	}
	place, _ = fspath.Real(place)
	if name, ok := fspath.Rel(ws.Root(), place); ok && !ws.Ignored(name) {
		return phase != event.PhasePrepare && ws.Allows(ws.ChangeAction(name)) || !first
	}
	// Outside the patch, it takes a command: an earlier one, install after the patch, or the model's own.
	afterModel := phase != event.PhasePrepare && (len(r.Task.Install) > 0 || r.Task.Verify == "workspace")
	if first && !afterModel {
		return false
	}
	writable := append([]string{ws.Root(), r.checkout.Sandbox.TempDir()}, r.checkout.WritePaths()...)
	return r.checkout.Sandbox.Backend() == "none" || fspath.InsideAny(writable, place)
}
