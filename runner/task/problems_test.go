package task_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/runner/task"
)

// A mistake is a file with one problem, on its last line.
type mistake struct {
	form bool // the schema can see it too
	text string
	want string // a part of the message or the hint
}

const form, meaning = true, false

// file puts a prompt and a model before the text, unless it has its own.
func (m mistake) file() string {
	text := m.text
	if !strings.Contains("\n"+text, "\nmod") && !strings.HasPrefix(text, "agent") {
		text = "model: ollama/qwen3\n" + text
	}
	if !strings.Contains("\n"+text, "\npromp") {
		text = "prompt: hi\n" + text
	}
	return text
}

var mistakes = []mistake{
	{form, "promp: hi", "did you mean prompt?"},
	{form, "modl: ollama/x", "did you mean model?"},
	{form, "limits: {maxSteps: 3}", "did you mean steps?"},
	{form, "limits:\n  steps: 1\n  timeout: 3m", "did you mean time?"},
	{form, "system_prompt: x", "did you mean instructions?"},
	{form, "network: all", "it belongs under sandbox"},
	{form, "steps: 3", "it belongs under limits"},
	{form, "policy:\n  checks: [x]", "it belongs at the top level"},
	{form, "sandbox: {colour: red}", "the keys here are backend, network, write, best_effort"},
	{form, "limits: {steps:3}", "space after the colon"},
	{form, "sources: [x]", `unknown key "sources"`},
	{form, "model: {provider: openai, name: x, api_key: sk-1}", "keep the key out of the file"},
	{form, "checks:\n  - {command: make}", "did you mean run?"},
	{form, "checks:\n  - echo done: all", `holds ": " in quotes`},
	{form, "checks: [{name: x}]", "checks[0] lacks run"},
	{form, "confirm: true", "nobody is there to ask"},
	{form, "policy: {terminal: {confirm: [x]}}", "nobody is there to ask"},
	{form, "policy: {write: confirm}", "nobody is there to ask"},
	{form, "policy: {default: ask}", "nobody is there to ask"},
	{form, "policy: {on_deny: confirm}", "so write continue or fail"},
	{form, "policy: {write: {unsandboxed: [x]}}", "it belongs under policy.terminal"},
	{form, "policy: {write: ['*.go']}", "write {allow: [...]}"},
	{form, "expect: change", "did you mean changes?"},
	{form, "verify: true", "use auto, clean or workspace"},
	{form, "sandbox: {backend: bwrap}", "did you mean bubblewrap?"},
	{form, "sandbox: {network: example.com}", `write ["example.com"]`},
	{form, "sandbox: {network: false}", "must be none, all or a list"},
	{form, "model: antropic/x", "did you mean anthropic?"},
	{form, "model: gpt-5", "must be PROVIDER/NAME"},
	{form, "model: {provider: gemini, name: x}", "did you mean google?"},
	{form, "model: {name: x}", "model lacks provider"},
	{form, "model: {provider: ollama, name: x, base_url: 'localhost:1'}", "an http or https URL"},
	{form, "model: {provider: ollama, name: x, price: {input: 1}}", "lacks output"},
	{form, "model: {provider: ollama, name: x, extra_body: text}", "must be a mapping"},
	{form, "limits: {time: 30}", "write 30s for seconds, or 30m for minutes"},
	{form, "limits: {time: 1d}", "must be a duration"},
	{form, "limits: {time: 0s}", "above 0"},
	{form, "limits: {steps: 0}", "above 0"},
	{form, "limits: {steps: 1.5}", "a whole number"},
	{form, "limits: {steps: '3'}", "remove the quotes"},
	{form, "limits: {tokens: 100k}", "digits alone"},
	{form, "limits: {tokens: 1e30}", "can't be above"},
	{form, "limits: {repairs: -1}", "negative"},
	{form, "limits: {changed_files: 0}", "expect: no_changes"},
	{form, "limits: 3", "must be a mapping"},
	{form, "compaction: {threshold: 80}", "can't be above 1"},
	{form, "project_rules: no", "true or false"},
	{form, "prompt: 42", "must be text"},
	{form, "prompt: ' '", "prompt is empty"},
	{form, "prompt: [a]", "must be text, not a list"},
	{form, "checks:", "checks has no value"},
	{form, "checks: make test", `write ["make test"]`},
	{form, "vars:\n  a:", "required: true"},
	{form, "vars: {a: [1]}", "must be text or a mapping"},
	{form, "vars: {a.b: 1}", "not a variable's name"},
	{form, "env: [A=1]", "NAME: VALUE"},
	{form, "pass_env: [$TOKEN]", "no $"},
	{form, "mcp: {a: {command: npx server}}", "list the words"},
	{form, "mcp: {a__b: {command: [x]}}", "not a server's name"},
	{form, "lsp: {go: {command: [gopls], files: []}}", "lsp.go.files is empty"},
	{form, "tools: ['Bash(git *)']", "under policy.terminal"},

	// What YAML makes of the text.
	{meaning, "name: a\nname: b", "also on line 3"},
	{meaning, "env:\n  A: 1\n  A: 2", `duplicate key "A" under env`},
	{meaning, "output_schema: {type: object, type: array}", "duplicate key"},
	{meaning, "vars: {a: 1}\nprompt: {{ vars.a }}", `quotes: "{{ vars.NAME }}"`},
	{meaning, "policy:\n  write:\n    allow: [*.go]", `quotes: "*.go"`},
	{meaning, "limits:\n\tsteps: 3", "a tab"},
	{meaning, "prompt: Fix issue #12 now", "reads as a comment"},
	{meaning, "checks:\n  - ! grep TODO x", "as a tag"},
	{meaning, "limits: {cost_usd: .nan}", "must be a number"},
	{meaning, "output_schema: {maximum: .inf}", "JSON has no value"},

	// Variables.
	{meaning, "vars: {issue: x}\nprompt: |\n  One\n  two {{ vars.isue }}", "did you mean issue?"},
	{meaning, "workspace: {ignore: ['{{ vars.x }}']}", "declare it under vars"},
	{meaning, "vars:\n  issue: {required: true, description: The bug}", "issue is required: The bug"},
	{meaning, "vars: {a: {required: true, default: x}}", "required and has a default"},
	{meaning, "vars:\n  a-b: 1\n  a_b: 2", "both reach commands as $VAR_A_B"},
	{meaning, "vars:\n  a: 1\n  a_file: 2", "both reach commands as $VAR_A_FILE"},
	{meaning, "env: {VAR_A: 1}\nvars: {a: 1}", "which env or pass_env also sets"},
	{meaning, "vars: {my-pkg: x}\nchecks: ['go test {{ vars.my-pkg }}']", `"$VAR_MY_PKG"`},
	{meaning, "vars: {a: x}\npolicy: {write: {deny: ['{{ vars.a }}']}}", "replaced only in prompt"},
	{meaning, "vars: {a: ''}\nprompt: '{{ vars.a }}'", "empty once"},
	{meaning, "vars: {a: ''}\nworkspace: {repo: '{{ vars.a }}'}", "empty once"},
	{meaning, "vars: {a: ''}\nmodel: '{{ vars.a }}'", "must be PROVIDER/NAME"},

	// Contradictions.
	{meaning, "tools: [read_fil]", "did you mean read_file?"},
	{meaning, "tools: [bash]", "did you mean terminal?"},
	{meaning, "tools:\n  - grep\n  - terminal", "allow something under policy.terminal"},
	{meaning, "tools: [write]", "the policy can never allow"},
	{meaning, "policy: {read: deny}\ntools: [ask]", "under policy.read"},
	{meaning, "tools: [diagnostics]", "has no lsp"},
	{meaning, "tools: [web_search]", "has no web_search"},
	{meaning, "tools: [submit_result]", "has no output_schema"},
	{meaning, "project_rules: false\ntools: [skill]", "loads no skills"},
	{meaning, "mcp: {github: {command: [x]}}\ntools: [gihtub__issue]", "did you mean github__issue?"},
	{meaning, "mcp: {a: {command: [x]}}\ntools: [a]", "under policy.mcp"},
	{meaning, "mcp: {a: {command: [x]}}\npolicy: {mcp: {allow: ['a:get']}}\ntools: [a__get, a__put]", "lists a__put"},
	{meaning, "tools: ['a:get']", "here write a__get"},
	{meaning, "tools: [terminal]\npolicy: {terminal: {allow: ['re:(']}}", "policy.terminal.allow[0]"},
	{meaning, "sandbox: {network: ['https://example.com/']}", "sandbox.network[0]"},
	{meaning, "sandbox: {network: [all]}", "without a list"},
	{meaning, "sandbox: {write: [$HOME/.m2]}", "not expanded"},
	{meaning, "lsp: {a: {command: [x], files: ['*.{ts']}}", "not a valid glob"},
	{meaning, "prompt: hi\nprompt_file: p.md", "both given"},
	{meaning, "prompt_file: missing.md", "no such file"},
	{meaning, "output_schema: missing.json", "no such file"},
	{meaning, "output_schema: {properties: {a: {type: strin}}}", "did you mean string?"},
	{meaning, "output_schema: {$ref: 'https://example.com/s.json'}", "not a usable JSON Schema"},
	{meaning, "output_schema: {$schema: 'http://json-schema.org/draft-04/schema#'}", "not a usable JSON Schema"},
	{meaning, "output_schema: {$ref: '#'}", "leads back to itself"},
	{meaning, "output_schema: {$defs: {a: {anyOf: [{$ref: '#/$defs/b'}]}, b: {$ref: '#/$defs/a'}}}", "leads back to itself"},
	{meaning, "model: openai-compatible/x", "needs base_url"},
	{meaning, "model: {provider: script, script: missing.yaml}", "missing.yaml"},
	{meaning, "fallback_models: [openai/unheard-of]\nlimits: {cost_usd: 1}", "price of openai/unheard-of is unknown"},
	{meaning, "compaction: {model: openai/unheard-of}\nlimits: {cost_usd: 1}", "price of openai/unheard-of is unknown"},
	{meaning, "policy: {terminal: allow}\nexpect: changes", "allows no write"},
	{meaning, "policy: {write: allow}\ntools: [ask]\nexpect: changes", "none of the tools"},
	{meaning, "workspace: {path: ., repo: ../x}", "both given"},
	{meaning, "workspace: {ref: main}", "needs workspace.repo"},
	{meaning, "workspace: {repo: 'git@example.com:a/b'}", "for SSH"},
	{meaning, "model: openai/x\npass_env:\n  - A\n  - OPENAI_API_KEY", "holds the key of openai/x"},
	{meaning, "fallback_models: [anthropic/x]\nenv: {ANTHROPIC_API_KEY: x}", "env sets ANTHROPIC_API_KEY"},
	{meaning, "model: openai/x\nmcp: {a: {command: [x], pass_env: [OPENAI_API_KEY]}}", "mcp.a.pass_env names"},
	{meaning, "web_search: {provider: brave, api_key_env: K}\npass_env: [K]", "the key of web_search"},
	{meaning, "web_search: {provider: searxng}", "lacks url"},
	{meaning, "setup: [{run: x, network: none}]", "setup runs outside the sandbox"},
	{meaning, "context: [{file: a, run: b}]", "either file or run"},
	{meaning, "context: [{file: a, timeout: 1s}]", "no effect without run"},
	{meaning, "mcp: {a: {}}", "either command or url"},
	{meaning, "mcp: {a: {url: 'http://127.0.0.1:1', pass_env: [A]}}", "no effect without command"},
	{meaning, "model: ollama/x\nagent: {command: [x]}", "model and agent are both given"},
	{meaning, "agent: {command: ['']}", "names no program"},
}

