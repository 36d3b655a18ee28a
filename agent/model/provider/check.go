package provider

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"agentrun/agent/model/script"
	"agentrun/internal/catalogue"
)

// Problem is a fault in a Config.
type Problem struct {
	Key           string // the task's key, under model
	Message, Hint string
}

// Check finds every fault that shows without the environment or the network.
func Check(cfg Config) []Problem {
	problems := checkSettings(cfg)
	if cfg.Provider == scriptProvider && cfg.Script != "" {
		if _, err := script.Load(cfg.Script); err != nil {
			for line := range strings.Lines(err.Error()) {
				problems = append(problems, Problem{Key: "script", Message: strings.TrimSpace(line)})
			}
		}
	}
	return problems
}

type checker struct{ problems []Problem }

func (c *checker) require(ok bool, key, message, hint string) {
	if !ok {
		c.problems = append(c.problems, Problem{key, message, hint})
	}
}

func checkSettings(cfg Config) []Problem {
	r, ok := find(cfg)
	if !ok {
		return []Problem{{"provider", fmt.Sprintf("unknown provider %q", cfg.Provider), providerHint(cfg.Provider)}}
	}
	var c checker
	if _, err := catalogue.Current(Names()); err != nil {
		c.require(false, "name", err.Error(), "mend the file, or unset the variable")
	}
	c.require(cfg.ContextWindow >= 0, "context_window", "context_window is negative", "give a number of tokens")
	c.require(cfg.MaxOutputTokens >= 0, "max_output_tokens", "max_output_tokens is negative", "give a number of tokens")
	c.require(cfg.IdleTimeout >= 0, "idle_timeout", "idle_timeout is negative", "give a duration such as 5m")
	c.require(cfg.MaxRetries == nil || *cfg.MaxRetries >= 0, "max_retries",
		"max_retries is negative", "0 turns retries off")
	if p := cfg.Price; p != nil {
		c.require(min(p.Input, p.CachedInput, p.CacheWrite, p.HourCacheWrite, p.Output) >= 0, "price",
			"a price is negative", "give USD per million tokens")
	}
	c.cloud(cfg)
	if r.name == scriptProvider {
		c.script(cfg)
	} else {
		c.endpoint(cfg, r)
		c.request(cfg, r)
		c.keyCommand(cfg, r)
	}
	return c.problems
}

func providerHint(name string) string {
	switch strings.ToLower(name) {
	case "gemini":
		return "use google"
	case "claude":
		return "use anthropic"
	case "aws", "amazon-bedrock":
		return "use bedrock"
	case "gcp", "vertex_ai", "vertex-ai", "google-vertex":
		return "use vertex"
	case "vllm", "llama.cpp", "llamacpp", "litellm", "local":
		return "use openai-compatible, with base_url"
	}
	return "use one of " + strings.Join(Names(), ", ")
}

func (c *checker) script(cfg Config) {
	c.require(cfg.Script != "", "script", "provider script needs a file of replies", "set script to the file's path")
	for _, setting := range []struct {
		key   string
		unset bool
	}{
		{"base_url", cfg.BaseURL == ""}, {"api_key_env", cfg.APIKeyEnv == ""}, {"api", cfg.API == ""},
		{"max_output_tokens", cfg.MaxOutputTokens == 0}, {"temperature", cfg.Temperature == nil},
		{"reasoning", cfg.Reasoning == ""}, {"headers", len(cfg.Headers) == 0},
		{"extra_body", len(cfg.ExtraBody) == 0}, {"idle_timeout", cfg.IdleTimeout == 0},
		{"tool_calls", cfg.ToolCalls != schemaCalls}, {"api_key_command", len(cfg.APIKeyCommand) == 0},
	} {
		c.require(setting.unset, setting.key,
			"provider script sends no requests, so "+setting.key+" has no effect", "remove it")
	}
}

func (c *checker) endpoint(cfg Config, r row) {
	c.require(cfg.Script == "", "script", "only provider script plays a file of replies",
		"remove script, or set provider: script")
	c.require(strings.TrimSpace(cfg.Name) != "", "name", "the model has no name", "write "+r.name+"/NAME, or set name")
	c.require(cfg.API == "" || slices.Contains(r.apis, cfg.API), "api",
		fmt.Sprintf("provider %s has no api %q", r.name, cfg.API), "use "+strings.Join(r.apis, " or ")+", or leave api out")
	// The value stays out of the message: it may be the key itself.
	c.require(cfg.APIKeyEnv == "" || syntax.ValidName(cfg.APIKeyEnv), "api_key_env",
		"api_key_env is not the name of a variable",
		"give a name such as MY_KEY, with no $, and put the key in that variable")

	example := "http://localhost:8080/v1"
	if r.name == "azure" {
		example = "https://RESOURCE.openai.azure.com"
	}
	if cfg.BaseURL == "" {
		c.require(r.origin != "" || isCloud(r.name), "base_url", "provider "+r.name+" needs base_url",
			"set base_url or --base-url, such as "+example)
	} else if _, err := baseURL(cfg, r); err != nil {
		c.require(false, "base_url", err.Error(),
			"give an address such as "+example+"; credentials go in api_key_env or headers")
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Headers)) {
		c.require(name != "" && !strings.ContainsFunc(name, notInHeaderName), "headers",
			fmt.Sprintf("%q is not a header's name", name), "use letters, digits and hyphens")
		c.require(!strings.ContainsFunc(cfg.Headers[name], unicode.IsControl), "headers",
			fmt.Sprintf("header %q holds a line break or another control character", name), "put its value on one line")
	}
}

func notInHeaderName(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}

func (c *checker) request(cfg Config, r row) {
	efforts := []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}
	c.require(cfg.Reasoning == "" || slices.Contains(efforts, cfg.Reasoning), "reasoning",
		fmt.Sprintf("unknown reasoning effort %q", cfg.Reasoning), "use one of "+strings.Join(efforts, ", "))
	if t := cfg.Temperature; t != nil {
		c.require(*t >= 0 && *t <= 2, "temperature", "temperature is not between 0 and 2", "give a number such as 0.2")
	}
	if r.apis[0] == apiMessages && cfg.Reasoning != "" && cfg.Reasoning != "none" {
		c.require(cfg.Temperature == nil || *cfg.Temperature == 1, "temperature",
			"anthropic takes no temperature together with reasoning", "remove one of them")
		c.require(cfg.MaxOutputTokens <= 0 || cfg.MaxOutputTokens >= 2048, "max_output_tokens",
			"max_output_tokens leaves no room for reasoning", "allow at least 2048")
	}
	c.require(slices.Contains([]string{"", nativeCalls, schemaCalls}, cfg.ToolCalls), "tool_calls",
		fmt.Sprintf("unknown tool_calls %q", cfg.ToolCalls), "use native or schema")
	c.require(cfg.ToolCalls != schemaCalls || r.apis[0] != apiMessages, "tool_calls",
		"tool_calls: schema is not for the Messages API", "remove it, or reach a local server as openai-compatible")
	if len(cfg.ExtraBody) == 0 {
		return
	}
	var extra map[string]json.RawMessage
	c.require(json.Unmarshal(cfg.ExtraBody, &extra) == nil, "extra_body",
		"extra_body is not a mapping", "write {KEY: VALUE}")
	written := []string{"model", "stream", "messages", "input", "system", "instructions", "tools"}
	if cfg.ToolCalls == schemaCalls {
		written = append(written, "response_format", "text")
	}
	for _, key := range written {
		_, set := extra[key]
		c.require(!set, "extra_body", "extra_body may not set "+key+", which agentrun writes", "remove it")
	}
}
