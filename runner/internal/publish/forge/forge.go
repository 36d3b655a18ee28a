// Package forge is the little that publishing needs of GitHub, GitLab and Gitea, behind one interface.
// It decides nothing: what to post, and whether it is there already, is for its caller.
package forge

import (
	"context"
	"net/http"
	"net/url"
)

// Forge is one repository on a forge. Its errors are explained by Explain.
type Forge interface {
	// Pulls lists the pull requests from a branch of this repository, the newest first.
	Pulls(ctx context.Context, branch string) ([]Pull, error)
	// OpenPull takes Branch, Base, Title, Body and Draft.
	OpenPull(ctx context.Context, pull Pull) (Pull, error)
	// EditPull saves Base, Title and Body, and closes the pull request if State says so.
	EditPull(ctx context.Context, pull Pull) error
	// AddReviewers takes users' names, and ORG/TEAM for a team.
	AddReviewers(ctx context.Context, number int, names []string) error
	// Contains reports whether commit is head, or in its history. An unknown commit is not.
	Contains(ctx context.Context, head, commit string) (bool, error)

	// Labels returns the labels of a thread, and the address of its page.
	Labels(ctx context.Context, on Thread) (names []string, url string, err error)
	AddLabels(ctx context.Context, on Thread, names []string) error

	// Comments lists what the token's user has written in a thread, the oldest first.
	Comments(ctx context.Context, on Thread) ([]Comment, error)
	AddComment(ctx context.Context, on Thread, body string) (url string, err error)
	EditComment(ctx context.Context, comment Comment, body string) error

	Diff(ctx context.Context, number int) (Diff, error)
	// Reviews lists the token's user's reviews of a pull request, the oldest first, and its comments on lines.
	Reviews(ctx context.Context, number int) ([]Comment, error)
	AddReview(ctx context.Context, number int, diff Diff, body string, comments []LineComment) (url string, err error)
}

// State is how a pull request stands.
type State string

// A pull request is in one of these states.
const (
	Open   State = "open"
	Closed State = "closed"
	Merged State = "merged"
)

// Pull is a pull request, which GitLab calls a merge request.
type Pull struct {
	Number       int
	URL          string
	State        State
	Branch, Base string
	Title, Body  string
	Draft        bool
	MergeCommit  string // once merged: the commit that brought it to the base
}

// Thread is an issue or a pull request. Only GitLab numbers them apart, and so needs Pull.
type Thread struct {
	Number int
	Pull   bool
}

// Comment is a comment, a review's body, or a comment on a line.
type Comment struct {
	Body, URL string
	// The request that edits it.
	method, path string
}

// Editable reports whether EditComment takes the comment.
func (c Comment) Editable() bool { return c.path != "" }

// LineComment is a comment to place on a line of a Diff.
type LineComment struct {
	Line
	Body string
}

// New returns the forge that holds the repository, and makes no request. client comes from NewClient.
func New(at Location, token string, client *http.Client) Forge {
	// What most of them do. Each forge changes what it does otherwise.
	common := api{root: at.API, repo: "/repos/" + escapePath(at.Project), client: client}
	common.pageSize = url.Values{"per_page": {"100"}}
	common.header = http.Header{"Authorization": {"Bearer " + token}, "Accept": {"application/json"}}
	switch at.Kind {
	case GitLab:
		return newGitLab(common, at)
	case Gitea:
		return newGitea(common, token)
	default:
		return newGitHub(common, at)
	}
}
