package task

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/internal/envsubst"
)

// Publish says where agentrun publish takes a run's outcome.
type Publish struct {
	Forge    string `json:"forge,omitzero" enum:"github,gitlab,gitea" doc:"The forge's kind. Default: guessed from api_url or the remote's host."`
	APIURL   string `json:"api_url,omitzero" syntax:"url" doc:"The address of the forge's API. Default: derived from the remote."`
	TokenEnv string `json:"token_env,omitzero" syntax:"env" doc:"The environment variable that holds the token. Default: GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN."`

	PullRequest *PullRequest `json:"pull_request,omitzero" doc:"Commit the patch to a branch, and keep one pull request for it."`
	Comment     *Thread      `json:"comment,omitzero" doc:"Keep one comment with the answer, or with why the run failed."`
	Review      *Thread      `json:"review,omitzero" doc:"Post the result's findings as a review of a pull request."`
	Labels      *Labels      `json:"labels,omitzero" doc:"Add the result's labels to an issue or a pull request."`
}

// PullRequest is the pull request for a run's patch.
type PullRequest struct {
	Branch    string   `json:"branch,omitzero" is:"filled,scalar" doc:"The branch to push. Default: agentrun/NAME, and in a batch -ID after it."`
	Base      string   `json:"base,omitzero" is:"filled,scalar" doc:"The branch to merge into. Default: workspace.ref if that is a branch, or else the repository's default branch."`
	Title     string   `json:"title,omitzero" is:"filled,scalar,prose" doc:"Its title, and the commit's message. Default: the task's name, and what changed."`
	Labels    []string `json:"labels,omitzero" is:"filled,scalar" doc:"Labels to add to it."`
	Reviewers []string `json:"reviewers,omitzero" is:"filled,scalar" doc:"Users, or teams as ORG/TEAM, to ask for a review."`
	Draft     bool     `json:"draft,omitzero" doc:"Open it as a draft."`
	Closes    string   `json:"closes,omitzero" is:"filled,scalar" doc:"The number of an issue that merging it closes."`
}

// Thread names an issue or a pull request.
type Thread struct {
	// Number is digits, after a ! for a merge request of GitLab's; or empty, to post nothing.
	Number string `json:"number" is:"required,filled,scalar" doc:"The issue's or pull request's number. On GitLab, write a merge request's as !12."`
}

// Labels says which of a result's labels are added, and where.
type Labels struct {
	Thread
	Allow []string `json:"allow" is:"required,scalar" doc:"The only labels that may be added."`
}

// RepoTokenEnv names the environment variable that holds the token for Repo.
func (w Workspace) RepoTokenEnv() string { return cmp.Or(w.TokenEnv, "REPO_TOKEN") }

// TokenVariables names the environment variables with a token for the task's repository or forge, which
// no command gets.
func (t *Task) TokenVariables() (names []string) {
	if t.Workspace.TokenEnv != "" {
		names = append(names, t.Workspace.TokenEnv)
	}
	return append(names, t.Publish.tokenVariables()...)
}

func (p *Publish) tokenVariables() (names []string) {
	switch {
	case p == nil:
		return nil
	case p.TokenEnv != "":
		return []string{p.TokenEnv}
	}
	for _, forge := range fieldOf[Publish]("forge").enum() {
		if p.Forge == "" || p.Forge == forge { // left out, it is known only once the remote is
			names = append(names, strings.ToUpper(forge)+"_TOKEN")
		}
	}
	return names
}

func (t *Template) checkPublish() {
	if name := t.doc.Workspace.TokenEnv; name != "" && !t.has("workspace.repo") {
		t.add("workspace.token_env", "workspace.token_env needs workspace.repo", "add repo, or remove token_env")
	} else if name != "" {
		t.checkToken(name, "workspace")
	}
	p := t.doc.Publish
	if p == nil {
		return
	}
	for _, name := range p.tokenVariables() {
		if !t.rejected("publish.token_env", "publish.forge") {
			t.checkToken(name, "publish")
		}
	}
	if p.PullRequest == nil && p.Comment == nil && p.Review == nil && p.Labels == nil && !t.rejected("publish") {
		t.add("publish", "publish says nothing to publish", "add pull_request: {}, comment, review or labels")
	}
	if p.PullRequest != nil && t.doc.Expect == "no_changes" {
		t.add("publish.pull_request", "publish.pull_request needs a patch, and expect is no_changes", "remove one of the two")
	}
	if !t.has("output_schema") && (p.Review != nil || p.Labels != nil) {
		t.doc.OutputSchema = p.outputSchema()
	}
}

// checkToken refuses a task that would hand the token of a section to a command or a server.
func (t *Template) checkToken(name, section string) {
	hint := "only the forge gets the token: remove it, or let " + section + ".token_env name another variable"
	t.checkWithheld(&t.doc.Task, name, "the token for "+section, hint)
	if t.doc.Agent != nil && slices.Contains(t.doc.Agent.PassEnv, name) {
		t.add("agent.pass_env", "agent.pass_env names "+name+", which holds the token for "+section, hint)
	}
	for server, settings := range t.doc.MCP {
		for _, value := range settings.Headers {
			if path := child(child("mcp", server), "headers"); slices.Contains(envsubst.Names(value), name) {
				t.add(path, path+" sends "+name+", which holds the token for "+section, hint)
			}
		}
	}
}

