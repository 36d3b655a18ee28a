package e2e_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/event"
)

// testSubfolder publishes from a workspace below the repository's root, whose files the task names from there.
func testSubfolder(t *testing.T, s *forgeSite) {
	s.asPerson("main", "main", "mkdir -p api/locked; cp deps.txt api/; cp locked/keep.txt api/locked/")
	s.pull()
	root := s.Workspace
	s.Workspace = filepath.Join(root, "api")
	s.publishes(`pull_request: {labels: [deps]}, review: {number: "{{ vars.number }}"}`)
	s.submits(toolInput{"summary": "", "findings": []toolInput{
		{"path": "deps.txt", "line": 1, "body": "from the workspace"},
		{"path": "api/deps.txt", "line": 2, "body": "from the root"},
	}})
	dir := s.run(upgradeTo(2))

	// The checkout lacks the base branch's new tip, so that is downloaded.
	s.asPerson("main", "main", "git rm -q deps.txt")
	s.publish(dir, 0, "created created", "--var=number=1")
	s.requireCommit(dir)
	var places []string
	for _, c := range s.requireStates("open").OnLines {
		places = append(places, fmt.Sprint(c.Path, ":", c.Line))
	}
	slices.Sort(places)
	requireEqual(t, fmt.Sprint(places), "[api/deps.txt:1 api/deps.txt:2]")

	for path, want := range map[string]string{"api/locked/new": "denied", "outside": "unsafe_patch"} {
		patch := fmt.Sprintf("diff --git a/%[1]s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+x\n", path)
		requireEqual(t, s.publishNothing(s.forge(dir, patch, nil), 3, "skipped").ReasonCode, want)
	}
	s.asPerson("main", "main", "git mv api/deps.txt .")
	requireEqual(t, s.publishNothing(s.forge(dir, strings.Replace(contentOf(t, dir, "diff.patch"), "+left 2", "+left 3", 1), nil), 7, "skipped").ReasonCode, "conflict")
}

// testOddResults publishes runs that have no result to post, or more than a review can hold.
func testOddResults(t *testing.T, s *forgeSite) {
	s.asPerson("main", "feature", "seq 60 > new.txt")
	s.OpenPull("feature")
	s.publishes(`review: {number: 1}, labels: {number: 1, allow: [bug]}, comment: {number: 1}`, "output_schema: {type: object}")
	var findings []toolInput
	for line := range 600 { // the first has no line
		findings = append(findings, toolInput{"path": "new.txt", "line": line, "body": strings.Repeat("words ", 50)})
	}
	s.submits(toolInput{"findings": findings, "labels": []string{}})
	long := s.run("true")

	failed := s.forge(long, "", func(r *event.Result) { r.Status, r.ExitCode, r.Reason = event.Failed, 1, "checks fail: unit" })
	requireEqual(t, s.publish(failed, 0, "skipped skipped created").ReasonCode, "run_failed")
	requireHolds(t, s.requireStates("open").Comments[0].Body, "checks fail: unit")
	skipped := s.forge(long, "", func(r *event.Result) { r.Status, r.Output = event.Skipped, nil })
	requireHolds(t, s.publish(skipped, 0, "skipped skipped updated").Reason, "the run was skipped")
	lacking := s.forge(long, "", func(r *event.Result) { r.Output = []byte(`{"summary":"Fine."}`) })
	requireHolds(t, s.publishNothing(lacking, 3, "skipped").Reason, "no list of findings")

	s.publish(long, 0, "created unchanged updated")
	thread := s.requireStates("open")
	var review string
	for _, c := range thread.Comments {
		if strings.Contains(c.Body, "600 findings") {
			review = c.Body
		}
	}
	listed := strings.Count(review, "`new.txt")
	if len(thread.OnLines) != 50 || len(review) > 61_000 || listed == 0 {
		t.Errorf("%d findings are on lines, and %d in a body of %d bytes", len(thread.OnLines), listed, len(review))
	}
	requireHolds(t, review, "`new.txt`", "`new.txt:51`", fmt.Sprintf("and %d more", 600-50-listed))
}

// testOddNames has a task whose name is no branch's, and whose prepare does all of the work.
func testOddNames(t *testing.T, s *forgeSite) {
	reviewers, want := "['@person', org/team]", "[person team]"
	if s.Kind == "gitlab" { // it has no teams as reviewers
		reviewers, want = "['@person']", "[person]"
	}
	s.publishes("pull_request: {reviewers: "+reviewers+"}", "skip_if: 'true'", "checks: ['true']")
	s.task = s.Task(t, strings.Replace(contentOf(t, s.task), "name: nightly", "name: 'deps..all.lock'", 1))
	s.publish(s.run(upgradeTo(2)), 0, "created")
	pull := s.requireStates("open")
	requireHolds(t, pull.Branch, "agentrun/deps-all-lock-")
	requireLacks(t, strings.ToLower(pull.Body), "skipped")
	dir := s.run(upgradeTo(2))
	s.task = s.Task(t, strings.Replace(contentOf(t, s.task), "deps..all.lock", "another", 1))
	out, _ := s.Command("publish", dir, "--task", s.task, "--dry-run").CombinedOutput()
	requireHolds(t, string(out), `a run of the task "deps..all.lock"`)
	if s.Kind != "gitea" { // there the repository belongs to no organisation, so it has no teams
		requireEqual(t, fmt.Sprint(pull.Reviewers), want)
	}
}

// testWithdrawals has runs without a patch that must leave the pull request open, and a branch that can't be deleted.
func testWithdrawals(t *testing.T, s *forgeSite) {
	early := s.run("true")
	head := s.asPerson("main", "main", "echo new > other.txt")
	s.pull()
	s.publish(s.run(upgradeTo(2)), 0, "created")
	requireHolds(t, s.publishNothing(early, 0, "skipped").Reason, "a run on a later commit")
	unpatched := s.forge(early, "", func(r *event.Result) {
		r.BaseCommit, r.Unpatched = head, []event.Unpatched{{Path: "inner/a"}}
	})
	requireHolds(t, s.publishNothing(unpatched, 0, "skipped").Reason, "carries none of the run's changes")

	nothing := s.forge(early, "", func(r *event.Result) { r.BaseCommit = head })
	s.Play(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
			w.WriteHeader(http.StatusForbidden)
		} else {
			forward.ServeHTTP(w, r)
		}
	})
	requireHolds(t, s.publish(nothing, 0, "closed").Reason, "its branch could not be deleted")
	s.Play(nil)
	s.publish(nothing, 0, "skipped")
	requireEqual(t, s.tip(nightlyBranch), "")
}
