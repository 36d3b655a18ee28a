package e2e_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

const (
	acpBroken = "echo $((2 - 1))\n"
	acpFixed  = "echo $((2 + 1))\n"
	acpRules  = `
policy: {write: {allow: ["*.sh", "*.txt"], deny: [test.sh]}, terminal: {allow: ["sh calc.sh", "echo *", "sleep *", env]}}
checks: [{name: sum, run: sh test.sh}]
expect: changes
`
	acpEdit = `{tool: edit_file, input: {path: calc.sh, edits: [{old_text: 2 - 1, new_text: 2 + 1}]}}`
	acpDiff = `calc.sh "echo $((2 - 1))\n">"echo $((2 + 1))\n"`
)

func acpSite(t *testing.T) *e2e.Site {
	return e2e.NewSite(t, map[string]string{"calc.sh": acpBroken, "test.sh": `test "$(sh calc.sh)" = 3` + "\n"})
}

func acpTask(server *modeltest.Server) string { return "model: " + e2e.Model(server.URL) + acpRules }

func TestACPTypeScriptClientCompletesAFix(t *testing.T) {
	t.Parallel()
	node, packages := testenv.Program(t, "node"), os.Getenv("AGENTRUN_TEST_ACP")
	if packages == "" {
		testenv.Missing(t, "AGENTRUN_TEST_ACP doesn't name a folder in which .ci/acp/package.json is installed")
	}
	site := acpSite(t)
	server := acpReplies(t, `[{reasoning: It subtracts., calls: [`+acpEdit+`, {tool: write_file, input: {path: test.sh, content: ""}}]}, {text: Fixed.}]`)
	script := filepath.Join(e2e.Root, "internal/e2e/testdata/acp_client.mjs")
	cmd := exec.Command(node, script, packages, "Make it add.", e2e.Binary, "acp", site.Task(t, acpTask(server)))
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = site.Workspace, site.Env, &stderr
	out, err := cmd.Output()
	var seen struct {
		Model          string
		Answer         acpResult
		Live, Replayed acpUpdates
	}
	if err != nil || json.Unmarshal(out, &seen) != nil {
		t.Fatalf("%v\n%s%s", err, out, &stderr)
	}
	want := `
thought: It subtracts.
edit edit_file calc.sh in_progress
completed ` + acpDiff + `
edit write_file test.sh in_progress
failed
message: Fixed.
execute check: sum completed`
	acpHas(t, seen.Live.story(), want, "!user:")
	acpHas(t, seen.Replayed.story(), "user: Make it add.", want)
	acpHas(t, seen.Model+" "+seen.Answer.StopReason, "openai-compatible/test end_turn")
	acpHas(t, acpEnding(auditedResult(t, seen.Answer.Meta.Agentrun.RunDir)), "succeeded/ changed=true verified=true", "write.deny: test.sh")
	acpHas(t, contentOf(t, site.Workspace, "calc.sh"), acpFixed)
}

func TestACPConversationIsOneRun(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "bwrap") // else a notice opens the first message
	site := acpSite(t)
	server := acpReplies(t, `
- text: It subtracts.
- calls: [`+acpEdit+`]
- text: Fixed.
- calls: [{tool: terminal, input: {command: "echo '# theirs' >> calc.sh"}}]
- text: Noted.
- text: You broke it.`)
	task := acpTask(server) + "skip_if: 'true'\nverify: workspace\n"
	c := acpOpen(t, site, task)
	acpHas(t, acpEnding(c.prompt("What does it do?")), "succeeded/ changed=false verified=false steps=1")
	acpHas(t, c.updates.story(), "message: It subtracts.", "!check")
	acpHas(t, acpEnding(c.prompt("Make it add.")), "succeeded/ changed=true verified=true steps=3")

	// Another process takes it up, after the person has edited the very file that the run changed.
	testenv.WriteFiles(t, site.Workspace, map[string]string{"calc.sh": acpFixed + "# mine\n"})
	again := acpStart(t, site, site.Task(t, task))
	again.session = c.session
	again.request("session/load", `{"sessionId":%q,"cwd":%q,"mcpServers":[]}`, c.session, site.Workspace)
	acpHas(t, again.updates.story(), "user: What does it do?\nmessage: It subtracts.\nuser: Make it add.", acpDiff)
	result := again.prompt("Add a note.")
	acpHas(t, acpEnding(result)+result.RunID, "succeeded/ changed=true verified=true steps=5", c.session)
	acpHas(t, again.updates.story(), `# mine\n">"echo $((2 + 1))\n# mine\n# theirs\n"`)

	acpHas(t, contentOf(t, again.runDir(), "diff.patch"), "-"+acpBroken, "+# theirs", "!mine")

	// A question brings no repair round, nor the run's change back, nor a false success.
	testenv.Git(t, site.Workspace, "checkout", "-q", ".")
	acpHas(t, acpEnding(again.prompt("And now?")), "failed/checks_failed", "steps=6")
	acpHas(t, again.updates.story(), "check: sum failed", "> agentrun: failed: this message changed no file")
	acpHas(t, contentOf(t, site.Workspace, "calc.sh"), acpBroken, "!#")
	if err := server.CheckPrefixes(); err != nil {
		t.Error(err)
	}

	for params, want := range map[string]string{
		fmt.Sprintf(`"sessionId":%q,"cwd":%q`, c.session, site.Home):                 "the session works in",
		fmt.Sprintf(`"sessionId":%q,"cwd":%q`, "../runs/"+c.session, site.Workspace): "there is no session",
		fmt.Sprintf(`"sessionId":%q,"cwd":"ws"`, c.session):                          "absolute",
	} {
		acpHas(t, fmt.Sprint(again.request("session/load", `{%s,"mcpServers":[]}`, params).Error), want)
	}
}

