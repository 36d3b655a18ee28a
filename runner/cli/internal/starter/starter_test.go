package starter_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/policy"
	"agentrun/runner/cli/internal/starter"
	"agentrun/runner/task"
)

func project(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t *testing.T, template, dir string, opts task.Options) (*task.Task, error) {
	t.Helper()
	text, err := starter.Render(template, dir)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(text), "\n\n\n") || strings.Contains(string(text), " \n") {
		t.Errorf("%s has stray white space:\n%s", template, text)
	}
	return task.Load(filepath.Join(project(t, map[string]string{"task.yaml": string(text)}), "task.yaml"), opts)
}

func TestEveryTemplateLoadsForEveryToolchain(t *testing.T) {
	const scripts = "\ufeff" + `{"scripts": {"lint": "eslint .", "test": "node --test"}}`
	for name, c := range map[string]struct {
		files              map[string]string
		setup, check       string
		source, testSource string
	}{
		"go":          {map[string]string{"go.mod": "", "package.json": "{}"}, "go mod download", "go test ./...", "a/b.go", "a/b_test.go"},
		"go vendored": {map[string]string{"go.mod": "", "vendor": ""}, "", "go test ./...", "b.go", "testdata/b.go"},
		"rust":        {map[string]string{"Cargo.toml": ""}, "cargo fetch", "cargo test", "src/lib.rs", "tests/it.rs"},
		"pip":         {map[string]string{"requirements.txt": "", "pyproject.toml": "[tool.ruff]"}, ".venv/bin/python -m pip install pytest -r requirements.txt", ".venv/bin/python -m pytest", "a.py", "test_a.py"},
		"pip package": {map[string]string{"pyproject.toml": "[project]"}, ".venv/bin/python -m pip install pytest -e .", ".venv/bin/python -m pytest", "a.py", "tests/a.py"},
		"uv":          {map[string]string{"pyproject.toml": "", "uv.lock": ""}, "uv sync --locked", ".venv/bin/python -m pytest", "a.py", "conftest.py"},
		"poetry":      {map[string]string{"pyproject.toml": "", "poetry.lock": ""}, "poetry install", ".venv/bin/python -m pytest", "a.py", "a_test.py"},
		"npm":         {map[string]string{"package.json": scripts, "package-lock.json": ""}, "npm ci", "npm run test", "a.js", "a.test.js"},
		"npm no lock": {map[string]string{"package.json": scripts}, "npm install --no-package-lock", "npm run test", "a.js", "test/a.js"},
		"pnpm":        {map[string]string{"package.json": scripts, "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "pnpm run test", "a.ts", "a.spec.ts"},
		"yarn":        {map[string]string{"package.json": scripts, "yarn.lock": ""}, "yarn install --frozen-lockfile", "yarn run test", "a.ts", "a.spec.ts"},
		"yarn berry":  {map[string]string{"package.json": scripts, "yarn.lock": "", ".yarnrc.yml": ""}, "yarn install --immutable", "yarn run test", "a.ts", "a.spec.ts"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := project(t, c.files)
			for _, template := range starter.Names() {
				if loaded, err := load(t, template, dir, task.Options{Unbound: true}); err != nil || loaded.Name != template {
					t.Fatalf("%s: %v", template, err)
				}
			}
			fix, err := load(t, "", dir, task.Options{})
			if err != nil {
				t.Fatal(err)
			}
			if setup, check := last(fix.Setup), last(fix.Checks); setup != c.setup || check != c.check {
				t.Errorf("the last setup is %q and the last check %q", setup, check)
			}
			judge, err := fix.Judge(nil, "/workspace")
			if err != nil {
				t.Fatal(err)
			}
			for _, check := range fix.Checks {
				if d := judge.Decide(policy.Action{Kind: policy.Terminal, Command: check.Run, Dir: dir, Workspace: dir}); !d.Allowed {
					t.Errorf("the model may not run its own check: %s", d.Message)
				}
			}
			for path, want := range map[string]bool{c.source: true, c.testSource: false} {
				if d := judge.Decide(policy.Action{Kind: policy.Write, Path: &policy.Path{Name: path}}); d.Allowed != want {
					t.Errorf("writing %s: %+v", path, d)
				}
			}
		})
	}
}

func last(commands []task.Command) string {
	if len(commands) == 0 {
		return ""
	}
	return commands[len(commands)-1].Run
}

func TestAnUnknownTestCommandIsAskedFor(t *testing.T) {
	for _, files := range []map[string]string{
		nil,
		{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`},
	} {
		dir := project(t, files)
		for _, template := range starter.Names() {
			if _, err := load(t, template, dir, task.Options{Unbound: true}); err != nil {
				t.Errorf("%s: %v", template, err)
			}
			_, err := load(t, template, dir, task.Options{})
			asked := err != nil && strings.Contains(err.Error(), "--var check=")
			if asked != slices.Contains([]string{"fix", "issue", "upgrade"}, template) {
				t.Errorf("%s: %v", template, err)
			}
		}
	}
}

func TestRenderRefuses(t *testing.T) {
	for _, c := range []struct{ template, dir, want string }{
		{"parts", t.TempDir(), "use one of fix, issue, review"},
		{"fix", filepath.Join(t.TempDir(), "missing"), "no such file"},
		{"fix", project(t, map[string]string{"package.json": "{"}), "package.json"},
	} {
		if _, err := starter.Render(c.template, c.dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
