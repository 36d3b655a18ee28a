package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/forgetest"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// bothJobs runs a workflow's two jobs, which must succeed, and returns the forge's issues and pull requests.
func (h *fakeHub) bothJobs(file string) []forgetest.Thread {
	h.t.Helper()
	h.require(file, "agent", "success")
	h.require(file, "publish", "success")
	return h.forge.Threads()
}

// changedOn lists the files in which a branch on the forge differs from its parent.
func (h *fakeHub) changedOn(branch string) string {
	testenv.Git(h.t, h.origin, "fetch", "-q", h.forge.Direct, branch)
	return testenv.Git(h.t, h.origin, "diff", "--name-only", "FETCH_HEAD^", "FETCH_HEAD")
}

func requireThreads(t *testing.T, threads []forgetest.Thread, states ...string) forgetest.Thread {
	t.Helper()
	if !slices.EqualFunc(threads, states, func(t forgetest.Thread, state string) bool { return t.State == state }) {
		t.Fatalf("want %s, and the forge has %+v", states, threads)
	}
	return threads[len(threads)-1]
}

func TestWorkflowFixesABuildFromItsLog(t *testing.T) {
	slow(t)
	t.Parallel()
	hub := newForgeHub(t, forgetest.GitHub(t))
	// The task's own checks pass, so only CI's log shows that there is work.
	head := hub.commit("echo // middle-1 >>median.go")
	hub.event(map[string]string{
		"workflow_run.id": "9", "workflow_run.conclusion": "failure", "workflow_run.event": "pull_request", "workflow_run.head_sha": head,
	})
	hub.require("fix-build.yml", "agent", "skipped")
	hub.require("fix-build.yml", "publish", "skipped")
	hub.context["github.event.workflow_run.event"] = "push"
	hub.require("fix-build.yml", "agent", "success")
	run := hub.dir + "/artifacts/agentrun"
	requireHolds(t, projectText(t, run+"/events.jsonl"), "not formatted: median.go")

	// The second job takes nothing from the cache, which the first has filled.
	hub.commit("echo later >later.txt")
	hub.require("fix-build.yml", "publish", "success")
	requireHolds(t, requireThreads(t, hub.forge.Threads(), "open").Body, "It now averages them")
	if changed, builds := hub.changedOn("agentrun/fix-build"), strings.Count(hub.calls(), "go build"); changed != "median.go" || builds != 2 {
		t.Errorf("the branch changes %q, after %d builds", changed, builds)
	}

	// Nor does it trust the first's patch: here that reaches a test, with a hash to match.
	patch := projectText(t, run+"/diff.patch")
	longer := patch + "diff --git a/x_test.go b/x_test.go\nnew file mode 100644\n--- /dev/null\n+++ b/x_test.go\n@@ -0,0 +1 @@\n+package demo\n"
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	testenv.WriteFiles(t, run, map[string]string{
		"diff.patch": longer, "result.json": strings.Replace(projectText(t, run+"/result.json"), hash(patch), hash(longer), 1),
	})
	hub.forge.Writes()
	hub.require("fix-build.yml", "publish", "failure")
	requireHolds(t, hub.log.String(), `it changes "x_test.go"`)
	if writes := hub.forge.Writes(); len(writes) > 0 {
		t.Errorf("it wrote %s", writes)
	}
}

func TestWorkflowTurnsAnIssueIntoAQuestionThenAPatch(t *testing.T) {
	t.Parallel()
	hub := newForgeHub(t, forgetest.GitHub(t))
	hub.event(map[string]string{
		"label.name": "bug", "issue.number": fmt.Sprint(hub.forge.OpenIssue()), "issue.title": "100%s `false`", "issue.body": "a\nissue=$(b)",
	})
	group := readProjectYAML[struct{ Concurrency string }](t, "examples/workflows/issue.yml").Concurrency
	otherGroup := hub.context.fill(group)
	hub.require("issue.yml", "agent", "skipped")
	hub.require("issue.yml", "publish", "skipped")
	hub.context["github.event.label.name"] = "agentrun"
	if hub.context.fill(group) == otherGroup {
		t.Error("another label would cancel a run that is waiting")
	}

	hub.commit(`echo 'replies: [{calls: [{tool: give_up, input: {reason: "Which list?"}}]}]' >.agentrun/issue.replies.yaml`)
	hub.require("issue.yml", "agent", "failure")
	hub.require("issue.yml", "publish", "success")
	requireHolds(t, fmt.Sprint(requireThreads(t, hub.forge.Threads(), "open").Comments), "Which list?")

	hub.commit("git checkout -q HEAD^ .agentrun")
	threads := hub.bothJobs("issue.yml")
	pull := requireThreads(t, threads, "open", "open")
	requireHolds(t, projectText(t, hub.dir+"/artifacts/agentrun/events.jsonl"), "100%s `false`\\n\\na\\nissue=$(b)")
	requireHolds(t, pull.Title+pull.Body+hub.changedOn("agentrun/issue-1"), "Resolve issue 1", "Closes #1", "median.go\npair_test.go")
	if comments := threads[0].Comments; len(comments) != 1 || strings.Contains(comments[0].Body, "Which list?") {
		t.Errorf("the issue has %+v", comments)
	}
}

func TestWorkflowTriages(t *testing.T) {
	t.Parallel()
	hub := newForgeHub(t, forgetest.GitHub(t))
	hub.event(map[string]string{"issue.number": fmt.Sprint(hub.forge.OpenIssue()), "issue.title": "Wrong median"})
	if labels := hub.bothJobs("triage.yml")[0].Labels; !slices.Equal(labels, []string{"bug"}) {
		t.Errorf("the labels are %q", labels)
	}
}

