package report

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/runner/runlog"
)

// Text writes a run as its progress told it, then its checkpoints, answer and outcome.
func Text(w io.Writer, run *runlog.Run) error {
	r := transcript{screen: new(screen), checkpoints: true}
	for _, e := range run.Events {
		r.add(e)
	}
	if run.Result.Status == runlog.Running {
		r.unfinished("running")
	} else {
		r.unfinished("unfinished")
	}
	r.listCheckpoints(run)
	if len(run.Result.Changes)+len(run.Result.Unpatched) > 0 {
		r.heading("Changed files")
		r.changes(run.Result, len(run.Result.Changes)+len(run.Result.Unpatched))
	}
	message, output := answer(run.Result)
	for _, part := range [][2]string{{answerTitle(run.Result), message}, {"Result", output}} {
		if part[1] != "" {
			r.heading(part[0])
			r.paragraph(normal.of(part[1]), normal.of("  "))
		}
	}
	r.line()
	r.outcome(run.Result, run.Dir, false)
	_, err := r.WriteTo(w)
	return err
}

func (s *screen) heading(title string) {
	s.line()
	s.line(bold.of(title))
}

// listCheckpoints asks the store, since that is what rollback reads: after a
// crash it can be ahead of the log.
func (s *screen) listCheckpoints(run *runlog.Run) {
	tools := map[string]string{}
	for _, e := range run.Events {
		if saved, ok := e.Data.(*event.Checkpoint); ok {
			tools[saved.ID] = e.Tool
		}
	}
	stored, err := checkpoint.List(filepath.Join(run.Dir, runlog.CheckpointsDir))
	if err != nil && len(tools) > 0 {
		s.heading("Checkpoints")
		s.paragraph(normal.of("can't be read: "+err.Error()), normal.of("  "))
	}
	if err != nil || len(stored) == 0 {
		return
	}
	s.heading("Checkpoints, for rollback --to and resume --from")
	rows := [][]string{{"", "0", "the baseline"}}
	for _, c := range stored {
		var paths []string
		for _, change := range c.Changes[:min(3, len(c.Changes))] {
			paths = append(paths, oneLine(changedPath(change), subjectLimit))
		}
		if more := len(c.Changes) - len(paths); more > 0 {
			paths = append(paths, fmt.Sprintf("and %d more", more))
		}
		tool := oneLine(tools[c.ID], 40)
		rows = append(rows, []string{"", c.ID, tool, lineCounts(c.Changes...), strings.Join(paths, ", ")})
	}
	s.table(rows)
}
