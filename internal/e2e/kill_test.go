package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

// No step of this run can be repeated without showing in its patch.
var chores = map[string]string{
	".gitignore": "built/\n", "a.txt": "one\ntwo\n", "old.txt": "moving\n", "log.txt": "", "prepared.txt": "", "deps.lock": "pinned\n",
	"append.sh": `call=$1; shift; echo "$call begun" >> "$TALLY"
for word; do echo "$word" | tee -a log.txt; echo "$word" >> deps.lock; sleep 0.004; done
echo "$call ended" >> "$TALLY"`,
}

const choresTask = `
prompt: Do the chores.
model: %s
tools: [write, spawn_agent]
policy: {write: {deny: [deps.lock], default: allow}, terminal: allow}
sandbox: {backend: %s, write: [%q]}
env: {TALLY: %q}
workspace: {isolate: %t}
setup: [mkdir -p built && touch built/tool]
prepare: [echo first >> prepared.txt; sleep 0.004; echo second >> prepared.txt, echo third >> prepared.txt]
context: [{run: echo litter >> a.txt}]
checks: [echo litter >> log.txt; touch report.txt; sleep 0.004; test -e built/tool -a -e repaired.txt]
`

const (
	interruptedWords = "was interrupted"
	rollbackWords    = "rolled back"
)

// choreModel knows only what a request holds. After an interruption it looks, then does what is missing.
type choreModel struct{ calls atomic.Int64 }

func (m *choreModel) reply(request modeltest.Request) modeltest.Reply {
	var known string // the ids and results of the calls that went well
	var unsure, repair bool
	for _, message := range request.Messages {
		switch {
		case message.Role == "user" && strings.Contains(message.Text, rollbackWords):
			known, unsure = "", true
		case message.Role == "user":
			repair = repair || strings.Contains(message.Text, "checks fail")
		case strings.Contains(message.Text, interruptedWords):
			unsure = true
		case message.Role == "tool" && !strings.Contains(message.Text, "was not run"):
			known += message.CallID + "\n" + message.Text + "\n"
			unsure = unsure && !strings.HasPrefix(message.CallID, "look")
		}
	}
	reply := modeltest.Reply{Text: "Working.", Delay: 2 * time.Millisecond}
	missing := func(mark string) bool { return !strings.Contains(known, mark) }
	call := func(mark string, call modeltest.Call) {
		if missing(mark) || mark == "look" {
			call.ID = fmt.Sprintf("%s_%d", mark, m.calls.Add(1))
			reply.Calls = append(reply.Calls, call)
		}
	}
	appendWords := func(words ...string) {
		if words = slices.DeleteFunc(words, func(word string) bool { return !missing(word) }); len(words) > 0 {
			id := fmt.Sprintf("append_%d", m.calls.Add(1))
			call := shellCall("sh append.sh " + id + " " + strings.Join(words, " "))
			call.ID = id
			reply.Calls = append(reply.Calls, call)
		}
	}
	steps := []func(){
		func() { call("edited", editCall("a.txt", "one", "one edited")) },
		func() { appendWords("alpha", "beta", "gamma") },
		func() {
			call("written", writeCall("deep/er/written.txt", "new\n"))
			call("moved", modeltest.Call{Tool: "move_path", Input: toolInput{"source": "old.txt", "destination": "moved.txt"}})
			call("noted", editCall("notes.txt", "mine", "mine noted"))
		},
		func() {
			call("delta", modeltest.Call{Tool: "spawn_agent", Input: toolInput{"label": "aide", "message": "Append."}})
		},
		func() {
			if repair {
				call("repaired", writeCall("repaired.txt", "yes\n"))
			}
		},
	}
	if request.Messages[0].Text == "Append." {
		steps = []func(){func() { appendWords("delta") }}
	} else if unsure {
		steps = []func(){func() { call("look", shellCall("ls . deep/er; cat a.txt notes.txt log.txt")) }}
	}
	for _, step := range steps {
		if step(); len(reply.Calls) > 0 {
			break
		}
	}
	return reply
}

type choreSite struct {
	watchedSite
	server *modeltest.Server
	start  []string
	tally  string // outside the workspace, so that nothing undoes it
	before fileTree
}

