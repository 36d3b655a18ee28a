package e2e_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/forgetest"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
)

// TestPublish holds the three forges to one suite. Without -full, a test runs only on the forges that it names:
// on each stand-in where their APIs differ. The real Gitea is slow, so it needs -full.
func TestPublish(t *testing.T) {
	t.Parallel()
	suite := []struct {
		name, quick string
		run         func(*testing.T, *forgeSite)
	}{
		{"nightly", "github gitlab", testNightlyLife},
		{"uncommitted", "github", testUncommittedFix},
		{"people", "gitlab", testPeopleDecide},
		{"bases", "github", testBases},
		{"comment", "github gitlab", testComment},
		{"review", "github gitlab", testReview},
		{"labels", "gitlab", testLabels},
		{"subfolder", "github", testSubfolder},
		{"odd-results", "github", testOddResults},
		{"odd-names", "github", testOddNames},
		{"withdrawals", "github", testWithdrawals},
		{"forged", "gitlab", testForgedRun},
		{"forged-bases", "github", testForgedBases},
		{"lost-replies", "github", testLostReplies},
		{"retried-look-up", "github", testRetriedLookUp},
		{"killed", "gitlab", testKilled},
		{"limits", "github", testForgeLimits},
		{"refusals", "github", testForgeRefusals},
	}
	byDefault := strings.Fields("nightly comment labels subfolder odd-results odd-names withdrawals limits refusals")
	for kind, start := range map[string]func(testing.TB) *forgetest.Forge{
		"github": forgetest.GitHub, "gitlab": forgetest.GitLab, "gitea": forgetest.Gitea,
	} {
		t.Run(kind, func(t *testing.T) {
			if kind == "gitea" && !*fullCount {
				t.Skip("the real Gitea needs -full")
			}
			t.Parallel()
			forge := start(t)
			for _, test := range suite {
				if *fullCount || strings.Contains(test.quick, kind) {
					t.Run(test.name, func(t *testing.T) {
						if !slices.Contains(byDefault, test.name) {
							slow(t)
						}
						t.Parallel()
						test.run(t, newForgeSite(t, forge, test.name))
					})
				}
			}
		})
	}
}

// forgeSite is a checkout whose origin is on a forge.
type forgeSite struct {
	*e2e.Site
	*forgetest.Repo
	t     *testing.T
	task  string
	model *modeltest.Server
	reply atomic.Pointer[modeltest.Reply]
	runs  int
}

const nightlyBranch = "agentrun/nightly"

func newForgeSite(t *testing.T, forge *forgetest.Forge, name string) *forgeSite {
	s := &forgeSite{t: t, Site: e2e.NewSite(t, map[string]string{
		"deps.txt": "left 1\nright 1\n", "long.txt": strings.Repeat("same\n", 30), "locked/keep.txt": "keep\n",
	})}
	s.Repo = forge.NewRepo(t, name, s.Workspace)
	s.git("remote", "add", "origin", s.Remote)
	s.Env = append(s.Env, strings.ToUpper(forge.Kind)+"_TOKEN="+forge.Token)
	s.reply.Store(&modeltest.Reply{Text: "Done."})
	s.model = modeltest.Serve(t, modeltest.Options{Key: modeltest.Key, Func: func(modeltest.Request) modeltest.Reply { return *s.reply.Load() }})
	s.publishes("pull_request: {}")
	return s
}

// publishes writes the task. Its patch is whatever the variable script does.
func (s *forgeSite) publishes(what string, more ...string) {
	s.task = s.Task(s.t, fmt.Sprintf(`name: nightly
vars: {script: "true", number: ""}
prompt: Look.
model: %s
policy: {write: {default: allow, deny: [locked/]}}
prepare: [{name: upgrade, run: 'eval "$VAR_SCRIPT"'}]
publish: {api_url: %q, %s}
%s`, e2e.Model(s.model.URL), s.API, what, strings.Join(more, "\n")))
}

func (s *forgeSite) git(args ...string) string {
	s.t.Helper()
	return testenv.Git(s.t, s.Workspace, args...)
}

// run makes a run folder whose patch is what the script does.
func (s *forgeSite) run(script string) string { return s.runEnding(0, script) }

func (s *forgeSite) runEnding(code int, script string) string {
	s.t.Helper()
	s.runs++
	dir := filepath.Join(s.Home, fmt.Sprint("run-", s.runs))
	s.Run(s.t, code, s.task, "--isolate", "--sandbox=none", "--out", dir, "--var", "script="+script)
	return dir
}

