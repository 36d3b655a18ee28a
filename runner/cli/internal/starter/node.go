package starter

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

func (p project) node() (toolchain, error) {
	t := toolchain{
		Name:    "Node",
		Ignore:  []string{"node_modules/", "/coverage/", ".nyc_output/"},
		Sources: []string{"*.js", "*.jsx", "*.mjs", "*.cjs", "*.ts", "*.tsx", "*.mts", "*.cts", "*.vue", "*.svelte"},
		Tests: []string{
			"*.test.*", "*.tests.*", "*.spec.*", "*[_-]test.*", "test.*", "tests.*", "test-*.*js",
			"test/", "tests/", "spec/", "__tests__/", "__mocks__/", "__fixtures__/",
		},
		Config: []string{
			"Makefile", "jest.*", "vitest.*", "vite.config.*", "babel.config.*", "eslint.config.*", "ava.config.*",
			"setupTests.*", ".*rc.*", "tsconfig*.json",
		},
	}
	manager := p.useNodeManager(&t)

	text, err := p.read("package.json")
	var manifest struct{ Scripts map[string]any } // People keep lists of comments there too.
	if err == nil {
		err = json.Unmarshal(text, &manifest)
	}
	if err != nil {
		return t, fmt.Errorf("can't read the scripts in package.json: %w", err)
	}
	t.Prettier = bytes.Contains(text, []byte("prettier"))
	scripts := packageScripts{}
	for name, value := range manifest.Scripts {
		// npm init writes a test script that only fails.
		if line, ok := value.(string); ok && !strings.Contains(line, "no test specified") {
			scripts[name] = line
		}
	}
	if scripts["test"] != "" {
		// Before version 15, nyc writes to the home folder, which is read-only in the sandbox.
		environment := ""
		if regexp.MustCompile(`"nyc":\s*"[~^=]?(\d|1[0-4])[."]`).Match(text) {
			environment = `HOME="$TMPDIR" `
		}
		scripts.useTests(&t, manager, environment)
	}
	for _, name := range []string{"lint", "typecheck"} {
		if scripts[name] != "" {
			t.Lint = append(t.Lint, manager+" run "+name)
		}
	}
	if t.Test == "" && len(t.Lint) > 0 {
		t.Test, t.Lint = t.Lint[0], t.Lint[1:]
	}
	// It holds the scripts. The other managers may refuse to run an old one beside a new lock file.
	if manager == "npm" {
		t.Config = append(t.Config, "package.json")
	}
	return t, nil
}

// useNodeManager fills in how to install and upgrade, and returns the package manager's name.
func (p project) useNodeManager(t *toolchain) string {
	manager, lock, install := "npm", "package-lock.json", "npm ci"
	t.Upgrade = "npm update --save"
	switch {
	case p.has("pnpm-lock.yaml"):
		manager, lock, install, t.Upgrade = "pnpm", "pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm update -r"
		t.Downloads = []string{"~/.local/share/pnpm"}
	case p.has("yarn.lock") && p.has(".yarnrc.yml"):
		manager, lock, install, t.Upgrade = "yarn", "yarn.lock", "yarn install --immutable", "yarn up -R '*' '@*/*'"
		t.Downloads = []string{"~/.yarn/berry"}
		t.Ignore = append(t.Ignore, ".yarn/", ".pnp.*")
	case p.has("yarn.lock"):
		manager, lock, install, t.Upgrade = "yarn", "yarn.lock", "yarn install --frozen-lockfile", "yarn upgrade"
	case !p.has(lock):
		install = "npm install --no-package-lock"
		t.Upgrade += " --no-package-lock"
	}
	t.Install, t.Manifests = []string{install}, []string{"package.json", lock}
	return manager
}

// testRunner is how to make a runner write a report, with nothing more installed.
type testRunner struct {
	program         string // a regular expression
	options, report string
}

