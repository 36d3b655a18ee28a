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
	room   int
	events []event.Event // only for a forge, as is patch
	patch  []byte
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
	list(d, "For the reviewer", "", reviewNotes(res), bullet(1000))
	// An answer such as "no findings" may rest on a part of what the task attached.
	list(d, "⚠️ The model was not given all of its context", "", res.ContextGaps, bullet(600))
	for _, tests := range testLists(res) {
		list(d, tests.Title, "", tests.Names, codeBullet)
	}
	list(d, "Changed files", "| File | Change | Lines |\n|:--|:--|--:|\n", res.Changes, func(c event.Change) string {
		return mdRow(mdCell(changedPath(c)), mdWords(c.Status), lineCounts(c))
	})
	list(d, "Attempts", "", res.Attempts, attemptBullet)
	d.preparation()
	list(d, "Changes that are not in the patch", "", res.Unpatched, func(u event.Unpatched) string {
		return "- " + mdCode(u.Path) + ": " + mdText(u.Reason, 300) + "\n"
	})
	list(d, "Checks", "", res.Checks, func(c event.CheckResult) string {
		if c.Passed {
			return "- ✅ " + mdCode(c.Name) + " passed\n"
		}
		return "- ❌ " + mdCode(c.Name) + " failed" + prefixed(" with ", exit(c.ExitCode)) + "\n"
	})
	list(d, "Changed by the checks, so checked in another state than the patch has", "", res.Altered, codeBullet)
	for _, check := range failedChecks[:min(len(failedChecks), 5)] {
		if output := tail(lastBytes(check.Output, d.room/10), 40); output != "" {
			d.printf("Output of %s:\n\n%s\n", mdCode(check.Name), mdFence(output, ""))
		}
	}
	if skipIf := res.SkipIf; skipIf != nil {
		d.printf("### Why there was work to do\n\n`skip_if` ran %s, which failed with %s:\n\n%s\n",
			mdCode(skipIf.Name), exit(skipIf.ExitCode), mdFence(tail(lastBytes(skipIf.Output, d.room/10), 20), ""))
	}
	list(d, "Denials", "| Tool | Subject | Rule |\n|:--|:--|:--|\n", res.Denials, func(n event.Denial) string {
		return mdRow(mdCell(n.Tool), mdCell(n.Subject), mdCell(n.Rule))
	})
	list(d, "Not enforced by the sandbox", "", res.Sandbox.NotEnforced, bullet(400))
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
	section := func(title, text string, room int, render func(string) string) {
		if text == "" {
			return
		}
		d.printf("\n### %s\n\n*%s*\n\n%s\n", title, ownWords, render(head(text, room)))
		if len(text) > room {
			d.WriteString("*Cut short here; `result.json` has all of it.*\n\n")
		}
	}
	message, output := answer(res)
	section(answerTitle(res), message, d.room*3/4, func(text string) string { return mdQuote(mdProse(text)) })
	section("Result", output, d.room/2, func(text string) string { return mdFence(text, "json") })
}

func mdQuote(markdown string) string {
	var quoted strings.Builder
	for line := range strings.Lines(markdown) {
		quoted.WriteString("> " + line)
	}
	return quoted.String()
}

// list writes a section with a line for each item, or for as many as its share of the room holds.
func list[T any](d *summary, title, header string, items []T, line func(T) string) {
	if len(items) == 0 {
		return
	}
	d.printf("### %s\n\n%s", title, header)
	start := d.Len()
	for i, item := range items {
		if d.Len()-start > d.room/6 {
			d.printf("\n*… and %d more in `result.json`.*\n", len(items)-i)
			break
		}
		d.WriteString(line(item))
	}
	d.WriteString("\n")
}

func bullet(limit int) func(string) string {
	return func(text string) string { return "- " + mdText(text, limit) + "\n" }
}

func codeBullet(name string) string { return "- " + mdCode(name) + "\n" }

func mdRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func shortCommit(id string) string { return id[:min(len(id), 12)] }
