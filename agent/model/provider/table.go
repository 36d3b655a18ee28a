package provider

import (
	"strings"

	"agentrun/agent/model/internal/chat"
	"agentrun/internal/xslices"
)

// The wire formats, as the task's api key names them.
const (
	apiChat      = "chat"
	apiResponses = "responses"
	apiMessages  = "messages"
)

const scriptProvider = "script"

// row is all that differs between providers.
type row struct {
	name        string
	origin      string   // "" if the task must give base_url, or for a cloud a region
	path        string   // also added to a base_url that has no path
	apis        []string // the first is the default
	keyVariable string   // "" if no key is sent unless api_key_env is given
	keyHeader   string   // "" for Authorization: Bearer
	free        bool
	chat        chat.Quirks
}

func table() []row {
	chatOnly := []string{apiChat}
	chatFirst, responsesFirst := []string{apiChat, apiResponses}, []string{apiResponses, apiChat}
	gemini := chat.Quirks{NeedsSignature: true, RejectsReasoning: true}
	return []row{
		{name: "openai-compatible", apis: chatFirst},
		{name: "openai", origin: "https://api.openai.com", path: "/v1", apis: responsesFirst,
			keyVariable: "OPENAI_API_KEY", chat: chat.Quirks{MaxCompletionTokens: true, CacheKey: true, ShortIDs: true}},
		{name: "anthropic", origin: "https://api.anthropic.com", path: "/v1", apis: []string{apiMessages},
			keyVariable: "ANTHROPIC_API_KEY", keyHeader: "X-Api-Key"},
		{name: "google", origin: "https://generativelanguage.googleapis.com", path: "/v1beta/openai", apis: chatOnly,
			keyVariable: "GEMINI_API_KEY", chat: gemini},
		{name: "azure", path: "/openai/v1", apis: responsesFirst, keyVariable: "AZURE_OPENAI_API_KEY", keyHeader: "Api-Key",
			chat: chat.Quirks{MaxCompletionTokens: true, ShortIDs: true}},
		{name: "xai", origin: "https://api.x.ai", path: "/v1", apis: chatFirst, keyVariable: "XAI_API_KEY"},
		{name: "mistral", origin: "https://api.mistral.ai", path: "/v1", apis: chatOnly, keyVariable: "MISTRAL_API_KEY",
			chat: chat.Quirks{NineCharacterIDs: true, NoUserAfterTool: true, NoStreamOptions: true, RejectsReasoning: true}},
		{name: "openrouter", origin: "https://openrouter.ai", path: "/api/v1", apis: chatOnly,
			keyVariable: "OPENROUTER_API_KEY", chat: chat.Quirks{ReportsCost: true, ReasoningObject: true, CacheControl: true}},
		{name: "deepseek", origin: "https://api.deepseek.com", apis: chatOnly, keyVariable: "DEEPSEEK_API_KEY",
			chat: chat.Quirks{NeedsReasoning: true}},
		{name: "groq", origin: "https://api.groq.com", path: "/openai/v1", apis: chatOnly, keyVariable: "GROQ_API_KEY",
			chat: chat.Quirks{MaxCompletionTokens: true, RejectsReasoning: true}},
		{name: "ollama", origin: "http://localhost:11434", path: "/v1", apis: chatFirst, free: true},
		{name: "lmstudio", origin: "http://localhost:1234", path: "/v1", apis: chatFirst, free: true},
		{name: bedrockProvider, apis: []string{apiMessages}, keyVariable: "AWS_BEARER_TOKEN_BEDROCK"},
		{name: vertexProvider, path: "/v1", apis: chatOnly, chat: gemini},
		{name: scriptProvider, free: true},
	}
}

// find returns the row of the model's provider. On Vertex the model decides the wire format.
func find(cfg Config) (row, bool) {
	for _, r := range table() {
		if r.name == vertexProvider && strings.HasPrefix(cfg.Name, "claude") {
			r.apis = []string{apiMessages}
		}
		if r.name == cfg.Provider {
			return r, true
		}
	}
	return row{}, false
}

// Names lists the providers.
func Names() []string {
	return xslices.Map(table(), func(r row) string { return r.name })
}
