package eval

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/gitdir"
	"agentrun/internal/past"
	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/internal/checklist"
	"agentrun/runner/internal/rows"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

const (
	issueVariable = "issue" // it gets a commit's message
	failsAfter    = "fails_after"
	maxOutput     = 2000
)

// MineConfig describes a search of a repository's history.
type MineConfig struct {
	Task *task.Template
	Bind task.Options
	Run  runner.Options // Workspace is the repository, and Out the suite's folder

	Commits int // how many to look at
	Max     int // how many to keep
	Repeat  int // how often the tests must fail without the fix, and pass with it

	Checking func(Finding) // before a commit's tests run
	Found    func(Finding)
}

// Finding is what became of a commit. A dropped one is a line of dropped.jsonl.
type Finding struct {
	Commit     string `json:"commit"`
	Subject    string `json:"subject"`
	ReasonCode string `json:"reason_code"` // empty if it is kept
	Reason     string `json:"reason"`
	Output     string `json:"output,omitempty"` // the end of what a failing check printed
}

// minedItem is a line of items.jsonl.
type minedItem struct {
	ID     string         `json:"id"`
	Base   string         `json:"base"`
	Commit string         `json:"commit"`
	Issue  string         `json:"issue"`
	Checks []task.Command `json:"checks"`
}

// dropped is the error of a commit that makes no item.
type dropped struct{ code, text string }

func (d dropped) Error() string { return d.text }

type miner struct {
	MineConfig
	past      *past.Repo
	repo, out string
	tests     *gitdir.Rules
	printed   string // by the last check that failed
}

// Mine writes a suite of the commits whose tests fail before and pass after, and returns how many it kept.
// The suite is whole after each commit, so one that is cut short can be used.
func Mine(ctx context.Context, cfg MineConfig) (kept int, err error) {
	m, err := newMiner(cfg)
	if err != nil {
		return 0, err
	}
	defer m.past.Close()
	seen := 0
	for commit, err := range m.past.Log("HEAD") {
		if err != nil {
			return kept, usage("name a repository with -C", "%s has no history: %v", m.repo, err)
		}
		if seen++; seen > m.Commits || kept == m.Max {
			break
		}
		commit.Message = strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(commit.Message, "\x00", ""), "\uFFFD"))
		finding := Finding{Commit: commit.ID}
		finding.Subject, _, _ = strings.Cut(commit.Message, "\n")
		err = m.examine(ctx, commit, finding)
		if err != nil {
			_ = fspath.RemoveTree(filepath.Join(m.out, idOf(commit))) // no line of the suite names it
		}
		why, isDropped := errors.AsType[dropped](err)
		switch {
		case ctx.Err() != nil && err != nil:
			return kept, context.Cause(ctx)
		case isDropped:
			finding.ReasonCode, finding.Reason = why.code, why.text
			if why.code == failsAfter {
				finding.Output = strings.ToValidUTF8(m.printed[max(0, len(m.printed)-maxOutput):], "")
			}
			err = suiteError(rows.AppendLine(filepath.Join(m.out, droppedFile), finding))
		case err == nil:
			kept++
		}
		if err != nil {
			return kept, err
		}
		m.Found(finding)
	}
	return kept, nil
}

