package e2e_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"agentrun/internal/e2e"
	"agentrun/internal/forgetest"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

// This file stands in for GitHub's runner: it runs the real steps of a workflow
// and of action.yml, and plays the few actions that they use.

type actionStep struct {
	ID, Name, If, Uses, Run string
	Dir                     string `yaml:"working-directory"`
	With, Env               map[string]string
}

type actionFile struct {
	Inputs  map[string]struct{ Default string }
	Outputs map[string]struct{ Value string }
	Runs    struct{ Steps []actionStep }
}

type workflowFile struct {
	Permissions map[string]string
	Jobs        map[string]struct {
		If, Needs   string
		Permissions map[string]string
		Steps       []actionStep
		Strategy    struct{ Matrix map[string][]string }
	}
}

func readProjectYAML[T any](t *testing.T, path string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(projectText(t, path)), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func projectText(t *testing.T, path string) string {
	t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(e2e.Root, path)
	}
	return contentOf(t, path)
}

// actionContext holds what expressions can name, such as "github.event.label.name".
type actionContext map[string]string

func (c actionContext) eval(expression string) string {
	expression = strings.TrimSpace(expression)
	if left, right, ok := strings.Cut(expression, "&&"); ok {
		return fmt.Sprint(c.eval(left) == "true" && c.eval(right) == "true")
	}
	for operator, equal := range map[string]bool{"==": true, "!=": false} {
		if left, right, ok := strings.Cut(expression, operator); ok {
			return fmt.Sprint(c.eval(left) == c.eval(right) == equal)
		}
	}
	if expression == "always()" || expression == "!cancelled()" {
		return "true"
	}
	if literal, ok := strings.CutPrefix(expression, "'"); ok {
		return strings.TrimSuffix(literal, "'")
	}
	return c[expression]
}

func (c actionContext) fill(text string) string {
	return regexp.MustCompile(`\$\{\{.*?\}\}`).ReplaceAllStringFunc(text, func(match string) string { return c.eval(match[3 : len(match)-2]) })
}

func (c actionContext) holds(condition string) bool {
	return condition == "" || c.eval(strings.Trim(condition, "${}")) == "true"
}

// fakeGo "builds" by copying the binary under test, "upgrades" to the version in a file, and "tests" by looking for the demo's fix.
const fakeGo = `#!/bin/sh
case $1 in
build)
  echo "go $* | $PWD $CGO_ENABLED $GOTOOLCHAIN os=$GOOS $GOCACHE" >>"$CALLS"
  while [ "$1" != -o ]; do shift; done
  mkdir -p "$(dirname "$2")" && ln -s "$BUILT" "$2" ;;
get)
  [ -f tools/newest ] || exit 0
  [ "$GOTOOLCHAIN" = auto ] || { echo "go: example.com/left requires a newer Go (GOTOOLCHAIN=$GOTOOLCHAIN)"; exit 1; }
  echo "go: upgraded example.com/left to $(cat tools/newest)"
  echo "example.com/left $(cat tools/newest)" >go.sum ;;
test)
  grep -q middle-1 median.go && outcome=pass || outcome=fail
  say() { printf '{"Action":"%s","Package":"demo"%s}\n' "$@"; }
  say start ''
  for name in $(sed -n 's/^func \(Test[A-Za-z]*\).*/\1/p' ./*_test.go); do
    say run ",\"Test\":\"$name\"" "$outcome" ",\"Test\":\"$name\""
  done
  say "$outcome" ''
  [ "$outcome" = pass ] ;;
esac
`

const fakeGh = `#!/bin/sh
[ -n "$GH_TOKEN" ] && [ -z "$ANTHROPIC_API_KEY" ] || exit 4
echo "gh $*" >>"$CALLS"
if [ "$1 $2" = "release create" ]; then
  folder=$(dirname "$CALLS")/$GITHUB_REPOSITORY/releases/download/$3
  mkdir -p "$folder" && cp dist/*.tar.gz "$folder"
fi
if [ "$1 $2" = "run view" ]; then printf 'lint\tgofmt\tnot formatted: median.go\n'; fi
`

