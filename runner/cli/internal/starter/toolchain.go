package starter

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentrun/internal/textfile"
)

// toolchain is what the templates need to know of a project.
type toolchain struct {
	Name   string   // "" if none was recognised
	Setup  []string // installs the dependencies
	Checks []string // empty if the project has none that we know of
	Ignore []string // what those commands leave behind

	Sources, Tests, Manifests []string // patterns of files

	// Upgrade raises the dependencies, and writes Downloads outside the workspace.
	Upgrade   string
	Downloads []string
	// Where no command raises them, the model reads Outdated and edits the manifests, and Install follows.
	Outdated, Install string
}

// project is a folder, and the names in it.
type project struct {
	dir   string
	names map[string]bool
}

func detect(dir string) (toolchain, error) {
	entries, err := os.ReadDir(filepath.Clean(dir))
	if err != nil {
		return toolchain{}, err
	}
	p := project{dir, map[string]bool{}}
	for _, entry := range entries {
		p.names[entry.Name()] = true
	}
	// Node comes last, as other projects often keep a package.json for their tooling.
	switch {
	case p.names["go.mod"]:
		return p.golang(), nil
	case p.names["Cargo.toml"]:
		return rust(), nil
	case p.names["pyproject.toml"], p.names["setup.py"], p.names["requirements.txt"]:
		return p.python(), nil
	case p.names["package.json"]:
		return p.node()
	}
	return toolchain{}, nil
}

func (p project) golang() toolchain {
	t := toolchain{
		Name:      "Go",
		Setup:     []string{"go mod download"},
		Checks:    []string{"go vet ./...", "go test ./..."},
		Sources:   []string{"*.go"},
		Tests:     []string{"*_test.go", "testdata/"},
		Manifests: []string{"go.mod", "go.sum"},
		Upgrade:   "go get -t -u ./... && go mod tidy",
	}
	if p.names["vendor"] {
		t.Setup = nil
		t.Upgrade += " && go mod vendor"
		t.Manifests = append(t.Manifests, "/vendor/")
	}
	return t
}

func rust() toolchain {
	return toolchain{
		Name:      "Rust",
		Setup:     []string{"cargo fetch"},
		Checks:    []string{"cargo test"},
		Ignore:    []string{"/target/"},
		Sources:   []string{"*.rs"},
		Tests:     []string{"tests/"},
		Manifests: []string{"Cargo.toml", "Cargo.lock"},
		Upgrade:   "cargo update && cargo fetch",
		Downloads: []string{"~/.cargo/registry", "~/.cargo/git"},
	}
}

func (p project) python() toolchain {
	const pip, pytest = ".venv/bin/python -m pip", ".venv/bin/python -m pytest"
	t := toolchain{
		Name:      "Python",
		Checks:    []string{pytest},
		Ignore:    []string{".venv/", "__pycache__/", ".pytest_cache/", "*.egg-info/"},
		Sources:   []string{"*.py"},
		Tests:     []string{"tests/", "test_*.py", "*_test.py", "conftest.py"},
		Manifests: []string{"pyproject.toml", "requirements*.txt"},
	}
	switch {
	case p.names["uv.lock"]:
		t.Setup, t.Upgrade = []string{"uv sync --locked"}, "uv sync --upgrade"
		t.Manifests = []string{"pyproject.toml", "uv.lock"}
	case p.names["poetry.lock"]:
		t.Setup, t.Upgrade = []string{"python3 -m venv .venv", "poetry install"}, "poetry update"
		t.Manifests = []string{"pyproject.toml", "poetry.lock"}
	default:
		t.Outdated, t.Install = pip+" list --outdated", pip+" install pytest"
		for _, name := range []string{"requirements.txt", "requirements-dev.txt"} {
			if p.names[name] {
				t.Install += " -r " + name
			}
		}
		if p.isPythonPackage() {
			t.Install += " -e ."
		}
		t.Setup = []string{"python3 -m venv .venv", t.Install}
	}
	return t
}

// isPythonPackage is false for a pyproject.toml that only configures tools.
func (p project) isPythonPackage() bool {
	text, _ := p.read("pyproject.toml") // a missing file declares nothing
	return p.names["setup.py"] || strings.Contains(text, "[project]") || strings.Contains(text, "[build-system]")
}

func (p project) node() (toolchain, error) {
	t := toolchain{
		Name:    "Node",
		Ignore:  []string{"node_modules/", "coverage/"},
		Sources: []string{"*.js", "*.jsx", "*.mjs", "*.cjs", "*.ts", "*.tsx"},
		Tests:   []string{"*.test.*", "*.spec.*", "test/", "tests/", "__tests__/"},
	}
	manager, lock, install := "npm", "package-lock.json", "npm ci"
	t.Upgrade = "npm update --save"
	switch {
	case p.names["pnpm-lock.yaml"]:
		manager, lock, install, t.Upgrade = "pnpm", "pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm update"
		t.Downloads = []string{"~/.local/share/pnpm"}
	case p.names["yarn.lock"] && p.names[".yarnrc.yml"]:
		manager, lock, install, t.Upgrade = "yarn", "yarn.lock", "yarn install --immutable", "yarn up --recursive '*'"
		t.Downloads = []string{"~/.yarn/berry"}
		t.Ignore = append(t.Ignore, ".yarn/", ".pnp.*")
	case p.names["yarn.lock"]:
		manager, lock, install, t.Upgrade = "yarn", "yarn.lock", "yarn install --frozen-lockfile", "yarn upgrade"
	case !p.names[lock]:
		install = "npm install --no-package-lock"
		t.Upgrade += " --no-package-lock"
	}
	t.Setup, t.Manifests = []string{install}, []string{"package.json", lock}

	text, err := p.read("package.json")
	var manifest struct{ Scripts map[string]json.RawMessage }
	if err == nil {
		err = json.Unmarshal([]byte(text), &manifest)
	}
	if err != nil {
		return t, fmt.Errorf("can't read the scripts in package.json: %w", err)
	}
	for _, name := range []string{"lint", "typecheck", "test"} {
		// npm init writes a test script that only fails.
		if script, ok := manifest.Scripts[name]; ok && !strings.Contains(string(script), "no test specified") {
			t.Checks = append(t.Checks, manager+" run "+name)
		}
	}
	return t, nil
}

func (p project) read(name string) (string, error) {
	text, err := textfile.Read(filepath.Join(p.dir, name), 1<<20)
	return string(text), err
}
