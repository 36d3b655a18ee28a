package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
)

const (
	margin        = "     " // the column of step numbers
	nameColumns   = 11
	failureLines  = 12 // of a failed check's output
	listedDenials = 10 // for one call
)

// A transcript tells a run's events as lines of text, for progress and for show.
// It remembers only the calls in flight, so its size doesn't grow with the run.
type transcript struct {
	*screen
	groups      bool // fold each step into a group of the Actions log
	outputs     bool // as in ProgressOptions
	checkpoints bool // name the checkpoints

	step, shownStep, groupStep int
	grouped                    bool
	looseDenials               int // in a row, outside any call
	calls                      []*openCall
	gaps                       []string // of the sandbox, as far as they have been told
}

type openCall struct {
	thread, id, tool, subject string
	changes                   []event.Change
	checkpoint                string
	denials                   []*event.Permission
	moreDenials               int
}

const scriptedNote = "replies are scripted: no model is called"

func (r *transcript) add(e event.Event) {
	if _, ok := e.Data.(*event.Permission); !ok {
		r.looseDenials = 0
	}
	switch data := e.Data.(type) {
	case *event.RunStarted:
		r.line(bold.of(data.Name), faint.of("  "+joined(data.Model, data.RunID)))
		if data.Scripted {
			r.note(e, neutral, scriptedNote)
		}
		if data.Isolated {
			r.note(e, neutral, "working on a copy of "+data.Workspace)
		}
	case *event.RunResumed:
		r.calls = nil
		r.leaveStep()
		r.line(bold.of("resumed"), faint.of("  "+resumption(data)))
		if data.Scripted {
			r.note(e, neutral, scriptedNote)
		}
	case *event.Baseline:
		if data.Sandbox.Backend != "" {
			r.note(e, neutral, "sandbox: "+data.Sandbox.Backend)
		}
		r.noteGaps(e, data.Sandbox)
	case *event.Result: // commands may have met further ones
		r.noteGaps(e, data.Sandbox)
	case *event.Command:
		r.command(e, data)
	case *event.Check:
		r.leaveStep()
		r.entry(e, passTone(data.Passed), "check", data.Name, joined(exit(data.ExitCode), took(data.DurationMS)))
		r.commandOutput(data.Output, !data.Passed)
	case *event.ModelRequest:
		r.enterStep(e, data.Step)
	case *event.AssistantMessage:
		r.enterStep(e, data.Step)
		r.reply(e, data)
	case *event.ToolStarted:
		r.started(e, data)
	case *event.Permission:
		r.permission(e, data)
	case *event.Checkpoint:
		r.checkpoint(e, data)
	case *event.ToolFinished:
		r.finished(e, data)
	default:
		if t, text := remark(e); text != "" {
			r.note(e, t, text)
		}
	}
}

func (r *transcript) noteGaps(e event.Event, sandbox event.Sandbox) {
	for _, gap := range sandbox.NotEnforced {
		if !slices.Contains(r.gaps, gap) {
			r.gaps = append(r.gaps, gap)
			r.leaveStep()
			r.note(e, neutral, "not enforced: "+gap)
		}
	}
}

func (r *transcript) command(e event.Event, c *event.Command) {
	t, detail := commandOutcome(e.Tool, c)
	_, compares := comparisons[e.Tool]
	if compares || e.Tool == event.PhaseFinalize || e.Tool == event.PhaseInstall {
		r.leaveStep()
	}
	r.entry(e, t, cmp.Or(phaseLabel(e.Tool), "command"), cmp.Or(c.Name, c.Command), detail)
	if !compares || t == bad {
		r.commandOutput(c.Output, t == bad)
	}
}

func (r *transcript) commandOutput(output string, failed bool) {
	const all = 500 // lines; more than the log keeps of most
	if r.outputs {
		r.output(output, all)
	} else if failed {
		r.output(output, failureLines)
	}
}

func (r *transcript) enterStep(e event.Event, step int) {
	if e.Thread == "" {
		r.step = step
	}
}

// leaveStep puts what follows outside the step's group, where it is seen unfolded.
func (r *transcript) leaveStep() {
	if r.grouped {
		r.WriteString("::endgroup::\n")
	}
	r.grouped = false
}

func (r *transcript) openGroup(title string) {
	if r.groups && r.step != r.groupStep {
		r.leaveStep()
		r.WriteString(workflowCommand("group", "", fmt.Sprintf("Step %d%s", r.step, prefixed(": ", title))))
		r.grouped, r.groupStep = true, r.step
	}
}

func (r *transcript) reply(e event.Event, m *event.AssistantMessage) {
	if len(m.ToolCalls) == 0 { // the answer itself is printed elsewhere
		r.openGroup("answer")
		r.note(e, neutral, "answered")
		return
	}
	first := m.ToolCalls[0]
	title := strings.TrimSpace(first.Name + " " + fit(subject(first.Name, first.Arguments), 80))
	if len(m.ToolCalls) > 1 {
		title += fmt.Sprintf(", and %d more", len(m.ToolCalls)-1)
	}
	r.openGroup(title)
	if text := oneLine(m.Text, 240); text != "" {
		r.paragraph(normal.of(text), r.lead(e)...)
	}
}