func problemsOf(t *testing.T, err error) task.Problems {
	t.Helper()
	problems, ok := errors.AsType[task.Problems](err)
	if !ok {
		t.Fatalf("got %v, want Problems", err)
	}
	return problems
}

func wantOne(t *testing.T, err error, file string, line int, want string) {
	t.Helper()
	if p := problemsOf(t, err); len(p) != 1 || p[0].File != file || p[0].Line != line || !strings.Contains(p.Error(), want) {
		t.Errorf("got\n%v\nwant one problem, at %s:%d, with %q", err, file, line, want)
	}
}

func TestOneMistakeIsOneProblem(t *testing.T) {
	for _, m := range mistakes {
		t.Run(m.text, func(t *testing.T) {
			path := save(t, m.file())
			_, err := task.Load(path, task.Options{})
			wantOne(t, err, path, strings.Count(m.file(), "\n")+1, m.want)
		})
	}
}

func TestWhatAnAgentCannotBeHeldTo(t *testing.T) {
	const agent = "prompt: hi\nagent: {command: [other, acp], pass_env: [OPENAI_API_KEY], network: [api.example.com]}\n"
	loaded := load(t, save(t, agent+"limits: {steps: 5, changed_files: 1}\npolicy: {write: allow}\nexpect: changes"), task.Options{})
	same(t, roundTrip(t, loaded), loaded)
	for _, text := range []string{
		"limits: {tokens: 1}", "limits: {cost_usd: 1}", "tools: [grep]", "fallback_models: [ollama/x]", "compaction: {threshold: 0.5}",
		"mcp: {a: {command: [x]}}", "lsp: {a: {command: [x], files: [y]}}", "web_search: {provider: brave, api_key_env: K}",
		"output_schema: {type: object}", "project_rules: false",
	} {
		path := save(t, agent+text)
		_, err := task.Load(path, task.Options{})
		wantOne(t, err, path, 3, "can't be enforced on an agent")
	}
}

