//go:build live

package live

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"agentrun/internal/e2e"
	"agentrun/internal/testenv"
)

var (
	compareDir  = flag.String("compare", "", "run TestCompare, and keep its evaluation in this `folder`, to go on with later")
	compareOnly = flag.String("variant", "", "run only this variant of TestCompare: one, three or mini")
	// mini-swe-agent thinks aloud before each command, and 300 tokens cut off most of its replies.
	compareReply = flag.Int("compare-reply", 1000, "the longest reply in TestCompare, in `tokens`")
)

// Every variant gets the same sampling, and the same room in a reply and in an attempt.
const (
	compareTemperature = 0.6
	compareSteps       = 5
)

const bugTask = `vars: {issue: {required: true}}
prompt: "{{ vars.issue }} Fix that. The tests run with: python3 -m unittest"
policy: {write: {allow: ["*.py"], deny: ["test_*.py"]}, terminal: allow}
checks: [python3 -m unittest]
tests: {files: ["test_*.py"]}
`

func ownVariant(baseURL string, attempts int) string {
	const text = `model: {provider: ollama, name: smollm3, base_url: %q, api_key_env: %s, tool_calls: schema,
  temperature: %v, context_window: %d, max_output_tokens: %d, idle_timeout: 10m}
tools: [read_file, edit_file, terminal]
expect: changes
limits: {steps: %d}
`
	task := bugTask + fmt.Sprintf(text, baseURL, e2e.KeyVariable, compareTemperature, ollamaWindow, *compareReply,
		compareSteps)
	if attempts > 1 {
		task += fmt.Sprintf("attempts: %d\n", attempts)
	}
	return task
}

// miniVariant hosts mini-swe-agent in the sandbox, where it has an empty home and reaches only the model.
// It gets no reminder and no repair round, which would be agentrun's help.
func miniVariant(t *testing.T, baseURL string) string {
	t.Helper()
	venv := cached(t, "mini-swe-agent")
	python := filepath.Join(venv, "bin", "python")
	if _, err := os.Stat(filepath.Join(venv, "bin", "mini")); err != nil {
		fetch(t, "python3", "-m", "venv", venv)
		fetch(t, python, "-m", "pip", "install", "--quiet", "mini-swe-agent==2.4.6")
	}
	server, err := url.Parse(baseURL)
	if err != nil {
		t.Fatal(err)
	}
	const text = `agent: {command: [%q, %q, %q, "%v", "%d", "%d"], network: ["localhost:%s"], idle_timeout: 30m}
env: {MSWEA_SILENT_STARTUP: "1", LITELLM_LOCAL_MODEL_COST_MAP: "True"}
limits: {repairs: 0}
`
	adapter := filepath.Join(e2e.Root, "internal", "live", "mini_acp.py")
	return bugTask + fmt.Sprintf(text, python, adapter, baseURL, compareTemperature, *compareReply, compareSteps,
		server.Port())
}

// TestCompare evaluates one attempt, three attempts and mini-swe-agent on six small bugs.
// It requires a sound suite and a score for every run, whatever the scores are.
func TestCompare(t *testing.T) {
	if *compareDir == "" {
		t.Skip("it needs -compare, because it takes over an hour")
	}
	site := e2e.NewSite(t, nil)
	suite := filepath.Join(site.Home, "suite")
	archive, err := txtar.ParseFile(filepath.Join("testdata", "bugs.txtar"))
	if err == nil {
		err = txtar.Write(archive, suite)
	}
	if err != nil {
		t.Fatal(err)
	}
	baseURL := serveOllama(t)
	variants := map[string]string{
		"one": ownVariant(baseURL, 1), "three": ownVariant(baseURL, 3), "mini": miniVariant(t, baseURL),
	}
	var tasks []string
	for _, name := range []string{"one", "three", "mini"} {
		if *compareOnly == "" || *compareOnly == name {
			testenv.WriteFiles(t, site.Home, map[string]string{name + ".yaml": "name: " + name + "\n" + variants[name]})
			tasks = append(tasks, filepath.Join(site.Home, name+".yaml"))
		}
	}

	controls := filepath.Join(site.Home, "controls")
	site.Run(t, 0, "eval", tasks[0], "--suite", suite, "--out", controls, "--controls")
	requireSoundSuite(t, controls)

	site.Run(t, 0, append([]string{"eval", "--suite", suite, "--out", *compareDir, "--jobs", "1"}, tasks...)...)
	t.Log("\n" + site.Run(t, 0, "show", *compareDir))
}

// requireSoundSuite requires that the fixes solved every item, and the empty patch none.
func requireSoundSuite(t *testing.T, dir string) {
	t.Helper()
	var controls struct{ Variants []struct{ Runs, Solved int } }
	text, err := os.ReadFile(filepath.Join(dir, "eval.json"))
	if err == nil {
		err = json.Unmarshal(text, &controls)
	}
	if err != nil {
		t.Fatal(err)
	}
	if v := controls.Variants; len(v) != 2 || v[0].Solved != v[0].Runs || v[1].Solved != 0 {
		t.Fatalf("the controls scored %+v", v)
	}
}