func (r *transcript) started(e event.Event, data *event.ToolStarted) {
	call := &openCall{thread: e.Thread, id: e.CallID, tool: e.Tool, subject: subject(e.Tool, data.Arguments)}
	r.calls = append(slices.DeleteFunc(r.calls, sameCall(e)), call)
	if e.Tool == "spawn_agent" {
		r.entry(e, neutral, e.Tool, call.subject, "started")
	}
}

func sameCall(e event.Event) func(*openCall) bool {
	return func(c *openCall) bool { return c.id == e.CallID && c.thread == e.Thread }
}

func (r *transcript) callOf(e event.Event) *openCall {
	if i := slices.IndexFunc(r.calls, sameCall(e)); i >= 0 {
		return r.calls[i]
	}
	return nil
}

func (r *transcript) permission(e event.Event, p *event.Permission) {
	switch call := r.callOf(e); {
	case p.Allowed:
	case call == nil:
		r.looseDenials++
		if r.looseDenials <= listedDenials {
			r.note(e, caution, denial(p, ""))
		} else if r.looseDenials == listedDenials+1 {
			r.note(e, caution, "more denials are in events.jsonl")
		}
	case len(call.denials) < listedDenials:
		call.denials = append(call.denials, p)
	default:
		call.moreDenials++
	}
}

func (r *transcript) checkpoint(e event.Event, c *event.Checkpoint) {
	if call := r.callOf(e); call != nil {
		call.changes, call.checkpoint = append(call.changes, c.Changes...), c.ID
		return
	}
	r.note(e, neutral, joined(cmp.Or(e.Tool, "the run")+" changed "+spelling.Count(len(c.Changes), "file"),
		lineCounts(c.Changes...), r.checkpointName(c.ID)))
}

func (r *transcript) checkpointName(id string) string {
	if !r.checkpoints {
		return ""
	}
	return prefixed("checkpoint ", id)
}

func (r *transcript) finished(e event.Event, data *event.ToolFinished) {
	call := cmp.Or(r.callOf(e), &openCall{tool: e.Tool})
	r.calls = slices.DeleteFunc(r.calls, sameCall(e))
	t := passTone(!data.IsError)
	if len(call.denials) > 0 {
		t = caution
	}
	r.entry(e, t, call.tool, call.subject,
		joined(describeChanges(call.changes, call.subject), took(data.DurationMS), r.checkpointName(call.checkpoint)))
	under := normal.of(margin + "  ")
	for _, p := range call.denials {
		r.paragraph(yellow.of(denial(p, call.subject)), under)
	}
	if call.moreDenials > 0 {
		r.line(under, yellow.of(fmt.Sprintf("and %d more", call.moreDenials)))
	}
	switch {
	case t != bad:
	case call.tool == "terminal":
		r.output(data.Output, 4)
	default:
		r.line(under, faint.of(oneLine(data.Output, subjectLimit)))
	}
}

// unfinished lists the calls that have no result.
func (r *transcript) unfinished(detail string) {
	for _, call := range r.calls {
		r.entry(event.Event{Thread: call.thread}, neutral, call.tool, call.subject,
			joined(detail, r.checkpointName(call.checkpoint)))
	}
	r.calls = nil
}

// lead starts a line: with the step's number, if it is the step's first, and a subagent's label.
func (r *transcript) lead(e event.Event) []span {
	lead := []span{normal.of(margin)}
	if r.step != r.shownStep {
		r.openGroup("")
		if r.shownStep == 0 && !r.groups {
			r.line()
		}
		lead[0], r.shownStep = faint.of(fmt.Sprintf("%3d  ", r.step)), r.step
	}
	if e.Thread != "" {
		lead = append(lead, cyan.of("  "+oneLine(e.Thread, 24)+" › "))
	}
	return lead
}

// entry writes one thing that was done. On a narrow screen the subject gives way, not the detail.
func (r *transcript) entry(e event.Event, t tone, name, subject, detail string) {
	spans := append(r.lead(e), t.style().of(t.mark()+" "), bold.of(pad(oneLine(name, 64), nameColumns)+" "))
	subject, detail = oneLine(subject, subjectLimit), prefixed("  ", detail)
	if r.width > 0 {
		room := r.width - columns(detail)
		for _, part := range spans {
			room -= columns(part.text)
		}
		subject = fit(subject, max(room, 12))
	}
	r.line(append(spans, normal.of(subject), faint.of(detail))...)
}

func (r *transcript) note(e event.Event, t tone, text string) {
	r.paragraph(t.style().of(text), append(r.lead(e), t.style().of(t.mark()+" "))...)
}

func (r *transcript) output(text string, lines int) {
	text = tail(text, lines)
	if text == "" {
		return
	}
	for line := range strings.SplitSeq(text, "\n") {
		r.line(faint.of(margin+"  │ "), faint.of(line))
	}
}