// publish requires the exit code and the actions, and returns the first outcome.
func (s *forgeSite) publish(dir string, code int, actions string, flags ...string) report.Published {
	s.t.Helper()
	out := s.Run(s.t, code, append([]string{"publish", dir, "--task", s.task, "--json"}, flags...)...)
	outcomes := publishedLines(s.t, out)
	var got []string
	for _, outcome := range outcomes {
		got = append(got, outcome.Action)
	}
	if strings.Join(got, " ") != actions || strings.Contains(out, s.Token) {
		s.t.Fatalf("want the actions %q, and no token, in:\n%s", actions, out)
	}
	return outcomes[0]
}

// publishNothing also requires that no request could have changed anything.
func (s *forgeSite) publishNothing(dir string, code int, actions string, flags ...string) report.Published {
	s.t.Helper()
	s.Writes()
	outcome := s.publish(dir, code, actions, flags...)
	if writes := s.Writes(); len(writes) > 0 {
		s.t.Fatalf("it wrote: %s", writes)
	}
	return outcome
}

func publishedLines(t *testing.T, out string) (outcomes []report.Published) {
	t.Helper()
	for line := range strings.Lines(out) {
		var outcome report.Published
		if !strings.Contains(line, `"type":"published"`) {
			continue
		}
		if err := json.Unmarshal([]byte(line), &outcome); err != nil {
			t.Fatal(err)
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

// tip returns the commit of a branch on the forge, or "".
func (s *forgeSite) tip(branch string) string {
	id, _, _ := strings.Cut(s.git("ls-remote", s.Direct, "refs/heads/"+branch), "\t")
	return id
}

// asPerson commits what the script does to a branch, which is new if it isn't from, and pushes it.
func (s *forgeSite) asPerson(from, branch, script string) string {
	s.t.Helper()
	dir := testenv.Dir(s.t, nil)
	runShell(s.t, dir, fmt.Sprintf("git clone -q -b %s %s .\n%s\ngit add -A\ngit diff --cached --quiet || git commit -qm person\ngit push -qf origin HEAD:refs/heads/%s",
		from, s.Direct, script, branch))
	return testenv.Git(s.t, dir, "rev-parse", "HEAD")
}

func (s *forgeSite) pull() { s.git("pull", "-q", "--ff-only", s.Direct, "main") }

// requireStates wants the forge's issues and pull requests to stand so, and returns the last.
func (s *forgeSite) requireStates(states ...string) forgetest.Thread {
	s.t.Helper()
	threads := s.Threads()
	if !slices.EqualFunc(threads, states, func(t forgetest.Thread, state string) bool { return t.State == state }) {
		s.t.Fatalf("want %s, and the forge has %+v", states, threads)
	}
	if len(threads) == 0 {
		return forgetest.Thread{}
	}
	return threads[len(threads)-1]
}

// requireCommit wants the nightly branch to be the run's patch on its base and nothing else, by git's own account.
func (s *forgeSite) requireCommit(runDir string) {
	s.t.Helper()
	runShell(s.t, testenv.Dir(s.t, nil), fmt.Sprintf(`git clone -q -n -b %s %s .
test "$(git rev-parse HEAD^@)" = %s
git read-tree HEAD^
git apply --cached %s
test "$(git write-tree)" = "$(git rev-parse HEAD^{tree})"
git fsck --strict --no-dangling`, nightlyBranch, s.Direct, auditedResult(s.t, runDir).BaseCommit, filepath.Join(runDir, runlog.PatchFile)))
}

// forge returns a run folder that has the patch, and a result that edit has changed.
func (s *forgeSite) forge(genuine, patch string, edit func(*event.Result)) string {
	s.t.Helper()
	result := auditedResult(s.t, genuine)
	if patch == "" {
		patch = contentOf(s.t, genuine, runlog.PatchFile)
	}
	result.PatchSHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(patch)))
	if edit != nil {
		edit(&result)
	}
	var encoded bytes.Buffer
	_ = json.NewEncoder(&encoded).Encode(result)
	return testenv.Dir(s.t, map[string]string{runlog.PatchFile: patch, runlog.ResultFile: encoded.String()})
}

func (s *forgeSite) submits(result toolInput) {
	s.reply.Store(new(replyOf(modeltest.Call{Tool: "submit_result", Input: result})))
}

func requireLacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, part := range unwanted {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%s", part, text)
		}
	}
}
