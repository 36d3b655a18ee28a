package task

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/agent/model"
	"agentrun/agent/model/provider"
	"agentrun/internal/login"
	"agentrun/internal/xslices"
)

// Model is a model and how to reach it.
type Model struct {
	Provider        string            `json:"provider" is:"required" enum:"PROVIDERS" doc:"Who serves the model. script plays replies from a file."`
	Name            string            `json:"name" is:"filled,scalar,short" doc:"The model's name at that provider."`
	BaseURL         string            `json:"base_url,omitzero" syntax:"url" doc:"The API's address. Default: the provider's."`
	APIKeyEnv       string            `json:"api_key_env,omitzero" syntax:"env" doc:"The environment variable that holds the key. Default: the provider's usual one."`
	APIKeyCommand   []string          `json:"api_key_command,omitzero" is:"scalar,argv" doc:"A program and its arguments, which prints the key. It runs outside the sandbox, and again when the key runs out."`
	Region          string            `json:"region,omitzero" doc:"For bedrock and vertex: the cloud's region. Default: the environment's."`
	Project         string            `json:"project,omitzero" is:"scalar" doc:"For vertex: the Google Cloud project. Default: the environment's."`
	API             string            `json:"api,omitzero" enum:"chat,responses,messages" doc:"The wire format, where the provider has several."`
	Script          string            `json:"script,omitzero" doc:"For the provider script: the file of replies, relative to the task file."`
	ContextWindow   int               `json:"context_window,omitzero" is:"positive" doc:"In tokens. Known models don't need it."`
	MaxOutputTokens int               `json:"max_output_tokens,omitzero" is:"positive" doc:"The longest reply, in tokens."`
	Price           *Price            `json:"price,omitzero" doc:"US dollars per million tokens. Known models don't need it."`
	Temperature     *float64          `json:"temperature,omitzero" max:"2" doc:"The sampling temperature, from 0 to 2."`
	Reasoning       string            `json:"reasoning,omitzero" enum:"none,minimal,low,medium,high,xhigh,max" doc:"The reasoning effort."`
	ToolCalls       string            `json:"tool_calls,omitzero" enum:"native,schema" doc:"For a small local model, schema has the server hold each reply to one call. Default: native."`
	Headers         map[string]string `json:"headers,omitzero" keys:"header" is:"scalar" doc:"Further HTTP headers. ${NAME} is filled from the environment."`
	ExtraBody       json.RawMessage   `json:"extra_body,omitzero" doc:"Further fields for each request's body."`
	IdleTimeout     Duration          `json:"idle_timeout,omitzero" doc:"How long a reply may stall before it is asked for again. Default: 5m."`
	MaxRetries      *int              `json:"max_retries,omitzero" doc:"How often a failed request is tried again. Default: 5."`
}

// Price is in US dollars per million tokens.
type Price struct {
	Input          float64  `json:"input" is:"required" doc:"The price of input tokens."`
	CachedInput    *float64 `json:"cached_input,omitzero" doc:"The price of input tokens read from the cache. Default: input."`
	CacheWrite     *float64 `json:"cache_write,omitzero" doc:"The price of input tokens written to the cache. Default: input."`
	HourCacheWrite *float64 `json:"cache_write_1h,omitzero" doc:"The price of input tokens written to the cache for an hour. Default: cache_write."`
	Output         float64  `json:"output" is:"required" doc:"The price of output tokens."`
}

// ID returns provider/name.
func (m Model) ID() string { return m.Provider + "/" + m.Name }

// Config returns what provider.Open takes.
func (m Model) Config() provider.Config {
	cfg := provider.Config{
		Provider: m.Provider, Name: m.Name, BaseURL: m.BaseURL, APIKeyEnv: m.APIKeyEnv, API: m.API, Script: m.Script,
		ContextWindow: m.ContextWindow, MaxOutputTokens: m.MaxOutputTokens,
		Temperature: m.Temperature, Reasoning: m.Reasoning, Headers: m.Headers, ExtraBody: m.ExtraBody,
		IdleTimeout: m.IdleTimeout.Duration, MaxRetries: m.MaxRetries, ToolCalls: m.ToolCalls,
		APIKeyCommand: m.APIKeyCommand, Region: m.Region, Project: m.Project,
	}
	if p := m.Price; p != nil {
		cfg.Price = &model.Price{
			Input: p.Input, CachedInput: *cmp.Or(p.CachedInput, &p.Input), Output: p.Output,
			CacheWrite: *cmp.Or(p.CacheWrite, &p.Input), HourCacheWrite: *cmp.Or(p.HourCacheWrite, new(0.0)),
		}
	}
	return cfg
}

