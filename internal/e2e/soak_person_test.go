package e2e_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/modeltest"
	"agentrun/runner/runlog"
)

// The commands sleep, so that the person has time to act during them.
const sharedTask = `
prompt: Work.
model: %s
tools: [write]
policy: {write: {deny: [guarded.txt], default: allow}, terminal: allow}
sandbox: {backend: %s}
verify: %s
%s
checks: ['echo litter >> b.txt; touch report.txt; sleep 0.02; test -e a.txt']
limits: {steps: 12, repairs: 1}
`

var sharedFiles = map[string]string{"a.txt": "a\n", "b.txt": "b\n", "guarded.txt": "guarded\n", "notes/old.md": "old\n"}

// person works in the same checkout as a run. Each of their saves adds a line that occurs nowhere else.
type person struct {
	t      *testing.T
	site   watchedSite
	random *rand.Rand

	mu     sync.Mutex
	paused bool // a command may destroy files, and nobody could keep what is saved during that very command
	lines  []string
	did    []string
}

func (p *person) pause(paused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paused = paused
}

// isPaused locks, since the server may still be answering a run that was killed.
func (p *person) isPaused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.paused
}

func (p *person) act() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.paused {
		return
	}
	switch n := p.random.IntN(60); n {
	case 0, 1, 2, 3:
		p.git(oneOf(p.random, "stash -q", "stash -qu"))
	case 4, 5:
		p.git("stash apply -q")
	case 6:
		p.git("commit -qam mine")
	case 7:
		p.git("checkout -q " + oneOf(p.random, "main", "other"))
	case 8:
		p.git("stash -q")
		p.git("checkout -q other")
	default:
		fresh := fmt.Sprintf("%s%d.md", oneOf(p.random, "", "notes/"), len(p.lines))
		p.save(oneOf(p.random, "a.txt", "a.txt", "b.txt", "guarded.txt", "notes/old.md", "draft.txt", fresh), n%3 == 0)
	}
}

// git may fail, as over a conflict. It then changes nothing, or leaves both sides.
func (p *person) git(line string) {
	cmd := exec.Command("git", strings.Fields(line)...)
	cmd.Dir, cmd.Env = p.site.Workspace, p.site.Env
	began := time.Now()
	out, _ := cmd.CombinedOutput()
	p.note(began, "git %s: %.100q", line, out)
}

// save adds a line: in place, or as many editors do, by renaming a new file over the old.
func (p *person) save(name string, byRename bool) {
	path, line := filepath.Join(p.site.Workspace, name), fmt.Sprintf("<saved %d>\n", len(p.lines))
	began := time.Now()
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	old, err := os.ReadFile(path)
	if byRename = byRename && err == nil; byRename {
		temp := filepath.Join(p.site.Home, "buffer")
		if err = os.WriteFile(temp, append(old, line...), 0o644); err == nil {
			err = os.Rename(temp, path)
		}
	} else {
		var file *os.File
		if file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
			err = errors.Join(appendLine(file, line), file.Close())
		}
	}
	if err == nil { // the folder may be gone again, which an editor would report
		p.lines = append(p.lines, line)
	}
	p.note(began, "%s in %s, by rename %t: %v", strings.TrimSpace(line), name, byRename, err)
}

// appendLine writes nothing to a file that has lost its last name since it was opened, where nobody could keep it.
func appendLine(file *os.File, line string) error {
	if info, err := file.Stat(); err != nil || info.Sys().(*syscall.Stat_t).Nlink == 0 {
		return fs.ErrNotExist
	}
	_, err := file.WriteString(line)
	return err
}

func (p *person) note(began time.Time, format string, args ...any) {
	p.did = append(p.did, began.UTC().Format("05.000000")+" +"+time.Since(began).String()+" "+fmt.Sprintf(format, args...))
}

