package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/lazy"
)

// Failure is an error in a server's own words.
type Failure struct {
	Status int // 0 for an error inside a stream
	Header http.Header
	Body   []byte
}

func (f *Failure) Error() string { return string(f.Body) }

// StreamFailure wraps an event that reports an error.
func StreamFailure(data []byte) error { return &Failure{Body: bytes.Clone(data)} }

// errorBody covers the many shapes of an error object.
type errorBody struct {
	Error    json.RawMessage `json:"error"`
	Message  Loose           `json:"message"`
	Detail   Loose           `json:"detail"`
	Type     string          `json:"type"`
	Code     Loose           `json:"code"`
	Details  json.RawMessage `json:"details"`
	Window   int             `json:"n_ctx"`
	Metadata struct {
		Raw Loose `json:"raw"` // OpenRouter: the upstream provider's words
	} `json:"metadata"`
}

func parseErrorBody(body []byte) (c errorBody, found bool) {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 { // Gemini
		body = list[0]
	}
	if !IsObject(body) || Unmarshal(body, &c) != nil {
		return c, false
	}
	if inner := c.Error; IsObject(inner) {
		c = errorBody{}
		return c, Unmarshal(inner, &c) == nil
	} else if Present(inner) && c.Message == "" {
		_ = c.Message.UnmarshalJSON(inner) // part of valid JSON
	}
	c.Message = cmp.Or(c.Message, c.Detail)
	return c, c.Message != ""
}

func (f *Failure) classify() *model.Error {
	c, found := parseErrorBody(f.Body)
	if f.Status/100 == 2 && !found {
		return &model.Error{
			Class:   model.Rejected,
			Message: "the answer is not an event stream: " + oneLine(string(f.Body), 200),
			Hint:    "check base_url: it must be an API that can stream",
		}
	}
	words := strings.TrimSpace(string(c.Message + " " + c.Metadata.Raw))
	words = cmp.Or(words, oneLine(string(f.Body), 400), http.StatusText(f.Status))

	e := &model.Error{Message: fmt.Sprintf("HTTP %d: %s", f.Status, words)}
	status := f.Status
	if status < 300 {
		e.Message, status = "the stream reported an error: "+words, c.impliedStatus()
	}
	text := strings.ToLower(strings.Join([]string{c.Type, string(c.Code), words, string(c.Details)}, " "))
	e.Class = classOf(status, text)
	switch retry := f.Header.Get("X-Should-Retry"); {
	case retry == "true" && e.Class == model.Rejected:
		e.Class = model.Unavailable
	case retry == "false" && e.Class.Transient():
		e.Class = model.Rejected
	}
	switch {
	case e.Class.Transient():
		e.RetryAfter = retryAfter(f.Header, text, time.Now())
	case e.Class == model.Overflow:
		e.Window = cmp.Or(max(0, c.Window), namedWindow(text))
	case e.Class == model.Rejected:
		e.Hint = settingHint(text)
	}
	return e
}

// impliedStatus is the status that an error would have had, had it come before the stream began.
func (c errorBody) impliedStatus() int {
	if status, err := strconv.Atoi(string(c.Code)); err == nil && status >= 400 && status < 600 {
		return status
	}
	switch kind := c.Type + " " + string(c.Code); {
	case ContainsAny(kind, "rate_limit", "too_many_requests"):
		return http.StatusTooManyRequests
	case ContainsAny(kind, "authentication", "permission", "invalid_api_key"):
		return http.StatusUnauthorized
	case ContainsAny(kind, "invalid_", "not_found", "request_too_large", "_policy", "unsupported_",
		"image_too_", "image_file_", "image_parse_", "empty_image"):
		return http.StatusBadRequest
	}
	return http.StatusInternalServerError
}

