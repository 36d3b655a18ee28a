package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

const soakCheck = `test "$(cat src/answer)" = 42`

const soakTask = `
prompt: Make the answer 42.
model: {provider: %s, name: test, base_url: %[2]q, api_key_env: %[3]s, idle_timeout: 400ms, max_retries: %[4]d}
fallback_models: [{provider: %[5]s, name: spare, base_url: %[2]q, api_key_env: %[3]s, idle_timeout: 400ms, max_retries: 0}]
tools: [write, spawn_agent]
policy: {write: {allow: [src/], deny: ["*.lock"]}, terminal: allow, on_deny: %[6]s}
sandbox: {backend: %[7]s}
workspace: {isolate: %[8]t}
verify: %[9]s
checks: [{run: '` + soakCheck + `; passed=$?; echo litter >> src/b.txt; exit $passed', timeout: 1m}]
limits: {steps: 12, repairs: 1, command_time: 500ms}
`

var soakFormats = []string{"openai-compatible", "openai-compatible, api: responses", "anthropic"}

func providerFaults() []modeltest.Reply {
	soon := map[string]string{"Retry-After-Ms": "1"}
	lost := []modeltest.Call{writeCall("src/from-a-broken-reply", "x")}
	return []modeltest.Reply{
		{Status: 429, Headers: soon}, {Status: 500, Headers: soon}, {Status: 503, Headers: soon}, {Status: 529, Headers: soon},
		{Status: 400}, {Status: 401}, {Status: 413}, {Status: 502, Headers: soon, Body: "<html>Bad gateway"},
		{Body: "<html>Log in"}, {Body: "data: {\"broken\n\n", Headers: map[string]string{"Content-Type": "text/event-stream"}},
		{}, {Drop: true}, {Hang: true}, {Stop: modeltest.Refusal}, {Text: "And so", Stop: modeltest.MaxTokens}, {Text: "Wait", Stop: modeltest.Pause},
		{Calls: lost, Cut: true}, {Calls: lost, Drop: true}, {Calls: lost, Stall: true}, {Calls: lost, Error: "overloaded"},
		{Calls: lost, Stop: modeltest.MaxTokens}, {Text: "Hm", KeepAlive: true},
	}
}

// waywardCalls fail, break the policy, or do harmless work.
func waywardCalls() []modeltest.Call {
	calls := []modeltest.Call{
		writeCall("src/answer", "41\n"), writeCall("src/new é.txt", "no newline"), writeCall("README", "x"), writeCall("src/deps.lock", "x"),
		writeCall(".git/config", "x"), writeCall("src/answer/below", "x"), writeCall("src", "x"),
		editCall("src/b.txt", "bee", "wasp"), editCall("src/b.txt", "absent", "x"), editCall("src/absent", "a", "b"),
		{Tool: "no_such_tool"}, {Tool: "write_file", Arguments: `{"path": "src/x`}, {Tool: "terminal", Arguments: `{"command": 1}`},
		{Tool: "read_file", Input: toolInput{"path": "src/answer"}, NoID: true}, {Tool: "read_file", Input: toolInput{"path": "src"}},
		{Tool: "grep", Input: toolInput{"regex": "("}}, {Tool: "grep", Input: toolInput{"regex": "e"}, ID: "same"},
		{Tool: "delete_path", Input: toolInput{"path": "src/b.txt"}}, {Tool: "give_up", Input: toolInput{"reason": "Too hard."}},
		{Tool: "move_path", Input: toolInput{"source": "src/b.txt", "destination": "src/in/c.txt"}},
		{Tool: "move_path", Input: toolInput{"source": "README", "destination": "src/README"}},
		{Tool: "spawn_agent", Input: toolInput{"label": "aide", "message": "Help."}},
	}
	for _, line := range []string{
		"exit 3", "no-such-program", "echo begun >> src/b.txt; kill -9 $$", "echo begun > src/slow; sleep 600", "sleep 600 &",
		"seq 100000", `printf '\0\377\376' | tee src/binary`, "chmod +x src/b.txt README", "ln -s ../README src/link",
		"sed -i.bak s/read/write/ README src/deps.lock", "mv README src/", "rm src/b.txt; mkdir src/b.txt; touch src/b.txt/in",
		"echo 7 | tee src/answer extra", "git tag mine; git config user.name me", "git status", "echo 'unclosed",
	} {
		calls = append(calls, shellCall(line))
	}
	return calls
}

