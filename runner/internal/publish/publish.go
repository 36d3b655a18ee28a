// Package publish takes a finished run to a forge, as a pull request, a comment, a review or labels.
//
// The run folder is distrusted. It supplies a patch, which is judged again, and text, which stays text.
// Where anything goes is settled by New, which never sees the folder.
//
// Every step first looks at how things stand and then does what is missing. Publishing again is
// therefore always safe, and is also how a step recovers from a lost reply.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/gitdir"
	"agentrun/internal/gitremote"
	"agentrun/internal/reason"
	"agentrun/internal/secret"
	"agentrun/internal/xtime"
	"agentrun/runner/internal/publish/forge"
	"agentrun/runner/report"
	"agentrun/runner/task"
)

// What a step did, as report.Published names it.
const (
	created   = "created"
	updated   = "updated"
	unchanged = "unchanged"
	closed    = "closed"
	skipped   = "skipped"
)

func createdOrUpdated(exists bool) string {
	if exists {
		return updated
	}
	return created
}

const (
	maxTries   = 4
	firstPause = 500 * time.Millisecond
	// maxBody leaves room for the marker within GitHub's 65,536 characters, the lowest limit of the three.
	maxBody = 60_000
	minBody = 1500
)

// Config is all that decides where a run goes.
type Config struct {
	Task      *task.Task
	Item      string // a batch's item, or ""
	Workspace string // the real folder, whose origin is the repository unless the task has workspace.repo

	DryRun      bool
	AllowFailed bool
	Notify      func(string) // is told of each wait, and of a run that is another task's
}

// Run is what a run folder holds. None of it is trusted.
type Run struct {
	Result event.Result
	Patch  []byte
	Events []event.Event // may be nil
	// Judge checks the patch against the policy, and works out what it would do to the files in dir.
	Judge func(ctx context.Context, dir string) (*checkpoint.Plan, error)

	pullURL string // set once the pull request's step is done, for the comment to link to
}

// Passed reports whether the run exited 0.
func (r Run) Passed() bool {
	return r.Result.ExitCode == 0 && event.Passed(r.Result.Status)
}

// Publisher publishes the runs of one task, with one set of variables.
type Publisher struct {
	Config
	at       forge.Location
	variable string // holds the token
	mask     *secret.Masker
	forge    forge.Forge
	remote   *gitremote.Remote
}

// New finds the repository and the token, and makes no request. The error is task.Problems.
func New(cfg Config) (*Publisher, error) {
	settings := cfg.Task.Publish
	if settings == nil {
		return nil, problem("add one, as in publish: {pull_request: {}}", "the task has no publish section")
	}
	p := &Publisher{Config: cfg}
	address := cfg.Task.Workspace.Repo
	if !gitremote.IsHTTP(address) {
		address = gitdir.Origin(p.checkout())
	}
	if address == "" {
		return nil, problem("add one with git remote add origin URL, or name a checkout with -C",
			"%s has no remote named origin to publish to", p.checkout())
	}
	var err error
	p.at, err = forge.Locate(address, forge.Kind(settings.Forge), settings.APIURL)
	if errors.Is(err, forge.ErrUnknownKind) {
		return nil, problem("set publish.forge to github, gitlab or gitea", "%v", err)
	} else if err != nil {
		return nil, problem("give the repository's address on the forge, as in https://HOST/OWNER/NAME", "%v", err)
	}
	p.variable = cmp.Or(settings.TokenEnv, p.at.Kind.TokenVariable())
	token := strings.TrimSpace(os.Getenv(p.variable))
	if token == "" {
		return nil, problem("export "+p.variable+", or name another variable in publish.token_env",
			"publishing needs the environment variable %s, which is not set", p.variable)
	}
	if strings.ContainsFunc(token, unicode.IsControl) {
		return nil, problem("set it to the token alone", "%s holds a line break or another control character", p.variable)
	}
	secrets := []secret.Secret{{Name: p.variable, Value: token}}
	for _, name := range append(cfg.Task.TokenVariables(), cfg.Task.Secrets...) {
		secrets = append(secrets, secret.Secret{Name: name, Value: os.Getenv(name)})
	}
	p.mask, _ = secret.New(secrets...)
	client := forge.NewClient(cfg.Notify)
	p.forge = forge.New(p.at, token, client)
	p.remote, err = gitremote.Open(gitremote.WithToken(p.at.Git, token), client)
	return p, err
}

func problem(hint, format string, args ...any) error {
	return task.Problems{{Message: fmt.Sprintf(format, args...), Hint: hint}}
}

// checkout is the folder on this machine that has the repository, or "" if workspace.repo is on a server.
func (p *Publisher) checkout() string {
	if gitremote.IsHTTP(p.Task.Workspace.Repo) {
		return ""
	}
	return cmp.Or(p.Task.Workspace.Repo, p.Workspace)
}

