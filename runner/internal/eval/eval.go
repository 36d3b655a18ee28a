// Package eval makes suites of past fixes, and compares tasks and models on them.
//
// An evaluation is a batch in which each run has an item's tests as hidden checks, and can't read its answer.
package eval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"agentrun/internal/atomicfile"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/runner"
	"agentrun/runner/batch"
	"agentrun/runner/internal/checklist"
	"agentrun/runner/internal/rows"
	"agentrun/runner/internal/score"
	"agentrun/runner/report"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

const (
	tableFile = "eval.json"
	maxRuns   = 100_000
	maxPatch  = 64 << 20

	// These end the names of the controls.
	fixControl   = " " + fixFile
	emptyControl = " empty patch"
)

// Config describes an evaluation.
type Config struct {
	Batch  batch.Config // without Task and Items; Run.Workspace is the suite's repository
	Tasks  []*task.Template
	Models []string // each task runs with each; none leaves it its own
	Suite  string
	Repeat int
	// Controls proves each item's own fix, and an empty patch, in place of running any model.
	Controls bool
}

// variant is one task with one model.
type variant struct {
	name     string
	template *task.Template
	opts     task.Options
	unbound  *task.Task
}

// Run runs what the shard has not scored yet, and returns how each of its runs stands. Its errors are as batch.Run's.
func Run(ctx context.Context, cfg Config) ([]report.Item, error) {
	variants, err := cfg.variants()
	if err != nil {
		return nil, err
	}
	s, err := readSuite(cfg.Suite, repositoryOf(variants[0].unbound, cfg.Batch.Run))
	if err != nil {
		return nil, err
	}
	if count := len(s.items) * len(variants) * cfg.Repeat; count > maxRuns {
		return nil, usage("lower --repeat", "that makes %d runs, and the limit is %d", count, maxRuns)
	}
	entries, err := cfg.entries(s, variants)
	if err != nil {
		return nil, err
	}
	cfg.Batch.Run.Workspace = ""
	ran, err := batch.RunEntries(ctx, cfg.Batch, entries)
	if ran == nil {
		return nil, err
	}
	return ran, cmp.Or(err, writeTable(cfg.Batch.Run.Out))
}

func usage(hint, format string, args ...any) error {
	return &runner.UsageError{Message: fmt.Sprintf(format, args...), Hint: hint}
}

func repositoryOf(t *task.Task, opts runner.Options) string {
	return cmp.Or(opts.Workspace, t.Workspace.Repo, t.Workspace.Path, ".")
}

func (cfg Config) variants() ([]variant, error) {
	var all []variant
	for _, template := range cfg.Tasks {
		opts := cfg.Batch.Bind
		opts.BaseURL = ""
		plain, err := bindWithoutModel(template, opts)
		if err != nil {
			return nil, err
		}
		opts, models := cfg.Batch.Bind, cfg.Models
		if plain.Agent != nil || cfg.Controls { // an agent brings its own model
			opts.BaseURL, models = "", nil
		}
		if cfg.Controls {
			opts.NoModel, opts.NoPrompt = true, true
			all = append(all,
				variant{plain.Name + fixControl, template, opts, plain},
				variant{plain.Name + emptyControl, template, opts, plain})
			continue
		}
		if len(models) == 0 {
			models = []string{""}
		}
		for _, model := range models {
			opts.Model = model
			unbound := opts
			unbound.Unbound = true
			t, err := template.Bind(unbound) // a fault of the task or a flag is told once, and not for each item
			if err != nil {
				return nil, err
			}
			all = append(all, variant{strings.TrimSpace(t.Name + " " + model), template, opts, t})
		}
	}
	for i, v := range all {
		if slices.ContainsFunc(all[:i], func(other variant) bool { return other.name == v.name }) {
			return nil, usage("give each task a name of its own, and each --model once", "two variants are named %q", v.name)
		}
	}
	return all, nil
}

// bindWithoutModel binds as much of a task as agentrun check needs.
func bindWithoutModel(template *task.Template, opts task.Options) (*task.Task, error) {
	opts.Unbound, opts.NoPrompt, opts.NoModel = true, true, true
	return template.Bind(opts)
}

// Misjudged reports whether the suite has failed a control's fix, or passed its empty patch.
func Misjudged(control report.Item) bool {
	outcome := score.Of(control.Result)
	return outcome.Scored() && (outcome == score.Solved) == strings.HasSuffix(control.Variant, emptyControl)
}

