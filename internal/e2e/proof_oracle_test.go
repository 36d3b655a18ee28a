package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

// Tracked, untracked, ignored and temporary paths. Half of them exist at the baseline.
var oraclePaths = []string{
	"tracked", "src/tracked", "untracked", "new", "src/new", "fresh/deep/new",
	"deps/old", "deps/sub/old", "old.log", "deps/new", "new.log", "lib/new", "src/lib/new",
	"$TMPDIR/new", "$TMPDIR/.cache/new",
}

const oracleBaseline = "mkdir -p deps/sub; for f in untracked deps/old deps/sub/old old.log; do echo old > $f; done"

func randomEdit(random *rand.Rand, path string) string {
	write := fmt.Sprintf("mkdir -p %s; echo new > %s", filepath.Dir(path), path)
	return oneOf(random, write, write, write, "rm -f "+path, "rm -rf "+path+"; mkdir -p "+path, "chmod +x "+path,
		"mv "+path+" "+oneOf(random, oraclePaths...), "rm -f "+path+"; ln -s nowhere "+path, "echo /"+path+" >> .gitignore; "+write,
		"rm -rf "+oneOf(random, "src", "deps/sub", "deps"))
}

// describePaths prints all that a check could find out about the paths.
func describePaths() string {
	return "for f in " + strings.Join(oraclePaths, " ") + ` src deps deps/sub fresh lib; do
  if [ -L "$f" ]; then echo link; elif [ -d "$f" ]; then echo folder; elif [ -x "$f" ]; then echo "run $(cat "$f")"
  elif [ -f "$f" ]; then cat "$f"; else echo none; fi
done`
}

// The check prints what it sees. That must be what a fresh baseline with the patch shows, so no check can tell the two apart.
func TestChecksSeeWhatAReviewerWould(t *testing.T) {
	t.Parallel()
	backends := hostBackends(t)
	files := map[string]string{".gitignore": "deps/\nlib/\n*.log\n", "tracked": "old\n", "src/tracked": "old\n", "anchor": "old\n", "describe": describePaths()}
	seededCases(t, 12, 500, func(t *testing.T, random *rand.Rand) {
		site := newWatchedSite(t, files)
		runShell(t, site.Workspace, oracleBaseline)
		var edits []string
		for range 1 + random.IntN(8) {
			edits = append(edits, randomEdit(random, oneOf(random, oraclePaths...)))
		}
		half := len(edits) / 2
		server := modeltest.Start(modeltest.Options{Key: modeltest.Key, Replies: []modeltest.Reply{
			replyOf(shellCall(strings.Join(append(edits[:half:half], "echo new > anchor"), "; "))), // an empty patch is checked in place
			replyOf(shellCall(strings.Join(edits[half:], "; "))),
			{Text: "Done."},
		}})
		defer server.Close()
		task := site.Task(t, fmt.Sprintf("prompt: Work.\nmodel: %s\npolicy: {write: allow, terminal: allow}\nchecks: [sh describe]\n", e2e.Model(server.URL)))
		backend := oneOf(random, backends...)
		t.Logf("%s: %s", backend, strings.Join(edits, "\n"))
		if random.IntN(3) == 0 {
			site.Run(t, 4, task, "--out", site.out, "--sandbox", backend, "--policy", writeOrg(t, site, "limits: {steps: 1}"))
			site.Run(t, 0, "resume", site.out, "--policy", writeOrg(t, site, "limits: {steps: 9}"))
		} else {
			site.Run(t, 0, task, "--out", site.out, "--sandbox", backend)
		}
		if !auditedResult(t, site.out).Verified {
			t.Fatal("not verified")
		}

		reviewer := testenv.Repo(t, files)
		runShell(t, reviewer, oracleBaseline+"; git apply "+filepath.Join(site.out, runlog.PatchFile))
		cmd := exec.Command("sh", "describe")
		cmd.Dir, cmd.Env = reviewer, slices.Concat(site.Env, []string{"TMPDIR=" + t.TempDir()})
		want, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		requireEqual(t, lastCheckOutput(t, site.out), string(want)+"[exit status 0]")
	})
}

func writeOrg(t *testing.T, site watchedSite, rules string) string {
	testenv.WriteFiles(t, site.Home, map[string]string{"org.yaml": rules})
	return filepath.Join(site.Home, "org.yaml")
}

