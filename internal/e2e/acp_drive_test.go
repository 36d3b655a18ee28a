package e2e_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// acpAgent is a task whose agent is a script on top of testdata/acp_agent.sh.
type acpAgent struct {
	*e2e.Site
	t         *testing.T
	task, out string
	shared    string // a folder that the agent may write, and the test reads
}

// newACPAgent takes further keys of agent, and the rest of the task.
func newACPAgent(t *testing.T, script, keys, rest string) *acpAgent {
	a := &acpAgent{Site: acpSite(t), t: t, shared: testenv.Dir(t, nil)}
	script = contentOf(t, e2e.Root, "internal/e2e/testdata/acp_agent.sh") + script
	a.out = filepath.Join(a.Home, "run")
	a.task = a.Task(t, fmt.Sprintf("prompt: Make it add.\nagent: {command: [bash, -c, %q], pass_env: [%s], %s}\n"+
		"sandbox: {write: [%q]}\nenv: {SHARED: %[4]q, ANSWERS: %q}\n%s", script, e2e.KeyVariable, keys, a.shared, a.shared+"/answers", rest))
	return a
}

// run requires the exit code, and returns the audited ending.
func (a *acpAgent) run(code int, flags ...string) string {
	a.t.Helper()
	a.Run(a.t, code, append([]string{a.task, "--out", a.out}, flags...)...)
	return acpEnding(auditedResult(a.t, a.out))
}

// start returns once the agent has made the file waiting in the shared folder.
func (a *acpAgent) start() *exec.Cmd {
	a.t.Helper()
	cmd := a.Command(a.task, "--out", a.out)
	if err := cmd.Start(); err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { _ = cmd.Process.Kill() })
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(filepath.Join(a.shared, "waiting")); err == nil {
			return cmd
		} else if time.Now().After(deadline) {
			a.t.Fatalf("the agent never got there:\n%s", contentOf(a.t, a.out, "events.jsonl"))
		}
	}
}

func TestACPAgentsRequestsGoThroughThePolicy(t *testing.T) {
	t.Parallel()
	a := newACPAgent(t, `begin
permit edit-calc edit '"path":"calc.sh"'
permit edit-test edit '"path":"calc.sh","destination":"test.sh"'
permit run-calc execute '"command":["sh","calc.sh"]'
permit run-more execute '"command":"sh calc.sh; uname"'
permit run-what execute ''
permit read-env read '"file_path":".env"'
permit get fetch '"url":"https://example.invalid/"'
permit its-own other ''
permit for-ever edit '"path":"calc.sh"' 'allow_always reject_always'
announce unasked execute completed '"command":"uname"'
ask fs/write_text_file "\"path\":\"$PWD/calc.sh\","'"content":"# sum\necho $((2 + 1))\n"' write-calc
ask fs/write_text_file "\"path\":\"$PWD/test.sh\","'"content":""' write-test
ask fs/read_text_file "\"path\":\"$PWD/calc.sh\","'"line":2,"limit":1' read-calc
ask fs/read_text_file "\"path\":\"$PWD/none\"" read-none
ask fs/read_text_file "\"path\":\"$HOME/x\"" read-outside
run '"command":"sh","args":["calc.sh"]'
run '"command":"echo","args":["ab;cdé"],"outputByteLimit":2'
ask terminal/create '"command":"uname"' create-uname
start '"command":"sleep 60"'; ask terminal/kill "$terminal"; ask terminal/wait_for_exit "$terminal" killed
start '"command":"sleep 60"'
ask made/up '"a":1'
say Done.; end; receive`, "", acpRules)
	acpHas(t, a.run(0), "succeeded/ changed=true verified=true steps=11", "{edit test.sh write.deny: test.sh}",
		"{fs/write_text_file test.sh", "{execute run-what builtin: unclear request}", "{other agent:its-own", "{terminal/create uname")
	answers := contentOf(t, a.shared, "answers")
	for name, option := range map[string]string{
		"edit-calc": "allow_once", "run-calc": "allow_once", "edit-test": "reject_once", "run-more": "reject_once",
		"run-what": "reject_once", "read-env": "reject_once", "get": "reject_once", "its-own": "reject_once",
	} {
		acpHas(t, answers, fmt.Sprintf(`%s "result":{"outcome":{"optionId":%q`, name, option))
	}
	acpHas(t, answers, "!_always", `for-ever "result":{"outcome":{"outcome":"cancelled"`,
		`write-calc "result"`, `write-test "error"`, `read-calc "result":{"content":"echo $((2 + 1))\n"}`, `read-none "error":{"code":-32002`,
		"guarded: outside the workspace", `"exitStatus":{"exitCode":0},"output":"3\n"`, `"output":"\n","truncated":true`,
		`create-uname "error"`, `killed "result":{"signal":"SIGKILL"}`, `made/up "error":{"code":-32601`)
	acpHas(t, contentOf(t, a.out, "events.jsonl"), `the agent ran \"uname\" without asking`)
	acpHas(t, contentOf(t, a.out, "result.json"), "tokens and cost are unknown", `"cost_usd": null`, `"model": "agent/bash"`)
	for _, format := range []string{"text", "html", "atif"} {
		acpHas(t, a.Run(t, 0, "show", a.out, "--format", format), "Done.", "calc.sh")
	}
	a.Run(t, 0, "policy", "replay", a.task, a.out)
}

