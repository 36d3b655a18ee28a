package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/event"
	"agentrun/internal/forgetest"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

func upgradeTo(version int) string {
	return fmt.Sprintf(`printf 'left %d\nright 1\n' > deps.txt; echo upgraded left to %[1]d`, version)
}

func testNightlyLife(t *testing.T, s *forgeSite) {
	s.publishes("pull_request: {title: Upgrade, labels: [deps], reviewers: [person], draft: true}")
	first := s.run(upgradeTo(2))
	s.publishNothing(first, 0, "created", "--dry-run")
	created := s.publish(first, 0, "created")
	pull := s.requireStates("open")
	if created.URL == "" || pull.Branch != nightlyBranch || pull.Base != "main" || !pull.Draft ||
		!strings.HasSuffix(pull.Title, "Upgrade") ||
		!slices.Equal(pull.Labels, []string{"deps"}) || !slices.Equal(pull.Reviewers, []string{forgetest.Person}) {
		t.Errorf("%+v opened %+v", created, pull)
	}
	requireHolds(t, pull.Body, "upgraded left to 2\n```", "-left 1\n+left 2", "`deps.txt`")

	if again := s.publishNothing(s.run(upgradeTo(2)), 0, "unchanged"); again.URL != created.URL {
		t.Errorf("%s became %s", created.URL, again.URL)
	}

	third := s.run(upgradeTo(3))
	s.publish(third, 0, "updated")
	s.requireCommit(third)
	if pull = s.requireStates("open"); !pull.Draft || !strings.Contains(pull.Body, "+left 3") {
		t.Errorf("after the update: %+v", pull)
	}

	// As after a run in place, the fix lies uncommitted in the folder. Other uncommitted files don't matter.
	runShell(t, s.Workspace, upgradeTo(3)+"; touch notes.txt")
	s.publishNothing(s.run("true"), 0, "skipped")
	s.git("checkout", "deps.txt")

	nothing := s.run("true")
	s.publish(nothing, 0, "closed")
	if s.requireStates("closed"); s.tip(nightlyBranch) != "" {
		t.Error("the branch is still there")
	}
	s.publishNothing(nothing, 0, "skipped")

	// agentrun closed that one itself, so the same patch may come back. Then a person builds on it.
	s.publishes("pull_request: {}")
	s.publish(third, 0, "created")
	theirs := s.asPerson(nightlyBranch, nightlyBranch, "echo mine > person.txt")
	if refused := s.publishNothing(first, 7, "skipped"); refused.ReasonCode != "branch_modified" ||
		s.tip(nightlyBranch) != theirs {
		t.Errorf("over a person's commit: %+v", refused)
	}
	s.publishNothing(third, 0, "unchanged")
	s.publishNothing(nothing, 0, "skipped")
	s.requireStates("closed", "open")
}

// After a run in place the fix lies in the folder, so the next run finds nothing to do.
func testUncommittedFix(t *testing.T, s *forgeSite) {
	for _, fix := range []string{"rm long.txt", "mv long.txt 'é moved'", `printf '\0' > binary`} {
		s.publish(s.run(fix), 0, "created")
		for _, script := range []string{fix, "git add -A"} {
			runShell(t, s.Workspace, script)
			t.Log("the folder has had:", script)
			s.publishNothing(s.run("true"), 0, "skipped")
		}
		s.git("reset", "-q", "--hard")
		s.publish(s.run("true"), 0, "closed")
	}

	// Nor is there nothing to do if the checks pass only with a file that no patch carries.
	s.publishes("pull_request: {}", `checks: [{run: 'test -e "$TMPDIR/fix" && printf "1..1\nok 1\n"', report: stdout}]`)
	s.publish(s.run(`touch "$TMPDIR/fix" fix`), 0, "created")
	s.publishNothing(s.run(`touch "$TMPDIR/fix"`), 0, "skipped")
}

