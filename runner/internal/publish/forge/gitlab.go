package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

type gitlab struct {
	api
	site string // the project's page
}

func newGitLab(a api, at Location) *gitlab {
	a.repo = "/projects/" + url.PathEscape(at.Project)
	return &gitlab{a, strings.TrimSuffix(at.Git, ".git")}
}

// threadPath is the same below a project in the API and on the web.
func threadPath(on Thread) string {
	if on.Pull {
		return fmt.Sprintf("/merge_requests/%d", on.Number)
	}
	return fmt.Sprintf("/issues/%d", on.Number)
}

type mergeRequest struct {
	IID           int      `json:"iid"`
	URL           string   `json:"web_url"`
	State         string   `json:"state"`
	Title         string   `json:"title"`
	Description   string   `json:"description"`
	Draft         bool     `json:"draft"`
	Source        string   `json:"source_branch"`
	Target        string   `json:"target_branch"`
	SourceProject int      `json:"source_project_id"`
	TargetProject int      `json:"target_project_id"`
	SHA           string   `json:"sha"`
	MergeCommit   string   `json:"merge_commit_sha"`
	SquashCommit  string   `json:"squash_commit_sha"`
	Labels        []string `json:"labels"`
	Reviewers     []user   `json:"reviewers"`
	DiffRefs      struct {
		Base  string `json:"base_sha"`
		Start string `json:"start_sha"`
		Head  string `json:"head_sha"`
	} `json:"diff_refs"`
}

func (m mergeRequest) pull() Pull {
	pull := Pull{
		Number: m.IID, URL: m.URL, State: Open, Branch: m.Source, Base: m.Target,
		Title: m.Title, Body: m.Description, Draft: m.Draft,
	}
	switch m.State {
	case "closed":
		pull.State = Closed
	case "merged": // a fast-forward makes no commit of its own
		pull.State, pull.MergeCommit = Merged, cmp.Or(m.MergeCommit, m.SquashCommit, m.SHA)
	}
	return pull
}

// gitlabChange opens or changes a merge request. An issue takes AddLabels too.
type gitlabChange struct {
	Source       string `json:"source_branch,omitempty"`
	Target       string `json:"target_branch,omitempty"`
	Title        string `json:"title,omitempty"`
	Description  string `json:"description,omitempty"`
	RemoveSource bool   `json:"remove_source_branch,omitempty"`
	StateEvent   string `json:"state_event,omitempty"`
	AddLabels    string `json:"add_labels,omitempty"`
	Reviewers    []int  `json:"reviewer_ids,omitempty"`
}

func changeOf(pull Pull) gitlabChange {
	return gitlabChange{Target: pull.Base, Title: draftTitle(pull, "Draft: "), Description: pull.Body}
}

func (g *gitlab) change(ctx context.Context, on Thread, change gitlabChange) error {
	return g.do(ctx, http.MethodPut, g.repo+threadPath(on), change, nil)
}

// read gets a merge request, or an issue, which has some of the same fields.
func (g *gitlab) read(ctx context.Context, on Thread) (m mergeRequest, err error) {
	err = g.get(ctx, g.repo+threadPath(on), &m)
	return m, err
}

func (g *gitlab) Pulls(ctx context.Context, branch string) (pulls []Pull, err error) {
	query := url.Values{"state": {"all"}, "source_branch": {branch}, "order_by": {"created_at"}, "sort": {"desc"}}
	err = each(ctx, &g.api, g.path("/merge_requests"), query, func(m mergeRequest) {
		if m.Source == branch && m.SourceProject == m.TargetProject {
			pulls = append(pulls, m.pull())
		}
	})
	return pulls, err
}

func (g *gitlab) OpenPull(ctx context.Context, pull Pull) (Pull, error) {
	change := changeOf(pull)
	change.Source, change.RemoveSource = pull.Branch, true
	var opened mergeRequest
	err := g.do(ctx, http.MethodPost, g.path("/merge_requests"), change, &opened)
	return opened.pull(), err
}

func (g *gitlab) EditPull(ctx context.Context, pull Pull) error {
	change := changeOf(pull)
	if pull.State == Closed {
		change.StateEvent = "close"
	}
	return g.change(ctx, Thread{pull.Number, true}, change)
}

