package modeltest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// post sends a request with the given history, and returns the status and the body.
func post(t *testing.T, s *Server, format, history string) (int, string) {
	t.Helper()
	path := map[string]string{Chat: "/chat/completions", Responses: "/responses", Messages: "/messages"}[format]
	field := map[string]string{Chat: `"messages"`, Responses: `"store":false,"input"`, Messages: `"max_tokens":9,"messages"`}[format]
	body := fmt.Sprintf(`{"model":"m","stream":true,%s:[{"role":"user","content":"Hi."}%s]}`, field, history)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Anthropic-Version", "2023-06-01")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(answer)
}

func TestRejectsWhatRealServersReject(t *testing.T) {
	const (
		chatCall        = `,{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"f","arguments":"{}"}}]}`
		chatResult      = `,{"role":"tool","tool_call_id":"c","content":"ok"}`
		responsesCall   = `,{"type":"function_call","call_id":"c","name":"f","arguments":"{}"}`
		responsesResult = `,{"type":"function_call_output","call_id":"c","output":"ok"}`
		messagesCall    = `,{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"f","input":{}}]}`
		messagesResult  = `,{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"ok"}]}`
	)
	for _, tc := range [][4]string{
		{Chat, "", chatCall, "no result"},
		{Chat, "", chatResult, "no call"},
		{Chat, "", chatCall + chatResult + chatCall + chatResult, "used twice"},
		{Chat, "", strings.Replace(chatCall, "{}", "{", 1) + chatResult, "not a JSON object"},
		{Chat, "", `,{"role":"assistant","content":""}`, "empty"},
		{Chat, "", chatCall + chatResult, "dropped"},
		{Chat, "google", chatCall + chatResult, "thought_signature"},
		{Chat, "deepseek", chatCall + chatResult, "reasoning_content"},
		{Chat, "mistral", chatCall + chatResult, "nine letters"},
		{Chat, "groq", `,{"role":"assistant","content":"a","reasoning_content":"b"}`, "unsupported"},
		{Responses, "", responsesCall, "no result"},
		{Responses, "", responsesResult, "no call"},
		{Responses, "", responsesCall + responsesResult, "dropped"},
		{Responses, "", `,{"type":"reasoning","id":"r","summary":[],"encrypted_content":"x"}` + responsesCall + responsesResult, "could not be verified"},
		{Responses, "", `,{"type":"reasoning","id":"r","summary":[],"encrypted_content":"` + signature("m", "r") + `"}`, "following item"},
		{Messages, "", messagesCall, "no result"},
		{Messages, "", messagesCall + strings.Replace(messagesResult, "[", `[{"type":"text","text":"First."},`, 1), "no result"},
		{Messages, "", messagesCall + messagesResult, "dropped"},
		{Messages, "", `,{"role":"assistant","content":[{"type":"text","text":" "}]}`, "non-whitespace"},
		{Messages, "", `,{"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":"x"}]}`, "signature"},
	} {
		format, history, want := tc[0], tc[2], tc[3]
		s := Start(Options{Dialect: tc[1], Replies: []Reply{{Reasoning: "Hm.", Calls: []Call{{ID: "c", Tool: "f"}}, Sticky: true}}})
		if status, body := post(t, s, format, ""); status != http.StatusOK || s.Err() != nil {
			t.Errorf("%s: a sound request got %d %s", format, status, body)
		}
		if status, body := post(t, s, format, history); status != http.StatusBadRequest || !strings.Contains(body, want) || s.Err() == nil {
			t.Errorf("%s %s: got %d %s, want %q", format, history, status, body, want)
		}
		s.Close()
	}
}

func TestPlaysAListInOrder(t *testing.T) {
	s := Serve(t, Options{NoRecord: true, Replies: []Reply{{Status: 503, Times: 2}, {Text: "Hi."}}})
	for i, want := range []int{503, 503, 200, 400} {
		if status, body := post(t, s, Chat, ""); status != want {
			t.Errorf("request %d got %d %s", i+1, status, body)
		}
	}
	if s.Count() != 4 || len(s.Requests()) != 0 {
		t.Errorf("counted %d, recorded %d", s.Count(), len(s.Requests()))
	}
}

func TestCheckPrefixes(t *testing.T) {
	const first = `,{"role":"assistant","content":"a"},{"role":"user","content":[{"type":"text","text":"b","cache_control":{"type":"ephemeral"}}]}`
	for second, stable := range map[string]bool{
		`,{"role":"assistant","content":"a"},{"role":"user","content":[{"type":"text","text":"b"}]},{"role":"assistant","content":"c"}`: true,
		strings.Replace(first, `"a"`, `"\u0061"`, 1): false,
		"": false,
	} {
		s := New(t, Reply{Text: "Hi.", Sticky: true})
		post(t, s, Messages, first)
		post(t, s, Messages, second)
		if err := s.CheckPrefixes(); (err == nil) != stable {
			t.Errorf("%s: %v", second, err)
		}
	}
}

func TestParse(t *testing.T) {
	const list = "- {calls: [{tool: f, input: {a: 1}}], delay: 1s, stop: max_tokens}\n- {}\n"
	want := []Reply{{Calls: []Call{{Tool: "f", Input: object{"a": 1}}}, Delay: time.Second, Stop: MaxTokens}, {}}
	for _, text := range []string{list, "replies:\n" + list} {
		if got, err := Parse([]byte(text)); err != nil || !cmp.Equal(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	for _, text := range []string{"- txt: a", "- stop: never"} {
		if _, err := Parse([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
