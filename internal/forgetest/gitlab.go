package forgetest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// GitLab starts a stand-in for GitLab.
func GitLab(t testing.TB) *Forge {
	s, forge := newStandIn(t, "gitlab", "/api/v4")
	route := func(method, path, query string, serve func(call) any) {
		s.handle(method+" /api/v4/projects/{project}"+path, query, serve)
	}
	const pages = "page per_page"
	s.handle("GET /api/v4/user", "", func(call) any { return gitlabUser(Bot) })
	s.handle("GET /api/v4/users", "username", func(c call) any {
		if name := c.URL.Query().Get("username"); userIDs[name] != 0 {
			return []object{gitlabUser(name)}
		}
		return []object{}
	})
	route("GET", "/repository/merge_base", "refs[]", func(c call) any {
		if id := c.git(append([]string{"merge-base"}, c.URL.Query()["refs[]"]...)...); id != "" {
			return object{"id": id}
		}
		return failure{http.StatusBadRequest, "Could not find ref"}
	})
	route("GET", "/merge_requests", pages+" state source_branch order_by sort", gitlabMergeRequests)
	route("POST", "/merge_requests", "", gitlabOpen)
	route("GET", "/merge_requests/{number}/diffs", pages, gitlabDiffs)
	route("POST", "/merge_requests/{number}/discussions", "", gitlabDiscuss)
	for _, path := range []string{"/merge_requests/{number}", "/issues/{number}"} {
		route("GET", path, "", func(c call) any { return gitlabThread(c, c.thread) })
		route("PUT", path, "", gitlabEdit)
		route("GET", path+"/notes", pages+" order_by sort", gitlabNotes)
		route("POST", path+"/notes", "", func(c call) any {
			return gitlabNote(c.addNote(c.thread, plainNote, Comment{Author: Bot, Body: gitlabText(c, c.text())}))
		})
		route("PUT", path+"/notes/{id}", "", func(c call) any {
			body := gitlabText(c, c.text())
			n, err := c.noteOf(plainNote, lineNote)
			if err != nil {
				return err
			}
			n.Body = body
			return gitlabNote(n)
		})
	}
	return forge
}

var quickAction = regexp.MustCompile(`(?m)^/(close|merge|approve|label|assign)\b`)

// gitlabText fails the test for text that GitLab would carry out, and trims it as GitLab does.
func gitlabText(c call, text string) string {
	if found := quickAction.FindString(text); found != "" {
		c.t.Errorf("GitLab would have carried out %s", found)
	}
	return strings.TrimSpace(text)
}

func gitlabUser(name string) object { return object{"id": userIDs[name], "username": name} }

func gitlabThread(c call, t *thread) object {
	reviewers := []object{}
	for _, name := range t.Reviewers {
		reviewers = append(reviewers, gitlabUser(name))
	}
	shown := object{
		"iid": t.Number, "web_url": fmt.Sprint("http://forge.test/-/", t.Number),
		"state": strings.Replace(t.State, "open", "opened", 1),
		"title": t.Title, "description": t.Body, "labels": append([]string{}, t.Labels...),
	}
	if t.Branch != "" {
		head := c.tip(t.Branch)
		refs := object{"head_sha": head, "start_sha": c.tip(t.Base), "base_sha": c.git("merge-base", t.Base, head)}
		maps.Copy(shown, object{
			"draft": t.Draft, "reviewers": reviewers, "sha": head, "merge_commit_sha": t.mergeCommit, "diff_refs": refs,
			"source_branch": t.Branch, "target_branch": t.Base, "source_project_id": 7, "target_project_id": 7,
		})
	}
	return shown
}

func gitlabMergeRequests(c call) any {
	query := c.URL.Query()
	var all []object
	for _, t := range slices.Backward(c.threads) {
		if t.Branch != "" && t.Branch == query.Get("source_branch") && cmp.Or(query.Get("state"), "all") == "all" {
			all = append(all, gitlabThread(c, t))
		}
	}
	return c.page(all)
}

