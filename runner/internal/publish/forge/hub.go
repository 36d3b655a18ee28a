package forge

import (
	"context"
	"net/http"
	"strings"

	"agentrun/internal/reason"
)

// hub is the part of GitHub's API that Gitea has taken over unchanged.
type hub struct {
	api
	place func(LineComment) hubLineComment
}

type hubPull struct {
	Number      int       `json:"number"`
	URL         string    `json:"html_url"`
	State       State     `json:"state"`
	Title       string    `json:"title"`
	Body        string    `json:"body"`
	Draft       bool      `json:"draft"`
	MergedAt    string    `json:"merged_at"`
	MergeCommit string    `json:"merge_commit_sha"`
	Head        hubBranch `json:"head"`
	Base        hubBranch `json:"base"`
}

type hubBranch struct {
	Ref   string `json:"ref"`
	Label string `json:"label"`
	SHA   string `json:"sha"`
	Repo  struct {
		ID int `json:"id"`
	} `json:"repo"`
}

// fromFork reports whether the branch is another repository's, where anyone can give it any name.
func (p hubPull) fromFork() bool { return p.Head.Repo.ID != p.Base.Repo.ID }

func (p hubPull) pull(branch string) Pull {
	pull := Pull{
		Number: p.Number, URL: p.URL, State: p.State, Branch: branch, Base: p.Base.Ref,
		Title: p.Title, Body: p.Body, Draft: p.Draft,
	}
	if p.MergedAt != "" {
		pull.State, pull.MergeCommit = Merged, p.MergeCommit
	}
	return pull
}

type hubPullRequest struct {
	Head  string `json:"head,omitempty"`
	Base  string `json:"base"`
	Title string `json:"title"`
	Body  string `json:"body"`
	Draft bool   `json:"draft,omitempty"`
	State State  `json:"state,omitempty"`
}

func (h *hub) OpenPull(ctx context.Context, pull Pull) (Pull, error) {
	var opened hubPull
	request := hubPullRequest{Head: pull.Branch, Base: pull.Base, Title: pull.Title, Body: pull.Body, Draft: pull.Draft}
	err := h.do(ctx, http.MethodPost, h.path("/pulls"), request, &opened)
	return opened.pull(pull.Branch), err
}

func (h *hub) EditPull(ctx context.Context, pull Pull) error {
	request := hubPullRequest{Base: pull.Base, Title: pull.Title, Body: pull.Body}
	if pull.State == Closed {
		request.State = Closed
	}
	return h.do(ctx, http.MethodPatch, h.path("/pulls/%d", pull.Number), request, nil)
}

func (h *hub) AddReviewers(ctx context.Context, number int, names []string) error {
	var request struct {
		Users []string `json:"reviewers,omitempty"`
		Teams []string `json:"team_reviewers,omitempty"`
	}
	for _, name := range names {
		if _, team, isTeam := strings.Cut(name, "/"); isTeam {
			request.Teams = append(request.Teams, team)
		} else {
			request.Users = append(request.Users, name)
		}
	}
	err := h.do(ctx, http.MethodPost, h.path("/pulls/%d/requested_reviewers", number), request, nil)
	if statusOf(err) == http.StatusNotFound { // Gitea's answer for an unknown name
		return reason.ForgeNotFound.Wrap(err).WithHint("check the names in pull_request.reviewers")
	}
	return err
}

func (h *hub) Labels(ctx context.Context, on Thread) (names []string, url string, err error) {
	var issue struct {
		URL    string `json:"html_url"`
		Labels []struct{ Name string }
	}
	err = h.get(ctx, h.path("/issues/%d", on.Number), &issue)
	for _, label := range issue.Labels {
		names = append(names, label.Name)
	}
	return names, issue.URL, err
}

func (h *hub) AddLabels(ctx context.Context, on Thread, names []string) error {
	return h.do(ctx, http.MethodPost, h.path("/issues/%d/labels", on.Number), map[string][]string{"labels": names}, nil)
}

// hubComment is a comment, a review, or a comment on a line.
type hubComment struct {
	ID   int    `json:"id"`
	Body string `json:"body"`
	URL  string `json:"html_url"`
	User user   `json:"user"`
}

// own lists the token's user's entries at path. editPath is where an entry is edited, before its id.
func (h *hub) own(ctx context.Context, path, editMethod, editPath string) (own []Comment, err error) {
	mine, err := h.owner(ctx)
	if err != nil {
		return nil, err
	}
	err = each(ctx, &h.api, path, nil, func(c hubComment) {
		if mine(c.User) {
			own = append(own, Comment{c.Body, c.URL, editMethod, h.path("%s/%d", editPath, c.ID)})
		}
	})
	return own, err
}

func (h *hub) Comments(ctx context.Context, on Thread) ([]Comment, error) {
	return h.own(ctx, h.path("/issues/%d/comments", on.Number), http.MethodPatch, "/issues/comments")
}

func (h *hub) AddComment(ctx context.Context, on Thread, body string) (string, error) {
	var added hubComment
	err := h.do(ctx, http.MethodPost, h.path("/issues/%d/comments", on.Number), text{body}, &added)
	return added.URL, err
}

// head returns the commit that a pull request is at.
func (h *hub) head(ctx context.Context, number int) (string, error) {
	var pull hubPull
	err := h.get(ctx, h.path("/pulls/%d", number), &pull)
	return pull.Head.SHA, err
}

// hubLineComment places a comment by Line and Side on GitHub, and by NewPosition on Gitea.
type hubLineComment struct {
	Path        string `json:"path"`
	Body        string `json:"body"`
	Line        int    `json:"line,omitempty"`
	Side        string `json:"side,omitempty"`
	NewPosition int    `json:"new_position,omitempty"`
}

// AddReview posts a review that neither approves nor blocks.
func (h *hub) AddReview(ctx context.Context, number int, diff Diff, body string, lines []LineComment) (string, error) {
	review := struct {
		Commit   string           `json:"commit_id"`
		Event    string           `json:"event"`
		Body     string           `json:"body"`
		Comments []hubLineComment `json:"comments,omitempty"`
	}{Commit: diff.head, Event: "COMMENT", Body: body}
	for _, line := range lines {
		review.Comments = append(review.Comments, h.place(line))
	}
	var added hubComment
	err := h.do(ctx, http.MethodPost, h.path("/pulls/%d/reviews", number), review, &added)
	return added.URL, err
}
