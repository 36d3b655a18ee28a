package e2e_test

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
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

var actProgram = flag.String("act", "", "run the example workflows under this `program`, a copy of nektos/act")

// offline is set in the copy of the test that has no network.
const offline = "AGENTRUN_TEST_OFFLINE"

// TestUnderAct gives the action and the example workflows to a real runner, with the real Go.
// GitHub's own actions are played by testdata/act, and GitHub itself by forgetest.
func TestUnderAct(t *testing.T) {
	if *actProgram == "" {
		t.Skip("name the program with -act")
	}
	if os.Getenv(offline) == "" {
		rerunOffline(t)
		return
	}
	action := releasedAction(t)
	issue := func(h *fakeHub) object {
		return object{"label": object{"name": "agentrun"}, "issue": object{"number": h.forge.OpenIssue(), "title": "100%s `false`", "body": "$(a)\nb"}}
	}
	for name, test := range map[string]func(*testing.T, *fakeHub){
		"upgrade": func(t *testing.T, h *fakeHub) {
			h.act(action, "upgrade.yml", "workflow_dispatch", object{})
			h.act(action, "upgrade.yml", "schedule", object{})
			requireHolds(t, requireThreads(t, h.forge.Threads(), "open").Body, "averages the middle two")
		},
		"fix-build": func(t *testing.T, h *fakeHub) {
			h.act(action, "fix-build.yml", "workflow_run", object{
				"workflow_run": object{"id": 9, "conclusion": "failure", "event": "push", "head_sha": h.commit("")},
			})
			requireHolds(t, projectText(t, h.dir+"/artifacts/agentrun/events.jsonl"), "not formatted: median.go")
			requireHolds(t, requireThreads(t, h.forge.Threads(), "open").Title, "Fix the build")
		},
		"issue": func(t *testing.T, h *fakeHub) {
			h.act(action, "issue.yml", "issues", issue(h))
			requireHolds(t, requireThreads(t, h.forge.Threads(), "open", "open").Body, "Closes #1")
		},
		"question": func(t *testing.T, h *fakeHub) {
			h.commit(`echo 'replies: [{calls: [{tool: give_up, input: {reason: "Which list?"}}]}]' >.agentrun/issue.replies.yaml`)
			if h.tryAct(action, "issue.yml", "issues", issue(h)) == nil {
				t.Error("the run gave up, and its job passed")
			}
			requireHolds(t, fmt.Sprint(h.forge.Threads()[0].Comments), "Which list?")
		},
		"triage": func(t *testing.T, h *fakeHub) {
			h.act(action, "triage.yml", "issues", issue(h))
			requireHolds(t, fmt.Sprint(h.forge.Threads()[0].Labels), "[bug]")
		},
		"review": func(t *testing.T, h *fakeHub) {
			h.openPullRequest()
			h.act(action, "review.yml", "pull_request", object{
				"pull_request": object{"number": 1, "head": object{"repo": object{"full_name": "o/r"}}},
			})
			requireHolds(t, fmt.Sprintf("%+v", h.forge.Threads()[0].OnLines), "Path:median.go Line:12")
		},
		"batch": func(t *testing.T, h *fakeHub) {
			h.act(action, "batch.yml", "workflow_dispatch", object{})
			requireHolds(t, projectText(t, h.dir+"/artifacts/report/report.html"), "3 of 3 items passed")
		},
	} {
		t.Run(name, func(t *testing.T) { test(t, newForgeHub(t, forgetest.GitHub(t))) })
	}

	t.Run("building", func(t *testing.T) {
		hub := newForgeHub(t, forgetest.GitHub(t))
		hub.check(os.Remove(action + "/.github/release.txt"))
		hub.check(hub.tryAct(action, "triage.yml", "issues", issue(hub), "--job", "agent"))
		requireHolds(t, projectText(t, hub.dir+"/artifacts/agentrun/events.jsonl"), `"agentrun":"source-`)
	})
}

type object = map[string]any