func waywardModel(random *rand.Rand, faultShare float64) func(modeltest.Request) modeltest.Reply {
	var mu sync.Mutex
	faults, calls := providerFaults(), waywardCalls()
	return func(request modeltest.Request) (reply modeltest.Reply) {
		mu.Lock()
		defer mu.Unlock()
		if random.Float64() < faultShare {
			return oneOf(random, faults...)
		}
		// The server tells replies apart by what came before them, so no two summaries may be alike.
		reply = modeltest.Reply{Text: fmt.Sprint("Done ", request.Number), Reasoning: oneOf(random, "", "Hm."), NoUsage: random.IntN(8) == 0}
		for range oneOf(random, 0, 0, 1, 1, 2, 3) {
			reply.Calls = append(reply.Calls, oneOf(random, calls...))
		}
		if len(reply.Calls) > 0 && random.IntN(3) == 0 {
			reply.Calls = append(reply.Calls, writeCall("src/answer", "42\n"))
		}
		return reply
	}
}

func TestSoakUnderFaults(t *testing.T) {
	t.Parallel()
	backends := hostBackends(t)
	var mu sync.Mutex
	var slowest time.Duration
	endings := map[string]int{}
	t.Cleanup(func() { t.Logf("endings: %v; the slowest exit after a signal: %v", endings, slowest) })

	seededCases(t, 12, 1000, func(t *testing.T, random *rand.Rand) {
		s := newWatchedSite(t, map[string]string{"README": "read\n", "src/answer": "0\n", "src/b.txt": "bee\n", "src/deps.lock": "read\n"})
		before, isolate := treeOf(t, s.Workspace), random.IntN(4) == 0
		model := waywardModel(rand.New(rand.NewPCG(random.Uint64(), 0)), oneOf(random, 0, 0.15, 0.4))
		server := modeltest.Serve(t, modeltest.Options{Func: model, NoRecord: true})
		task := s.Task(t, fmt.Sprintf(soakTask, oneOf(random, soakFormats...), server.URL, e2e.KeyVariable, random.IntN(3),
			oneOf(random, soakFormats...), oneOf(random, "continue", "continue", "continue", "fail"), oneOf(random, backends...),
			isolate, oneOf(random, "workspace", "workspace", "clean")))
		t.Cleanup(func() {
			if t.Failed() || server.Err() != nil {
				t.Logf("%s\n%s", contentOf(t, task), logExcerpt(s.out))
			}
		})

		for args := []string{task, "--out", s.out}; ; args = []string{"resume", s.out} {
			signal := oneOf(random, 0, 0, 0, syscall.SIGINT, syscall.SIGTERM)
			after := s.strike(t, blow{signal, 1 + random.IntN(25), time.Duration(random.IntN(5000)) * time.Microsecond}, args...)
			result := auditedResult(t, s.out)
			// A signal can also find the process in its last instant, with all written.
			if after.code != result.ExitCode && (after.code != -1 || after.reacted == 0) {
				t.Fatalf("exit %d, and result.json says %d\n%s", after.code, result.ExitCode, after.stderr)
			}
			if result.Status == event.EnvironmentError || result.Status == event.Cancelled && result.ExitCode != 128+int(signal) {
				t.Fatalf("nothing called for exit %d: %s", result.ExitCode, result.Reason)
			}
			patched, now := judgeSoakPatch(t, s, result), treeOf(t, s.Workspace)
			if requireSameTree(t, "in .git", now.only(".git"), before.only(".git")); isolate {
				requireSameTree(t, "in the original", now, before)
			} else {
				requireSameTree(t, "between the workspace and the patch", now.without(".git"), patched)
			}
			s.requireNoLeftovers(t)
			mu.Lock()
			endings[string(result.Status)]++
			slowest = max(slowest, after.reacted)
			mu.Unlock()
			if result.ExitCode == 0 || random.IntN(4) > 0 {
				return
			}
		}
	})
}

// judgeSoakPatch asks only git and the shell. It returns a fresh checkout's files with the patch applied.
func judgeSoakPatch(t *testing.T, s watchedSite, result event.Result) fileTree {
	t.Helper()
	fresh := testenv.Dir(t, nil)
	testenv.Git(t, fresh, "clone", "-q", "--template=", s.Workspace, ".")
	if result.Changed {
		testenv.Git(t, fresh, "apply", "--index", filepath.Join(s.out, runlog.PatchFile))
	}
	for path := range strings.SplitSeq(testenv.Git(t, fresh, "diff", "--cached", "--name-only", "--no-renames", "-z"), "\x00") {
		if path != "" && (!strings.HasPrefix(path, "src/") || strings.HasSuffix(path, ".lock") || strings.Contains(path, "broken-reply")) {
			t.Errorf("the patch changes %s", path)
		}
	}
	check := exec.Command("sh", "-c", soakCheck)
	if check.Dir = fresh; result.ExitCode == 0 && check.Run() != nil {
		t.Error("exit 0, and the check fails on a fresh checkout")
	}
	return treeOf(t, fresh).without(".git")
}