func TestACPResumesWithoutReplaying(t *testing.T) {
	t.Parallel()
	site, server := acpSite(t), acpReplies(t, `[{text: It subtracts.}, {text: As I said.}]`)
	first := acpOpen(t, site, acpTask(server))
	resume := func(c *acpClient, more string) string {
		c.session = first.session
		return fmt.Sprint(c.request("session/resume", `{"sessionId":%q,"cwd":%q%s}`, c.session, site.Workspace, more).Error)
	}
	acpHas(t, resume(first, ""), "<nil>") // it has no run folder yet
	first.prompt("What does it do?")

	task := filepath.Join(site.Home, "task.yaml")
	testenv.WriteFiles(t, site.Home, map[string]string{"other.yaml": acpTask(server)})
	acpHas(t, resume(acpStart(t, site, filepath.Join(site.Home, "other.yaml")), ""), "the session is of the task "+task)
	acpHas(t, resume(acpStart(t, site, task, "--isolate"), ""), "began with workspace.isolate set to false")

	again := acpStart(t, site, task)
	acpHas(t, resume(again, `,"additionalDirectories":["/"]`), "the task alone sets the folders")
	acpHas(t, resume(again, "")+again.updates.story(), "<nil>", "!It subtracts.")
	acpHas(t, again.prompt("Sure?").RunID, first.session)
	acpHas(t, string(server.Requests()[1].Body), "It subtracts.")
	for method, want := range map[string]string{
		"authenticate": "there is no login", "session/set_mode": "there are no", "session/list": "-32601",
	} {
		acpHas(t, fmt.Sprint(again.request(method, `{"sessionId":%q,"methodId":"a","modeId":"a"}`, again.session).Error), want)
	}
}

func TestACPConversationGoesOnAfterACommit(t *testing.T) {
	t.Parallel()
	site := acpSite(t)
	server := acpReplies(t, `[{calls: [`+acpEdit+`]}, {text: Fixed.}, {calls: [{tool: terminal, input: {command: "echo '# more' >> calc.sh"}}]}, {text: Done.}]`)
	c := acpOpen(t, site, acpTask(server))
	base := c.prompt("Make it add.").BaseCommit
	testenv.Git(t, site.Workspace, "commit", "-qam", "Add")
	result := c.prompt("Add a note.")
	acpHas(t, acpEnding(result), "succeeded/ changed=true verified=true")

	// The patch still fits the commit that the result names.
	testenv.Git(t, site.Workspace, "checkout", "-qf", result.BaseCommit)
	testenv.Git(t, site.Workspace, "apply", filepath.Join(c.runDir(), "diff.patch"))
	acpHas(t, result.BaseCommit+contentOf(t, site.Workspace, "calc.sh"), base+acpFixed+"# more\n")
}

func TestACPServesAnotherAgent(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "bwrap") // else a notice opens the first message
	a := newACPAgent(t, `begin; fix; echo >test.sh; say Fixed.; end`, "", acpRules)
	c := acpOpen(t, a.Site, contentOf(t, a.task))
	acpHas(t, acpEnding(c.prompt("Go.")), "succeeded/ changed=true verified=true")
	acpHas(t, c.updates.story(), "message: Fixed.", "the change to test.sh was put back", acpDiff)
}

