//go:build live

package live

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

var (
	demoTime  = flag.Duration("demo-time", 10*time.Minute, "the demo's time limit")
	demoReply = flag.Int("demo-reply", 256, "the most `tokens` in one of the demo's replies")
)

func TestMain(m *testing.M) { e2e.Main(m) }

// oneStep ends every task but the demo. A single tool keeps the prompt short.
const oneStep = "tools: [read_file]\nlimits: {steps: 1}\n"

func TestDoctor(t *testing.T) {
	url := serve(t, 2048, withKey...)
	eachFormat(t, func(t *testing.T, f format) {
		site := e2e.NewSite(t, nil)
		task := site.Task(t, "prompt: Say hello.\n"+f.model(url, 64)+oneStep)
		if out := site.Run(t, 0, "doctor", task); !strings.Contains(out, "streams and calls tools; context window unknown") {
			t.Errorf("doctor says:\n%s", out)
		}

		site.Env = append(site.Env, e2e.KeyVariable+"=not-the-servers-key")
		if out := site.Run(t, 5, "doctor", task); !strings.Contains(out, e2e.KeyVariable) {
			t.Errorf("doctor doesn't name the variable with the wrong key:\n%s", out)
		}
	})
}

// A call streams in, and a second process sends it back with its result.
func TestCallAndResume(t *testing.T) {
	url := serve(t, 2048, withKey...)
	eachFormat(t, func(t *testing.T, f format) {
		site := e2e.NewSite(t, map[string]string{"note.txt": "walnut\n"})
		r := start(t, site, site.Task(t, `prompt: Call the tool read_file with the path "note.txt".`+"\n"+f.model(url, 64)+oneStep))
		if !slices.ContainsFunc(all[*event.ToolFinished](r), func(f *event.ToolFinished) bool { return strings.Contains(f.Output, "walnut") }) {
			t.Fatal("the file was not read, so this shows nothing about calls: if the model made none, use another")
		}

		r.resume(t, "--max-steps", "3")
		if len(all[*event.AssistantMessage](r)) < 2 {
			t.Error("the call's result got no reply")
		}
	})
}

func TestOutputLimit(t *testing.T) {
	url := serve(t, 2048, withKey...)
	eachFormat(t, func(t *testing.T, f format) {
		site := e2e.NewSite(t, nil)
		r := start(t, site, site.Task(t, "prompt: Write a long story about a lighthouse.\n"+f.model(url, 2)+oneStep))
		replies := all[*event.AssistantMessage](r)
		if len(replies) != 1 || model.Stop(replies[0].StopReason) != model.StopLength || r.result.ExitCode == 0 {
			t.Error("a reply that was cut after two tokens passed for a whole one")
		}
	})
}

const smallWindow = 1280

// filler is about n tokens long, whatever the tokenizer.
func filler(n int) string { return strings.Repeat(" the cat sat out", n/4) }

func TestOverflow(t *testing.T) {
	url := serve(t, smallWindow, withKey...)
	const task = "prompt: Say hello.\ncontext: [{file: long.txt}]\n" + oneStep

	eachFormat(t, func(t *testing.T, f format) {
		site := e2e.NewSite(t, map[string]string{"long.txt": filler(2 * smallWindow)})
		recovered(t, start(t, site, site.Task(t, task+f.model(url, 8))), 1)
	})

	t.Run("summary", func(t *testing.T) {
		site := e2e.NewSite(t, map[string]string{"long.txt": filler(400)})
		r := start(t, site, site.Task(t, task+chat.model(url, 32)))
		r.resume(t, "--max-steps", "2", "--message", "Say goodbye."+filler(smallWindow-r.result.Usage.InputTokens))
		recovered(t, r, 2)
		if !slices.ContainsFunc(all[*event.Compaction](r), func(c *event.Compaction) bool { return c.Summary != "" && c.Usage.OutputTokens > 0 }) {
			t.Error("the model was not asked for a summary")
		}
	})
}

func recovered(t *testing.T, r *run, steps int) {
	t.Helper()
	overflowed := slices.ContainsFunc(all[*event.RequestFailed](r), func(f *event.RequestFailed) bool { return model.Class(f.Class) == model.Overflow })
	compactions, replies := len(all[*event.Compaction](r)), len(all[*event.AssistantMessage](r))
	if !overflowed || compactions == 0 || replies != steps {
		t.Errorf("overflowed: %t, with %d compactions and %d of %d replies", overflowed, compactions, replies, steps)
	}
}

// TestDemo passes whether or not the model fixes the bug, so long as agentrun tells the truth about it.
func TestDemo(t *testing.T) {
	url := serve(t, 8192, "--n-predict", strconv.Itoa(*demoReply))
	site, tasks := e2e.NewSite(t, nil), filepath.Join(e2e.Root, "examples", "tasks")
	testenv.WriteFiles(t, site.Home, map[string]string{"policy.yaml": fmt.Sprintf("limits: {time: %s}\n", *demoTime)})
	r := start(t, site, filepath.Join(tasks, "demo.yaml"), "--model", "openai-compatible/live", "--base-url", url,
		"--policy", filepath.Join(site.Home, "policy.yaml"))
	if len(all[*event.AssistantMessage](r)) == 0 {
		t.Fatal("the model never replied: raise -demo-time or -threads, or lower -demo-reply")
	}
	if r.result.ExitCode != 0 {
		t.Logf("THE MODEL DID NOT FIX THE BUG: %s", r.result.Reason)
		return
	}

	patched := testenv.Repo(t, nil)
	if err := os.CopyFS(patched, os.DirFS(filepath.Join(tasks, "demo"))); err != nil {
		t.Fatal(err)
	}
	testenv.Git(t, patched, "apply", filepath.Join(r.dir, runlog.PatchFile))
	// The model wrote this code, so it runs in the sandbox here too.
	again := e2e.NewSite(t, nil)
	testenv.WriteFiles(t, again.Home, map[string]string{"replies.yaml": "replies: [{text: Done.}]\n"})
	again.Run(t, 0, again.Task(t, "prompt: Do nothing.\nmodel: script/replies.yaml\nchecks: [go test ./...]\nlimits: {repairs: 0}\n"), "-C", patched)
	t.Log("THE MODEL FIXED THE BUG: its patch applies to a fresh copy, and the tests pass there")
}
