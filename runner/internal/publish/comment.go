package publish

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"agentrun/internal/event"
	"agentrun/runner/internal/publish/forge"
	"agentrun/runner/report"
	"agentrun/runner/task"
)

// thread returns the issue or pull request that the task names. If the number is empty, it notes a skip in out.
func (p *Publisher) thread(named task.Thread, out *report.Published) (on forge.Thread, ok bool) {
	digits, isPull := strings.CutPrefix(named.Number, "!")
	if review := p.Task.Publish.Review; review != nil && strings.TrimPrefix(review.Number, "!") == digits {
		isPull = true
	}
	out.Number, _ = strconv.Atoi(digits)
	if out.Number <= 0 {
		skip(out, "its number is empty")
	}
	return forge.Thread{Number: out.Number, Pull: isPull}, out.Number > 0
}

// threadForResult is thread for a step that posts the run's result, and so also skips a run that has none.
func (p *Publisher) threadForResult(named task.Thread, run Run, out *report.Published) (forge.Thread, bool) {
	on, ok := p.thread(named, out)
	switch {
	case !ok:
	case !run.Passed():
		skipFailed(out, run)
	case run.Result.Status == event.Skipped:
		skip(out, "the run was skipped, and has no result")
	default:
		return on, true
	}
	return on, false
}

// comment keeps one comment with the run's summary, however the run ended.
func (p *Publisher) comment(ctx context.Context, run Run, out *report.Published) error {
	on, ok := p.thread(*p.Task.Publish.Comment, out)
	if !ok {
		return nil
	}
	render := func(limit int) string {
		body := report.Post(run.Result, run.Events, nil, limit)
		if run.pullURL != "" {
			body = fmt.Sprintf("Pull request: <%s>\n\n%s", run.pullURL, body)
		}
		return body
	}
	want := marker{Key: p.key("comment"), Content: digest(render(maxBody))}
	comments, err := p.forge.Comments(ctx, on)
	if err != nil {
		return err
	}
	comment, mark, found := latest(comments, want.Key)
	out.URL = comment.URL
	switch {
	case mark == want:
		return nil
	case found:
		return p.write(out, updated, func() error {
			return p.post(want, render, func(body string) error { return p.forge.EditComment(ctx, comment, body) })
		})
	}
	return p.write(out, created, func() error {
		return p.post(want, render, func(body string) (err error) {
			out.URL, err = p.forge.AddComment(ctx, on, body)
			return err
		})
	})
}

// labels adds those of the result's labels that the task allows. It takes none off.
func (p *Publisher) labels(ctx context.Context, run Run, out *report.Published) error {
	settings := p.Task.Publish.Labels
	on, ok := p.threadForResult(settings.Thread, run, out)
	if !ok {
		return nil
	}
	var result struct{ Labels *[]string }
	if json.Unmarshal(run.Result.Output, &result) != nil || result.Labels == nil {
		return badRun("its result has no list of labels").WithHint("output_schema must require labels, a list of strings")
	}
	present, url, err := p.forge.Labels(ctx, on)
	if err != nil {
		return err
	}
	out.URL = url
	var add, refused []string
	for _, label := range *result.Labels {
		same := func(other string) bool { return strings.EqualFold(other, strings.TrimSpace(label)) }
		switch at := slices.IndexFunc(settings.Allow, same); {
		case at < 0:
			refused = append(refused, label)
		case !slices.ContainsFunc(present, same) && !slices.ContainsFunc(add, same):
			add = append(add, settings.Allow[at])
		}
	}
	if len(refused) > 0 {
		out.Reason = fmt.Sprintf("not in labels.allow: %.200s", p.mask.String(strings.Join(refused, ", ")))
	}
	if len(add) == 0 {
		return nil
	}
	return p.write(out, updated, func() error { return p.forge.AddLabels(ctx, on, add) })
}
