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

// thread returns the issue or pull request that the task names.
func (s step) thread(named task.Thread) (forge.Thread, error) {
	digits, isPull := strings.CutPrefix(named.Number, "!")
	if review := s.Task.Publish.Review; review != nil && strings.TrimPrefix(review.Number, "!") == digits {
		isPull = true
	}
	s.out.Number, _ = strconv.Atoi(digits)
	if s.out.Number <= 0 {
		return forge.Thread{}, skip("its number is empty")
	}
	return forge.Thread{Number: s.out.Number, Pull: isPull}, nil
}

// threadForResult is thread for a step that posts the run's result, and so also skips a run that has none.
func (s step) threadForResult(named task.Thread) (forge.Thread, error) {
	on, err := s.thread(named)
	switch {
	case err != nil:
	case !s.run.Passed():
		err = s.skipFailed()
	case s.run.Result.Status == event.Skipped:
		err = skip("the run was skipped, and has no result")
	}
	return on, err
}

// comment keeps one comment with the run's summary, however the run ended.
func (s step) comment(ctx context.Context) error {
	on, err := s.thread(*s.Task.Publish.Comment)
	if err != nil {
		return err
	}
	render := func(limit int) string {
		body := report.Post(s.run.Result, s.run.Events, nil, limit)
		if s.run.pullURL != "" {
			body = fmt.Sprintf("Pull request: <%s>\n\n%s", s.run.pullURL, body)
		}
		return body
	}
	want := marker{Key: s.key("comment"), Content: digest(render(maxBody))}
	comments, err := s.forge.Comments(ctx, on)
	if err != nil {
		return err
	}
	comment, mark, found := latest(comments, want.Key)
	s.out.URL = comment.URL
	if mark == want {
		return nil
	}
	return s.write(createdOrUpdated(found), func() error {
		return s.post(want, render, func(body string) (err error) {
			if found {
				return s.forge.EditComment(ctx, comment, body)
			}
			s.out.URL, err = s.forge.AddComment(ctx, on, body)
			return err
		})
	})
}

// labels adds those of the result's labels that the task allows. It takes none off.
func (s step) labels(ctx context.Context) error {
	settings := s.Task.Publish.Labels
	on, err := s.threadForResult(settings.Thread)
	if err != nil {
		return err
	}
	var result struct{ Labels *[]string }
	if json.Unmarshal(s.run.Result.Output, &result) != nil || result.Labels == nil {
		return badRun("its result has no list of labels").WithHint("output_schema must require labels, a list of strings")
	}
	present, url, err := s.forge.Labels(ctx, on)
	if err != nil {
		return err
	}
	s.out.URL = url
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
		s.out.Reason = fmt.Sprintf("not in labels.allow: %.200s", s.mask.String(strings.Join(refused, ", ")))
	}
	if len(add) == 0 {
		return nil
	}
	return s.write(updated, func() error { return s.forge.AddLabels(ctx, on, add) })
}