// splitModel reads PROVIDER/NAME, where the name may hold slashes, and for script is a path.
func splitModel(id string) Model {
	kind, name, _ := strings.Cut(id, "/")
	if kind == "script" {
		return Model{Provider: kind, Script: name}
	}
	return Model{Provider: kind, Name: name}
}

func (m *Model) setScript(abs string) {
	m.Script = abs
	m.Name = cmp.Or(m.Name, filepath.Base(abs))
}

// placedModel is one of a task's models, with the key that holds it.
type placedModel struct {
	*Model
	path string
}

// models lists every model that the task may call.
func (t *Task) models() []placedModel {
	var all []placedModel
	if t.Agent == nil && len(t.Attempts.Models) == 0 {
		all = append(all, placedModel{&t.Model, "model"})
	}
	for i := range t.Attempts.Models {
		all = append(all, placedModel{&t.Attempts.Models[i], item("attempts.models", i)})
	}
	for i := range t.FallbackModels {
		all = append(all, placedModel{&t.FallbackModels[i], item("fallback_models", i)})
	}
	if t.Compaction.Model != nil {
		all = append(all, placedModel{t.Compaction.Model, "compaction.model"})
	}
	return all
}

// ModelWarnings says which of the task's models are retired, or take other settings than it gives them.
func (t *Task) ModelWarnings() []string {
	var warnings []string
	for _, m := range t.models() {
		warnings = xslices.AppendNew(warnings, provider.Warnings(m.Config())...)
	}
	return warnings
}

func (b *binding) bindModels() {
	t := b.task
	t.FallbackModels, t.Attempts.Models = slices.Clone(t.FallbackModels), slices.Clone(t.Attempts.Models)
	if m := t.Compaction.Model; m != nil {
		t.Compaction.Model = new(*m)
	}
	for _, m := range t.models() {
		name, whole := b.fill(child(m.path, "name"), m.Name)
		m.Name = name
		if !whole {
			b.unknown = append(b.unknown, m.path)
		}
		if m.Provider == "" && (whole || strings.Contains(name, "/")) {
			*m.Model = splitModel(name)
		}
		if m.Script != "" {
			m.setScript(t.resolve(m.Script))
		}
		m.APIKeyCommand = t.resolveKeyCommand(m.APIKeyCommand)
	}
	shareCloud(t.models())
	if len(t.Attempts.Models) > 0 {
		t.Model = t.Attempts.Models[0]
	} else if b.opts.Model == "" && !b.has("model") {
		b.unknown = append(b.unknown, "model")
		if !b.has("agent") && !b.opts.NoModel {
			b.add("", "the task has no model", "add one, as in model: anthropic/claude-sonnet-5-5, or pass --model")
		}
	}
	b.applyModelFlags()
	b.checkModels()
}

// shareCloud gives a model that names no region or project those of an earlier model of its provider.
// A fallback would otherwise send the conversation to another region than the task chose.
func shareCloud(models []placedModel) {
	for i, m := range models {
		for _, earlier := range models[:i] {
			if earlier.Provider == m.Provider {
				m.Region, m.Project = cmp.Or(m.Region, earlier.Region), cmp.Or(m.Project, earlier.Project)
			}
		}
	}
}

// resolveKeyCommand makes the paths in api_key_command absolute, since it doesn't run in the task's folder.
// They are the program, if it has a slash, and each argument that looks like a file and is one.
func (t *Task) resolveKeyCommand(argv []string) []string {
	argv = slices.Clone(argv)
	for i, word := range argv {
		info, err := os.Stat(t.resolve(word))
		isFile := err == nil && info.Mode().IsRegular() && strings.ContainsAny(word, "./")
		if i == 0 && strings.Contains(word, "/") || i > 0 && isFile {
			argv[i] = t.resolve(word)
		}
	}
	return argv
}

func (b *binding) applyModelFlags() {
	t := b.task
	if id := b.opts.Model; id != "" {
		for _, m := range t.models() {
			t.Withheld = slices.Concat(t.Withheld, provider.SecretVariables(m.Config()))
		}
		if t.Agent != nil {
			t.Withheld = slices.Concat(t.Withheld, t.Agent.PassEnv)
		}
		t.Withheld = slices.DeleteFunc(t.Withheld, func(name string) bool { return slices.Contains(t.PassEnv, name) })
		t.Model, t.FallbackModels, t.Compaction.Model, t.Agent = splitModel(id), nil, nil, nil
		if len(t.Attempts.Models) > 0 {
			t.Attempts.Count, t.Attempts.Models = len(t.Attempts.Models), nil
		}
		if abs, err := filepath.Abs(t.Model.Script); err == nil && t.Model.Script != "" {
			t.Model.setScript(abs)
		}
	}
	switch address, form := b.opts.BaseURL, syntaxes["url"]; {
	case address == "":
	case t.Agent != nil:
		b.add("--base-url", "--base-url is for a model, and the task runs an agent", "remove it, or add --model")
	case len(t.Attempts.Models) > 0:
		b.add("--base-url", "--base-url is for one model, and the task's attempts have several",
			"add --model, or give each its base_url")
	default:
		t.Model.BaseURL = address
		if !form.matches(address) {
			b.add("--base-url", "--base-url must be "+form.what+", not "+quote(address), form.hint)
			b.unknown = append(b.unknown, "--model", "model")
		}
	}
}

