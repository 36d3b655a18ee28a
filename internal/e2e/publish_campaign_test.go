package e2e_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/forgetest"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// TestCampaign makes one change to many private repositories: with -full, to 30 on the real Gitea.
func TestCampaign(t *testing.T) {
	slow(t)
	t.Parallel()
	start, count := forgetest.GitHub, 4
	if *fullCount {
		start, count = forgetest.Gitea, 30
	}
	forge, site := start(t), e2e.NewSite(t, nil)
	site.Env = append(site.Env, "FORGE_TOKEN="+forge.Token)
	var repos []*forgetest.Repo
	var checkouts []string
	items := "id,repo\n"
	for i := range count {
		checkouts = append(checkouts, testenv.Repo(t, map[string]string{"name.txt": fmt.Sprintln(i)}))
		repos = append(repos, forge.NewRepo(t, fmt.Sprint("r", i), checkouts[i]))
		items += fmt.Sprintf("r%d,%s\n", i, repos[i].Remote)
	}
	model := modeltest.Serve(t, modeltest.Options{Key: modeltest.Key, Func: func(r modeltest.Request) modeltest.Reply {
		if r.Last().Role == "tool" {
			return modeltest.Reply{Text: "Done."}
		}
		return replyOf(shellCall("echo new > logger.txt; env; cat .git/config"))
	}})
	text := fmt.Sprintf(`name: logger
vars: {repo: {required: true}}
prompt: Move to the new logger.
model: %s
policy: {write: allow, terminal: allow}
workspace: {repo: "{{ vars.repo }}", token_env: FORGE_TOKEN}
setup: ['test -z "$FORGE_TOKEN"']
publish: {forge: %s, token_env: FORGE_TOKEN, pull_request: {}}
`, e2e.Model(model.URL), forge.Kind)
	task, out := site.Task(t, text), filepath.Join(site.Home, "out")
	testenv.WriteFiles(t, site.Home, map[string]string{"items.csv": items})
	withItems := []string{"--items", filepath.Join(site.Home, "items.csv")}

	// batch requires how many items ran and how many repositories were written to.
	batch := func(code, ran, written int, flags ...string) string {
		t.Helper()
		before := len(model.Requests())
		cmd := site.Command(append(append([]string{"batch", task, "--out", out}, withItems...), flags...)...)
		progress, _ := cmd.CombinedOutput()
		for _, repo := range repos {
			written -= min(len(repo.Writes()), 1)
		}
		if requests := len(model.Requests()) - before; cmd.ProcessState.ExitCode() != code || requests != 2*ran ||
			written != 0 {
			t.Fatalf("%s, after %d requests to the model and with %d too few writes:\n%s", cmd.ProcessState, requests,
				written, progress)
		}
		return string(progress)
	}
	campaign := func(open, merged, closed, failed int) string {
		return fmt.Sprintf("pull requests: %d open, %d merged, %d closed, %d failed", open, merged, closed, failed)
	}

	requireHolds(t, batch(0, count, count, "--publish"), campaign(count, 0, 0, 0),
		fmt.Sprintf("%d/%[1]d ✓ r%d  pull request created", count, count-1))
	for i, repo := range repos {
		if pulls := repo.Threads(); len(pulls) != 1 || pulls[0].Branch != fmt.Sprint("agentrun/logger-r", i) {
			t.Fatalf("r%d has %+v", i, pulls)
		}
	}
	requireLacks(t, contentOf(t, out, "r0", "events.jsonl"), forge.Token, "[secret:FORGE_TOKEN]")
	var first struct {
		Repo string
		Vars map[string]string
	}
	if err := json.NewDecoder(strings.NewReader(contentOf(t, out, "results.jsonl"))).Decode(&first); err != nil ||
		first.Repo != repos[0].Remote || first.Vars["repo"] != first.Repo {
		t.Errorf("the first result names %+v: %v", first, err)
	}
	requireLacks(t, batch(0, 0, 0, "--publish"), "stale")
	site.Run(t, 2, "publish", filepath.Join(out, "r0"), "--task", task, "--var", "repo="+repos[0].Remote)

	runShell(t, checkouts[1], "echo moved > other.txt; git add .; git commit -qm moved; git push -q "+repos[1].Direct+" main")
	requireHolds(t, batch(0, 0, 0, "--publish"), "r1 is stale: its base has moved", "(1 stale)", "--refresh")
	requireHolds(t, batch(0, 1, 1, "--publish", "--refresh"), "r1  pull request updated")

	repos[0].Merge(1)
	repos[2].Close(1)
	testenv.WriteFiles(t, out, map[string]string{"r3/diff.patch": "tampered"})
	stands := campaign(count-3, 1, 1, 1)
	requireHolds(t, site.Run(t, 3, append([]string{"publish", out, "--task", task, "--dry-run"}, withItems...)...),
		stands, "(merged)", "r3  pull request failed")
	for _, format := range []string{"text", "markdown", "html"} {
		requireHolds(t, site.Run(t, 0, "show", out, "--format", format), stands, repos[0].Remote, "patch_sha256")
	}
	batch(3, 0, 0, "--publish")

	// Only the items file says where a run goes. Pointed at another repository, a run is not published there.
	testenv.WriteFiles(t, site.Home, map[string]string{"swapped.csv": "id,repo\nr1," + repos[2].Remote + "\n"})
	requireHolds(t, site.Run(t, 0, "publish", out, "--task", task, "--items", filepath.Join(site.Home,
		"swapped.csv")), "other variables")

	site.Task(t, strings.Replace(text, "pull_request: {}", "pull_request: {title: Another}", 1))
	requireLacks(t, batch(0, 0, 0), "the task has changed")
	site.Task(t, text+"checks: ['true']\n")
	requireHolds(t, batch(0, 0, 0), fmt.Sprintf("(%d stale)", count), "the task has changed")

	// Without a token the clone says what it lacks, and by default takes it from REPO_TOKEN.
	site.Task(t, strings.Replace(text, `", token_env: FORGE_TOKEN}`, `"}`, 1))
	args := []string{task, "--json", "--var", "repo=" + repos[3].Remote}
	requireHolds(t, site.Run(t, 7, args...), "REPO_TOKEN")
	site.Env = append(site.Env, "REPO_TOKEN="+forge.ReadToken)
	requireLacks(t, site.Run(t, 0, args...), forge.ReadToken, "REPO_TOKEN")
}