// beside runs agentrun while the person acts after some of its events. It kills the run after so many, if ever.
func (p *person) beside(killAfter int, args ...string) (code int) {
	p.t.Helper()
	var stderr bytes.Buffer
	cmd := p.site.Command(append(args, "--json")...)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		p.t.Fatal(err)
	}
	defer time.AfterFunc(hangAfter, func() { _ = cmd.Process.Signal(syscall.SIGQUIT) }).Stop()
	delay := func() time.Duration {
		return time.Duration(p.random.Int64N(int64(oneOf(p.random, time.Millisecond, 10*time.Millisecond, 50*time.Millisecond))))
	}
	for lines, seen := bufio.NewReader(stdout), 0; err == nil; seen++ {
		if seen == killAfter {
			defer time.AfterFunc(delay(), func() { _ = cmd.Process.Kill() }).Stop()
		}
		// Behind with the events, the person would act long after the moment that they mark.
		for lines.Buffered() == 0 && p.random.IntN(5) < 3 {
			time.Sleep(delay())
			p.act()
		}
		_, err = lines.ReadBytes('\n')
	}
	_ = cmd.Wait()
	if strings.Contains(stderr.String(), "goroutine ") {
		p.t.Fatalf("agentrun %s hung or crashed:\n%s", args, &stderr)
	}
	p.note(time.Now(), "agentrun %s ended with %d", args[0], cmd.ProcessState.ExitCode())
	return cmd.ProcessState.ExitCode()
}

// model changes, overwrites and deletes the very files that the person works on.
func (p *person) model(random *rand.Rand) func(modeltest.Request) modeltest.Reply {
	var mu sync.Mutex
	harmless := []modeltest.Call{
		shellCall("echo ours >> a.txt; sleep 0.02"), shellCall("sleep 0.02; echo denied | tee -a guarded.txt"),
		writeCall("a.txt", "ours\n"), writeCall("draft.txt", "ours\n"), editCall("b.txt", "b", "bb"),
		{Tool: "delete_path", Input: toolInput{"path": "notes"}}, {Tool: "delete_path", Input: toolInput{"path": "draft.txt"}},
		{Tool: "move_path", Input: toolInput{"source": "b.txt", "destination": "draft.txt"}},
	}
	destructive := []string{
		"echo ours | tee a.txt guarded.txt > draft.txt", "rm -rf notes *.md guarded.txt", "git stash -qu", "git checkout -q .",
	}
	return func(request modeltest.Request) modeltest.Reply {
		mu.Lock()
		defer mu.Unlock()
		choice := random.IntN(8)
		if len(request.Messages) > 6 {
			choice = 0
		}
		p.pause(choice == 1)
		switch choice {
		case 0:
			return modeltest.Reply{Text: fmt.Sprint("Done ", request.Number)}
		case 1:
			return replyOf(shellCall(oneOf(random, destructive...)))
		}
		return replyOf(oneOf(random, harmless...))
	}
}