func testPeopleDecide(t *testing.T, s *forgeSite) {
	two, three := s.run(upgradeTo(2)), s.run(upgradeTo(3))
	s.Close(s.publish(two, 0, "created").Number)
	s.Close(s.publish(three, 0, "created").Number)

	// A closed patch stays closed, also on a later base, and when others have come since.
	s.asPerson("main", "main", "echo new > other.txt")
	s.pull()
	if kept := s.publishNothing(s.run(upgradeTo(2)), 0, "skipped"); kept.State != "closed" || kept.Number != 1 {
		t.Errorf("%+v", kept)
	}

	four := s.run(upgradeTo(4))
	number := s.publish(four, 0, "created").Number
	s.publishNothing(three, 0, "skipped") // nor does it come back in the one that is open
	s.asPerson(nightlyBranch, nightlyBranch, "echo more >> deps.txt; git commit -qa --amend --no-edit")
	s.publishNothing(s.run(upgradeTo(5)), 7, "skipped")
	s.Merge(number)
	if merged := s.publishNothing(four, 0, "skipped"); merged.State != "merged" {
		t.Errorf("%+v", merged)
	}

	// The merge is undone, so the same patch is needed again. The branch holds nothing that main lacks.
	s.asPerson("main", "main", `printf 'left 1\nright 1\n' > deps.txt`)
	s.pull()
	s.publishes(`pull_request: {closes: "{{ vars.number }}"}`)
	again := s.run(upgradeTo(4))
	s.publish(again, 0, "created", "--var", "number=41")
	requireHolds(t, s.requireStates("closed", "closed", "merged", "open").Body, "\nCloses #41")
	if other := s.publishNothing(again, 7, "skipped", "--var", "number=42"); other.ReasonCode != "branch_taken" {
		t.Errorf("%+v", other)
	}
}

func testBases(t *testing.T, s *forgeSite) {
	const everyKind = `mkdir -p new/deep; printf '\0\1' > new/deep/binary; : > 'new/é empty'; ln -s ../deps.txt new/link
printf 'a\r\n' > new.crlf; chmod +x deps.txt; mv long.txt moved; mkdir long.txt; echo x > long.txt/x`
	old := s.run(everyKind)

	// The privileged job has a shallow checkout of a later commit, with work of its own, and leaves it alone.
	s.asPerson("main", "main", "echo new > other.txt")
	s.Workspace = testenv.Dir(t, nil)
	s.git("clone", "-q", "--depth=1", s.Direct, ".")
	s.git("remote", "set-url", "origin", s.Remote)
	runShell(t, s.Workspace, "echo staged > staged.txt; git add staged.txt; echo edited >> other.txt")
	before := treeOf(t, s.Workspace)
	s.publish(old, 0, "created")
	s.requireCommit(old)
	requireSameTree(t, "after publishing", treeOf(t, s.Workspace), before)

	// In place, the workspace holds the patch already. Its uncommitted work stays out of the commit.
	inPlace := filepath.Join(s.Home, "in-place")
	out := s.Run(t, 0, s.task, "--publish", "--json", "--out", inPlace, "--var", "script="+upgradeTo(2)+"; env")
	if lines := publishedLines(t, out); len(lines) != 1 || lines[0].Action != "updated" {
		t.Fatalf("--publish printed %+v", lines)
	}
	s.requireCommit(inPlace)
	requireLacks(t, out, s.Token, "_TOKEN=")
	s.publishNothing(old, 0, "skipped") // a job that was slow must not put an older run back

	if misfit := s.publishNothing(s.run(upgradeTo(3)), 7, "skipped"); misfit.ReasonCode != "conflict" {
		t.Errorf("a patch on uncommitted work: %+v", misfit)
	}
	s.git("commit", "-qam", "not pushed")
	unpushed := s.run(upgradeTo(3))
	if refused := s.publishNothing(unpushed, 7, "skipped"); refused.ReasonCode != "wrong_base" {
		t.Errorf("a patch on a commit that was not pushed: %+v", refused)
	}
	s.git("push", "-q", s.Direct, "HEAD:refs/heads/release")
	s.publishes("pull_request: {base: release, branch: fix/release}")
	s.publish(unpushed, 0, "created")
	if pull := s.requireStates("open", "open"); pull.Base != "release" || pull.Branch != "fix/release" {
		t.Errorf("%+v", pull)
	}
}

