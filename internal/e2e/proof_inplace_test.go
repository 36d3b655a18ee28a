package e2e_test

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/fspath"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// pausedProof is agentrun under Landlock, where the checks run in the workspace itself, held in the middle of a check.
type pausedProof struct {
	watchedSite
	task, signals string
	cmd           *exec.Cmd
}

// pauseProof starts the subcommand on a task whose model issues the command.
func pauseProof(t *testing.T, subcommand, command string) pausedProof {
	t.Parallel()
	if !slices.Contains(hostBackends(t), "landlock") {
		t.Skip("this machine has no Landlock")
	}
	p := pausedProof{watchedSite: newWatchedSite(t, proofProject), signals: testenv.Dir(t, nil)}
	runShell(t, p.Workspace, "mkdir deps; echo old | tee deps/notes old.log")
	replies := []modeltest.Reply{replyOf(shellCall(command)), {Text: "Done.", Sticky: true}}
	server := modeltest.Start(modeltest.Options{Key: modeltest.Key, Replies: replies})
	t.Cleanup(server.Close)
	p.task = p.Task(t, fmt.Sprintf("prompt: Work.\nmodel: %s\npolicy: {write: allow, terminal: allow}\nsandbox: {write: [%s]}\n"+
		"checks: ['touch %[2]s/began; until test -e %[2]s/go; do sleep 0.02; done']\n", e2e.Model(server.URL), p.signals))
	p.cmd = p.Command(subcommand, p.task, "--out", p.out, "--sandbox", "landlock")
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the check runs", func() bool { return fspath.Exists(p.signals + "/began") })
	return p
}

// finish lets the check end, and waits for agentrun.
func (p pausedProof) finish(t *testing.T) {
	runShell(t, p.signals, "touch go")
	if err := p.cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, logExcerpt(p.out))
	}
}

func (p pausedProof) kill(t *testing.T) {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
	runShell(t, p.signals, "touch go")
	p.requireNoProcess(t)
}

func TestCheckKeepsIgnoredFilesThatAPersonSaves(t *testing.T) {
	p := pauseProof(t, "check", "")
	runShell(t, p.Workspace, "echo precious | tee deps/notes old.log new.log")
	p.finish(t)
	runShell(t, p.Workspace, "grep precious old.log && grep old deps/notes && test ! -e new.log")
	runShell(t, p.out, "cd reverted/trial-1 && grep precious deps/notes && grep precious new.log")
}

func TestAnIgnoredFileThatIsSavedWhileSetAsideIsKept(t *testing.T) {
	p := pauseProof(t, "run", rightFix+"; echo first | tee old.log deps/notes")
	runShell(t, p.Workspace, "echo second > old.log")
	p.finish(t)
	runShell(t, p.Workspace, "grep first old.log && grep first deps/notes")
	runShell(t, p.out, "cd reverted/trial-1 && grep second old.log && test ! -e deps")
}

func TestTheNextRunPutsBackWhatAKilledOneSetAside(t *testing.T) {
	p := pauseProof(t, "run", rightFix+"; echo first | tee old.log deps/notes")
	p.kill(t)
	runShell(t, p.Workspace, "grep old deps/notes && echo second > old.log")
	p.Run(t, 0, "runs", "prune", "--older-than", "0s", "--keep", "0")
	p.Run(t, 0, "check", p.task, "--out", p.out+"-next", "--sandbox", "landlock")
	runShell(t, p.Workspace, "grep first deps/notes && grep second old.log")
	runShell(t, p.out+"-next", "grep first reverted/set-aside-1/old.log")
}