// fakeGoreleaser packs a script that names its platform, as .goreleaser.yaml lays the archives out.
const fakeGoreleaser = `mkdir dist && cd dist
for platform in darwin_amd64 linux_amd64 linux_arm64; do
  name=agentrun_1.2.3_$platform
  mkdir "$name" && printf '#!/bin/sh\necho released %s\n' "$platform" >"$name/agentrun" && chmod +x "$name/agentrun"
  tar -czf "$name.tar.gz" "$name"
done
sha256sum ./*.tar.gz | sed 's, \./, ,' >checksums.txt
`

// fakeHub is one repository on GitHub, with its cache and a workflow run's artifacts.
type fakeHub struct {
	t             *testing.T
	dir, origin   string
	server        string          // its address
	forge         *forgetest.Repo // where runs are published, if anywhere
	context       actionContext
	cache         map[string]bool
	log, summary  bytes.Buffer
	throughClient bool // a step is the child of the process that the runner sees, and can outlive it
	beforeWaiting func(step actionStep, cmd *exec.Cmd)
}

// newFakeHub returns a repository of the demo package, with the example tasks playing their scripted replies.
func newFakeHub(t *testing.T) *fakeHub {
	testenv.Program(t, "bash")
	files := map[string]string{".gitignore": "ignored.go\n", ".github/CODEOWNERS": ""}
	for _, name := range []string{"go.mod", "median.go", "median_test.go"} {
		files[name] = projectText(t, "examples/tasks/demo/"+name)
	}
	paths, _ := filepath.Glob(filepath.Join(e2e.Root, "examples/tasks/*.*"))
	for _, path := range paths {
		script := "model: script/" + strings.TrimSuffix(filepath.Base(path), ".yaml") + ".replies.yaml"
		files[".agentrun/"+filepath.Base(path)] = regexp.MustCompile(`(?m)^model: \S+$`).ReplaceAllLiteralString(projectText(t, path), script)
	}
	h := &fakeHub{t: t, origin: testenv.Repo(t, files), cache: map[string]bool{}}
	h.dir = testenv.Dir(t, map[string]string{"action/main.go": "package main\n", "calls": "", "bin/go": fakeGo, "bin/gh": fakeGh, "bin/gofmt": "#!/bin/sh\n", "bin/sudo": "#!/bin/sh\necho \"sudo $*\" >>\"$CALLS\"\n"})
	for _, name := range []string{"go", "gh", "gofmt", "sudo"} {
		h.check(os.Chmod(filepath.Join(h.dir, "bin", name), 0o755))
	}
	h.context = actionContext{
		"github.token": "token", "github.run_id": "7", "github.run_attempt": "1", "github.ref_name": "main", "github.repository": "o/r",
		"secrets.ANTHROPIC_API_KEY": modeltest.Key, "runner.os": "Linux", "runner.arch": "X64",
	}
	return h
}

// newForgeHub is newFakeHub with the repository on a forge. Its address doesn't show its kind, so the tasks say that.
func newForgeHub(t *testing.T, forge *forgetest.Forge) *fakeHub {
	h := newFakeHub(t)
	h.forge, h.context["github.token"] = forge.NewRepo(t, "demo", h.origin), forge.Token
	h.commit(fmt.Sprintf(`sed -i.bak 's/^publish:$/publish:\n  forge: %s/' .agentrun/*.yaml && rm .agentrun/*.bak`, forge.Kind))
	return h
}

// commit puts what the script does on main, and returns the commit.
func (h *fakeHub) commit(script string) string {
	h.t.Helper()
	runShell(h.t, h.origin, script+"\ngit add -A\ngit commit -qm change --allow-empty\ngit push -q "+h.forge.Direct+" main")
	return testenv.Git(h.t, h.origin, "rev-parse", "HEAD")
}