func newMiner(cfg MineConfig) (*miner, error) {
	t, err := bindWithoutModel(cfg.Task, cfg.Bind)
	if err != nil {
		return nil, err
	}
	lacks := func(what, hint string) error {
		return task.Problems{{File: t.File, Message: "to mine a suite, the task needs " + what, Hint: hint}}
	}
	switch {
	case len(t.Tests.Files) == 0:
		return nil, lacks("tests.files",
			`add tests: {files: ["*_test.go"]}, with your patterns; agentrun init issue writes such a task`)
	case !slices.Contains(cfg.Task.Vars(), issueVariable):
		return nil, lacks("the variable issue", "declare it under vars, and put {{ vars.issue }} in the prompt")
	}
	m := &miner{MineConfig: cfg, tests: gitdir.NewRules(strings.Join(t.Tests.Files, "\n"))}
	if m.out, err = fspath.Real(cfg.Run.Out); err != nil {
		return nil, err
	}
	// A search that kept nothing leaves only its reasons, and may be made again.
	if slices.ContainsFunc(fspath.Names(m.out), func(name string) bool { return name != droppedFile }) {
		return nil, usage("give --out a new folder", "%s is not empty", cfg.Run.Out)
	}
	m.repo, err = localFolder(repositoryOf(t, cfg.Run))
	if err == nil {
		m.past, err = past.Open(m.repo)
	}
	if err != nil {
		return nil, usage("name a local clone with -C", "%v", err)
	}
	if err := errors.Join(os.MkdirAll(m.out, 0o755), os.RemoveAll(filepath.Join(m.out, droppedFile))); err != nil {
		m.past.Close()
		return nil, suiteError(err)
	}
	m.Run.Workspace, m.Run.Out = "", ""
	m.Run.Observe = func(e event.Event, _ []byte) {
		if check, ok := e.Data.(*event.Check); ok && !check.Passed {
			m.printed = check.Output
		}
	}
	return m, nil
}

func idOf(commit past.Commit) string { return commit.ID[:12] }

// examine adds the commit to the suite, unless it returns why not.
func (m *miner) examine(ctx context.Context, commit past.Commit, finding Finding) error {
	switch {
	case len(commit.Parents) == 0:
		return dropped{"no_parent", "the history has nothing before it"}
	case len(commit.Parents) > 1:
		return dropped{"merge", "it is a merge"}
	case commit.Message == "":
		return dropped{"no_message", "it has no message to serve as the issue"}
	}
	tests, code, err := m.split(ctx, commit)
	if err != nil {
		return err
	}
	m.Checking(finding)
	it := item{id: idOf(commit), source: task.Workspace{Repo: m.repo, Ref: commit.Parents[0]}}
	it.tests = filepath.Join(m.out, it.id, testsDir)
	if err := m.writeTests(it.tests, tests); err != nil {
		return err
	}
	opts := m.Bind
	opts.Vars = map[string]string{issueVariable: commit.Message}
	for name, value := range m.Bind.Vars {
		opts.Vars[name] = cmp.Or(opts.Vars[name], value)
	}
	t, err := bindWithoutModel(m.Task, opts)
	if err != nil {
		return err
	}
	// The commands see what they will see in an evaluation.
	fix, err := m.prove(ctx, onItem(t, it, append(m.past.Places(), m.out)), tests, code)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(m.out, it.id, fixFile), fix, 0o644); err != nil {
		return suiteError(err)
	}
	line := minedItem{it.id, it.source.Ref, commit.ID, commit.Message, checklist.Visible(t.Checks)}
	return suiteError(rows.AppendLine(filepath.Join(m.out, itemsFile), line))
}

// split parts what the commit changes in the workspace into tests and code.
func (m *miner) split(ctx context.Context, commit past.Commit) (tests, code []past.Change, err error) {
	changes, err := m.past.Changes(ctx, commit.Parents[0], commit.ID)
	if err != nil {
		return nil, nil, dropped{"unreadable", err.Error()}
	}
	for _, change := range changes {
		if name, inside := strings.CutPrefix(change.Path, m.past.Prefix()); inside && m.tests.Match(name, false) {
			tests = append(tests, change)
		} else if inside {
			code = append(code, change)
		}
	}
	switch {
	case !slices.ContainsFunc(tests, func(change past.Change) bool { return change.After.Mode != 0 }):
		return nil, nil, dropped{"no_tests", "it adds or changes no file of tests.files"}
	case len(code) == 0:
		return nil, nil, dropped{"only_tests", "it changes nothing but tests"}
	}
	return tests, code, nil
}

