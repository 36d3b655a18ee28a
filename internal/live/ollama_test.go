//go:build live

package live

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/testenv"
)

var withOllama = flag.Bool("ollama", false, "run TestOllama, which fetches SmolLM3 3B (6 GB)")

const ollamaWindow = 8192

// serveOllama runs Ollama with SmolLM3 on loopback until the test ends, and returns its base URL.
func serveOllama(t *testing.T) string {
	t.Helper()
	program, weights := installed(t, "ollama", "ollama"), converted(t, "SmolLM3-3B")
	template, err := os.ReadFile("smollm3.tmpl")
	if err != nil {
		t.Fatal(err)
	}
	home, host := t.TempDir(), "127.0.0.1:"+freePort(t)
	const modelfile = `FROM %s
TEMPLATE """%s"""
PARAMETER stop <|im_end|>
PARAMETER repeat_penalty 1
PARAMETER num_thread %d
`
	testenv.WriteFiles(t, home, map[string]string{"Modelfile": fmt.Sprintf(modelfile, weights, template, *threads)})

	// With a home and an environment of its own, it sees no model, key or setting of the user's.
	ollama := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Env = []string{
			"HOME=" + home, "OLLAMA_HOST=" + host, "OLLAMA_NO_CLOUD=1", fmt.Sprint("OLLAMA_CONTEXT_LENGTH=", ollamaWindow),
		}
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it stops the model's process too
		return cmd
	}
	runServer(t, ollama("serve"), "http://"+host+"/api/version")
	if out, err := ollama("create", "smollm3", "-f", filepath.Join(home, "Modelfile")).CombinedOutput(); err != nil {
		t.Fatalf("ollama create: %v\n%s", err, out)
	}
	return "http://" + host + "/v1"
}

func ollamaModel(url, toolCalls string, maxOutputTokens int) string {
	const line = "model: {provider: ollama, name: smollm3, base_url: %q, api_key_env: %s, tool_calls: %s, " +
		"temperature: 0, context_window: %d, max_output_tokens: %d, idle_timeout: 10m}\n"
	return fmt.Sprintf(line, url, e2e.KeyVariable, toolCalls, ollamaWindow, maxOutputTokens)
}

const cartTask = `prompt: The test in test_cart.py fails. Read cart.py, and fix the bug in it.
tools: [read_file, edit_file, terminal]
policy: {write: {allow: [cart.py]}, terminal: allow}
checks: [python3 -B -m unittest]
expect: changes
limits: {steps: 10, time: %s}
`

func cartFiles() map[string]string {
	return map[string]string{
		"cart.py": `def total(prices, discount):
    """Return the sum of the prices, less the discount."""
    return sum(prices) + discount
`,
		"test_cart.py": `import unittest

from cart import total


class TotalTest(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(total([10, 20], 5), 25)
`,
	}
}

func TestOllama(t *testing.T) {
	if !*withOllama {
		t.Skip("it needs -ollama, because its model is a download of 6 GB")
	}
	url := serveOllama(t)

	t.Run("native", func(t *testing.T) {
		site := e2e.NewSite(t, nil)
		task := site.Task(t, "prompt: Say hello.\n"+ollamaModel(url, "native", 48))
		if out := site.Run(t, 0, "doctor", task); !strings.Contains(out, "streams and calls tools") {
			t.Errorf("doctor says:\n%s", out)
		}
	})

	// Like TestDemo, this passes whether or not the model fixes the bug, and says which.
	t.Run("schema", func(t *testing.T) {
		site := e2e.NewSite(t, cartFiles())
		task := site.Task(t, fmt.Sprintf(cartTask, *demoTime)+ollamaModel(url, "schema", *demoReply))
		r := &run{site: site, dir: filepath.Join(site.Home, "run"), hidesCache: true}
		r.execute(t, task, "--out", r.dir)
		switch {
		case len(all[*event.AssistantMessage](r)) == 0:
			t.Error("the model never replied: raise -demo-time or -threads")
		case len(all[*event.ToolFinished](r)) == 0 || len(all[*event.Retry](r)) > 0:
			t.Error("the server did not hold the model to calls")
		case r.result.ExitCode != 0:
			t.Logf("THE MODEL DID NOT FIX THE BUG: %s", r.result.Reason)
		case !r.result.Verified || !r.result.Changed:
			t.Error("exit 0 came without a checked change")
		default:
			t.Log("THE MODEL FIXED THE BUG")
		}
	})
}