// event sets fields of the event that starts the workflow.
func (h *fakeHub) event(fields map[string]string) {
	for name, value := range fields {
		h.context["github.event."+name] = value
	}
}

func (h *fakeHub) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("%v\n%s", err, &h.log)
	}
}

func (h *fakeHub) calls() string { return projectText(h.t, filepath.Join(h.dir, "calls")) }

// fakeJob is a fresh machine.
type fakeJob struct {
	*fakeHub
	workspace, temp, home, path string
}

func (h *fakeHub) newJob() *fakeJob {
	return &fakeJob{h, testenv.Dir(h.t, nil), testenv.Dir(h.t, nil), testenv.Dir(h.t, nil), filepath.Join(h.dir, "bin") + ":" + os.Getenv("PATH")}
}

// job runs a job of an example workflow, and says how that went: success, failure or skipped.
func (h *fakeHub) job(file, name string) string {
	job := readProjectYAML[workflowFile](h.t, "examples/workflows/"+file).Jobs[name]
	if len(job.Steps) == 0 {
		h.t.Fatalf("%s has no job %s", file, name)
	}
	result := "needs." + name + ".result"
	h.context[result] = "skipped"
	waits := job.Needs != "" && h.context["needs."+job.Needs+".result"] != "success" && !strings.Contains(job.If, "!cancelled()")
	if waits || !h.context.holds(job.If) {
		return "skipped"
	}
	ok := h.newJob().steps(job.Steps, maps.Clone(h.context), nil)
	h.context[result] = map[bool]string{true: "success", false: "failure"}[ok]
	return h.context[result]
}

func (h *fakeHub) require(file, name, want string) {
	h.t.Helper()
	if got := h.job(file, name); got != want {
		h.t.Fatalf("%s: %s, want %s\n%s", name, got, want, &h.log)
	}
}

func (j *fakeJob) steps(steps []actionStep, context actionContext, inherited []string) (ok bool) {
	ok = true
	context["runner.temp"] = cmp.Or(context["runner.temp"], j.temp)
	context["github.workspace"] = cmp.Or(context["github.workspace"], j.workspace)
	for _, step := range steps {
		if !context.holds(step.If) || !ok && !strings.Contains(step.If, "always()") {
			continue
		}
		env, with := append([]string{}, inherited...), map[string]string{}
		for name, value := range step.Env {
			env = append(env, name+"="+context.fill(value))
		}
		for name, value := range step.With {
			with[name] = context.fill(value)
		}
		var outputs map[string]string
		var passed bool
		if step.Dir = context.fill(step.Dir); step.Uses == "" {
			outputs, passed = j.script(step, env)
		} else {
			outputs, passed = j.use(step.Uses, with, env)
		}
		for name, value := range outputs {
			context["steps."+step.ID+".outputs."+name] = value
		}
		ok = ok && passed
	}
	return ok
}

