package provider

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/agent/model"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

func TestEveryProviderHoldsAConversation(t *testing.T) {
	rows := map[string]struct{ path, header, limit, variable string }{
		"openai-compatible": {"/chat/completions", "", "max_tokens", ""},
		"openai":            {"/v1/responses", "Authorization", "max_output_tokens", "OPENAI_API_KEY"},
		"openai chat":       {"/v1/chat/completions", "Authorization", "max_completion_tokens", "OPENAI_API_KEY"},
		"anthropic":         {"/v1/messages", "X-Api-Key", "max_tokens", "ANTHROPIC_API_KEY"},
		"google":            {"/v1beta/openai/chat/completions", "Authorization", "max_tokens", "GEMINI_API_KEY"},
		"azure":             {"/openai/v1/responses", "Api-Key", "max_output_tokens", "AZURE_OPENAI_API_KEY"},
		"xai":               {"/v1/chat/completions", "Authorization", "max_tokens", "XAI_API_KEY"},
		"mistral":           {"/v1/chat/completions", "Authorization", "max_tokens", "MISTRAL_API_KEY"},
		"openrouter":        {"/api/v1/chat/completions", "Authorization", "max_tokens", "OPENROUTER_API_KEY"},
		"deepseek":          {"/chat/completions", "Authorization", "max_tokens", "DEEPSEEK_API_KEY"},
		"groq":              {"/openai/v1/chat/completions", "Authorization", "max_completion_tokens", "GROQ_API_KEY"},
		"ollama":            {"/v1/chat/completions", "", "max_tokens", ""},
		"lmstudio":          {"/v1/chat/completions", "", "max_tokens", ""},
	}
	for _, name := range Names() {
		if _, ok := rows[name]; !ok && name != scriptProvider && !isCloud(name) { // the clouds have their own
			t.Errorf("%s has no row here", name)
		}
	}
	for label, want := range rows {
		t.Run(label, func(t *testing.T) {
			name, api, _ := strings.Cut(label, " ")
			server := modeltest.Serve(t, options{Dialect: name, Replies: replies{
				{Reasoning: "Look first.", Calls: []call{readA, readB}}, {Calls: []call{readA}}, {Text: "Done."},
			}})
			cfg := Config{Provider: name, Name: "m", API: api, BaseURL: strings.TrimSuffix(server.URL, "/v1"), MaxOutputTokens: 900}
			c := join(t, cfg, server)
			if r := c.step(); r.Reasoning != "Look first." || len(r.Calls) != 2 || r.Usage.InputTokens == 0 {
				t.Errorf("got %+v", r)
			}
			c.throughLog(true)
			c.say("Hurry.")
			c.step()
			c.step()
			sent := c.sent()
			if err := server.CheckPrefixes(); err != nil || sent.URL != want.path || c.field(want.limit) != "900" {
				t.Errorf("%v; sent to %s: %s", err, sent.URL, sent.Body)
			}
			if bytes.Contains(sent.Body, []byte("skip_thought")) {
				t.Errorf("a signature was lost: %s", sent.Body)
			}
			for _, header := range []string{"Authorization", "X-Api-Key", "Api-Key"} {
				if got := sent.Header.Get(header); strings.HasSuffix(got, modeltest.Key) != (header == want.header) {
					t.Errorf("%s: %q", header, got)
				}
			}
			_, err := Open(cfg, func(string) string { return "" })
			if strings.Join(SecretVariables(cfg), "") != want.variable || (err == nil) != (want.variable == "") {
				t.Fatalf("variables %q; with none set: %v", SecretVariables(cfg), err)
			}
			if err != nil && !strings.Contains(err.Error(), want.variable) {
				t.Errorf("%v doesn't name %s", err, want.variable)
			}
		})
	}
}

