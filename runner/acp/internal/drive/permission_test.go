package drive

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/secret"
	"agentrun/internal/spool"
	"agentrun/internal/testenv"
	"agentrun/policy"
	"agentrun/runner"
	"agentrun/tools/workspace"
)

const key = "dummy-key-0123456789"

// newLog returns a transcript under a small policy, and the events that are emitted in the context.
func newLog(t *testing.T) (context.Context, *transcript, *[]event.Event) {
	t.Helper()
	rules, err := policy.New(policy.Config{
		Read:     policy.Section{Deny: []string{"private/**"}},
		Write:    policy.Section{Allow: []string{"src/**"}},
		Terminal: policy.Section{Allow: []string{"go test *"}},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	mask, _ := secret.New(secret.Secret{Name: "KEY", Value: key})
	outputs := &spool.Store{Dir: filepath.Join(t.TempDir(), "outputs"), Mask: mask}
	root := testenv.Dir(t, nil)
	tracker, err := checkpoint.Start(t.Context(), checkpoint.Options{
		Dir: root, Store: filepath.Join(t.TempDir(), "store"), Private: t.TempDir(), ReadOnly: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tracker.Close() })
	ws, err := workspace.Open(workspace.Config{Root: root, Tracker: tracker, Policy: rules, Outputs: outputs})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ws.Close() })
	var events []event.Event
	ctx := event.WithSink(t.Context(), func(e event.Event) { events = append(events, e) })
	return ctx, &transcript{job: runner.Assignment{Workspace: ws, Outputs: outputs}}, &events
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestPermissionIsGivenOnceAndOnlyForWhatThePolicyCanJudge(t *testing.T) {
	const all = "allow_always allow_once reject_always reject_once"
	for _, test := range []struct{ call, options, want string }{
		{`"kind":"edit","rawInput":{"file_path":"src/a.go"}`, all, "allow_once"},
		{`"kind":"edit","rawInput":{"file_path":"src/a.go"}`, "allow_always reject_once", "reject_once"},
		{`"kind":"edit","rawInput":{"file_path":"go.mod"}`, all, "reject_once"},
		{`"kind":"edit","rawInput":{"file_path":"go.mod"}`, "allow_once reject_always", "cancelled"},
		{`"kind":"edit","rawInput":{}`, all, "reject_once"},
		{`"kind":"edit","rawInput":{"path":"src/a.go"},"locations":[{"path":"go.mod"}]`, all, "reject_once"},
		{`"kind":"move","rawInput":{"source":"src/a.go","destination":"a.go"}`, all, "reject_once"},
		{`"kind":"read","rawInput":{"path":"go.mod"}`, all, "allow_once"},
		{`"kind":"read","rawInput":{"path":"private/notes"}`, all, "reject_once"},
		{`"kind":"search","rawInput":{}`, all, "allow_once"},
		{`"kind":"think"`, all, "allow_once"},
		{`"kind":"execute","rawInput":{"command":["go","test","./..."]}`, all, "allow_once"},
		{`"kind":"execute","rawInput":{"command":"go test ./... && make"}`, all, "reject_once"},
		{`"kind":"execute","title":"go test ./..."`, all, "allow_once"},
		{`"kind":"execute","title":"go test ./a…"`, all, "reject_once"},
		{`"kind":"execute","title":"go test ./...","rawInput":{"script":"make"}`, all, "reject_once"},
		{`"kind":"fetch","rawInput":{"url":"https://docs.example/"}`, all, "reject_once"},
		{`"kind":"other","title":"deploy"`, all, "reject_once"},
	} {
		ctx, log, _ := newLog(t)
		request := acp.RequestPermissionRequest{ToolCall: decode[acp.ToolCallUpdate](t, `{"toolCallId":"1",`+test.call+"}")}
		for kind := range strings.FieldsSeq(test.options) {
			option := acp.PermissionOption{OptionId: acp.PermissionOptionId(kind), Kind: acp.PermissionOptionKind(kind)}
			request.Options = append(request.Options, option)
		}
		l := &link{job: log.job, log: log}
		reply, err := l.requestPermission(ctx, request)
		answer, _ := json.Marshal(reply)
		if err != nil || !strings.Contains(string(answer), fmt.Sprintf("%q", test.want)) {
			t.Errorf("%s: got %s, %v; want %s", test.call, answer, err, test.want)
		}
		if refused := test.want != "allow_once"; refused != (len(l.refusals) == 1) {
			t.Errorf("%s: the next turn is told of %q", test.call, l.refusals)
		}
	}
}

func TestATerminalsVariablesJoinItsLineUnlessTheyAreSecret(t *testing.T) {
	mask, _ := secret.New(secret.Secret{Name: "KEY", Value: key})
	for request, want := range map[string]string{
		`"command":"ls | wc"`:                                                  "ls | wc",
		`"command":"echo","args":["a; b"]`:                                     "echo 'a; b'",
		`"command":"ls","env":[{"name":"A","value":"b c"}]`:                    "A='b c' ls",
		`"command":"ls | wc","env":[{"name":"A","value":"b"}]`:                 "A=b bash -c 'ls | wc'",
		`"command":"ls","env":[{"name":"TOKEN","value":"Bearer ` + key + `"}]`: "ls",
		`"command":"ls","env":[{"name":"A;B","value":"c"}]`:                    "",
		`"command":" "`: "",
	} {
		line, err := commandLine(mask, decode[acp.CreateTerminalRequest](t, `{"sessionId":"s",`+request+"}"))
		if line != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", request, line, err, want)
		}
	}
}

func TestReadsAsCommand(t *testing.T) {
	for title, want := range map[string]bool{
		"ls": true, "bash test.sh": true, "./run_tests.sh": true, "npm run build": true,
		"": false, "Run the tests": false, "running tests": false, "bash": false, "shell: ls": false,
		"run_shell_command": false, "developer__shell": false,
	} {
		if got := readsAsCommand(title); got != want {
			t.Errorf("%q: got %t", title, got)
		}
	}
}
