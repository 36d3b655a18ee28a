package e2e_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/testenv"
)

func exampleTasks(t *testing.T) []string {
	paths, _ := filepath.Glob(filepath.Join(e2e.Root, "examples/tasks/*.yaml"))
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".replies.yaml") })
	if len(paths) == 0 {
		t.Fatal("no example tasks")
	}
	return paths
}

func TestExampleTasksValidate(t *testing.T) {
	t.Parallel()
	e2e.NewSite(t, nil).Run(t, 0, append([]string{"validate"}, exampleTasks(t)...)...)
}

// TestExampleTasksRun runs the command that each task's comment gives, with the real toolchain.
func TestExampleTasksRun(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, c := range map[string]struct {
		needs, logged string
	}{
		"fix-build": {"go", `"verified":true`},
		"issue":     {"go", `"path":"pair_test.go","status":"added"`},
		"upgrade":   {"go", `"verified":true`},
		"review":    {"git", `"output":{"summary":`},
		"triage":    {"sh", `"labels":["bug"]`},
		"batch":     {"go", `"verified":true`},
		"mcp":       {"mcp-server-everything", `The sum of 19 and 23 is 42`},
		"rename":    {"gopls", `"path":"median_test.go","status":"modified"`},
		"subagents": {"sh", `"thread":"tests"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, c.needs)
			comment := regexp.MustCompile(`(?m)^#   agentrun .*(\n#     .*)*`).FindString(projectText(t, "examples/tasks/"+name+".yaml"))
			site := e2e.NewSite(t, nil)
			if err := os.CopyFS(filepath.Join(site.Workspace, "examples"), os.DirFS(filepath.Join(e2e.Root, "examples"))); err != nil {
				t.Fatal(err)
			}
			// The demo has no dependencies, so the upgrade asks no host for anything.
			cmd := exec.Command("sh", "-c", strings.ReplaceAll(comment, "#", ""))
			cmd.Dir, cmd.Env = site.Workspace, site.Env
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", comment, err, out)
			}
			logs, _ := filepath.Glob(filepath.Join(site.Home, ".local/state/agentrun/runs/*/events.jsonl"))
			if len(logs) == 0 {
				t.Fatalf("%q made no run", comment)
			}
			for _, path := range logs {
				log := projectText(t, path)
				if requireHolds(t, log, c.logged); strings.Contains(log, `"is_error":true`) {
					t.Errorf("a call failed:\n%s", log)
				}
			}
		})
	}
}

func workflowPaths() []string {
	examples, _ := filepath.Glob(filepath.Join(e2e.Root, "examples/workflows/*.yml"))
	own, _ := filepath.Glob(filepath.Join(e2e.Root, ".github/workflows/*.yml"))
	return slices.DeleteFunc(append(examples, own...), func(path string) bool { return filepath.Base(path) == "gitlab-ci.yml" })
}

// TestActionlint lints each workflow against this action.yml, and the action's scripts as a workflow's.
func TestActionlint(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "shellcheck") // without it, actionlint passes over the scripts
	files := map[string]string{"action.yml": projectText(t, "action.yml")}
	for _, path := range workflowPaths() {
		name := filepath.Base(filepath.Dir(filepath.Dir(path))) + "-" + filepath.Base(path)
		files[".github/workflows/"+strings.TrimPrefix(name, ".")] = strings.ReplaceAll(projectText(t, path), "uses: OWNER/agentrun@v1", "uses: ./")
	}
	head, steps, _ := strings.Cut(files["action.yml"], "runs:\n  using: composite\n")
	head, _, _ = strings.Cut(head, "\noutputs:")
	inputs := regexp.MustCompile(`(?m)^  ([a-z-]+):$`).FindAllStringSubmatch(head, -1)
	asWorkflow := "on:\n  workflow_call:\n    inputs:\n"
	for _, input := range inputs {
		asWorkflow += "      " + input[1] + ": {type: string}\n"
	}
	files[".github/workflows/action.yml"] = asWorkflow + "jobs:\n action:\n  runs-on: ubuntu-latest\n" + steps

	cmd := exec.Command(testenv.Program(t, "actionlint"), "-no-color")
	cmd.Dir = testenv.Repo(t, files)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestExampleWorkflowsKeepTheKeyFromJobsThatWrite(t *testing.T) {
	t.Parallel()
	for _, path := range workflowPaths() {
		if !strings.Contains(path[len(e2e.Root):], "examples") {
			continue
		}
		workflow := readProjectYAML[workflowFile](t, path)
		if workflow.Permissions == nil || len(workflow.Permissions) > 0 {
			t.Errorf("%s doesn't start from no permissions", path)
		}
		for name, job := range workflow.Jobs {
			writes := slices.Contains(slices.Collect(maps.Values(job.Permissions)), "write")
			for _, step := range job.Steps {
				ours := strings.HasPrefix(step.Uses, "OWNER/")
				switch {
				case writes && (step.Env["ANTHROPIC_API_KEY"] != "" || ours && step.With["publish"] != "true"):
					t.Errorf("%s: %s can write, and has the key, a model or a cached binary", path, name)
				case strings.HasPrefix(step.Uses, "actions/checkout") && step.With["persist-credentials"] != "false":
					t.Errorf("%s: %s leaves the token in its checkout", path, name)
				}
			}
		}
	}
}