func lastCheckOutput(t *testing.T, dir string) (output string) {
	for _, e := range loggedEvents(t, dir) {
		if check, ok := e.Data.(*event.Check); ok {
			output = check.Output
		}
	}
	return output
}

// A kill may come while files are set aside for the checks, or while they are moved.
func TestKillDuringAProofLosesNothing(t *testing.T) {
	t.Parallel()
	backends := hostBackends(t)
	seededCases(t, 8, 300, func(t *testing.T, random *rand.Rand) {
		site := newWatchedSite(t, proofProject)
		runShell(t, site.Workspace, "mkdir deps; echo old > deps/dep; echo old > deps/gone; echo mine > notes")
		const work = rightFix + "; echo true > tests/new; echo '# more' >> tests/other; echo new > deps/dep; rm deps/gone; mkdir lib; touch lib/new"
		expected := testenv.Repo(t, proofProject)
		runShell(t, expected, "mkdir deps; touch deps/gone; echo mine > notes; "+work)
		server := modeltest.Start(modeltest.Options{Key: modeltest.Key, Replies: []modeltest.Reply{replyOf(shellCall(work)), {Text: "Done.", Sticky: true}}})
		defer server.Close()
		task := site.Task(t, fmt.Sprintf("prompt: Work.\nmodel: %s\npolicy: {write: allow, terminal: allow}\nexpect: fix\n%s", e2e.Model(server.URL), byName))
		site.Run(t, 4, task, "--out", site.out, "--sandbox", oneOf(random, backends...), "--policy", writeOrg(t, site, "limits: {steps: 1}"))

		// The resumed part logs its start, the baseline, a request and a reply, and then only checks.
		kill := blow{signal: syscall.SIGKILL, events: 4 + random.IntN(4), delay: time.Duration(random.IntN(30_000)) * time.Microsecond}
		site.strike(t, kill, "resume", site.out, "--policy", writeOrg(t, site, "limits: {steps: 9}"))
		site.requireNoProcess(t)
		site.Run(t, 0, "resume", site.out)
		if result := auditedResult(t, site.out); !result.Verified || len(result.Changes) != 3 {
			t.Errorf("verified %t, with %v", result.Verified, result.Changes)
		}
		requireSameTree(t, "after the resume", treeOf(t, site.Workspace).without(".git"), treeOf(t, expected).without(".git"))
	})
}

// What a person does meanwhile is neither checked nor lost.
func TestChecksAndAPersonKeepApart(t *testing.T) {
	t.Parallel()
	for _, backend := range hostBackends(t) {
		for name, commands := range map[string]string{"check": "checks: ['%s']", "context": "checks: ['true']\ncontext: [{run: '%s'}]"} {
			t.Run(backend+"/"+name, func(t *testing.T) {
				t.Parallel()
				site, signals := newWatchedSite(t, proofProject), testenv.Dir(t, nil)
				server := modeltest.Start(modeltest.Options{Key: modeltest.Key, Replies: []modeltest.Reply{replyOf(shellCall(rightFix)), {Text: "Done."}}})
				defer server.Close()
				wait := fmt.Sprintf("touch %s/began; until test -e %[1]s/saved; do sleep 0.02; done", signals)
				task := site.Task(t, fmt.Sprintf("prompt: Work.\nmodel: %s\npolicy: {write: allow, terminal: allow}\nsandbox: {write: [%s]}\n"+commands,
					e2e.Model(server.URL), signals, wait))
				cmd := site.Command(task, "--out", site.out, "--sandbox", backend)
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				eventually(t, "the command runs", func() bool { return fspath.Exists(signals + "/began") })
				runShell(t, site.Workspace, "echo precious | tee other notes; touch "+signals+"/saved")
				if err := cmd.Wait(); err != nil {
					t.Fatalf("%v\n%s", err, logExcerpt(site.out))
				}
				where := site.Workspace
				if backend != "bubblewrap" { // there it can't be told from what the command wrote
					where = filepath.Join(site.out, runlog.RevertedDir, "trial-1")
				}
				requireEqual(t, contentOf(t, where, "other")+contentOf(t, where, "notes"), "precious\nprecious\n")
				requireEqual(t, fmt.Sprint(len(auditedResult(t, site.out).Changes)), "1")
			})
		}
	}
}
