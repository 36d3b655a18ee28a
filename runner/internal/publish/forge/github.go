package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

type github struct {
	hub
	account string // the repository's owner
}

func newGitHub(a api, at Location) *github {
	a.header.Set("Accept", "application/vnd.github+json")
	a.header.Set("X-Github-Api-Version", "2022-11-28")
	a.marksBots = true // an app's token, such as a workflow's own, may not ask who it is
	place := func(c LineComment) hubLineComment {
		return hubLineComment{Path: c.Path, Body: c.Body, Line: c.Number, Side: "RIGHT"}
	}
	account, _, _ := strings.Cut(at.Project, "/")
	return &github{hub{a, place}, account}
}

func (g *github) Pulls(ctx context.Context, branch string) (pulls []Pull, err error) {
	head := g.account + ":" + branch
	query := url.Values{"state": {"all"}, "head": {head}, "sort": {"created"}, "direction": {"desc"}}
	err = each(ctx, &g.api, g.path("/pulls"), query, func(p hubPull) {
		if p.Head.Ref == branch && !p.fromFork() {
			pulls = append(pulls, p.pull(branch))
		}
	})
	return pulls, err
}

func (g *github) Contains(ctx context.Context, head, commit string) (bool, error) {
	var comparison struct {
		Status string `json:"status"`
	}
	err := g.get(ctx, g.path("/compare/%s...%s?per_page=1", commit, head), &comparison)
	if statusOf(err) == http.StatusNotFound {
		return false, nil
	}
	return comparison.Status == "ahead" || comparison.Status == "identical", err
}

func (g *github) Diff(ctx context.Context, number int) (Diff, error) {
	head, err := g.head(ctx, number)
	if err != nil {
		return Diff{}, err
	}
	type file struct {
		Name  string `json:"filename"`
		Patch string `json:"patch"`
	}
	diff := Diff{head: head, files: map[string]fileDiff{}}
	err = each(ctx, &g.api, g.path("/pulls/%d/files", number), nil, func(f file) {
		diff.files[f.Name] = fileDiff{hunks: []byte(f.Patch)}
	})
	return diff, err
}

func (g *github) Reviews(ctx context.Context, number int) ([]Comment, error) {
	path := fmt.Sprintf("/pulls/%d/reviews", number)
	reviews, err := g.own(ctx, g.repo+path, http.MethodPut, path)
	if err != nil {
		return nil, err
	}
	onLines, err := g.own(ctx, g.path("/pulls/%d/comments", number), http.MethodPatch, "/pulls/comments")
	return append(reviews, onLines...), err
}
