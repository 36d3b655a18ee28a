//go:build live

package live

import (
	"bytes"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
)

var threads = flag.Int("threads", 1, "how many threads the server computes with")

// withKey makes the server require the dummy key, which shows that each format sends it.
var withKey = []string{"--api-key", modeltest.Key}

// serve runs llama-server on loopback until the test ends, and returns its base URL.
func serve(t *testing.T, window int, extra ...string) string {
	t.Helper()
	port := freePort(t)
	args := append([]string{
		"-n", "5", installed(t, "llama-server", "llama.cpp"),
		"--host", "127.0.0.1", "--port", port, "--threads", strconv.Itoa(*threads),
		"--ctx-size", strconv.Itoa(window), "--temp", "0", "--jinja", "--reasoning", "off",
		// With one slot and no store of older prompts, a cache hit can only come from the request before.
		"--parallel", "1", "--cache-ram", "0",
	}, append(modelArgs(t), extra...)...)

	url := "http://127.0.0.1:" + port + "/v1"
	runServer(t, exec.CommandContext(t.Context(), "nice", args...), url+"/health")
	return url
}

// runServer starts a command that the end of the test stops, and waits until healthURL answers.
func runServer(t *testing.T, cmd *exec.Cmd, healthURL string) {
	t.Helper()
	var log bytes.Buffer
	cmd.WaitDelay = 10 * time.Second
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(exited)
	}()
	t.Cleanup(func() {
		if <-exited; t.Failed() {
			t.Logf("the end of the server's log:\n%s", log.Bytes()[max(0, log.Len()-4000):])
		}
	})

	for !healthy(healthURL) {
		select {
		case <-exited:
			t.Fatal("the server exited before it was ready")
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func healthy(url string) bool {
	resp, err := http.Get(url)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// format is a wire format, and the settings that choose it.
type format struct{ name, settings string }

var (
	chat    = format{"chat", "provider: openai-compatible, api: chat"}
	formats = []format{chat, {"responses", "provider: openai-compatible, api: responses"}, {"messages", "provider: anthropic"}}
)

// model is a task's model line. It names no window, and its model is in no catalogue.
func (f format) model(url string, maxOutputTokens int) string {
	return fmt.Sprintf("model: {%s, name: live, base_url: %q, api_key_env: %s, max_output_tokens: %d}\n",
		f.settings, url, e2e.KeyVariable, maxOutputTokens)
}

func eachFormat(t *testing.T, test func(*testing.T, format)) {
	t.Helper()
	for _, f := range formats {
		t.Run(f.name, func(t *testing.T) { test(t, f) })
	}
}
