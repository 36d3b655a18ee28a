package report

import (
	"fmt"
	"strings"

	"agentrun/internal/event"
)

// bodyLimit is under GitHub's 65,536 characters, with room for a workflow to add its own lines.
const bodyLimit = 60_000

// Markdown returns summary.md. The failed checks lend it their output.
func Markdown(res event.Result, failedChecks []event.Check) []byte {
	return []byte(renderWithin(bodyLimit, func(room int) string {
		doc := summary{room: room}
		doc.write(res, failedChecks)
		return defuseMarkdown(doc.String())
	}))
}

// renderWithin renders with less and less room until the text is within limit.
// The room can't be worked out beforehand, since escaping can make a text several times longer.
func renderWithin(limit int, render func(room int) string) string {
	for room := limit; ; room = room * 2 / 3 {
		if text := render(room); len(text) <= limit || room == 0 {
			return text
		}
	}
}

// A summary shares out its room among its sections.
type summary struct {
	strings.Builder
	room     int
	prepared preparation // only for a forge
}

func (d *summary) printf(format string, args ...any) { fmt.Fprintf(d, format, args...) }

func (t tone) emoji() string {
	return map[tone]string{good: "✅", bad: "❌", caution: "⚠️", neutral: "⚪"}[t]
}

func (d *summary) write(res event.Result, failedChecks []event.Check) {
	d.printf("## %s %s%s\n\n", statusTone(res.Status).emoji(), mdText(statusTitle(res.Status), 40),
		prefixed(": ", mdCode(res.Task)))
	if claim := describeProof(res); claim != "" {
		d.printf("**%s.**\n\n", claim)
	}
	if res.Status != "" {
		d.printf("%s.\n\n", capitalized(verdict(res)))
	}
	d.remark("Reason", res.Reason)
	d.remark("Hint", res.Hint)
	notes := reviewNotes(res)
	d.list("For the reviewer", "", len(notes), func(i int) string { return "- " + mdText(notes[i], 1000) })
	d.contextGaps(res)
	for _, tests := range testLists(res) {
		d.list(tests.Title, "", len(tests.Names), func(i int) string { return "- " + mdCode(tests.Names[i]) })
	}
	d.list("Changed files", "| File | Change | Lines |\n|:--|:--|--:|\n", len(res.Changes), func(i int) string {
		c := res.Changes[i]
		return fmt.Sprintf("| %s | %s | %s |", mdCell(changedPath(c)), mdWords(c.Status), lineCounts(c))
	})
	d.attempts(res)
	d.preparation()
	d.list("Changes that are not in the patch", "", len(res.Unpatched), func(i int) string {
		return "- " + mdCode(res.Unpatched[i].Path) + ": " + mdText(res.Unpatched[i].Reason, 300)
	})
	d.list("Checks", "", len(res.Checks), func(i int) string {
		c := res.Checks[i]
		if c.Passed {
			return "- ✅ " + mdCode(c.Name) + " passed"
		}
		return "- ❌ " + mdCode(c.Name) + " failed" + prefixed(" with ", exit(c.ExitCode))
	})
	d.list("Changed by the checks, so checked in another state than the patch has", "", len(res.Altered), func(i int) string {
		return "- " + mdCode(res.Altered[i])
	})
	for _, check := range failedChecks[:min(len(failedChecks), 5)] {
		if lines := tail(check.Output[max(0, len(check.Output)-d.room/10):], 40); len(lines) > 0 {
			d.printf("Output of %s:\n\n%s\n", mdCode(check.Name), mdFence(strings.Join(lines, "\n"), ""))
		}
	}
	d.skipIf(res)
	d.list("Denials", "| Tool | Subject | Rule |\n|:--|:--|:--|\n", len(res.Denials), func(i int) string {
		n := res.Denials[i]
		return fmt.Sprintf("| %s | %s | %s |", mdCell(n.Tool), mdCell(n.Subject), mdCell(n.Rule))
	})
	d.list("Not enforced by the sandbox", "", len(res.Sandbox.NotEnforced), func(i int) string {
		return "- " + mdText(res.Sandbox.NotEnforced[i], 400)
	})
	if res.Status != "" {
		d.printf("---\n\n%s\n\n%s\n", mdText(effort(res), 300), joined(
			"agentrun"+prefixed(" run ", mdCode(res.RunID)), prefixed("model ", mdCode(res.Model)),
			prefixed("sandbox ", mdCode(res.Sandbox.Backend)), prefixed("base ", mdCode(shortCommit(res.BaseCommit)))))
	}
	d.answer(res)
}

func (d *summary) remark(name, text string) {
	text = head(strings.TrimSpace(text), d.room/15)
	switch {
	case strings.Contains(text, "\n"):
		d.printf("**%s:**\n\n%s\n", name, mdFence(text, ""))
	case text != "":
		d.printf("**%s:** %s\n\n", name, mdText(text, len(text)))
	}
}

// answer comes last, and as a quotation, so that nothing in it can pass for what agentrun has found.
func (d *summary) answer(res event.Result) {
	const cutNote = "*Cut short here; `result.json` has all of it.*\n\n"
	message, output := answer(res)
	if message != "" {
		d.printf("\n### %s\n\n*%s*\n\n%s\n", answerTitle(res), ownWords, mdQuote(mdProse(head(message, d.room*3/4))))
		if len(message) > d.room*3/4 {
			d.WriteString(cutNote)
		}
	}
	if output != "" {
		d.printf("\n### Result\n\n*%s*\n\n%s\n", ownWords, mdFence(head(output, d.room/2), "json"))
		if len(output) > d.room/2 {
			d.WriteString(cutNote)
		}
	}
}

func mdQuote(markdown string) string {
	var quoted strings.Builder
	for line := range strings.Lines(markdown) {
		quoted.WriteString("> " + line)
	}
	return quoted.String()
}

// list writes a section of n rows, or of as many as its share of the room holds.
func (d *summary) list(title, header string, n int, row func(int) string) {
	if n == 0 {
		return
	}
	d.printf("### %s\n\n%s", title, header)
	start, shown := d.Len(), 0
	for ; shown < n && d.Len()-start <= d.room/6; shown++ {
		d.WriteString(row(shown) + "\n")
	}
	if shown < n {
		d.printf("\n*… and %d more in `result.json`.*\n", n-shown)
	}
	d.WriteString("\n")
}

func shortCommit(id string) string { return id[:min(len(id), 12)] }

func capitalized(ascii string) string { return strings.ToUpper(ascii[:1]) + ascii[1:] }

// contextGaps warns that an answer such as "no findings" may rest on a part of what the task attached.
func (d *summary) contextGaps(res event.Result) {
	d.list("⚠️ The model was not given all of its context", "", len(res.ContextGaps), func(i int) string {
		return "- " + mdText(res.ContextGaps[i], 600)
	})
}

// skipIf tells why there was work to do.
func (d *summary) skipIf(res event.Result) {
	if res.SkipIf == nil {
		return
	}
	output := res.SkipIf.Output
	d.printf("### Why there was work to do\n\n`skip_if` ran %s, which failed with %s:\n\n%s\n",
		mdCode(res.SkipIf.Name), exit(res.SkipIf.ExitCode),
		mdFence(strings.Join(tail(output[max(0, len(output)-d.room/10):], 20), "\n"), ""))
}
