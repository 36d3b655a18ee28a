package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

type gitea struct{ hub }

func newGitea(a api, token string) *gitea {
	a.header.Set("Authorization", "token "+token)
	a.pageSize = url.Values{"limit": {"50"}}
	place := func(c LineComment) hubLineComment {
		return hubLineComment{Path: c.Path, Body: c.Body, NewPosition: c.Number}
	}
	return &gitea{hub{a, place}}
}

// Pulls reads whole lists, since Gitea can't list by branch. A repository may have thousands of closed
// pull requests, so of those it asks only for the token's user's, if that is an ordinary user.
func (g *gitea) Pulls(ctx context.Context, branch string) (pulls []Pull, err error) {
	me, err := g.me(ctx)
	if err != nil {
		return nil, err
	}
	for _, state := range []State{Open, Closed} {
		// With the oldest first, one that is opened meanwhile shifts no page.
		query := url.Values{"state": {string(state)}, "sort": {"oldest"}}
		if state == Closed && me.ID > 0 {
			query.Set("poster", me.Login)
		}
		err := each(ctx, &g.api, g.path("/pulls"), query, func(p hubPull) {
			// Once the branch is deleted, only the label has its name.
			if p.Head.Label == branch && !p.fromFork() {
				pulls = append(pulls, p.pull(branch))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(pulls, func(a, b Pull) int { return cmp.Compare(b.Number, a.Number) })
	return pulls, nil
}

const giteaDraft = "WIP: "

func (g *gitea) OpenPull(ctx context.Context, pull Pull) (Pull, error) {
	pull.Title, pull.Draft = draftTitle(pull, giteaDraft), false
	return g.hub.OpenPull(ctx, pull)
}

func (g *gitea) EditPull(ctx context.Context, pull Pull) error {
	pull.Title = draftTitle(pull, giteaDraft)
	return g.hub.EditPull(ctx, pull)
}

// Contains compares both ways, since Gitea also counts no commits between two that share no history.
func (g *gitea) Contains(ctx context.Context, head, commit string) (bool, error) {
	beyond, err := g.ahead(ctx, commit, head)
	if beyond != 0 || err != nil {
		return false, err
	}
	since, err := g.ahead(ctx, head, commit)
	return since > 0 || head == commit, err
}

// ahead counts the commits that head has and base lacks. It is -1 if either is unknown.
func (g *gitea) ahead(ctx context.Context, head, base string) (int, error) {
	comparison := struct {
		Commits int `json:"total_commits"`
	}{-1}
	err := g.get(ctx, g.path("/compare/%s...%s?files=false&verification=false", base, head), &comparison)
	if statusOf(err) == http.StatusNotFound {
		return -1, nil
	}
	return comparison.Commits, err
}

// AddLabels checks the outcome, since Gitea passes over a label that the repository lacks.
func (g *gitea) AddLabels(ctx context.Context, on Thread, names []string) error {
	if err := g.hub.AddLabels(ctx, on, names); err != nil {
		return err
	}
	now, _, err := g.Labels(ctx, on)
	for _, name := range names {
		if err == nil && !slices.ContainsFunc(now, func(has string) bool { return strings.EqualFold(has, name) }) {
			return missing("label", name, "create the label in the repository, or take it out of the task")
		}
	}
	return err
}

// Comments looks for the thread first, since Gitea's list answers a wrong number with a 500.
func (g *gitea) Comments(ctx context.Context, on Thread) ([]Comment, error) {
	if _, _, err := g.Labels(ctx, on); err != nil {
		return nil, err
	}
	return g.hub.Comments(ctx, on)
}

func (g *gitea) Diff(ctx context.Context, number int) (Diff, error) {
	head, err := g.head(ctx, number)
	if err != nil {
		return Diff{}, err
	}
	whole, _, err := g.raw(ctx, http.MethodGet, g.path("/pulls/%d.diff", number), nil)
	return Diff{head: head, files: splitDiff(string(whole))}, err
}

// Reviews returns bodies that are not editable, since Gitea has no request for that.
func (g *gitea) Reviews(ctx context.Context, number int) (own []Comment, err error) {
	mine, err := g.owner(ctx)
	if err != nil {
		return nil, err
	}
	type review struct {
		hubComment
		Comments int `json:"comments_count"`
	}
	var reviews []review
	path := g.path("/pulls/%d/reviews", number)
	err = each(ctx, &g.api, path, nil, func(r review) { reviews = append(reviews, r) })
	if err != nil {
		return nil, err
	}
	slices.SortFunc(reviews, func(a, b review) int { return cmp.Compare(a.ID, b.ID) })
	for _, r := range reviews {
		if !mine(r.User) {
			continue
		}
		own = append(own, Comment{Body: r.Body, URL: r.URL})
		if r.Comments > 0 {
			onLines, err := g.own(ctx, fmt.Sprintf("%s/%d/comments", path, r.ID), http.MethodPatch, "/issues/comments")
			if err != nil {
				return nil, err
			}
			own = append(own, onLines...)
		}
	}
	return own, nil
}
