package e2e_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"agentrun/internal/e2e"
	"agentrun/internal/modeltest"
	"agentrun/internal/testenv"
)

const (
	secretStart = "dummy-"
	secretEnd   = "Zq81xLp0Wm42Kd77"
	secretRules = `
policy: {write: allow, terminal: allow}
secrets: [DUMMY]
pass_env: [DUMMY]
checks: ['env | grep --color=always dummy-; echo changed >"$DUMMY.txt"; exit 1']
verify: workspace
limits: {repairs: 0}
`
)

// secretReplies split the secret with colour codes, with a JSON escape, and over two pieces of a stream.
func secretReplies(t *testing.T) *modeltest.Server {
	return modeltest.Serve(t, modeltest.Options{Key: modeltest.Key, Replies: []modeltest.Reply{
		replyOf(
			shellCall(`env | grep --color=always dummy-`),
			shellCall(`seq 9000; printf '%s\033(B\033[m%s\n' "${DUMMY:0:6}" "${DUMMY:6}"`),
			modeltest.Call{Tool: "read_file", Arguments: `{"path":"build.log"}`},
			modeltest.Call{Tool: "grep", Arguments: `{"regex":"\u0064ummy-` + secretEnd + `"}`},
		),
		{Reasoning: secretStart + secretEnd, Text: "So it is, as the log says: " + secretStart + secretEnd + " and not a word more, dummy"},
	}})
}

func secretSite(t *testing.T) *e2e.Site {
	site := e2e.NewSite(t, map[string]string{"build.log": secretStart + "\x1b[0m\u200b" + secretEnd + "\n", secretStart + secretEnd + ".txt": ""})
	site.Env = append(site.Env, "DUMMY="+secretStart+secretEnd)
	return site
}

func requireNoSecret(t *testing.T, where, text string) {
	t.Helper()
	if at := strings.Index(text, secretEnd[8:]); at >= 0 {
		t.Errorf("%s holds the secret, after %q", where, text[max(0, at-200):at])
	}
}

func TestNoWayOutJoinsASecret(t *testing.T) {
	t.Parallel()
	site, server, out := secretSite(t), secretReplies(t), testenv.Dir(t, nil)
	site.Env = append(site.Env, "GITHUB_ACTIONS=true", "GITHUB_OUTPUT="+out+"/outputs", "GITHUB_STEP_SUMMARY="+out+"/summary")
	run := filepath.Join(out, "run")
	terminal, _ := site.Command(site.Task(t, "prompt: Look.\nmodel: "+e2e.Model(server.URL)+secretRules), "--out", run).CombinedOutput()
	requireNoSecret(t, "the terminal", string(terminal))
	requireHolds(t, contentOf(t, out, "summary"), "[secret:DUMMY]")
	for i, request := range server.Requests() {
		requireNoSecret(t, fmt.Sprint("request ", i+1), string(request.Body))
	}
	for _, format := range []string{"text", "markdown", "html", "atif"} {
		shown := site.Run(t, 0, "show", run, "--format", format)
		requireNoSecret(t, format, shown)
		requireHolds(t, shown, "secret:DUMMY")
	}
	_ = filepath.WalkDir(out, func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			requireNoSecret(t, "a name", path)
			requireNoSecret(t, path, contentOf(t, path))
		}
		return nil
	})
}

func TestACPJoinsNoSecret(t *testing.T) {
	t.Parallel()
	client := acpOpen(t, secretSite(t), "model: "+e2e.Model(secretReplies(t).URL)+secretRules)
	client.prompt("Look.")
	story := client.updates.story()
	requireNoSecret(t, "the session", story)
	requireHolds(t, story, "thought: [secret:DUMMY]\nmessage: So it is, as the log says: [secret:DUMMY] and not a word more, dummy")
}

func TestProofMasksReportsBeforeCutting(t *testing.T) {
	t.Parallel()
	const value = secretEnd + " and " + secretEnd
	site := e2e.NewSite(t, map[string]string{"run-tests": `exec > "$AGENTRUN_REPORTS/r.tap"
echo 1..2
printf 'not ok 1 %0485d %s %0100d\n' 0 "$DUMMY" 0
printf 'not ok 2 long\n  %04070d %s %09000d\n' 0 "$DUMMY" 0
`})
	site.Env = append(site.Env, "DUMMY="+value)
	task := site.Task(t, "prompt: Look.\nmodel: "+e2e.Model("http://127.0.0.1:1")+
		"\nsecrets: [DUMMY]\npass_env: [DUMMY]\nchecks: [{run: sh run-tests, report: $AGENTRUN_REPORTS/r.tap}]")
	out := site.Home + "/run"
	site.Run(t, 1, "check", task, "--out", out)
	stored := allContent(out, "")
	requireHolds(t, stored, "FAILED long", "[secret:DUMMY]")
	requireNoSecret(t, "the run folder", stored)
}
