package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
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
	for _, with := range []map[string]string{{"task": "t.yaml", "upload": "yes"}, {"model": "a/b"}} {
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

func TestWorkflowFixesABuildInTwoJobs(t *testing.T) {
	t.Parallel()
	hub := newFakeHub(t)
	for name, value := range map[string]string{"conclusion": "failure", "event": "pull_request", "head_branch": "main", "head_sha": testenv.Git(t, hub.origin, "rev-parse", "HEAD")} {
		hub.context["github.event.workflow_run."+name] = value
	}
	hub.require("fix-build.yml", "agent", "skipped")
	hub.context["github.event.workflow_run.event"] = "push"
	hub.require("fix-build.yml", "agent", "success")
	run := hub.dir + "/artifacts/agentrun"
	addToPatch := func(name string) { // with a hash to match
		patch := projectText(t, run+"/diff.patch")
		longer := patch + fmt.Sprintf("diff --git a/%s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+package demo\n", name)
		hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
		testenv.WriteFiles(t, run, map[string]string{"diff.patch": longer, "result.json": strings.Replace(projectText(t, run+"/result.json"), hash(patch), hash(longer), 1)})
	}
	addToPatch("ignored.go")
	hub.require("fix-build.yml", "propose", "success")
	requireHolds(t, hub.calls(), "gh pr create --base main --head agentrun/fix-build-7-1 ", "It now averages them")
	if changed := testenv.Git(t, hub.origin, "diff", "--name-only", "main", "agentrun/fix-build-7-1"); changed != "ignored.go\nmedian.go" {
		t.Errorf("the branch changes %q", changed)
	}

	// The second job doesn't trust the first: here the patch reaches a test.
	addToPatch("x_test.go")
	hub.context["github.run_attempt"] = "2"
	hub.require("fix-build.yml", "propose", "failure")
	requireHolds(t, hub.log.String(), `it changes "x_test.go"`)
	if branches := testenv.Git(t, hub.origin, "branch", "--list", "*-7-2"); branches != "" {
		t.Errorf("it pushed %s", branches)
	}
}

func TestWorkflowTurnsAnIssueIntoAPatch(t *testing.T) {
	t.Parallel()
	hub := newFakeHub(t)
	for name, value := range map[string]string{"label.name": "agentrun", "issue.number": "12", "issue.title": "100%s `false`", "issue.body": "a\nissue=$(b)"} {
		hub.context["github.event."+name] = value
	}
	hub.require("issue.yml", "agent", "success")
	hub.require("issue.yml", "propose", "success")
	requireHolds(t, projectText(t, hub.dir+"/artifacts/agentrun/events.jsonl"), "100%s `false`\\n\\na\\nissue=$(b)")
	requireHolds(t, hub.calls(), "--title Address issue 12", "\nCloses #12\n")
	requireHolds(t, testenv.Git(t, hub.origin, "diff", "--name-only", "main", "agentrun/issue-7-1"), "median.go\npair_test.go")
}

func TestWorkflowUpgrades(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "linux" {
		testenv.Program(t, "bwrap")
	}
	hub := newFakeHub(t)
	hub.require("upgrade.yml", "agent", "success")
	hub.require("upgrade.yml", "propose", "success")
	requireHolds(t, hub.calls(), "--title Upgrade dependencies")

	// Once that is merged there is nothing to propose.
	testenv.Git(t, hub.origin, "merge", "-q", "agentrun/upgrade-7-1")
	hub.require("upgrade.yml", "agent", "success")
	hub.require("upgrade.yml", "propose", "skipped")
}

func TestWorkflowReviews(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "jq")
	hub := newFakeHub(t)
	for name, value := range map[string]string{"number": "5", "head.repo.full_name": "o/r", "base.sha": testenv.Git(t, hub.origin, "rev-parse", "HEAD")} {
		hub.context["github.event.pull_request."+name] = value
	}
	hub.require("review.yml", "agent", "success")
	hub.require("review.yml", "comment", "success")
	requireHolds(t, hub.calls(), "gh pr comment 5 --repo o/r", "- ` high ` ` median.go:12 `: ` For 1 and 2 it returns  2 , not their mean. `\n")
}

func TestWorkflowRunsAShardedBatch(t *testing.T) {
	t.Parallel()
	hub := newFakeHub(t)
	shards := readProjectYAML[workflowFile](t, "examples/workflows/batch.yml").Jobs["shard"].Strategy.Matrix["shard"]
	for _, shard := range shards {
		hub.context["matrix.shard"], hub.context["strategy.job-total"] = shard, fmt.Sprint(len(shards))
		hub.require("batch.yml", "shard", "success")
	}
	hub.summary.Reset()
	hub.require("batch.yml", "report", "success")
	requireHolds(t, hub.summary.String(), "3 items: 3 succeeded")
	requireHolds(t, projectText(t, hub.dir+"/artifacts/report/report.html"), "3 of 3 items passed")
}

// TestOtherSchedulers runs the shell lines of the crontab, the GitLab job and the Kubernetes Job.
func TestOtherSchedulers(t *testing.T) {
	t.Parallel()
	hub := newFakeHub(t)
	home := testenv.Dir(t, map[string]string{".config/agentrun/env": "export ANTHROPIC_API_KEY=" + modeltest.Key})
	testenv.Git(t, home, "clone", "-q", hub.origin, "project")
	shell := func(line string, env ...string) string {
		t.Helper()
		cmd := exec.Command("sh", "-c", line)
		cmd.Dir = home + "/project"
		cmd.Env = append(append(e2e.Env(home), "PATH="+hub.dir+"/bin:"+filepath.Dir(e2e.Binary)+":/usr/bin:/bin"), env...)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
		return string(out)
	}

	type pod struct {
		Spec struct{ Containers []struct{ Command []string } }
	}
	job := readProjectYAML[struct {
		Spec struct {
			Completions int
			Template    pod
		}
	}](t, "examples/workflows/kubernetes/job.yaml").Spec
	for index := range job.Completions {
		shell(job.Template.Spec.Containers[0].Command[2], fmt.Sprint("JOB_COMPLETION_INDEX=", index))
	}
	if shown := shell("agentrun show ../out"); !strings.Contains(shown, "3 items: 3 succeeded") || strings.Contains(shown, "lacks") {
		t.Error(shown)
	}

	lines := strings.Split(strings.TrimSpace(projectText(t, "examples/workflows/crontab")), "\n")
	nightly := strings.SplitN(lines[len(lines)-1], " ", 6)[5]
	requireHolds(t, shell(nightly), "It now averages them")

	gitlab := readProjectYAML[map[string]struct {
		Script    []string
		Artifacts struct{ Paths []string }
	}](t, "examples/workflows/gitlab-ci.yml")["fix-build"]
	shell(strings.Join(gitlab.Script, " && "))
	requireHolds(t, projectText(t, filepath.Join(home, "project", gitlab.Artifacts.Paths[0], "diff.patch")), "middle-1")

	if mail := shell(nightly); mail != "" {
		t.Errorf("with nothing to fix, cron would mail:\n%s", mail)
	}
}