func TestSoakBesideAPerson(t *testing.T) {
	t.Parallel()
	backends := hostBackends(t)
	var mu sync.Mutex
	counts := map[string]int{}
	count := func(what string, n int) {
		mu.Lock()
		defer mu.Unlock()
		counts[what] += n
	}
	t.Cleanup(func() { t.Logf("counts: %v", counts) })

	seededCases(t, 10, 1000, func(t *testing.T, random *rand.Rand) {
		s := newWatchedSite(t, sharedFiles)
		runShell(t, s.Workspace, `git checkout -qb other; echo other | tee notes/old.md > other.txt
			git add .; git commit -qm other; git checkout -q main`)
		p := &person{t: t, site: s, random: rand.New(rand.NewPCG(random.Uint64(), 0))}
		server := modeltest.Serve(t, modeltest.Options{Func: p.model(rand.New(rand.NewPCG(random.Uint64(), 0))), NoRecord: true})
		backend := oneOf(random, backends...)
		task := s.Task(t, fmt.Sprintf(sharedTask, e2e.Model(server.URL), backend,
			oneOf(random, "auto", "auto", "auto", "workspace", "clean"),
			oneOf(random, "", "", "context: [{run: 'touch seen.txt; sleep 0.02'}]", "prepare: ['echo prepared >> a.txt; sleep 0.02']")))
		t.Cleanup(func() {
			_ = fspath.RemoveTree(filepath.Join(s.Home, ".local")) // a killed run's overlay has closed folders
			if t.Failed() {
				t.Logf("%s\n%s\n%s", contentOf(t, task), strings.Join(p.did, "\n"), timedLog(s.out))
			}
		})
		p.save("draft.txt", false)
		p.save("a.txt", false)

		for part, args := 0, []string{task, "--out", s.out}; ; part++ {
			killAfter := -1
			if part < 2 && random.IntN(2) == 0 {
				killAfter = 2 + random.IntN(20)
			}
			code := p.beside(killAfter, args...)
			s.requireNoProcess(t)
			if code == -1 {
				count("killed", 1)
			} else {
				result := auditedResult(t, s.out)
				count("ended "+string(result.Status)+" "+result.ReasonCode, 1)
				if result.Status == event.EnvironmentError && result.ReasonCode != "base_changed" && result.ReasonCode != "conflict" {
					t.Errorf("the person broke the run: %s: %s", result.ReasonCode, result.Reason)
				}
				if code != 7 || part > 0 {
					break
				}
			}
			for range random.IntN(3) {
				p.act()
			}
			if random.IntN(4) == 0 {
				_ = s.Command("rollback").Run() // a conflict is its right answer to the person's edits
			}
			if random.IntN(2) == 0 && !p.isPaused() {
				p.git("checkout -q main")
			}
			args = []string{"resume", s.out}
		}
		// A run that could not go on may leave an action open. Only a rollback settles that.
		unsettled, _ := filepath.Glob(filepath.Join(s.Home, ".local/state/agentrun/private/run-*"))
		if len(unsettled) > 0 || random.IntN(3) == 0 {
			_ = s.Command("rollback").Run()
		}
		count(backend, 1)
		for place, n := range p.requireEveryLine() {
			count("lines in "+place, n)
		}
	})
}

// requireEveryLine looks only where a person could get a line back from: not in the log, and not in private files.
func (p *person) requireEveryLine() (found map[string]int) {
	s := p.site
	missing, found := slices.Clone(p.lines), map[string]int{}
	for _, place := range []struct {
		name string
		read func() string
	}{
		{"the workspace", func() string { return allContent(s.Workspace, ".git") }},
		{"reverted", func() string { return allContent(filepath.Join(s.out, runlog.RevertedDir), "") }},
		{"checkpoints", func() string { return p.blobs(filepath.Join(s.out, runlog.CheckpointsDir), "") }},
		{"git", func() string { return p.blobs(s.Workspace, "") }},
		// Where .git must be put back after a command, the refs that were taken out are kept.
		{"git, by a kept ref", func() string {
			return p.blobs(s.Workspace, strings.Join(regexp.MustCompile(`\b[0-9a-f]{40}\b`).FindAllString(s.keptContent(), -1), " "))
		}},
	} {
		if before := len(missing); before > 0 {
			content := place.read()
			missing = slices.DeleteFunc(missing, func(line string) bool { return strings.Contains(content, line) })
			found[place.name] = before - len(missing)
		}
	}
	if len(missing) > 0 {
		p.t.Errorf("lost: %q", missing)
	}
	return found
}

// blobs returns all that a repository's refs, reflogs and index lead to, and the further commits.
func (p *person) blobs(dir, commits string) string {
	const list = "git rev-list --ignore-missing --objects --no-object-names --all --reflog --indexed-objects "
	cmd := exec.Command("sh", "-c", list+commits+" | git cat-file --batch")
	cmd.Dir, cmd.Env = dir, p.site.Env
	out, _ := cmd.Output() // what it can't show counts as lost
	return string(out)
}

// allContent joins the files under dir, less the folders whose names begin with skip.
func allContent(dir, skip string) string {
	var all []byte
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && skip != "" && strings.HasPrefix(entry.Name(), skip) {
			return fs.SkipDir
		}
		content, _ := os.ReadFile(path)
		all = append(all, content...)
		return nil
	})
	return string(all)
}

// timedLog is logExcerpt with each event's second.
func timedLog(dir string) string {
	log, _ := os.ReadFile(filepath.Join(dir, runlog.EventsFile))
	return regexp.MustCompile(`(?m)^.*?"time":"[^"]*:([\d.]+)Z","type":(.{0,300}).*$`).ReplaceAllString(string(log), "$1 $2")
}
