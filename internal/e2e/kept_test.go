package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

// killedOverADraft kills a run whose command has deleted an untracked file. A person then saves another.
func killedOverADraft(t *testing.T) watchedSite {
	t.Helper()
	s := newWatchedSite(t, map[string]string{"a.txt": "a\n"})
	testenv.WriteFiles(t, s.Workspace, map[string]string{"draft.txt": "a draft\n"})
	server := modeltest.New(t, replyOf(shellCall("rm draft.txt; touch begun; sleep 600")), modeltest.Reply{Text: "Done.", Sticky: true})
	killOnceBegun(t, s, permissiveTask(t, s, server, ""))
	testenv.WriteFiles(t, s.Workspace, map[string]string{"a.txt": "saved just after\n"})
	return s
}

func (s watchedSite) keptContent() string {
	return allContent(filepath.Join(s.Home, ".local/state/agentrun/private"), "run-")
}

func TestRollbackOfAKilledActionKeepsItsFiles(t *testing.T) {
	t.Parallel()
	for _, key := range []string{modeltest.Key, ""} {
		s := killedOverADraft(t)
		cmd := s.Command("rollback")
		cmd.Env = append(cmd.Env, e2e.KeyVariable+"="+key)
		said, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, said)
		}
		requireHolds(t, contentOf(t, s.Workspace, "draft.txt"), "a draft")
		requireHolds(t, string(said), "reverted/1 keeps what was in")
		if contentOf(t, s.Workspace, "a.txt") != "a\n" {
			continue // on a slow machine, the save came late enough to be known for a person's
		}
		// Without the key, a file can't be screened for it, and so stays out of the run folder.
		shared, withheld := allContent(filepath.Join(s.out, runlog.RevertedDir), ""), s.keptContent()
		if key == "" {
			shared, withheld = withheld, shared
		}
		if requireHolds(t, shared, "saved just after"); withheld != "" {
			t.Errorf("with the key %q, the other place holds %q", key, withheld)
		}
	}
}

func TestResumeElsewhereKeepsWhatAKilledActionDeleted(t *testing.T) {
	t.Parallel()
	s, fresh := killedOverADraft(t), testenv.Dir(t, nil)
	testenv.Git(t, fresh, "clone", "-q", s.Workspace, ".")
	s.Run(t, 0, "resume", s.out, "-C", fresh)
	requireHolds(t, contentOf(t, s.out, runlog.EventsFile), "keeps that checkout's uncommitted files")
	requireHolds(t, s.keptContent(), "a draft")
}

func TestDeniedChangeWithNoCopyIsNotCalledUndone(t *testing.T) {
	t.Parallel()
	s := newWatchedSite(t, map[string]string{"vast.db": ""})
	if err := os.Truncate(filepath.Join(s.Workspace, "vast.db"), 3<<30); err != nil {
		t.Fatal(err)
	}
	if exec.Command("cp", "--reflink=always", filepath.Join(s.Workspace, "vast.db"), s.temp).Run() == nil {
		t.Skip("this file system clones files, so there is always a copy")
	}
	server := modeltest.New(t, replyOf(shellCall("echo small | tee vast.db")), modeltest.Reply{Text: "Done."})
	task := s.Task(t, "prompt: Work.\nmodel: "+e2e.Model(server.URL)+"\npolicy: {write: {deny: [vast.db], default: allow}, terminal: allow}")
	s.Run(t, 7, task, "--out", s.out)
	requireHolds(t, auditedResult(t, s.out).Reason, "the denied change to vast.db could not be undone")
	if strings.Contains(contentOf(t, s.out, runlog.EventsFile), `"reverted":true`) {
		t.Error("the log says that it was put back")
	}
	s.Run(t, 0, "resume")
}

func TestEditThatACheckInPlaceHidesHasACopy(t *testing.T) {
	t.Parallel()
	if !slices.Contains(hostBackends(t), "landlock") {
		t.Skip("only Landlock checks in place here")
	}
	s := newWatchedSite(t, map[string]string{"a.txt": "a\n"})
	server := modeltest.Serve(t, modeltest.Options{Func: func(request modeltest.Request) modeltest.Reply {
		if request.Number == 1 {
			return replyOf(writeCall("b.txt", "ours\n"))
		}
		_ = os.WriteFile(filepath.Join(s.Workspace, "a.txt"), []byte("mine\n"), 0o644)
		return modeltest.Reply{Text: "Done."}
	}})
	s.Run(t, 0, permissiveTask(t, s, server, "sandbox: {backend: landlock}\nchecks: ['! grep mine a.txt']")...)
	requireHolds(t, contentOf(t, s.Workspace, "a.txt"), "mine")
	requireHolds(t, contentOf(t, s.out, runlog.RevertedDir, "set-aside-1/a.txt"), "mine")
}
