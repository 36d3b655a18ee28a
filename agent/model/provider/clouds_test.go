package provider

import (
	"strings"
	"testing"

	"agentrun/agent/model"
	"agentrun/internal/modeltest"
)

const profileARN = "arn:aws:bedrock:eu-west-1:000000000000:inference-profile/eu.anthropic.claude-sonnet-5-5"

// startOnCloud gives the model a key, so that no cloud's own sources are asked.
func startOnCloud(t *testing.T, cfg Config, o options) *talk {
	t.Helper()
	server := modeltest.Serve(t, o)
	cfg.BaseURL, cfg.APIKeyEnv, cfg.Region = strings.TrimSuffix(server.URL, "/v1"), "MY_KEY", "eu-1"
	if cfg.Provider == vertexProvider {
		cfg.Project = "p"
	}
	return join(t, cfg, server)
}

func TestCloudsHoldAConversation(t *testing.T) {
	const location = "/v1/projects/p/locations/eu-1"
	for _, tc := range []struct{ provider, name, url, field, value string }{
		{"bedrock", "eu.anthropic.claude-haiku-4-5-20251001-v1:0", "/model/eu.anthropic.claude-haiku-4-5-20251001-v1:0/invoke-with-response-stream",
			"anthropic_beta", `["interleaved-thinking-2025-05-14"]`},
		{"bedrock", profileARN, "/model/" + strings.ReplaceAll(profileARN, "/", "%2F") + "/invoke-with-response-stream",
			"thinking", `{"type":"adaptive"}`},
		{"vertex", "claude-haiku-4-5@20251001", location + "/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict",
			"thinking", `{"type":"enabled","budget_tokens":2048}`},
		{"vertex", "gemini-3.8-flash", location + "/endpoints/openapi/chat/completions", "model", `"google/gemini-3.8-flash"`},
		{"vertex", "google/gemini-3.8-flash", location + "/endpoints/openapi/chat/completions", "model", `"google/gemini-3.8-flash"`},
	} {
		cfg := Config{Provider: tc.provider, Name: tc.name, Reasoning: "low"}
		c := startOnCloud(t, cfg, options{Key: modeltest.Key, Dialect: "google", Replies: replies{
			{Reasoning: "Look first.", Calls: []call{readA, readB}}, {Text: "Done."},
		}})
		if r := c.step(); r.Reasoning != "Look first." || len(r.Calls) != 2 || r.Usage.InputTokens == 0 {
			t.Errorf("%s: got %+v", tc.name, r)
		}
		c.throughLog(true)
		c.step()
		if err := c.server.CheckPrefixes(); err != nil || c.sent().URL != tc.url || c.field(tc.field) != tc.value || !Priced(cfg) {
			t.Errorf("%v; priced: %t; sent to %s: %s", err, Priced(cfg), c.sent().URL, c.sent().Body)
		}
	}
}

