package e2e_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/acp-go-sdk"

	"agentrun/internal/e2e"
	"agentrun/internal/event"
	"agentrun/internal/modeltest"
)

// acpClient drives agentrun acp line by line, so that every byte of its stdout must be a message.
type acpClient struct {
	t       *testing.T
	site    *e2e.Site
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	stdout  *bufio.Reader
	lastID  int
	session string
	updates acpUpdates // since the latest request
}

type acpMessage struct {
	ID     int
	Method string
	Params struct{ Update acpUpdate }
	Result acpResult
	Error  *acp.RequestError
}

type acpResult struct {
	SessionID, StopReason string
	ConfigOptions         []struct{ CurrentValue string }
	Meta                  struct {
		Agentrun struct {
			RunDir string `json:"run_dir"`
		}
	} `json:"_meta"`
}

type acpUpdate struct {
	SessionUpdate, Title, Kind, Status string
	Content                            json.RawMessage
	ConfigOptions                      []struct{ CurrentValue string }
}

type acpUpdates []acpUpdate

// story is the updates as lines, with the chunks of a message joined.
func (updates acpUpdates) story() string {
	var story strings.Builder
	last := ""
	for _, u := range updates {
		var chunk struct{ Text string }
		var items []struct{ Type, Path, OldText, NewText string }
		_, _ = json.Unmarshal(u.Content, &chunk), json.Unmarshal(u.Content, &items)
		switch kind, _, _ := strings.Cut(strings.TrimPrefix(u.SessionUpdate, "agent_"), "_"); {
		case kind == "tool":
			fmt.Fprintf(&story, "\n%s", strings.Join(strings.Fields(u.Kind+" "+u.Title+" "+u.Status), " "))
		case kind == "config":
			fmt.Fprintf(&story, "\nmodel %s", u.ConfigOptions[0].CurrentValue)
		case u.SessionUpdate != last:
			fmt.Fprintf(&story, "\n%s: ", kind)
		}
		story.WriteString(chunk.Text)
		for _, item := range items {
			if item.Type == "diff" {
				fmt.Fprintf(&story, " %s %q>%q", filepath.Base(item.Path), item.OldText, item.NewText)
			}
		}
		last = u.SessionUpdate
	}
	return story.String()
}

func acpReplies(t *testing.T, text string) *modeltest.Server {
	t.Helper()
	replies, err := modeltest.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return modeltest.Serve(t, modeltest.Options{Key: modeltest.Key, Replies: replies})
}

func acpStart(t *testing.T, site *e2e.Site, args ...string) *acpClient {
	t.Helper()
	c := &acpClient{t: t, site: site, cmd: site.Command(append([]string{"acp"}, args...)...)}
	c.cmd.Dir = site.Home // the workspace is the session's
	c.stdin, _ = c.cmd.StdinPipe()
	stdout, _ := c.cmd.StdoutPipe()
	c.stdout = bufio.NewReader(stdout)
	if err := c.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(time.Minute, func() { _ = c.cmd.Process.Kill() })
	t.Cleanup(func() {
		hung.Stop()
		_ = c.stdin.Close()
		_ = c.cmd.Wait()
	})
	c.request("initialize", `{"protocolVersion":1}`)
	return c
}

// acpOpen starts a server for the task, and opens a session.
func acpOpen(t *testing.T, site *e2e.Site, task string) *acpClient {
	t.Helper()
	c := acpStart(t, site, site.Task(t, task))
	c.session = c.request("session/new", `{"cwd":%q,"mcpServers":[]}`, site.Workspace).Result.SessionID
	return c
}

func (c *acpClient) send(method, params string, args ...any) int {
	c.lastID++
	fmt.Fprintf(c.stdin, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", c.lastID, method, fmt.Sprintf(params, args...))
	return c.lastID
}

func (c *acpClient) next() (message acpMessage) {
	c.t.Helper()
	line, err := c.stdout.ReadBytes('\n')
	if err != nil || json.Unmarshal(line, &message) != nil {
		c.t.Fatalf("stdout has %q (%v), after:%s", line, err, c.updates.story())
	}
	if message.Method == "session/update" {
		c.updates = append(c.updates, message.Params.Update)
	} else if message.Method != "" {
		c.t.Fatalf("the server asks the client: %s", line)
	}
	return message
}

func (c *acpClient) await(id int) acpMessage {
	c.t.Helper()
	for {
		if message := c.next(); message.ID == id && message.Method == "" {
			return message
		}
	}
}

// awaitStory reads updates until they tell of text.
func (c *acpClient) awaitStory(text string) {
	c.t.Helper()
	for !strings.Contains(c.updates.story(), text) {
		c.next()
	}
}

func (c *acpClient) request(method, params string, args ...any) acpMessage {
	c.t.Helper()
	c.updates = nil
	return c.await(c.send(method, params, args...))
}

func (c *acpClient) begin(text string) int {
	c.updates = nil
	return c.send("session/prompt", `{"sessionId":%q,"prompt":[{"type":"text","text":%q}]}`, c.session, text)
}

// prompt requires an ordinary end of the turn, and returns the audited result of the run.
func (c *acpClient) prompt(text string) event.Result {
	c.t.Helper()
	return c.concluded(c.await(c.begin(text)), "end_turn")
}

func (c *acpClient) concluded(answer acpMessage, stop string) event.Result {
	c.t.Helper()
	if answer.Result.StopReason != stop {
		c.t.Fatalf("the stop reason is %q, want %q; error %+v%s", answer.Result.StopReason, stop, answer.Error, c.updates.story())
	}
	return auditedResult(c.t, answer.Result.Meta.Agentrun.RunDir)
}

func (c *acpClient) runDir() string {
	return filepath.Join(c.site.Home, ".local/state/agentrun/runs", c.session)
}

// acpHas requires the parts in text. A part that starts with ! must be missing.
func acpHas(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if part, missing := strings.CutPrefix(part, "!"); strings.Contains(text, part) == missing {
			t.Errorf("want %q missing=%t in:\n%.4000s", part, missing, text)
		}
	}
}

// acpEnding is a result in a line.
func acpEnding(r event.Result) string {
	return fmt.Sprintf("%s/%s changed=%t verified=%t steps=%d denials=%v %s", r.Status, r.ReasonCode, r.Changed, r.Verified, r.Steps, r.Denials, r.Reason)
}
