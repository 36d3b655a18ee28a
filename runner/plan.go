package runner

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/agent/model"
	"agentrun/agent/model/provider"
	"agentrun/agent/model/script"
	"agentrun/internal/catalogue"
	"agentrun/internal/envsubst"
	"agentrun/internal/fspath"
	"agentrun/internal/secret"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/resume"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// repoToken names the token in the address of workspace.repo, in its mask and for resume.
const repoToken = "REPO_TOKEN"

// plan is everything that is settled before a run starts. Making one changes nothing.
type plan struct {
	checkout.Rules

	models     []*model.Model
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
	if err := errors.Join(p.openModels(opts), p.findSecrets()); err != nil {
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
	if p.Task.Agent != nil {
		return p.planAgent(opts)
	}
	if opts.Replay != "" {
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
	for _, m := range p.Task.Attempts.Models { // so that a missing key is found before anything is spent
		open(m)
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

// findSecrets makes the masker, and finds the variables that no command may get.
func (p *plan) findSecrets() error {
	t := p.Task
	var keys []string
	summarizer := cmp.Or(t.Compaction.Model, &t.Model)
	models := slices.Concat([]task.Model{t.Model, *summarizer}, t.FallbackModels, t.Attempts.Models)
	for _, m := range models {
		keys = append(keys, provider.SecretVariables(m.Config())...)
	}
	var needed []string
	if t.Agent != nil {
		keys, needed = slices.Clone(t.Agent.PassEnv), slices.Clone(t.Agent.PassEnv)
	}
	if t.WebSearch != nil && t.WebSearch.APIKeyEnv != "" {
		needed = append(needed, t.WebSearch.APIKeyEnv)
	}
	if t.Workspace.TokenEnv != "" {
		needed = append(needed, t.Workspace.TokenEnv)
	}
	for _, server := range t.MCP {
		for _, value := range server.Headers {
			needed = append(needed, envsubst.Names(value)...)
		}
	}
	for _, name := range needed {
		if os.Getenv(name) == "" {
			return usageError("the task needs the environment variable "+name+", which is not set", "export "+name)
		}
	}

	keys = append(keys, t.TokenVariables()...)
	masked := slices.Concat(keys, needed, t.Secrets)
	if t.Workspace.Repo != "" { // masked, but withheld from commands only if the task has token_env
		masked = append(masked, t.Workspace.RepoTokenEnv())
	}

	var secrets []secret.Secret
	for _, name := range slices.Compact(slices.Sorted(slices.Values(masked))) {
		for _, value := range slices.Compact([]string{os.Getenv(name), t.Env[name]}) {
			secrets = append(secrets, secret.Secret{Name: name, Value: value})
		}
	}
	if repo, err := url.Parse(t.Workspace.Repo); err == nil && repo.User != nil {
		password, ok := repo.User.Password()
		if !ok {
			password = repo.User.Username() // a bare token
		}
		secrets = append(secrets, secret.Secret{Name: repoToken, Value: password})
	}
	var tooShort []string
	p.Mask, tooShort = secret.New(secrets...)
	for _, name := range tooShort {
		p.warnings = append(p.warnings, name+" is too short to mask safely, so its value is not masked")
	}

	// Commands must not get a key's value under another variable's name either.
	p.Unset = keys
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(keys, func(key string) bool {
			return os.Getenv(key) != "" && !slices.Contains(tooShort, key) && strings.Contains(value, os.Getenv(key))
		}) {
			p.Unset = append(p.Unset, name)
		}
	}
	p.guardSignIns(models)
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
		if !filepath.IsAbs(target) {
			target = filepath.Join(folder, target)
		}
		if link := filepath.Join(folder, filepath.Base(path)); !slices.Contains(found, link) {
			found = appendLinks(target, append(found, link))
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
