package starter_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentrun/policy"
	"agentrun/runner/cli/internal/starter"
	"agentrun/runner/task"
)

type files = map[string]string

func project(t *testing.T, files files) string {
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
	const scripts = "\ufeff" + `{"scripts": {"lint": "prettier --check .", "test": "node --test", "//": ["a comment"]}}`
	for name, c := range map[string]struct {
		files                    files
		setup, check             string // a part of each
		source, testSource, conf string
	}{
		"go":          {files{"go.mod": "", "package.json": "{}"}, "go mod download", "go test", "a/b.go", "a/b_test.go", "Makefile"},
		"go vendored": {files{"go.mod": "", "vendor": ""}, "", "go vet", "b.go", "testdata/b.go", ".golangci.yml"},
		"rust":        {files{"Cargo.toml": ""}, "cargo fetch", "cargo test", "src/lib.rs", "tests/it.rs", ".cargo/config.toml"},
		"pip":         {files{"requirements.txt": ""}, "pip install", "pytest", "a.py", "test_a.py", "pytest.ini"},
		"uv":          {files{"pyproject.toml": "", "uv.lock": ""}, "uv sync --locked", "pytest", "a.py", "conftest.py", "tox.ini"},
		"poetry":      {files{"pyproject.toml": "", "poetry.lock": ""}, "poetry install", "pytest", "a.py", "a_test.py", "noxfile.py"},
		"npm":         {files{"package.json": scripts, "package-lock.json": ""}, "npm ci", "npm run lint", "a.js", "a.test.js", "eslint.config.js"},
		"npm no lock": {files{"package.json": scripts}, "--no-package-lock", "npm test", "a.js", "test/a.js", ".eslintrc.cjs"},
		"pnpm":        {files{"package.json": scripts, "pnpm-lock.yaml": ""}, "pnpm install", "pnpm run test", "a.ts", "a.spec.ts", "jest.config.ts"},
		"yarn":        {files{"package.json": scripts, "yarn.lock": ""}, "--frozen-lockfile", "yarn test", "a.ts", "test.js", ".mocharc.js"},
		"yarn berry":  {files{"package.json": scripts, "yarn.lock": "", ".yarnrc.yml": ""}, "--immutable", "yarn test", "a.vue", "a_test.ts", "vite.config.ts"},
		"maven":       {files{"pom.xml": "", "package.json": "{}"}, "mvn -B", "mvn -B", "a/src/main/a.xml", "a/src/test/A.java", "pom.xml"},
		"apache":      {files{"pom.xml": "<parent>\r\n <groupId>org.apache.commons"}, "-Drat.skip", "-Drat.skip", "A.java", "src/test/A.java", "mvnw"},
		"mvnw":        {files{"pom.xml": "", "mvnw": ""}, "./mvnw -B", "./mvnw -B", "src/A.java", "src/test/a.txt", ".mvn/A.java"},
		"gradlew":     {files{"settings.gradle.kts": "", "gradlew": ""}, "./gradlew", "./gradlew", "A.kt", "src/test/A.kt", "buildSrc/src/main/A.kt"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := project(t, c.files)
			for _, template := range starter.Names() {
				loaded, err := load(t, template, dir, task.Options{Unbound: true})
				if err != nil || loaded.Name != template {
					t.Fatalf("%s: %v", template, err)
				}
				if len(loaded.Checks) == 0 {
					continue
				}
				check := loaded.Checks[0]
				if !strings.Contains(lines(loaded.Checks), c.check) || check.Report == "" {
					t.Errorf("%s checks with %+v", template, check)
				}
				if template != "upgrade" && !strings.Contains(lines(loaded.Setup), c.setup) {
					t.Errorf("%s sets up with %q", template, lines(loaded.Setup))
				}
				judge, err := loaded.Judge(nil, "/workspace")
				if err != nil {
					t.Fatal(err)
				}
				for _, command := range []string{check.Run, "ls", "git diff"} {
					d := judge.Decide(policy.Action{Kind: policy.Terminal, Command: command, Dir: dir, Workspace: dir})
					if !d.Allowed {
						t.Errorf("%s doesn't let the model run %s: %s", template, command, d.Message)
					}
				}
				writes := map[string]map[string]bool{
					"fix":   {c.source: true, c.testSource: false, c.conf: false},
					"issue": {c.source: true, c.testSource: true},
				}
				for path, want := range writes[template] {
					if d := judge.Decide(policy.Action{Kind: policy.Write, Path: &policy.Path{Name: path}}); d.Allowed != want {
						t.Errorf("%s, writing %s: %+v", template, path, d)
					}
				}
			}
		})
	}
}

func TestAFixMayNotEditTheTestsOfOtherUsualLayouts(t *testing.T) {
	for manifest, paths := range map[string][]string{
		"setup.py":     {"app/tests.py", "app/model_tests.py"},
		"package.json": {"spec/sumSpec.js", "tests.js", "src/a.tests.ts", "src/__fixtures__/a.js"},
		"build.gradle": {"test/ATest.java", "a/src/testFixtures/java/A.java"},
		"Cargo.toml":   {"src/a/test.rs", "src/a_tests.rs", "src/a_test.rs"},
	} {
		fix, err := load(t, "fix", project(t, files{manifest: "{}"}), task.Options{Unbound: true})
		if err != nil {
			t.Fatal(err)
		}
		judge, err := fix.Judge(nil, "/workspace")
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			if judge.Decide(policy.Action{Kind: policy.Write, Path: &policy.Path{Name: path}}).Allowed {
				t.Errorf("the model may write %s", path)
			}
		}
	}
}