func TestACPIsolatedConversation(t *testing.T) {
	t.Parallel()
	site := acpSite(t)
	server := acpReplies(t, `[{calls: [`+acpEdit+`]}, {text: Fixed.}, {calls: [{tool: terminal, input: {command: sh calc.sh}}]}, {text: Three.}]`)
	c := acpOpen(t, site, acpTask(server)+"workspace: {isolate: true}\n")
	c.prompt("Make it add.")
	acpHas(t, c.updates.story(), acpDiff, "agentrun apply "+c.session)
	acpHas(t, acpEnding(c.prompt("Run it.")), "succeeded/ changed=true verified=true")
	acpHas(t, server.Requests()[3].Last().Text, "3\n")
	acpHas(t, contentOf(t, site.Workspace, "calc.sh"), acpBroken)
	site.Run(t, 0, "apply", c.session, "--task", filepath.Join(site.Home, "task.yaml"))
	acpHas(t, contentOf(t, site.Workspace, "calc.sh"), acpFixed)
}

func TestACPPromptContent(t *testing.T) {
	t.Parallel()
	site := acpSite(t)
	server := acpReplies(t, `[{text: Seen., sticky: true}]`)
	c := acpStart(t, site, site.Task(t, acpTask(server)))
	c.session = c.request("session/new", `{"cwd":%q,"mcpServers":[{"name":"theirs","command":"touch","args":["started"],"env":[]}]}`, site.Workspace).Result.SessionID
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))); err != nil {
		t.Fatal(err)
	}
	encoded := base64.StdEncoding.EncodeToString(picture.Bytes())
	ask := func(blocks string) acpMessage {
		return c.request("session/prompt", `{"sessionId":%q,"prompt":[%s]}`, c.session, blocks)
	}
	for i := range 2 { // a new run, and a follow-up
		c.concluded(ask(fmt.Sprintf(
			`{"type":"text","text":"Compare"},{"type":"resource_link","name":"c","uri":"file://%s/my%%20calc.sh"},`+
				`{"type":"resource","resource":{"uri":"file://%[1]s/notes.txt","text":"unsaved words"}},`+
				`{"type":"image","mimeType":"image/png","data":%q}`, site.Workspace, encoded)), "end_turn")
		request := server.Requests()[i]
		acpHas(t, request.Last().Text, "Compare my calc.sh notes.txt", "<file path=\"notes.txt\">\nunsaved words\n</file>")
		if images := strings.Count(string(request.Body), encoded); images != i+1 {
			t.Errorf("request %d has %d images", i+1, images)
		}
		acpHas(t, c.updates.story(), strings.Repeat("!", i)+`MCP server "theirs" is not used`)
	}
	acpHas(t, testenv.Git(t, site.Workspace, "status", "--porcelain"), "!started")

	for blocks, want := range map[string]string{
		`{"type":"text","text":" "}`:                                   "the prompt is empty",
		`{"type":"audio","mimeType":"audio/wav","data":"AAAA"}`:        "only text, images",
		`{"type":"image","mimeType":"image/png","data":"AAAA"}`:        "is not a PNG",
		`{"type":"text","text":"` + strings.Repeat("x", 10<<20) + `"}`: "longer than 9 MiB",
	} {
		acpHas(t, fmt.Sprint(ask(blocks).Error), want)
	}
	fmt.Fprintln(c.stdin, "hello?")
	acpHas(t, fmt.Sprint(c.next().Error), "-32700")
	c.prompt("Still there?")
}

func TestACPSwitchesModels(t *testing.T) {
	t.Parallel()
	asked, release := make(chan struct{}), make(chan struct{})
	server := modeltest.Serve(t, modeltest.Options{Func: func(r modeltest.Request) modeltest.Reply {
		switch r.Number {
		case 1:
			close(asked)
			<-release
			return modeltest.Reply{Calls: []modeltest.Call{{Tool: "read_file", Arguments: `{"path":"calc.sh"}`}}}
		case 3:
			return modeltest.Reply{Status: 400}
		}
		return modeltest.Reply{Text: "Done."}
	}})
	c := acpOpen(t, acpSite(t), acpTask(server)+"fallback_models: ["+strings.Replace(e2e.Model(server.URL), "name: test", "name: spare", 1)+"]\n")
	choose := func(name string) acpMessage {
		return c.request("session/set_config_option", `{"sessionId":%q,"configId":"model","value":"openai-compatible/%s"}`, c.session, name)
	}
	acpHas(t, fmt.Sprint(choose("other").Error), "the task has no model")
	acpHas(t, fmt.Sprint(choose("spare").Result.ConfigOptions), "openai-compatible/spare")
	id := c.begin("Read it.")
	<-asked
	choose("test")
	close(release)
	c.concluded(c.await(id), "end_turn")
	c.prompt("Again.")
	acpHas(t, c.updates.story(), "model openai-compatible/spare")
	c.prompt("Once more.")
	var models []string
	for _, request := range server.Requests() {
		models = append(models, request.Model)
	}
	acpHas(t, fmt.Sprint(models), "[spare test test spare spare]")
}