var testRunners = []testRunner{
	{
		`jest|(react-scripts|craco) test`, `--ci --json --outputFile="$AGENTRUN_REPORTS/jest.json"`,
		"$AGENTRUN_REPORTS/jest.json",
	},
	{
		`vitest`, `--run --reporter=default --reporter=json --outputFile.json="$AGENTRUN_REPORTS/vitest.json"`,
		"$AGENTRUN_REPORTS/vitest.json",
	},
	{`mocha`, "--reporter=tap", "stdout"},
	{`ava`, "--tap", "stdout"},
	{`tape`, "", "stdout"},
}

// packageScripts are the scripts of a package.json, by name.
type packageScripts map[string]string

// useTests fills in how to run the tests. The environment is assignments, each followed by a space.
func (s packageScripts) useTests(t *toolchain, manager, environment string) {
	t.Test = manager + " test"
	if manager == "pnpm" { // Without run, it takes the runner's options for its own.
		t.Test = "pnpm run test"
	}
	t.Advice = "Run the tests with `" + environment + t.Test + "`."
	all := s.commands("test", 5)
	// An audit needs the network, and says nothing about a patch.
	audit := regexp.MustCompile(`^(npx )?(aud|\S*(npm|yarn)\S* audit)\b`)
	commands := slices.DeleteFunc(slices.Clone(all), audit.MatchString)
	spellOut := len(commands) < len(all)
	if spellOut {
		t.Advice += " Ignore its audit, which can't reach the network."
	}
	setting := ""
	for i, command := range commands {
		if regexp.MustCompile(`(^|\s)(node|tsx)\s(.*\s)?--test(\s|$)`).MatchString(command) {
			setting, t.Report = nodeReporter(command)
			break
		}
		runner, ok := runnerOf(command)
		if !ok {
			continue
		}
		t.Report = runner.report
		if runner.options != "" {
			// The package manager passes options only to the script's own last command.
			spellOut = spellOut || !strings.HasSuffix(strings.TrimSpace(s["test"]), command)
			commands[i] += " " + runner.options
			if manager == "npm" {
				t.Test += " --"
			}
			t.Test += " " + runner.options
		}
		break
	}
	environment += setting
	t.Test = environment + t.Test
	if spellOut {
		t.Test = "export " + environment + `PATH="$PWD/node_modules/.bin:$PATH" && ` + strings.Join(commands, " && ")
	}
}

func runnerOf(command string) (testRunner, bool) {
	if strings.ContainsAny(command, "|;>") { // What follows would get the options, or the report.
		return testRunner{}, false
	}
	for _, runner := range testRunners {
		if regexp.MustCompile(`(^|\s|bin/)(` + runner.program + `)(\.js)?(\s|$)`).MatchString(command) {
			return runner, true
		}
	}
	return testRunner{}, false
}

// commands lists what running a script runs: the parts between its &&, with those of its pre and post
// scripts. A part that runs another script is replaced by that one's, to the given depth.
func (s packageScripts) commands(name string, depth int) []string {
	runsScript := regexp.MustCompile(`^(?:npm|pnpm|yarn)(?: run| run-script)?(?: -s| --silent)? (\S+)$`)
	var commands []string
	for command := range strings.SplitSeq(s["pre"+name]+"&&"+s[name]+"&&"+s["post"+name], "&&") {
		command = strings.TrimSpace(command)
		match := runsScript.FindStringSubmatch(command)
		switch {
		case command == "":
		case depth > 0 && match != nil && s[match[1]] != "" && len(commands) < 20:
			commands = append(commands, s.commands(match[1], depth-1)...)
		default:
			commands = append(commands, command)
		}
	}
	return commands
}

// nodeReporter returns the setting that makes a node --test command write TAP, and where that goes. Options
// after the command's files would be taken for more files, so they travel in the environment.
func nodeReporter(command string) (setting, report string) {
	if !strings.Contains(command, "--test-reporter") {
		return "NODE_OPTIONS=--test-reporter=tap ", "stdout"
	}
	// With several reporters, each needs a destination.
	report = "$AGENTRUN_REPORTS/node.tap"
	flags := "--test-reporter=tap --test-reporter-destination=" + report
	if !strings.Contains(command, "--test-reporter-destination") {
		flags += " --test-reporter-destination=stdout"
	}
	return `NODE_OPTIONS="` + flags + `" `, report
}