func TestSettingsOnTheWire(t *testing.T) {
	extra := func(s string) json.RawMessage { return json.RawMessage(s) }
	for _, tc := range []struct {
		cfg  Config
		want map[string]string
	}{
		{Config{Provider: "ollama", Name: "o1-local", Temperature: new(0.0), Reasoning: "low"}, map[string]string{"temperature": "0", "reasoning_effort": `"low"`, "store": "", "prompt_cache_key": ""}},
		{Config{Provider: "ollama", Name: "m", ExtraBody: extra(`{"stream_options":null,"seed":12345678901234567890}`)}, map[string]string{"stream_options": "", "seed": "12345678901234567890"}},
		{Config{Provider: "openai", Name: "gpt-5", API: "chat"}, map[string]string{"prompt_cache_key": `"thread-1"`}},
		{Config{Provider: "openai", Name: "gpt-5", Reasoning: "high"}, map[string]string{"reasoning": `{"effort":"high"}`, "include": `["reasoning.encrypted_content"]`, "prompt_cache_key": `"thread-1"`}},
		{Config{Provider: "openai", Name: "gpt-5", Reasoning: "low", ExtraBody: extra(`{"reasoning":{"summary":"auto"},"prompt_cache_key":null}`)}, map[string]string{"reasoning": `{"effort":"low","summary":"auto"}`, "prompt_cache_key": ""}},
		{Config{Provider: "openai", Name: "gpt-4.1"}, map[string]string{"include": "", "reasoning": "", "temperature": ""}},
		{Config{Provider: "openrouter", Name: "anthropic/m", Reasoning: "low"}, map[string]string{"reasoning": `{"effort":"low"}`, "reasoning_effort": "", "cache_control": `{"type":"ephemeral"}`}},
		{Config{Provider: "openrouter", Name: "qwen/m"}, map[string]string{"cache_control": ""}},
		{Config{Provider: "openrouter", Name: "~anthropic/m-latest"}, map[string]string{"cache_control": `{"type":"ephemeral"}`}},
		{Config{Provider: "anthropic", Name: "claude-sonnet-4-5"}, map[string]string{"max_tokens": "32000", "thinking": ""}},
		{Config{Provider: "anthropic", Name: "claude-sonnet-4-5", Reasoning: "medium"}, map[string]string{"thinking": `{"type":"enabled","budget_tokens":8192}`, "output_config": ""}},
		{Config{Provider: "anthropic", Name: "claude-opus-4-20250514", Reasoning: "max", MaxOutputTokens: 4000}, map[string]string{"thinking": `{"type":"enabled","budget_tokens":3000}`}},
		{Config{Provider: "anthropic", Name: "claude-opus-4-7", Reasoning: "xhigh"}, map[string]string{"thinking": `{"type":"adaptive"}`, "output_config": `{"effort":"xhigh"}`}},
		{Config{Provider: "anthropic", Name: "claude-sonnet-5-5", Reasoning: "minimal"}, map[string]string{"thinking": `{"type":"adaptive"}`, "output_config": `{"effort":"low"}`}},
		{Config{Provider: "anthropic", Name: "claude-sonnet-5-5", Reasoning: "none", Temperature: new(0.0)}, map[string]string{"thinking": `{"type":"between_tools"}`, "temperature": ""}},
		{Config{Provider: "anthropic", Name: "claude-opus-5-5", Reasoning: "none"}, map[string]string{"thinking": `{"type":"adaptive"}`, "output_config": `{"effort":"low"}`}},
		{Config{Provider: "anthropic", Name: "claude-haiku-5-5", Reasoning: "none"}, map[string]string{"thinking": `{"type":"disabled"}`}},
		{Config{Provider: "anthropic", Name: "claude-opus-5-5", Reasoning: "max"}, map[string]string{"max_tokens": "128000"}},
		{Config{Provider: "anthropic", Name: "claude-opus-4-6", Reasoning: "xhigh"}, map[string]string{"output_config": `{"effort":"high"}`}},
		{Config{Provider: "anthropic", Name: "m", Reasoning: "none", ContextWindow: 20000}, map[string]string{"thinking": `{"type":"disabled"}`, "max_tokens": "4000"}},
	} {
		c := start(t, tc.cfg, options{Replies: replies{{Text: "Hi."}}})
		c.step()
		for name, want := range tc.want {
			if got := c.field(name); got != want {
				t.Errorf("%s/%s: %s is %s, want %s", tc.cfg.Provider, tc.cfg.Name, name, got, want)
			}
		}
		if beta := c.sent().Header.Get("Anthropic-Beta"); (beta != "") != strings.Contains(c.field("thinking"), "budget") {
			t.Errorf("%s: anthropic-beta is %q", tc.cfg.Name, beta)
		}
	}
}

func TestFirstRequestHoldsNothingMore(t *testing.T) {
	want := map[string]string{
		modeltest.Chat:      `{"model":"m","messages":[{"role":"system","content":"S"},{"role":"user","content":"U"}],"stream":true,"stream_options":{"include_usage":true}}`,
		modeltest.Responses: `{"include":["reasoning.encrypted_content"],"input":[{"type":"message","role":"user","content":"U"}],"instructions":"S","model":"m","store":false,"stream":true}`,
		modeltest.Messages: `{"model":"m","stream":true,"max_tokens":32000,"system":[{"type":"text","text":"S","cache_control":{"type":"ephemeral"}}],` +
			`"messages":[{"role":"user","content":[{"type":"text","text":"U","cache_control":{"type":"ephemeral"}}]}]}`,
	}
	eachFormat(t, func(t *testing.T, cfg Config) {
		c := start(t, cfg, options{Replies: replies{{Text: "Hi."}}})
		c.req = model.Request{System: "S", Messages: []model.Message{{Role: model.User, Text: "U"}}}
		c.step()
		if sent := c.sent(); string(sent.Body) != want[sent.Format] {
			t.Errorf("sent %s", sent.Body)
		}
	})
}

