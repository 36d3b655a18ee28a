package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/spelling"
	"agentrun/runner/runlog"
)

// What all of a timeline's rows share, so that a long run's page stays usable.
const (
	timelineBytes    = 6 << 20
	timelineDiffRows = 30_000
	listedDecisions  = 20
	openDiffs        = 6 // a run with more checkpoints starts with their diffs folded
)

// A momentView is a step, a subagent's timeline, or a row that stands alone.
type momentView struct {
	Step             int
	Anchor           string
	Text             []block
	Figures          string
	Rows             []rowView
	Subagent         string
	Moments          []momentView
	Changes, Trouble bool // for the filters
}

// A rowView is a line that unfolds: a call, a command, a message, a remark.
type rowView struct {
	Tone                  tone
	Name, Subject, Detail string
	Prose, Open           bool
	Denials, Decisions    []string
	Sections              []section
	Diffs                 []diffView
}

type section struct{ Name, Text string }

// Unfolds reports whether the row has more to show.
func (r rowView) Unfolds() bool { return len(r.Sections)+len(r.Decisions)+len(r.Diffs) > 0 }

type timelineViewer struct {
	patchOf             func(checkpoint string) ([]byte, error)
	textLimit, diffRows int
	openDiffs           bool
}

func newTimelineViewer(run *runlog.Run) timelineViewer {
	patchOf, err := checkpoint.Diffs(filepath.Join(run.Dir, runlog.CheckpointsDir))
	if err != nil { // it is told at each place where a diff would stand
		patchOf = func(string) ([]byte, error) { return nil, err }
	}
	checkpoints := 0
	for _, e := range run.Events {
		if _, ok := e.Data.(*event.Checkpoint); ok {
			checkpoints++
		}
	}
	return timelineViewer{
		patchOf:   patchOf,
		textLimit: min(max(2*timelineBytes/(1+len(run.Events)), 500), 32<<10),
		diffRows:  min(max(timelineDiffRows/(1+checkpoints), 12), 500),
		openDiffs: checkpoints <= openDiffs,
	}
}

func (v timelineViewer) thread(t *thread) []momentView {
	var views []momentView
	for _, m := range t.moments {
		var view momentView
		if m.subagent != nil {
			view = momentView{Subagent: m.subagent.label, Moments: v.thread(m.subagent)}
		} else if m.reply != nil {
			view = v.step(m)
		} else if row := v.row(m.Event); row.Tone != "" {
			view.Rows = []rowView{row}
		} else {
			continue
		}
		for _, row := range view.Rows {
			view.Changes = view.Changes || len(row.Diffs) > 0
			view.Trouble = view.Trouble || row.Tone == bad || row.Tone == caution
		}
		for _, inner := range view.Moments {
			view.Changes, view.Trouble = view.Changes || inner.Changes, view.Trouble || inner.Trouble
		}
		views = append(views, view)
	}
	return views
}

func stepAnchor(m moment) string { return fmt.Sprintf("event-%d", m.Seq) }

func (v timelineViewer) step(m moment) momentView {
	reply := m.reply
	view := momentView{
		Step: reply.Step, Anchor: stepAnchor(m),
		Figures: joined(tokens(reply.Usage)+" tokens", millis(reply.DurationMS+m.toolTime())),
	}
	if reply.Reasoning != "" {
		view.Rows = append(view.Rows, v.message("reasoning", reply.Reasoning))
	}
	if len(m.calls) == 0 { // an answer may be long, and the last one heads the page
		view.Rows = append(view.Rows, v.message("answer", reply.Text))
	} else if strings.TrimSpace(reply.Text) != "" {
		view.Text = parseProse(head(reply.Text, v.textLimit))
	}
	for _, c := range m.calls {
		view.Rows = append(view.Rows, v.call(c))
	}
	return view
}

func (v timelineViewer) message(name, text string) rowView {
	return rowView{Tone: neutral, Name: name, Subject: plainStart(text), Prose: true, Sections: v.section("", text)}
}

// plainStart is the start of some Markdown, without its marks.
func plainStart(text string) string {
	var b strings.Builder
	for _, line := range parseProse(head(text, 4*subjectLimit)) {
		for _, part := range line.Phrases() {
			b.WriteString(part.Text)
		}
		b.WriteByte(' ')
	}
	return oneLine(b.String(), subjectLimit)
}

