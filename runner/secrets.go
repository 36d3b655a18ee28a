package runner

import (
	"net/url"
	"os"
	"slices"
	"strings"

	"agentrun/agent/model/provider"
	"agentrun/internal/envsubst"
	"agentrun/internal/secret"
	"agentrun/runner/task"
)

// repoToken names the token in the address of workspace.repo, in its mask and for resume.
const repoToken = "REPO_TOKEN"

// modelsOf lists every model that the task names.
func modelsOf(t *task.Task) []task.Model {
	models := slices.Concat([]task.Model{t.Model}, t.FallbackModels, t.Attempts.Models)
	if t.Compaction.Model != nil {
		models = append(models, *t.Compaction.Model)
	}
	return models
}

// keyVariables names the environment variables that no command gets.
func keyVariables(t *task.Task) []string {
	keys := append(t.TokenVariables(), t.Withheld...)
	if t.Agent != nil {
		return append(keys, t.Agent.PassEnv...)
	}
	for _, m := range modelsOf(t) {
		keys = append(keys, provider.SecretVariables(m.Config())...)
	}
	return keys
}

// neededVariables names those that a run can't start without. A model's key is not among them: its provider knows best.
func neededVariables(t *task.Task) (needed []string) {
	if t.Agent != nil {
		needed = slices.Clone(t.Agent.PassEnv)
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
	return needed
}

// maskedVariables names, in order, all whose values are masked.
func maskedVariables(t *task.Task) []string {
	names := slices.Concat(keyVariables(t), neededVariables(t), t.Secrets)
	if t.Workspace.Repo != "" { // masked, but withheld from commands only if the task has token_env
		names = append(names, t.Workspace.RepoTokenEnv())
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// findSecrets makes the masker, and finds the variables that no command may get. It takes the whole task, since
// the secrets of a part that the plan leaves out are in the environment all the same.
func (p *plan) findSecrets(t *task.Task) error {
	for _, name := range neededVariables(p.Task) {
		if os.Getenv(name) == "" {
			return usageError("the task needs the environment variable "+name+", which is not set", "export "+name)
		}
	}

	var secrets []secret.Secret
	for _, name := range maskedVariables(t) {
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
	keys := keyVariables(t)
	p.Unset = keys
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(keys, func(key string) bool {
			return os.Getenv(key) != "" && !slices.Contains(tooShort, key) && strings.Contains(value, os.Getenv(key))
		}) {
			p.Unset = append(p.Unset, name)
		}
	}
	p.guardSignIns(modelsOf(t))
	return nil
}