func TestOnlyTheServerJudgesAModelsName(t *testing.T) {
	for _, name := range []string{"o3-local", "gpt-6-sol", "curie"} {
		cfg := Config{Provider: "openai-compatible", Name: name, MaxOutputTokens: 100, Temperature: new(0.5)}
		c := start(t, cfg, options{Replies: replies{{Text: "Hi."}}})
		c.step()
		if sent := c.sent(); sent.Model != name || c.field("max_tokens") != "100" || bytes.Count(sent.Body, []byte(`"model"`)) != 1 {
			t.Errorf("sent %s", sent.Body)
		}
	}
}

func TestSignaturesFindTheirCallsAmongLookalikes(t *testing.T) {
	const lookalike = `{"role":"assistant"} {"id":"x"}`
	c := start(t, Config{Provider: "google", Name: "m"}, options{Dialect: "google", Replies: replies{
		{Text: lookalike, Calls: []call{{Tool: "read_file", Arguments: `{"id":"x"}`}, readB}, Sticky: true},
	}})
	c.req.System = lookalike
	c.req.Tools[0].Schema = []byte(`{"type":"object","properties":{"id":{"default":{"role":"assistant"}}}}`)
	for range 3 {
		c.step()
	}
	sent := c.sent()
	if sent.System != lookalike || bytes.Count(sent.Body, []byte("thought_signature")) != 2 || bytes.Contains(sent.Body, []byte("skip_")) {
		t.Errorf("sent %s", sent.Body)
	}
}

func TestOnlyOpenRouterIsBelievedAboutCost(t *testing.T) {
	for name, believed := range map[string]bool{"openrouter": true, "openai-compatible": false} {
		c := start(t, Config{Provider: name, Name: "m"}, options{Replies: replies{{Text: "Hi.", Usage: &modeltest.Usage{Input: 1, Cost: new(0.25)}}}})
		if cost := c.step().Usage.CostUSD; (cost != nil && *cost == 0.25) != believed {
			t.Errorf("%s: cost %v", name, cost)
		}
	}
}

func TestKnownTextModelGetsANoteForAnImage(t *testing.T) {
	c := start(t, Config{Provider: "deepseek", Name: "deepseek-v4-pro"}, options{NoImages: true, Replies: replies{{Text: "Hi."}}})
	c.say("Look.", picture)
	c.step()
	if !c.sent().Contains("Look.\n[An image was left out") {
		t.Errorf("sent %s", c.sent().Body)
	}
}

func TestHeaders(t *testing.T) {
	server := modeltest.New(t, reply{Status: 401})
	cfg := Config{Provider: "azure", Name: "m", BaseURL: server.URL + "?api-version=preview", Headers: map[string]string{
		"authorization": "Bearer ${TOKEN}", "X-Plain": "$5 ${not a name} ${",
	}}
	c := join(t, cfg, server)
	hint := c.fails(model.Auth).Hint
	sent := c.sent()
	if h := sent.Header; h.Get("Authorization") != "Bearer "+modeltest.Key || h.Get("Api-Key") != "" || h.Get("X-Plain") != "$5 ${not a name} ${" {
		t.Errorf("sent %v", h)
	}
	if sent.URL != "/v1/responses?api-version=preview" || !strings.Contains(hint, "TOKEN") {
		t.Errorf("sent to %s; hint %q", sent.URL, hint)
	}
	if got := SecretVariables(cfg); !slices.Equal(got, []string{"AZURE_OPENAI_API_KEY", "TOKEN"}) {
		t.Errorf("got %q", got)
	}
	for value, want := range map[string]string{"": "TOKEN is not set", "a\nb": "TOKEN holds a line break"} {
		if _, err := Open(cfg, func(string) string { return value }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", value, err)
		}
	}
	if key, err := secretValue("K", func(string) string { return "abc\r\n" }); key != "abc" || err != nil {
		t.Errorf("a pasted key became %q, %v", key, err)
	}
}

func TestBaseURL(t *testing.T) {
	for _, tc := range [][3]string{
		{"openai", "", "https://api.openai.com/v1"},
		{"openai", "http://h/v1/responses", "http://h/v1"},
		{"anthropic", "http://h/gateway/", "http://h/gateway/v1"},
		{"anthropic", "http://h/v1/", "http://h/v1"},
		{"anthropic", "http://h/api/messages", "http://h/api"},
		{"openai-compatible", "http://h/v1/chat/completions", "http://h/v1"},
		{"azure", "https://h/openai/deployments/d/chat/completions?api-version=1", "https://h/openai/deployments/d?api-version=1"},
	} {
		r, _ := find(Config{Provider: tc[0]})
		if got, err := baseURL(Config{BaseURL: tc[1]}, r); err != nil || got.String() != tc[2] {
			t.Errorf("%q gave %v, %v", tc, got, err)
		}
	}
}

