package starter

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/internal/fspath"
	"agentrun/internal/textfile"
)

// toolchain is what the templates need to know of a project.
type toolchain struct {
	Name    string   // "" if none was recognised
	Setup   []string // makes a place for the dependencies
	Install []string // installs those that the manifests name
	Ignore  []string // what the commands leave behind
	Advice  string   // what the model should know of the tools

	Test   string   // runs the tests; "" if the project has none that we know of
	Report string   // where Test leaves its report; "" if it can't write one
	Lint   []string // the other checks
	// Prettier says that a check may judge the layout of the task file too, which the model can't change.
	Prettier bool

	// These are patterns of files. Config steers the checks, so a change to it could pass for a fix.
	Sources, Tests, Config, Manifests []string

	// Upgrade raises the dependencies, and writes Downloads outside the workspace.
	Upgrade   string
	Downloads []string
	// Where no command raises them, the model reads Outdated and edits the manifests.
	Outdated string
}

// Joined makes one check of them all, so that skip_if can be the same line and share its run on the
// baseline. The tests come first, since they must be named there even if a linter fails.
func (t toolchain) Joined() toolchain {
	t.Test, t.Lint = strings.Join(slices.Concat([]string{t.Test}, t.Lint), " && "), nil
	return t
}

// project is the path of a project's folder.
type project string

func (p project) detect() (toolchain, error) {
	if _, err := os.ReadDir(filepath.Clean(string(p))); err != nil {
		return toolchain{}, err
	}
	// Python and Node come last, as other projects often keep their files for tooling.
	switch {
	case p.has("go.mod"):
		return p.golang(), nil
	case p.has("Cargo.toml"):
		return rust(), nil
	case p.has("pom.xml"):
		return p.maven(), nil
	case p.has("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
		return p.gradle(), nil
	case p.has("pyproject.toml", "setup.py", "requirements.txt"):
		return p.python()
	case p.has("package.json"):
		return p.node()
	}
	return toolchain{
		Sources: []string{"*"},
		Tests:   []string{"test/", "tests/", "spec/"},
		Config:  []string{"Makefile", "GNUmakefile", "makefile", "*.mk", "justfile", "Taskfile.*", "/.*"},
	}, nil
}

// has reports whether the project has a file or a folder at any of the paths.
func (p project) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return fspath.Exists(filepath.Join(string(p), name)) })
}

func (p project) read(name string) ([]byte, error) {
	return textfile.Read(filepath.Join(string(p), name), 1<<20)
}

func (p project) golang() toolchain {
	t := toolchain{
		Name:      "Go",
		Install:   []string{"go mod download"},
		Test:      "go test -json ./...",
		Report:    "stdout",
		Lint:      []string{"go vet ./..."},
		Advice:    "Run the tests with `go test ./...`.",
		Sources:   []string{"*.go"},
		Tests:     []string{"*_test.go", "testdata/"},
		Config:    []string{"Makefile", ".golangci.*"},
		Manifests: []string{"go.mod", "go.sum"},
		// go get doesn't always switch by itself to the newer Go that a dependency needs.
		Upgrade: `(go get -t -u ./... || GOTOOLCHAIN="go$(go list -m -f '{{.Version}}' go@latest)" go get -t -u ./...)` +
			" && go mod tidy",
	}
	if p.has("vendor") {
		t.Install = nil
		t.Upgrade += " && go mod vendor"
		t.Manifests = append(t.Manifests, "/vendor/")
	}
	return t
}

func rust() toolchain {
	return toolchain{
		Name:    "Rust",
		Install: []string{"cargo fetch"},
		// Without --no-fail-fast, the targets after a failing one wouldn't be named on the baseline.
		Test:      "cargo test --workspace --no-fail-fast",
		Report:    "stdout",
		Ignore:    []string{"/target/"},
		Sources:   []string{"*.rs"},
		Tests:     []string{"tests/", "tests.rs", "test.rs", "*_tests.rs", "*_test.rs", "*.snap"},
		Config:    []string{"Makefile", ".cargo/", "clippy.toml"},
		Manifests: []string{"Cargo.toml", "Cargo.lock"},
		Upgrade:   "cargo update && cargo fetch",
		Downloads: []string{"~/.cargo/registry", "~/.cargo/git"},
	}
}