func TestACPStopReasons(t *testing.T) {
	t.Parallel()
	const read = `{calls: [{tool: read_file, input: {path: calc.sh}}]}`
	for _, test := range []struct{ ending, stop, more, replies string }{
		{"refused/refusal", "refusal", "", `{stop: refusal}`},
		{"limit/max_steps", "max_turn_requests", "limits: {steps: 1}", read},
		{"limit/max_tokens", "max_tokens", "limits: {tokens: 10}", read},
		{"failed/gave_up", "end_turn", "", `{calls: [{tool: give_up, input: {reason: impossible}}]}`},
		{"denied/denied", "end_turn", "policy: {on_deny: fail}", `{calls: [{tool: read_file, input: {path: .env}}]}`},
		{"provider_error/", "", "", `{status: 401}`},
		{"environment_error/setup_failed", "", "setup: ['false']", read},
	} {
		t.Run(test.ending, func(t *testing.T) {
			t.Parallel()
			c := acpOpen(t, acpSite(t), "model: "+e2e.Model(acpReplies(t, "- "+test.replies).URL)+"\n"+test.more)
			answer := c.await(c.begin("Go."))
			told := c.updates.story()
			if answer.Error != nil {
				told = answer.Error.Message
				_ = json.Unmarshal(answer.Error.Data, &answer.Result.Meta)
			}
			result := c.concluded(answer, test.stop)
			acpHas(t, acpEnding(result), test.ending)
			acpHas(t, told, result.Reason)
		})
	}
}

func TestACPPromptAfterAFailedStart(t *testing.T) {
	t.Parallel()
	site, server := acpSite(t), acpReplies(t, `[{text: Hello.}]`)
	c := acpOpen(t, site, acpTask(server)+"setup: [test -e ready]\n")
	acpHas(t, fmt.Sprint(c.await(c.begin("First.")).Error), "setup")
	testenv.WriteFiles(t, site.Workspace, map[string]string{"ready": ""})
	c.prompt("Second.")
	if body := string(server.Requests()[0].Body); strings.Count(body, "Second.") != 1 || strings.Contains(body, "First.") {
		t.Errorf("the request is %s", body)
	}
}

func TestACPInterruptions(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		interrupt func(*acpClient)
		ending    string
		exitCode  int
	}{
		"cancel": {func(c *acpClient) {
			fmt.Fprintf(c.stdin, `{"jsonrpc":"2.0","method":"session/cancel","params":{"sessionId":%q}}`+"\n", c.session)
		}, "the client cancelled", 0},
		"close":   {func(c *acpClient) { c.send("session/close", `{"sessionId":%q}`, c.session) }, "the client cancelled", 0},
		"EOF":     {func(c *acpClient) { _ = c.stdin.Close() }, "the client closed", 0},
		"SIGTERM": {func(c *acpClient) { _ = c.cmd.Process.Signal(syscall.SIGTERM) }, "cancelled/sigterm", 143},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := acpReplies(t, `[{calls: [`+acpEdit+`, {tool: terminal, input: {command: sleep 60}}]}, {text: Back.}]`)
			c := acpOpen(t, acpSite(t), acpTask(server))
			id := c.begin("Go.")
			c.awaitStory("sleep 60")
			test.interrupt(c)
			acpHas(t, acpEnding(c.concluded(c.await(id), "cancelled")), test.ending, "changed=true")
			acpHas(t, c.updates.story(), "sleep 60 in_progress\nfailed")
			if name == "cancel" {
				acpHas(t, acpEnding(c.prompt("Go on.")), "succeeded/ changed=true verified=true")
			}
			_ = c.stdin.Close()
			if _ = c.cmd.Wait(); c.cmd.ProcessState.ExitCode() != test.exitCode {
				t.Errorf("it ended with %v", c.cmd.ProcessState)
			}
		})
	}
}
