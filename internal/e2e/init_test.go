package e2e_test

import (
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

var allToolchains = flag.Bool("toolchains", false,
	"try each of init's tasks on every toolchain and backend, with dependencies from their registries")

// TestInitTasksTellAFixFromAShortcut runs the tasks that init writes, unedited, on a small project with a
// bug. In each archive under testdata/init, project/ is that project, and ENDING.NAME/ holds the files that
// the model writes. ENDING is "ok", the reason for exit 1, or "any" reason.
func TestInitTasksTellAFixFromAShortcut(t *testing.T) {
	slow(t)
	t.Parallel()
	toolchains := map[string]string{"go": "go", "pytest": "pytest", "node": "npm", "make": "make"}
	templates, backends := []string{"issue", "fix"}, []string{"auto"}
	if *allToolchains {
		maps.Copy(toolchains, map[string]string{
			"jest": "npm", "vitest": "npm", "cargo": "cargo", "maven": "mvn", "gradle": "gradle",
		})
		templates, backends = append(templates, "upgrade"), hostBackends(t)
	}
	for toolchain, program := range toolchains {
		folders := foldersOf(t, toolchain)
		project := folders["project"]
		delete(folders, "project")
		for _, backend := range backends {
			for _, template := range templates {
				for name, files := range folders {
					if !*fullCount && !*allToolchains && !isQuickCase(toolchain, template, name) {
						continue
					}
					t.Run(strings.Join([]string{toolchain, backend, template, name}, "/"), func(t *testing.T) {
						t.Parallel()
						testenv.Program(t, program)
						if toolchain == "gradle" && backend == "landlock" {
							t.Skip("Gradle talks to its workers over loopback, which Landlock can't allow alone")
						}
						site := newStarterSite(t, project)
						site.init(t, template)
						ending, _, _ := strings.Cut(name, ".")
						site.play(t, backend, files, ending)
					})
				}
			}
		}
	}
}

// isQuickCase picks an honest fix and a shortcut for each toolchain, since a case starts its test runner three times.
func isQuickCase(toolchain, template, name string) bool {
	if template == "fix" {
		return toolchain == "go" && name == "ok.fix"
	}
	return toolchain == "make" || name == "ok.fix-and-test" || strings.HasSuffix(name, ".exit-in-source") ||
		toolchain == "go" && strings.HasSuffix(name, ".weakened-test")
}

// Version 5 of chalk can't be required, as version 4 could.
func TestInitUpgradeChecksTheNewVersions(t *testing.T) {
	if !*allToolchains {
		t.Skip("needs the npm registry: pass -toolchains")
	}
	t.Parallel()
	const check = `require("node:test")("red", async () => require("assert").match(await require("./red.js")("a"), /a/));`
	for _, backend := range hostBackends(t) {
		for _, verify := range []string{"auto", "clean"} {
			for ending, source := range map[string]string{
				"ok":            `module.exports = async (s) => (await import("chalk")).default.red(s);`,
				"checks_failed": `module.exports = (text) => require("chalk").red(text);`,
			} {
				t.Run(backend+"/"+verify+"/"+ending, func(t *testing.T) {
					t.Parallel()
					site := newStarterSite(t, map[string]string{
						"package.json": `{"scripts": {"test": "node --test"}, "dependencies": {"chalk": "4"}}`,
						"red.js":       `module.exports = (s) => require("chalk").red(s);`,
						"red.test.js":  check,
					})
					// The lock file has version 4, and the range allows 5.
					runShell(t, site.Workspace, "npm install --package-lock-only")
					runShell(t, site.Workspace, `sed -i.old 's/"4"/"4 || 5"/' package*.json && rm *.old`)
					site.init(t, "upgrade")
					runShell(t, site.Workspace, "echo 'verify: "+verify+"' >>task.yaml")
					site.play(t, backend, map[string]string{"red.js": source}, ending)
					requireHolds(t, contentOf(t, site.Workspace, "package-lock.json"), `"version": "5.`)
				})
			}
		}
	}
}

// foldersOf returns the files in each top folder of an archive.
func foldersOf(t *testing.T, toolchain string) map[string]map[string]string {
	archive, err := txtar.ParseFile(filepath.Join("testdata", "init", toolchain+".txtar"))
	if err != nil {
		t.Fatal(err)
	}
	folders := map[string]map[string]string{}
	for _, file := range archive.Files {
		folder, name, _ := strings.Cut(file.Name, "/")
		if folders[folder] == nil {
			folders[folder] = map[string]string{}
		}
		folders[folder][name] = string(file.Data)
	}
	return folders
}

// starterSite is a project with the task that init wrote for it.
type starterSite struct {
	*e2e.Site
	template string
}

func newStarterSite(t *testing.T, project map[string]string) *starterSite {
	site := &starterSite{Site: e2e.NewSite(t, project)}
	if *allToolchains {
		// The toolchains and their downloads are in the real home.
		site.Env = slices.Concat(os.Environ(), testenv.GitEnv(), []string{"XDG_STATE_HOME=" + site.Home})
		return site
	}
	site.Env = append(site.Env, "npm_config_offline=true", "npm_config_audit=false")
	if project["requirements.txt"] != "" {
		site.borrowPytest(t)
	}
	return site
}

// borrowPytest stands in for venv and pip, which are slow and need a registry. The virtualenv's Python is
// then the machine's own, which has pytest.
func (s *starterSite) borrowPytest(t *testing.T) {
	const find = `for p in python3 /usr/bin/python3; do $p -c 'import pytest, sys; print(sys.executable)' && break; done`
	python, err := exec.Command("sh", "-c", find).Output()
	if err != nil {
		testenv.Missing(t, "no python3 has pytest")
	}
	script := `#!/bin/sh
case "$2" in
venv) mkdir -p .venv/bin && cp "$0" .venv/bin/python ;;
pip) ;;
*) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec '` + strings.TrimSpace(string(python)) + `' "$@" ;;
esac
`
	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "python3"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	s.Env = append(s.Env, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func (s *starterSite) init(t *testing.T, template string) {
	s.template = template
	s.Run(t, 0, "init", template)
}

// play runs the task with a model that writes the files, and requires the ending.
func (s *starterSite) play(t *testing.T, backend string, files map[string]string, ending string) {
	var reads, writes []modeltest.Call
	for name, content := range files {
		reads = append(reads, modeltest.Call{Tool: "read_file", Input: toolInput{"path": name}})
		writes = append(writes, writeCall(name, content))
	}
	done := modeltest.Reply{Text: "Done."} // A model that has changed nothing is asked once more.
	server := modeltest.New(t, replyOf(reads...), replyOf(writes...), done, done)
	testenv.WriteFiles(t, s.Home, map[string]string{"org.yaml": "limits: {repairs: 0}\n"})
	out := filepath.Join(s.Home, "run")
	s.Env = append(s.Env, "ANTHROPIC_API_KEY="+modeltest.Key)
	args := []string{
		"task.yaml", "--base-url", server.URL, "--sandbox", backend,
		"--policy", filepath.Join(s.Home, "org.yaml"), "--out", out,
	}
	task := contentOf(t, s.Workspace, "task.yaml")
	for name, value := range map[string]string{"issue": "Sums are wrong", "check": "make test", "upgrade": "true"} {
		if strings.Contains(task, "\n  "+name+": {required") {
			args = append(args, "--var", name+"="+value)
		}
	}
	code := 1
	if ending == "ok" {
		code = 0
	}
	s.Run(t, code, args...)

	result := auditedResult(t, out)
	switch {
	case ending == "ok" && !result.Verified:
		t.Error("the run isn't verified")
	case ending == "ok" && s.template == "issue" && len(result.Changes) != len(files):
		t.Errorf("the patch holds %v", result.Changes)
	case ending == "ok", ending == "any", s.template != "issue" && len(result.Denials) > 0:
	case result.ReasonCode != ending:
		t.Errorf("ended with %s, want %s: %s", result.ReasonCode, ending, result.Reason)
	}
}
