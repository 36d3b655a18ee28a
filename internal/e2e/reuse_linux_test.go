package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/layer"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
	"agentrun/runner/runlog"
)

// describeCopy prints when an untouched file was copied, and then a sum of all that a run finds in its copy.
const describeCopy = `stat -c 'copied %y' many/0/0
{ find . -path ./.git -prune -o -printf '%p %m %y %l\n' | sort; cat a deps/lib; git status --short; git tag; } | cksum | sed 's/^/sum /'`

const soilCopy = `touch -r a $TMPDIR/t; echo new > a; touch -r $TMPDIR/t a
touch -r deps/lib $TMPDIR/t; echo new > deps/lib; touch -r $TMPDIR/t deps/lib
echo > many/1/untracked; echo > many/2/ignored.log; chmod 700 many/3; chmod +x many/4/4; rm -r many/5; git tag left
mkdir -p deps/locked/in; chmod 500 deps/locked`

func TestAKeptCopyCarriesNothingOver(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, backend := range hostBackends(t) {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			files := map[string]string{".gitignore": "*.log\ndeps/\n", "a": "old\n"}
			for i := range 1000 {
				files[fmt.Sprintf("many/%d/%d", i%10, i)] = ""
			}
			s := newWatchedSite(t, files)
			if !layer.StampsEveryWrite(s.Home) {
				t.Skip("no copy is kept on this file system")
			}
			testenv.WriteFiles(t, s.Workspace, map[string]string{"deps/lib": "old\n"})

			// The model describes its copy and soils it. For the prompt "Wait", it then waits for the file "go on".
			views, waiting, goOn := make(chan string, 10), make(chan bool, 10), filepath.Join(s.Home, "go on")
			server := modeltest.Serve(t, modeltest.Options{Func: func(req modeltest.Request) modeltest.Reply {
				switch req.Step() {
				case 1:
					return replyOf(shellCall(describeCopy))
				case 2:
					views <- req.Last().Text
					return replyOf(shellCall(soilCopy), shellCall("true"), shellCall("true"))
				}
				if _, err := os.Stat(goOn); err != nil && req.Contains("Wait here") {
					waiting <- true
					return modeltest.Reply{Hang: true}
				}
				return modeltest.Reply{Text: "Done."}
			}})
			task := s.Task(t, fmt.Sprintf("prompt: '{{ vars.what }}'\nvars: {what: {default: Work}}\nmodel: %s\nsandbox: {backend: %s}\n"+
				"policy: {write: allow, terminal: allow}\nchecks: [grep new a]\nworkspace: {isolate: true}\n", e2e.Model(server.URL), backend))
			kept := func() []string {
				dirs, _ := filepath.Glob(s.Home + "/.local/state/agentrun/private/copies/*")
				return dirs
			}

			s.Run(t, 0, task)
			first := <-views
			_, sum, _ := strings.Cut(first, "sum ")
			killed := s.Command(task, "--var", "what=Wait here", "--out", s.out)
			if err := killed.Start(); err != nil {
				t.Fatal(err)
			}
			defer killed.Process.Kill() //nolint:errcheck // only a failed test leaves it running
			select {
			case <-waiting:
			case <-time.After(hangAfter):
				t.Fatal("the second run never came to its third step")
			}
			if second := <-views; second != first || sum == "" {
				t.Errorf("the first run saw\n%s\nand the second\n%s", first, second)
			}

			s.Run(t, 0, task) // the only kept copy is in use
			if beside := <-views; beside == first || !strings.HasSuffix(beside, sum) {
				t.Errorf("the first run saw\n%s\nand one beside the second\n%s", first, beside)
			}
			family := descendants(fmt.Sprint(killed.Process.Pid)) // under bubblewrap, a spare sandbox is among them
			_, _ = killed.Process.Kill(), killed.Wait()
			eventually(t, "the killed run's processes are gone", func() bool { return !slices.ContainsFunc(family, isRunning) })

			s.Run(t, 0, task)
			if after := <-views; !strings.HasSuffix(after, sum) {
				t.Errorf("the first run saw\n%s\nand one after a kill\n%s", first, after)
			}
			testenv.WriteFiles(t, s.Home, map[string]string{"go on": ""})
			s.Run(t, 0, "resume", s.out)
			if patch, _ := os.ReadFile(filepath.Join(s.out, runlog.PatchFile)); !strings.Contains(string(patch), "-old\n+new\n") {
				t.Errorf("the resumed run's patch is:\n%s", patch)
			}

			if out := s.Run(t, 0, "runs", "prune", "--dry-run"); len(kept()) != 1 {
				t.Errorf("the kept copies are %s\n%s", kept(), out)
			}
			if out := s.Run(t, 0, "runs", "prune"); len(kept()) != 0 {
				t.Errorf("runs prune left %s\n%s", kept(), out)
			}
			s.requireNoLeftovers(t)
		})
	}
}

func descendants(pid string) (pids []string) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			pids = append(append(pids, child), descendants(child)...)
		}
	}
	return pids
}

func isRunning(pid string) bool {
	status, err := os.ReadFile("/proc/" + pid + "/status")
	return err == nil && !strings.Contains(string(status), "\nState:\tZ")
}
