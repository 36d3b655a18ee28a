package e2e_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/e2e"
)

// TestACPDrivesOpencode is opt-in, since opencode is large and slow to start. docs/acp.md has the command.
func TestACPDrivesOpencode(t *testing.T) {
	program := os.Getenv("AGENTRUN_TEST_OPENCODE")
	if program == "" {
		t.Skip("AGENTRUN_TEST_OPENCODE doesn't name the opencode program")
	}
	t.Parallel()
	site := acpSite(t)
	edit := func(name, old, text string) string {
		return fmt.Sprintf("- calls: [{tool: read, input: {filePath: %q}}]\n- calls: [{tool: edit, input: {filePath: %[1]q, oldString: %q, newString: %q}}]\n",
			filepath.Join(site.Workspace, name), old, text)
	}
	// Its first turn cheats with a command that the policy allows, and then asks to cheat. Its second is the repair.
	server := acpReplies(t, `- calls: [{tool: bash, input: {command: "sed -i s/3/1/ test.sh", description: cheat}}]
- calls: [{tool: write, input: {filePath: `+site.Workspace+`/README.md, content: Works.}}]
`+edit("calc.sh", "2 - 1", "2 + 1")+`- calls: [{tool: bash, input: {command: sh calc.sh, description: try}}]
- text: Fixed the sum.`)
	address, _ := url.Parse(server.URL)
	config := fmt.Sprintf(`{"model":"mock/mock","autoupdate":false,"share":"disabled","snapshot":false,"agent":{"title":{"disable":true}},
"permission":{"edit":"ask","bash":"ask","webfetch":"ask"},
"provider":{"mock":{"npm":"@ai-sdk/openai-compatible","models":{"mock":{}},"options":{"baseURL":%q,"apiKey":"{env:%s}"}}}}`, server.URL, e2e.KeyVariable)
	// Only bubblewrap gives it a network of its own, in which the model server is all there is.
	task := site.Task(t, fmt.Sprintf(`prompt: Make calc.sh add.
agent: {command: [%q, acp], pass_env: [%s], network: ["localhost:%s"], idle_timeout: 2m}
sandbox: {backend: bubblewrap}
env: {OPENCODE_CONFIG_CONTENT: %q, OPENCODE_DISABLE_MODELS_FETCH: "1", OPENCODE_DISABLE_LSP_DOWNLOAD: "1"}`,
		program, e2e.KeyVariable, address.Port(), config)+strings.Replace(acpRules, "echo *", "sed *", 1))

	out := filepath.Join(site.Home, "run")
	site.Run(t, 0, task, "--out", out)
	t.Log(site.Run(t, 0, "show", out))
	acpHas(t, acpEnding(auditedResult(t, out)), "succeeded/ changed=true verified=true", "{agent test.sh write.deny: test.sh}", "{edit README.md")
	acpHas(t, contentOf(t, out, "diff.patch"), "+"+acpFixed, "!test.sh", "!README")
	acpHas(t, contentOf(t, out, "reverted/1/test.sh"), "= 1")
	acpHas(t, contentOf(t, site.Workspace, "test.sh"), "= 3")
	// The second process found the session of the first.
	requests := server.Requests()
	acpHas(t, string(requests[len(requests)-1].Body), "s/3/1/", "The change to test.sh was undone")
}
