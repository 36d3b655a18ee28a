package forge

import (
	"context"
	"net/http"
	"strings"
)

// hub is the part of GitHub's API that Gitea has taken over unchanged.
type hub struct {
	api
	// mayBeMine stands in for the check of a comment's author, for a token that may not ask who it is.
	mayBeMine func(user) bool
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
	return h.do(ctx, http.MethodPost, h.path("/pulls/%d/requested_reviewers", number), request, nil)
}

type hubLabels []struct {
	Name string `json:"name"`
}

func (labels hubLabels) names() (names []string) {
	for _, label := range labels {
		names = append(names, label.Name)
	}
	return names
}

func (h *hub) Labels(ctx context.Context, on Thread) (names []string, url string, err error) {
	var issue struct {
		URL    string    `json:"html_url"`
		Labels hubLabels `json:"labels"`
	}
	err = h.get(ctx, h.path("/issues/%d", on.Number), &issue)
	return issue.Labels.names(), issue.URL, err
}

// addLabels returns the labels that the thread then has.
func (h *hub) addLabels(ctx context.Context, on Thread, names []string) ([]string, error) {
	var now hubLabels
	err := h.do(ctx, http.MethodPost, h.path("/issues/%d/labels", on.Number), struct {
		Labels []string `json:"labels"`
	}{names}, &now)
	return now.names(), err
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
	mine, err := h.owner(ctx, h.mayBeMine)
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

// addReview posts a review that neither approves nor blocks.
func (h *hub) addReview(
	ctx context.Context, number int, diff Diff, body string, lines []LineComment, place func(LineComment) hubLineComment,
) (url string, err error) {
	review := struct {
		Commit   string           `json:"commit_id"`
		Event    string           `json:"event"`
		Body     string           `json:"body"`
		Comments []hubLineComment `json:"comments,omitempty"`
	}{Commit: diff.head, Event: "COMMENT", Body: body}
	for _, line := range lines {
		review.Comments = append(review.Comments, place(line))
	}
	var added hubComment
	err = h.do(ctx, http.MethodPost, h.path("/pulls/%d/reviews", number), review, &added)
	return added.URL, err
}
