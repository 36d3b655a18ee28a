package report

import (
	"strings"

	"agentrun/internal/event"
)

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