// Branch names the repository and the branch that the patch goes to, or is "" if it goes nowhere.
func (p *Publisher) Branch() string {
	if p.Task.Publish.PullRequest == nil {
		return ""
	}
	return p.branch() + " of " + p.remote.URL
}

// A step brings one thing on the forge up to date, and says in out what it did.
type step struct {
	*Publisher
	run Run
	out *report.Published
}

// target is a kind of thing that a task may publish.
type target struct {
	kind   string
	wanted bool // by the task
	do     func(step, context.Context) error
}

// targets returns the task's targets, in the order in which they are published.
func (p *Publisher) targets() []target {
	settings := p.Task.Publish
	return slices.DeleteFunc([]target{
		{"pull_request", settings.PullRequest != nil, step.pullRequest},
		{"review", settings.Review != nil, step.review},
		{"labels", settings.Labels != nil, step.labels},
		{"comment", settings.Comment != nil, step.comment},
	}, func(t target) bool { return !t.wanted })
}

// skip ends a step that has nothing to do, and says why. It is no failure.
type skip string

func (s skip) Error() string { return string(s) }

// Publish returns an outcome for each thing that the task publishes, up to the first that fails.
func (p *Publisher) Publish(ctx context.Context, run Run) (outcomes []report.Published) {
	if run.Result.Task != p.Task.Name {
		p.Notify(fmt.Sprintf("warning: this is a run of the task %.80q, and is published as one of %q",
			p.mask.String(run.Result.Task), p.Task.Name))
	}
	run.Result.Task = p.Task.Name
	for _, target := range p.targets() {
		out := p.outcome(target.kind)
		err := p.retry(ctx, func() error { return target.do(step{p, run, &out}, ctx) })
		if why, ok := errors.AsType[skip](err); ok {
			out.Action, out.Reason = skipped, string(why)
		} else if err != nil {
			return append(outcomes, p.failed(out, cmp.Or(context.Cause(ctx), err)))
		}
		out.Action = cmp.Or(out.Action, unchanged)
		outcomes = append(outcomes, out)
		if target.kind == "pull_request" {
			run.pullURL = out.URL
		}
	}
	return outcomes
}

// Refuse is the outcome for a run folder that can't be read.
func (p *Publisher) Refuse(err error) []report.Published {
	return []report.Published{p.failed(p.outcome(p.targets()[0].kind), err)}
}

// Skip is the outcome where there is no run to publish.
func (p *Publisher) Skip(reason string) []report.Published {
	out := p.outcome(p.targets()[0].kind)
	out.Action, out.ReasonCode, out.Reason = skipped, "run_failed", reason
	return []report.Published{out}
}

func (p *Publisher) outcome(kind string) report.Published {
	return report.Published{ID: p.Item, Kind: kind, Repo: p.at.Project, DryRun: p.DryRun}
}

func (p *Publisher) failed(out report.Published, err error) report.Published {
	ending := forge.Explain(err, p.at, p.variable)
	out.Action, out.ExitCode, out.ReasonCode = skipped, ending.ExitCode(), ending.Code
	out.Reason, out.Hint = p.mask.String(ending.Reason), p.mask.String(ending.Hint)
	return out
}

// retry runs a step again after a transient failure.
func (p *Publisher) retry(ctx context.Context, step func() error) error {
	for try := 1; ; try++ {
		err := step()
		wait, transient := forge.Transient(err)
		if !transient || try == maxTries || ctx.Err() != nil {
			return err
		}
		wait = max(wait, firstPause<<(try-1))
		p.Notify(p.mask.String(fmt.Sprintf("trying again in %s: %v", wait, err)))
		if !xtime.Sleep(ctx, wait) {
			return context.Cause(ctx)
		}
	}
}

// write makes a change on the forge, unless this is a dry run. The action is noted beforehand, and the
// first one stands: a step that is run again after a lost reply finds its own work done.
func (s step) write(action string, change func() error) error {
	s.out.Action = cmp.Or(s.out.Action, action)
	if s.DryRun {
		return nil
	}
	return change()
}

// post sends a text under its marker, and a shorter one for as long as the forge finds it too long.
func (p *Publisher) post(mark marker, render func(limit int) string, send func(body string) error) error {
	for limit := maxBody; ; limit /= 2 {
		err := send(mark.on(p.mask.String(render(limit))))
		if !forge.TooLong(err) || limit/2 < minBody {
			return err
		}
	}
}

// skipFailed skips a run that didn't exit 0.
func (s step) skipFailed() error {
	s.out.ReasonCode = reason.RunFailed.Code
	return skip(fmt.Sprintf("the run's status is %.40q", s.run.Result.Status))
}

func badRun(format string, args ...any) *event.Ending {
	return reason.BadRun.End("the run is refused: "+format, args...)
}
