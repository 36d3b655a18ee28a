package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// GitHub starts a stand-in for GitHub Enterprise. Its tokens are an app's, like a workflow's own.
func GitHub(t testing.TB) *Forge {
	s, forge := newStandIn(t, "github", "/api/v3")
	route := func(method, path, query string, serve func(call) (any, error)) {
		s.handle(method+" /api/v3/repos/{owner}/{repo}"+path, query, func(c call) (any, error) {
			if c.UserAgent() == "" || c.Header.Get("X-GitHub-Api-Version") != "2022-11-28" {
				t.Errorf("%s lacks a header that GitHub asks for", c.URL)
			}
			return serve(c)
		})
	}
	const pages = "page per_page"
	s.handle("GET /api/v3/user", "", func(call) (any, error) {
		return nil, failure{http.StatusForbidden, "Resource not accessible by integration"}
	})
	route("GET", "/compare/{range}", pages, githubCompare)
	route("GET", "/pulls", pages+" state head base sort direction", githubPulls)
	route("POST", "/pulls", "", githubOpen)
	route("GET", "/pulls/{number}", "", onThread(true, func(c call, t *thread) (any, error) {
		return githubPull(c, t), nil
	}))
	route("PATCH", "/pulls/{number}", "", onThread(true, githubEdit))
	route("GET", "/pulls/{number}/files", pages, onThread(true, githubFiles))
	route("POST", "/pulls/{number}/requested_reviewers", "", onThread(true, githubReviewers))
	route("GET", "/pulls/{number}/reviews", pages, onThread(true, githubNotes(reviewNote)))
	route("POST", "/pulls/{number}/reviews", "", onThread(true, githubReview))
	route("PUT", "/pulls/{number}/reviews/{id}", "", githubEditNote(reviewNote))
	route("GET", "/pulls/{number}/comments", pages, onThread(true, githubNotes(lineNote)))
	route("PATCH", "/pulls/comments/{id}", "", githubEditNote(lineNote))
	route("GET", "/issues/{number}", "", onThread(false, func(_ call, t *thread) (any, error) {
		return object{"html_url": fmt.Sprint("http://forge.test/issues/", t.Number), "labels": githubLabels(t)}, nil
	}))
	route("POST", "/issues/{number}/labels", "", onThread(false, func(c call, t *thread) (any, error) {
		var in struct{ Labels []string }
		c.read(&in)
		t.addLabels(in.Labels)
		return githubLabels(t), nil
	}))
	route("GET", "/issues/{number}/comments", pages, onThread(false, githubNotes(plainNote)))
	route("POST", "/issues/{number}/comments", "", onThread(false, func(c call, t *thread) (any, error) {
		var in struct{ Body string }
		c.read(&in)
		if err := githubText(in.Body); err != nil {
			return nil, err
		}
		return githubNote(c.addNote(t, plainNote, Comment{Author: Bot, Body: in.Body})), nil
	}))
	route("PATCH", "/issues/comments/{id}", "", githubEditNote(plainNote))
	return forge
}

func invalid(message string) error {
	return failure{http.StatusUnprocessableEntity, "Validation Failed: " + message}
}

func githubText(body string) error {
	switch {
	case body == "":
		return invalid("body cannot be blank")
	case utf8.RuneCountInString(body) > 65536:
		return invalid("body is too long (maximum is 65536 characters)")
	}
	return nil
}

func githubPage(c call, all []object) (any, error) {
	items, next := c.page(all)
	if next > 0 {
		c.header.Set("Link", fmt.Sprintf(`<http://forge.test%s?page=%d>; rel="next"`, c.URL.Path, next))
	}
	return items, nil
}

func githubCompare(c call) (any, error) {
	base, head, _ := strings.Cut(c.PathValue("range"), "...")
	switch c.git("merge-base", base, head) {
	case "":
		return nil, errNotFound
	case base:
		return object{"status": map[bool]string{true: "identical", false: "ahead"}[base == head]}, nil
	case head:
		return object{"status": "behind"}, nil
	}
	return object{"status": "diverged"}, nil
}

func githubPull(c call, t *thread) object {
	pull := object{
		"number": t.Number, "html_url": fmt.Sprint("http://forge.test/pull/", t.Number), "state": t.State,
		"title": t.Title, "body": t.Body, "draft": t.Draft, "merged_at": nil, "merge_commit_sha": nil,
		"head": object{"ref": t.Branch, "label": Person + ":" + t.Branch, "sha": c.tip(t.Branch), "repo": object{"id": 7}},
		"base": object{"ref": t.Base, "label": Person + ":" + t.Base, "repo": object{"id": 7}},
	}
	if t.State == "merged" {
		pull["state"], pull["merged_at"], pull["merge_commit_sha"] = "closed", "2026-01-01T00:00:00Z", t.mergeCommit
	}
	return pull
}

