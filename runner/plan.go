package runner

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/agent/model"
	"agentrun/agent/model/provider"
	"agentrun/agent/model/script"
	"agentrun/internal/catalogue"
	"agentrun/internal/fspath"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/resume"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// plan is everything that is settled before a run starts. Making one changes nothing.
type plan struct {
	checkout.Rules

	models     []*model.Model
	ladder     []*model.Model // of the attempts after the first
	summarizer *model.Model
	scripted   bool

	warnings []string
}

// newRules makes the part of a plan that needs no key.
func newRules(t *task.Task, opts Options) (p *plan, err error) {
	p = &plan{Rules: checkout.Rules{Protected: append([]string{t.File}, t.Sources...), Exclude: opts.Exclude}}
	if p.Task, err = t.Under(opts.Org); err != nil {
		return nil, err
	}
	if p.Workspace, err = Folder(cmp.Or(opts.Workspace, t.Workspace.Path)); err != nil {
		return nil, err
	}
	if p.Policy, err = p.Task.Judge(opts.Org, p.Workspace); err != nil {
		return nil, err
	}
	if opts.Org != nil {
		p.Protected = append(p.Protected, opts.Org.File)
	}
	if file := os.Getenv(catalogue.Variable); file != "" { // its prices enforce limits.cost_usd
		file, _ = filepath.Abs(file)
		p.Protected = append(p.Protected, file)
	}
	for i, path := range p.Protected {
		p.Links = appendLinks(path, p.Links)
		p.Protected[i], _ = fspath.Real(path)
	}
	return p, nil
}

func newPlan(t *task.Task, opts Options) (*plan, error) {
	p, err := newRules(t, opts)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(p.openModels(opts), p.findSecrets(t)); err != nil {
		return nil, err
	}
	return p, nil
}

// Ready returns the error with which Run would refuse the task, such as a missing key. It changes nothing.
func Ready(t *task.Task, opts Options) error {
	_, err := newPlan(t, opts)
	return err
}

func (p *plan) modelID() string {
	if p.Task.Agent != nil {
		return agentPrefix + filepath.Base(p.Task.Agent.Command[0])
	}
	return p.models[0].ID
}

// digest identifies a resolved task. It hashes the masked text, so it reveals no secret, and stays the same
// when a secret is rotated.
func (p *plan) digest(t *task.Task) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(p.Mask.JSON(resume.CanonicalTask(*t)))))
}

func (p *plan) openModels(opts Options) error {
	switch hasAgent := p.Task.Agent != nil; {
	case hasAgent && opts.Driver == nil:
		return usageError("this command can't run a task with an agent", "use model in place of agent")
	case hasAgent && opts.Replay != "":
		return usageError("--replay stands in for a model, and the task runs an agent", "leave it out")
	case hasAgent:
		return nil
	case opts.Replay != "":
		return p.planReplay(opts.Replay)
	}
	p.warnings = append(p.warnings, p.Task.ModelWarnings()...)
	var problems []error
	open := func(m task.Model) *model.Model {
		opened, err := provider.Open(m.Config(), os.Getenv)
		problems = append(problems, err)
		return opened
	}
	for _, m := range append([]task.Model{p.Task.Model}, p.Task.FallbackModels...) {
		p.models = append(p.models, open(m))
	}
	for i, m := range p.Task.Attempts.Models { // so that a missing key is found before anything is spent
		if i > 0 {
			p.ladder = append(p.ladder, open(m))
		}
	}
	if own := p.Task.Compaction.Model; own != nil {
		p.summarizer = open(*own)
	}
	p.scripted = p.Task.Model.Provider == "script"
	return errors.Join(problems...)
}

// planReplay lets the replies of the run in dir stand in for the model.
func (p *plan) planReplay(dir string) error {
	stored, err := runlog.Load(dir)
	if err != nil {
		return err
	}
	if strings.HasPrefix(stored.Started().Model, agentPrefix) {
		return usageError("the run of an agent can't be replayed: the tools were its own",
			"agentrun apply applies its patch")
	}
	p.models = []*model.Model{{ID: "script/replay", Client: script.Replay(stored.Events), Price: &model.Price{}}}
	p.scripted = true
	return nil
}

// appendLinks adds to found the links that path leads through. Whoever could replace one could swap the file.
func appendLinks(path string, found []string) []string {
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		target, err := os.Readlink(path)
		if err != nil {
			continue
		}
		folder, _ := fspath.Real(filepath.Dir(path))
		if link := filepath.Join(folder, filepath.Base(path)); !slices.Contains(found, link) {
			found = appendLinks(fspath.From(folder, target), append(found, link))
		}
	}
	return found
}

// Folder returns the real, absolute path of a workspace. The empty string is the current folder.
func Folder(dir string) (string, error) {
	path, err := fspath.Real(dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", usageError(fmt.Sprintf("the workspace %s is not a folder", path), "name one with -C, or in workspace.path")
	}
	return path, nil
}
