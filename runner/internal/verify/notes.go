package verify

import (
	"fmt"
	"slices"

	"agentrun/internal/event"
	"agentrun/internal/layer"
	"agentrun/internal/spelling"
	"agentrun/internal/xslices"
)

func (r *round) note(format string, args ...any) {
	r.verdict.Proof.Notes = append(r.verdict.Proof.Notes, r.checkout.Outputs().Clean(fmt.Sprintf(format, args...)))
}

// addNotes adds what a reviewer should know, beyond what the round's steps have noted.
func (r *round) addNotes() {
	proof := &r.verdict.Proof
	if r.failedBefore() {
		proof.Before = event.BeforeFailed
	} else if r.before != nil {
		proof.Before = event.BeforePassed
	}
	accepted := len(r.subject.Patch) > 0 && r.verdict.Ending == nil
	if accepted && proof.Before == event.BeforePassed && len(proof.Tests.Fixed) == 0 {
		r.note("The checks passed before the patch too, so they show only that it breaks none of them.")
	}
	r.noteRefusals()
	r.notePatch()
	r.noteSurroundings()
}

func (r *round) noteRefusals() {
	if len(r.refusals) > 0 {
		r.note("The proof refused the model's work in %s: %s.",
			spelling.Count(len(r.refusals), "earlier round"), spelling.List(xslices.SortedSet(r.refusals)))
	}
}

func (r *round) notePatch() {
	isTest := matching(append(slices.Clip(usualTestFiles), "!conftest.py"))
	isNewTest := func(old layer.Edit) bool { return old.Absent() && isTest(old.Path) }
	oldTests, _ := r.testEdits()
	if changed := slices.DeleteFunc(oldTests, isNewTest); len(changed) > 0 {
		r.note("The patch changes tests, or the checks' configuration: %s.", spelling.List(layer.Paths(changed)))
	}
	links := slices.DeleteFunc(slices.Clone(r.subject.Patch), func(e layer.Edit) bool { return !e.IsLink() })
	if len(links) > 0 {
		r.note("The patch adds or changes a symbolic link: %s.", spelling.List(layer.Paths(links)))
	}
	if len(r.installed) > 0 {
		r.note("Before the checks, install rewrote %s, and the patch doesn't hold that.", spelling.List(r.installed))
	}
	if len(r.verdict.Altered) > 0 && r.verdict.Ending == nil {
		r.note("The checks rewrite %s as they run.", spelling.List(r.verdict.Altered))
	}
}

// noteSurroundings names what the checks saw here, and would not see on a reviewer's machine.
func (r *round) noteSurroundings() {
	if r.task.Verify == "workspace" {
		r.note("Under verify: workspace the checks saw the folder as the model left it, so the patch alone may not pass.")
	}
	if paths, staged := r.checkout.Uncommitted(); len(paths) > 0 {
		r.note("The baseline had uncommitted work, which the checks saw and the patch doesn't hold: %s.",
			spelling.List(paths))
	} else if staged {
		r.note("The baseline had uncommitted work in git's index, which the checks saw and the patch doesn't hold.")
	}
	if len(r.shared) > 0 {
		r.note("The run wrote to these ignored files, and so to their hard links, as in a package manager's cache: %s.",
			spelling.List(r.shared))
	}
	if len(r.unkept) > 0 {
		r.note("The checks ran without these ignored files, which the run changed and which were too large to keep: %s.",
			spelling.List(r.unkept))
	}
	if r.checkout.HoldsRunFolder() && r.checkout.Sandbox.Exposes(r.runDir) && r.task.Verify != "clean" {
		r.note("The checks could read the run folder, which lies in the workspace: give --out a folder outside it.")
	}
	if shared := r.task.Sandbox.Write; len(shared) > 0 {
		r.note("The checks share sandbox.write with the model's commands: %s.", spelling.List(shared))
	}
	if r.checkout.Sandbox.Backend() == "none" {
		r.note("Commands ran without a sandbox, " +
			"so the checks may have seen what the model wrote outside the workspace, or a copy's original.")
	}
}
