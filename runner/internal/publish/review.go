package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"agentrun/internal/spelling"
	"agentrun/runner/internal/publish/forge"
	"agentrun/runner/report"
)

const (
	maxFindings    = 500
	maxLineThreads = 50 // further findings are listed in the body
	maxFinding     = 4000
)

// finding is an entry of the result's findings. Its text is in body, or in message.
type finding struct {
	Path, Body, Message string
	Severity            json.RawMessage
	Line                json.Number // JSON Schema takes 12.0 for an integer
}

// line is 0 if the finding has none.
func (f finding) line() int {
	if line, err := f.Line.Float64(); err == nil && line >= 1 && line <= math.MaxInt32 {
		return int(line)
	}
	return 0
}

func (f finding) text() string {
	text := cmp.Or(f.Body, f.Message)
	if severity := strings.Trim(string(f.Severity), `"`); severity != "" && severity != "null" {
		return fmt.Sprintf("**%.20s:** %s", severity, text)
	}
	return text
}

// place says where the finding is, as in main.go:12.
func (f finding) place() string {
	place := fmt.Sprintf("%.300s", cmp.Or(f.Path, "general"))
	place = strings.NewReplacer("`", "'", "\n", " ", "\r", " ").Replace(place)
	if f.line() > 0 {
		place += ":" + strconv.Itoa(f.line())
	}
	return place
}

// review is a result's findings, sorted by where they go.
type review struct {
	task, summary string
	total         int
	onLines       []forge.LineComment // one for each line
	listed        []finding           // in the body
}

func (p *Publisher) placeFindings(summary string, findings []finding, diff forge.Diff) review {
	r := review{task: p.Task.Name, summary: summary, total: len(findings)}
	prefix := p.prefix()
	for _, f := range findings[:min(len(findings), maxFindings)] {
		// A model may name a file from the workspace, or from the repository's root as git diff does.
		line, inDiff := diff.Line(path.Clean(prefix+f.Path), f.line())
		if !inDiff {
			line, inDiff = diff.Line(path.Clean(f.Path), f.line())
		}
		at := slices.IndexFunc(r.onLines, func(c forge.LineComment) bool { return c.Line == line })
		switch {
		case at >= 0:
			r.onLines[at].Body += "\n\n" + f.text()
		case inDiff && len(r.onLines) < maxLineThreads:
			r.onLines = append(r.onLines, forge.LineComment{Line: line, Body: f.text()})
		default:
			r.listed = append(r.listed, f)
		}
	}
	for i, c := range r.onLines {
		// The key goes by the line's text, so that the comment is found again when the line has moved.
		body := p.mask.String(report.Prose(c.Body, maxFinding))
		key := p.key("line", c.Path, c.Text, strconv.Itoa(c.Twins))
		r.onLines[i].Body = marker{Key: key, Content: digest(body)}.on(body)
	}
	return r
}

func (r review) body(limit int) string {
	count := "no findings"
	if r.total > 0 {
		count = spelling.Count(r.total, "finding")
	}
	body := report.Prose(fmt.Sprintf("**%s:** %s, in a model's words.", r.task, count), limit/8)
	if strings.TrimSpace(r.summary) != "" {
		body += "\n" + report.Prose(r.summary, limit/4)
	}
	if len(r.listed) > 0 && len(r.onLines) > 0 {
		body += "\nThese are not placed on a line of the diff:\n"
	}
	left := len(r.listed) + max(0, r.total-maxFindings)
	for _, f := range r.listed {
		entry := "\n" + report.Prose("`"+f.place()+"`\n"+f.text(), maxFinding)
		if len(body)+len(entry) > limit {
			break
		}
		body, left = body+entry, left-1
	}
	if left > 0 {
		body += fmt.Sprintf("\n*… and %d more in `result.json`.*\n", left)
	}
	return body
}

// review posts the result's findings. A line keeps one comment, which is edited when its finding changes.
func (s step) review(ctx context.Context) error {
	on, err := s.threadForResult(*s.Task.Publish.Review)
	if err != nil {
		return err
	}
	var result struct {
		Summary  json.RawMessage
		Findings *[]finding
	}
	if json.Unmarshal(s.run.Result.Output, &result) != nil || result.Findings == nil {
		return badRun("its result has no list of findings").
			WithHint("output_schema must require findings, each with a path, a line and a body")
	}
	diff, err := s.forge.Diff(ctx, on.Number)
	if err != nil {
		return err
	}
	posted, err := s.forge.Reviews(ctx, on.Number)
	if err != nil {
		return err
	}
	var summary string
	_ = json.Unmarshal(result.Summary, &summary) // a task's own schema may have none, or another kind
	r := s.placeFindings(summary, *result.Findings, diff)
	want := marker{Key: s.key("review"), Content: digest(r.body(maxBody))}
	last, mark, found := latest(posted, want.Key)
	action := createdOrUpdated(found)
	s.out.URL = last.URL
	var fresh []forge.LineComment // those whose lines have no comment yet
	for _, c := range r.onLines {
		itsMark, _ := cutMarker(c.Body)
		earlier, earlierMark, found := latest(posted, itsMark.Key)
		if !found {
			fresh = append(fresh, c)
		} else if earlierMark != itsMark {
			err := s.write(action, func() error { return s.forge.EditComment(ctx, earlier, c.Body) })
			if err != nil {
				return err
			}
		}
	}
	if len(fresh) == 0 && mark == want {
		return nil
	}
	return s.write(action, func() error {
		if len(fresh) == 0 && last.Editable() {
			return s.post(want, r.body, func(body string) error { return s.forge.EditComment(ctx, last, body) })
		}
		// Comments on further lines need a new review. The old one is emptied first, so that only one ever shows.
		if last.Editable() {
			replaced := marker{Key: want.Key}.on("*A later review replaces this one.*")
			if err := s.forge.EditComment(ctx, last, replaced); err != nil {
				return err
			}
		}
		return s.post(want, r.body, func(body string) (err error) {
			s.out.URL, err = s.forge.AddReview(ctx, on.Number, diff, body, fresh)
			return err
		})
	})
}