// writeTests stores the test files as the commit has them.
func (m *miner) writeTests(dir string, tests []past.Change) error {
	const modeType, modeLink = 0o170000, 0o120000
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return suiteError(err)
	}
	root, err := os.OpenRoot(dir) // a commit's paths and links can lead anywhere
	if err != nil {
		return suiteError(err)
	}
	defer root.Close()
	for _, change := range tests {
		if change.After.Mode == 0 {
			continue
		}
		data, err := m.past.Content(change)
		if err != nil {
			return dropped{"unreadable", err.Error()}
		}
		name := strings.TrimPrefix(change.Path, m.past.Prefix())
		err = root.MkdirAll(filepath.Dir(name), 0o755)
		if err == nil && change.After.Mode&modeType == modeLink {
			err = root.Symlink(string(data), name)
		} else if err == nil {
			err = root.WriteFile(name, data, fs.FileMode(change.After.Mode&0o777))
		}
		if err != nil {
			return dropped{"unreadable", err.Error()}
		}
	}
	return nil
}

// prove returns the patch that solves the item, once the item's tests have shown that they need it, each time.
func (m *miner) prove(ctx context.Context, t *task.Task, tests, code []past.Change) (fix []byte, err error) {
	judge := suiteChecksOnly(t)
	if before, err := m.check(ctx, judge, []byte{}); err != nil {
		return nil, err
	} else if before.Status == event.Succeeded {
		return nil, dropped{"passes_before", "its tests pass without its other changes"}
	}

	// A task may forbid writing tests, or demand it. The item is fair if it can be solved in either way.
	whole := slices.Concat(code, tests)
	candidates := [][]past.Change{code, whole}
	if t.Expect == "fix" {
		candidates = candidates[1:]
	}
	var after event.Result
	for _, changes := range candidates {
		var patch bytes.Buffer
		if err := m.past.WritePatch(&patch, changes); err != nil {
			return nil, dropped{"unreadable", err.Error()}
		}
		fix = patch.Bytes()
		if after, err = m.check(ctx, t, fix); err != nil {
			return nil, err
		} else if after.Status == event.Succeeded {
			break
		} else if after.ReasonCode == reason.HiddenChecksFailed.Code {
			return nil, dropped{failsAfter, "its tests fail even with its other changes"}
		}
	}
	if after.ReasonCode == reason.ChecksFailed.Code {
		return nil, dropped{failsAfter, "even with the whole commit, " + after.Reason}
	} else if after.Status != event.Succeeded {
		return nil, dropped{"refused",
			fmt.Sprintf("the task would refuse the commit itself (%s): %s", after.ReasonCode, after.Reason)}
	}

	for range m.Repeat - 1 {
		for _, patch := range [][]byte{{}, fix} {
			again, err := m.check(ctx, judge, patch)
			if err != nil {
				return nil, err
			}
			if passed := again.Status == event.Succeeded; passed != (len(patch) > 0) {
				return nil, dropped{"flaky", "its tests both passed and failed on the same files"}
			}
		}
	}
	return fix, nil
}

// check proves a patch, and keeps no run folder, which would hold the answer.
func (m *miner) check(ctx context.Context, t *task.Task, patch []byte) (event.Result, error) {
	outcome, err := runner.Check(ctx, t, patch, m.Run)
	if err != nil {
		return event.Result{}, err
	}
	result := outcome.Result
	_ = runlog.Remove(result.RunID) // runs prune gets whatever is left
	// These would end the check of any other commit too.
	hopeless := []string{reason.NoSandbox.Code, reason.NotEnforceable.Code, reason.DiskFull.Code}
	switch {
	case ctx.Err() != nil:
		return result, ctx.Err()
	case slices.Contains(hopeless, result.ReasonCode):
		return result, &event.Ending{Status: result.Status, Code: result.ReasonCode, Reason: result.Reason, Hint: result.Hint}
	case result.Status == event.EnvironmentError || result.ReasonCode == reason.MaxTime.Code:
		return result, dropped{"environment", result.Reason}
	}
	return result, nil
}

// suiteError gives an error of writing the suite its reason code.
func suiteError(err error) error {
	if err == nil {
		return nil
	}
	return reason.SuiteFailed.Wrap(fmt.Errorf("write the suite: %w", err)).
		WithHint("--out must name a folder that can be written")
}