const findingsSchema = `{"type":"array","maxItems":50,"items":{"type":"object","required":["path","line","body"],` +
	`"additionalProperties":false,"properties":{"path":{"type":"string"},` +
	`"line":{"type":"integer","description":"Its number in the file's new version."},"body":{"type":"string"}}}}`

// outputSchema is the result that review and labels read, for a task that doesn't spell it out.
func (p *Publish) outputSchema() json.RawMessage {
	properties, required := `"summary":{"type":"string"}`, []string{}
	if p.Review != nil {
		properties += `,"findings":` + findingsSchema
		required = append(required, `"findings"`)
	}
	if p.Labels != nil {
		allowed := jsonString("Any of: " + strings.Join(p.Labels.Allow, ", "))
		properties += `,"labels":{"type":"array","items":{"type":"string"},"description":` + allowed + `}`
		required = append(required, `"labels"`)
	}
	return []byte(`{"type":"object","additionalProperties":false,"required":[` + strings.Join(required, ",") +
		`],"properties":{` + properties + `}}`)
}

// bindPublish fills in the variables. Tasks from one Template share what it doesn't copy.
func (b *binding) bindPublish() {
	if b.task.Publish == nil {
		return
	}
	p := new(*b.task.Publish)
	b.task.Publish = p
	if b.opts.Publishing {
		w := b.doc.Workspace
		b.fillDestination("workspace.path", w.Path)
		b.fillDestination("workspace.repo", w.Repo)
		b.fillDestination("workspace.ref", w.Ref)
	}
	if p.PullRequest != nil {
		p.PullRequest = b.bindPullRequest(*p.PullRequest)
	}
	if p.Comment != nil {
		p.Comment = &Thread{b.fillNumber("publish.comment.number", p.Comment.Number, "#!")}
	}
	if p.Review != nil {
		p.Review = &Thread{b.fillNumber("publish.review.number", p.Review.Number, "#!")}
	}
	if p.Labels != nil {
		p.Labels = &Labels{Thread{b.fillNumber("publish.labels.number", p.Labels.Number, "#!")}, p.Labels.Allow}
	}
}

func (b *binding) bindPullRequest(pr PullRequest) *PullRequest {
	const path = "publish.pull_request."
	pr.Branch = b.fillBranch(path+"branch", pr.Branch)
	pr.Base = b.fillBranch(path+"base", pr.Base)
	pr.Title, _ = b.fillDestination(path+"title", pr.Title)
	pr.Closes = b.fillNumber(path+"closes", pr.Closes, "#")
	for key, list := range map[string]*[]string{"labels": &pr.Labels, "reviewers": &pr.Reviewers} {
		*list = slices.Clone(*list)
		for i, written := range *list {
			filled, _ := b.fillDestination(item(path+key, i), written)
			(*list)[i] = strings.TrimSpace(filled)
		}
		*list = slices.DeleteFunc(*list, func(entry string) bool { return entry == "" })
	}
	return &pr
}

// fillDestination is fill for a value that publishing can't do without, even if the task is unbound.
func (b *binding) fillDestination(path, written string) (filled string, whole bool) {
	filled, whole = b.fill(path, written)
	for p, ok := firstPlaceholder(written); ok && b.opts.Publishing; p, ok = firstPlaceholder(written) {
		if _, bound := b.task.Vars[p.name]; !bound && b.doc.Variables[p.name].Required {
			b.add(path, path+" needs the variable "+p.name,
				"pass --var "+p.name+"=VALUE: the run folder is not trusted to say it")
		}
		written = written[p.end:]
	}
	return filled, whole
}

func (b *binding) fillBranch(path, written string) string {
	branch, whole := b.fillDestination(path, written)
	valid := plumbing.NewBranchReferenceName(branch).Validate() == nil && branch != "HEAD" &&
		!strings.HasPrefix(branch, "refs/")
	if whole && branch != "" && !valid {
		b.add(path, path+" can't name a branch: "+quote(branch),
			"use letters and digits, with . _ - or / between them, and no refs/heads/")
	}
	return branch
}

// fillNumber takes a number that may follow one of the signs, and keeps only a "!".
func (b *binding) fillNumber(path, written, signs string) string {
	filled, whole := b.fillDestination(path, written)
	filled = strings.TrimSpace(filled)
	digits := strings.TrimLeft(filled, signs)
	if !whole || digits == "" {
		return digits
	}
	number, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || number == 0 {
		b.add(path, path+" is not the number of an issue or a pull request: "+quote(filled), "write it as in 12")
	}
	if strings.HasPrefix(filled, "!") {
		return "!" + strconv.FormatUint(number, 10)
	}
	return strconv.FormatUint(number, 10)
}
