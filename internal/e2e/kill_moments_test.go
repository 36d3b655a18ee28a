package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

// These moments are too short for a random kill to hit often.

func permissiveTask(t *testing.T, s watchedSite, server *modeltest.Server, more string) []string {
	t.Helper()
	text := fmt.Sprintf("prompt: Work.\nmodel: %s\npolicy: {write: allow, terminal: allow}\n%s", e2e.Model(server.URL), more)
	return []string{s.Task(t, text), "--out", s.out}
}

func TestKillBetweenACheckpointAndItsEvent(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{`"type":"checkpoint"`, `"type":"tool_finished"`} {
		s := newWatchedSite(t, nil)
		server := modeltest.New(t, replyOf(shellCall("echo once >> a.txt")), modeltest.Reply{Text: "Done.", Sticky: true})
		s.Run(t, 0, permissiveTask(t, s, server, "")...)
		cutLog(t, s.out, lost)
		s.Run(t, 0, "resume")
		if told := server.Requests()[2].Last().Text; !strings.Contains(told, interruptedWords) || !strings.Contains(told, "a.txt (added)") {
			t.Errorf("without %s, the model was told: %s", lost, told)
		}
		s.Run(t, 0, "resume", "--from", "1")
		if got := contentOf(t, s.Workspace, "a.txt"); got != "once\n" {
			t.Errorf("without %s, a.txt holds %q", lost, got)
		}
	}
}

func TestKillBetweenPrepareAndItsEvent(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{`"type":"checkpoint"`, `"type":"command"`} {
		s := newWatchedSite(t, nil)
		server := modeltest.New(t, modeltest.Reply{Text: "Done.", Sticky: true})
		s.Run(t, 0, permissiveTask(t, s, server, "prepare: [echo one >> a.txt, echo two >> a.txt]")...)
		cutLog(t, s.out, lost)
		s.Run(t, 0, "resume")
		if got := contentOf(t, s.Workspace, "a.txt"); got != "one\ntwo\n" {
			t.Errorf("without %s, a.txt holds %q", lost, got)
		}
	}
}

func TestKillBeforeTheFirstEvent(t *testing.T) {
	t.Parallel()
	s := newWatchedSite(t, nil)
	testenv.WriteFiles(t, s.out, map[string]string{runlog.EventsFile: `{"v":1,"seq":1,"ti`})
	s.Run(t, 2, "resume", s.out)
	s.Run(t, 0, permissiveTask(t, s, modeltest.New(t, modeltest.Reply{Text: "Done."}), "")...)
	auditedResult(t, s.out)
}

func TestResumeAfterRollbackTellsTheModelOnce(t *testing.T) {
	t.Parallel()
	s := newWatchedSite(t, nil)
	server := modeltest.New(t, replyOf(writeCall("a.txt", "a\n")), modeltest.Reply{Text: "Done.", Sticky: true})
	s.Run(t, 0, permissiveTask(t, s, server, "prepare: [echo once >> prepared.txt]")...)
	s.Run(t, 0, "rollback")
	s.Run(t, 0, "resume")
	s.Run(t, 0, "resume", "--message", "More.")
	requests := server.Requests()
	if told := requests[2].Last().Text; !strings.Contains(told, rollbackWords) || !strings.Contains(told, "a.txt") {
		t.Errorf("the model was told: %s", told)
	}
	if n := strings.Count(string(requests[len(requests)-1].Body), rollbackWords); n != 1 {
		t.Errorf("the model was told %d times", n)
	}
	if got := contentOf(t, s.Workspace, "prepared.txt"); got != "once\n" {
		t.Errorf("prepared.txt holds %q", got)
	}
}

func TestForkFromEveryCheckpoint(t *testing.T) {
	t.Parallel()
	s := newChoreSite(t, "auto", false)
	s.Run(t, 0, s.start...)
	patch := contentOf(t, s.out, runlog.PatchFile)
	from := s.out
	for _, e := range loggedEvents(t, s.out) {
		made, ok := e.Data.(*event.Checkpoint)
		if !ok || !*fullCount && e.Thread == "" && made.ID != "1" { // quickly: a subagent's, and one of prepare
			continue
		}
		fork := s.out + made.ID
		s.Run(t, 0, "resume", from, "--from", made.ID, "--out", fork)
		auditedResult(t, fork)
		if got := contentOf(t, fork, runlog.PatchFile); got != patch {
			t.Fatalf("a fork at %s has the patch\n%s\n%s", made.ID, got, logExcerpt(fork))
		}
		from = fork // which the workspace now holds
	}
}

func TestKillDuringACommandThatChangedGit(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("Landlock is Linux's")
	}
	s := newWatchedSite(t, map[string]string{"a.txt": "a\n"})
	before := treeOf(t, s.Workspace).only(".git")
	const line = "git config user.name nobody; cp a.txt .git/hooks/pre-commit; setsid sleep 600 & touch begun; sleep 600"
	server := modeltest.New(t, replyOf(shellCall(line)), modeltest.Reply{Text: "Done."})
	killOnceBegun(t, s, permissiveTask(t, s, server, "sandbox: {backend: landlock}"))
	eventually(t, ".git is put back", func() bool {
		_, err := os.Stat(filepath.Join(s.Workspace, ".git/hooks/pre-commit"))
		return err != nil
	})
	s.Run(t, 0, "resume")
	requireSameTree(t, "in .git", treeOf(t, s.Workspace).only(".git"), before)
	s.requireNoLeftovers(t)
}

func TestEditsMadeAfterAKillAreNotTheRuns(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, command := range []string{"rollback", "resume"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			s := newWatchedSite(t, map[string]string{"a.txt": "a\n"})
			line := "touch begun; sleep 600"
			if *fullCount { // a command's own late change is still the run's
				line = "sleep 7; " + line
			}
			killOnceBegun(t, s, permissiveTask(t, s, modeltest.New(t, replyOf(shellCall(line)), modeltest.Reply{Text: "Done."}), ""))
			time.Sleep(5100 * time.Millisecond)
			testenv.WriteFiles(t, s.Workspace, map[string]string{"a.txt": "mine\n", "new/b.txt": "mine\n"})
			want := treeOf(t, s.Workspace)
			if s.Run(t, 0, command); command == "rollback" {
				want = want.without("begun")
			} else if changes := auditedResult(t, s.out).Changes; len(changes) != 1 || changes[0].Path != "begun" {
				t.Errorf("the run's changes are %v", changes)
			}
			requireSameTree(t, "at the end", treeOf(t, s.Workspace), want)
		})
	}
}

// killOnceBegun kills the run when its command has made the file "begun".
func killOnceBegun(t *testing.T, s watchedSite, args []string) {
	t.Helper()
	cmd := s.Command(args...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer cmd.Process.Kill() //nolint:errcheck // for when the test fails first
	eventually(t, "the command has begun", func() bool {
		_, err := os.Stat(filepath.Join(s.Workspace, "begun"))
		return err == nil
	})
	_, _ = cmd.Process.Kill(), cmd.Wait()
	s.requireNoProcess(t)
}

// cutLog leaves a finished run's folder as a kill just before the last event that holds the text would.
func cutLog(t *testing.T, dir, text string) {
	t.Helper()
	log := contentOf(t, dir, runlog.EventsFile)
	testenv.WriteFiles(t, dir, map[string]string{runlog.EventsFile: log[:strings.LastIndex(log, text)]})
	if err := os.Remove(filepath.Join(dir, runlog.ResultFile)); err != nil {
		t.Fatal(err)
	}
}