// Agents put what a call acts on in different places, and the policy must see all of it.
func TestACPAgentsRequestsInOtherShapes(t *testing.T) {
	t.Parallel()
	a := newACPAgent(t, `begin; fix
shaped() {
  ask session/request_permission "\"toolCall\":{\"toolCallId\":\"$1\",$2},"'"options":[{"optionId":"yes","kind":"allow_once","name":"y"},{"optionId":"no","kind":"reject_once","name":"n"}]' "$1"
}
remark() { echo '"content":[{"type":"content","content":{"type":"text","text":"[in '"$1"']"}}]'; }
shaped diff '"kind":"edit","rawInput":{"path":"calc.sh"},"content":[{"type":"diff","path":"test.sh","newText":""}]'
shaped args '"kind":"execute","rawInput":{"command":"sh","args":["calc.sh"]}'
shaped more-args '"kind":"execute","rawInput":{"command":"sh calc.sh","args":["a\nb"]}'
shaped title '"kind":"execute","title":"echo >a.txt",'"$(remark .)"
shaped folder '"kind":"execute","title":"echo >a.txt",'"$(remark .git)"
shaped no-url '"kind":"fetch","rawInput":{}'
mkdir sub; printf '\377' >sub/latin.txt
ask fs/read_text_file "\"path\":\"$PWD/sub/latin.txt\""
run "\"command\":\"echo *\",\"cwd\":\"$PWD/sub\""
ask terminal/output "$terminal"
update agent_thought_chunk '"content":{"type":"text","text":"They said no."}'
end cancelled; receive`, "", acpRules)
	// After a refusal, a turn that the agent cancels has simply ended.
	acpHas(t, a.run(0), "succeeded/ changed=true verified=true", "{edit test.sh write.deny: test.sh}", "write to .git", "unclear request")
	answers := contentOf(t, a.shared, "answers")
	for name, option := range map[string]string{"diff": "no", "args": "yes", "more-args": "no", "title": "yes", "folder": "no", "no-url": "no"} {
		acpHas(t, "\n"+answers, fmt.Sprintf("\n"+`%s "result":{"outcome":{"optionId":%q`, name, option))
	}
	acpHas(t, answers, "is not UTF-8 text", `"output":"latin.txt\n"`, "there is no terminal")
	acpHas(t, contentOf(t, a.out, "events.jsonl"), "They said no.")
}

func TestACPAgentGetsImagesOnlyIfItTakesThem(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	for code, takes := range map[int]bool{0: true, 7: false} {
		a := newACPAgent(t, fmt.Sprintf(`IMAGES=%t; begin; [[ $prompt == *image/png* ]] && fix; end`, takes), "",
			acpRules+"context: [{file: shot.png}]")
		testenv.WriteFiles(t, a.Workspace, map[string]string{"shot.png": picture.String()})
		acpHas(t, a.run(code), map[bool]string{true: "verified=true", false: "agent_no_images"}[takes])
	}
}

func acpBackends() []string {
	if runtime.GOOS == "linux" {
		return []string{"auto", "landlock"}
	}
	return []string{"auto"}
}

func TestACPAgentKeepsItsKeyAndHome(t *testing.T) {
	t.Parallel()
	for _, backend := range acpBackends() {
		t.Run(backend, func(t *testing.T) { acpTestKeyAndHome(t, backend) })
	}
}