func TestWorkflowKeepsOneUpgrade(t *testing.T) {
	slow(t)
	t.Parallel()
	if runtime.GOOS == "linux" {
		testenv.Program(t, "bwrap")
	}
	hub := newForgeHub(t, forgetest.GitHub(t))
	hub.commit(`mkdir tools && echo v1.1.0 >tools/newest`)
	requireHolds(t, requireThreads(t, hub.bothJobs("upgrade.yml"), "open").Body, "upgraded example.com/left to v1.1.0")
	hub.commit(`echo v1.2.0 >tools/newest`)
	requireHolds(t, requireThreads(t, hub.bothJobs("upgrade.yml"), "open").Body, "upgraded example.com/left to v1.2.0")

	// Once someone has done it by hand, the pull request goes.
	hub.commit("rm -r tools && echo // middle-1 >>median.go")
	requireThreads(t, hub.bothJobs("upgrade.yml"), "closed")
}

// openPullRequest opens one that is behind main, and older than the tasks. It starts the workflow at GitHub's trial merge.
func (h *fakeHub) openPullRequest() {
	h.commit("git mv .agentrun later")
	runShell(h.t, h.origin, `git checkout -qb feature
sed -i.bak '12s,$, // reviewed,' median.go && rm median.go.bak && git commit -qam feature
git push -q `+h.forge.Direct+` feature && git checkout -q main`)
	number := h.forge.OpenPull("feature")
	h.commit("git mv later .agentrun && echo // unreviewed | cat - median.go >new && mv new median.go")
	runShell(h.t, h.origin, "git checkout -qb merge && git merge -q --no-edit feature")
	h.context["github.sha"] = testenv.Git(h.t, h.origin, "rev-parse", "HEAD")
	h.event(map[string]string{"pull_request.number": fmt.Sprint(number), "pull_request.head.repo.full_name": "o/r"})
}

func TestWorkflowReviews(t *testing.T) {
	slow(t)
	t.Parallel()
	hub := newForgeHub(t, forgetest.GitHub(t))
	hub.openPullRequest()
	hub.context["github.actor"] = "dependabot[bot]"
	hub.require("review.yml", "agent", "skipped")
	hub.context["github.actor"] = "person"
	hub.bothJobs("review.yml")
	pull := requireThreads(t, hub.bothJobs("review.yml"), "open")
	if len(pull.Comments) != 1 || len(pull.OnLines) != 1 || pull.OnLines[0].Line != 12 {
		t.Errorf("after two runs it has %+v", pull)
	}
	if log := projectText(t, hub.dir+"/artifacts/agentrun/events.jsonl"); !strings.Contains(log, "// reviewed") || strings.Contains(log, "unreviewed") {
		t.Errorf("the model saw more or less than the pull request:\n%s", log)
	}
}

func TestGitLabFixesABuildInTwoJobs(t *testing.T) {
	t.Parallel()
	hub := newForgeHub(t, forgetest.GitLab(t))
	jobs := readProjectYAML[map[string]struct {
		Script    []string
		Artifacts struct{ Paths []string }
	}](t, "examples/workflows/gitlab-ci.yml")
	run := func(job *fakeJob, name string, env ...string) {
		t.Helper()
		env = append(env, "GITHUB_ACTIONS=", "PATH="+filepath.Dir(e2e.Binary)+":"+job.path, "TMPDIR="+job.temp,
			"CI_PROJECT_DIR="+job.workspace, "CI_REPOSITORY_URL="+hub.forge.Direct)
		if _, passed := job.script(actionStep{Run: strings.Join(jobs[name].Script, "\n")}, env); !passed {
			t.Fatal(&hub.log)
		}
	}
	first, second := hub.newJob(), hub.newJob()
	first.use("actions/checkout", nil, nil)
	run(first, "fix-build")
	artifact := jobs["fix-build"].Artifacts.Paths[0]
	second.copyFiles(filepath.Join(first.workspace, artifact), artifact)
	testenv.WriteFiles(t, second.workspace, map[string]string{".agentrun/fix-build.yaml": "planted by the artifact"})
	run(second, "publish-fix", "GITLAB_TOKEN="+hub.forge.Token)
	requireHolds(t, requireThreads(t, hub.forge.Threads(), "open").Title+hub.changedOn("agentrun/fix-build"), "Fix the build", "median.go")
}

func TestWorkflowRunsAShardedBatch(t *testing.T) {
	t.Parallel()
	hub := newFakeHub(t)
	shards := readProjectYAML[workflowFile](t, "examples/workflows/batch.yml").Jobs["shard"].Strategy.Matrix["shard"]
	for _, shard := range shards {
		hub.context["matrix.shard"] = shard
		hub.require("batch.yml", "shard", "success")
	}
	hub.summary.Reset()
	hub.require("batch.yml", "report", "success")
	requireHolds(t, hub.summary.String(), "3 items: 3 succeeded")
	requireHolds(t, projectText(t, hub.dir+"/artifacts/report/report.html"), "3 of 3 items passed")
}

// TestOtherSchedulers runs the shell lines of the crontab and the Kubernetes Job.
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

	shell("echo // middle-1 >>median.go") // which is all that the stand-in for go looks for
	if mail := shell(nightly); mail != "" {
		t.Errorf("with nothing to fix, cron would mail:\n%s", mail)
	}
}
