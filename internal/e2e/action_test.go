package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

func TestActionPassesInputsAsTextAndCachesItsBuild(t *testing.T) {
	t.Parallel()
	const odd = `$(touch made) "a" 'b' * ; --json=c\`
	server := modeltest.New(t, modeltest.Reply{Calls: []modeltest.Call{{Tool: "write_file", Input: map[string]string{"path": "a.md", "content": "a"}}}}, modeltest.Reply{Text: "Two\nlines."})
	hub := newFakeHub(t)
	job := hub.newJob()
	testenv.WriteFiles(t, job.workspace, map[string]string{
		"a b/-task.yaml": "vars: {one: x, two: x, long: x}\nprompt: '{{ vars.one }}|{{ vars.two }}|{{ vars.long }}'\npolicy: {write: allow}\nmodel: " + e2e.Model(server.URL),
		"a b/org.yaml":   `policy: {write: {deny: ["*.md"]}}`,
		"a b/long.txt":   "from\ntwo=a file",
	})
	outputs, passed := job.agentrun(map[string]string{
		"task": "-task.yaml", "working-directory": "a b", "policy": "org.yaml", "out": "my run", "upload": "true",
		"vars": "one=" + odd + "\r\n\n  \ntwo=2\n", "var-files": "long=long.txt",
	}, []string{"GOOS=windows"})
	dir := filepath.Join(job.workspace, "a b", "my run")
	want := fmt.Sprint(map[string]string{
		"status": "succeeded", "exit-code": "0", "changed": "false", "verified": "false", "message": "Two\nlines.", "output": "", "cost-usd": "",
		"run-dir": dir, "patch": dir + "/diff.patch", "summary": dir + "/summary.md",
	})
	if !passed || fmt.Sprint(outputs) != want {
		t.Fatalf("outputs %v\n%s", outputs, &hub.log)
	}
	requireHolds(t, server.Requests()[0].Last().Text, odd+"|2|from\ntwo=a file")
	requireHolds(t, projectText(t, hub.dir+"/artifacts/agentrun/result.json"), "org:")
	requireHolds(t, hub.calls(), "-trimpath", "| "+hub.dir+"/action 0 auto os= "+job.temp)

	// Another job builds nothing, until the action's source changes.
	for _, builds := range []int{1, 2} {
		if _, passed := hub.newJob().agentrun(nil, nil); !passed || strings.Count(hub.calls(), "go build") != builds {
			t.Errorf("want %d builds:\n%s%s", builds, hub.calls(), &hub.log)
		}
		testenv.WriteFiles(t, hub.dir, map[string]string{"action/main.go": "package changed\n"})
	}
	for _, with := range []map[string]string{{"task": "t.yaml", "upload": "yes"}, {"model": "a/b"}, {"publish": "true"}, {"bubblewrap": "on"}} {
		if outputs, passed := hub.newJob().agentrun(with, nil); passed || outputs["exit-code"] != "" {
			t.Errorf("%v got past the check of the inputs", with)
		}
	}
}

// awaitRequest waits until the run in dir has asked its model.
func awaitRequest(t *testing.T, dir string) {
	t.Helper()
	eventually(t, "a request to the model", func() bool {
		log, _ := os.ReadFile(filepath.Join(dir, "events.jsonl"))
		return strings.Contains(string(log), "model_request")
	})
}

func TestActionIsCancelledWithItsArtifacts(t *testing.T) {
	t.Parallel()
	hub := newFakeHub(t)
	job := hub.newJob()
	testenv.WriteFiles(t, job.workspace, map[string]string{"task.yaml": "prompt: Wait.", "slow.yaml": "replies: [{text: Late., delay: 1m}]"})
	hub.beforeWaiting = func(step actionStep, cmd *exec.Cmd) {
		if step.ID == "run" {
			awaitRequest(t, job.workspace+"/run")
			_ = cmd.Process.Signal(syscall.SIGINT)
		}
	}
	outputs, passed := job.agentrun(map[string]string{"task": "task.yaml", "model": "script/slow.yaml", "out": "run", "upload": "true"}, nil)
	if passed || outputs["exit-code"] != "130" {
		t.Fatalf("outputs %v\n%s", outputs, &hub.log)
	}
	requireHolds(t, projectText(t, hub.dir+"/artifacts/agentrun/result.json"), `"cancelled"`)
}