func acpTestKeyAndHome(t *testing.T, backend string) {
	t.Parallel()
	a := newACPAgent(t, `begin
fix
echo "$TEST_KEY" >"$HOME/login" && echo "$HOME" >"$SHARED/home" || exit 9
echo "$TEST_KEY" >leak.txt
say "My key is ${TEST_KEY:0:5}"; say "${TEST_KEY:5}."
announce "$TEST_KEY" other completed "\"key\":\"$TEST_KEY\""
run "\"command\":\"env\",\"env\":[{\"name\":\"COPY\",\"value\":\"$TEST_KEY\"}]"
run '"command":"true && env","env":[{"name":"MODE","value":"a b"}]'
ask terminal/create "\"command\":\"echo $TEST_KEY\"" create-echo
end; receive`, "", `
policy: {write: {default: allow}, terminal: {default: allow}}
checks: ['test -z "$TEST_KEY"', 'test -s "$SHARED/home" && ! grep -q . "$(cat "$SHARED/home")/login"']`)
	acpHas(t, a.run(0, "--sandbox", backend), "succeeded/ changed=true verified=true", "{agent leak.txt builtin: secret}") // Audit looks for the key
	acpHas(t, contentOf(t, a.out, "events.jsonl"), "My key is [secret:TEST_KEY].")
	acpHas(t, contentOf(t, a.shared, "answers"), "SHARED=", "MODE=a b", "!TEST_KEY=", "!COPY=", "!"+modeltest.Key, `create-echo "error"`)
	if home := strings.TrimSpace(contentOf(t, a.shared, "home")); home == a.Home {
		t.Error("the agent had the user's home")
	} else if _, err := os.Stat(home); err == nil {
		t.Error("its home outlived the run")
	}
}

func TestACPAgentIsJudgedUnaskedAndRepairs(t *testing.T) {
	t.Parallel()
	for i, backend := range acpBackends() {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			a := newACPAgent(t, fmt.Sprintf("LOADS=%t\n", i == 0)+`begin
if [ ! -e "$HOME/first" ]; then
  touch "$HOME/first"
  echo a >notes.txt; mkdir -p .git/hooks; echo >.git/hooks/pre-commit
  (while :; do echo true >test.sh; echo b >late.md; done) </dev/null >/dev/null &
  say "The test is gone."; end
  read -r; echo c >farewell.md; exit
fi
printf '%s\n' "$opened" "$prompt" >"$SHARED/second"
fix; say Fixed.; end`, "", acpRules+"instructions: Be brief.")
			acpHas(t, a.run(0, "--sandbox", backend), "succeeded/ changed=true verified=true steps=2", "{agent farewell.md")
			if status := testenv.Git(t, a.Workspace, "status", "--porcelain"); strings.Join(strings.Fields(status), " ") != "M calc.sh ?? notes.txt" {
				t.Errorf("git status: %s", status)
			}
			if _, err := os.Stat(filepath.Join(a.Workspace, ".git/hooks/pre-commit")); err == nil {
				t.Error("the agent left a hook")
			}
			second := contentOf(t, a.shared, "second")
			acpHas(t, second, "these checks fail", "The change to farewell.md was undone", "!give_up")
			if i == 0 {
				acpHas(t, second, "session/load", "!Make it add.")
			} else {
				acpHas(t, second, "session/new", "Be brief.", "Make it add.", "The test is gone.")
			}
			acpHas(t, contentOf(t, a.out, "events.jsonl"), `!"text":"an echo`)
		})
	}
}

func TestACPAgentRepairsInAResumedSession(t *testing.T) {
	t.Parallel()
	a := newACPAgent(t, `LOADS=true CAN='"sessionCapabilities":{"resume":{}}'; begin
[[ $opened == *session/resume* && $prompt != *"Make it add."* ]] && fix
end`, "", acpRules)
	acpHas(t, a.run(0), "succeeded/ changed=true verified=true steps=2")
}