// entries binds every variant to every item. The variants take turns, so that a budget that runs out leaves pairs.
func (cfg Config) entries(s *suite, variants []variant) ([]batch.Entry, error) {
	out, err := fspath.Real(cfg.Batch.Run.Out)
	if err != nil {
		return nil, err
	}
	concealed := s.concealed(out)
	var once []batch.Entry
	for _, it := range s.items {
		s.requireOneJudge(it, variants)
		for _, v := range variants {
			entry, err := cfg.entry(s, it, v, concealed)
			if err != nil {
				s.BindFault(it.line, v.unbound.Name+": ", err)
			}
			once = append(once, entry)
		}
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	for i, entry := range once {
		if err := cfg.accept(entry, i < len(variants)); err != nil {
			return nil, err
		}
	}
	var entries []batch.Entry
	for repeat := range cfg.Repeat {
		for _, entry := range once {
			entry.ID += fmt.Sprint(score.IDSeparator, repeat+1)
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// accept refuses a run that can't be kept blind or within the budget. For a variant's first, it also warns.
func (cfg Config) accept(entry batch.Entry, first bool) error {
	if entry.Patch != nil {
		return nil
	}
	if cfg.Batch.Accept != nil {
		if err := cfg.Batch.Accept(entry.Task); err != nil {
			return err
		}
	}
	if !first { // no variable reaches the sandbox's settings
		return nil
	}
	t, err := entry.Task.Under(cfg.Batch.Run.Org)
	if err != nil {
		return err
	}
	if keys := loopholes(t); len(keys) > 0 {
		cfg.Batch.Progress.Note(entry.Variant + " might get an answer from elsewhere, through " + strings.Join(keys, ", "))
	}
	return requireBlind(t)
}

// requireOneJudge makes sure that all variants face the same hidden checks.
func (s *suite) requireOneJudge(it item, variants []variant) {
	checks := checklist.Visible(variants[0].unbound.Checks)
	sameLine := func(a, b task.Command) bool { return a.Run == b.Run }
	differs := func(v variant) bool { return !slices.EqualFunc(checks, checklist.Visible(v.unbound.Checks), sameLine) }
	if it.checks == nil && (len(checks) == 0 || slices.ContainsFunc(variants, differs)) {
		s.Fault(it.line, it.id+" has no checks, and the tasks have none in common to stand in",
			"give it checks: the command that runs its tests")
	}
}

// entry binds the variant to the item, unless the item doesn't fit its task.
func (cfg Config) entry(s *suite, it item, v variant, concealed []string) (batch.Entry, error) {
	entry := batch.Entry{ID: it.id + score.IDSeparator + folderName(v.name), Variant: v.name}
	opts := v.opts
	opts.Vars = map[string]string{}
	maps.Copy(opts.Vars, v.opts.Vars)
	declared := map[string]string{}
	for _, name := range v.template.Vars() {
		declared[rows.ColumnKey(name)] = name
	}
	for key, value := range it.vars {
		opts.Vars[cmp.Or(declared[key], key)] = value
	}
	t, err := v.template.Bind(opts)
	if err != nil {
		return entry, err
	}
	entry.Task = onItem(t, it, concealed)
	if cfg.Controls {
		var patch []byte
		if strings.HasSuffix(v.name, fixControl) {
			patch, err = runlog.ReadPart(filepath.Join(s.dir, it.id), fixFile, maxPatch)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("--controls needs the patch that solves the item, as %s", filepath.Join(s.dir, it.id, fixFile))
		}
		if len(patch) == 0 {
			patch, entry.Task = []byte{}, suiteChecksOnly(entry.Task)
		}
		entry.Patch = patch
	}
	// Only a control reads the fix, so an edit of that outdates no model's score.
	entry.Task.ItemSHA256 = fmt.Sprintf("%x", sha256.Sum256(append([]byte(it.digest), entry.Patch...)))
	return entry, err
}

// folderName replaces whatever is not a letter, a digit or one of . _ - with a dash.
func folderName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, name)
}

// writeTable writes eval.json, for all shards in the folder.
func writeTable(dir string) error {
	items, _, err := batch.Load(dir)
	if err == nil {
		write := func(w io.Writer) error { return report.EvalJSON(w, items) }
		err = atomicfile.Stream(filepath.Join(dir, tableFile), 0o644, write)
	}
	if err != nil {
		return reason.BatchFolder.Wrap(err)
	}
	return nil
}
