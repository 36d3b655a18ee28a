package task_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"agentrun/policy"
	"agentrun/runner/task"
	"agentrun/sandbox"
)

func loadOrg(t *testing.T, text string) *task.Org {
	t.Helper()
	org, err := task.LoadOrg(save(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return org
}

// under also checks that the task itself stays as it was, and that a second time changes nothing.
func under(t *testing.T, taskText, orgText string) *task.Task {
	t.Helper()
	original, org := load(t, save(t, taskText), task.Options{Unbound: true}), loadOrg(t, orgText)
	before := roundTrip(t, original)
	once, err := original.Under(org)
	if err != nil {
		t.Fatal(err)
	}
	same(t, original, before)
	twice, err := once.Under(org)
	if err != nil {
		t.Fatal(err)
	}
	same(t, twice, once)
	return once
}

func TestWhatAnOrgLeavesOutIsNotRestricted(t *testing.T) {
	everything := read(t, "testdata/everything.yaml")
	want := load(t, "testdata/everything.yaml", task.Options{Unbound: true})
	for _, org := range []string{"policy: {}", "sandbox: {network: all, backend: none}\npolicy: {on_deny: continue}", "limits: {steps: 1000, repairs: 9}"} {
		got := under(t, everything, org)
		got.File = want.File
		same(t, got, want)
	}
}

func TestTheLowerLimitHolds(t *testing.T) {
	got := under(t, minimal+"limits: {steps: 500, tokens: 10, time: 2h}\nchecks: [a, {run: b, timeout: 1h}]\nsetup: [{run: c, timeout: 1h}]",
		"limits: {tokens: 20, time: 1h, command_time: 1m, repairs: 0, cost_usd: 2, changed_files: 3, changed_lines: 4}\npolicy: {on_deny: fail}")
	minute := duration(time.Minute)
	same(t, got.Limits, task.Limits{Steps: 500, Tokens: 10, Time: duration(time.Hour), CommandTime: minute, CostUSD: 2, ChangedFiles: 3, ChangedLines: 4})
	same(t, []task.Duration{got.Checks[0].Timeout, got.Checks[1].Timeout, got.Setup[0].Timeout}, []task.Duration{{}, minute, minute})
	same(t, got.Policy.OnDeny, "fail")
}

func TestEveryNetworkIsNarrowed(t *testing.T) {
	got := under(t, `prompt: hi
agent: {command: [x], network: all}
sandbox: {network: [a.example.com, other.test], best_effort: true}
setup: [{run: x, network: all}]
prepare: [{run: x, network: all}]
skip_if: {run: x, network: all}
context: [{run: x, network: all}]
checks: [{run: x, network: all}, {run: x, network: none}, x]
`, "sandbox: {network: ['*.example.com']}")
	same(t, got.Sandbox, task.Sandbox{Backend: "auto", Network: sandbox.Network{Hosts: []string{"a.example.com"}}})
	for _, network := range []*sandbox.Network{&got.Agent.Network, got.Prepare[0].Network, got.SkipIf.Network, got.Context[0].Run.Network, got.Checks[0].Network} {
		same(t, network, &sandbox.Network{Hosts: []string{"*.example.com"}})
	}
	same(t, []*sandbox.Network{got.Checks[1].Network, got.Checks[2].Network}, []*sandbox.Network{{}, nil})
	same(t, got.Setup[0].Network, &sandbox.Network{All: true}) // no sandbox holds it
}

func TestWritablePathsAreNarrowed(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	if err := errors.Join(os.Mkdir(home+"/cache", 0o700), os.Symlink(home, home+"/cache/up"), os.Symlink(home+"/new", home+"/cache/dangling")); err != nil {
		t.Fatal(err)
	}
	const paths = "sandbox: {write: [~/cache/go, ~/cache/../x, ~/cache2, ~/cache/up/x, ~/cache/dangling, ~/data, ../x, ../y]}"
	same(t, under(t, minimal+paths, "sandbox: {write: ["+home+"/cache, ~/data/small, ../y]}").Sandbox.Write, []string{"~/cache/go", "~/data/small", "../y"})
	same(t, under(t, minimal+paths, "sandbox: {write: []}").Sandbox.Write, nil)
}

func TestANamedBackendHolds(t *testing.T) {
	const lenient = minimal + "sandbox: {best_effort: true}"
	same(t, under(t, lenient, "sandbox: {backend: bubblewrap}").Sandbox, task.Sandbox{Backend: "bubblewrap"})
	same(t, under(t, lenient, "sandbox: {best_effort: false}").Sandbox.BestEffort, false)
	same(t, under(t, lenient, "sandbox: {network: none, best_effort: true}").Sandbox.BestEffort, true)
	same(t, under(t, minimal, "sandbox: {best_effort: true}").Sandbox.BestEffort, false)
}

func TestWhatCannotHoldTogether(t *testing.T) {
	const agent = "prompt: hi\nagent: {command: [x]}"
	for _, c := range []struct{ task, backend, org, want string }{
		{minimal, "none", "sandbox: {backend: auto}", "sandbox.backend needs a sandbox"},
		{minimal, "none", "sandbox: {network: none, best_effort: true}", "sandbox.network needs a sandbox"},
		{minimal, "none", "sandbox: {write: []}", "sandbox.write needs a sandbox"},
		{minimal, "none", "policy: {read: {deny: [secrets/]}}", "policy.read needs a sandbox"},
		{minimal, "landlock", "sandbox: {backend: bubblewrap}", "requires the sandbox bubblewrap"},
		{minimal + "fallback_models: [openai/unheard-of]", "", "limits: {cost_usd: 1}", "price of openai/unheard-of"},
		{agent, "", "limits: {tokens: 1}", "on an agent"},
		{agent, "", "limits: {cost_usd: 1}", "on an agent"},
	} {
		org := loadOrg(t, "# rules\n"+c.org)
		_, err := load(t, save(t, c.task), task.Options{Sandbox: c.backend}).Under(org)
		wantOne(t, err, org.File, 2, c.want)
	}
}

func TestBothMustAllow(t *testing.T) {
	loaded := load(t, save(t, minimal+"policy: {terminal: {allow: ['make *', 'docker *'], unsandboxed: ['docker *']}}"), task.Options{})
	for _, c := range []struct {
		org, command  string
		allowed, bare bool
	}{
		{"policy: {terminal: {deny: ['make deploy']}}", "make deploy", false, false},
		{"policy: {terminal: allow}", "ls", false, false},
		{"policy: {terminal: {allow: []}}", "make", false, false},
		{"limits: {steps: 1}", "docker ps", true, true},
		{"sandbox: {network: none}", "docker ps", true, false},
		{"policy: {terminal: {unsandboxed: []}}", "docker ps", true, false},
		{"sandbox: {network: none}\npolicy: {terminal: {unsandboxed: [docker ps]}}", "docker ps", true, true},
	} {
		judge, err := loaded.Judge(loadOrg(t, c.org), "/workspace")
		if err != nil {
			t.Fatal(err)
		}
		d := judge.Decide(policy.Action{Kind: policy.Terminal, Command: c.command, Dir: "/w", Workspace: "/w"})
		if d.Allowed != c.allowed || d.Unsandboxed != c.bare {
			t.Errorf("%s under %q: %+v", c.command, c.org, d)
		}
	}
}

func TestAnOrgFileIsAsStrictAsATask(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "the file is empty",
		"model: ollama/x":                      "the keys here are policy, sandbox, limits",
		"terminal: deny":                       "it belongs under policy",
		"sandbox: {network: }":                 "has no value",
		"policy: {terminal: {deny: ['re:(']}}": "policy.terminal.deny[0]",
	} {
		path := save(t, text)
		_, err := task.LoadOrg(path)
		wantOne(t, err, path, 1, want)
	}
}