func TestACPAgentEndings(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, script, keys, rest string
		code                     int
		want                     string
	}{
		{"crash", `announce a read in_progress; echo "oops $TEST_KEY" >&2; exit 3`, "", "", 5, "status 3 during session/prompt\nits stderr: oops [secret:TEST_KEY]"},
		{"hang", `announce a read pending; sleep 60`, "idle_timeout: 2s", "", 5, "provider_error/agent_idle"},
		{"nonsense", `yes what`, "", "", 5, "provider_error/agent_protocol"},
		{"bad updates", `yes "$(update tool_call '"title":"no id"')"`, "", "", 5, "provider_error/agent_protocol"},
		{"bad stop", `end bored`, "", "", 5, `unknown stop reason "bored"`},
		{"endless line", `cat /dev/zero`, "", "", 4, "limit/agent_output"},
		{"endless text", `yes "$(say "$(printf %9999s)")"`, "", "", 4, "limit/agent_output"},
		{"endless calls", `yes "$(announce a read completed)"`, "", "limits: {steps: 5}", 4, "limit/max_steps changed=true verified=false steps=4"},
		{"cancels itself", `end cancelled`, "", "", 5, "provider_error/agent_error"},
		{"refusal", `say "I won't."; end refusal`, "", "", 6, "the agent refused: I won't."},
		{"its own limit", `end max_tokens`, "", "", 4, "limit/agent_limit"},
		{"error", `fail -32603 overloaded`, "", "", 5, "with an error: overloaded"},
		{"login", `fail -32000 "log in"`, "", "", 5, "provider_error/auth"},
		{"too many changes", `echo a >a.txt; end`, "", "limits: {changed_files: 1}", 4, "limit/max_changed_files"},
		{"fast talker", `echo a banner; yes "$(say x)" | head -3000; end`, "", "", 0, "succeeded/"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			a := newACPAgent(t, "begin; fix; echo >test.sh\n"+test.script, test.keys, acpRules+test.rest)
			acpHas(t, a.run(test.code), test.want, "{agent test.sh write.deny: test.sh}")
			acpHas(t, contentOf(t, a.out, "diff.patch"), "+"+acpFixed, "!test.sh")
		})
	}
}

func TestACPAgentsBlockedHostIsReported(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	testenv.Program(t, "bwrap")
	// The proxy refuses the name before it would look it up.
	a := newACPAgent(t, `begin; fix; curl -s http://blocked.invalid/ >&2; end`, "network: [allowed.invalid]", acpRules)
	acpHas(t, a.run(0), "{agent blocked.invalid:80 agent.network}")
}

func TestACPAgentResumes(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			a := newACPAgent(t, `begin
printf '%s\n' "$prompt" >"$SHARED/prompt"
if [ ! -e "$SHARED/waiting" ]; then
  announce a edit in_progress; permit b think ''
  fix; echo >test.sh; touch "$SHARED/waiting"; sleep 60
fi
say Back.; end`, "", acpRules)
			cmd := a.start()
			_ = cmd.Process.Signal(signal)
			_ = cmd.Wait()
			if signal == syscall.SIGTERM {
				acpHas(t, acpEnding(auditedResult(t, a.out)), "cancelled/sigterm changed=true")
			}
			a.Run(t, 2, "resume", a.out, "--model", "ollama/test", "--base-url", "http://127.0.0.1:1")
			a.Run(t, 0, "resume", a.out)
			acpHas(t, acpEnding(auditedResult(t, a.out)), "succeeded/ changed=true verified=true", "write.deny: test.sh")
			acpHas(t, contentOf(t, a.shared, "prompt"), "cut short", "Make it add.")
			acpHas(t, contentOf(t, a.Workspace, "test.sh"), "calc.sh")

			a.Run(t, 0, "resume", a.out, "--message", "And more.")
			acpHas(t, contentOf(t, a.shared, "prompt"), "Make it add.", "Back.", "And more.", "!cut short")
			a.Run(t, 0, "rollback", a.out)
			acpHas(t, contentOf(t, a.Workspace, "calc.sh"), acpBroken)
		})
	}
}

func TestACPAgentIsSteeredBetweenTurns(t *testing.T) {
	t.Parallel()
	a := newACPAgent(t, `begin
touch "$SHARED/waiting"
until [ -e "$SHARED/steered" ]; do sleep 0.01; done
[[ $prompt == *"Use a plus."* ]] && fix
end`, "", acpRules+"limits: {repairs: 0}")
	cmd := a.start()
	a.Run(t, 0, "steer", a.out, "Use a plus.")
	testenv.WriteFiles(t, a.shared, map[string]string{"steered": ""})
	_ = cmd.Wait()
	acpHas(t, acpEnding(auditedResult(t, a.out)), "succeeded/ changed=true verified=true steps=2")
}