func TestEveryProblemComesAtOnceInOrder(t *testing.T) {
	t.Chdir(filepath.Dir(save(t, "prompt_file: p.md\nmodel: opnai/x\ntools: [terminal]\nlimits: {time: 5}\nvars: {issue: x}\n", "p.md", "One\n{{ vars.b }}")))
	_, err := task.Load("task.yaml", task.Options{Vars: map[string]string{"isue": "y"}, Sandbox: "landlok"})
	prompt, _ := filepath.Abs("p.md")
	same(t, problemsOf(t, err).Error(), `task.yaml:2: model names the unknown provider "opnai"
  hint: did you mean openai?
task.yaml:3: tools lists terminal, which the policy can never allow
  hint: allow something under policy.terminal, or remove the tool
task.yaml:4: limits.time needs a unit
  hint: write 5s for seconds, or 5m for minutes
task.yaml:5: the task has no variable "isue"
  hint: did you mean issue?
--sandbox can't be "landlok"
  hint: did you mean landlock?
`+prompt+`:2: {{ vars.b }} names no declared variable
  hint: declare it under vars`)
}

func TestBadFlags(t *testing.T) {
	path := save(t, minimal)
	for want, opts := range map[string]task.Options{
		"--model must be PROVIDER/NAME": {Model: "gpt-5"},
		"did you mean ollama?":          {Model: "olama/x"},
		"pass --base-url":               {Model: "openai-compatible/x"},
		"--base-url must be an http":    {BaseURL: "localhost:1"},
	} {
		_, err := task.Load(path, opts)
		wantOne(t, err, "", 0, want)
	}
	_, err := task.Load(save(t, "prompt: hi\nagent: {command: [x]}"), task.Options{BaseURL: "http://127.0.0.1:1"})
	wantOne(t, err, "", 0, "the task runs an agent")

	path = save(t, minimal+"vars: {a: x}")
	_, err = task.Load(path, task.Options{Vars: map[string]string{"a": "caf\xe9"}})
	wantOne(t, err, path, 3, "not UTF-8")
}

