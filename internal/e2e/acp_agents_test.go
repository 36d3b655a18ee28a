package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
)

// installedAgent skips the test unless it was asked for, since these agents are large. docs/acp.md has the command.
func installedAgent(t *testing.T, name string) string {
	modules := os.Getenv("AGENTRUN_TEST_AGENTS")
	if modules == "" {
		t.Skip("AGENTRUN_TEST_AGENTS doesn't name the node_modules folder that has " + name)
	}
	t.Parallel()
	return filepath.Join(modules, ".bin", name)
}

// driveAgent runs an agent whose model tries a forbidden command and an allowed one, and then, in the
// repair round, mends calc.sh and creates notes.txt and the forbidden README.md. It returns the run folder.
func driveAgent(t *testing.T, site *e2e.Site, command, keyVariable, modelURL, env string) string {
	address, _ := url.Parse(modelURL)
	site.Env = append(site.Env, keyVariable+"="+modeltest.Key)
	// Only bubblewrap gives it a network of its own, in which the model server is all there is.
	task := site.Task(t, fmt.Sprintf(`prompt: Make calc.sh add.
agent: {command: [%s], pass_env: [%s], network: ["localhost:%s"], idle_timeout: 2m}
sandbox: {backend: bubblewrap}
env: {%s}`, command, keyVariable, address.Port(), env)+strings.Replace(acpRules, "expect: changes", "", 1))
	out := filepath.Join(site.Home, "run")
	site.Run(t, 0, task, "--out", out)
	t.Log(site.Run(t, 0, "show", out))
	acpHas(t, acpEnding(auditedResult(t, out)), "succeeded/ changed=true verified=true",
		"{execute touch forbidden.sh policy.default}", "{edit README.md", "!unclear", "!{execute sh calc.sh")
	acpHas(t, contentOf(t, out, "diff.patch"), "+"+acpFixed, "notes.txt", "!forbidden", "!README")
	return out
}

func TestACPDrivesClaude(t *testing.T) {
	program := installedAgent(t, "claude-agent-acp")
	site := acpSite(t)
	call := func(name, input string) string {
		input = "{" + strings.ReplaceAll(input, "WS", site.Workspace) + "}"
		return fmt.Sprintf(`{"type":"tool_use","id":"toolu_ID","name":%q,"input":{}}|{"type":"input_json_delta","partial_json":%q}|tool_use`, name, input)
	}
	const text = `{"type":"text","text":""}|{"type":"text_delta","text":"Done."}|end_turn`
	replies := []string{
		call("Bash", `"command":"touch forbidden.sh"`), call("Bash", `"command":"sh calc.sh"`), text,
		call("Read", `"file_path":"WS/calc.sh"`),
		call("Edit", `"file_path":"WS/calc.sh","old_string":"2 - 1","new_string":"2 + 1"`),
		call("Write", `"file_path":"WS/notes.txt","content":"x"`),
		call("Write", `"file_path":"WS/README.md","content":"x"`), text,
	}
	// The strict model server knows only the requests that agentrun makes.
	var played atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply, id := text, "side"
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/v1/messages" && strings.Contains(string(body), `"tools":[{`) {
			n := int(played.Add(1))
			reply, id = replies[min(n, len(replies))-1], strconv.Itoa(n)
		}
		parts := strings.Split(strings.Replace(reply, "toolu_ID", "toolu_"+id, 1), "|")
		w.Header().Set("Content-Type", "text/event-stream")
		send := func(kind, fields string) { fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fields) }
		send("message_start", `,"message":{"id":"msg_`+id+`","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":100}}`)
		send("content_block_start", `,"index":0,"content_block":`+parts[0])
		send("content_block_delta", `,"index":0,"delta":`+parts[1])
		send("content_block_stop", `,"index":0`)
		send("message_delta", `,"delta":{"stop_reason":"`+parts[2]+`"},"usage":{"output_tokens":10}`)
		send("message_stop", "")
	}))
	t.Cleanup(server.Close)
	env := fmt.Sprintf(`ANTHROPIC_BASE_URL: %q, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"`, server.URL)
	out := driveAgent(t, site, fmt.Sprintf("%q", program), "ANTHROPIC_API_KEY", server.URL, env)
	if usage := auditedResult(t, out).Usage; usage.CostUSD == nil || *usage.CostUSD == 0 || usage.Tokens() == 0 {
		t.Errorf("the usage is %+v", usage)
	}
}

func TestACPDrivesGemini(t *testing.T) {
	program := installedAgent(t, "gemini")
	site := acpSite(t)
	call := func(name, args string) string {
		return fmt.Sprintf(`{"functionCall":{"name":%q,"args":{%s}}}`, name, args)
	}
	parts := []string{
		call("run_shell_command", `"command":"touch forbidden.sh","description":"sh calc.sh"`),
		call("run_shell_command", `"command":"sh calc.sh","dir_path":"."`),
		`{"text":"Not yet."}`,
		call("replace", `"file_path":"calc.sh","instruction":"Add.","old_string":"2 - 1","new_string":"2 + 1"`),
		call("write_file", `"file_path":"notes.txt","content":"x"`),
		call("write_file", `"file_path":"README.md","content":"x"`),
		`{"text":"Done."}`,
	}
	var played atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const reply = `{"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}],` +
			`"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":10,"totalTokenCount":110}}`
		if !strings.HasSuffix(r.URL.Path, ":streamGenerateContent") { // a question on the side, such as who speaks next
			fmt.Fprintf(w, reply, `{"text":"{}"}`)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: "+reply+"\n\n", parts[min(int(played.Add(1)), len(parts))-1])
	}))
	t.Cleanup(server.Close)
	command := fmt.Sprintf("%q, --acp, --skip-trust, -m, gemini-2.5-pro", program)
	out := driveAgent(t, site, command, "GEMINI_API_KEY", server.URL, fmt.Sprintf("GOOGLE_GEMINI_BASE_URL: %q", server.URL))
	acpHas(t, contentOf(t, out, "result.json"), `"input_tokens": 700`, `"cost_usd": null`)
}