func TestCheck(t *testing.T) {
	dir := testenv.Dir(t, map[string]string{"good.yaml": "replies: [{text: Hi.}]", "bad.yaml": "replies:\n- txt: a\n- {}\n"})
	good := filepath.Join(dir, "good.yaml")
	for _, tc := range []struct {
		cfg        Config
		keys, says string
	}{
		{Config{Provider: "openai", Name: "m"}, "", ""},
		{Config{Provider: "script", Script: good, ContextWindow: 8000}, "", ""},
		{Config{Provider: "gemini"}, "provider", "use google"},
		{Config{Provider: "openai-compatible"}, "name base_url", "--base-url"},
		{Config{Provider: "anthropic", Name: "m", API: "chat"}, "api", "leave api out"},
		{Config{Provider: "openai", Name: "m", BaseURL: "localhost:8080"}, "base_url", "not an http"},
		{Config{Provider: "openai", Name: "m", BaseURL: "http://me:sk-secret@h"}, "base_url", "password"},
		{Config{Provider: "openai", Name: "m", APIKeyEnv: "sk-secret"}, "api_key_env", "not the name"},
		{Config{Provider: "openai", Name: "m", Script: good, Reasoning: "hard", Temperature: new(3.0)}, "script reasoning temperature", "xhigh"},
		{Config{Provider: "openai", Name: "m", Headers: map[string]string{"a b": "c", "d": "e\n"}}, "headers headers", "one line"},
		{Config{Provider: "openai", Name: "m", ExtraBody: json.RawMessage(`{"stream":false}`)}, "extra_body", "may not set stream"},
		{Config{Provider: "openai", Name: "m", ExtraBody: json.RawMessage(`[]`)}, "extra_body", "not a mapping"},
		{Config{Provider: "openai", Name: "m", MaxRetries: new(-1), Price: &model.Price{Output: -1}}, "max_retries price", "negative"},
		{Config{Provider: "anthropic", Name: "m", Reasoning: "low", Temperature: new(0.0), MaxOutputTokens: 500}, "temperature max_output_tokens", "together"},
		{Config{Provider: "script", Reasoning: "low"}, "script reasoning", "no effect"},
		{Config{Provider: "script", Script: filepath.Join(dir, "bad.yaml")}, "script script", "bad.yaml:3: a reply needs"},
	} {
		var keys []string
		var text string
		for _, p := range Check(tc.cfg) {
			keys, text = append(keys, p.Key), text+p.Message+" "+p.Hint+"\n"
		}
		if strings.Join(keys, " ") != tc.keys || !strings.Contains(text, tc.says) || strings.Contains(text, "sk-secret") {
			t.Errorf("%+v: keys %q\n%s", tc.cfg, keys, text)
		}
		if _, err := Open(tc.cfg, dummyEnv); (err == nil) != (tc.keys == "") {
			t.Errorf("%+v: Open disagrees with Check: %v", tc.cfg, err)
		}
	}
}

func TestWindowAndPrice(t *testing.T) {
	script := filepath.Join(testenv.Dir(t, map[string]string{"s.yaml": "replies: [{text: Hi.}]"}), "s.yaml")
	for _, tc := range []struct {
		cfg    Config
		id     string
		window int
		output float64 // its price; -1 if unknown
	}{
		{Config{Provider: "anthropic", Name: "claude-sonnet-4-5"}, "anthropic/claude-sonnet-4-5", 200000, 15},
		{Config{Provider: "anthropic", Name: "claude-sonnet-4-5", ContextWindow: 9, Price: &model.Price{Output: 2}}, "anthropic/claude-sonnet-4-5", 9, 2},
		{Config{Provider: "mistral", Name: "m"}, "mistral/m", 0, -1},
		{Config{Provider: "ollama", Name: "m"}, "ollama/m", 0, 0},
		{Config{Provider: "script", Script: script}, "script/s.yaml", 0, 0},
	} {
		m, err := Open(tc.cfg, dummyEnv)
		if err != nil {
			t.Fatal(err)
		}
		output := -1.0
		if m.Price != nil {
			output = m.Price.Output
		}
		if m.ID != tc.id || m.ContextWindow != tc.window || output != tc.output || Priced(tc.cfg) != (output >= 0) {
			t.Errorf("%+v gave %+v, output price %v", tc.cfg, m, output)
		}
	}
}
