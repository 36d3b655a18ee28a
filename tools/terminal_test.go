package tools

import (
	"testing"

	"agentrun/policy"
	"agentrun/tools/internal/workspacetest"
)

func TestTerminal(t *testing.T) {
	t.Parallel()
	rules := policy.Config{Terminal: policy.Section{Allow: []string{"cat *", "sleep *"}}}
	terminal := Terminal(workspacetest.New(t, rules, map[string]string{"sub/a": "hello\n"}))
	wantText(t, call(t, terminal, `{"command": "cat a", "cd": "sub", "timeout_seconds": 99999999999}`), "hello\n[exit status 0]")
	wantText(t, call(t, terminal, `{"command": "true"}`), "[exit status 0, no output]")
	wantParts(t, call(t, terminal, `{"command": "cat a"}`), true, "[exit status 1]")
	wantParts(t, call(t, terminal, `{"command": "sleep 30", "timeout_seconds": 1}`), true, "after 1s")
	wantParts(t, call(t, terminal, `{"command": "ls"}`), true, "policy.default")
	wantParts(t, call(t, terminal, `{"command": " "}`), true, "A right call")
}