func TestFilesThatAreNoTask(t *testing.T) {
	for _, c := range []struct {
		path string
		line int
		want string
	}{
		{save(t, "# nothing\n"), 1, "agentrun init"},
		{save(t, "- a\n"), 1, "not a list"},
		{save(t, "prompt: hi\n"), 1, "or pass --model"},
		{save(t, "model: ollama/x\n"), 1, "has no prompt"},
		{save(t, minimal+"---\n"+minimal), 3, "second YAML document"},
		{save(t, minimal+strings.Repeat("#", 1<<20)), 0, "limit of 1 MiB"},
		{t.TempDir(), 0, "it is a folder"},
	} {
		_, err := task.Load(c.path, task.Options{})
		wantOne(t, err, c.path, c.line, c.want)
	}
}

func TestAKeyInPlaceOfItsVariableIsNotShown(t *testing.T) {
	_, err := task.Open(save(t, "prompt: hi\nmodel: {provider: openai, name: x, api_key_env: sk-dummy-123}\nsecrets: [sk-dummy-123]"))
	if problems := problemsOf(t, err); len(problems) != 2 || strings.Contains(err.Error(), "dummy") {
		t.Error(err)
	}
}

func TestStatedLimits(t *testing.T) {
	var text strings.Builder
	for i := range 500 {
		fmt.Fprintf(&text, "key%d: 1\n", i)
	}
	_, err := task.Load(save(t, text.String()), task.Options{})
	if problems := problemsOf(t, err); len(problems) != 101 || !strings.Contains(problems[100].Message, "stopped after 100") {
		t.Errorf("got %d problems", len(problems))
	}

	path := save(t, minimal+"checks: ["+strings.Repeat("x,", 1001)+"]")
	_, err = task.Load(path, task.Options{})
	wantOne(t, err, path, 3, "limit of 1000 entries")

	path = save(t, "model: ollama/x\nvars: {a: "+strings.Repeat("x", 500_000)+"}\nprompt: x"+strings.Repeat("{{vars.a}}", 50_000))
	_, err = task.Load(path, task.Options{})
	wantOne(t, err, path, 3, "limit of 64 MiB")
}
