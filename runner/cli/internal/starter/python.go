package starter

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

const (
	venvPython = ".venv/bin/python"
	makeVenv   = "python3 -m venv .venv"
)

// pyproject is what a pyproject.toml says of the dependencies.
type pyproject struct {
	Project *struct {
		Dependencies requirements
		Extras       map[string]requirements `toml:"optional-dependencies"`
	}
	BuildSystem *struct{}               `toml:"build-system"`
	Groups      map[string]requirements `toml:"dependency-groups"`
	Tool        struct {
		UV struct {
			Dev requirements `toml:"dev-dependencies"`
		}
		Poetry struct {
			Group map[string]struct{ Dependencies map[string]any }
		}
	}
}

// requirements are strings such as "pytest>=8", and in a group also tables that include another group.
type requirements []any

func (r requirements) hasPytest() bool {
	return slices.ContainsFunc(r, func(item any) bool {
		text, _ := item.(string)
		return strings.HasPrefix(strings.ToLower(text), "pytest") // A plugin brings it too.
	})
}

// forTests names the sets that the tests need: those named for them, or else the first that holds pytest.
// All of them wouldn't do, since some conflict and some are huge.
func forTests(sets map[string]requirements) []string {
	valid := regexp.MustCompile(`^[[:alnum:]][\w.-]*$`) // The names go into a line of shell.
	var named, holding []string
	for _, name := range slices.Sorted(maps.Keys(sets)) {
		switch {
		case !valid.MatchString(name):
		case slices.Contains([]string{"test", "tests", "testing"}, name):
			named = append(named, name)
		case sets[name].hasPytest() && name == "dev":
			holding = slices.Insert(holding, 0, name)
		case sets[name].hasPytest():
			holding = append(holding, name)
		}
	}
	if len(holding) == 0 || slices.ContainsFunc(named, func(name string) bool { return sets[name].hasPytest() }) {
		return named
	}
	return append(named, holding[0])
}

func (p project) python() (toolchain, error) {
	var manifest pyproject
	if p.has("pyproject.toml") {
		text, err := p.read("pyproject.toml")
		if err == nil {
			err = toml.Unmarshal(text, &manifest)
		}
		if err != nil {
			return toolchain{}, fmt.Errorf("can't read the dependencies in pyproject.toml: %w", err)
		}
	}
	t := toolchain{
		Name: "Python",
		// A file that fails to import would otherwise keep every test from being named on the baseline.
		Test:    venvPython + ` -m pytest -q --continue-on-collection-errors --junitxml="$AGENTRUN_REPORTS/pytest.xml"`,
		Report:  "$AGENTRUN_REPORTS/pytest.xml",
		Advice:  "Only " + venvPython + " has the dependencies. Run the tests with `" + venvPython + " -m pytest`.",
		Ignore:  []string{".venv/", "__pycache__/", ".pytest_cache/", "*.egg-info/", ".coverage"},
		Sources: []string{"*.py", "*.pyi"},
		Tests:   []string{"tests/", "test/", "test_*.py", "*_test.py", "*_tests.py", "tests.py", "conftest.py"},
		Config:  []string{"Makefile", "pyproject.toml", "pytest.ini", "tox.ini", "setup.cfg", "noxfile.py"},
	}
	switch {
	case p.has("uv.lock"):
		manifest.useUV(&t)
	case p.has("poetry.lock"):
		manifest.usePoetry(&t)
	default:
		p.usePip(&t, manifest)
	}
	return t, nil
}

func (m pyproject) extras() map[string]requirements {
	if m.Project == nil {
		return nil
	}
	return m.Project.Extras
}

func (m pyproject) useUV(t *toolchain) {
	sync := "uv sync" + options("--group", forTests(m.Groups)) + options("--extra", forTests(m.extras()))
	t.Install, t.Upgrade = []string{sync + " --locked"}, sync+" --upgrade"
	t.Manifests = []string{"pyproject.toml", "uv.lock"}

	declared := slices.Concat(slices.Collect(maps.Values(m.Groups)), slices.Collect(maps.Values(m.extras())))
	declared = append(declared, m.Tool.UV.Dev)
	if m.Project != nil {
		declared = append(declared, m.Project.Dependencies)
	}
	if !slices.ContainsFunc(declared, requirements.hasPytest) {
		const addPytest = "uv pip install pytest"
		t.Install, t.Upgrade = append(t.Install, addPytest), t.Upgrade+" && "+addPytest
	}
}

func (m pyproject) usePoetry(t *toolchain) {
	groups := map[string]requirements{}
	maps.Copy(groups, m.Groups)
	for name, group := range m.Tool.Poetry.Group {
		for dependency := range group.Dependencies {
			groups[name] = append(groups[name], dependency)
		}
	}
	with := options("--with", forTests(groups))
	t.Setup = []string{makeVenv}
	t.Install = []string{"poetry install" + with + options("--extras", forTests(m.extras()))}
	if !slices.ContainsFunc(slices.Collect(maps.Values(groups)), requirements.hasPytest) {
		t.Install = append(t.Install, venvPython+" -m pip install pytest") // It keeps one that Poetry has installed.
	}
	t.Upgrade = "poetry update" + with
	t.Manifests = []string{"pyproject.toml", "poetry.lock"}
}

func (p project) usePip(t *toolchain, m pyproject) {
	const pip = venvPython + " -m pip"
	var files []string
	for _, name := range []string{
		"requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt",
		"test-requirements.txt", "requirements/test.txt", "requirements/tests.txt", "tests/requirements.txt",
		"requirements_dev.txt", "requirements_test.txt", "dev_requirements.txt", "test_requirements.txt",
	} {
		text, _ := p.read(name) // pip itself will say what is wrong with it.
		switch {
		case bytes.Contains(text, []byte("--hash")): // pip then wants a hash for all that the same command installs.
			t.Install = append(t.Install, pip+" install -r "+name)
		case p.has(name):
			files = append(files, name)
		}
	}
	install := pip + " install pytest" + options("-r", files)
	t.Setup = []string{makeVenv}
	groups := forTests(m.Groups)
	if len(groups) > 0 {
		t.Setup = append(t.Setup, pip+" install 'pip>=25.1'") // the first with --group
		install += options("--group", groups)
	}
	extras := forTests(m.extras())
	switch {
	case len(extras) > 0:
		install += " -e '.[" + strings.Join(extras, ",") + "]'"
	case p.has("setup.py") || m.Project != nil || m.BuildSystem != nil: // Otherwise it only configures tools.
		install += " -e ."
	}
	t.Install, t.Outdated = append(t.Install, install), pip+" list --outdated"
	t.Manifests = []string{"pyproject.toml", "*requirements*.txt", "/requirements/"}
}

// options repeats a command's option for each value.
func options(option string, values []string) string {
	var line strings.Builder
	for _, value := range values {
		line.WriteString(" " + option + " " + value)
	}
	return line.String()
}