func (j *fakeJob) script(step actionStep, env []string) (outputs map[string]string, passed bool) {
	if strings.Contains(step.Run, "${{") {
		j.t.Errorf("the script of %q holds an expression", step.Name)
	}
	files := testenv.Dir(j.t, map[string]string{"script": step.Run, "output": "", "path": "", "summary": ""})
	cmd := exec.Command("bash", "--noprofile", "--norc", "-eo", "pipefail", files+"/script")
	if j.throughClient {
		cmd = exec.Command("sh", append([]string{"-c", `exec >/dev/null 2>&1; "$@"; exit $?`, "client"}, cmd.Args...)...)
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Join(j.workspace, step.Dir), &j.log, &j.log
	cmd.Env = append(append(e2e.Env(j.home), "PATH="+j.path, "CALLS="+j.dir+"/calls", "BUILT="+e2e.Binary,
		"GITHUB_ACTIONS=true", "GITHUB_SHA="+j.context["github.sha"],
		"GITHUB_SERVER_URL="+j.server, "GITHUB_REPOSITORY=o/r", "GITHUB_ACTION_PATH="+j.dir+"/action", "RUNNER_OS=Linux", "RUNNER_ARCH=X64", "GITHUB_WORKSPACE="+j.workspace, "RUNNER_TEMP="+j.temp,
		"GITHUB_OUTPUT="+files+"/output", "GITHUB_PATH="+files+"/path", "GITHUB_STEP_SUMMARY="+files+"/summary"), env...)
	j.check(cmd.Start())
	if j.beforeWaiting != nil {
		j.beforeWaiting(step, cmd)
	}
	passed = cmd.Wait() == nil
	for added := range strings.Lines(projectText(j.t, files+"/path")) {
		j.path = strings.TrimSpace(added) + ":" + j.path
	}
	j.summary.WriteString(projectText(j.t, files+"/summary"))

	outputs = map[string]string{}
	for rest := projectText(j.t, files+"/output"); rest != ""; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		if name, value, plain := strings.Cut(line, "="); plain {
			outputs[name] = value
		} else {
			name, delimiter, _ := strings.Cut(line, "<<")
			outputs[name], rest, _ = strings.Cut(rest, "\n"+delimiter+"\n")
		}
	}
	return outputs, passed
}

func (j *fakeJob) use(action string, with map[string]string, env []string) (outputs map[string]string, passed bool) {
	artifacts := filepath.Join(j.dir, "artifacts")
	switch name, _, _ := strings.Cut(action, "@"); name {
	case "OWNER/agentrun":
		return j.agentrun(with, env)
	case "actions/setup-go":
	case "goreleaser/goreleaser-action":
		return j.script(actionStep{Run: fakeGoreleaser}, nil)
	case "actions/checkout":
		testenv.Git(j.t, j.workspace, "clone", "-q", j.origin, ".")
		testenv.Git(j.t, j.workspace, "checkout", "-q", cmp.Or(with["ref"], j.context["github.sha"], "main"))
		if j.forge != nil {
			testenv.Git(j.t, j.workspace, "remote", "set-url", "origin", j.forge.Remote)
		}
	case "actions/cache/save":
		j.cache[with["key"]] = true
	case "actions/cache/restore":
		if j.cache[with["key"]] {
			j.check(os.MkdirAll(with["path"], 0o755))
			j.check(os.Symlink(e2e.Binary, filepath.Join(with["path"], "agentrun")))
			outputs = map[string]string{"cache-hit": "true"}
		}
	case "actions/upload-artifact":
		j.copyFiles(with["path"], filepath.Join(artifacts, with["name"]))
	case "actions/download-artifact":
		found, _ := filepath.Glob(filepath.Join(artifacts, cmp.Or(with["name"], with["pattern"])))
		for _, artifact := range found {
			j.copyFiles(artifact, with["path"])
		}
	default:
		j.t.Fatalf("no stand-in for %s", action)
	}
	return outputs, true
}

// copyFiles copies as artifacts do: files only, without their modes.
func (j *fakeJob) copyFiles(from, to string) {
	inWorkspace := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(j.workspace, path)
	}
	from, to = inWorkspace(from), inWorkspace(to)
	_ = filepath.WalkDir(from, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			testenv.WriteFiles(j.t, to, map[string]string{cmp.Or(strings.TrimPrefix(path, from), entry.Name()): projectText(j.t, path)})
		}
		return err
	})
}

func (j *fakeJob) agentrun(with map[string]string, env []string) (outputs map[string]string, passed bool) {
	action, context := readProjectYAML[actionFile](j.t, "action.yml"), maps.Clone(j.context)
	for name, input := range action.Inputs {
		context["inputs."+name] = cmp.Or(with[name], input.Default)
	}
	passed, outputs = j.steps(action.Runs.Steps, context, env), map[string]string{}
	for name, output := range action.Outputs {
		outputs[name] = context.fill(output.Value)
	}
	return outputs, passed
}