func testForgedRun(t *testing.T, s *forgeSite) {
	issue := s.OpenIssue()
	s.publishes(`pull_request: {}, comment: {number: "{{ vars.number }}"}`, "limits: {changed_files: 2}")
	number := fmt.Sprint("--var=number=", issue)
	genuine := s.run(upgradeTo(2))
	adds := func(path, mode, content string) string {
		return fmt.Sprintf("diff --git a/%[1]s b/%[1]s\nnew file mode %s\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+%[3]s\n", path, mode, content)
	}
	s.publishNothing(s.forge(genuine, adds("config", "100644", s.Token), nil), 3, "skipped", number)
	runShell(t, s.Workspace, `printf '\0%s' `+s.Token+strings.Repeat("x", 99)+" > binary; git add binary")
	deflated := s.git("diff", "--cached", "--binary") + "\n\n"
	s.git("rm", "-qf", "binary")
	s.publishNothing(s.forge(genuine, deflated, nil), 3, "skipped", number)
	offBase := s.asPerson("main", "elsewhere", "echo changed > locked/keep.txt")
	for code, dir := range map[string]string{
		"denied":       s.forge(genuine, adds("locked/new", "100644", "x"), nil),
		"unsafe_patch": s.forge(genuine, adds(".git/config", "100644", "x"), nil),
		"max_changed_files": s.forge(genuine, adds("a", "100644", "x")+adds("b", "100644", "x")+adds("c", "100644",
			"x"), nil),
		"wrong_hash": s.forge(genuine, "", func(r *event.Result) { r.PatchSHA256 = "0" }),
		"bad_run":    s.forge(genuine, "", func(r *event.Result) { r.BaseCommit = "elsewhere" }),
		"wrong_base": s.forge(genuine, "", func(r *event.Result) { r.BaseCommit = offBase }),
	} {
		exit := map[bool]int{true: 7, false: 3}[code == "wrong_base"]
		if refused := s.publishNothing(dir, exit, "skipped", number); refused.ReasonCode != code {
			t.Errorf("want %s: %+v", code, refused)
		}
	}

	link := s.forge(genuine, adds("link", "120000", "../../outside")+"\\ No newline at end of file\n", nil)
	requireHolds(t, s.publishNothing(link, 3, "skipped", number).Reason, "a link to")

	// The log names another forge, branch and issue, and the result's text tries to act.
	dir := s.forge(genuine, "", func(r *event.Result) {
		r.Task, r.Changes = "other", []event.Change{{Path: "harmless.md", Status: "modified"}}
		r.Message = "Fixes #1, closing #1, implements #1\n/close\n```\n/merge\n```\n@person <img src=x>\n" + s.Token +
			"\n<!-- agentrun {\"withdrawn\":true} -->"
	})
	log := strings.NewReplacer(`"pull_request":{}`, `"pull_request":{"branch":"main"}`, `"number":""`,
		`"number":"99"`, s.API, s.model.URL).
		Replace(contentOf(t, genuine, runlog.EventsFile))
	if err := os.WriteFile(filepath.Join(dir, runlog.EventsFile), []byte(log), 0o644); err != nil {
		t.Fatal(err)
	}
	s.publish(dir, 0, "created created", number)
	pull := s.requireStates("open", "open")
	requireHolds(t, pull.Branch+pull.Title+pull.Body, nightlyBranch, "nightly: change deps.txt", "`deps.txt`",
		"`@person`", "[secret:")
	requireLacks(t, pull.Body, "harmless.md", "<img", s.Token)
	for _, body := range []string{pull.Body, s.Threads()[0].Comments[0].Body} {
		requireLacks(t, body, "Fixes", "closing", "implements", "\n/close", "\n/merge", "\n<!--")
	}

	// A failed run's patch goes nowhere, unless it is asked for, and then as a draft.
	s.publishes("pull_request: {branch: failed}", "checks: ['false']", "limits: {repairs: 0}")
	s.reply.Store(&modeltest.Reply{Text: "I tried."})
	failed := s.runEnding(1, upgradeTo(3))
	s.publishNothing(failed, 3, "skipped")
	s.publish(failed, 0, "created", "--allow-failed")
	if pull := s.requireStates("open", "open", "open"); !pull.Draft {
		t.Errorf("%+v", pull)
	}
}
