package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/forgetest"
	"agentrun/internal/modeltest"
)

func testComment(t *testing.T, s *forgeSite) {
	issue := s.OpenIssue()
	number := fmt.Sprint("--var=number=", issue)
	for range 3 { // more than a page
		s.Say(issue, "Any news?")
	}
	s.publishes(`pull_request: {}, comment: {number: "{{ vars.number }}"}`)
	s.reply.Store(new(replyOf(modeltest.Call{Tool: "give_up", Input: toolInput{"reason": "Which version do you run?"}})))
	gaveUp := s.runEnding(1, "true")
	s.publish(gaveUp, 0, "skipped created", number)
	s.publishNothing(gaveUp, 0, "skipped unchanged", number)
	s.publishNothing(gaveUp, 0, "skipped skipped")
	asked := s.requireStates("open").Comments[3]
	requireHolds(t, asked.Body, "Which version do you run?")

	// Someone copies the comment, marker and all. Theirs is not the one to edit.
	s.Say(issue, asked.Body)
	s.reply.Store(&modeltest.Reply{Text: "It was the left one."})
	pull := s.publish(s.run(upgradeTo(2)), 0, "created updated", number)
	comments := s.Threads()[0].Comments
	if len(comments) != 5 || comments[4].Body != asked.Body {
		t.Fatalf("%+v", comments)
	}
	requireHolds(t, comments[3].Body, "It was the left one.", pull.URL)

	// A later failure leaves the pull request open, and still names it.
	if failed := s.publish(gaveUp, 0, "skipped updated", number); failed.URL != pull.URL || failed.State != "open" {
		t.Errorf("%+v", failed)
	}
	requireHolds(t, s.Threads()[0].Comments[3].Body, "Which version do you run?", pull.URL)
}

func testReview(t *testing.T, s *forgeSite) {
	s.asPerson("main", "feature", `printf 'left 1\nright 2\nthird 1\n' > deps.txt; echo end >> long.txt; echo z > 'z é.txt'`)
	number := fmt.Sprint("--var=number=", s.OpenPull("feature"))
	s.publishes(`review: {number: "{{ vars.number }}"}`)
	finding := func(path string, line int, body string) toolInput {
		return toolInput{"path": path, "line": line, "body": body}
	}
	review := func(action string, findings ...toolInput) (dir string, thread forgetest.Thread) {
		t.Helper()
		s.submits(toolInput{"summary": "Ask @person.", "findings": findings})
		dir = s.run("true")
		s.publish(dir, 0, action, number)
		return dir, s.requireStates("open")
	}
	places := func(thread forgetest.Thread) (all []string) {
		for _, c := range thread.OnLines {
			_, body, _ := strings.Cut(c.Body, "\n")
			all = append(all, fmt.Sprintf("%s:%d %s", c.Path, c.Line, strings.Join(strings.Fields(body), " ")))
		}
		slices.Sort(all)
		return all
	}

	dir, thread := review("created",
		finding("deps.txt", 1, "context"), finding("./deps.txt", 3, "added"), finding("deps.txt", 3, "twice"),
		finding("z é.txt", 1, "odd name"),
		finding("long.txt", 2, "outside the hunks"), finding("nosuch.go", 9999, "no such file\n/approve"))
	if got, want := places(thread), []string{"deps.txt:1 context", "deps.txt:3 added twice",
		"z é.txt:1 odd name"}; !slices.Equal(got, want) {
		t.Errorf("on lines: %q, want %q", got, want)
	}
	if len(thread.Comments) != 1 {
		t.Fatalf("%+v", thread.Comments)
	}
	requireHolds(t, thread.Comments[0].Body, "6 findings", "`@person`", "`long.txt:2`", "outside the hunks",
		"`nosuch.go:9999`")
	s.publishNothing(dir, 0, "unchanged", number)

	// After a push the line has moved and the model words it anew. It keeps its one comment.
	head := s.asPerson("feature", "feature", `printf 'first\nleft 1\nright 2\nthird 1\n' > deps.txt`)
	eventually(t, "the forge has taken in the push", func() bool {
		return s.Kind != "gitea" || strings.HasPrefix(s.git("ls-remote", s.Direct, "refs/pull/1/head"), head)
	})
	if _, thread = review("updated", finding("deps.txt", 4, "reworded")); !slices.Contains(places(thread),
		"deps.txt:3 reworded") {
		t.Errorf("on lines: %q", places(thread))
	}
	dir, thread = review("updated", finding("deps.txt", 4, "reworded"), finding("deps.txt", 1, "new"))
	if got := places(thread); len(got) != 4 || !slices.Contains(got, "deps.txt:1 new") {
		t.Errorf("on lines: %q", got)
	}
	s.publishNothing(dir, 0, "unchanged", number)
	if s.Kind != "gitea" { // which can't edit a review
		requireHolds(t, thread.Comments[0].Body, "A later review")
		if len(thread.Comments) != 2 {
			t.Errorf("%+v", thread.Comments)
		}
	}
}

func testLabels(t *testing.T, s *forgeSite) {
	s.OpenIssue()
	other := s.OpenIssue()
	s.publishes(`labels: {number: 1, allow: [bug, question]}`, `output_schema: {type: object}`)
	s.submits(toolInput{"labels": []string{"Bug", "deps", "bug"}, "number": other})
	dir := s.run("true")
	requireHolds(t, s.publish(dir, 0, "updated").Reason, "not in labels.allow: deps")
	s.publishNothing(dir, 0, "unchanged")
	s.submits(toolInput{"labels": []string{"question"}})
	s.publish(s.run("true"), 0, "updated")
	if threads := s.Threads(); !slices.Equal(threads[0].Labels, []string{"bug", "question"}) || len(threads[1].Labels) > 0 {
		t.Errorf("%+v", threads)
	}
	s.submits(toolInput{"labels": "bug"})
	s.publishNothing(s.run("true"), 3, "skipped")
}