func TestPythonInstallsWhatTheTestsNeed(t *testing.T) {
	const pip = "python3 -m venv .venv; .venv/bin/python -m pip install "
	for _, c := range []struct{ beside, pyproject, want string }{
		{"requirements.txt", "[tool.ruff]", pip + "pytest -r requirements.txt"},
		{"", "\ufeff[project]\r\nname = 'é'\r\n", pip + "pytest -e ."},
		{"", "[project.optional-dependencies]\ndocs = ['sphinx']\ndev = ['pytest']", pip + "pytest -e '.[dev]'"},
		{"", "[dependency-groups]\ntest = ['six']", pip + "'pip>=25.1'; .venv/bin/python -m pip install pytest --group test"},
		{"uv.lock", "[project]", "uv sync --locked; uv pip install pytest"},
		{"uv.lock", "[tool.uv]\ndev-dependencies = ['pytest']", "uv sync --locked"},
		{"uv.lock", "[project]\noptional-dependencies = {tests = ['pytest']}", "uv sync --extra tests --locked"},
		{
			"uv.lock", "[dependency-groups]\ngpu = ['torch']\nci = ['pytest']\ntest = ['pytest-cov', {include-group = 'gpu'}]",
			"uv sync --group test --locked",
		},
		{"uv.lock", "[dependency-groups]\n'$(id)' = ['pytest']\nqa = ['Pytest>=8']", "uv sync --group qa --locked"},
		{"poetry.lock", "[tool.poetry.group.ci.dependencies]\npytest = '*'", "python3 -m venv .venv; poetry install --with ci"},
		{"poetry.lock", "[tool.poetry]", "python3 -m venv .venv; poetry install; .venv/bin/python -m pip install pytest"},
	} {
		fix, err := load(t, "fix", project(t, files{"pyproject.toml": c.pyproject, cmp.Or(c.beside, "a.py"): ""}), task.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := lines(fix.Setup); got != c.want {
			t.Errorf("%q:\n got %s\nwant %s", c.pyproject, got, c.want)
		}
	}
}

func TestPipInstallsTheRequirementsFiles(t *testing.T) {
	const pip = "; .venv/bin/python -m pip install "
	for want, found := range map[string]files{
		"-r requirements.txt" + pip + "pytest -e .": {"requirements.txt": "six==1.16.0 --hash=sha256:8a", "setup.py": ""},
		"pytest -r requirements_dev.txt":            {"pyproject.toml": "", "requirements_dev.txt": ""},
	} {
		fix, err := load(t, "fix", project(t, found), task.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := lines(fix.Setup); !strings.HasSuffix(got, pip+want) {
			t.Errorf("%v: got %s, want %s", found, got, want)
		}
	}
}

func TestNodeRunnersAreAskedForAReport(t *testing.T) {
	const (
		jest = ` --ci --json --outputFile="$AGENTRUN_REPORTS/jest.json"`
		path = `PATH="$PWD/node_modules/.bin:$PATH" && `
	)
	for scripts, want := range map[string]string{
		`"test": "tsc && cross-env A=1 jest --coverage"`:          "npm test --" + jest,
		`"test": "npm run unit && xo", "unit": "jest"`:            "export " + path + "jest" + jest + " && xo",
		`"test": "xo && ava && tsd"`:                              "export " + path + "xo && ava --tap && tsd",
		`"test": "nyc mocha"`:                                     "npm test -- --reporter=tap",
		`"test": "npm run unit", "unit": "c8 node --test a/"`:     "NODE_OPTIONS=--test-reporter=tap npm test",
		`"pretest": "xo", "test": "tape a", "posttest": "aud -p"`: "export " + path + "xo && tape a",
		`"test": "node --test --test-reporter=spec"`: `NODE_OPTIONS="--test-reporter=tap ` +
			`--test-reporter-destination=$AGENTRUN_REPORTS/node.tap --test-reporter-destination=stdout" npm test`,
		`"test": "nyc tape a"}, "devDependencies": {"nyc": "^10.3"`: `HOME="$TMPDIR" npm test`,
		// These can't be asked.
		`"test": "tape a | tap-spec"`: "npm test",
		`"test": "npm test"`:          "npm test",
		`"test": "sh jest-like.sh"`:   "npm test",
	} {
		fix, err := load(t, "fix", project(t, files{"package.json": `{"scripts": {` + scripts + `}}`}), task.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if check := fix.Checks[0]; check.Run != want || (check.Report == "") != (want == "npm test") {
			t.Errorf("%s:\n got %s, with the report %q\nwant %s", scripts, check.Run, check.Report, want)
		}
	}
}

func TestAReviewIgnoresTheRulesOfItsBranch(t *testing.T) {
	review, err := load(t, "review", t.TempDir(), task.Options{})
	if err != nil || review.ProjectRules {
		t.Errorf("got %+v, %v", review, err)
	}
}

func lines(commands []task.Command) string {
	var runs []string
	for _, command := range commands {
		runs = append(runs, command.Run)
	}
	return strings.Join(runs, "; ")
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
		{"fix", project(t, files{"pyproject.toml": "["}), "pyproject.toml"},
	} {
		if _, err := starter.Render(c.template, c.dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