func newChoreSite(t *testing.T, backend string, isolate bool) choreSite {
	t.Helper()
	s := choreSite{watchedSite: newWatchedSite(t, chores), server: modeltest.Serve(t, modeltest.Options{Func: new(choreModel).reply})}
	testenv.WriteFiles(t, s.Workspace, map[string]string{"a.txt": "one\ntwo\nuncommitted\n", "notes.txt": "mine\n"})
	s.tally, s.before = filepath.Join(testenv.Dir(t, map[string]string{"tally": ""}), "tally"), treeOf(t, s.Workspace)
	task := s.Task(t, fmt.Sprintf(choresTask, e2e.Model(s.server.URL), backend, filepath.Dir(s.tally), s.tally, isolate))
	s.start = []string{task, "--out", s.out}
	return s
}

// next continues the run, or starts it again if it had logged nothing.
func (s choreSite) next() []string {
	if _, err := runlog.Read(s.out); err != nil {
		return s.start
	}
	return []string{"resume", s.out}
}

func TestKilledRunsResumeToTheSamePatch(t *testing.T) {
	t.Parallel()
	backends := hostBackends(t)
	unkilled := newChoreSite(t, "auto", false)
	whole := unkilled.strike(t, blow{}, unkilled.start...)
	patch, files := contentOf(t, unkilled.out, runlog.PatchFile), treeOf(t, unkilled.Workspace).without(".git")
	if whole.code != 0 || strings.Count(patch, "diff --git") != 7 {
		t.Fatalf("the unkilled run: %s\n%s", whole.stderr, patch)
	}

	seededCases(t, 8, 200, func(t *testing.T, random *rand.Rand) {
		backend, isolate := oneOf(random, backends...), random.IntN(3) == 0
		kill := func(s choreSite, within int) bool {
			delay := time.Duration(random.Int64N(int64(oneOf(random, time.Millisecond, 20*time.Millisecond))))
			return s.strike(t, blow{syscall.SIGKILL, random.IntN(within), delay}, s.next()...).code == -1
		}
		s := newChoreSite(t, backend, isolate)
		// Few events mark the run's start, so that gets a share of its own.
		for !kill(s, oneOf(random, 8, whole.events, whole.events, whole.events)) {
			s = newChoreSite(t, backend, isolate)
		}
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("%s, isolate %t:\n%s", backend, isolate, logExcerpt(s.out))
			}
		})
		if s.next()[0] == "resume" {
			s.inspect(t, !isolate && random.IntN(3) == 0)
		}
		for random.IntN(5) < 2 {
			kill(s, oneOf(random, 4, 20))
		}
		s.Run(t, 0, s.next()...)

		if result := auditedResult(t, s.out); !result.Verified {
			t.Error("the run is not verified")
		}
		if got := contentOf(t, s.out, runlog.PatchFile); got != patch {
			t.Fatalf("the patch is\n%s\nand an unkilled run's\n%s", got, patch)
		}
		after := treeOf(t, s.Workspace)
		if requireSameTree(t, "in .git", after.only(".git"), s.before.only(".git")); isolate {
			requireSameTree(t, "in the original", after, s.before)
		} else {
			requireSameTree(t, "at the end", after.without(".git"), files)
		}
		s.requireEachCommandOnce(t)
		testenv.Git(t, filepath.Join(s.out, runlog.CheckpointsDir), "fsck", "--strict")
		s.requireNoLeftovers(t)
	})
}

// inspect does what a person might after a kill.
func (s choreSite) inspect(t *testing.T, rollBack bool) {
	t.Helper()
	finished := strings.Contains(contentOf(t, s.out, runlog.EventsFile), `"run_finished"`)
	if shown := s.Run(t, 0, "show", s.out); !finished && !strings.Contains(strings.ToLower(shown), "interrupted") {
		t.Errorf("show says:\n%s", shown)
	}
	if rollBack {
		s.Run(t, 0, "rollback")
		requireSameTree(t, "after rollback", treeOf(t, s.Workspace).without("built"), s.before)
	}
}

func (s choreSite) requireEachCommandOnce(t *testing.T) {
	t.Helper()
	tally := contentOf(t, s.tally)
	results := map[string]string{}
	for _, e := range loggedEvents(t, s.out) {
		if result, ok := e.Data.(*event.ToolFinished); ok {
			results[e.CallID] = result.Output
		}
	}
	for line := range strings.Lines(tally) {
		id, _, _ := strings.Cut(line, " ")
		if strings.Count(tally, line) != 1 {
			t.Errorf("%s ran twice", id)
		}
		if !strings.Contains(tally, id+" ended") && !strings.Contains(results[id], interruptedWords) {
			t.Errorf("%s was cut off, and the model was told %q", id, results[id])
		}
	}
}