func githubPulls(c call) (any, error) {
	query := c.URL.Query()
	var all []object
	state := cmp.Or(query.Get("state"), "open")
	for _, t := range slices.Backward(c.threads) {
		inState := state == "all" || (state == "open") == (t.State == "open")
		if t.Branch != "" && query.Get("head") == Person+":"+t.Branch && inState {
			all = append(all, githubPull(c, t))
		}
	}
	return githubPage(c, all)
}

func githubOpen(c call) (any, error) {
	var in struct {
		Title, Head, Base, Body string
		Draft                   bool
	}
	c.read(&in)
	switch {
	case in.Title == "" || utf8.RuneCountInString(in.Title) > 256:
		return nil, invalid("title is invalid")
	case c.tip(in.Head) == "" || c.tip(in.Base) == "":
		return nil, invalid("head or base is invalid")
	case c.hasOpenPull(in.Head, in.Base):
		return nil, invalid("A pull request already exists for " + in.Head)
	case githubText(in.Body) != nil:
		return nil, githubText(in.Body)
	}
	opened := c.open(Thread{Branch: in.Head, Base: in.Base, Title: in.Title, Body: in.Body, Draft: in.Draft})
	return githubPull(c, opened), nil
}

func githubEdit(c call, t *thread) (any, error) {
	in := struct{ Title, Body, State, Base string }{t.Title, t.Body, t.State, t.Base}
	c.read(&in)
	if in.State != "open" && in.State != "closed" || c.tip(in.Base) == "" {
		return nil, invalid("state or base is invalid")
	}
	if err := githubText(in.Body); err != nil {
		return nil, err
	}
	t.Title, t.Body, t.State, t.Base = in.Title, in.Body, in.State, in.Base
	return githubPull(c, t), nil
}

func githubFiles(c call, t *thread) (any, error) {
	var all []object
	names, hunks := c.changed(t)
	for i, name := range names {
		all = append(all, object{"filename": name, "patch": hunks[i]})
	}
	return githubPage(c, all)
}

func githubReviewers(c call, t *thread) (any, error) {
	var in struct {
		Reviewers []string
		Teams     []string `json:"team_reviewers"`
	}
	c.read(&in)
	if slices.ContainsFunc(in.Reviewers, func(name string) bool { return name != Person }) {
		return nil, invalid("Reviews may only be requested from collaborators.")
	}
	t.Reviewers = slices.Compact(slices.Concat(t.Reviewers, in.Reviewers, in.Teams))
	return githubPull(c, t), nil
}

func githubLabels(t *thread) []object {
	labels := []object{}
	for _, name := range t.Labels {
		labels = append(labels, object{"name": name})
	}
	return labels
}

func githubNote(n *note) object {
	kind := map[string]string{Bot: "Bot", Person: "User"}[n.Author]
	return object{
		"id": n.id, "body": n.Body, "html_url": fmt.Sprint("http://forge.test/comment/", n.id),
		"user": object{"id": userIDs[n.Author], "login": n.Author, "type": kind},
	}
}

func githubNotes(kind noteKind) func(call, *thread) (any, error) {
	return func(c call, t *thread) (any, error) { return githubPage(c, c.notesOf(t, githubNote, kind)) }
}

func githubEditNote(kind noteKind) func(call) (any, error) {
	return func(c call) (any, error) {
		var in struct{ Body string }
		c.read(&in)
		n, err := c.noteOf(kind)
		if err := cmp.Or(err, githubText(in.Body)); err != nil {
			return nil, err
		}
		n.Body = in.Body
		return githubNote(n), nil
	}
}

func githubReview(c call, t *thread) (any, error) {
	var in struct {
		Commit      string `json:"commit_id"`
		Body, Event string
		Comments    []struct {
			Path, Body, Side string
			Line             int
		}
	}
	c.read(&in)
	if in.Event != "COMMENT" || in.Commit != c.tip(t.Branch) {
		c.t.Errorf("a review with the event %q, of the commit %q", in.Event, in.Commit)
	}
	err := githubText(in.Body)
	for _, comment := range in.Comments {
		if _, shown := c.shownLine(t, comment.Path, comment.Line); !shown || comment.Side != "RIGHT" {
			err = invalid("Line could not be resolved")
		}
		err = cmp.Or(err, githubText(comment.Body))
	}
	if err != nil {
		return nil, err
	}
	for _, comment := range in.Comments {
		c.addNote(t, lineNote, Comment{Bot, comment.Body, comment.Path, comment.Line})
	}
	return githubNote(c.addNote(t, reviewNote, Comment{Author: Bot, Body: in.Body})), nil
}
