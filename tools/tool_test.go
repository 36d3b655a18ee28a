package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
	"agentrun/tools/workspace"
)

func TestMain(m *testing.M) { workspacetest.Main(m) }

var allowAll = policy.Config{Default: policy.Allow}

// call runs a tool. Arguments that aren't a string are sent as JSON.
func call(t testing.TB, tool Tool, arguments any) Result {
	t.Helper()
	text, ok := arguments.(string)
	if !ok {
		encoded, _ := json.Marshal(arguments)
		text = string(encoded)
	}
	result, err := tool.Run(t.Context(), text)
	if err != nil {
		t.Fatalf("%s(%s): %v", tool.Spec.Name, text, err)
	}
	return result
}

func wantText(t *testing.T, got Result, want string) {
	t.Helper()
	if got.IsError || got.Text != want {
		t.Errorf("got %.600q (error: %v)\nwant %.600q", got.Text, got.IsError, want)
	}
}

func wantParts(t *testing.T, got Result, isError bool, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got.IsError != isError || !strings.Contains(got.Text, part) {
			t.Errorf("got %.600q (error: %v)\nwant %q in it (error: %v)", got.Text, got.IsError, part, isError)
		}
	}
}

func wantFile(t *testing.T, w *workspace.Workspace, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(w.Root(), name)); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func writeProfile() []Tool {
	return []Tool{ReadFile(nil), ListDirectory(nil), FindPath(nil), Grep(nil), EditFile(nil), WriteFile(nil), DeletePath(nil), MovePath(nil), Terminal(nil)}
}

func TestTheWriteProfileIsSmallAndPortable(t *testing.T) {
	var wire []string
	for _, tool := range writeProfile() {
		wire = append(wire, fmt.Sprintf(`{"type":"function","function":{"name":%q,"description":%q,"parameters":%s}}`, tool.Spec.Name, tool.Spec.Description, tool.Spec.Schema))
	}
	all := "[" + strings.Join(wire, ",") + "]"
	t.Logf("%d bytes", len(all))
	if len(all) > 3300 || !json.Valid([]byte(all)) || strings.Contains(all, "null") {
		t.Errorf("%d bytes: %s", len(all), all)
	}
	const want = `{"type":"object","properties":{"path":{"type":"string"},"start_line":{"type":"integer","description":"From 1"},"end_line":{"type":"integer","description":"Inclusive"}},"required":["path"]}`
	if got := string(ReadFile(nil).Spec.Schema); got != want {
		t.Errorf("got %s", got)
	}
}

func TestArgumentsAreChecked(t *testing.T) {
	type input struct {
		Path  string        `json:"path"`
		Count int           `json:"count,omitempty"`
		Edits []replacement `json:"edits,omitempty"`
	}
	echo := New("echo", "", Reads, func(_ context.Context, in input) (Result, error) { return Result{Text: fmt.Sprint(in)}, nil })
	for arguments, want := range map[string]string{
		`{"path": "a", "count": null, "edits": null}`:                         "{a 0 []}",
		`{"path": "1", "count": "7"}`:                                         "{1 7 []}",
		`{"path": "a", "count": 7.0}`:                                         "{a 7 []}",
		`{"path": "a", "edits": "[{\"old_text\":\"x\",\"new_text\":\"y\"}]"}`: "{a 0 [{x y}]}",
	} {
		wantText(t, call(t, echo, arguments), want)
	}
	for arguments, want := range map[string]string{
		``:                               `the required parameter "path" is missing`,
		`{"path": "a`:                    "cut off",
		`{"path": a}`:                    "not valid JSON: invalid character 'a'",
		`{"path": "a"}{"path": "b"}`:     "one object",
		`["a"]`:                          "the arguments must be an object, not an array",
		`{"path": null}`:                 `"path" must be a string, not null`,
		`{"path": 1}`:                    `"path" must be a string, not an integer`,
		`{"Path": "a"}`:                  `unknown parameter "Path" (known: path, count, edits)`,
		`{"path": "a", "count": "many"}`: `"count" must be an integer, not a string`,
		`{"path": "a", "count": 1.5}`:    `"count" must be an integer, not a number`,
		`{"path": "a", "edits": [{"old_text": "x"}]}`: `"edits[0].new_text" is missing`,
		strings.Repeat("[", 100_000):                  "not valid JSON",
	} {
		wantParts(t, call(t, echo, arguments), true, "echo did not run", want, `{"path": "..."}`)
	}
}

func TestFromSchema(t *testing.T) {
	tool := func(schema string) Tool {
		return FromSchema(event.ToolSpec{Name: "t", Schema: json.RawMessage(schema)}, Asks, func(_ context.Context, raw json.RawMessage) (Result, error) {
			return Result{Text: string(raw)}, nil
		})
	}
	strict := tool(`{"$schema": "http://json-schema.org/draft-07/schema#", "type": "object",
		"properties": {"n": {"type": "integer", "minimum": 1}, "note": {"type": ["string", "null"]}}}`)
	wantText(t, call(t, strict, ""), "{}")
	wantText(t, call(t, strict, `{"z": 1, "n": 12345678901234567890}`), `{"z": 1, "n": 12345678901234567890}`)
	wantText(t, call(t, strict, `{"n": null, "note": null}`), `{"note":null}`)
	wantParts(t, call(t, strict, `{"n": 0}`), true, "minimum")
	wantParts(t, call(t, strict, `{"n": "1"}`), true, "must be an integer")

	cents := tool(`{"properties": {"price": {"multipleOf": 0.01}, "tip": {"oneOf": [{"$ref": "#/$defs/dime"}, {"type": "string"}]}},
		"$defs": {"dime": {"type": "number", "multipleOf": 0.1}}}`)
	wantText(t, call(t, cents, `{"price": 19.99, "tip": 0.3}`), `{"price": 19.99, "tip": 0.3}`)
	wantParts(t, call(t, cents, `{"price": 19.995}`), true, `"price" must be a multiple of 0.01`)
	wantParts(t, call(t, cents, `{"price": 0.35, "tip": 0.35}`), true, "tip")

	// What the validator can't read is left to the tool's server.
	lookAhead := tool(`{"type": "object", "properties": {"s": {"type": "string", "pattern": "(?=a)"}}, "required": ["s"]}`)
	wantText(t, call(t, lookAhead, `{"s": "a"}`), `{"s": "a"}`)
	wantParts(t, call(t, lookAhead, `{}`), true, `"s" is missing`)

	// So is what it would follow for ever. OpenAPI's way to write inheritance is such a loop.
	pets := tool(`{"properties": {"pet": {"$ref": "#/$defs/pet"}}, "required": ["pet"],
		"$defs": {"pet": {"oneOf": [{"$ref": "#/$defs/cat"}]}, "cat": {"allOf": [{"$ref": "#/$defs/pet"}]}}}`)
	wantText(t, call(t, pets, `{"pet": {}}`), `{"pet": {}}`)
	wantParts(t, call(t, pets, `{}`), true, `"pet" is missing`)
}

func TestOnlyEndingsAndCancellationAreErrors(t *testing.T) {
	failing := func(err error) Tool {
		return New("t", "", Reads, func(context.Context, struct{}) (Result, error) { return Result{}, err })
	}
	wantParts(t, call(t, failing(context.DeadlineExceeded), "{}"), true, "deadline") // the tool's own, not the run's

	ending := reason.DiskFull.End("full")
	if _, err := failing(fmt.Errorf("wrapped: %w", ending)).Run(t.Context(), "{}"); !errors.Is(err, ending) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := failing(nil).Run(ctx, "{}"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