func TestCloudFailures(t *testing.T) {
	aws := func(status int, message string) reply {
		return reply{Status: status, Body: `{"message":"` + message + `"}`}
	}
	google := func(status int, message string) reply {
		return reply{Status: status, Body: `[{"error":{"code":400,"message":"` + message + `"}}]`}
	}
	throttled := modeltest.Exception("throttlingException", "Too many tokens, please wait before trying again.")
	for _, tc := range []struct {
		provider string
		answer   reply
		class    model.Class
		hint     string
	}{
		{"bedrock", aws(429, "Too many tokens, please wait before trying again."), model.RateLimited, "quota in eu-1"},
		{"bedrock", reply{Body: throttled}, model.RateLimited, "quota"},
		{"bedrock", reply{Text: "Half", Error: "busy"}, model.Unavailable, ""},
		{"bedrock", reply{Body: modeltest.Exception("validationException", "Input is too long for requested model.")}, model.Overflow, ""},
		{"bedrock", reply{Text: "Half", Cut: true}, model.Broken, ""},
		{"bedrock", reply{Body: throttled[:30]}, model.Broken, ""},
		{"bedrock", reply{Body: strings.Replace(throttled, "many", "MANY", 1)}, model.Broken, ""},
		{"bedrock", aws(424, "The model failed."), model.Unavailable, ""},
		{"bedrock", aws(403, "You don't have access to the model with the specified model ID."), model.Auth, "isn't enabled"},
		{"bedrock", aws(404, "Model use case details have not been submitted for this account."), model.Rejected, "isn't enabled"},
		{"bedrock", aws(400, "The provided model identifier is invalid."), model.Rejected, "model.region"},
		{"bedrock", aws(400, "Invocation of model ID m with on-demand throughput isn’t supported."), model.Rejected, "inference profile"},
		{"bedrock", aws(403, "The security token included in the request is expired"), model.Auth, "renews them"},
		{"bedrock", aws(403, "Signature expired: 20300101T000000Z is now earlier than"), model.Auth, "clock"},
		{"bedrock", aws(403, "User: x is not authorized to perform: bedrock:InvokeModelWithResponseStream"), model.Auth, "allow bedrock:"},
		{"vertex", google(429, "Quota exceeded for aiplatform.googleapis.com/online_prediction_requests_per_base_model"), model.RateLimited, "quota"},
		{"vertex", google(404, "Publisher Model `m` was not found or your project does not have access to it."), model.Rejected, "Model Garden"},
		{"vertex", google(400, "Publisher Model `m` is not servable in region eu-1."), model.Rejected, "isn't served in eu-1"},
		{"vertex", google(403, "Vertex AI API has not been used in project p before or it is disabled."), model.Auth, "services enable"},
		{"vertex", google(403, "Permission 'aiplatform.endpoints.predict' denied on resource"), model.Auth, "roles/aiplatform.user"},
		{"vertex", google(403, "This API method requires billing to be enabled."), model.Billing, "billing"},
		{"vertex", google(401, "Request had invalid authentication credentials."), model.Auth, "MY_KEY"},
	} {
		c := startOnCloud(t, Config{Provider: tc.provider, Name: "claude-sonnet-5-5"}, options{Replies: replies{tc.answer}})
		if e := c.fails(tc.class); !strings.Contains(e.Hint, tc.hint) {
			t.Errorf("%s: the hint is %q, want %q", e.Message, e.Hint, tc.hint)
		}
	}
}

func TestCloudAddresses(t *testing.T) {
	for _, tc := range []struct{ provider, region, env, want string }{
		{"bedrock", "eu-west-1", "AWS_REGION=us-east-1", "https://bedrock-runtime.eu-west-1.amazonaws.com"},
		{"bedrock", "", "AWS_DEFAULT_REGION=us-east-2", "https://bedrock-runtime.us-east-2.amazonaws.com"},
		{"bedrock", "", "AWS_REGION=example.com/", "is not a region's name"},
		{"bedrock", "", "", "needs a region"},
		{"vertex", "", "GOOGLE_CLOUD_PROJECT=p", "https://aiplatform.googleapis.com"},
		{"vertex", "eu", "GOOGLE_CLOUD_PROJECT=p", "https://aiplatform.eu.rep.googleapis.com"},
		{"vertex", "us-east5", "GOOGLE_CLOUD_PROJECT=p", "https://us-east5-aiplatform.googleapis.com"},
		{"vertex", "", "", "needs a project"},
	} {
		none := t.TempDir() + "/none"
		name, value, _ := strings.Cut(tc.env, "=")
		env := map[string]string{name: value, "HOME": none, "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none}
		cfg, err := locate(Config{Provider: tc.provider, Region: tc.region}, func(name string) string { return env[name] })
		if err == nil && cfg.BaseURL != tc.want || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %q, %v", tc, cfg.BaseURL, err)
		}
	}
}

func TestCloudAndCommandSettingsAreChecked(t *testing.T) {
	command := []string{"print-key"}
	for want, cfg := range map[string]Config{
		"only bedrock and vertex":  {Provider: "anthropic", Name: "m", Region: "eu"},
		"only vertex":              {Provider: "bedrock", Name: "m", Project: "p"},
		"not a region's name":      {Provider: "vertex", Name: "m", Region: "example.com/"},
		"serves only Claude":       {Provider: "bedrock", Name: "amazon.nova-pro-v1:0"},
		"names no program":         {Provider: "openai", Name: "m", APIKeyCommand: []string{""}},
		"both given":               {Provider: "openai", Name: "m", APIKeyCommand: command, APIKeyEnv: "KEY"},
		"would take the place":     {Provider: "openai", Name: "m", APIKeyCommand: command, Headers: map[string]string{"authorization": "x"}},
		"api_key_command has no e": {Provider: "script", Script: "replies.yaml", APIKeyCommand: command},
	} {
		if problems := checkSettings(cfg); len(problems) != 1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("got %v, want %q", problems, want)
		}
	}
}
