package report

import (
	"bytes"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/lazy"
)

const (
	preparedCommands = 5
	preparedLines    = 60 // of a command's output, or of one file's changes
)

// A line that starts with /close or /approve is a command to GitLab, and to bots on other forges.
var slashCommand = lazy.Regexp(`(?m)^([ \t>]*)(/[A-Za-z_-]+(?:\s|$))`)

// Post returns a run's summary for a forge, in at most limit bytes. It adds what the task's prepare
// printed and changed, which for an upgrade names the packages. events and patch may be nil.
func Post(res event.Result, events []event.Event, patch []byte, limit int) string {
	failed := failedChecks(events)
	return renderWithin(limit, func(room int) string {
		doc := summary{room: room, events: events, patch: patch}
		doc.write(res, failed)
		return defuseForForge(doc.String())
	})
}

// Prose returns untrusted Markdown as a forge may show it, in at most limit bytes: it mentions no one,
// links nowhere and closes no issue.
func Prose(text string, limit int) string {
	return renderWithin(limit, func(room int) string {
		return defuseForForge(mdProse(head(strings.TrimSpace(text), room)))
	})
}

func defuseForForge(document string) string {
	return slashCommand().ReplaceAllString(defuseMarkdown(document), "${1}"+wordJoiner+"${2}")
}

// preparation tells what the task's prepare commands did.
func (d *summary) preparation() {
	var commands []*event.Command
	var changes []event.Change
	for _, e := range d.events {
		if command, ok := e.Data.(*event.Command); ok && e.Tool == event.PhasePrepare {
			commands = append(commands, command)
		} else if saved, ok := e.Data.(*event.Checkpoint); ok && e.Tool == event.PhasePrepare {
			changes = append(changes, saved.Changes...)
		}
	}
	if len(commands) == 0 {
		return
	}
	d.WriteString("### Prepared by the task's commands\n\n")
	for _, c := range commands[:min(len(commands), preparedCommands)] {
		d.printf("%s\n\n", mdCode(c.Name))
		output := strings.TrimSpace(lastBytes(c.Output, d.room/12))
		if last := strings.LastIndexByte(output, '\n') + 1; strings.HasPrefix(output[last:], "[exit status 0") {
			output = output[:last] // that line is for the model
		}
		if lines := tail(output, preparedLines); lines != "" {
			d.printf("%s\n", mdFence(lines, ""))
		}
	}
	if excerpt := changedLines(d.patch, changes, d.room/8); excerpt != "" {
		d.printf("In the files that they changed:\n\n%s\n", mdFence(excerpt, "diff"))
	}
}

// changedLines shows what the patch does to the files of the changes. It passes over long ones, such as lock files.
func changedLines(patch []byte, changes []event.Change, room int) string {
	var files []string
	for section := range bytes.SplitSeq(patch, []byte("\ndiff --git ")) {
		header, hunks, _ := bytes.Cut(section, []byte("\n@@ "))
		_, name, _ := bytes.Cut(header, []byte("\n+++ b/"))
		path := strings.TrimSuffix(string(name), "\t")
		// The patch's paths start at the repository's root, and the log's at the workspace.
		isPath := func(c event.Change) bool { return strings.HasSuffix("/"+path, "/"+c.Path) }
		if !slices.ContainsFunc(changes, isPath) {
			continue
		}
		rows := []string{path}
		_, hunks, _ = bytes.Cut(hunks, []byte("\n")) // the rest of the first hunk's header
		for row := range bytes.Lines(hunks) {
			if (row[0] == '+' || row[0] == '-') && len(rows) <= preparedLines {
				rows = append(rows, head(strings.TrimRight(string(row), "\r\n"), 200))
			}
		}
		if len(rows) <= preparedLines {
			files = append(files, strings.Join(rows, "\n"))
		}
	}
	slices.SortStableFunc(files, func(a, b string) int { return len(a) - len(b) })
	var shown []string
	for _, file := range files {
		room -= len(file)
		if room >= 0 {
			shown = append(shown, file)
		}
	}
	return strings.Join(shown, "\n\n")
}