func gitlabOpen(c call) any {
	var in struct {
		Source             string `json:"source_branch"`
		Target             string `json:"target_branch"`
		Remove             bool   `json:"remove_source_branch"`
		Title, Description string
	}
	c.read(&in)
	switch {
	case in.Title == "" || len([]rune(in.Title)) > 255 || c.tip(in.Source) == "" || c.tip(in.Target) == "":
		return failure{http.StatusBadRequest, "title, source_branch or target_branch is invalid"}
	case c.hasOpenPull(in.Source, in.Target):
		return failure{http.StatusConflict, "Another open merge request already exists for this source branch"}
	}
	return gitlabThread(c, c.open(Thread{
		Branch: in.Source, Base: in.Target, Title: in.Title, Body: gitlabText(c, in.Description),
		Draft: strings.HasPrefix(in.Title, "Draft:"),
	}))
}

func gitlabEdit(c call) any {
	t := c.thread
	in := struct {
		Title, Description string
		Target             string `json:"target_branch"`
		Event              string `json:"state_event"`
		AddLabels          string `json:"add_labels"`
		Reviewers          []int  `json:"reviewer_ids"`
	}{Title: t.Title, Description: t.Body, Target: t.Base}
	c.read(&in)
	if in.Event != "" && in.Event != "close" {
		return failure{http.StatusBadRequest, "state_event does not have a valid value"}
	}
	t.Title, t.Body, t.Base = in.Title, gitlabText(c, in.Description), in.Target
	t.Draft = strings.HasPrefix(in.Title, "Draft:")
	if in.Event == "close" {
		t.State = "closed"
	}
	t.addLabels(strings.FieldsFunc(in.AddLabels, func(r rune) bool { return r == ',' }))
	if in.Reviewers != nil {
		unnamed := func(name string) bool { return !slices.Contains(in.Reviewers, userIDs[name]) }
		t.Reviewers = slices.DeleteFunc([]string{Bot, Person}, unnamed)
	}
	return gitlabThread(c, t)
}

func gitlabDiffs(c call) any {
	var all []object
	names, hunks := c.changed()
	for i, name := range names {
		all = append(all, object{"old_path": name, "new_path": name, "diff": hunks[i] + "\n"})
	}
	return c.page(all)
}

func gitlabNote(n *note) object {
	return object{"id": n.id, "body": n.Body, "author": gitlabUser(n.Author)}
}

func gitlabNotes(c call) any {
	all := c.notesOf(gitlabNote, plainNote, lineNote)
	if c.URL.Query().Get("sort") != "asc" {
		slices.Reverse(all)
	}
	return c.page(all)
}

func gitlabDiscuss(c call) any {
	var in struct {
		Body     string
		Position struct {
			Type    string `json:"position_type"`
			Base    string `json:"base_sha"`
			Start   string `json:"start_sha"`
			Head    string `json:"head_sha"`
			OldPath string `json:"old_path"`
			NewPath string `json:"new_path"`
			OldLine int    `json:"old_line"`
			NewLine int    `json:"new_line"`
		}
	}
	c.read(&in)
	t, at := c.thread, in.Position
	old, shown := c.shownLine(at.NewPath, at.NewLine)
	if !shown || old != at.OldLine || at.OldPath != at.NewPath || at.Type != "text" ||
		at.Head != c.tip(t.Branch) || at.Start != c.tip(t.Base) || at.Base != c.git("merge-base", t.Base, t.Branch) {
		return failure{http.StatusBadRequest, "line_code must be a valid line code"}
	}
	n := c.addNote(c.thread, lineNote, Comment{Bot, gitlabText(c, in.Body), at.NewPath, at.NewLine})
	return object{"id": fmt.Sprint("discussion-", n.id), "notes": []object{gitlabNote(n)}}
}
