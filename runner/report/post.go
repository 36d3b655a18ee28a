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
	prepared := preparation{patch: patch}
	for _, e := range events {
		prepared.add(e)
	}
	failed := failedChecks(events)
	return renderWithin(limit, func(room int) string {
		doc := summary{room: room, prepared: prepared}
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

// preparation is what the task's prepare commands did.
type preparation struct {
	commands []*event.Command
	changed  []string
	patch    []byte
}

func (p *preparation) add(e event.Event) {
	if e.Tool != event.PhasePrepare {
		return
	}
	switch data := e.Data.(type) {
	case *event.Command:
		p.commands = append(p.commands, data)
	case *event.Checkpoint:
		for _, change := range data.Changes {
			p.changed = append(p.changed, change.Path)
		}
	}
}

func (d *summary) preparation() {
	p := d.prepared
	if len(p.commands) == 0 {
		return
	}
	d.WriteString("### Prepared by the task's commands\n\n")
	for _, c := range p.commands[:min(len(p.commands), preparedCommands)] {
		d.printf("%s\n\n", mdCode(c.Name))
		output := strings.TrimSpace(lastBytes(c.Output, d.room/12))
		if last := strings.LastIndexByte(output, '\n') + 1; strings.HasPrefix(output[last:], "[exit status 0") {
			output = output[:last] // that line is for the model
		}
		if lines := tail(output, preparedLines); lines != "" {
			d.printf("%s\n", mdFence(lines, ""))
		}
	}
	if excerpt := p.excerpt(d.room / 8); excerpt != "" {
		d.printf("In the files that they changed:\n\n%s\n", mdFence(excerpt, "diff"))
	}
}

// excerpt shows the changed lines of the prepared files. It passes over long ones, such as lock files.
func (p preparation) excerpt(room int) string {
	var files []string
	for section := range bytes.SplitSeq(p.patch, []byte("\ndiff --git ")) {
		header, hunks, _ := bytes.Cut(section, []byte("\n@@ "))
		_, name, _ := bytes.Cut(header, []byte("\n+++ b/"))
		path := strings.TrimSuffix(string(name), "\t")
		// The patch's paths start at the repository's root, and the log's at the workspace.
		isPath := func(changed string) bool { return strings.HasSuffix("/"+path, "/"+changed) }
		if !slices.ContainsFunc(p.changed, isPath) {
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