// rerunOffline runs the test again with no network but its own loopback, since act would call home.
func rerunOffline(t *testing.T) {
	self, _ := os.Executable()
	program, _ := filepath.Abs(testenv.Program(t, *actProgram))
	cmd := exec.Command(testenv.Program(t, "bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent",
		self, "-test.v", "-test.timeout=30m", "-test.run="+flag.Lookup("test.run").Value.String(), "-act="+program)
	cmd.Env = append(goCaches(t), offline+"=1", "HOME="+testenv.Dir(t, nil), "PATH="+os.Getenv("PATH"), "GOPROXY=off", "GOFLAGS=-buildvcs=false")
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatal(err)
	}
}

// goCaches returns the settings that let Go work without a network or the user's home folder.
func goCaches(t *testing.T) []string {
	out, err := exec.Command("go", "env", "GOMODCACHE", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	modules, builds, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	return []string{"GOMODCACHE=" + modules, "GOCACHE=" + builds}
}

// releasedAction returns a copy of the project that pins the binary under test, which it serves as a release.
func releasedAction(t *testing.T) string {
	action, served := testenv.Dir(t, nil), testenv.Dir(t, nil)
	server := httptest.NewServer(http.FileServer(http.Dir(served)))
	t.Cleanup(server.Close)
	name := "agentrun_1.2.3_linux_" + runtime.GOARCH
	runShell(t, e2e.Root, fmt.Sprintf(`git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t %[1]s
rm -f %[1]s/.github/release.txt
cd %[2]s && mkdir %[3]s && cp %[4]s %[3]s/agentrun && tar -czf %[3]s.tar.gz %[3]s
cd %[1]s && find . -type f -exec sha256sum {} + | LC_ALL=C sort | sha256sum >%[2]s/source`, action, served, name, e2e.Binary))
	testenv.WriteFiles(t, action, map[string]string{".github/release.txt": fmt.Sprintf("source %.20s\nurl %s\n%x  %s.tar.gz\n",
		contentOf(t, served, "source"), server.URL, sha256.Sum256([]byte(contentOf(t, served, name+".tar.gz"))), name)})
	return action
}

// act requires that a workflow passes, with the release's binary.
func (h *fakeHub) act(action, file, event string, payload object) {
	h.t.Helper()
	h.check(h.tryAct(action, file, event, payload))
	if strings.Contains(h.log.String(), "built from its source") {
		h.t.Errorf("it didn't take the release:\n%s", &h.log)
	}
}

// tryAct runs an example workflow for an event, in an environment of its own.
func (h *fakeHub) tryAct(action, file, event string, payload object, more ...string) error {
	h.t.Helper()
	encoded, _ := json.Marshal(payload)
	home := testenv.Dir(h.t, map[string]string{"event.json": string(encoded), "bin/gh": fakeGh})
	h.check(os.Chmod(home+"/bin/gh", 0o755))
	args := []string{
		event, "--workflows", filepath.Join(e2e.Root, "examples/workflows", file), "--eventpath", home + "/event.json",
		"--platform", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-", "--no-cache-server", "--action-offline-mode",
		"--no-skip-checkout", "--secret", "ANTHROPIC_API_KEY=" + modeltest.Key, "--secret", "GITHUB_TOKEN=" + h.forge.Token,
		"--local-repository", "OWNER/agentrun@v1=" + action,
	}
	for used := range strings.FieldsSeq("checkout@v7 setup-go@v7 cache@v5 upload-artifact@v7 download-artifact@v8") {
		name, _, _ := strings.Cut(used, "@")
		args = append(args, "--local-repository", "actions/"+used+"="+filepath.Join(e2e.Root, "internal/e2e/testdata/act", name))
	}
	for _, variable := range append(goCaches(h.t),
		"GOPROXY=file://"+os.Getenv("GOMODCACHE")+"/cache/download", "GOSUMDB=off", "CALLS="+h.dir+"/calls",
		"GITHUB_REPOSITORY=o/r", "SHA_REF="+testenv.Git(h.t, h.origin, "rev-parse", "HEAD"),
		"TEST_ORIGIN="+h.origin, "TEST_REMOTE="+h.forge.Remote, "TEST_ARTIFACTS="+h.dir+"/artifacts",
	) {
		args = append(args, "--env", variable)
	}
	cmd := exec.Command(*actProgram, slices.Concat(args, more)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = h.origin, &h.log, &h.log
	cmd.Env = []string{"HOME=" + home, "PATH=" + home + "/bin:" + os.Getenv("PATH")}
	return cmd.Run()
}