// classOf sorts a failure by its status and its lower-cased text. The order matters.
func classOf(status int, text string) model.Class {
	switch {
	case status == http.StatusPaymentRequired, ContainsAny(text,
		"insufficient_quota", "credit_balance_exhausted", "usage_limit_exceeded", "spend_limit", "billing_error",
		"billing_hard_limit", "credit balance is too low", "insufficient balance", "specified api usage limits",
		"all available credits"):
		return model.Billing
	case status == http.StatusTooManyRequests: // before overflow: throttling also speaks of too many tokens
		return model.RateLimited
	case status == http.StatusForbidden && ContainsAny(text, "moderation", "flagged"):
		return model.Rejected
	case status == http.StatusUnauthorized, status == http.StatusForbidden, ContainsAny(text,
		"api key not valid", "api_key_invalid", "incorrect api key", "pass a valid api key", "api key expired"):
		return model.Auth
	case status == http.StatusRequestEntityTooLarge, ContainsAny(text,
		"context_length_exceeded", "context_window_exceeded", "exceed_context_size", "too_many_prompt_tokens",
		"exceeds the context window", "prompt is too long", "prompt too long", "input is too long",
		"maximum context length", "maximum prompt length", "maximum model length", "exceed context limit",
		"exceeds the available context size", "context size has been exceeded", "reduce the length of the messages",
		"greater than the context length", "context length of only", "context length is only"),
		strings.Contains(text, "input token count") && strings.Contains(text, "exceeds the maximum"):
		return model.Overflow
	case ContainsAny(text, "tool_use_failed", "output_parse_failed"): // Groq: the model wrote a malformed call
		return model.Broken
	case ContainsAny(text, "requires --jinja"): // llama.cpp says so with a 500
		return model.Rejected
	case ContainsAny(text, "data_residency_mismatch"): // the project belongs to another region, whatever the status
		return model.Rejected
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status == 498, // Groq: no capacity
		status >= 500 && status != http.StatusNotImplemented:
		return model.Unavailable
	}
	return model.Rejected
}

func settingHint(text string) string {
	switch {
	case ContainsAny(text, "function tools with reasoning_effort", "only supported in v1/responses"):
		return "set model.api to responses"
	case ContainsAny(text, "data_residency_mismatch"):
		return "set model.base_url to the address of the project's region, such as https://eu.api.openai.com"
	case ContainsAny(text, "enable-auto-tool-choice"):
		return "start vLLM with --enable-auto-tool-choice and --tool-call-parser"
	case ContainsAny(text, "--jinja"):
		return "start llama-server with --jinja"
	case ContainsAny(text, "does not support tools", "support tool use"):
		return "choose a model that can call tools, or set model.tool_calls: schema"
	case ContainsAny(text, "encrypted content is not supported"):
		return "for a model that doesn't reason, set model.extra_body to {include: null}"
	case ContainsAny(text, "stream_options"):
		return "set model.extra_body to {stream_options: null}"
	case ContainsAny(text, "temperature"):
		return "check model.temperature: many reasoning models take none"
	case ContainsAny(text, "max_tokens", "max_completion_tokens", "max_output_tokens"):
		return "check model.max_output_tokens"
	case ContainsAny(text, "effort", "thinking"):
		return "check model.reasoning"
	}
	return ""
}

var windowPattern = lazy.Regexp(`(?:maximum (?:context|prompt|model) length (?:is|of)|context length (?:of|is) only|` +
	`tokens allowed|context size|configured limit of|\d >) \(?(\d{3,9})\b|(\d{3,9}) maximum context length`)

func namedWindow(text string) int {
	match := windowPattern().FindStringSubmatch(strings.ReplaceAll(text, " tokens > ", " > "))
	if match == nil {
		return 0
	}
	window, _ := strconv.Atoi(match[1] + match[2])
	return window
}

var delayPattern = lazy.Regexp(`(?:try again in |retry in |"retrydelay": ?")((?:[\d.]+(?:ms|h|m|s))+)`)

// retryAfter finds the wait that a server asks for, in its headers or else its words.
func retryAfter(header http.Header, text string, now time.Time) time.Duration {
	if d, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil && d >= 0 {
		return d
	}
	if d, err := time.ParseDuration(header.Get("Retry-After") + "s"); err == nil && d >= 0 {
		return d
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return max(0, at.Sub(now))
	}
	if match := delayPattern().FindStringSubmatch(text); match != nil {
		d, _ := time.ParseDuration(match[1])
		return d
	}
	return 0
}

// ContainsAny reports whether the text holds one of the parts.
func ContainsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// WindowFilled is the failure of a reply that ran into the end of the context window.
func WindowFilled() error {
	return StreamFailure([]byte(`{"code":"context_window_exceeded","message":"the reply filled the context window"}`))
}
