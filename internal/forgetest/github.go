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
	route := func(method, path, query string, serve func(call) any) {
		s.handle(method+" /api/v3/repos/{owner}/{repo}"+path, query, func(c call) any {
			if c.UserAgent() == "" || c.Header.Get("X-GitHub-Api-Version") != "2022-11-28" {
				t.Errorf("%s lacks a header that GitHub asks for", c.URL)
			}
			return serve(c)
		})
	}
	const pages = "page per_page"
	s.handle("GET /api/v3/user", "", func(call) any {
		return failure{http.StatusForbidden, "Resource not accessible by integration"}
	})
	route("GET", "/compare/{range}", pages, githubCompare)
	route("GET", "/pulls", pages+" state head base sort direction", githubPulls)
	route("POST", "/pulls", "", githubOpen)
	route("GET", "/pulls/{number}", "", func(c call) any { return githubPull(c, c.thread) })
	route("PATCH", "/pulls/{number}", "", githubEdit)
	route("GET", "/pulls/{number}/files", pages, githubFiles)
	route("POST", "/pulls/{number}/requested_reviewers", "", githubReviewers)
	route("GET", "/pulls/{number}/reviews", pages, githubNotes(reviewNote))
	route("POST", "/pulls/{number}/reviews", "", githubReview)
	route("PUT", "/pulls/{number}/reviews/{id}", "", githubEditNote(reviewNote))
	route("GET", "/pulls/{number}/comments", pages, githubNotes(lineNote))
	route("PATCH", "/pulls/comments/{id}", "", githubEditNote(lineNote))
	route("GET", "/issues/{number}", "", func(c call) any {
		return object{"html_url": fmt.Sprint("http://forge.test/issues/", c.thread.Number), "labels": githubLabels(c.thread)}
	})
	route("POST", "/issues/{number}/labels", "", func(c call) any {
		var in struct{ Labels []string }
		c.read(&in)
		c.thread.addLabels(in.Labels)
		return githubLabels(c.thread)
	})
	route("GET", "/issues/{number}/comments", pages, githubNotes(plainNote))
	route("POST", "/issues/{number}/comments", "", func(c call) any {
		body := c.text()
		if err := githubText(body); err != nil {
			return err
		}
		return githubNote(c.addNote(c.thread, plainNote, Comment{Author: Bot, Body: body}))
	})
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

func githubCompare(c call) any {
	base, head, _ := strings.Cut(c.PathValue("range"), "...")
	switch c.git("merge-base", base, head) {
	case "":
		return errNotFound
	case base:
		return object{"status": map[bool]string{true: "identical", false: "ahead"}[base == head]}
	case head:
		return object{"status": "behind"}
	}
	return object{"status": "diverged"}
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

func githubPulls(c call) any {
	query := c.URL.Query()
	var all []object
	state := cmp.Or(query.Get("state"), "open")
	for _, t := range slices.Backward(c.threads) {
		inState := state == "all" || (state == "open") == (t.State == "open")
		if t.Branch != "" && query.Get("head") == Person+":"+t.Branch && inState {
			all = append(all, githubPull(c, t))
		}
	}
	return c.page(all)
}

func githubOpen(c call) any {
	var in struct {
		Title, Head, Base, Body string
		Draft                   bool
	}
	c.read(&in)
	switch {
	case in.Title == "" || utf8.RuneCountInString(in.Title) > 256:
		return invalid("title is invalid")
	case c.tip(in.Head) == "" || c.tip(in.Base) == "":
		return invalid("head or base is invalid")
	case c.hasOpenPull(in.Head, in.Base):
		return invalid("A pull request already exists for " + in.Head)
	case githubText(in.Body) != nil:
		return githubText(in.Body)
	}
	opened := c.open(Thread{Branch: in.Head, Base: in.Base, Title: in.Title, Body: in.Body, Draft: in.Draft})
	return githubPull(c, opened)
}

func githubEdit(c call) any {
	t := c.thread
	in := struct{ Title, Body, State, Base string }{t.Title, t.Body, t.State, t.Base}
	c.read(&in)
	if in.State != "open" && in.State != "closed" || c.tip(in.Base) == "" {
		return invalid("state or base is invalid")
	}
	if err := githubText(in.Body); err != nil {
		return err
	}
	t.Title, t.Body, t.State, t.Base = in.Title, in.Body, in.State, in.Base
	return githubPull(c, t)
}

func githubFiles(c call) any {
	var all []object
	names, hunks := c.changed()
	for i, name := range names {
		all = append(all, object{"filename": name, "patch": hunks[i]})
	}
	return c.page(all)
}

func githubReviewers(c call) any {
	var in struct {
		Reviewers []string
		Teams     []string `json:"team_reviewers"`
	}
	c.read(&in)
	if slices.ContainsFunc(in.Reviewers, func(name string) bool { return name != Person }) {
		return invalid("Reviews may only be requested from collaborators.")
	}
	c.thread.Reviewers = slices.Compact(slices.Concat(c.thread.Reviewers, in.Reviewers, in.Teams))
	return githubPull(c, c.thread)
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

func githubNotes(kind noteKind) func(call) any {
	return func(c call) any { return c.page(c.notesOf(githubNote, kind)) }
}

func githubEditNote(kind noteKind) func(call) any {
	return func(c call) any {
		body := c.text()
		n, err := c.noteOf(kind)
		if err := cmp.Or(err, githubText(body)); err != nil {
			return err
		}
		n.Body = body
		return githubNote(n)
	}
}

func githubReview(c call) any {
	var in struct {
		Commit      string `json:"commit_id"`
		Body, Event string
		Comments    []struct {
			Path, Body, Side string
			Line             int
		}
	}
	c.read(&in)
	if in.Event != "COMMENT" || in.Commit != c.tip(c.thread.Branch) {
		c.t.Errorf("a review with the event %q, of the commit %q", in.Event, in.Commit)
	}
	err := githubText(in.Body)
	for _, comment := range in.Comments {
		if _, shown := c.shownLine(comment.Path, comment.Line); !shown || comment.Side != "RIGHT" {
			err = invalid("Line could not be resolved")
		}
		err = cmp.Or(err, githubText(comment.Body))
	}
	if err != nil {
		return err
	}
	for _, comment := range in.Comments {
		c.addNote(c.thread, lineNote, Comment{Bot, comment.Body, comment.Path, comment.Line})
	}
	return githubNote(c.addNote(c.thread, reviewNote, Comment{Author: Bot, Body: in.Body}))
}