func (g *gitlab) AddReviewers(ctx context.Context, number int, names []string) error {
	on := Thread{number, true}
	m, err := g.read(ctx, on)
	if err != nil {
		return err
	}
	// The request replaces the list, so those who are on it are named again.
	reviewers := m.Reviewers
	for _, name := range names {
		var found []user
		if err := g.get(ctx, "/users?username="+url.QueryEscape(name), &found); err != nil {
			return err
		}
		if len(found) == 0 {
			return missing("user", name, "list users' names in pull_request.reviewers: GitLab takes no groups")
		}
		reviewers = append(reviewers, found[0])
	}
	var change gitlabChange
	for _, reviewer := range reviewers {
		change.Reviewers = append(change.Reviewers, reviewer.ID)
	}
	return g.change(ctx, on, change)
}

func (g *gitlab) Contains(ctx context.Context, head, commit string) (bool, error) {
	var base struct {
		ID string `json:"id"`
	}
	err := g.get(ctx, g.path("/repository/merge_base?%s", url.Values{"refs[]": {head, commit}}.Encode()), &base)
	if status := statusOf(err); status == http.StatusBadRequest || status == http.StatusNotFound {
		return false, nil // an unknown commit, or no shared history
	}
	return base.ID == commit, err
}

func (g *gitlab) Labels(ctx context.Context, on Thread) (names []string, url string, err error) {
	m, err := g.read(ctx, on)
	return m.Labels, m.URL, err
}

func (g *gitlab) AddLabels(ctx context.Context, on Thread, names []string) error {
	return g.change(ctx, on, gitlabChange{AddLabels: strings.Join(names, ",")})
}

type note struct {
	ID     int    `json:"id"`
	Body   string `json:"body"`
	Author user   `json:"author"`
}

func (g *gitlab) noteURL(on Thread, n note) string {
	return fmt.Sprintf("%s/-%s#note_%d", g.site, threadPath(on), n.ID)
}

func (g *gitlab) Comments(ctx context.Context, on Thread) (own []Comment, err error) {
	mine, err := g.owner(ctx)
	if err != nil {
		return nil, err
	}
	path := g.repo + threadPath(on) + "/notes"
	err = each(ctx, &g.api, path, url.Values{"order_by": {"created_at"}, "sort": {"asc"}}, func(n note) {
		if mine(n.Author) {
			own = append(own, Comment{n.Body, g.noteURL(on, n), http.MethodPut, fmt.Sprintf("%s/%d", path, n.ID)})
		}
	})
	return own, err
}

func (g *gitlab) AddComment(ctx context.Context, on Thread, body string) (string, error) {
	var added note
	err := g.do(ctx, http.MethodPost, g.repo+threadPath(on)+"/notes", text{body}, &added)
	return g.noteURL(on, added), err
}

func (g *gitlab) Diff(ctx context.Context, number int) (Diff, error) {
	m, err := g.read(ctx, Thread{number, true})
	if err != nil {
		return Diff{}, err
	}
	type file struct {
		OldPath string `json:"old_path"`
		NewPath string `json:"new_path"`
		Diff    string `json:"diff"`
	}
	diff := Diff{files: map[string]fileDiff{}, head: m.DiffRefs.Head, base: m.DiffRefs.Base, start: m.DiffRefs.Start}
	// Some versions fail on larger pages of diffs.
	err = each(ctx, &g.api, g.path("/merge_requests/%d/diffs", number), url.Values{"per_page": {"30"}}, func(f file) {
		diff.files[f.NewPath] = fileDiff{f.OldPath, []byte(f.Diff)}
	})
	return diff, err
}

// Reviews lists the notes: on GitLab a review is a note, and so is each comment on a line.
func (g *gitlab) Reviews(ctx context.Context, number int) ([]Comment, error) {
	return g.Comments(ctx, Thread{number, true})
}

// AddReview posts the body last, so that it is there only once the whole review is.
func (g *gitlab) AddReview(ctx context.Context, pull int, diff Diff, body string, lines []LineComment) (string, error) {
	type position struct {
		Type    string `json:"position_type"`
		Base    string `json:"base_sha"`
		Start   string `json:"start_sha"`
		Head    string `json:"head_sha"`
		OldPath string `json:"old_path"`
		NewPath string `json:"new_path"`
		OldLine int    `json:"old_line,omitempty"` // a line of context needs both numbers
		NewLine int    `json:"new_line"`
	}
	type discussion struct {
		Body     string   `json:"body"`
		Position position `json:"position"`
	}
	path := g.path("/merge_requests/%d/discussions", pull)
	for _, c := range lines {
		at := position{"text", diff.base, diff.start, diff.head, c.oldPath, c.Path, c.oldNumber, c.Number}
		if err := g.do(ctx, http.MethodPost, path, discussion{c.Body, at}, nil); err != nil {
			return "", err
		}
	}
	return g.AddComment(ctx, Thread{pull, true}, body)
}
