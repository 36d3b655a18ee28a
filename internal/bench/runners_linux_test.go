package bench

import (
	"fmt"
	"path/filepath"
	"strings"

	"agentrun/internal/modeltest"
)

// A contender is a runner, set up for one server and one repository.
type contender struct {
	argv, env []string
	home      map[string]string // its settings, as files in its home folder

	// Its own tools' calls.
	shell      func(command string) modeltest.Call
	read, edit modeltest.Call
}

// contenderNames are in the order in which the runners take turns.
var contenderNames = []string{"agentrun", "claude-bare", "codex", "pi"}

const (
	prompt             = "Do the scripted task."
	calcScript         = "a=40000\nb=2001\necho $((a - b))\n"
	wrongSum, rightSum = "a - b", "a + b"
)

func call(tool, format string, args ...any) modeltest.Call {
	return modeltest.Call{Tool: tool, Arguments: fmt.Sprintf(format, args...)}
}

// contender returns the trial's runner. Only agentrun gets a sandbox; the others run as they are fastest.
func (t trial) contender(url string) contender {
	installed := func(pattern string) string {
		pattern = filepath.Join(t.Peers, "node_modules", pattern)
		matches, _ := filepath.Glob(pattern)
		return append(matches, pattern)[0] // if there is none, starting it fails and names the pattern
	}
	shell := func(tool, key string) func(string) modeltest.Call {
		return func(command string) modeltest.Call { return call(tool, `{%q:%q}`, key, command) }
	}
	calc := filepath.Join(t.Workspace, "calc.sh")
	switch t.Runner {
	case "claude-bare":
		return contender{
			argv: []string{
				installed("@anthropic-ai/claude-code-linux-*/claude"), "--bare", "--output-format=stream-json", "--verbose",
				"--permission-mode=acceptEdits", "--allowedTools=Bash,Read,Edit", "-p", prompt,
			},
			env: []string{
				"ANTHROPIC_BASE_URL=" + strings.TrimSuffix(url, "/v1"), "ANTHROPIC_API_KEY=" + modeltest.Key,
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
			},
			shell: shell("Bash", "command"),
			read:  call("Read", `{"file_path":%q}`, calc),
			edit:  call("Edit", `{"file_path":%q,"old_string":%q,"new_string":%q}`, calc, wrongSum, rightSum),
		}
	case "codex":
		const settings = `model = "gpt-5.5"
model_provider = "local"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.local = {name = "local", wire_api = "responses", env_key = "MODEL_KEY", base_url = %q}
`
		const patch = "apply_patch <<'END'\n*** Begin Patch\n*** Update File: calc.sh\n@@\n-echo $((%s))\n+echo $((%s))\n*** End Patch\nEND\n"
		run := shell("exec_command", "cmd")
		return contender{
			argv:  []string{installed("@openai/codex-linux-*/vendor/*/bin/codex"), "exec", "--json", "--sandbox=danger-full-access", prompt},
			home:  map[string]string{".codex/config.toml": fmt.Sprintf(settings, url)},
			shell: run, read: run("cat calc.sh"), edit: run(fmt.Sprintf(patch, wrongSum, rightSum)),
		}
	case "pi":
		const models = `{"providers":{"local":{"api":"openai-completions","apiKey":"MODEL_KEY","baseUrl":%q,"models":[{"id":"test"}]}}}`
		return contender{
			argv:  []string{installed(".bin/pi"), "--mode", "json", "--provider", "local", "--model", "test", "-p", prompt},
			env:   []string{"PI_OFFLINE=1", "PI_TELEMETRY=0"},
			home:  map[string]string{".pi/agent/models.json": fmt.Sprintf(models, url)},
			shell: shell("bash", "command"),
			read:  call("read", `{"path":%q}`, calc),
			edit:  call("edit", `{"path":%q,"edits":[{"oldText":%q,"newText":%q}]}`, calc, wrongSum, rightSum),
		}
	}
	const task = `prompt: %s
model: {provider: openai-compatible, name: test, base_url: %q, api_key_env: MODEL_KEY}
policy: {write: allow, terminal: allow}
sandbox: {backend: bubblewrap}
`
	return contender{
		argv:  []string{t.Binary, filepath.Join(t.Home, "task.yaml"), "--json"},
		home:  map[string]string{"task.yaml": fmt.Sprintf(task, prompt, url)},
		shell: shell("terminal", "command"),
		read:  read("calc.sh", "").Call,
		edit:  edit("calc.sh", wrongSum, rightSum).Call,
	}
}

var workloadNames = []string{"hello", "fix", "steps", "paced", "flood"}

// workload returns the calls that the model makes before it answers. A request repeats each command, so
// empty quotes keep the text that is wanted of its output out of the command itself.
func (c contender) workload(name string) (steps []step) {
	switch name {
	case "fix":
		return []step{{c.read, "a=40000"}, {c.edit, ""}, {c.shell("sh calc.sh"), "42001"}}
	case "steps", "paced":
		for i := range 50 {
			steps = append(steps, step{c.shell(fmt.Sprintf("echo step %d ''done", i)), fmt.Sprintf("step %d done", i)})
		}
	case "flood":
		half := strings.Repeat("x", 50)
		return []step{{c.shell("yes " + half + "''" + half + " | head -c 200000000"), half + half}}
	}
	return steps
}
