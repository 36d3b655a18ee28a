package wire

import (
	"net/http"
	"testing"
	"time"

	"agentrun/agent/model"
)

func TestClassify(t *testing.T) {
	for _, tc := range []struct {
		status int
		body   string
		class  model.Class
		window int
	}{
		{429, `{"error":{"message":"You exceeded your quota","type":"insufficient_quota","code":null}}`, model.Billing, 0},
		{429, `{"error":{"message":"x","code":"project_spend_limit_exceeded"}}`, model.Billing, 0},
		{429, `{"error":{"type":"rate_limit_error","message":"x","details":{"error_code":"enforced_spend_limit_reached"}}}`, model.Billing, 0},
		{400, `{"type":"error","error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, model.Billing, 0},
		{429, `{"error":{"message":"Too many tokens; reduce the length of the messages"}}`, model.RateLimited, 0},
		{400, `[{"error":{"code":400,"message":"API key not valid. Please pass a valid API key."}}]`, model.Auth, 0},
		{400, `{"code":"Client specified an invalid argument","error":"Incorrect API key provided"}`, model.Auth, 0},
		{403, `{"error":{"code":403,"message":"Your input was flagged by moderation"}}`, model.Rejected, 0},
		{400, `{"error":{"message":"prompt is too long: 210000 tokens > 200000 maximum"}}`, model.Overflow, 200000},
		{400, "{\"error\":{\"message\":\"input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000\"}}", model.Overflow, 200000},
		{400, `[{"error":{"message":"The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)."}}]`, model.Overflow, 1048575},
		{400, `{"object":"error","message":"This model's maximum context length is 8192 tokens."}`, model.Overflow, 8192},
		{400, `{"message":"Prompt contains 40000 tokens, too large for model with 32768 maximum context length"}`, model.Overflow, 32768},
		{400, `{"error":"This model's maximum prompt length is 131072 but the request contains 537812 tokens."}`, model.Overflow, 131072},
		{400, `{"error":{"message":"Please reduce the length of the messages or completion."}}`, model.Overflow, 0},
		{500, `{"error":{"type":"exceed_context_size_error","message":"x","n_prompt_tokens":5000,"n_ctx":4096}}`, model.Overflow, 4096},
		{400, `{"error":"prompt too long; exceeded max context length by 90 tokens"}`, model.Overflow, 0},
		{400, `{"error":{"message":"Provider returned error","metadata":{"raw":"prompt is too long: 9000 tokens > 8000 maximum"}}}`, model.Overflow, 8000},
		{413, `Request Entity Too Large`, model.Overflow, 0},
		{400, `{"error":{"message":"Failed to call a function.","code":"tool_use_failed"}}`, model.Broken, 0},
		{422, `{"detail":[{"msg":"Extra inputs are not permitted"}]}`, model.Rejected, 0},
		{500, `{"error":{"message":"tools param requires --jinja flag"}}`, model.Rejected, 0},
		{408, ``, model.Unavailable, 0},
		{409, ``, model.Unavailable, 0},
		{0, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, model.Unavailable, 0},
		{0, `{"type":"error","code":"rate_limit_exceeded","message":"x"}`, model.RateLimited, 0},
		{0, `{"code":"context_length_exceeded","message":"x"}`, model.Overflow, 0},
		{400, `{"error":{"message":"x","type":"too_many_prompt_tokens","code":400}}`, model.Overflow, 0},
		{0, `{"code":"data_residency_mismatch","message":"x"}`, model.Rejected, 0},
		{0, `{"code":"image_too_large","message":"x"}`, model.Rejected, 0},
		{0, `{"code":"invalid_prompt","message":"x"}`, model.Rejected, 0},
	} {
		if e := (&Failure{Status: tc.status, Body: []byte(tc.body)}).classify(); e.Class != tc.class || e.Window != tc.window {
			t.Errorf("%d %s: got %s and window %d, want %s and %d", tc.status, tc.body, e.Class, e.Window, tc.class, tc.window)
		}
	}
}

func TestShouldRetryHeader(t *testing.T) {
	for _, tc := range []struct {
		status    int
		header    string
		transient bool
	}{{400, "true", true}, {503, "false", false}, {401, "true", false}, {402, "true", false}} {
		e := (&Failure{Status: tc.status, Header: http.Header{"X-Should-Retry": {tc.header}}}).classify()
		if e.Class.Transient() != tc.transient {
			t.Errorf("%+v: got %s", tc, e.Class)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for _, tc := range []struct {
		milliseconds, seconds, text string
		want                        time.Duration
	}{
		{"250", "9", "", 250 * time.Millisecond},
		{"", "0.5", "try again in 9s", 500 * time.Millisecond},
		{"", "Fri, 02 Jan 2026 03:05:05 GMT", "", time.Minute},
		{"", "Fri, 02 Jan 2026 03:00:00 GMT", "", 0},
		{"soon", "-3", "", 0},
		{"", "", "please try again in 1m2.5s.", 62500 * time.Millisecond},
		{"", "", `[{"retrydelay": "34s"}]`, 34 * time.Second},
	} {
		header := http.Header{"Retry-After-Ms": {tc.milliseconds}, "Retry-After": {tc.seconds}}
		if got := retryAfter(header, tc.text, now); got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}

func FuzzClassify(f *testing.F) {
	f.Add(400, `[{"error":{"message":"9000 tokens > 8000 maximum, prompt is too long","code":400,"n_ctx":-1}}]`)
	f.Add(429, `{"error":"try again in 1.5s"}`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		if e := (&Failure{Status: status, Body: []byte(body)}).classify(); e.Class == "" || e.Message == "" || e.Window < 0 || e.RetryAfter < 0 {
			t.Errorf("got %+v", e)
		}
	})
}