func (b *binding) checkModels() {
	t := b.task
	for _, m := range t.models() {
		if b.opts.Model != "" {
			m.path = "--model"
		}
		if b.rejected(m.path) || slices.Contains(b.unknown, m.path) || !b.checkModel(m) {
			continue
		}
		if m.Script != "" && !slices.Contains(t.Sources, m.Script) {
			t.Sources = append(slices.Clip(t.Sources), m.Script)
		}
		if t.Limits.CostUSD > 0 && !provider.Priced(m.Config()) {
			b.add("limits.cost_usd", "limits.cost_usd can't be enforced: the price of "+m.ID()+" is unknown", priceHint)
		}
		for _, name := range provider.SecretVariables(m.Config()) {
			b.checkWithheld(t, name, "the key of "+m.ID(), keyHint)
		}
		for _, name := range login.SignInVariables(m.Provider, m.APIKeyCommand) {
			b.checkNotPassed(t, name, "with which a command could sign in as "+m.ID()+" does",
				"no command gets the model's credentials: remove it, and hand commands theirs under another name")
		}
	}
}

const priceHint = "give the model a price in the task, as in price: {input: 3, output: 15}"

// checkModel reports whether the model can be opened, given its key.
func (b *binding) checkModel(m placedModel) bool {
	if form := syntaxes["model"]; m.Name == "" && !b.has(child(m.path, "provider")) {
		b.add(m.path, m.path+" must be "+form.what+", not "+quote(strings.TrimSuffix(m.ID(), "/")), form.hint)
		return false
	}
	if !slices.Contains(provider.Names(), m.Provider) {
		b.add(m.path, m.path+" names the unknown provider "+quote(m.Provider), didYouMean(m.Provider, provider.Names()))
		return false
	}
	problems := provider.Check(m.Config())
	for _, p := range problems {
		if p.Key == "base_url" && m.BaseURL == "" && m.path == "--model" {
			p.Hint = "pass --base-url"
		}
		b.add(child(m.path, p.Key), m.path+": "+p.Message, p.Hint)
	}
	return len(problems) == 0
}

// grant is what one place in a task hands to commands, or to an MCP server.
type grant struct {
	path    string
	passEnv []string
	env     map[string]string
}

func (t *Task) grants() []grant {
	all := []grant{{"", t.PassEnv, t.Env}}
	for _, server := range slices.Sorted(maps.Keys(t.MCP)) {
		all = append(all, grant{child("mcp", server), t.MCP[server].PassEnv, t.MCP[server].Env})
	}
	return all
}

const keyHint = "no command gets a key: remove it, or let api_key_env name another variable"

// checkWithheld reports wherever the task would hand a key's variable to a command.
func (r *findings) checkWithheld(t *Task, name, what, hint string) {
	r.checkNotPassed(t, name, "which holds "+what, hint)
	for _, g := range t.grants() {
		if _, set := g.env[name]; set {
			path := child(g.path, "env")
			r.add(child(path, name), path+" sets "+name+", which holds "+what, hint)
		}
	}
}

// checkNotPassed reports each pass_env that names the variable.
func (r *findings) checkNotPassed(t *Task, name, why, hint string) {
	for _, g := range t.grants() {
		if i := slices.Index(g.passEnv, name); i >= 0 {
			path := child(g.path, "pass_env")
			r.add(item(path, i), path+" names "+name+", "+why, hint)
		}
	}
}

// checkAgent refuses what can't be enforced on an agent that runs its own loop.
func (b *binding) checkAgent() {
	if b.task.Agent == nil {
		return
	}
	if b.has("model") && !b.rejected("model") {
		b.add("agent", "model and agent are both given", "an agent brings its own model: keep one of them")
	}
	refuse := func(why string, keys ...string) {
		for _, key := range keys {
			if b.has(key) && !b.rejected(key) {
				b.add(key, key+" can't be enforced on an agent, "+why, "remove it, or use model in place of agent")
			}
		}
	}
	refuse("whose requests agentrun never sees", "limits.tokens", "limits.cost_usd", "fallback_models", "compaction")
	refuse("which brings its own tools", "tools", "mcp", "lsp", "web_search", "output_schema")
	refuse("whose changes are judged only when its turn ends", "policy.terminal.unsandboxed")
	if !b.task.ProjectRules {
		refuse("which loads its own rules", "project_rules")
	}
}
