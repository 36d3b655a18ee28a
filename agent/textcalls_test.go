package agent

import (
	"encoding/json"
	"testing"

	"agentrun/internal/event"
)

func TestWritesCall(t *testing.T) {
	specs := []event.ToolSpec{
		{Name: "read_file", Schema: json.RawMessage(`{"properties":{"path":{}}}`)},
		{Name: "fetch", Schema: json.RawMessage(`{"properties":{"url":{}}}`)},
	}
	for _, text := range []string{
		"I'll look.\n<tool_call>\n<function=read_file>\n<parameter=path>a</parameter>\n</function>\n</tool_call>",
		`<tool_call>{"name": "some_other_tool", "arguments": {}}</tool_call> The tests pass.`,
		"<tool_call>read_file\n<arg_key>path</arg_key>",
		"Next:\n```json\n{\n  \"name\": \"read_file\",\n  \"arguments\": {\"path\": \"a\"}\n}\n```",
		`{"type": "function", "name": "read_file", "parameters": {"path": "a"}}`,
		`{"arguments": {"path": "a"}, "name": "read_file"}`,
		`{"tool": "read_file", "path": "a"}`,
		"<function_calls>\n<invoke name=\"read_file\">",
		`[TOOL_CALLS]read_file[ARGS]{"path": "a"}`,
		"<read_file>\n<path>a</path>\n</read_file>",
		`<read_file path="a"/>`,
		"```python\nread_file(path=\"a\")\n```",
		"```\nread_file(\"a.txt\")\n```",
		"```tool_code\nprint(default_api.read_file(path='a'))\n```",
		"```read_file\n{\"path\": \"a\"}\n```",
		`<|channel|>commentary to=functions.read_file <|message|>{"path":"a"}`,
	} {
		if !writesCall(text, specs) {
			t.Errorf("taken for an answer: %q", text)
		}
	}
	for _, text := range []string{
		"Done. I used read_file (twice) to check.",
		"The parser now handles `<tool_call>{...}</tool_call>` and `<function=name>`.",
		"It dropped the <tool_call> tag, and no longer does.",
		"```js\nfetch(url).then(show)\nconst text = read_file(path)\n```",
		"```js\nfetch(\"/api\")\n```",
		"```json\n{\"name\": \"fetch\", \"version\": \"1.0.0\"}\n```",
		`{"name": "deploy", "arguments": {"env": "prod"}}`,
	} {
		if writesCall(text, specs) {
			t.Errorf("taken for a call: %q", text)
		}
	}
}
