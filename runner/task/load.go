package task

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/internal/textfile"
	"agentrun/policy"
)

// Options are the flags that bear on a task.
type Options struct {
	Vars    map[string]string
	Model   string // PROVIDER/NAME
	BaseURL string
	Sandbox string
	Isolate bool

	Unbound  bool // required variables may be missing; their placeholders stay
	NoPrompt bool // the prompt may be missing
	NoModel  bool // so may the model

	// Publishing requires the variables that say where things go, even if Unbound is set.
	Publishing bool
	// Checking requires the variables that the checks name, even if Unbound is set.
	Checking bool
}

// Template is a parsed task file, to which Bind applies the flags and variables. It is safe for concurrent use.
type Template struct {
	findings
	doc   document
	judge *policy.Policy // nil if the policy has problems
}

// Load reads a task file and binds it. The error is Problems, with all that is wrong.
func Load(path string, opts Options) (*Task, error) {
	t, err := parse(path)
	if err != nil {
		return nil, err
	}
	return t.Bind(opts)
}

// Open reads a task file. The error is Problems, with what no flag could mend.
func Open(path string) (*Template, error) {
	t, err := parse(path)
	if err == nil {
		err = t.err()
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func parse(path string) (*Template, error) {
	t := &Template{doc: document{Task: defaults()}}
	found, err := decodeFile(path, &t.doc, "a task needs a prompt and a model: agentrun init writes one")
	if err != nil {
		return nil, err
	}
	t.findings = *found
	t.doc.File = found.abs
	base := filepath.Base(found.abs)
	t.doc.Name = cmp.Or(t.doc.Name, strings.TrimSuffix(base, filepath.Ext(base)), base)
	t.readPrompt()
	t.readOutputSchema()
	t.checkVariables()
	t.checkCommands()
	t.checkProof()
	t.checkAttempts()
	t.checkWorkspace()
	t.checkPublish()
	t.checkServers()
	t.checkPolicy(&t.doc.Policy)
	t.checkSandbox(t.doc.Sandbox)
	t.checkTools()
	return t, nil
}

// resolve makes absolute a path that is relative to the task file.
func (t *Task) resolve(path string) string {
	return fspath.From(filepath.Dir(t.File), fspath.ExpandHome(path))
}

func (t *Template) readPrompt() {
	if t.doc.PromptFile == "" {
		return
	}
	if t.has("prompt") && !t.rejected("prompt") {
		t.add("prompt_file", "prompt and prompt_file are both given", "keep one of them")
		t.doc.PromptFile = ""
		return
	}
	t.doc.PromptFile = t.doc.resolve(t.doc.PromptFile)
	text, err := textfile.Read(t.doc.PromptFile, maxFileBytes)
	t.doc.Prompt = string(text)
	if err != nil {
		t.addUnreadable("prompt_file", t.doc.PromptFile, err)
	} else if strings.TrimSpace(t.doc.Prompt) == "" {
		t.add("prompt_file", "prompt_file "+t.doc.PromptFile+" is empty", "write the prompt in it")
	}
	t.doc.Sources = append(t.doc.Sources, t.doc.PromptFile)
}

// addUnreadable reports that the file which a key names can't be read or parsed.
func (t *Template) addUnreadable(key, file string, err error) {
	if p := fileProblem(file, err); p.Line > 0 {
		t.addAt(p.File, p.Line, p.Message, p.Hint)
	} else {
		t.add(key, key+" "+file+" "+p.Message, "the path is relative to the task file")
	}
}

// binding is a task on its way from a Template, or a stored one being changed by flags.
type binding struct {
	findings
	doc   *document
	judge *policy.Policy
	opts  Options
	task  *Task
	// unknown holds the paths of models that can't be checked, as a part is missing or was rejected.
	unknown []string
}

// Bind applies the flags. The error is Problems. Tasks from one Template share
// their lists and maps, so don't change those in place.
func (t *Template) Bind(opts Options) (*Task, error) {
	bound := t.doc.Task
	b := binding{findings: t.findings, doc: &t.doc, judge: t.judge, opts: opts, task: &bound}
	b.problems = slices.Clone(b.problems)
	b.bindVars()
	b.bindPrompt()
	b.bindWorkspace()
	b.bindPublish()
	b.bindModels()
	b.applySandboxFlag()
	b.checkAgent()
	b.checkExpect()
	b.checkHiddenFiles()
	if err := b.err(); err != nil {
		return nil, err
	}
	return b.task, nil
}

// Override applies Model, BaseURL and Sandbox to a stored task. After an error, which is Problems, t is as it was.
func (t *Task) Override(opts Options) error {
	changed := *t
	b := binding{findings: findings{file: t.File}, opts: opts, task: &changed}
	if opts.Model != "" || opts.BaseURL != "" {
		b.applyModelFlags()
		b.checkModels()
	}
	b.applySandboxFlag()
	if err := b.err(); err != nil {
		return err
	}
	*t = changed
	return nil
}

func (b *binding) applySandboxFlag() {
	backends := fieldOf[Sandbox]("backend").enum()
	switch backend := b.opts.Sandbox; {
	case slices.Contains(backends, backend):
		b.task.Sandbox.Backend = backend
	case backend != "":
		b.add("--sandbox", "--sandbox can't be "+quote(backend), didYouMean(backend, backends))
	}
}

func (b *binding) bindPrompt() {
	t := b.task
	t.Instructions, _ = b.fill("instructions", t.Instructions)
	written := strings.TrimSpace(t.Prompt) != ""
	var whole bool
	if b.doc.PromptFile != "" {
		t.Prompt, whole = b.fillLines(t.Prompt, b.doc.PromptFile, 1, true)
	} else {
		t.Prompt, whole = b.fill("prompt", t.Prompt)
	}
	switch {
	case b.opts.NoPrompt:
	case !b.has("prompt") && !b.has("prompt_file"):
		b.add("", "the task has no prompt",
			"add prompt, or prompt_file; agentrun acp ignores it, so for a task that is only served any line will do")
	case written && whole && !b.opts.Unbound && strings.TrimSpace(t.Prompt) == "":
		b.add("prompt", "the prompt is empty once its variables are filled in", "give them a value with --var")
	}
}

func (b *binding) bindWorkspace() {
	w := &b.task.Workspace
	w.Isolate = w.Isolate || b.opts.Isolate
	w.Ref, _ = b.fill("workspace.ref", w.Ref)
	w.Ignore = slices.Clone(w.Ignore)
	for i := range w.Ignore {
		w.Ignore[i], _ = b.fill(item("workspace.ignore", i), w.Ignore[i])
	}
	w.Path = b.fillPlace("workspace.path", w.Path, b.task.resolve)
	w.Repo = b.fillPlace("workspace.repo", w.Repo, b.locateRepo)
}

// fillPlace fills a path that must not come out empty, as the run would then work in the current folder.
// If every variable in it has a value, locate makes it absolute.
func (b *binding) fillPlace(path, written string, locate func(string) string) string {
	filled, whole := b.fill(path, written)
	if written != "" && whole && filled == "" && !b.opts.Unbound {
		b.add(path, path+" is empty once its variables are filled in", "give them a value with --var")
	}
	if whole && filled != "" {
		return locate(filled)
	}
	return filled
}

func (b *binding) locateRepo(repo string) string {
	if strings.HasPrefix(repo, "https://") || strings.HasPrefix(repo, "http://") {
		return repo
	}
	repo = strings.TrimPrefix(repo, "file://")
	// As for git, a colon before the first slash means a remote.
	if first, _, _ := strings.Cut(repo, "/"); strings.Contains(first, ":") {
		b.add("workspace.repo", "workspace.repo must be an http(s) URL or a local path",
			"for SSH, clone it first and name the folder")
	}
	return b.task.resolve(repo)
}