func (v timelineViewer) call(c *call) rowView {
	row := rowView{
		Tone: caution, Name: c.Name, Subject: subject(c.Name, c.Arguments), Detail: "no result",
		Sections: v.section("Input", readableInput(c.Arguments)),
	}
	var changes []event.Change
	for _, saved := range c.checkpoints {
		changes = append(changes, saved.Changes...)
		row.Diffs, row.Open = append(row.Diffs, v.diff(saved)), v.openDiffs
	}
	if c.result != nil {
		row.Tone = passTone(!c.result.IsError)
		row.Detail = joined(describeChanges(changes, row.Subject), took(c.result.DurationMS))
		name := joined("Output", prefixed("all of it is in ", c.result.OutputFile))
		if n := len(c.result.Images); n > 0 {
			name = joined(name, spelling.Count(n, "image")+" not shown")
		}
		row.Sections = append(row.Sections, v.section(name, c.result.Output)...)
	}
	unlisted := 0
	for _, p := range c.decisions {
		switch {
		case !p.Allowed && len(row.Denials) < listedDecisions:
			row.Tone, row.Denials = caution, append(row.Denials, denial(p, row.Subject))
		case p.Allowed && len(row.Decisions) < listedDecisions:
			row.Decisions = append(row.Decisions,
				fmt.Sprintf("%s %s: allowed by %s", p.Kind, oneLine(p.Subject, subjectLimit), p.Rule))
		default:
			unlisted++
		}
	}
	if unlisted > 0 {
		row.Decisions = append(row.Decisions, "and "+spelling.Count(unlisted, "more decision"))
	}
	return row
}

// row has no Tone for an event that isn't shown.
func (v timelineViewer) row(e event.Event) rowView {
	switch data := e.Data.(type) {
	case *event.RunResumed:
		return rowView{Tone: neutral, Name: "resumed", Subject: resumption(data), Prose: true}
	case *event.ThreadStarted:
		row := v.message("system", data.System)
		_, sources := remark(e)
		row.Subject = joined(spelling.Count(len(data.Tools), "tool"), sources)
		return row
	case *event.UserMessage:
		row := v.message(string(data.Kind), data.Text)
		row.Sections = append(row.Sections, v.section("Attached", data.Attached)...)
		if n := len(data.Images); n > 0 {
			row.Detail = spelling.Count(n, "image")
		}
		return row
	case *event.Command:
		t, detail := commandOutcome(e.Tool, data)
		row := rowView{Tone: t, Name: phaseLabel(e.Tool), Subject: cmp.Or(data.Name, data.Command), Detail: detail}
		return v.command(row, data.Command, data.Output)
	case *event.Check:
		row := rowView{
			Tone: passTone(data.Passed), Name: "check", Subject: data.Name,
			Detail: joined(exit(data.ExitCode), took(data.DurationMS)),
		}
		return v.command(row, data.Command, data.Output)
	case *event.Checkpoint:
		changed, diffs := describeChanges(data.Changes, ""), []diffView{v.diff(data)}
		return rowView{Tone: neutral, Name: cmp.Or(e.Tool, "changed"), Subject: changed, Diffs: diffs}
	case *event.Permission:
		if !data.Allowed {
			return rowView{Tone: caution, Name: cmp.Or(e.Tool, data.Kind), Subject: denial(data, ""), Prose: true}
		}
	}
	t, text := remark(e)
	if text == "" {
		return rowView{}
	}
	row := rowView{Tone: t, Subject: text, Prose: true}
	switch data := e.Data.(type) {
	case *event.Compaction:
		row.Sections = v.section("Summary", data.Summary)
	case *event.Proof:
		row.Name, row.Subject = "proof", "refused: "+refusal(data)
	}
	return row
}

func (v timelineViewer) command(row rowView, command, output string) rowView {
	row.Subject = oneLine(row.Subject, subjectLimit)
	if row.Subject != command {
		row.Sections = v.section("Command", command)
	}
	row.Sections = append(row.Sections, v.section("Output", output)...)
	return row
}

// section keeps the start and the end of a long text. It is none for no text.
func (v timelineViewer) section(name, text string) []section {
	text = strings.Trim(text, "\r\n")
	if text == "" {
		return nil
	}
	if cut, half := len(text)-v.textLimit, v.textLimit/2; cut > 0 {
		text = strings.ToValidUTF8(fmt.Sprintf("%s\n… %d bytes more are in events.jsonl …\n%s",
			text[:half], cut, text[len(text)-half:]), "")
	}
	return []section{{name, printable(text)}}
}

func (v timelineViewer) diff(saved *event.Checkpoint) diffView {
	patch, err := v.patchOf(saved.ID)
	if err != nil {
		changed := describeChanges(saved.Changes, "")
		return diffView{Note: fmt.Sprintf("The diff of checkpoint %s (%s) can't be read: %v", saved.ID, changed, err)}
	}
	view := viewDiff(patch, v.diffRows)
	view.Note = strings.TrimSpace("Checkpoint " + saved.ID + ". " + view.Note)
	return view
}

// readableInput lists a call's arguments, with strings as text rather than as JSON.
func readableInput(arguments string) string {
	decoder := json.NewDecoder(strings.NewReader(arguments))
	if first, _ := decoder.Token(); first != json.Delim('{') || !json.Valid([]byte(arguments)) {
		return arguments
	}
	var b bytes.Buffer
	for decoder.More() {
		var value json.RawMessage
		key, _ := decoder.Token() // the arguments are valid
		_ = decoder.Decode(&value)
		var text string
		if value[0] != '"' || json.Unmarshal(value, &text) != nil {
			text = indented(string(value))
		} else if strings.Contains(text, "\n") {
			text = "\n" + text
		}
		fmt.Fprintf(&b, "%s: %s\n", key, text)
	}
	return b.String()
}
